"""The small state of the Lewis iteration, as laid out in ``csrc/core/model.h``."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ._backend import Array, to_numpy
from ._rows import Rows

_FRAMES, _FACTORS, _SUMS, _NOISES = range(4)


class Basis(enum.IntEnum):
    LIFTED = 0
    LINEAR = 1
    AFFINE = 2


class Frame(NamedTuple):
    """One group's state. Rows lift to ``[1, p, |p|²]``, ``p = (x - centre) * scale``."""

    total: float
    scale: float
    ratio: float
    centre: Array
    kept: Array
    factor: Array

    def whitener(self) -> Array:
        """Functions of the lifted row that are orthonormal under the row weights."""
        return self.factor[self.kept]

    def loadings(self) -> Array:
        """``R`` such that a lifted row is its whitened row times ``R``."""
        import scipy.linalg

        return scipy.linalg.lapack.dtrtri(self.factor.T)[0][self.kept]


class Model:
    """A frame for each group of ``rows``. Unless ``factored``, nothing that is quadratic in d."""

    def __init__(self, rows: Rows, basis: Basis, *, factored: bool = True) -> None:
        self.backend = backend = rows.backend
        self._peers = rows.source.peers
        self.groups, self.columns = rows.groups, rows.source.columns
        self.wide = self.columns + 2 > backend.native.FUSED_WIDTH
        self.precise = False  # whether float32 has proved too coarse for these rows
        frame, factor, sums, noise = backend.native.record_sizes(self.columns)
        self._sizes = [frame, factor, sums, noise * rows.source.is_float] if factored else [frame]
        self._state = backend.zeros(self.groups * sum(self._sizes))
        self.handle = backend.native.Model(self.columns, self.groups, backend.view(self._state))

        sample = backend.view(
            backend.empty(self.groups * self.columns * backend.native.SURVEY_ROWS)
        )
        for chunk in rows.pilot().chunks():
            backend.run("survey_pass", chunk, sample)
        backend.run("survey_step", chunk, sample, self.handle, basis)

    def _part(self, which: int) -> Array:
        start, size = self.groups * sum(self._sizes[:which]), self._sizes[which]
        return self._state[start : start + self.groups * size].reshape(-1, size)

    def _records(self, which: int) -> Array:
        return to_numpy(self._part(which))

    def begin(self, rows: Rows, tol: float) -> None:
        backend, peers, totals, least = self.backend, self._peers, None, 1.0
        if rows.weights is not None and rows.count:
            weights = rows.by_position(rows.weights)
            totals, least = backend.segment_sums(weights, rows.offsets), float(weights.min())
        if peers.count > 1:
            own = np.append(
                1 / least * bool(rows.count), rows.sizes() if totals is None else to_numpy(totals)
            )
            with peers.summing(own[None], 1):
                pass
            totals, least = backend.put(own[1:]), 1 / own[0]
        if totals is not None:
            self.precise |= bool(least < 1e-30 * float(totals.max()))  # would underflow
        backend.run("weigh_groups", rows.selection, self.handle, backend.view(totals), tol)

    def sweep(self, rows: Rows, operation: str, *arguments: Any, blas: bool = False) -> None:
        def run() -> None:
            for chunk in rows.chunks():
                self.backend.run(operation, chunk, self.handle, *arguments, blas=blas or self.wide)

        if self._peers.count == 1:
            return run()
        which, peaks = (
            (_NOISES, 0) if operation == "noise_pass" else (_SUMS, self.backend.native.PEAKS)
        )
        with self._peers.summing(self._part(which), peaks):
            run()

    def step(self, *, spanning: bool) -> int:
        precise = spanning or self.precise
        report = self.backend.run(
            "step", self.handle, self.groups, spanning, precise, blas=self.wide
        )
        return int(self._agree(report))

    def _agree(self, verdict: int) -> int:
        """Unlike processors round differently, so every rank goes on from the first one's step."""
        if self._peers.alike:
            return verdict
        self._peers.broadcast(self._state[: self.groups * sum(self._sizes[:_SUMS])])
        self._peers.broadcast(shared := np.array([int(verdict)]))
        return int(shared[0])

    def least_rank(self) -> int:
        return int(self._records(_FRAMES)[:, 3].min())

    def spans(self, rows: Rows) -> bool:
        """Whether the directions that a sample lacked are lacking in all these rows too."""
        self.backend.run("doubt_drops", self.handle, self.groups)
        self.sweep(rows, "confirm_pass", blas=True)
        return bool(self._agree(self.backend.run("drops_stand", self.handle, self.groups)))

    def projections(
        self, rows: Rows, functions: Array, precise: bool
    ) -> Iterator[tuple[int, int, Any]]:
        """One pass: each chunk's bounds, with ``functions`` (host; groups x count x width)."""
        backend = self.backend
        view = backend.view(
            backend.put(np.ascontiguousarray(functions.reshape(-1, self.columns + 2)))
        )
        for first, matrix in rows.source.matrices():
            projection = backend.native.Projection(
                rows.chunk(first, matrix), self.handle, view, precise
            )
            yield first, first + len(matrix), projection

    def gram(self) -> Array:
        """The upper triangle that the passes have summed for the first group."""
        width = self.columns + 2
        return self._records(_SUMS)[0, self.backend.native.TOTALS :].reshape(width, width)

    def frames(self) -> Iterator[Frame]:
        width, start = self.columns + 2, self.backend.native.HEADER_SIZE
        factors = self._records(_FACTORS).reshape(-1, width, width) if self._sizes[1:] else None
        for group, frame in enumerate(self._records(_FRAMES)):
            centre, status = frame[start : start + 2 * width].reshape(2, width)
            factor = None if factors is None else factors[group]
            yield Frame(1 / frame[0], frame[1], frame[2], centre[:-2], status > 0, factor)
