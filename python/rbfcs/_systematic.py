"""Sampling without replacement, evenly along an order. On the host."""

import numpy as np

from ._backend import Array


def capped_chances(masses: Array, count: int) -> Array:
    """Probabilities that total ``count``, in proportion to the masses until they reach 1."""
    if np.count_nonzero(masses) <= count:
        return (masses > 0).astype(np.float64)
    chances = np.multiply(masses, count / masses.sum(dtype=np.float64), dtype=np.float64)
    while chances.max() > 1:
        full = chances >= 1
        chances = np.where(full, 0, masses).astype(np.float64, copy=False)
        chances /= chances.sum()
        chances *= count - np.count_nonzero(full)
        chances += full
    return chances


def without_repeats(ascending: Array) -> Array:
    """``np.unique`` hashes, which takes many times as long."""
    fresh = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=fresh[1:])
    return ascending[fresh]


def draw_by(masses: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most ``count`` ascending positions, one from each equal stretch, and their chances."""
    chances = capped_chances(masses, count)
    ends = chances.cumsum()
    count = round(float(ends[-1]))
    marks = (np.arange(count) + rng.uniform(1e-6, 1 - 1e-6)) * (ends[-1] / max(count, 1))
    positions = without_repeats(ends.searchsorted(marks))
    return positions, chances[positions]
