"""The slides' own clustering, which meets the three conditions of their Theorem 2.

One cluster is solved exactly. Each cluster is then cut in two, starting from its centre and its
costliest row, and every later step only lowers the cost.
"""

from collections.abc import Iterator

import numpy as np

from .._backend import Array, to_numpy
from .._placement import Placement
from .._rows import Rows
from ._lloyd import geometric_medians, means_of
from ._partition import Clustering
from ._survey import Survey

_STEPS = 100


def doublings(survey: Survey, median: bool, most: int) -> Iterator[tuple[Clustering, float]]:
    """Clusterings into 1, 2, 4, ... and at last ``most``, with their placed costs."""
    rows, placement, backend = survey.rows, survey.placement(0), survey.rows.backend
    labels = backend.zeros(rows.count, "int64")
    centres = _recentre(placement, rows, labels, survey.middle[None], median)
    while True:
        totals = placement.totals(rows, labels, centres)
        costs = totals.distances if median else totals.squares
        yield Clustering(centres, labels, totals), float(costs.sum())
        cut = np.argsort(-costs)[: most - len(centres)]
        if len(cut := cut[totals.members[cut] > 1]) == 0:
            return
        labels, centres = _halve(placement, rows, labels, centres, cut, median)
        for _ in range(_STEPS):
            nearest = placement.assign(rows, centres).labels
            used = int((backend.xp.bincount(nearest) > 0).sum())
            if bool((nearest == labels).all()) or used < len(centres):
                break
            labels, centres = nearest, _recentre(placement, rows, nearest, centres, median)


def _recentre(
    placement: Placement, rows: Rows, labels: Array, centres: Array, median: bool
) -> Array:
    if median:
        return geometric_medians(placement, rows, labels, centres)
    return means_of(placement.totals(rows, labels, centres), centres, placement.scale)[0]


def _halve(
    placement: Placement, rows: Rows, labels: Array, centres: Array, cut: Array, median: bool
) -> tuple[Array, Array]:
    """Two-clustering within each of the clusters ``cut``, all at once."""
    backend = rows.backend

    def squares(own: Array) -> Array:
        return placement.squares(rows, own, centres)

    on_host = to_numpy(labels)
    costs = rows.host_weights() * to_numpy(squares(labels)) ** (0.5 if median else 1)
    costliest = np.lexsort((costs, on_host))[np.cumsum(np.bincount(on_host)) - 1]
    twins = np.arange(len(centres))
    twins[cut] = len(centres) + np.arange(len(cut))
    first, second = labels, backend.put(twins[on_host])
    centres = np.vstack([centres, rows.points(costliest[cut])])
    for _ in range(_STEPS):
        nearer = backend.xp.where(squares(second) < squares(first), second, first)
        if bool((nearer == labels).all()):
            break
        labels, centres = nearer, _recentre(placement, rows, nearer, centres, median)
    used, labels = backend.xp.unique(labels, return_inverse=True)
    return labels, centres[to_numpy(used)]
