"""The saved form of a sampler: tensors and plain values, which ``weights_only`` loading accepts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._backend import to_numpy
from ._subsets import Subsets

_FORMAT = 1
_LABEL = "CoresetSampler.load_state_dict: the state"


def save(subsets: Subsets, position: int) -> dict[str, Any]:
    return {
        "format": _FORMAT,
        "method": subsets.method,
        "items": subsets.count,
        "labels_hash": subsets.labels_hash,
        "seed": subsets.seed,
        "epoch": subsets.epoch,
        "position": position,
        **{name: torch.tensor(array) for name, array in subsets.arrays().items()},
    }


def load(subsets: Subsets, state: Mapping[str, Any]) -> int:
    """Returns the position. A state that is refused changes nothing."""
    if not isinstance(state, Mapping) or "format" not in state:
        raise ValueError(f"{_LABEL} is not from CoresetSampler.state_dict")
    if state["format"] != _FORMAT:
        raise ValueError(f"{_LABEL} has format {state['format']}, which needs a newer rbfcs")
    if state.get("method") != subsets.method:
        raise ValueError(f"{_LABEL} is for method={state.get('method')!r}, not {subsets.method!r}")
    if missing := save(subsets, 0).keys() - state.keys():
        raise ValueError(f"{_LABEL} lacks {', '.join(sorted(missing))}")
    arrays = {name: to_numpy(state[name]) for name in subsets.arrays()}
    if state["items"] != subsets.count:
        difference = f"it has {state['items']} items, not {subsets.count}"
    elif state["labels_hash"] != subsets.labels_hash:
        difference = "its labels differ"
    elif not np.allclose(arrays["sketch"], subsets.sketch, rtol=0.01, atol=0):
        difference = "its scores differ. Save the scores once, and load them for every run"
    else:
        subsets.restore(int(state["epoch"]), int(state["seed"]), arrays)
        return int(state["position"])
    raise ValueError(f"{_LABEL} is from another data set: {difference}")
