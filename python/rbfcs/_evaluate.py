"""How good a coreset is."""

import dataclasses
import math
from typing import Any

import numpy as np

from ._backend import Array, opaque_to_compilers, to_numpy
from ._ball import Ball
from ._coreset import Coreset
from ._distinct import distinct_rows
from ._inputs import as_weights
from ._kernel import Kernel
from ._kernel_sum import scaled_sums
from ._pairs import Space, refuse_range
from ._placement import OutOfRange
from ._rows import Rows, select_rows
from ._sampling import random_key
from ._search import Comparison, Findings
from ._source import as_source
from ._transfer import as_queries, on_device


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """Errors of a coreset's kernel sums, relative to those of all the rows.

    Attributes:
        max_relative: The largest that was found.
        mean_relative: The mean over the given queries, the weighted rows, or the ball.
        worst_query: Where the largest was, as a flat NumPy row.
        queries: How many were tried.
        mmd: If asked for, a proved bound on the absolute error at every query there is.
    """

    max_relative: float
    mean_relative: float
    worst_query: Array = dataclasses.field(repr=False)
    queries: int
    mmd: float | None


@opaque_to_compilers
def evaluate(
    core: Coreset,
    x: Any,
    *,
    weights: Any = None,
    queries: Any = None,
    mmd: bool = False,
    seed: int | None = 0,
    device: Any = None,
) -> Evaluation:
    """Compares ``core`` with the rows ``x`` and their ``weights``, under the coreset's own kernel.

    Without ``queries`` it searches for the worst: in the coreset's ball if it was built with a
    ``radius``, and otherwise among the rows, all of which it tries if there are under about
    30,000. ``mmd=True`` costs ``n²`` kernel values in float64.
    """
    if not isinstance(core, Coreset):
        raise TypeError(f"evaluate: core must be a Coreset, got {type(core).__name__}")
    if core.settings.get("signed"):
        raise ValueError("evaluate: a signed coreset's sums cross 0, and have no relative error")
    key = random_key("evaluate: seed", seed)
    source = on_device("evaluate", as_source("evaluate: x", x), device)
    own, kernel = core._rows(source.backend), core._kernel()
    as_queries("evaluate: x", source, own.source)
    weights = as_weights("evaluate: weights", weights, source.rows, source.backend)
    if weights is None and core.settings.get("weighted"):
        raise ValueError("evaluate: the coreset was built with weights; pass them too")
    rows, unit = select_rows(source, weights), 1.0
    if queries is None or mmd:
        rows, unit, *_ = distinct_rows(rows)
    comparison = Comparison(own, rows, math.log(unit), kernel)
    try:
        if queries is not None:
            asked = as_queries("evaluate: queries", queries, source)
            errors = comparison.errors(asked)
            worst = Rows(asked).points(errors.argmax(keepdims=True))[0]
            found = Findings(float(errors.mean()), float(errors.max()), worst, asked.rows)
        elif "radius" in core.settings:
            ball = Ball(np.array(core.settings["center"]), core.settings["radius"])
            found = comparison.in_ball(ball, np.random.default_rng(key))
        else:
            found = comparison.at_rows(np.random.default_rng(key))
        bound = _mmd(own, rows, unit, kernel) if mmd else None
    except OutOfRange:
        raise refuse_range(kernel, source) from None
    return Evaluation(found.largest, found.mean, found.worst_query, found.queries, bound)


def _mmd(core: Rows, rows: Rows, unit: float, kernel: Kernel) -> float:
    space = Space(rows.backend, kernel, core.points(np.zeros(1, np.int64))[0], True)

    def product(left: Rows, right: Rows) -> float:
        """Of the two kernel mean embeddings, in units of their weights' totals."""
        sums = [scaled_sums(space, left, part).values() for _, part in right.source.matrices()]
        values = to_numpy(right.by_position(rows.backend.xp.concatenate(sums)))
        return float(np.average(values / left.host_weights().sum(), weights=right.host_weights()))

    total = float(rows.host_weights().sum()) * unit
    share = float(core.host_weights().sum()) / total
    squares = product(rows, rows) + share**2 * product(core, core)
    return total * math.sqrt(max(squares - 2 * share * product(rows, core), 0) + 1e-13 * squares)
