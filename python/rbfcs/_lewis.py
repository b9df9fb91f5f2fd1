"""Lewis weights of the lifted rows, by the fixed-point iteration of ``docs/mathematics.md``."""

import contextlib
import math

import numpy as np

from ._backend import Array, astype, to_numpy
from ._model import Basis, Model
from ._rows import Rows
from ._source import Source

MAX_COLUMNS = 16_384

# What a step reports: Report in csrc/core/model.h.
_AGAIN, _NEEDS_DOUBLE, _FAILED, _DEFICIENT = 1, 2, 4, 8
_MAX_PASSES = 200


class _Unresolved(Exception):
    """The rows are not finite, or float64 cannot resolve them to the tolerance."""


def check_width(source: Source, remedy: str) -> None:
    if source.columns > MAX_COLUMNS:
        size = 8 * (source.columns + 2) ** 2 / 1e9
        raise ValueError(
            f"{source.label} has {source.columns} columns, above the limit of {MAX_COLUMNS}: each "
            f"copy of their Gram matrix would take {size:,.1f} GB. {remedy}"
        )


def fit(rows: Rows, basis: Basis, tol: float, scores: Array) -> Model:
    """Iterates to ``tol``, and writes ``w/W`` plus each row's Lewis weight into ``scores``."""
    try:
        model = _warm_start(rows, basis, tol) or _span(rows, basis, tol)[0]
        _iterate(model, rows, tol, scores)
    except _Unresolved:
        raise explain(rows.source, tol) from None
    return model


def find_span(rows: Rows, basis: Basis, tol: float) -> Model:
    """Orthonormal functions for the directions that the rows span."""
    try:
        return _span(rows, basis, tol)[0]
    except _Unresolved:
        raise explain(rows.source, tol) from None


def _span(rows: Rows, basis: Basis, tol: float) -> tuple[Model, bool]:
    """Also returns whether every group has full rank."""
    model = Model(rows, basis)
    model.begin(rows, tol)
    if rows.source.is_float:
        model.sweep(rows, "noise_pass")
    deficient = 0
    for _ in range(_MAX_PASSES):
        model.sweep(rows, "span_pass", True)
        report = model.step(spanning=True)
        deficient |= report & _DEFICIENT
        if report & _FAILED:
            break
        if not report & _AGAIN:
            return model, not deficient
    raise _Unresolved


def _iterate(model: Model, rows: Rows, tol: float, scores: Array) -> None:
    backend = rows.backend
    model.precise |= tol < 1e-3
    state = backend.empty(rows.count, "float64" if model.precise else "float32")
    views = backend.view(state), backend.view(scores)
    for _ in range(_MAX_PASSES):
        model.sweep(rows, "lewis_pass", *views)
        report = model.step(spanning=False)
        if report & _FAILED:
            break
        if not report & _AGAIN:
            return
        if report & _NEEDS_DOUBLE and not model.precise:
            model.precise = True
            state = astype(state, "float64")
            views = backend.view(state), views[1]
    raise _Unresolved


def _warm_start(rows: Rows, basis: Basis, tol: float) -> Model | None:
    """The model of a sample. If that has full rank so have the rows, and no pass need check."""
    width = rows.source.columns + 2
    enough = max(512, 8 * width)
    if rows.count < 16 * enough:
        return None
    stride = max(16, rows.count // max(enough, min(1 << 19, (1 << 23) // width)))
    if rows.sizes().min() < stride * enough:
        return None
    sample = rows.sample(stride)
    rough = math.sqrt(width * sample.groups / sample.count)  # the sample's own error
    rough = min(max(rough, 1e-2), 0.1)
    with contextlib.suppress(_Unresolved):
        model, full_rank = _warm_start(sample, basis, rough), True
        if model is None:
            model, full_rank = _span(sample, basis, rough)
        if full_rank:
            _iterate(model, sample, rough, rows.backend.empty(sample.count, "float32"))
            model.begin(rows, tol)
            return model
    return None


def explain(source: Source, tol: float) -> ValueError:
    """The error for rows that could not be resolved."""
    source.check_finite()
    size, place = -1.0, ""
    for first, matrix in source.matrices():
        for start in range(0, len(matrix), step := max(1, (1 << 20) // source.columns)):
            block = np.abs(to_numpy(matrix[start : start + step]), dtype=np.float64)
            row, column = np.unravel_index(block.argmax(), block.shape)
            if block[row, column] > size:
                size, place = block[row, column], f"row {first + start + row}, column {column}"
    return ValueError(
        f"{source.label} spans more orders of magnitude than float64 resolves to tol={tol:g}. Its "
        f"largest magnitude is {size:g}, at {place}. If that marks a missing value, replace it or "
        "give its rows weight 0; otherwise rescale the columns or raise tol"
    )
