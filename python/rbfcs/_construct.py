"""Kernel coresets."""

import dataclasses
import math
from typing import Any

import numpy as np

from ._backend import Array, opaque_to_compilers, to_numpy
from ._balanced import Balancer
from ._ball import Ball, choose_ball
from ._bounds import log_bounds
from ._checks import check_choice, check_number, check_size_or_eps
from ._coreset import Coreset, assemble
from ._distinct import distinct_rows
from ._inputs import as_weights
from ._kernel import Kernel, check_kernel, choose_kernel
from ._pairs import refuse_range
from ._placement import OutOfRange
from ._rows import Rows, select_rows
from ._sampling import importance_sample, random_key
from ._scores import check_components, score_source
from ._search import Comparison
from ._source import Source, as_source
from ._systematic import draw_by
from ._thinning import pool_size, thin
from ._transfer import on_device

_CHECKED = 2000  # rows
_MARGIN = 0.7  # of eps, since a search can miss the very worst query


@opaque_to_compilers
def coreset(
    x: Any,
    size: int | None = None,
    *,
    eps: float | None = None,
    delta: float = 0.05,
    weights: Any = None,
    kernel: str = "gaussian",
    gamma: float | None = None,
    radius: float | None = None,
    center: Any = None,
    method: str = "balanced",
    components: int | None = None,
    seed: int | None = None,
    device: Any = None,
) -> Coreset:
    """A few weighted rows of ``x`` whose kernel sums are near those of all the rows.

    Args:
        x: ``n`` rows, as an array, a tensor or ``Batches``. Trailing axes are flattened.
        size: The most rows to keep. Give this or ``eps``.
        eps: Keep as many rows as a largest relative error of ``eps`` takes.
        delta: The chance that ``method="paper"`` misses ``eps``.
        weights: One weight ``w >= 0`` for each row.
        kernel: ``"gaussian"`` or ``"laplacian"``.
        gamma: As in ``kernel_sum``. By default, the median heuristic.
        radius, center: Serve queries all over this ball, and not just near the rows. The centre is
            by default the weighted mean.
        method: ``"balanced"`` fits the weights to this kernel and ``gamma``, and measures ``eps``.
            ``"paper"`` is Algorithm 1, which is unbiased and proves ``eps``. ``"uniform"`` is a
            plain random sample.
        components: For ``"paper"`` with a ``size``, as in ``sensitivities``.
    """
    size, eps = check_size_or_eps("coreset", size, eps, 1)
    delta = check_number("coreset: delta", delta, most=1)
    gamma = check_kernel("coreset", kernel, gamma)
    check_choice("coreset: method", method, ("balanced", "paper", "uniform"))
    components = check_components("coreset: components", components)
    if center is not None and radius is None:
        raise ValueError("coreset: center needs a radius")
    key = random_key("coreset: seed", seed)
    source = on_device("coreset", as_source("coreset: x", x), device)
    weights = as_weights("coreset: weights", weights, source.rows, source.backend)

    source.check_finite()
    if size and method == "balanced" and radius is None and (count := pool_size(source, size)):
        return _from_pool(source, weights, kernel, gamma, size, count, key)
    given = select_rows(source, weights)
    rows, unit, *_ = distinct_rows(given)
    chosen = choose_kernel(kernel, gamma, rows)
    settings = {"method": method, "kernel": kernel, "gamma": chosen.gamma}
    settings |= ({"size": size} if eps is None else {"eps": eps}) | weighted(weights)
    try:
        ball = None
        if radius is not None:
            ball = choose_ball("coreset", rows, center, radius, chosen.width)
            settings |= {"radius": ball.radius, "center": ball.center.tolist()}
        if size is not None and size >= given.count:
            rows, unit = given, 1.0
        if eps is not None and method == "paper":
            positions, masses = _prove(rows, chosen, ball, eps, delta, key)
            settings |= {"guarantee": "proved", "delta": delta}
        elif eps is not None:
            positions, masses, error = _measure(method, rows, chosen, ball, eps, key)
            settings |= {"guarantee": "measured", "error": error}
        elif method == "paper" and size is not None and size < rows.count:
            rows, unit = given, 1.0
            positions, masses = algorithm_1(rows, size, components, key)
        else:
            assert size is not None
            positions, masses = _build(method, rows, chosen, ball, size, np.random.default_rng(key))
    except OutOfRange:
        raise refuse_range(chosen, source) from None
    return assemble("coreset", rows, positions, masses * unit, settings)


