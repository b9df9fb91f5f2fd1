"""Lewis weights of the lifted rows, by the fixed-point iteration of ``docs/mathematics.md``."""

import contextlib
import math

import numpy as np

from ._backend import Array, to_numpy
from ._model import Basis, Model
from ._progress import passes
from ._rows import Rows
from ._source import Source

MAX_COLUMNS = 16_384

# What a step reports: Report in csrc/core/model.h.
_AGAIN, _NEEDS_DOUBLE, _FAILED = 1, 2, 4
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
        model = _start(rows, basis, tol)
        _iterate(model, rows, tol, scores)
    except _Unresolved:
        raise explain(rows.source, tol) from None
    return model


def find_span(rows: Rows, basis: Basis, tol: float) -> Model:
    """Orthonormal functions for the directions that the rows span."""
    try:
        return _span(rows, basis, tol)
    except _Unresolved:
        raise explain(rows.source, tol) from None


def _span(rows: Rows, basis: Basis, tol: float) -> Model:
    model = Model(rows, basis)
    model.begin(rows, tol)
    if rows.source.is_float:
        model.sweep(rows, "noise_pass")
    for _ in passes("Rank", _MAX_PASSES, rows.values):
        model.sweep(rows, "span_pass", True)
        report = model.step(spanning=True)
        if report & _FAILED:
            break
        if not report & _AGAIN:
            return model
    raise _Unresolved


def _iterate(model: Model, rows: Rows, tol: float, scores: Array) -> None:
    backend = rows.backend
    model.precise |= tol < 1e-3
    state = rows.source.scratch(rows.count, "float64" if model.precise else "float32")
    views = backend.view(state), backend.view(scores)
    for _ in passes("Lewis weights", _MAX_PASSES, rows.values):
        model.sweep(rows, "lewis_pass", *views)
        report = model.step(spanning=False)
        if report & _FAILED:
            break
        if not report & _AGAIN:
            return
        if report & _NEEDS_DOUBLE and not model.precise:
            model.precise = True
            coarse, state = state, rows.source.scratch(rows.count, "float64")
            state[:] = coarse
            del coarse
            views = backend.view(state), views[1]
    raise _Unresolved


def _start(rows: Rows, basis: Basis, tol: float) -> Model:
    """The span and a first whitening: from a sample if that spans the rows, else from them all."""
    width, sizes = rows.source.columns + 2, rows.source.peers.total(rows.sizes())
    if stride := _sample_stride(sizes, width):
        sample = rows.sample(stride)
        rough = math.sqrt(width * rows.groups / (sizes.sum() // stride))  # the sample's own error
        rough = min(max(rough, 1e-2), 0.1)
        with contextlib.suppress(_Unresolved):
            model = _start(sample, basis, rough)
            missing = (width if basis == Basis.LIFTED else width - 2) - model.least_rank()
            # A few directions are usually missing by construction, as in normalised rows, and
            # many by chance, as with rare pixels. On narrow rows the check would save nothing.
            worth_checking = 0 < missing <= (width - 16) // 24
            if worth_checking:
                model.begin(rows, tol)
            if missing == 0 or (worth_checking and model.spans(rows)):
                if stride >= 16:
                    model.begin(sample, rough)
                    _iterate(model, sample, rough, rows.backend.empty(sample.count, "float32"))
                model.begin(rows, tol)
                return model
    return _span(rows, basis, tol)


def _sample_stride(sizes: Array, width: int) -> int:
    """How many rows each sampled one stands for, or 0 where a sample would save nothing."""
    enough, count = max(512, 8 * width), sum(sizes.tolist())
    least = 4 if width >= 48 else 16  # on wide rows even a large share saves a pass in float64
    if count < least * enough:
        return 0
    wanted = max(16, count // max(enough, min(1 << 19, (1 << 23) // width)))
    stride = min(wanted, int(sizes.min()) // enough)
    return stride if stride >= max(least, wanted // 4) else 0


def explain(source: Source, tol: float) -> ValueError:
    """The error for rows that could not be resolved."""
    with source.peers.together():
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
