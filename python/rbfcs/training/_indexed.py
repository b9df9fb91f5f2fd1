"""A data set whose items say where they came from."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.utils.data import Dataset


class Indexed(Dataset[Any]):
    """Yields ``(item, index)``, or for an item that is a mapping, a dict with ``"index"`` added."""

    def __init__(self, dataset: Any) -> None:
        check_map_style("Indexed: dataset", dataset)
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        return self._mark(self.dataset[index], index)

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Keeps a data set's own batched reads, which DataLoader looks for."""
        if fetch := getattr(self.dataset, "__getitems__", None):
            return [self._mark(*pair) for pair in zip(fetch(indices), indices, strict=True)]
        return [self[index] for index in indices]

    def _mark(self, item: Any, index: int) -> Any:
        index = int(index) % len(self)
        if not isinstance(item, Mapping):
            return item, index
        if "index" in item:
            raise ValueError('Indexed: the items already have an "index" key; rename or drop it')
        return {**item, "index": index}


def check_map_style(label: str, dataset: Any) -> None:
    fetch = getattr(type(dataset), "__getitem__", Dataset.__getitem__)
    if fetch is Dataset.__getitem__ or not hasattr(dataset, "__len__"):
        raise TypeError(
            f"{label} must have a length and be indexable, got {type(dataset).__name__}"
        )
