"""A large stratified sample of a very large source, in one pass and bounded memory."""

from collections.abc import Iterator

import numpy as np

from ._backend import Array, astype, copy_of, to_numpy
from ._balanced import Balancer
from ._distinct import distinct_rows
from ._kernel import Kernel, choose_kernel
from ._progress import Progress
from ._rows import Rows, select_rows
from ._source import ArraySource, Source
from ._systematic import draw_by

_MOST_ROWS, _POOL = 1 << 24, 3 << 20  # beyond the first, rows are thinned to the second
_BLOCK = 1 << 23  # values


def pool_size(source: Source, size: int) -> int:
    """How many rows stand in for the source in a coreset of this size, or 0 if all take part."""
    count = max(min(_POOL, 8 * _BLOCK // source.columns), 256 * size)
    return count if source.rows > max(_MOST_ROWS, 4 * count) else 0


def _blocks(source: Source, weights: Array | None) -> Iterator[tuple[int, Source, Array | None]]:
    """Those that have any weight."""
    step, parts, first = max(1024, _BLOCK // max(source.columns, 8)), [], 0
    for start, chunk in source.chunks():
        for at in range(0, len(chunk), step):
            parts.append(chunk[at : at + step])
            end = start + at + len(parts[-1])
            if 2 * (end - first) < step and end < source.rows:
                parts[-1] = copy_of(parts[-1])  # its buffer may be reused
                continue
            rows = parts[0] if len(parts) == 1 else source.concatenate(parts)
            own = None if weights is None else weights[first:end]
            if own is None or bool(own.any()):
                yield first, ArraySource(source.label, source.backend, rows), own
            parts, first = [], end


def thin(
    source: Source,
    weights: Array | None,
    name: str,
    gamma: float | None,
    count: int,
    rng: np.random.Generator,
) -> tuple[Source, Array, Array, Kernel]:
    """The sample, its weights, its indices in the source, and the kernel."""
    backend = source.backend
    kernel = Kernel(name, gamma) if gamma else _median_kernel(source, weights, name)
    points, masses, indices = [], [], []
    with Progress("Thinning", source.rows, " rows") as progress:
        for first, block, own in _blocks(source, weights):
            rows, unit, *_ = distinct_rows(select_rows(block, own))
            share = max(1, count * block.rows // source.rows)
            positions, kept = Balancer(rows, kernel, None, 1, rng).sample(share)
            points.append(block.take(chosen := rows.indices(positions)))
            masses.append(kept * unit)
            indices.append(to_numpy(chosen) + first)
            progress.advance(block.rows)
    pool = ArraySource(source.label, backend, source.concatenate(points))
    return pool, backend.put(np.concatenate(masses)), np.concatenate(indices), kernel


def _median_kernel(source: Source, weights: Array | None, name: str) -> Kernel:
    rng, count = np.random.default_rng(0), max(2048, _BLOCK // 4 // source.columns)
    if weights is None:
        indices, masses = np.sort(rng.integers(source.rows, size=count)), None
    else:
        indices, chances = draw_by(own := to_numpy(weights), count, rng)
        masses = source.backend.put(astype(own[indices] / chances, "float64"))
    pilot = Rows(source).gather(source.backend.put(indices), None).source
    return choose_kernel(name, None, distinct_rows(Rows(pilot, masses)).rows)
