"""The native passes that give rows to centres, and sum over each centre's rows."""

import math
from typing import NamedTuple

import numpy as np

from ._backend import Array, Backend, to_numpy
from ._progress import Progress
from ._rows import Rows, small_rows


class OutOfRange(Exception):
    """A coordinate is not finite, or overflowed when it was placed."""


class Assignment(NamedTuple):
    """By position: the nearest centre and its placed square, and if asked for the second's."""

    labels: Array
    squares: Array
    rivals: Array = None
    seconds: Array = None


class Totals(NamedTuple):
    """For each cluster, on the host, in the order of ClusterTotal in ``csrc/core/passes.h``.

    ``p`` is a placed row, less its cluster's origin.
    """

    farthest: Array
    members: Array
    weights: Array
    distances: Array  # sum(w |p|)
    squares: Array  # sum(w |p|²)
    pulls: Array  # sum(w), or for medians sum(w / |p|)
    held: Array  # the weight at the origin itself
    vectors: Array  # sum(pull p)

    @classmethod
    def of(cls, records: Array) -> "Totals":
        records = to_numpy(records)
        return cls._make([*records[:, :_TOTALS].T, records[:, _TOTALS:]])


_TOTALS = Totals._fields.index("vectors")


class Placement(NamedTuple):
    """Points are placed at ``(x - centre) * scale``. Centres are host arrays in the data's units.

    The scale is a power of two. About a centre of 0, float32 rows therefore keep every bit.
    """

    backend: Backend
    centre: Array
    scale: float
    precise: bool
    by_products: bool = False

    @property
    def dtype(self) -> str:
        return "float64" if self.precise or not 1e-30 < self.scale < 1e30 else "float32"

    def assign(self, rows: Rows, centres: Array, rivals: bool = False) -> Assignment:
        backend, view, dtype = self.backend, self.backend.view, self.dtype
        found = Assignment(*(backend.empty(rows.count, t) for t in ("int64", dtype) * (1 + rivals)))
        (own,) = small_rows(backend, centres).chunks()
        frame = view(backend.put(self.centre)), self.scale, None, 1.0, False, dtype == "float64"
        outputs = self.by_products, *map(view, found)
        with Progress("Nearest centres", rows.source.rows, " rows") as progress:
            for first, matrix in rows.source.matrices():
                pairs = backend.native.Pairs(own, view(matrix), *frame)
                if not backend.run("assign", rows.chunk(first, matrix), pairs, *outputs):
                    raise OutOfRange
                progress.advance(len(matrix))
        return found

    def challenge(self, rows: Rows, centres: Array, labels: Array, rivals: Array) -> None:
        """Swaps each row's label with its rival, if that is now the nearer."""
        backend, view = self.backend, self.backend.view
        arguments = view(backend.put(centres)), self.scale, view(labels), view(rivals)
        for chunk in rows.chunks():
            backend.run("challenge", chunk, *arguments)

    def add_up(
        self,
        rows: Rows,
        labels: Array,
        origins: Array,
        *,
        records: Array | None = None,
        previous: Array | None = None,
        squares: Array | None = None,
        median: bool = False,
    ) -> Array:
        """Records for ``Totals``. Given ``previous`` labels, it moves rows among ``records``."""
        backend, view = self.backend, self.backend.view
        if records is None:
            records = backend.zeros((len(origins), _TOTALS + rows.source.columns))
        views = view(labels), view(previous), view(squares), view(backend.put(origins))
        for chunk in rows.chunks():
            backend.run("cluster_sums", chunk, *views, self.scale, median, view(records))
        return records

    def squares(self, rows: Rows, labels: Array, centres: Array) -> Array:
        """Each row's placed square to its own centre, in float64."""
        self.add_up(rows, labels, centres, squares=(found := self.backend.empty(rows.count)))
        return found

    def totals(self, rows: Rows, labels: Array, origins: Array, median: bool = False) -> Totals:
        found = Totals.of(self.add_up(rows, labels, origins, median=median))
        if not np.isfinite(found.squares).all():
            raise OutOfRange
        return found


def scale_for(length: float) -> float:
    """The power of two that brings ``length`` nearest to 1."""
    return 2.0 ** -min(max(round(math.log2(length)), -1020), 1020)
