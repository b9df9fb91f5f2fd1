"""First centres: cut a sample into twice too many clusters, and merge the cheapest pairs.

Cutting alone leaves natural clusters in pieces. Each step costs about ``log(size)`` distances for
each row, where k-means++ costs ``size``.
"""

import numpy as np

from .._backend import Array, Backend, to_numpy
from .._placement import Placement
from .._rows import Rows, small_rows
from ._lloyd import improve, means_of
from ._survey import Survey


def seed(
    survey: Survey, sample: Rows, size: int, median: bool, earlier: Array | None
) -> tuple[Placement, Array]:
    """The clusters of ``earlier`` centres, if there are any, are cut further."""
    host, backend = Backend(), sample.backend
    wanted = min(2 * size, sample.count)
    first = np.zeros(sample.count, np.int64)
    if earlier is not None:
        first = to_numpy(survey.placement(0).assign(sample, earlier).labels)
    weights, key = sample.host_weights(), int(survey.rng.integers(2**63))
    for dtype in ("float32", "float64"):
        labels, points = first.copy(), survey.placed(sample, dtype)
        views = host.view(points), host.view(weights)
        count = host.run("bisect", *views, wanted, median, key, host.view(labels))
        members = np.empty(count, np.int64)
        members[labels] = np.arange(sample.count)
        origins = sample.points(members)
        totals = survey.placement(0).totals(sample, backend.put(labels), origins)
        centres, cost = means_of(totals, origins, survey.scale)
        placement = survey.placement(cost / survey.weight)
        if count == wanted and not placement.precise:
            break
    masses = totals.weights
    if count > size:
        centres, _, masses = improve(placement, sample, centres, median, 1, 3)
    return placement, _merge(placement, centres, masses, size, median)


def _merge(placement: Placement, centres: Array, masses: Array, size: int, median: bool) -> Array:
    """Ward's rule, among each centre's nearest, in a few rounds of disjoint pairs."""
    masses, most = np.maximum(masses, 1e-300), (len(centres) - size) // 2 + 1
    while (excess := len(centres) - size) > 0:
        found = placement.assign(small_rows(placement.backend, centres), centres, rivals=True)
        labels, _, rivals, squares = map(to_numpy, found)
        nearest = np.where(labels == np.arange(len(centres)), rivals, labels)
        costs = (np.sqrt(squares) if median else squares) / (1 / masses + 1 / masses[nearest])
        free = [True] * len(centres)
        pairs: list[tuple[int, int]] = []
        cheapest = np.argsort(costs)[: 2 * min(excess, most)]
        for one, other in zip(cheapest.tolist(), nearest[cheapest].tolist(), strict=True):
            if free[one] and free[other] and one != other and len(pairs) < excess:
                free[one] = free[other] = False
                pairs.append((one, other))
        gone, kept = np.array(pairs or [(len(centres) - 1, 0)]).T
        masses[kept] += masses[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (masses[gone] / masses[kept])[:, None]
        centres, masses = np.delete(centres, gone, axis=0), np.delete(masses, gone)
    return centres
