"""Brings rows to where the passes run. Host rows go through a GPU a block at a time."""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._backend import Array, CudaBackend, astype, check_cuda_is_built, dtype_name, to_numpy
from ._source import ArraySource, Source, as_source

_BLOCK = 1 << 25  # values


def on_device(function: str, source: Source, device: Any) -> Source:
    """For a public function's ``device``, which is where its passes run."""
    if device is None:
        return source
    torch = importlib.import_module("torch")
    gpu = torch.device(device)
    if gpu.type != "cuda" or source.backend.xp is not np:
        own = source.backend.device or torch.device("cpu")
        if gpu.type != own.type or gpu.index not in (None, own.index):
            raise ValueError(f"{function}: rows on {own} can't be processed on device={device!r}")
        return source
    check_cuda_is_built(f"{function}: device is {device!r}")
    index = torch.cuda.current_device() if gpu.index is None else gpu.index
    return Streamed(source, CudaBackend(torch.device("cuda", index), source.backend.device))


class Streamed(Source):
    """Each block is copied on a stream of its own, while the block before it is worked on."""

    def __init__(self, parent: Source, backend: CudaBackend) -> None:
        vars(self).update(vars(parent), backend=backend, matrix=None)
        self._parent, self._gpu = parent, backend.gpu

    def chunks(self) -> Iterator[tuple[int, Array]]:
        cuda = self.backend.xp.cuda
        working, copying = cuda.current_stream(self._gpu), cuda.Stream(self._gpu)
        step = max(1, _BLOCK // self.columns)
        waiting: list[tuple[int, Array]] = []
        for first, chunk in self._parent.chunks():
            for start in range(0, len(chunk), step):
                # torch reuses pinned memory only once the copy from it has finished.
                pinned = self._pin(chunk[start : start + step])
                with cuda.stream(copying):
                    block = pinned.to(self._gpu, non_blocking=True)
                copied = copying.record_event()
                yield from waiting
                working.wait_event(copied)
                block.record_stream(working)
                waiting = [(first + start, block)]
        yield from waiting

    def _pin(self, block: Array) -> Array:
        torch = self.backend.xp
        dtype = getattr(torch, dtype_name(block))
        pinned = torch.empty(block.shape, dtype=dtype, device="cpu", pin_memory=True)
        if isinstance(block, np.ndarray):
            pinned.numpy()[...] = block
            return pinned
        return pinned.copy_(block)

    def take(self, indices: Array) -> Array:
        rows = self._parent.take(to_numpy(indices))
        return self.backend.put(astype(rows, dtype_name(rows)))

    def check_finite(self) -> None:
        self._parent.check_finite()


def as_queries(label: str, value: Any, like: Source) -> Source:
    """Rows that can be compared with those of ``like``."""
    queries, backend, names = as_source(label, value), like.backend, like.names
    if queries.columns != like.columns:
        hint = ". One query must be a row, as in [query]" if queries.rows == like.columns else ""
        raise ValueError(
            f"{label} has {queries.columns} columns, but the data has {like.columns}{hint}"
        )
    if names and queries.names and queries.names != names:
        raise ValueError(f"{label} has the columns {queries.names}, but the data has {names}")
    theirs = queries.backend
    if isinstance(backend, CudaBackend) and theirs.xp is np:
        if theirs.device is None or isinstance(like, Streamed):
            return (
                Streamed(queries, backend)
                if queries.rows * queries.columns > _BLOCK
                else _copied(queries, backend)
            )
    elif getattr(theirs, "gpu", None) == getattr(backend, "gpu", None):
        return queries
    raise ValueError(
        f"{label} is on {theirs.device or 'cpu'}, but the data is on {backend.device or 'cpu'}"
    )


def _copied(source: Source, backend: CudaBackend) -> Source:
    parts = [backend.put(astype(matrix, source.stored)) for _, matrix in source.matrices()]
    return ArraySource(source.label, backend, source.concatenate(parts))
