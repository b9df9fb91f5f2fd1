"""A source's distinct rows, each with the weight of all its copies."""

from typing import NamedTuple

import numpy as np

from ._backend import Array, Backend, take, to_numpy
from ._placement import scale_for
from ._rows import Rows


class Distinct(NamedTuple):
    rows: Rows  # each one's first copy
    unit: float  # of their float64 weights, which keeps those in range
    firsts: Array | None = None  # for each row of the source, its first copy
    unused: Array | None = None  # the rows of weight 0, if there are any

    def for_all_rows(self, by_position: Array) -> Array:
        """Each row's first copy's integer. Those of unused rows are arbitrary."""
        rows = self.rows
        if rows.order is None:
            return by_position
        by_row = rows.backend.zeros(rows.source.rows, "int64")
        by_row[rows.order] = by_position
        return by_row if self.firsts is None else take(by_row, rows.backend.put(self.firsts))


def distinct_rows(given: Rows) -> Distinct:
    """Rows are told apart by a 64-bit hash. Of 10⁸ rows, two collide once in 4,000 data sets."""
    backend, source, weights = given.backend, given.source, given.weights
    hashes = backend.empty(source.rows, "int64")
    for first, matrix in source.matrices():
        backend.run("hash_rows", backend.view(matrix), backend.view(hashes[first:]))
    hashes = to_numpy(given.by_position(hashes))
    host, firsts = Backend(), np.arange(given.count)
    count = host.run("first_copies", host.view(hashes), host.view(firsts))
    del hashes
    if weights is None and count == source.rows:
        return Distinct(given, 1.0)
    masses = given.host_weights()
    if given.order is not None:
        order, by_position, firsts = to_numpy(given.order), firsts, np.arange(source.rows)
        firsts[order] = order[by_position]
        masses = np.bincount(order, masses, source.rows)
    merged = masses if count == given.count else np.bincount(firsts, masses, source.rows)
    kept, scale = merged > 0, scale_for(merged.max())
    merged = np.maximum(merged * scale, 1e-290 * kept)
    used = None if count == source.rows else backend.put(np.flatnonzero(kept))
    unused = None if given.order is None else np.flatnonzero(to_numpy(weights) == 0)
    return Distinct(
        Rows(source, backend.put(merged), used),
        1 / scale,
        None if count == given.count else firsts,
        unused,
    )
