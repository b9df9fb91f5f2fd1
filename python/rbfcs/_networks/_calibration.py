"""A subset for the squared loss of any RBF network: draw rows, then calibrate their weights.

Fitted networks cancel heavily, so matching each kernel's sum says little about them. What moves a
fit is the loss's gradient at its optimum, in the network's own orthonormal basis. So the weights
are made to match that, for many networks on random sets of centres.
"""

import numpy as np

from .._backend import Array, Backend
from .._blas import single_threaded_blas
from .._clustering import cluster_coreset
from .._fit import fit_and_prune
from .._kernel import Kernel
from .._systematic import draw_by
from ._features import layers, moments, standardise

_ANCHORS = 384
_CONDITIONS = 2500
_PRUNED = 800  # so few rows meet the conditions only if they are chosen from more
_RIDGE = 1e-3
_LOOSENESS = 0.003  # the cost of changing the weights, beside that of missing the conditions
_PLAIN = 0.05  # the strength of conditions for networks that have not been fitted
_FLOOR = 0.1  # of its first weight, that every row keeps


def choose(
    x: Array, y: Array, weights: Array, kernel: Kernel, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Ascending positions among host rows, and their weights."""
    y = (y - (found := standardise(y, weights))[0]) / found[1]
    total, weights = weights.sum(), weights / weights.sum()
    clusters = cluster_coreset(x, _ANCHORS, weights=weights, seed=int(rng.integers(2**63)))
    anchors = clusters.points[rng.permutation(len(clusters))].astype(np.float64)
    with single_threaded_blas:
        gram = moments(kernel, anchors, x, y, weights)
        importance, residuals = _importance(gram, kernel, anchors, x, y, weights, size)
        order = np.lexsort((residuals, np.asarray(clusters.labels)))
        wanted = min(4 * size, 3 * _PRUNED) if size <= _PRUNED else size
        drawn, chances = draw_by(importance[order], wanted, rng)
        positions = order[drawn]
        start = weights[positions] / chances
        blocks = layers(kernel, anchors, x[positions], y[positions])
        features = np.vstack([block[:, : len(gram)] for _, block in blocks])
        values, goals = _conditions(gram, len(anchors), features, size, rng)
        start /= start.sum()
        if len(positions) <= size:
            fitted = _rake(values, goals, start)
        else:
            design = np.ascontiguousarray((values - goals).T)
            kept, fitted = fit_and_prune(design, 0 * goals, start, size, _RIDGE)
            positions = positions[kept]
    order = np.argsort(positions)
    return positions[order], total * fitted[order]


def _network(gram: Array, count: int, chosen: Array, ridge: float) -> tuple[Array, Array]:
    """Functions of the features: an orthonormal basis for a network, and its fit's residuals."""
    own = np.append(chosen, count)
    values, vectors = np.linalg.eigh(gram[np.ix_(own, own)])
    basis = np.zeros((len(gram), len(own)))
    basis[own] = vectors / np.sqrt(np.maximum(values, 0) + ridge)
    return basis, np.eye(len(gram))[:, count + 1 :] - basis @ (basis.T @ gram[:, count + 1 :])


def _importance(
    gram: Array, kernel: Kernel, anchors: Array, x: Array, y: Array, weights: Array, size: int
) -> tuple[Array, Array]:
    """By weight, by leverage, and mostly by the size of the row's term in a network's gradient."""
    count, some = len(anchors), np.arange(min(len(anchors), max(4, size // 8)))
    # On all the anchors, or a group of outliers with a centre of its own could be left out.
    basis, residual = (
        _network(gram, count, np.arange(count), 1e-8)[0],
        _network(gram, count, some, 1e-9)[1],
    )
    functions, leverages, residuals = (
        np.hstack([basis, residual]),
        np.empty(len(x)),
        np.empty(y.shape),
    )
    for part, block in layers(kernel, anchors, x, y):
        own, residuals[part] = np.hsplit(block[:, : len(gram)] @ functions, [count + 1])
        leverages[part] = np.einsum("ij,ij->i", own, own)
    pulls = np.sqrt(leverages * (np.square(residuals).sum(axis=1) + 1e-20))
    mix = 1 + 2 * leverages / (weights @ leverages) + 4 * pulls / (weights @ pulls)
    return weights * mix, residuals[:, 0]


def _conditions(
    gram: Array, count: int, features: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Products of two functions: their values at the chosen rows, and their true means."""
    values, goals, outputs = [], [], len(gram) - count - 1

    def add(left: Array, right: Array, strength: float = 1) -> None:
        values.append(strength * (features @ left) * (features @ right))
        goals.append(strength * (left * (gram @ right)).sum(axis=0))

    while sum(map(len, goals)) < min(_CONDITIONS, 1000 + 4 * size):
        width = min(count, int(max(4, min(size / 5, 256)) * 2 ** rng.uniform(-2.5, 0)) + 1)
        chosen = rng.choice(count, width, replace=False)
        basis, residuals = _network(gram, count, chosen, 10 ** rng.uniform(-11, -5))
        residual = residuals @ rng.standard_normal((outputs, 1))
        residual /= np.sqrt(max(float((residual.T @ gram @ residual)[0, 0]), 1e-12))
        add(np.hstack([basis, residual]), residual)

    # The loss of a network that has not been fitted: products of kernels, targets and 1.
    units = np.eye(len(gram)) / np.sqrt(np.maximum(gram.diagonal(), 1e-12))
    ends = rng.integers(count, len(gram), len(gram))
    add(units, units[:, ends], _PLAIN)
    add(units, units[:, rng.permutation(len(gram))], _PLAIN)
    add(units[:, count:], units[:, count:], 10)
    add(units[:, count:], units[:, [count]], 10)
    return np.hstack(values), np.concatenate(goals)


def _rake(values: Array, goals: Array, start: Array) -> Array:
    """Newton's method on the squared misses plus the weights' divergence from ``start``.

    The weights are ``start`` times a floor plus an exponential, so they stay positive.
    """
    import scipy.linalg

    count, values = len(start), values - goals
    # The misses depend only on this, so keep whichever of the two is the smaller.
    if count < values.shape[1]:
        product = values @ values.T
        product.flat[:: count + 1] *= 1 + 1e-10
        product.flat[:: count + 1] += 1e-300
        values = scipy.linalg.cholesky(product, lower=True, check_finite=False)
    looseness = _LOOSENESS * max(np.square(values * start[:, None]).sum(), 1e-200)
    looseness *= count / max(count, 500)

    def weigh(tilt: Array) -> tuple[Array, float]:
        free = (1 - _FLOOR) * start * np.exp(np.minimum(logs := values @ tilt, 50))
        return free, free.sum() + _FLOOR * start @ logs + looseness * (tilt @ tilt) / 2

    host, tilt = Backend(), np.zeros(values.shape[1])
    weights, cost = weigh(tilt)
    for _ in range(30):
        hessian = looseness * np.eye(len(tilt))
        host.run(
            "add_gram",
            host.view(np.ascontiguousarray(values * np.sqrt(weights)[:, None])),
            host.view(hessian),
            blas=True,
        )
        slope = (weights + _FLOOR * start) @ values + looseness * tilt
        step = scipy.linalg.cho_solve(scipy.linalg.cho_factor(hessian, check_finite=False), slope)
        while (found := weigh(tilt - step))[1] > cost and step @ slope > 1e-12:
            step /= 2
        tilt, (weights, cost) = tilt - step, found
        if step @ slope < 1e-4:
            break
    weights += _FLOOR * start
    return weights / weights.sum()
