"""The rows of a source that take part in a pass: their weights, and their groups."""

import importlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ._backend import Array, Backend, astype, take, to_numpy
from ._source import ArraySource, Source

_BLOCK = 1 << 20  # values


class Rows:
    """Rows whose weight is not 0, numbered by position: group after group, in order within each.

    ``order`` maps positions to rows of the source, and is ``None`` for all of them in order.
    ``offsets``, on the host, has each group's first position and then their count.
    """

    def __init__(
        self,
        source: Source,
        weights: Array | None = None,
        order: Array | None = None,
        offsets: Array | None = None,
    ) -> None:
        self.source, self.weights, self.order, self.offsets = source, weights, order, offsets
        self.backend = backend = source.backend
        self.groups = 1 if offsets is None else len(offsets) - 1
        self.count = source.rows if order is None else len(order)
        self.values = self.count * source.columns
        view, starts = backend.view, None if offsets is None else backend.put(offsets)
        self.selection = backend.native.Selection(
            self.count, view(order), view(starts), view(weights)
        )
        self._whole: Any = None

    def chunks(self) -> Iterable[Any]:
        """One pass, as native chunks."""
        if self.count == 0 and self.source.in_memory:
            return []
        if self._whole is not None:
            return [self._whole]
        return itertools.starmap(self.chunk, self.source.matrices())

    def chunk(self, first: int, matrix: Array) -> Any:
        if self._whole is not None and matrix is self.source.matrix:
            return self._whole
        chunk = self.backend.native.Chunk(self.selection, self.backend.view(matrix), first)
        if matrix is self.source.matrix:
            self._whole = chunk
        return chunk

    def sizes(self) -> Array:
        """Of the groups, on this rank."""
        return np.array([self.count]) if self.offsets is None else np.diff(self.offsets)

    def pilot(self) -> "Rows":
        """A few rows of every group that all the ranks share, or on one rank, all of them."""
        if (peers := self.source.peers).count == 1:
            return self
        sizes = self.sizes()
        counts = -(-32 * sizes // peers.total(sizes))
        groups = np.repeat(np.arange(self.groups), counts)
        shares = (np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups] + 0.5) / counts[
            groups
        ]
        positions = (np.cumsum(sizes) - sizes)[groups] + (shares * sizes[groups]).astype(np.int64)
        with peers.together():
            own = to_numpy(self.source.take(self.indices(positions)))
        parts, groups = map(np.concatenate, zip(*peers.gather((own, groups)), strict=True))
        rows = self.backend.put(parts[np.argsort(groups, kind="stable")])
        if self.source.stored == "bfloat16":  # whose rounding the frame must know
            rows = astype(
                importlib.import_module("torch").as_tensor(rows, device=rows.device), "bfloat16"
            )
        offsets = np.append(0, np.cumsum(np.bincount(groups)))
        return Rows(ArraySource(self.source.label, self.backend, rows), None, None, offsets)

    def by_position(self, by_row: Array) -> Array:
        return by_row if self.order is None else take(by_row, self.order)

    def indices(self, positions: Array) -> Array:
        """Where the rows at these positions are in the source."""
        positions = self.backend.put(positions)
        return positions if self.order is None else take(self.order, positions)

    def host_weights(self) -> Array:
        """By position, in float64."""
        if self.weights is None:
            return np.ones(self.count)
        return to_numpy(astype(self.by_position(self.weights), "float64"))

    def points(self, positions: Array) -> Array:
        """The rows at these positions, as a float64 matrix on the host."""
        found = to_numpy(self.source.take(self.indices(positions)))
        return astype(found, "float64").reshape(len(found), self.source.columns)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """One pass over one group: positions, and those rows in float64 on the host."""
        order = None if self.order is None else to_numpy(self.order)
        step = max(1, _BLOCK // self.source.columns)
        for first, matrix in self.source.matrices():
            for start in range(0, len(matrix), step):
                block = matrix[start : start + step]
                begin, end = first + start, first + start + len(block)
                if order is not None:
                    begin, end = np.searchsorted(order, [begin, end])
                    block = take(block, order[begin:end] - first - start)
                if len(block):
                    yield slice(begin, end), astype(to_numpy(block), "float64")

    def split(self, most_groups: int) -> Iterator["Rows"]:
        """The same rows, in parts with a bounded number of groups."""
        if self.groups <= most_groups:
            yield self
            return
        assert self.offsets is not None and self.order is not None
        for start in range(0, self.groups, most_groups):
            offsets = self.offsets[start : start + most_groups + 1]
            order = self.order[offsets[0] : offsets[-1]]
            yield Rows(self.source, self.weights, order, offsets - offsets[0])

    def gather(self, positions: Array, offsets: Array | None) -> "Rows":
        """A copy in memory of the rows at these positions, in groups that start at ``offsets``."""
        indices = self.indices(positions)
        with self.source.peers.together():
            source = ArraySource(self.source.label, self.backend, self.source.take(indices))
        source.peers = self.source.peers
        return Rows(
            source, None if self.weights is None else take(self.weights, indices), None, offsets
        )

    def sample(self, stride: int) -> "Rows":
        """One row from each ``stride``, at uneven places so that no period lines up with them."""
        steps = self.backend.arange(self.count // stride)
        positions = steps * stride + ((steps * 0x9E3779B1 & 0xFFFFFFFF) * stride >> 32)
        if self.offsets is None:
            return self.gather(positions, None)
        return self.gather(positions, np.searchsorted(to_numpy(positions), self.offsets))


def small_rows(backend: Backend, points: Array, weights: Array | None = None) -> Rows:
    """All the rows of a host array, on the back end."""
    source = ArraySource("rbfcs: points", backend, backend.put(points))
    return Rows(source, None if weights is None else backend.put(weights))


def select_rows(source: Source, weights: Array | None, codes: Array | None = None) -> Rows:
    """``codes`` are the rows' groups, from ``as_codes``."""
    backend, used = source.backend, None
    with source.peers.together():
        if weights is not None and float(weights.min()) <= 0:
            source.check_finite()  # no pass will read the rows of weight 0
            used = weights != 0
    if codes is None:
        return Rows(source, weights, None if used is None else backend.xp.where(used)[0])
    if used is not None:
        codes *= used  # unused rows sort first
    sizes = to_numpy(backend.xp.bincount(codes))
    sizes = np.pad(sizes, (0, max(source.peers.gather(len(sizes))) - len(sizes)))
    order = backend.sort_codes(codes, len(sizes))[int(sizes[0]) :]
    offsets = np.concatenate([[0], np.cumsum(sizes[1:][source.peers.total(sizes)[1:] > 0])])
    return Rows(source, weights, order, offsets)
