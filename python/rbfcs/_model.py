"""The small state of the Lewis iteration, as laid out in ``csrc/core/model.h``."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ._backend import Array, to_numpy
from ._rows import Rows

_FRAMES, _FACTORS, _SUMS = range(3)


class Basis(enum.IntEnum):
    LIFTED = 0
    LINEAR = 1
    AFFINE = 2


class Frame(NamedTuple):
    """One group's state. Rows lift to ``[1, p, |p|²]``, ``p = (x - centre) * scale``."""

    total: float
    scale: float
    ratio: float
    centre: Array
    kept: Array
    factor: Array

    def whitener(self) -> Array:
        """Functions of the lifted row that are orthonormal under the row weights."""
        return self.factor[self.kept]

    def loadings(self) -> Array:
        """``R`` such that a lifted row is its whitened row times ``R``."""
        import scipy.linalg

        return scipy.linalg.lapack.dtrtri(self.factor.T)[0][self.kept]


class Model:
    """A frame for each group of ``rows``. Unless ``factored``, nothing that is quadratic in d."""

    def __init__(self, rows: Rows, basis: Basis, *, factored: bool = True) -> None:
        self.backend = backend = rows.backend
        self.groups, self.columns = rows.groups, rows.source.columns
        self.wide = self.columns + 2 > backend.native.FUSED_WIDTH
        self.precise = False  # whether float32 has proved too coarse for these rows
        frame, factor, sums, noise = backend.native.record_sizes(self.columns)
        self._sizes = [frame, factor, sums, noise * rows.source.is_float] if factored else [frame]
        self._state = backend.zeros(self.groups * sum(self._sizes))
        self.handle = backend.native.Model(self.columns, self.groups, backend.view(self._state))

        sample = backend.view(
            backend.empty(self.groups * self.columns * backend.native.SURVEY_ROWS)
        )
        for chunk in rows.chunks():
            backend.run("survey_pass", chunk, sample)
        backend.run("survey_step", chunk, sample, self.handle, basis)

    def _records(self, which: int) -> Array:
        start, size = self.groups * sum(self._sizes[:which]), self._sizes[which]
        return to_numpy(self._state[start : start + self.groups * size]).reshape(-1, size)

    def begin(self, rows: Rows, tol: float) -> None:
        totals = None
        if rows.weights is not None:
            weights = rows.by_position(rows.weights)
            totals = self.backend.segment_sums(weights, rows.offsets)
            self.precise |= float(weights.min()) < 1e-30 * float(totals.max())  # would underflow
        self.backend.run(
            "weigh_groups", rows.selection, self.handle, self.backend.view(totals), tol
        )

    def sweep(self, rows: Rows, operation: str, *arguments: Any) -> None:
        for chunk in rows.chunks():
            self.backend.run(operation, chunk, self.handle, *arguments, blas=self.wide)

    def step(self, *, spanning: bool) -> int:
        precise = spanning or self.precise
        return int(
            self.backend.run("step", self.handle, self.groups, spanning, precise, blas=self.wide)
        )

    def least_rank(self) -> int:
        return int(self._records(_FRAMES)[:, 3].min())

    def spans(self, rows: Rows) -> bool:
        """Whether the directions that a sample lacked are lacking in all these rows too."""
        self.backend.run("doubt_drops", self.handle, self.groups)
        for chunk in rows.chunks():
            self.backend.run("confirm_pass", chunk, self.handle, blas=True)
        return bool(self.backend.run("drops_stand", self.handle, self.groups))

    def projections(
        self, rows: Rows, functions: Array, precise: bool
    ) -> Iterator[tuple[int, int, Any]]:
        """One pass: each chunk's bounds, with ``functions`` (host; groups x count x width)."""
        backend = self.backend
        view = backend.view(
            backend.put(np.ascontiguousarray(functions.reshape(-1, self.columns + 2)))
        )
        for first, matrix in rows.source.matrices():
            projection = backend.native.Projection(
                rows.chunk(first, matrix), self.handle, view, precise
            )
            yield first, first + len(matrix), projection

    def gram(self) -> Array:
        """The upper triangle that the passes have summed for the first group."""
        width = self.columns + 2
        return self._records(_SUMS)[0, self.backend.native.TOTALS :].reshape(width, width)

    def frames(self) -> Iterator[Frame]:
        width, start = self.columns + 2, self.backend.native.HEADER_SIZE
        factors = self._records(_FACTORS).reshape(-1, width, width) if self._sizes[1:] else None
        for group, frame in enumerate(self._records(_FRAMES)):
            centre, status = frame[start : start + 2 * width].reshape(2, width)
            factor = None if factors is None else factors[group]
            yield Frame(1 / frame[0], frame[1], frame[2], centre[:-2], status > 0, factor)
