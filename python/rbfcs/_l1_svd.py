"""The l1-SVD of Definition 2."""

import dataclasses
import math
from typing import Any

from . import _lewis
from ._backend import Array, astype, opaque_to_compilers
from ._checks import check_tolerance
from ._inputs import as_weights, narrow
from ._linalg import graded_svd, threads_for
from ._model import Basis
from ._rows import Rows, select_rows
from ._source import as_source


@dataclasses.dataclass(frozen=True, eq=False)
class L1SVD:
    """``a = u @ diag(d) @ v.T``, where for every ``x``, with ``y = d * (v.T @ x)``::

        |y|₂  <=  sum(weights * |a @ x|)  <=  distortion * |y|₂

    ``v`` has one orthonormal column for each direction that the rows span, ``d`` descends, and
    ``distortion`` is within ``tol`` of ``sqrt(len(d))``.
    """

    u: Array
    d: Array
    v: Array
    distortion: float


@opaque_to_compilers
def l1_svd(a: Any, weights: Any = None, *, tol: float = 1e-2) -> L1SVD:
    """The l1-SVD of the rows of ``a`` as they are; pass ``lift(x)`` for Algorithm 1's."""
    tol = check_tolerance("l1_svd: tol", tol)
    source = as_source("l1_svd: a", a)
    _lewis.check_width(source, "Project the rows on fewer components first")
    backend = source.backend
    rows = select_rows(source, as_weights("l1_svd: weights", weights, source.rows, backend))
    model = _lewis.fit(rows, Basis.LINEAR, tol, backend.empty(source.rows, "float32"))

    (frame,) = model.frames()
    margin = 1 + 0.04 * tol  # for rounding in the last pass
    shrink = frame.ratio * margin / frame.total
    with threads_for(source.columns):
        left, values, right = graded_svd(frame.loadings()[:, 1:-1] / frame.scale)
        functions, rank = shrink * left.T @ frame.whitener(), len(values)
    u = backend.empty((source.rows, rank), source.dtype)
    if rank:
        # float32's error grows with the condition, and rows of weight 0 may be of any size.
        precise = source.dtype == "float64" or rows.order is not None or values[0] > 30 * values[-1]
        for begin, end, projection in model.projections(Rows(source), functions, precise):
            backend.run("project", projection, backend.view(u[begin:end]), blas=True)
    d, v = (
        narrow("l1_svd: the values d", values / shrink, source.dtype),
        astype(right.T, source.dtype),
    )
    distortion = float(frame.ratio * margin**2 * math.sqrt(rank))
    return L1SVD(backend.result(u), backend.result(d), backend.result(v), distortion)
