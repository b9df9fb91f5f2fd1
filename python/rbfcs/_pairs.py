"""The native passes over all pairs of queries and rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._backend import Array, Backend
from ._kernel import Kernel
from ._placement import OutOfRange, Placement, scale_for
from ._progress import Progress
from ._rows import Rows
from ._source import Source

_STEP = 1 << 35  # values that one native call goes through, between reports of progress


class Space:
    """A placement in which the kernel's width is about 1. ``rate`` is ``gamma`` there."""

    def __init__(self, backend: Backend, kernel: Kernel, centre: Array, precise: bool) -> None:
        self.backend, self.kernel, self.centre, self.precise = backend, kernel, centre, precise
        self.scale = scale_for(width := kernel.width)
        self.rate = float((width * self.scale) ** -kernel.power)
        self.placement = Placement(backend, centre, self.scale, precise)
        self.dtype = self.placement.dtype

    def in_float64(self) -> "Space":
        return Space(self.backend, self.kernel, self.centre, True)

    def sums(
        self,
        rows: Rows,
        queries: Array,
        *,
        weight_scale: float = 1.0,
        offsets: Array | None = None,
        moments: bool = False,
        shifts: Array | None = None,
    ) -> Array:
        """For each query, ``sum(w k)``; with ``moments``, then ``sum(w k p)`` as placed."""
        view = self.backend.view
        outputs = 1 if rows.weights is None else math.prod(rows.weights.shape[1:])
        sums = self.backend.zeros((queries.shape[0], outputs + moments * rows.source.columns))
        for part, pairs in self._pairs(rows, queries, offsets, weight_scale, moments):
            own = None if shifts is None else shifts[part]
            self._run("kernel_sums", pairs, *self._terms(), view(own), view(sums[part]))
        return sums

    def matrix(self, rows: Rows, queries: Array) -> Array:
        """``w k`` by row and then query, with spare columns at the end."""
        padding = self.backend.native.MATRIX_PADDING
        out = self.backend.empty((rows.count, -(-len(queries) // padding) * padding), self.dtype)
        for _, pairs in self._pairs(rows, queries, None, 1.0, False, whole=True):
            self._run("kernel_matrix", pairs, *self._terms(), self.backend.view(out))
        return out

    def nearest(
        self, rows: Rows, queries: Array, squares: Array, positions: Array, offsets: Any = None
    ) -> None:
        """Lowers each placed square to that of the nearest row, if less, and notes its position."""
        view = self.backend.view
        for part, pairs in self._pairs(rows, queries, offsets, 1.0, False):
            self._run("nearest", pairs, view(squares[part]), view(positions[part]))

    def _terms(self) -> tuple[bool, float]:
        return self.kernel.power == 1, self.rate / math.log(2)

    def _run(self, operation: str, *arguments: Any) -> None:
        if not self.backend.run(operation, *arguments):
            raise OutOfRange

    def _pairs(
        self,
        rows: Rows,
        queries: Array,
        offsets: Array | None,
        weight_scale: float,
        moments: bool,
        whole: bool = False,
    ) -> Iterator[tuple[slice, Any]]:
        backend, view = self.backend, self.backend.view
        frame = view(backend.put(self.centre)), self.scale, view(offsets), weight_scale, moments
        source, count = rows.source, queries.shape[0]
        work = rows.count * (source.columns + 16) / source.rows  # for each row that a chunk has
        with Progress("Kernel", source.rows * count, " pairs") as progress:
            for first, matrix in source.matrices():
                chunk, length = rows.chunk(first, matrix), matrix.shape[0]
                step = count if whole else 256 * math.ceil(_STEP / 256 / work / length)
                for start in range(0, count, step):
                    part = slice(start, start + step)
                    own = view(queries if step >= count else queries[part])
                    yield part, backend.native.Pairs(chunk, own, *frame, self.dtype == "float64")
                    progress.advance(min(step, count - start) * length)


def rough_space(source: Source, kernel: Kernel, points: Array) -> Space:
    """In float32, if that is good to about 10⁻⁴ near these points."""
    if source.dtype == "float32":
        centre, reach = np.zeros(source.columns), 1e30
    else:
        centre, reach = np.median(points[:: len(points) // 31 + 1], axis=0), 1e3
    with np.errstate(over="ignore", invalid="ignore"):
        near = np.abs(points - centre).max() < reach * kernel.width
    return Space(source.backend, kernel, centre, not near)


def refuse_range(kernel: Kernel, *sources: Source) -> ValueError:
    for source in sources:
        source.check_finite()
    return ValueError(
        f"{sources[0].label} spans more kernel widths than float64 can count, at "
        f"gamma={kernel.gamma:g}. Replace any value that marks a missing one, or lower gamma"
    )
