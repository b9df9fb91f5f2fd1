"""Per-row sensitivities: lines 2 to 5 of Algorithm 1."""

from typing import Any

import numpy as np

from . import _lewis
from ._backend import Array, opaque_to_compilers
from ._checks import check_choice, check_integer, check_tolerance
from ._components import principal_source
from ._groups import as_codes
from ._inputs import as_weights
from ._linalg import graded_svd, threads_for
from ._model import Basis, Frame, Model
from ._rows import Rows, select_rows
from ._source import Source, as_source
from ._transfer import on_device

_MODEL_VALUES = 1 << 21  # groups are fitted together while their matrices have this many entries


@opaque_to_compilers
def sensitivities(
    x: Any,
    weights: Any = None,
    *,
    norm: int = 2,
    groups: Any = None,
    components: int | None = None,
    tol: float = 1e-2,
    device: Any = None,
) -> Array:
    """How much each row of ``x`` matters: the scores by which Algorithm 1 samples.

    Args:
        x: ``n`` rows, as an array, a tensor or ``Batches``. Trailing axes are flattened.
        weights: One weight ``w >= 0`` for each row. Weight 0 gives score 0.
        norm: 2 gives ``w/W`` plus the Lewis weight of the lifted row. These scores sum to
            ``1 + rank``, and don't change when the data is shifted, rotated or scaled. 1 gives the
            paper's ``w/W + w |U(q)|₁``, which is larger and depends on the coordinates.
        groups: One label for each row. Each group is scored as a data set of its own.
        components: First project all the rows on this many principal directions. Use it for wide
            data: a pass costs ``n d²``, and with ``n <= d + 2`` every score is ``1 + w/W``.
        tol: Bound on the relative error of every Lewis weight.
        device: ``"cuda"`` streams rows that are on the host through that GPU.

    Returns:
        ``n`` scores, in the kind of array that ``x`` is and on its device.
    """
    options = check_options(norm, components, tol)
    source = on_device("sensitivities", as_source("sensitivities: x", x), device)
    weights = as_weights("sensitivities: weights", weights, source.rows, source.backend)
    return source.backend.result(score_source(source, weights, groups, **options))


def check_options(norm: Any, components: Any, tol: Any) -> dict[str, Any]:
    """The keyword arguments of ``score_source``."""
    check_choice("sensitivities: norm", norm, (1, 2))
    tol = check_tolerance("sensitivities: tol", tol)
    components = check_components("sensitivities: components", components)
    return {"norm": norm, "components": components, "tol": tol}


def check_components(label: str, components: Any) -> int | None:
    return None if components is None else check_integer(label, components, 1)


def score_source(
    source: Source,
    weights: Array | None,
    groups: Any,
    *,
    norm: int,
    components: int | None,
    tol: float,
) -> Array:
    backend, dtype = source.backend, source.dtype
    if components is None or components > _lewis.MAX_COLUMNS:
        _lewis.check_width(source, "Pass components=64, say, to score its principal components")
    codes = as_codes("sensitivities: groups", groups, source.rows, backend, source.peers)
    if components is not None:
        source = principal_source(source, weights, components, tol)
    rows = select_rows(source, weights, codes)
    del codes  # 4 bytes a row
    scores = (backend.empty if rows.count == source.rows else backend.zeros)(source.rows, dtype)
    for part in rows.split(max(1, _MODEL_VALUES // (source.columns + 8) ** 2)):
        model = _lewis.fit(part, Basis.LIFTED, tol, scores)
        if norm == 1:
            with source.peers.together():
                _write_paper_scores(model, part, scores)
    return scores


def _write_paper_scores(model: Model, rows: Rows, scores: Array) -> None:
    with threads_for(model.columns):
        each = [_raw_basis(frame, rows.source) for frame in model.frames()]
    functions = np.zeros((len(each), max(map(len, each)), model.columns + 2))
    for padded, own in zip(functions, each, strict=True):
        padded[: len(own)] = own
    for _, _, projection in model.projections(rows, functions, model.precise):
        rows.backend.run("l1_scores", projection, rows.backend.view(scores), blas=True)


def _raw_basis(frame: Frame, source: Source) -> Array:
    """The functions that give ``U``, up to the weights' total, for the lift of the raw rows."""
    loadings = frame.loadings()
    with np.errstate(over="ignore", invalid="ignore"):
        one, offset = loadings[:, :1], loadings[:, 1:-1] / frame.scale
        point = offset + one * frame.centre
        square = loadings[:, -1] / frame.scale / frame.scale + (point + offset) @ frame.centre
    if not np.isfinite(square).all():
        raise ValueError(
            f"{source.label} is too large for the paper's scores: |p|² overflows float64"
        )
    left = graded_svd(np.column_stack([square, -2 * point, one]))[0]
    return left.T @ frame.whitener()
