"""The default kernel coreset: draw candidates by importance, fit their weights, and prune."""

import itertools

import numpy as np

from ._backend import Array, Backend, astype, to_numpy
from ._ball import Ball
from ._blas import single_threaded_blas
from ._bounds import log_bounds
from ._cells import Cells
from ._fit import fit_and_prune
from ._kernel import Kernel
from ._kernel_sum import scaled_sums
from ._pairs import Space, rough_space
from ._progress import Progress
from ._rows import Rows, small_rows
from ._systematic import capped_chances, draw_by

_PART = 256  # the most rows that are fitted together, since a fit's cost is cubic
_CANDIDATES, _PROBES = 4, 40  # for each row that is kept
_RIDGE = 2e-6
_RARE = 0.8  # of the importance follows w / F(p), and the rest w


class Balancer:
    """Builds coresets of any size from one survey of the distinct ``rows``.

    They serve queries near the rows, or all over the ``ball`` if there is one.
    """

    def __init__(
        self, rows: Rows, kernel: Kernel, ball: Ball | None, size: int, rng: np.random.Generator
    ) -> None:
        self._rows, self._kernel, self._ball, self._rng = rows, kernel, ball, rng
        self.strained = False  # whether some fit had too few rows for the kernel's width
        self._weights = weights = rows.host_weights()
        self._cells = cells = Cells(rows, kernel, min(max(256, size // 16), 4096), rng)
        parts = [cells.rough_sums(matrix) for _, matrix in rows.source.matrices()]
        sums = to_numpy(rows.by_position(rows.backend.xp.concatenate(parts)))
        rarity = weights / np.maximum(sums, weights)
        self.importance = (1 - _RARE) * weights / weights.sum() + _RARE * rarity / rarity.sum()
        if ball is not None:
            bounds = np.exp(log_bounds(rows, kernel, ball, 0))
            self.importance += bounds / bounds.sum()

    def build(self, size: int) -> tuple[Array, Array]:
        """Positions in the rows, ascending, and their weights."""
        parts, results = self._divide(size), []
        anywhere = None
        if len(parts) > 1:
            anywhere = self._rows.points(draw_by(self.importance, 8 * _PART, self._rng)[0])
        with single_threaded_blas, Progress("Fitting", size, " rows") as progress:
            for members, quota in parts:
                results.append(self._reduce(members, quota, anywhere))
                progress.advance(quota)
        positions, weights = map(np.concatenate, zip(*results, strict=True))
        order = np.argsort(positions)
        return positions[order], weights[order]

    def sample(self, count: int) -> tuple[Array, Array]:
        """The same for a plain draw by importance, in which each cell keeps its weight."""
        members, offsets = self._cells.members, self._cells.offsets
        drawn, chances = draw_by(self.importance[members], count, self._rng)
        weights, cells = (
            self._weights[members[drawn]] / chances,
            np.searchsorted(offsets, drawn, "right") - 1,
        )
        masses = np.add.reduceat(self._weights[members], offsets[:-1])
        weights *= masses[cells] / np.bincount(cells, weights)[cells]
        order = np.argsort(members[drawn])
        return members[drawn][order], weights[order] * (masses.sum() / weights.sum())

    def _divide(self, size: int) -> list[tuple[Array, int]]:
        """Compact parts of equal importance: their positions, cell after cell, and their quotas."""
        cells, count = self._cells, -(-size // _PART)
        if count == 1:
            return [(cells.members, size)]
        by_cell = np.split(cells.members, cells.offsets[1:-1])
        members = np.concatenate([by_cell[cell] for cell in _spatial_order(cells.means)])
        totals = np.arange(count + 1) * size // count
        ends = np.cumsum(capped_chances(self.importance[members], size))
        parts = np.split(members, np.searchsorted(ends, totals[1:-1] + 1e-6))
        return list(zip(parts, np.diff(totals).tolist(), strict=True))

    def _reduce(self, members: Array, size: int, anywhere: Array | None) -> tuple[Array, Array]:
        """Fits a part's own kernel sum, with errors taken relative to that of all the rows."""
        rows, rng, backend = self._rows, self._rng, self._rows.backend
        if len(members) <= size:
            return members, self._weights[members]
        planned = max(size, 40)
        drawn, chances = draw_by(self.importance[members], _CANDIDATES * planned, rng)
        candidates = members[drawn]
        start = self._weights[candidates] / chances
        start *= self._weights[members].sum() / start.sum()

        points = rows.points(candidates)
        others = np.delete(members, drawn) if len(members) > 2 * len(drawn) else members
        probes = self._probes(others, _PROBES * planned, anywhere)
        probes = astype(np.vstack([points, probes]), rows.source.dtype)
        space = rough_space(rows.source, self._kernel, probes)
        own = rows
        if anywhere is not None:
            own = Rows(rows.source, rows.weights, rows.indices(np.sort(members)))
        logs = to_numpy(scaled_sums(space, own, backend.put(probes)).logs())
        scales = logs
        if anywhere is not None:
            rest = self._cells.lower_sums(space, backend.put(probes)).logs()
            scales = np.maximum(logs, to_numpy(rest))

        unit = start.max()
        inverse = np.exp(np.minimum(np.log(unit) - scales, 200))
        # Where a kept row must outweigh the whole sum at its own place, no fit can be right there.
        # Trying would spread that error from a few rows to all their neighbours.
        excess = min(np.median(start / unit * inverse[: len(start)]) * len(start) / size, 1e9)
        self.strained |= bool(excess > 1)
        counts = np.ones(len(probes))
        counts[: len(start)] = 1 / (1 + excess**4)
        inverse *= counts
        host = Space(Backend(), self._kernel, space.centre, space.precise or inverse.max() > 1e7)
        design = host.matrix(small_rows(host.backend, probes, inverse), points)
        kept, weights = fit_and_prune(
            design, counts * np.exp(logs - scales), start / unit, size, _RIDGE
        )
        return candidates[kept], weights * unit

    def _probes(self, members: Array, count: int, anywhere: Array | None) -> Array:
        """Rows drawn by importance, about half of them moved by up to 1.5 kernel widths."""
        rng, importance = self._rng, self.importance[members]
        if anywhere is not None:
            count -= len(anywhere)  # a part of several has at least half of _PART
        probes = self._rows.points(np.resize(members[draw_by(importance, count, rng)[0]], count))
        moved = slice(0, None, 2) if len(members) >= count else slice(len(members), None)
        steps = rng.standard_normal(probes[moved].shape)
        steps *= self._kernel.width * rng.uniform(0, 1.5, (len(steps), 1)) / probes.shape[1] ** 0.5
        limit = np.finfo(self._rows.source.dtype).max
        probes[moved] = np.clip(probes[moved] + steps, -limit, limit)
        extra = [] if anywhere is None else [anywhere]
        if self._ball is not None:
            extra.append(self._ball.sample(count, rng))
        return np.vstack([probes, *extra])


def _spatial_order(points: Array) -> Array:
    """An order in which neighbours are near: halves along the widest direction, recursively."""
    points = points / (np.abs(points).max() or 1)
    runs = [np.arange(len(points))]
    while len(runs) * 4 < len(points):
        halves = []
        for run in runs:
            own = points[run] - points[run].mean(axis=0)
            along = own @ own[np.argmax(np.square(own).sum(axis=1))]
            for _ in range(3):
                along = own @ (along / (np.abs(along).max() or 1) @ own)
            halves.append(np.array_split(run[np.argsort(along)], 2))
        runs = list(itertools.chain.from_iterable(halves))
    return np.concatenate(runs)
