"""True upper bounds on each row's share of the kernel sum, at any query."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._ascent import Sums, gaussian_bounds, tangent_bounds
from ._backend import Array, astype, opaque_to_compilers, to_numpy
from ._ball import Ball, choose_ball
from ._cells import Cells
from ._checks import check_choice
from ._kernel import Kernel, rows_and_kernel
from ._kernel_sum import exact_sums, scaled_sums
from ._lemmas import lemma_bounds
from ._pairs import Space, refuse_range
from ._placement import OutOfRange
from ._progress import Progress
from ._rows import Rows, select_rows
from ._systematic import draw_by

_CELLS = 512
_SLACK = 0.1  # what each stage may leave on the total
_WORK = 1 << 37  # values that the exact stage may go through, unless the rows' count allows more


@opaque_to_compilers
def sensitivity_bounds(
    x: Any,
    weights: Any = None,
    *,
    kernel: str = "gaussian",
    gamma: float | None = None,
    radius: float | None = None,
    center: Any = None,
    method: str = "tight",
    device: Any = None,
) -> Array:
    """For each row ``p``, a bound of at most 1 on ``w k(p, q) / kernel_sum(x, q)`` over queries.

    Laplacian bounds hold for every query. Gaussian ones hold within ``radius`` of ``center``,
    which by default are the farthest row's distance and the weighted mean. ``gamma=None`` is the
    median heuristic. ``method="paper"`` gives Lemmas 13 and 14, which are far looser.
    """
    check_choice("sensitivity_bounds: method", method, ("tight", "paper"))
    rows, chosen = rows_and_kernel("sensitivity_bounds", x, weights, kernel, gamma, device)
    source, backend = rows.source, rows.backend
    if rows.weights is not None:
        rows = select_rows(source, astype(rows.weights, "float64") / float(rows.weights.max()))
    try:
        with np.errstate(over="raise"):
            if (
                method == "tight"
                and _can_be_exact(rows, chosen)
                and center is None
                and radius is None
            ):
                logs = _exact_logs(rows, chosen)
            else:
                ball = choose_ball("sensitivity_bounds", rows, center, radius, chosen.width)
                logs = (lemma_bounds if method == "paper" else log_bounds)(rows, chosen, ball)
    except (OutOfRange, FloatingPointError):
        raise refuse_range(chosen, source) from None
    limits: Any = np.finfo(source.dtype)
    bounds = np.zeros(source.rows, source.dtype)
    used = slice(None) if rows.order is None else to_numpy(rows.order)
    bounds[used] = np.exp(np.clip(logs + 2 * limits.eps, np.log(limits.tiny), 0))  # rounded up
    return backend.result(backend.put(bounds))


def _can_be_exact(rows: Rows, kernel: Kernel) -> bool:
    return kernel.power == 1 and rows.source.rows <= 8 * _CELLS and rows.order is None


def _exact_logs(rows: Rows, kernel: Kernel) -> Array:
    """The Laplacian's ``w / F(p)``, which for few rows costs less than cells. Rounded up."""
    margin = 1e-9 if rows.source.dtype == "float64" else 2e-5
    return (
        np.log(rows.host_weights()) - to_numpy(exact_sums(rows, rows.source, kernel, True)) + margin
    )


def log_bounds(rows: Rows, kernel: Kernel, ball: Ball, work: int = _WORK) -> Array:
    """Starts from a closed form, and goes on to dearer bounds for the rows where they matter."""
    if _can_be_exact(rows, kernel):
        return np.minimum(_exact_logs(rows, kernel), 0)
    backend, columns = rows.backend, rows.source.columns
    space = Space(backend, kernel, ball.center, True)
    cells = Cells(rows, kernel, _CELLS, np.random.default_rng(0))
    log_weights, reach = np.log(rows.host_weights()), ball.radius * space.scale
    logs, exact = np.empty(rows.count), functools.partial(scaled_sums, space, rows)
    by_cells = functools.partial(cells.lower_sums, space)
    # For rounding: in the cells' means, which lie within reach of the rows, and in the exponents.
    margin = 1e-9 + 8 * cells.slip * (1 if kernel.power == 1 else 1 + 2 * reach)
    affordable = max(work, 2048 * rows.count * (columns + 16)) / rows.count / (columns + 16)

    def at_themselves(sums: Sums, points: Array) -> Array:
        return -to_numpy(sums(backend.put(points)).logs())

    def tighten(solve: Callable[[Array, Array], Array], most: float) -> None:
        _tighten(
            logs,
            lambda at: log_weights[at] + solve(rows.points(at), log_weights[at]) + margin,
            most,
            columns,
        )

    if kernel.power == 1:
        for own, block in rows.blocks():
            logs[own] = np.minimum(log_weights[own] + at_themselves(by_cells, block) + margin, 0)
        tighten(lambda points, _: at_themselves(exact, points), affordable)
        return logs

    tangent = tangent_bounds(space, ball, exact)
    for own, block in rows.blocks():
        logs[own] = np.minimum(log_weights[own] + tangent(block) + margin, 0)
    if rows.count > 2 * _CELLS:
        tighten(functools.partial(gaussian_bounds, space, ball, [by_cells]), rows.count)
    if work or rows.count <= 2 * _CELLS:
        tighten(functools.partial(gaussian_bounds, space, ball, [by_cells, exact]), affordable / 8)
    return logs


def _tighten(logs: Array, solve: Callable[[Array], Array], most: float, columns: int) -> None:
    """Lowers the largest bounds: as many as a sample shows to be needed, up to ``most``."""
    before = np.exp(logs - (top := logs.max()))
    sample, chances = draw_by(before, 256, np.random.default_rng(0))
    logs[sample] = np.minimum(logs[sample], solve(sample))
    after = np.exp(logs[sample] - top)
    rising = np.argsort(before[sample])
    excess = np.cumsum(((before[sample] - after) / chances)[rising])
    spared = rising[excess <= _SLACK * (after / chances).sum()]
    if len(spared) == len(sample):
        return
    wanted = before > (before[sample[spared[-1]]] if len(spared) else 0) * (1 - 1e-12)
    wanted[sample] = False
    positions = np.flatnonzero(wanted)
    positions = np.sort(positions[np.argsort(-before[positions])[: int(most)]])
    step = max(256, (1 << 20) // columns)
    with Progress("Bounds", len(positions), " rows") as progress:
        for start in range(0, len(positions), step):
            own = positions[start : start + step]
            logs[own] = np.minimum(logs[own], solve(own))
            progress.advance(len(own))
