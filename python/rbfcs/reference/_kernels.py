"""Kernel sums by brute force, and the sensitivities that the bounds are bounds on."""

from typing import Any

import numpy as np

from ._algorithm import _rows
from ._span import Floats


def kernel_sum(
    x: Any,
    queries: Any,
    weights: Any = None,
    *,
    kernel: str = "gaussian",
    gamma: float,
    log: bool = False,
) -> Floats:
    from scipy.spatial.distance import cdist
    from scipy.special import logsumexp

    x, w = _rows(x, weights)
    metric = {"gaussian": "sqeuclidean", "laplacian": "euclidean"}[kernel]
    distances: Any = cdist(_rows(queries, None)[0].astype(float), x.astype(float), metric)  # type: ignore[call-overload]
    return np.asarray(
        logsumexp(-gamma * distances, 1, w) if log else np.exp(-gamma * distances) @ w
    )


def true_sensitivities(
    x: Any,
    weights: Any = None,
    *,
    kernel: str = "gaussian",
    gamma: float,
    radius: float | None = None,
    center: Any = None,
    rows: Any = None,
) -> Floats:
    """The largest share of the kernel sum that each of ``rows`` has at any query.

    For the Laplacian that is at the row itself. For the Gaussian it is a concave problem on a ball.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    x, w = _rows(x, weights)
    rows = np.arange(len(x)) if rows is None else rows
    if kernel == "laplacian":
        return np.asarray(w[rows] / kernel_sum(x, x[rows], w, kernel=kernel, gamma=gamma))
    x = x - (
        np.average(x.astype(float), axis=0, weights=w)
        if center is None
        else np.asarray(center, float)
    )
    radius = radius or float(np.linalg.norm(x[w > 0], axis=1).max())
    others, log_weights = x[w > 0], np.log(w[w > 0])

    def loss(unit: Floats, p: Floats) -> tuple[float, Floats]:
        exponents = log_weights - gamma * np.square(others - radius * unit).sum(axis=1)
        value = logsumexp(exponents) + gamma * np.square(p - radius * unit).sum()
        return float(value), 2 * gamma * radius * (softmax(exponents) @ others - p)

    def least(p: Floats) -> float:
        inside: Any = {"type": "ineq", "fun": lambda u: 1 - u @ u, "jac": lambda u: -2 * u}
        start = p / max(radius, float(np.linalg.norm(p)))
        unit = minimize(loss, start, (p,), "SLSQP", True, constraints=inside, tol=1e-10).x
        return loss(unit / max(1, float(np.linalg.norm(unit))), p)[0]

    return np.asarray(w[rows] * np.exp([-least(p) for p in x[rows]]))
