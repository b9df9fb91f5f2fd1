"""The same results from rows that are divided among the ranks of a ``torch.distributed`` group.

Every rank calls the function with its own shard, which may be empty. Bad input on one rank raises
on all. Under NCCL, call ``torch.cuda.set_device`` first.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _clustering, _construct
from ._backend import Array, opaque_to_compilers, take, to_numpy
from ._checks import check_integer, check_size_or_eps
from ._clustering._construct import describe_shifts
from ._clustering._survey import Survey
from ._coreset import Coreset
from ._distinct import distinct_rows
from ._kernel import check_kernel, choose_kernel
from ._merging import combine, shift_indices, working_size
from ._peers import ProcessGroup
from ._rows import Rows, select_rows, small_rows
from ._sampling import random_key
from ._scores import check_options, score_source
from ._shards import Shard, read_shard
from ._systematic import draw_by

__all__ = ["cluster_coreset", "coreset", "sensitivities"]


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
    process_group: Any = None,
) -> Array:
    """This shard's part of ``rbfcs.sensitivities`` of all the shards. Groups may span ranks."""
    peers = ProcessGroup("sensitivities", process_group)
    with peers.together():
        options = check_options(norm, components, tol)
    agreed = options | {"groups": groups is not None}
    source, weights, *_ = read_shard("sensitivities", peers, x, weights, device, agreed)
    source.peers = peers
    return source.backend.result(score_source(source, weights, groups, **options))


@opaque_to_compilers
def coreset(
    x: Any,
    size: int,
    *,
    weights: Any = None,
    kernel: str = "gaussian",
    gamma: float | None = None,
    seed: int | None = None,
    device: Any = None,
    process_group: Any = None,
    **options: Any,
) -> Coreset:
    """``rbfcs.coreset`` of all the shards, the same on every rank. Indices count through the
    shards in rank order. ``options`` may be ``method``, or ``radius`` with ``center``."""
    peers = ProcessGroup("coreset", process_group)
    with peers.together():
        size = check_integer("coreset: size", size, 1)
        gamma = check_kernel("coreset", kernel, gamma)
        key = random_key("coreset: seed", seed)
    agreed = {"size": size, "kernel": kernel, "gamma": gamma}
    shard = read_shard("coreset", peers, x, weights, device, agreed)
    options |= {"kernel": kernel, "gamma": gamma or _median_gamma(peers, shard, kernel)}

    def build() -> Coreset:
        own, seed = working_size("coreset", size), key + peers.rank
        return _construct.coreset(shard.source, own, weights=shard.weights, seed=seed, **options)

    return _deliver(shard, _merge(peers, shard, build, size, key)[0], None)


@opaque_to_compilers
def cluster_coreset(
    x: Any,
    size: int | None = None,
    *,
    eps: float | None = None,
    weights: Any = None,
    seed: int | None = None,
    device: Any = None,
    process_group: Any = None,
    **options: Any,
) -> Coreset:
    """``rbfcs.cluster_coreset`` of all the shards, the same on every rank but for ``.labels``,
    which are those of this rank's rows. With ``eps`` it is the union of each shard's own."""
    peers = ProcessGroup("cluster_coreset", process_group)
    with peers.together():
        size, eps = check_size_or_eps("cluster_coreset", size, eps)
        key = random_key("cluster_coreset: seed", seed)
    shard = read_shard("cluster_coreset", peers, x, weights, device, {"size": size, "eps": eps})
    source, backend = shard.source, shard.source.backend

    def build() -> Coreset:
        own: Any = {"eps": eps, "weights": shard.weights, "seed": key + peers.rank}
        return _clustering.cluster_coreset(
            source, size and working_size("cluster_coreset", size), **own, **options
        )

    merged, part, first = _merge(peers, shard, build, size, key)
    if merged.labels is None:
        return _deliver(shard, merged, None)
    centres, sums = merged.points.reshape(len(merged), -1).astype(np.float64), np.zeros(3)
    with peers.together():
        labels = backend.zeros(source.rows, "int64")
        if source.rows:
            placement = Survey(Rows(source), np.random.default_rng(0)).placement(0)
        if part is not None:
            labels = take(backend.put(merged.labels[first:]), backend.put(part.labels))
            rows = select_rows(source, shard.weights)
            totals, scale = (
                placement.totals(rows, rows.by_position(labels), centres),
                placement.scale,
            )
            with np.errstate(over="ignore"):
                sums[:] = (
                    totals.distances.sum(),
                    totals.squares.sum() / scale,
                    totals.farthest.max(),
                )
                sums /= scale
        elif source.rows:
            labels = placement.assign(Rows(source), centres).labels
    # Shifts that were added across the two levels are only bounds. These are exact.
    distances, squares, farthest = np.transpose(peers.gather(sums))
    mean = distances.sum() / merged.weights.sum(dtype=np.float64)
    objective = merged.settings["objective"]
    shifts = describe_shifts(objective, mean, farthest.max(), distances.sum(), squares.sum())
    merged = dataclasses.replace(merged, shifts=shifts)
    return _deliver(shard, merged, backend.result(labels))


def _median_gamma(peers: ProcessGroup, shard: Shard, kernel: str) -> float:
    samples = []
    with peers.together():
        if shard.has_weight:
            shard.source.check_finite()
            rows, unit, *_ = distinct_rows(select_rows(shard.source, shard.weights))
            positions, chances = draw_by(
                masses := rows.host_weights(), 2048, np.random.default_rng(0)
            )
            samples.append((rows.points(positions), unit * masses[positions] / chances))
    pairs = [pair for own in peers.gather(samples) for pair in own]
    points, weights = map(np.concatenate, zip(*pairs, strict=True))
    pooled = small_rows(shard.source.backend, points, weights)
    distinct = distinct_rows(pooled).rows
    return peers.on_first(lambda: choose_kernel(kernel, None, distinct).gamma)


def _merge(
    peers: ProcessGroup, shard: Shard, build: Callable[[], Coreset], size: int | None, key: int
) -> tuple[Coreset, Coreset | None, int]:
    """The whole in NumPy, this rank's part, and where that starts among the parts' points."""
    with peers.together():
        part = build() if shard.has_weight else None
        own = [] if part is None else [_convert(shift_indices(part, shard.first), to_numpy)]
    parts = peers.gather(own)

    def reduce() -> tuple[Coreset, Array]:
        core = combine([core for own in parts for core in own], size, key)
        return core, core.labels  # which pickling a coreset leaves out

    merged, labels = peers.on_first(reduce)
    return (
        dataclasses.replace(merged, labels=labels),
        part,
        sum(len(core) for own in parts[: peers.rank] for core in own),
    )


def _convert(core: Coreset, convert: Callable[[Array], Array]) -> Coreset:
    arrays = {name: getattr(core, name) for name in ("points", "weights", "indices")}
    return dataclasses.replace(core, **{k: convert(v) for k, v in arrays.items() if v is not None})


def _deliver(shard: Shard, core: Coreset, labels: Array | None) -> Coreset:
    backend = shard.source.backend
    core = _convert(core, lambda array: backend.result(backend.put(array)))
    return dataclasses.replace(core, source_rows=shard.total, labels=labels)
