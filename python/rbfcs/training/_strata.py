"""Items sorted by class, and how many of each class an epoch takes."""

import numpy as np

from .._backend import Array


class Strata:
    """The items that may be chosen, numbered by *place*: class after class."""

    def __init__(self, usable: Array, codes: Array | None) -> None:
        items = np.flatnonzero(usable)
        if codes is None:
            self.sizes = np.array([len(items)])
        else:
            items = items[np.argsort(codes[items], kind="stable")]
            self.sizes = np.unique(codes[items], return_counts=True)[1]
        self.items = items
        self.places = np.full(len(usable), -1)
        self.places[items] = np.arange(len(items))
        self.starts = np.cumsum(self.sizes) - self.sizes

    def relative(self, values: Array) -> Array:
        """Positive float64 values over their class's mean, in float32."""
        values = values / np.repeat(np.maximum.reduceat(values, self.starts), self.sizes)
        values /= np.repeat(np.add.reduceat(values, self.starts) / self.sizes, self.sizes)
        return np.maximum(values, 1e-20).astype(np.float32)


def class_targets(shares: Array, capacities: Array, size: int) -> Array:
    """``size`` divided in proportion to ``shares``, with no class above its capacity."""
    order = np.argsort(capacities / shares)
    spent = np.cumsum(capacities[order]) - capacities[order]
    levels = (size - spent) / np.cumsum(shares[order][::-1])[::-1]
    return np.minimum(capacities, shares * levels.max())


def round_targets(targets: Array, size: int, rng: np.random.Generator) -> Array:
    """Integers that total ``size``, each its target rounded, and equal to it on average."""
    if len(targets) == 1:
        return np.array([size])
    quotas = np.floor(targets + 1e-9).astype(np.int64)
    if missing := size - int(quotas.sum()):
        parts = np.cumsum(np.maximum(targets - quotas, 0))
        marks = (np.arange(missing) + rng.uniform(1e-6, 1 - 1e-6)) * (parts[-1] / missing)
        quotas[np.searchsorted(parts, marks)] += 1
    return quotas
