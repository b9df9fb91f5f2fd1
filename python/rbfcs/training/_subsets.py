"""The sequence of subsets, one for each epoch: the same on every rank, and in NumPy on the host."""

import zlib
from typing import Any

import numpy as np

from .._backend import Array, Backend
from ._selection import Credit, Draws, Feedback
from ._strata import Strata, class_targets, round_targets

METHODS = {"feedback": Feedback, "paper": Draws, "uniform": Credit}


class Subsets:
    """``order`` holds the items of ``epoch`` as they are to be read, and ``weights`` theirs."""

    def __init__(
        self,
        scores: Array,
        codes: Array | None,
        size: int,
        *,
        method: str,
        debias: float,
        equal_classes: bool,
        resample_every: int,
        warm_start: int,
        seed: int,
    ) -> None:
        self.count, self.size, self.method, self.seed = len(scores), size, method, seed
        self.resample_every, self.warm_start = resample_every, warm_start
        # Scores that were computed again agree only to a tolerance, so they can't be hashed.
        totals = np.add.reduceat(scores / scores.max(), range(0, self.count, self.count // 256 + 1))
        self.sketch = totals / totals.sum()
        self.labels_hash = 0 if codes is None else zlib.crc32(codes.astype("<i8"))

        if method == "uniform":
            scores = np.ones(self.count)
        self._strata = strata = Strata(scores > 0, codes)
        if size > len(strata.items) and method != "paper":
            raise ValueError(
                f"CoresetSampler: fraction asks for {size} items an epoch, but only "
                f"{len(strata.items)} have a positive score"
            )
        shares = np.ones(len(strata.sizes))
        if codes is not None and not equal_classes:
            shares *= np.bincount(codes)[codes[strata.items[strata.starts]]]
        capacities = np.full(len(shares), size) if method == "paper" else strata.sizes
        self._targets = class_targets(shares, capacities, size)
        self._selection = METHODS[method](strata, scores[strata.items], debias)
        self.epoch = -1
        self.order, self.weights = np.empty(0, np.int64), np.empty(0, np.float32)
        # Losses take effect between epochs, so that saving a state in one changes nothing.
        self._items, self._losses = np.empty(0, np.int64), np.empty(0, np.float32)

    def length(self, epoch: int) -> int:
        return self.count if epoch < self.warm_start else self.size

    def advance(self) -> None:
        if len(self._items):
            places = self._strata.places[self._items]
            sound = np.isfinite(self._losses) & (places >= 0)
            self._selection.observe(places[sound], self._losses[sound])
            self._items, self._losses = self._items[:0], self._losses[:0]

        self.epoch += 1
        rng, since = np.random.default_rng([self.seed, self.epoch]), self.epoch - self.warm_start
        if since < 0:
            self.order, self.weights = rng.permutation(self.count), np.ones(self.count, np.float32)
            return
        if since % self.resample_every == 0 or len(self.order) != self.size:
            quotas = round_targets(self._targets, self.size, rng)
            places, self.weights = self._selection.choose(quotas, rng)
            self.order = self._strata.items[places]
        host, key = Backend(), int(rng.integers(2**63))
        host.run("shuffle", key, host.view(self.order), host.view(self.weights))

    def observe(self, items: Array, losses: Array) -> None:
        self._items, self._losses = np.append(self._items, items), np.append(self._losses, losses)

    def arrays(self) -> dict[str, Array]:
        """What a saved state holds. Per-item memory is by item, whatever its layout here."""
        arrays = {"order": self.order, "weights": self.weights, "sketch": self.sketch}
        arrays |= {"loss_items": self._items, "losses": self._losses}
        for name, values in self._selection.memory.items():
            arrays[name] = np.zeros(self.count, values.dtype)
            arrays[name][self._strata.items] = values
        return arrays

    def restore(self, epoch: int, seed: int, arrays: dict[str, Any]) -> None:
        memory = {name: arrays[name][self._strata.items] for name in self._selection.memory}
        self.order, self.weights = arrays["order"].copy(), arrays["weights"].copy()
        self._items, self._losses = arrays["loss_items"].copy(), arrays["losses"].copy()
        self.epoch, self.seed, self._selection.memory = epoch, seed, memory
