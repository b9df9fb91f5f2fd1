"""The processes among which a source's rows are divided."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from ._backend import Array

_T = TypeVar("_T")
_NOTHING = contextlib.nullcontext()


class Peers:
    """One process alone. Every rank must make the same calls in the same order."""

    rank, count = 0, 1
    alike = True  # whether they all round alike, and so can each repeat the others' arithmetic

    def together(self) -> contextlib.AbstractContextManager[None]:
        """An error in the block is raised on every rank. The block itself must not communicate."""
        return _NOTHING

    def gather(self, value: _T) -> list[_T]:
        return [value]

    @contextlib.contextmanager
    def summing(self, records: Array, peaks: int = 0) -> Iterator[None]:
        """``together``, and then the sum of the float64 matrix that the block fills, but the
        maximum of its first ``peaks`` columns. It is one collective, since each has its latency."""
        yield

    def broadcast(self, array: Array) -> None:
        """In place, from the first rank."""

    def total(self, counts: Array) -> Array:
        return counts

    def on_first(self, job: Callable[[], _T]) -> _T:
        """What the first rank gets, so that rounding can't make the ranks differ."""
        with self.together():
            result = job() if self.rank == 0 else None
        return self.gather(result)[0]  # type: ignore[return-value]


ALONE = Peers()


class ProcessGroup(Peers):
    def __init__(self, function: str, group: Any) -> None:
        self._torch, self._group = importlib.import_module("torch"), group
        self._dist = dist = self._torch.distributed
        if not dist.is_initialized():
            raise RuntimeError(f"{function}: call torch.distributed.init_process_group first")
        self.rank, self.count = dist.get_rank(group), dist.get_world_size(group)
        self.device = "cpu" if "gloo" in dist.get_backend_config(group) else "cuda"

    def together(self) -> contextlib.AbstractContextManager[None]:
        return self.summing(np.empty((0, 0)))

    @contextlib.contextmanager
    def summing(self, records: Array, peaks: int = 0) -> Iterator[None]:
        error = None
        try:
            yield
        except Exception as caught:
            error = caught
        # Each rank's peaks have a place of their own in the sum.
        torch, own = self._torch, self._torch.as_tensor(records, device=records.device)
        places = own.new_zeros((self.count, len(own), peaks))
        places[self.rank] = own[:, :peaks]
        self._add_up(
            packed := torch.cat([own.new_tensor([error is not None]), places.ravel(), own.ravel()])
        )
        if packed[0]:
            self._report(error)
        own.copy_(packed[1 + places.numel() :].view_as(own))
        own[:, :peaks] = packed[1 : 1 + places.numel()].view_as(places).amax(0)

    def _report(self, error: Exception | None) -> None:
        kind = next((k for k in (ValueError, TypeError) if isinstance(error, k)), RuntimeError)
        reports = self.gather(None if error is None else (kind, str(error)))
        if error is not None:
            raise error
        rank, (kind, message) = next((r, own) for r, own in enumerate(reports) if own)
        raise kind(f"on rank {rank}: {message}")

    def gather(self, value: _T) -> list[_T]:
        values = [value] * self.count
        self._dist.all_gather_object(values, value, self._group)
        return values

    def total(self, counts: Array) -> Array:
        self._add_up(counts := counts.astype(np.int64))
        return counts

    def _add_up(self, array: Array) -> None:
        with self._carried(array) as tensor:
            self._dist.all_reduce(tensor, group=self._group)

    def broadcast(self, array: Array) -> None:
        first = 0 if self._group is None else self._dist.get_global_rank(self._group, 0)
        with self._carried(array) as tensor:
            self._dist.broadcast(tensor, first, self._group)

    @contextlib.contextmanager
    def _carried(self, array: Array) -> Iterator[Any]:
        """NCCL takes only tensors on a GPU."""
        own = self._torch.from_numpy(array) if isinstance(array, np.ndarray) else array
        yield (tensor := own if own.is_cuda else own.to(self.device))
        if tensor is not own:
            own.copy_(tensor)
