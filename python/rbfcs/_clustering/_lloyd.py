"""Lloyd's iteration with momentum. Most steps cost two distances a row, not one for each centre."""

import numpy as np

from .._backend import Array, take, to_numpy
from .._placement import Assignment, Placement, Totals
from .._progress import passes
from .._rows import Rows
from ._survey import reweighted, subset

_ACTIVE = 0.45  # of the rows
_MOMENTUM = 0.8
_PHASE_GAIN, _STEP_GAIN = 1e-3, 3e-5  # shares of the cost, below which more is not worth it


def means_of(totals: Totals, origins: Array, scale: float) -> tuple[Array, float]:
    """The clusters' means, and their cost about those. An empty cluster stays at its origin."""
    inverse = (totals.members > 0) / np.maximum(totals.weights, 1e-300)
    saved = np.einsum("ij,ij->i", totals.vectors, totals.vectors) @ inverse
    means = totals.vectors * (inverse / scale)[:, None]
    means += origins
    return means, max(float(totals.squares.sum() - saved), 0)


def improve(
    placement: Placement, rows: Rows, centres: Array, median: bool, phases: int, steps: int
) -> tuple[Array, Array]:
    """Centres and labels, after at most so many passes over all the rows.

    For k-median, each phase is k-means under the weights ``w / distance``, which bounds its cost.
    """
    for _ in passes("Clustering", phases, rows.values):
        found = placement.assign(rows, centres, rivals=steps > 0)
        own = _for_medians(rows, found) if median and steps else rows
        records = placement.add_up(own, found.labels, centres)
        if not (totals := Totals.of(records)).members.all():
            centres = fill_empty(rows, centres, found, totals.members)
            totals = Totals.of(records := placement.add_up(own, found.labels, centres))
        origins, before = centres, float(totals.squares.sum())
        centres, cost = means_of(totals, origins, placement.scale)
        if steps and before - cost > _STEP_GAIN * cost / 10:
            centres, cost = _settle(placement, own, found, records, origins, centres, cost, steps)
        if before - cost <= _PHASE_GAIN * cost:
            break
    return centres, found.labels


def _for_medians(rows: Rows, found: Assignment) -> Rows:
    distances = rows.backend.xp.sqrt(rows.backend.zeros(1) + found.squares)
    inverse = 1 / (distances + (0.1 * float(distances.mean()) or 1))
    return reweighted(
        rows, inverse if rows.weights is None else inverse * rows.by_position(rows.weights)
    )


def _settle(
    placement: Placement,
    rows: Rows,
    found: Assignment,
    records: Array,
    origins: Array,
    centres: Array,
    cost: float,
    steps: int,
) -> tuple[Array, float]:
    """Steps in which doubtful rows choose between their two nearest. Updates labels and records."""
    doubts = found.squares / (found.seconds + 1e-37)
    some = to_numpy(doubts[:: rows.count // 2048 + 1])
    rank = int((1 - _ACTIVE) * len(some))
    positions = rows.backend.xp.where(doubts >= float(np.partition(some, rank)[rank]))[0]
    active, labels, last = subset(rows, positions), take(found.labels, positions), origins
    rivals, momentum = take(found.rivals, positions), _MOMENTUM
    for step in range(steps):
        ahead = centres
        if momentum and step + 1 < steps:
            ahead = centres + momentum * (centres - last)
        previous = labels + 0
        placement.challenge(active, ahead, labels, rivals)
        placement.add_up(active, labels, origins, records=records, previous=previous)
        last, before = centres, cost
        centres, cost = means_of(Totals.of(records), origins, placement.scale)
        if before - cost > _STEP_GAIN * cost:
            momentum = _MOMENTUM
        elif momentum:
            momentum = 0  # it may have overshot
        else:
            break
    found.labels[positions] = labels
    return centres, cost


def fill_empty(rows: Rows, centres: Array, found: Assignment, members: Array) -> Array:
    """Moves each centre that has no row to one of the costliest rows, and relabels that row."""
    empty, members = np.flatnonzero(members == 0), members.copy()
    chosen: list[int] = []
    labels, costs = to_numpy(found.labels), to_numpy(found.squares) * rows.host_weights()
    # At most one row of each cluster is passed over.
    costliest = np.argpartition(-costs, min(len(centres), rows.count) - 1)[: len(centres)]
    for position in costliest[np.argsort(-costs[costliest])]:
        if members[labels[position]] > 1 and len(chosen) < len(empty):
            members[labels[position]] -= 1
            chosen.append(position)
    positions, centres = np.array(chosen, np.int64), centres.copy()
    centres[empty] = rows.points(positions)
    found.labels[rows.backend.put(positions)] = rows.backend.put(empty)
    return centres


def geometric_medians(placement: Placement, rows: Rows, labels: Array, centres: Array) -> Array:
    """Weiszfeld's iteration, with Vardi and Zhang's step off a row. Each step lowers the cost."""
    columns = rows.source.columns
    stretch = min(1.8, columns / max(columns - 1, 0.5))  # a ball's curvature is (d - 1) / d
    enough = min(1e-4, 1e-11 * rows.count * columns)  # small data can afford more steps
    for _ in passes("Medians", 500, rows.values):
        totals = placement.totals(rows, labels, centres, median=True)
        force = np.sqrt(np.einsum("ij,ij->i", totals.vectors, totals.vectors))
        net = np.maximum(force - totals.held, 0)
        lengths = net / np.maximum(totals.pulls, 1e-300)
        centres = (
            centres
            + totals.vectors
            * (stretch * lengths / np.maximum(force, 1e-300) / placement.scale)[:, None]
        )
        if net @ lengths <= enough * totals.distances.sum():
            break
    return centres
