"""A batch's unreduced losses, as one loss for each item and a weighted mean."""

from typing import Any

import torch

from .._backend import Array, to_numpy

_LABEL = "CoresetSampler.loss"


def as_index(value: Any, count: int, device: torch.device) -> torch.Tensor:
    index = torch.as_tensor(value)
    if index.ndim != 1 or index.is_floating_point() or index.dtype == torch.bool:
        raise TypeError(
            f"{_LABEL}: index must be a vector of integers, as Indexed gives, got "
            f"{index.dtype} of shape {tuple(index.shape)}"
        )
    if index.is_cpu:  # one on a GPU is checked once it has come back with its losses
        check_range(to_numpy(index), count)
    return index.to(device, torch.int64, non_blocking=index.is_cpu, copy=True)


def check_range(index: Array, count: int) -> None:
    if len(bad := index[(index < 0) | (index >= count)]):
        raise IndexError(f"{_LABEL}: index has {bad[0]}, but there are {count} scores")


def check_unreduced(per_item: Any) -> None:
    if not isinstance(per_item, torch.Tensor):
        raise TypeError(f"{_LABEL}: per_item must be a tensor, got {type(per_item).__name__}")
    if per_item.ndim == 0:
        raise ValueError(f'{_LABEL}: per_item is already reduced; compute it with reduction="none"')


def weighted_mean(
    per_item: torch.Tensor, count: int, weights: torch.Tensor | None, mask: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The batch's loss, and each item's own. Without weights it is the mean over the mask."""
    if len(per_item) != count:
        raise ValueError(
            f"{_LABEL}: per_item must have one row for each of the {count} indices, got "
            f"shape {tuple(per_item.shape)}. Reshape losses for tokens to (items, tokens)"
        )
    losses = per_item.to(torch.promote_types(per_item.dtype, torch.float32))
    if mask is None:
        own = losses if losses.ndim == 1 else losses.flatten(1).mean(1)
        return (own if weights is None else own * weights).mean(), own
    if mask.shape != losses.shape:
        raise ValueError(
            f"{_LABEL}: mask must have per_item's shape {tuple(losses.shape)}, "
            f"got {tuple(mask.shape)}"
        )
    counted = mask.bool().reshape(len(losses), -1)
    sums, counts = losses.reshape(counted.shape).where(counted, 0).sum(1), counted.sum(1)
    # An item with nothing to learn from gets loss 0, and so the least priority.
    total = (sums if weights is None else sums * weights).sum()
    return total / counts.sum().clamp(min=1), sums.detach() / counts.clamp(min=1)
