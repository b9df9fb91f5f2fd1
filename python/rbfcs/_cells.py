"""The rows in Voronoi cells, whose few moments bound the kernel sum from below."""

import numpy as np

from ._backend import Array, to_numpy
from ._kernel import Kernel
from ._kernel_sum import ScaledSums, scaled_sums
from ._pairs import Space, rough_space
from ._placement import OutOfRange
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
        totals = self.space.placement.totals(rows, labels, anchors)
        used = np.flatnonzero(totals.members)
        self.members = to_numpy(backend.sort_codes(labels, len(anchors)))
        self.offsets = np.append(0, np.cumsum(totals.members[used], dtype=np.int64))

        origins, masses, scale = anchors[used], totals.weights[used], self.space.scale
        steps = totals.vectors[used] / masses[:, None]
        self.means = origins + steps / scale
        # Far from the origin, rounding moves a mean by a share of the kernel's width.
        self.slip = float(np.linalg.norm((self.means - origins) * scale - steps, axis=1).max())
        spreads = np.maximum(totals.squares[used] / masses - np.square(steps).sum(axis=1), 0)
        self._summary = small_rows(backend, self.means, masses)
        self._spreads = backend.put(spreads)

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
    labels, squares, *_ = space.placement.assign(rows, anchors)
    gaps = np.minimum(to_numpy(squares), 1e30, dtype=np.float64)
    more = rows.points(draw_by(weights * gaps, count - len(anchors), rng)[0])
    if len(more):
        other = space.placement.assign(rows, more)
        labels = rows.backend.xp.where(other.squares < squares, other.labels + len(anchors), labels)
    return np.vstack([anchors, more]), labels
