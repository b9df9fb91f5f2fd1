"""A ball of queries."""

import dataclasses
from typing import Any

import numpy as np

from ._backend import Array, astype, to_numpy
from ._checks import check_number
from ._inputs import as_numbers
from ._rows import Rows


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


def choose_ball(function: str, rows: Rows, center: Any, radius: Any, unit: float) -> Ball:
    """By default about the weighted mean, and out to the farthest row. ``unit`` is a scale."""
    if center is None:
        shares = rows.host_weights()
        shares, origin = shares / shares.sum(), rows.points(np.zeros(1, np.int64))[0]
        center = origin + sum(shares[own] @ (block - origin) for own, block in rows.blocks())
    else:
        label = f"{function}: center"
        center = astype(
            to_numpy(as_numbers(label, [center] if np.isscalar(center) else center)), "float64"
        ).ravel()
        if len(center) != rows.source.columns or not np.isfinite(center).all():
            raise ValueError(f"{label} must be {rows.source.columns} finite numbers, got {center}")
    if radius is not None:
        return Ball(center, check_number(f"{function}: radius", radius))
    far = max(np.linalg.norm((block - center) / unit, axis=1).max() for _, block in rows.blocks())
    return Ball(center, max(float(far), 1e-100) * unit)
