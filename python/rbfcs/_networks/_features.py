"""A network's hidden layer on host rows, and its least-squares fit. All in float64."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._backend import Array, Backend
from .._blas import single_threaded_blas
from .._kernel import Kernel
from .._pairs import Space
from .._progress import Progress
from .._rows import small_rows

_BLOCK = 1 << 21  # values of the hidden layer at a time
_LEAST_RIDGE = 1e-13  # of the largest eigenvalue: below it, rounding in the Gram matrix shows


def layers(
    kernel: Kernel, centres: Array, x: Array, y: Array, scales: Array | None = None
) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows ``[k(p, centres), 1, y]``, each times its scale, with spare columns after."""
    host, count = Backend(), len(centres)
    space = Space(host, kernel, np.zeros(x.shape[1]), True)
    queries = np.pad(centres, ((0, 1 + y.shape[1]), (0, 0)), "edge")  # makes room for the rest
    step = max(1024, _BLOCK // len(queries))
    for start in range(0, len(x), step):
        own = slice(start, start + step)
        factors = np.ones(len(x[own])) if scales is None else scales[own]
        block = space.matrix(small_rows(host, x[own], factors), queries)
        block[:, count] = factors
        block[:, count + 1 : len(queries)] = y[own] * factors[:, None]
        yield own, block


def moments(kernel: Kernel, centres: Array, x: Array, y: Array, weights: Array) -> Array:
    """The weighted mean of the outer product of ``[k(p, centres), 1, y]``."""
    host, width = Backend(), len(centres) + 1 + y.shape[1]
    gram = np.zeros((width, width))
    with Progress("Normal equations", len(x), " rows") as progress:
        for _, block in layers(kernel, centres, x, y, np.sqrt(weights / weights.sum())):
            host.run("add_gram", host.view(block), host.view(gram), blas=True)
            progress.advance(len(block))
    return np.triu(gram) + np.triu(gram, 1).T


class Fit(NamedTuple):
    coefficients: Array  # centres x outputs
    intercepts: Array
    ridge: float  # for weights that total 1
    error: float  # the cross-validated mean square, summed over the outputs


def solve(gram: Array, count: int, samples: float, ridge: float | None = None) -> Fit:
    """Ridge regression on ``count`` centres with a free intercept, from their ``moments``.

    Without a ridge, it takes the one that generalised cross-validation on so many samples prefers.
    """
    means = gram[count]
    covariance = gram - np.outer(means, means)
    with single_threaded_blas:
        values, vectors = np.linalg.eigh(covariance[:count, :count])
        loads = vectors.T @ covariance[:count, count + 1 :]
    values, variance = np.maximum(values, 0), max(np.trace(covariance[count + 1 :, count + 1 :]), 0)
    least = _LEAST_RIDGE * max(values[-1], np.trace(gram[:count, :count]) / 100, 1e-100)
    ridges = least * np.geomspace(1, 1e15, 61) if ridge is None else np.array([max(ridge, least)])

    totals = values + ridges[:, None]
    explained = (totals + ridges[:, None]) / totals**2 @ np.square(loads).sum(axis=1)
    free = 1 - (1 + (values / totals).sum(axis=1)) / samples
    errors = np.maximum(variance - explained, 1e-12 * variance) / np.maximum(free, 1e-9) ** 2
    # A larger ridge at nearly the same error has smaller weights, which cancel less.
    best = np.flatnonzero(errors <= 1.001 * errors.min())[-1]
    coefficients = vectors @ (loads / totals[best][:, None])
    intercepts = means[count + 1 :] - means[:count] @ coefficients
    return Fit(coefficients, intercepts, float(ridges[best]), float(errors[best]))


def standardise(values: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's weighted mean and deviation. A constant column's is 1."""
    shares, step = weights / weights.sum(), max(1, (1 << 17) // values.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    origin = values[shares.argmax()].astype(np.float64)
    unit = np.max([np.abs(values[own] - origin).max(axis=0) for own in blocks], axis=0)
    unit[unit == 0] = 1
    mean, square = np.zeros((2, values.shape[1]))
    with single_threaded_blas:
        for own in blocks:
            placed = (values[own] - origin) / unit
            mean += shares[own] @ placed
            square += shares[own] @ np.square(placed, out=placed)
    deviation = unit * np.sqrt(np.maximum(square - mean**2, 0))
    return origin + unit * mean, np.where(deviation > 0, deviation, 1)
