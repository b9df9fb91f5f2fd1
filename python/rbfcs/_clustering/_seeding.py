"""First centres, from a sample that is clustered on the host."""

import numpy as np

from .._backend import Array, Backend, to_numpy
from .._placement import Placement
from .._rows import Rows
from ._lloyd import means_of
from ._survey import Survey


def seed(
    survey: Survey, sample: Rows, size: int, median: bool, earlier: Array | None
) -> tuple[Placement, Array]:
    """The clusters of ``earlier`` centres, if there are any, are cut further."""
    host, backend = Backend(), sample.backend
    first = np.zeros(sample.count, np.int64)
    if earlier is not None:
        first = to_numpy(survey.placement(0).assign(sample, earlier).labels)
    weights, key = sample.host_weights(), int(survey.rng.integers(2**63))
    for dtype in ("float32", "float64"):
        labels, points = first.copy(), survey.placed(sample, dtype)
        views = host.view(points), sample.source.columns, host.view(weights)
        count = host.run("seed_clusters", *views, size, median, key, host.view(labels))
        members = np.empty(count, np.int64)
        members[labels] = np.arange(sample.count)
        origins = sample.points(members)
        totals = survey.placement(0).totals(sample, backend.put(labels), origins)
        centres, cost = means_of(totals, origins, survey.scale)
        placement = survey.placement(cost / survey.weight)
        if count == size and not placement.precise:
            break
    return placement, centres
