"""``cluster_coreset``."""

import itertools
import math
from typing import Any

import numpy as np

from .._backend import Array, opaque_to_compilers, to_numpy
from .._checks import check_choice, check_integer, check_number, check_size_or_eps
from .._coreset import Coreset, assemble
from .._distinct import Distinct, distinct_rows
from .._inputs import as_weights
from .._placement import OutOfRange
from .._rows import Rows, select_rows
from .._sampling import importance_sample, random_key
from .._source import as_source
from .._transfer import on_device
from ._doubling import doublings
from ._farthest import cover_by_size, cover_within
from ._partition import Clustering, conclude, partition
from ._survey import Survey


@opaque_to_compilers
def cluster_coreset(
    x: Any,
    size: int | None = None,
    *,
    eps: float | None = None,
    lipschitz: float | None = None,
    objective: str = "kmeans",
    weights: Any = None,
    method: str = "partition",
    rule: str = "shift",
    clusters: int | None = None,
    seed: int | None = None,
    device: Any = None,
) -> Coreset:
    """Cluster centres, each with its cluster's weight: one coreset for every Lipschitz cost.

    If a point's cost changes by at most ``lipschitz`` for each unit that it moves, a weighted sum
    of costs over the coreset is off by at most ``lipschitz * mean_shift`` for each unit of weight,
    and their maximum by at most ``lipschitz * max_shift``.

    Args:
        x: ``n`` rows, as an array, a tensor or ``Batches``. Trailing axes are flattened.
        size: How many centres. Give this, or ``eps`` and ``lipschitz``.
        eps: Use as many as bring ``lipschitz * mean_shift`` to this; for k-center, ``max_shift``.
        objective: ``"kmeans"``, ``"kmedian"`` (geometric medians) or ``"kcenter"`` (farthest rows).
        weights: One weight ``w >= 0`` for each row.
        method: ``"sample"`` instead draws ``size`` rows by their sensitivity for k-means or
            k-median with ``clusters`` centres. That is unbiased, and has no shifts or labels.
        rule: ``"paper"`` doubles the clusters as the slides do, and stops by their test.
        clusters: For ``method="sample"``. By default, a twentieth of ``size``.
    """
    size, eps = check_size_or_eps("cluster_coreset", size, eps)
    check_choice("cluster_coreset: objective", objective, ("kmeans", "kmedian", "kcenter"))
    check_choice("cluster_coreset: method", method, ("partition", "sample"))
    check_choice("cluster_coreset: rule", rule, ("shift", "paper"))
    settings: dict[str, Any] = {"method": method, "objective": objective}
    if eps is None:
        settings["size"], shift = size, 0.0
    elif lipschitz is None:
        raise ValueError(
            "cluster_coreset: eps needs lipschitz, how fast your cost of a point can change as it "
            "moves: 1 for distances, and twice the diameter for squared distances"
        )
    else:
        lipschitz = check_number("cluster_coreset: lipschitz", lipschitz)
        settings |= {"eps": eps, "lipschitz": lipschitz, "rule": rule}
        shift = eps / lipschitz
    if objective == "kcenter" and (method, rule) != ("partition", "shift"):
        raise ValueError("cluster_coreset: kcenter has no method='sample' and no rule='paper'")
    if method == "sample" and size is None:
        raise ValueError("cluster_coreset: method='sample' needs a size")
    if clusters is not None:
        clusters = check_integer("cluster_coreset: clusters", clusters, 1)
    key = random_key("cluster_coreset: seed", seed)
    source = on_device("cluster_coreset", as_source("cluster_coreset: x", x), device)
    weights = as_weights("cluster_coreset: weights", weights, source.rows, source.backend)

    distinct = distinct_rows(select_rows(source, weights))
    rows, unit, median = distinct.rows, distinct.unit, objective == "kmedian"
    try:
        survey = Survey(rows, np.random.default_rng(key))
        if size is not None and size >= rows.count:
            found = None
        elif method == "sample":
            assert size is not None
            positions, masses = _sample(survey, size, clusters or size // 20 + 1, median, key)
            return assemble("cluster_coreset", rows, positions, masses * unit, settings)
        elif objective == "kcenter":
            found = cover_within(survey, shift) if size is None else cover_by_size(survey, size)
        elif rule == "paper":
            found = _by_papers_rule(survey, size, shift, median)
        else:
            found = (
                _by_shift(survey, shift, median)
                if size is None
                else partition(survey, size, median)
            )
        return _result(distinct, survey, found, settings)
    except OutOfRange:
        source.check_finite()
        raise ValueError(
            f"{source.label} spans more orders of magnitude than float64 can square. Replace any "
            "value that marks a missing one"
        ) from None


def _by_shift(survey: Survey, shift: float, median: bool) -> Clustering | None:
    """Cuts clusters until the mean shift is small enough. ``None`` if that takes every row."""
    size, centres, before = 1, None, (0.0, 0.0)
    while size < survey.rows.count:
        found = partition(survey, size, median, centres)
        excess = found.totals.distances.sum() / survey.weight / survey.scale / shift
        if excess <= 1:
            return found
        # The shift falls as a power of the size, which the last two steps estimate.
        now = math.log(size), math.log(min(excess, 1e300))
        slope = max((before[1] - now[1]) / (now[0] - before[0]), 1e-3) if size > 1 else 1
        growth = min(max(1.03 * math.exp(min(now[1] / slope, 2)), 1.05), 4)
        size, centres, before = math.ceil(growth * size), found.centres, now
    return None


def _by_papers_rule(
    survey: Survey, size: int | None, shift: float, median: bool
) -> Clustering | None:
    rows = survey.rows
    steps = doublings(survey, median, size or rows.count)
    if size is not None:
        *_, (found, _) = steps
    else:
        allowed = rows.host_weights().min() * min(shift * survey.scale, 1e9) ** (2 - median)
        met = (
            one for (one, cost), (_, half) in itertools.pairwise(steps) if cost - half <= allowed
        )
        if (first := next(met, None)) is None:
            return None
        found = first
    return conclude(survey.placement(0), rows, found.centres, found.labels)


def _sample(
    survey: Survey, size: int, clusters: int, median: bool, key: int
) -> tuple[Array, Array]:
    """A row's sensitivity is within a constant of its share of a rough clustering's cost, plus
    its share of its own cluster's weight."""
    rows, backend = survey.rows, survey.rows.backend
    rough = partition(survey, min(clusters, size), median)
    squares = survey.placement(0).squares(rows, rough.labels, rough.centres)
    weights, labels = rows.host_weights(), to_numpy(rough.labels)
    costs = weights * to_numpy(squares) ** (0.5 if median else 1)
    scores = costs / (costs.sum() or 1) + weights / rough.totals.weights[labels] / len(
        rough.centres
    )
    positions, factors = map(to_numpy, importance_sample(backend, backend.put(scores), size, key))
    return positions, factors * weights[positions]


def describe_shifts(
    objective: str, mean: float, farthest: float, distances: float, squares: float
) -> dict[str, float]:
    """``Coreset.shifts``. The last two are weighted sums over the rows."""
    cost = {"kmeans": squares, "kmedian": distances, "kcenter": farthest}[objective]
    return {"mean_shift": float(mean), "max_shift": float(farthest), "cost": float(cost)}


def _result(
    distinct: Distinct, survey: Survey, found: Clustering | None, settings: dict[str, Any]
) -> Coreset:
    rows, unit, backend, scale = distinct.rows, distinct.unit, survey.rows.backend, survey.scale
    positions: Array
    if found is None or len(found.centres) == rows.count:
        positions, labels, masses = (
            np.arange(rows.count),
            backend.arange(rows.count),
            rows.host_weights(),
        )
        centres, shifts = None, describe_shifts(settings["objective"], 0, 0, 0, 0)
    else:
        centres, labels, totals, positions = found
        masses, distances = totals.weights, float(totals.distances.sum()) / scale
        mean, farthest = distances / float(masses.sum()), float(totals.farthest.max()) / scale
        squares = float(totals.squares.sum()) / scale / scale * unit
        shifts = describe_shifts(settings["objective"], mean, farthest, distances * unit, squares)
    labels = distinct.for_all_rows(labels)
    if distinct.unused is not None:
        spare = Rows(rows.source, None, backend.put(distinct.unused))
        centres = rows.points(positions) if centres is None else centres
        labels[spare.order] = survey.placement(0).assign(spare, centres).labels
    chosen = centres if positions is None else positions
    return assemble("cluster_coreset", rows, chosen, masses * unit, settings, shifts, labels)
