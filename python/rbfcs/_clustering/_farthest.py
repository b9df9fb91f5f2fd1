"""k-center by farthest points. The traversal runs on a pool of rows, which passes keep honest."""

import numpy as np

from .._backend import Array, Backend, to_numpy
from .._placement import Assignment
from .._progress import passes
from .._rows import Rows
from .._systematic import without_repeats
from ._partition import Clustering, conclude
from ._survey import Survey

_POOL = 4096  # rows, at the least
_WHOLE = 1 << 22  # values, up to which the pool is all the rows
_TOLERATED, _ROUNDS = 1.1, 4  # all the rows' radius over the pool's


def _union(*positions: Array) -> Array:
    return without_repeats(np.sort(np.concatenate(positions)))


def _traverse(survey: Survey, pool: Array, size: int, enough: float) -> tuple[Array, float]:
    """Ascending positions, and the placed square of the pool's radius about them."""
    host, rows = Backend(), survey.rows
    if len(pool) < rows.count:
        rows = Rows(rows.source, None, rows.indices(pool))
    for dtype in ("float32", "float64"):
        chosen = np.empty(min(size, len(pool)), np.int64)
        points = host.view(survey.placed(rows, dtype))
        count, left = host.run("traverse", points, rows.source.columns, enough, host.view(chosen))
        if max(left, enough) > 1e-6:  # of the farthest row's, so float32 has resolved it
            break
    return np.sort(pool[chosen[:count]]), left


def _assign(survey: Survey, positions: Array, square: float) -> Assignment:
    found = survey.placement(square).assign(survey.rows, survey.rows.points(positions))
    own = survey.rows.backend.put(positions)
    found.labels[own], found.squares[own] = survey.rows.backend.arange(len(positions)), 0
    return found


def _conclude(survey: Survey, positions: Array, labels: Array) -> Clustering:
    return conclude(
        survey.placement(0), survey.rows, survey.rows.points(positions), labels, positions
    )


def cover_by_size(survey: Survey, size: int) -> Clustering:
    """The pool's radius is at most twice the best possible for all the rows."""
    rows, whole = survey.rows, _WHOLE // max(survey.rows.source.columns, 8)
    step = max(_POOL, 3 * size, min(rows.count // 16, whole // 2))
    pool = np.arange(rows.count)
    if rows.count > max(4 * step, whole):
        pool = _union(survey.rng.integers(rows.count, size=step), survey.farthest(step))
    best: tuple[float, Array, Array] = np.inf, None, None
    for _ in passes("Farthest points", _ROUNDS, rows.values):
        positions, left = _traverse(survey, pool, size, 0)
        found = _assign(survey, positions, left)
        squares = to_numpy(found.squares)
        best = min(best, (float(squares.max()), positions, found.labels), key=lambda one: one[0])
        if best[0] <= _TOLERATED**2 * left or len(pool) == rows.count:
            break
        pool = _union(pool, np.argpartition(squares, -step)[-step:])
    return _conclude(survey, *best[1:])


def cover_within(survey: Survey, radius: float) -> Clustering:
    """Centres are over ``radius`` apart, so no cover of half that radius has fewer."""
    rows, positions = survey.rows, np.empty(0, np.int64)
    enough = min(radius * survey.scale, 1e9) ** 2 * (1 - 1e-5)  # less what float32 rounds
    outside = np.arange(rows.count)
    while len(outside):
        if len(outside) > (step := max(4 * _POOL, 4 * len(positions))):
            outside = np.sort(survey.rng.choice(outside, step, replace=False))
        positions = _union(positions, _traverse(survey, outside, rows.count, enough)[0])
        labels = _assign(survey, positions, enough).labels
        squares = survey.placement(0).squares(rows, labels, rows.points(positions))
        outside = np.flatnonzero(to_numpy(squares) > enough)
    return _conclude(survey, positions, labels)
