"""Losses on their way from the training step to the host, from every rank."""

from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .._backend import Array


class Ledger:
    """Recording waits for neither the device nor the other ranks. Draining needs no collective,
    so one rank alone can save a complete state."""

    def __init__(self) -> None:
        self._records: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._exchanges: list[tuple[Any, torch.Tensor]] = []

    def record(self, index: torch.Tensor, losses: torch.Tensor) -> None:
        self._records.append((index, losses.detach().to(torch.float32, copy=True)))

    def exchange(self, index: torch.Tensor, losses: torch.Tensor, stamp: int, group: Any) -> None:
        """Records on every rank. ``stamp`` identifies this rank's subset, in 31 bits."""
        bits = losses.detach().float().contiguous().view(torch.int32).long()
        own = torch.stack([index, bits + ((stamp << 32) + 2**31)], dim=1)
        everyone = own.new_empty((dist.get_world_size(group), *own.shape))
        self._exchanges.append((dist.all_gather(list(everyone), own, group, True), everyone))

    def drain(self, stamp: int) -> tuple[Array, Array]:
        """The indices and losses recorded since the last call, the latest last."""
        self._receive(stamp)
        records, self._records = self._records, []
        if not records:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        device = records[-1][0].device
        index, losses = (
            torch.cat([p.to(device) for p in parts]) for parts in zip(*records, strict=True)
        )
        return index.cpu().numpy(), losses.cpu().numpy()

    def _receive(self, stamp: int) -> None:
        exchanges, self._exchanges = self._exchanges, []
        if not exchanges:
            return
        for work, _ in exchanges:
            work.wait()
        index, packed = torch.cat([everyone.flatten(0, 1) for _, everyone in exchanges]).cpu().T
        if (packed >> 32 != stamp).any():
            raise RuntimeError(
                "CoresetSampler: the ranks chose different subsets. Give each the same scores, "
                "labels, seed and saved state, and let each read its loader once an epoch"
            )
        self.record(index, ((packed & 0xFFFFFFFF) - 2**31).int().view(torch.float32))
