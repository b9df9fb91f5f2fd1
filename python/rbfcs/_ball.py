"""A ball of queries."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._backend import Array, astype, to_numpy
from ._checks import check_number
from ._inputs import as_numbers
from ._rows import Rows

_BLOCK = 1 << 22  # values


@dataclasses.dataclass(frozen=True, eq=False)
class Ball:
    center: Array
    radius: float

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Half on the sphere, where errors are usually worst, and half at every depth."""
        steps = rng.standard_normal((count, len(self.center)))
        steps /= np.linalg.norm(steps, axis=1, keepdims=True)
        return self.center + steps * (self.radius * np.minimum(rng.uniform(0, 2, (count, 1)), 1))

    def clip(self, points: Array) -> Array:
        steps = (points - self.center) / self.radius
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1)
        return self.center + steps * self.radius


def blocks(rows: Rows) -> Iterator[tuple[slice, Array]]:
    """One pass over the rows of one group: their positions, and float64 copies on the host."""
    order = None if rows.order is None else to_numpy(rows.order)
    step = max(1, _BLOCK // rows.source.columns)
    for first, matrix in rows.source.matrices():
        for start in range(0, len(matrix), step):
            block = astype(to_numpy(matrix[start : start + step]), "float64")
            begin, end = first + start, first + start + len(block)
            if order is not None:
                begin, end = np.searchsorted(order, [begin, end])
                block = block[order[begin:end] - first - start]
            if len(block):
                yield slice(begin, end), block


def choose_ball(function: str, rows: Rows, center: Any, radius: Any, unit: float) -> Ball:
    """By default about the weighted mean, and out to the farthest row. ``unit`` is a scale."""
    if center is None:
        shares = rows.host_weights()
        shares, origin = shares / shares.sum(), rows.points(np.zeros(1, np.int64))[0]
        center = origin + sum(shares[own] @ (block - origin) for own, block in blocks(rows))
    else:
        label = f"{function}: center"
        center = astype(
            to_numpy(as_numbers(label, [center] if np.isscalar(center) else center)), "float64"
        ).ravel()
        if len(center) != rows.source.columns or not np.isfinite(center).all():
            raise ValueError(f"{label} must be {rows.source.columns} finite numbers, got {center}")
    if radius is not None:
        return Ball(center, check_number(f"{function}: radius", radius))
    far = max(np.linalg.norm((block - center) / unit, axis=1).max() for _, block in blocks(rows))
    return Ball(center, max(float(far), 1e-100) * unit)
