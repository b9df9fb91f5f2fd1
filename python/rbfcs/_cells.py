"""The rows in Voronoi cells, whose few moments bound the kernel sum from below."""


import numpy as np

from ._backend import Array, to_numpy
from ._kernel import Kernel
from ._kernel_sum import ScaledSums, scaled_sums
from ._pairs import OutOfRange, Space, rough_space
from ._rows import Rows, small_rows
from ._systematic import draw_by


class Cells:
    """``members`` has the positions in ``rows``, cell after cell, from each of ``offsets``."""

    def __init__(self, rows: Rows, kernel: Kernel, count: int, rng: np.random.Generator) -> None:
        backend, weights = rows.backend, rows.host_weights()
        anchors = rows.points(draw_by(weights, count // 2, rng)[0])
        self.space = rough_space(rows.source, kernel, anchors)
        try:
            anchors, labels = _assign(self.space, rows, weights, anchors, count, rng)
        except OutOfRange:
            self.space = self.space.in_float64()
            anchors, labels = _assign(self.space, rows, weights, anchors, count, rng)
        sizes = to_numpy(backend.xp.bincount(labels))
        members = backend.sort_codes(labels, len(sizes))
        self.members, self.offsets = to_numpy(members), np.append(0, np.cumsum(sizes[sizes > 0]))

        origins, scale = anchors[np.flatnonzero(sizes)], self.space.scale
        records = backend.zeros((len(origins), rows.source.columns + 2))
        views = backend.view(backend.put(origins)), scale, backend.view(records)
        for chunk in Rows(rows.source, rows.weights, rows.indices(members), self.offsets).chunks():
            backend.run("group_moments", chunk, *views)
        masses, second, first = np.split(to_numpy(records), [1, 2], axis=1)
        if not np.isfinite(second).all():
            raise OutOfRange
        self.means = origins + first / masses / scale
        # Far from the origin, rounding moves a mean by a share of the kernel's width.
        moved = (self.means - origins) * scale - first / masses
        spread = np.maximum(second / masses - np.square(first / masses).sum(1, keepdims=True), 0)
        self.slip = float(np.linalg.norm(moved, axis=1).max())
        self._summary = small_rows(backend, self.means, masses[:, 0].copy())
        self._spreads = backend.put(spread[:, 0])

    def lower_sums(self, space: Space, queries: Array, moments: bool = False) -> ScaledSums:
        """By Jensen's inequality, a cell adds at least its weight times the kernel at the root
        mean square of its distances."""
        return scaled_sums(space, self._summary, queries, offsets=self._spreads, moments=moments)

    def rough_sums(self, queries: Array) -> Array:
        """The same, with no care for sums that are minute beside the total weight."""
        return self.space.sums(self._summary, queries, offsets=self._spreads)[:, 0]


def _assign(
    space: Space, rows: Rows, weights: Array, anchors: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The first anchors follow the weights, and the rest go where those leave rows far away."""
    backend, source = rows.backend, rows.source
    squares, labels = space.assign(small_rows(backend, anchors), source)
    gaps = np.minimum(to_numpy(rows.by_position(squares)), 1e30, dtype=np.float64)
    more = rows.points(draw_by(weights * gaps, count - len(anchors), rng)[0])
    if len(more):
        nearer = space.assign(small_rows(backend, more), source, squares)[1]
        labels = backend.xp.where(nearer < 0, labels, nearer + len(anchors))
    return np.vstack([anchors, more]), rows.by_position(labels)
