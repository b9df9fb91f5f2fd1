"""Scores for a data set that is not one tensor."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset
from tqdm.auto import tqdm

from .._backend import Backend, copy_of, cuda_is_built, is_tensor, to_numpy
from .._checks import check_choice, check_integer
from .._groups import as_codes
from .._inputs import as_numbers, check_finite
from .._peers import ALONE, ProcessGroup
from .._scores import sensitivities
from .._source import on_disk
from ..distributed import sensitivities as shared_sensitivities
from ._indexed import check_map_style

_MOST_COMPONENTS = 128
_ROWS_A_COMPONENT = 16  # the mean Lewis weight is then 1/16, which leaves room for rows to differ
_WIDE = 1024
_HELD = 1 << 28  # bytes
_LABEL_KEYS = ("label", "labels")


def score_dataset(
    dataset: Any,
    *,
    embed: Callable[[Any], Any] | None = None,
    per_class: bool = False,
    labels: Any = None,
    components: int | str | None = "auto",
    norm: int = 2,
    batch_size: int = 256,
    num_workers: int = 0,
    collate_fn: Callable[[Any], Any] | None = None,
    device: Any = None,
    progress: bool | None = None,
    distributed: bool = False,
) -> torch.Tensor:
    """``sensitivities`` of a map-style data set, each item of which is read and embedded once.

    Over 256 MB of embedded rows wait in a temporary file, under ``TMPDIR``.

    Args:
        dataset: Items are inputs, ``(input, label, ...)``, or mappings whose label is under
            ``"label"`` or ``"labels"``.
        embed: Takes a batch of inputs and gives a row for each. A mapping comes whole but for its
            label. A module runs in eval mode, and is put back as it was. No gradient is kept.
        per_class: Score each class on its own, by the items' labels.
        labels: The same, by these labels, one for each item.
        components: ``"auto"`` projects on at most 128 principal directions if the rows have over
            1,024 values, or if a typical class has fewer than 16 rows for each value.
        norm: As for ``sensitivities``.
        batch_size, num_workers, collate_fn: As for ``DataLoader``.
        device: Where batches are embedded and scored. By default, that of ``embed``'s parameters.
        progress: Whether to show a bar. By default, on a terminal.
        distributed: Divide the items among the ranks of the default process group. Every rank
            must then make this call, and each gets all the scores.

    Returns:
        A tensor on the CPU, to save and use for any network.
    """
    check_map_style("score_dataset: dataset", dataset)
    check_choice("score_dataset: norm", norm, (1, 2))
    if components not in ("auto", None):
        check_integer("score_dataset: components", components, 1)
    if (count := len(dataset)) == 0:
        raise ValueError("score_dataset: dataset is empty")
    codes = _as_codes(labels, count)
    if device is None and isinstance(embed, torch.nn.Module):
        device = next((parameter.device for parameter in embed.parameters()), None)

    peers = ProcessGroup("score_dataset", None) if distributed else ALONE
    begin, end = (count * rank // peers.count for rank in (peers.rank, peers.rank + 1))
    own = range(begin, end)
    batch_size = check_integer("score_dataset: batch_size", batch_size, 1)
    loader: Iterable[Any]
    if type(dataset) is TensorDataset and collate_fn is None:  # a slice, and not an item at a time
        parts = (slice(first, min(first + batch_size, end)) for first in own[::batch_size])
        loader = ([copy_of(tensor) for tensor in dataset[part]] for part in parts)
    else:
        loader = DataLoader(
            dataset, batch_size, sampler=own, num_workers=num_workers, collate_fn=collate_fn
        )
    hidden = True if peers.rank else None if progress is None else not progress
    rows, found = torch.empty(0, 0), []
    with (
        peers.together(),
        _evaluating(embed),
        tqdm(desc="Scoring", total=len(own), disable=hidden) as bar,
    ):
        for first, batch in zip(own[::batch_size], loader, strict=True):
            inputs, batch_labels = _split(batch)
            if per_class and codes is None:
                found.append(_as_labels(batch_labels))
            block = _embed(embed, _move(inputs, device), first, min(batch_size, end - first))
            if first == begin:
                rows = _room(len(own), block)
            if (block.shape[1], block.dtype) != (rows.shape[1], rows.dtype):
                raise ValueError(
                    f"score_dataset: item {first} gives {block.shape[1]} values of {block.dtype}, "
                    f"but the first gives {rows.shape[1]} of {rows.dtype}. Resize or pad them"
                )
            rows[first - begin : first - begin + len(block)] = block
            bar.update(len(block))
    if per_class and codes is None:
        codes = _as_codes(
            np.concatenate([part for own in peers.gather(found) for part in own]), count
        )
    columns = max(peers.gather(rows.shape[1]))
    chosen: Any = _components(count, columns, codes) if components == "auto" else components
    score = shared_sensitivities if distributed else sensitivities
    gpu = (
        device
        if device is not None and torch.device(device).type == "cuda" and cuda_is_built()
        else None
    )
    groups = None if codes is None else codes[begin:end]
    scores = score(rows, norm=norm, groups=groups, components=chosen, device=gpu)
    return torch.from_numpy(np.concatenate(peers.gather(to_numpy(scores))))


def _room(count: int, like: torch.Tensor) -> torch.Tensor:
    if (size := count * like[0].nbytes) <= _HELD:
        return like.new_empty((count, like.shape[1]), device="cpu")
    return torch.from_numpy(on_disk(size, "uint8")).view(like.dtype).view(count, -1)


def _components(count: int, columns: int, codes: Any) -> int | None:
    typical = count if codes is None else int(np.median(np.bincount(codes)[codes]))
    supported = max(1, typical // _ROWS_A_COMPONENT)
    return None if columns <= min(supported, _WIDE) else min(supported, _MOST_COMPONENTS)


def _as_codes(labels: Any, count: int) -> Any:
    labels = labels.cpu() if is_tensor(labels) else labels
    return as_codes("score_dataset: labels", labels, count, Backend())


def _as_labels(labels: Any) -> Any:
    if labels is None:
        raise ValueError("score_dataset: per_class needs items that have a label; or pass labels")
    return to_numpy(labels) if is_tensor(labels) else np.asarray(labels)


def _split(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        label = next((batch[key] for key in _LABEL_KEYS if key in batch), None)
        return {key: batch[key] for key in batch if key not in (*_LABEL_KEYS, "index")}, label
    if isinstance(batch, tuple | list) and not isinstance(batch[0], str | bytes):
        return batch[0], batch[1] if len(batch) > 1 else None
    return batch, None


def _move(value: Any, device: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _move(part, device) for key, part in value.items()}
    return value.to(device, non_blocking=value.is_cpu) if is_tensor(value) else value


def _embed(embed: Callable[[Any], Any] | None, inputs: Any, first: int, count: int) -> torch.Tensor:
    if embed is not None:
        inputs = embed(inputs)
    elif isinstance(inputs, Mapping) and len(inputs) == 1:
        (inputs,) = inputs.values()
    label = f"score_dataset: {'a batch of inputs' if embed is None else 'the result of embed'}"
    # A list here is the fields of a tuple, or of a list that DataLoader has transposed.
    if isinstance(inputs, Mapping | tuple | list):
        raise TypeError(
            f"{label} must be one array, got a {type(inputs).__name__}. Pass an embed that gives a "
            "row for each item"
        )
    block = torch.as_tensor(as_numbers(label, inputs))
    if len(block) != count:
        raise ValueError(f"{label} must have {count} rows, got shape {tuple(block.shape)}")
    block = block.reshape(count, math.prod(block.shape[1:]))
    if block.is_floating_point() and block.numel():
        check_finite(label, [(first, block)])
    return block


@contextlib.contextmanager
def _evaluating(embed: Any) -> Iterator[None]:
    """Eval mode for a module, or for the one that owns a method such as ``model.encode``."""
    module = getattr(embed, "__self__", embed)
    modes = {}
    if isinstance(module, torch.nn.Module):
        modes = {part: part.training for part in module.modules()}
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, training in modes.items():
            part.training = training