def _from_pool(
    source: Source,
    weights: Array | None,
    name: str,
    gamma: float | None,
    size: int,
    count: int,
    key: int,
) -> Coreset:
    """The coreset of a sample of ``count`` rows, which stands in for a very large source."""
    try:
        pool, masses, indices, kernel = thin(
            source, weights, name, gamma, count, np.random.default_rng(key)
        )
    except OutOfRange:
        raise refuse_range(Kernel(name, gamma or 1), source) from None
    rows, unit, *_ = distinct_rows(select_rows(pool, masses))
    positions, masses = _build("balanced", rows, kernel, None, size, np.random.default_rng(key + 1))
    settings = {"method": "balanced", "kernel": name, "gamma": kernel.gamma, "size": size}
    core = assemble("coreset", rows, positions, masses * unit, settings | weighted(weights))
    indices = source.backend.result(source.backend.put(indices[to_numpy(core.indices)]))
    return dataclasses.replace(core, indices=indices, source_rows=source.rows, columns=source.names)


def _build(
    method: str, rows: Rows, kernel: Kernel, ball: Ball | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Ascending positions in the rows, and their weights."""
    weights = rows.host_weights()
    if size >= rows.count:
        return np.arange(rows.count), weights
    if method == "uniform":
        return uniform_rows(weights, size, rng)
    balancer = Balancer(rows, kernel, ball, size, rng)
    fitted = balancer.build(size)
    if not balancer.strained or ball is not None:
        return fitted
    # The probes can then be too sparse to see the harm that a fit does between them.
    plain = uniform_rows(weights, size, rng)
    drawn, chances = draw_by(weights, _CHECKED, rng)
    queries, shares = rows.gather(rows.backend.put(drawn), None).source, weights[drawn] / chances
    comparisons = [_compare(rows, kernel, *one) for one in (fitted, plain)]
    exact = comparisons[0].exact(queries)
    errors = (comparison.errors(queries, exact) for comparison in comparisons)
    ours, theirs = (np.quantile(e, 0.99, weights=shares, method="inverted_cdf") for e in errors)
    return plain if ours > 1.25 * theirs else fitted


def _compare(rows: Rows, kernel: Kernel, positions: Array, masses: Array) -> Comparison:
    own = rows.gather(rows.backend.put(positions), None).source
    return Comparison(Rows(own, rows.backend.put(masses)), rows, 0.0, kernel)


def uniform_rows(weights: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    shuffle = rng.permutation(len(weights))
    drawn, chances = draw_by(weights[shuffle], size, rng)
    order = np.argsort(positions := shuffle[drawn])
    return positions[order], (weights[positions] / chances)[order]


def algorithm_1(rows: Rows, size: int, components: int | None, key: int) -> tuple[Array, Array]:
    scores = score_source(rows.source, rows.weights, None, norm=1, components=components, tol=1e-2)
    indices, factors = map(to_numpy, importance_sample(rows.backend, scores, size, key))
    positions = indices if rows.order is None else np.searchsorted(to_numpy(rows.order), indices)
    return positions, factors * rows.host_weights()[positions]


def weighted(weights: Any) -> dict[str, bool]:
    """The setting that stops ``evaluate`` from comparing with the unweighted rows."""
    return {} if weights is None else {"weighted": True}


def _measure(
    method: str, rows: Rows, kernel: Kernel, ball: Ball | None, eps: float, key: int
) -> tuple[Array, Array, float]:
    """Grows the size until a search, on fresh queries each time, finds no error near ``eps``."""
    rng, size = np.random.default_rng(key), 16
    while True:
        positions, masses = _build(method, rows, kernel, ball, size, rng)
        if len(positions) == rows.count:
            return positions, masses, 0.0
        comparison = _compare(rows, kernel, positions, masses)
        found = comparison.at_rows(rng) if ball is None else comparison.in_ball(ball, rng)
        if found.largest <= _MARGIN * eps:
            return positions, masses, found.largest
        size = math.ceil(size * min(max((found.largest / (_MARGIN * eps)) ** 0.4, 1.3), 3))


def _prove(
    rows: Rows, kernel: Kernel, ball: Ball | None, eps: float, delta: float, key: int
) -> tuple[Array, Array]:
    """Theorem 11, with its constant at 1, the dimension at ``d + 2``, and ``log t`` at least 1."""
    ball = ball or choose_ball("coreset", rows, None, None, kernel.width)
    bounds, weights = np.exp(log_bounds(rows, kernel, ball)), rows.host_weights()
    total, dimension = float(bounds.sum()), rows.source.columns + 2
    size = total / eps / eps * (dimension * max(1, math.log(total)) - math.log(delta))
    if size >= rows.count:
        return np.arange(rows.count), weights
    backend = rows.backend
    drawn = importance_sample(backend, backend.put(bounds), math.ceil(size), key)
    positions, factors = map(to_numpy, drawn)
    return positions, factors * weights[positions]
