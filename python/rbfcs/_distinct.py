"""A source's distinct rows, each with the weight of all its copies."""

import numpy as np

from ._backend import Array, to_numpy
from ._rows import Rows, select_rows
from ._source import Source


def distinct_rows(source: Source, weights: Array | None) -> tuple[Rows, float]:
    """Each row's first copy, and the unit of their new float64 weights, which keeps them in range.

    Rows are told apart by a 64-bit hash. Of 10⁸ rows, two collide once in 4,000 data sets.
    """
    backend, given = source.backend, select_rows(source, weights)
    hashes = backend.empty(source.rows, "int64")
    for first, matrix in source.matrices():
        backend.run("hash_rows", backend.view(matrix), backend.view(hashes[first:]))
    positions = np.arange(source.rows) if given.order is None else to_numpy(given.order)
    hashes = to_numpy(hashes) if given.order is None else to_numpy(hashes)[positions]
    masses = given.host_weights()
    masses = masses / (unit := float(masses.max()))

    ranked = np.sort(hashes)  # several times faster than argsort, and often enough
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    if len(starts) < len(hashes):
        order = np.argsort(hashes)
        positions = np.minimum.reduceat(positions[order], starts)
        masses = np.add.reduceat(masses[order], starts)
    elif weights is None:
        return given, 1.0
    merged = np.zeros(source.rows)
    merged[positions] = masses
    used = None if merged.all() else backend.put(np.flatnonzero(merged))
    return Rows(source, backend.put(merged), used), unit
