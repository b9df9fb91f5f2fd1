"""The input check for rows that are divided among ranks."""

import importlib
from typing import Any, NamedTuple

from . import _native
from ._backend import Array, CudaBackend, backend_for, is_tensor
from ._blas import describe_blas
from ._inputs import as_weights
from ._peers import Peers
from ._source import ArraySource, Empty, Source, as_source
from ._transfer import on_device


class Shard(NamedTuple):
    source: Source
    weights: Array | None
    has_weight: bool
    first: int  # its first row among all the shards'
    total: int


class _Facts(NamedTuple):
    rows: int
    has_weight: bool
    agreed: dict[str, Any]
    shape: tuple[int, ...]
    dtype: str


def read_shard(
    function: str, peers: Peers, x: Any, weights: Any, device: Any, agreed: dict[str, Any]
) -> Shard:
    """``agreed`` has the settings that every rank with any rows must share."""
    label, source, facts = f"{function}: x", None, None
    with peers.together():
        try:
            source = on_device(function, as_source(label, x), device)
        except Empty:
            weights = None
        else:
            agreed = agreed | {"weights": weights is not None}
            weights = as_weights(
                f"{function}: weights", weights, source.rows, source.backend, part=True
            )
            has_weight = weights is None or bool(weights.any())
            facts = _Facts(
                source.rows, has_weight, {"x": source.form, **agreed}, source.shape, source.stored
            )
    arithmetic = _native.instruction_set(), describe_blas()
    if source is not None and isinstance(backend := source.backend, CudaBackend):
        arithmetic = "cuda", backend.xp.cuda.get_device_name(backend.gpu)
    everyone, machines = zip(*peers.gather((facts, arithmetic)), strict=True)
    peers.alike = len(set(machines)) == 1
    known = [(rank, own) for rank, own in enumerate(everyone) if own]
    if not any(own.has_weight for _, own in known):
        raise ValueError(f"{label} has no row with any weight, on any rank")
    leader, (_, _, expected, shape, dtype) = known[0]
    for rank, own in known:
        for name, value in own.agreed.items():
            if value != expected[name]:
                raise ValueError(
                    f"{function}: the ranks disagree on {name}: rank {rank} has {value}, but rank "
                    f"{leader} has {expected[name]}"
                )
    counts = [own.rows if own else 0 for own in everyone]
    if source is None:
        torch = importlib.import_module("torch")
        nothing = torch.empty(
            (0, *shape), dtype=getattr(torch, dtype), device=x.device if is_tensor(x) else "cpu"
        )
        source = ArraySource(label, backend_for(label, x), nothing)
    return Shard(
        source, weights, bool(facts and facts.has_weight), sum(counts[: peers.rank]), sum(counts)
    )
