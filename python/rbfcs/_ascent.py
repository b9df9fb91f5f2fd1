"""Bounds on ``log k(p, q) - log F(q)`` over a ball of queries ``q``, for the Gaussian kernel.

It is concave in ``q``, with gradient ``2 gamma (p - mean)``, where the mean of the rows is taken
under their terms in ``F(q)``. So its tangent at any ``q`` bounds it, and exactly at the best.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ._backend import Array, to_numpy
from ._ball import Ball
from ._kernel_sum import ScaledSums
from ._pairs import Space

Sums = Callable[..., ScaledSums]
"""Kernel sums at queries, or lower bounds on them that are kernel sums themselves."""

_GAP = 0.15  # between the bound and a value that is reached, in logarithms
_STEPS = 40


def _survey(space: Space, sums: Sums, queries: Array) -> tuple[Array, Array, Array]:
    """The placed queries, ``log F`` there, and the placed means."""
    found = sums(space.backend.put(queries), moments=True)
    means = to_numpy(found.sums[:, 1:] / found.sums[:, :1])
    return (queries - space.centre) * space.scale, to_numpy(found.logs()), means


def _tangent(
    space: Space, ball: Ball, points: Array, at: Array, logs: Array, means: Array
) -> tuple[Array, Array, Array]:
    """The value at the query, the tangent's largest over the ball, and half the gradient."""
    reach, slopes = ball.radius * space.scale, space.rate * (points - means)
    squares = space.rate * _dot(points - at, points - at)
    values = -squares - logs
    rounding = 1e-11 * (squares + reach * (reach + np.sqrt(_dot(means, means))))
    rise = 2 * (reach * np.sqrt(_dot(slopes, slopes)) - _dot(slopes, at))
    return values, values + rise + rounding, slopes


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)


def tangent_bounds(space: Space, ball: Ball, sums: Sums) -> Callable[[Array], Array]:
    """The closed form: the tangent at the centre."""
    centre = _survey(space, sums, ball.center[None])
    return lambda points: _tangent(space, ball, (points - space.centre) * space.scale, *centre)[1]


def gaussian_bounds(
    space: Space, ball: Ball, stages: Sequence[Sums], points: Array, log_weights: Array
) -> Array:
    """Projected ascent for each point, with Barzilai-Borwein steps. Each stage starts the next."""
    queries, points = ball.clip(points), (points - space.centre) * space.scale
    bounds, steps = -log_weights, np.ones(len(points)) / space.rate  # a share is at most 1
    for sums in stages:
        at, *found = _survey(space, sums, queries)
        values, fresh, slopes = _tangent(space, ball, points, at, *found)
        bounds = np.minimum(bounds, fresh)
        for _ in range(_STEPS):
            if len(own := np.flatnonzero(bounds - values > _GAP)) == 0:
                break
            tried = ball.clip(queries[own] + steps[own, None] * slopes[own] / space.scale)
            there, *found = _survey(space, sums, tried)
            value, fresh, slope = _tangent(space, ball, points[own], there, *found)
            bounds[own] = np.minimum(bounds[own], fresh)
            move = there - at[own]
            bend, most = (
                _dot(move, slopes[own] - slope),
                steps[own] * np.where(value >= values[own], 8, 0.5),
            )
            steps[own] = np.minimum(most, _dot(move, move) / np.maximum(bend, 1e-30) + 1e-30)
            better = value >= values[own]
            own = own[better]
            queries[own], at[own] = tried[better], there[better]
            values[own], slopes[own] = value[better], slope[better]
    return bounds
