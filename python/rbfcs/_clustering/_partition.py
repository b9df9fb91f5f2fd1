"""k-means and k-median: seed on a sample, and improve on larger and larger ones."""

from typing import NamedTuple

import numpy as np

from .._backend import Array
from .._placement import Assignment, Placement, Totals
from .._rows import Rows
from ._lloyd import fill_empty, geometric_medians, improve, means_of
from ._seeding import seed
from ._survey import Survey

_FIRST, _GROWTH, _AMPLE = 32, 8, 1000  # rows for each centre
_PHASES, _LAST, _STEPS = 8, 5, 6  # phases on a sample and on all the rows; steps in each


class Clustering(NamedTuple):
    """``labels`` go by position. ``positions`` is where the centres are, if they are rows."""

    centres: Array
    labels: Array
    totals: Totals  # about the centres
    positions: Array | None = None


def conclude(
    placement: Placement, rows: Rows, centres: Array, labels: Array, positions: Array = None
) -> Clustering:
    """Shifts are measured from the centres as the caller will hold them."""
    centres = centres.astype(rows.source.dtype).astype(np.float64)
    return Clustering(centres, labels, placement.totals(rows, labels, centres), positions)


def partition(survey: Survey, size: int, median: bool, earlier: Array | None = None) -> Clustering:
    """``size`` is less than the number of rows."""
    rows, count = survey.rows, max(_FIRST * size, 2048)
    sample = survey.sample(count, 2 - median)
    placement, centres = seed(survey, sample, size, median, earlier)
    phases, steps = 1, 0
    while sample is not rows and (count < _AMPLE * size or _GROWTH * count >= rows.count):
        count *= _GROWTH
        sample = survey.sample(count if 2.5 * count < rows.count else rows.count, 2 - median)
        if sample is rows:
            phases, steps = _LAST, _STEPS
        else:
            centres = improve(placement, sample, centres, median, _PHASES, _STEPS)[0]
    centres, labels = improve(placement, rows, centres, median, phases, steps)
    # Exact medians leave a few rows with the wrong one. On small data that shows, and is cheap.
    if median and rows.count < 5000:
        centres = geometric_medians(placement, rows, labels, centres)
        labels = placement.assign(rows, centres).labels
    while True:
        if median:
            centres = geometric_medians(placement, rows, labels, centres)
        found = conclude(placement, rows, centres, labels)
        if found.totals.members.all():
            return found
        squares = placement.squares(rows, labels, centres)
        centres = fill_empty(rows, centres, Assignment(labels, squares), found.totals.members)
        centres = means_of(placement.totals(rows, labels, centres), centres, placement.scale)[0]
