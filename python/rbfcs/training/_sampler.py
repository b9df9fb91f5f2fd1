"""The sampler: which epoch a loop is in, and this rank's share of it."""

import math
import operator
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

from .._backend import Backend, is_tensor, opaque_to_compilers, to_numpy
from .._checks import check_choice, check_integer, check_number
from .._groups import as_codes
from .._inputs import as_numbers, refuse_masses
from . import _loss, _state
from ._ledger import Ledger
from ._subsets import METHODS, Subsets


# A DistributedSampler, because Lightning would shard any other kind a second time.
class CoresetSampler(DistributedSampler[int]):
    """Yields a new subset of a data set's indices each epoch.

    Args:
        scores: One for each item, such as ``sensitivities``. An item whose score is 0 is left out
            of every subset.
        fraction: Each epoch has exactly ``round(fraction * len(scores))`` items, or at least 1.
        resample_every: Keep a subset for this many epochs, in a new order each time.
        warm_start: This many first epochs read all the data.
        method: ``"feedback"`` takes items as often as their scores say until ``loss`` has seen
            them, and then mostly by their recent losses. ``"paper"`` is Algorithm 1: independent
            draws, so with repeats. ``"uniform"`` ignores the scores, and takes every item once
            before any again (RS2).
        debias: ``loss`` weights an item by how rarely it is chosen, to this power. At 1, the
            default for ``"paper"``, the mean loss is unbiased. Otherwise the default is 0, which
            learns fastest but leaves a classifier's probabilities less sure than they should be.
        labels: Each item's class. Every subset then divides among the classes by ``class_shares``:
            ``"data"`` as the data does, or ``"equal"`` as far as each class has items.
        seed: The same on every rank.
        shard: Whether each rank yields only its own share. ``None`` is ``True``, but is refused
            under Accelerate on several processes: ``prepare`` shards a loader, and needs ``False``.
        process_group: The ranks that divide the data among them, by default all.
    """

    def __init__(
        self,
        scores: Any,
        fraction: float,
        *,
        resample_every: int = 1,
        warm_start: int = 0,
        method: str = "feedback",
        debias: float | None = None,
        labels: Any = None,
        class_shares: str = "data",
        seed: int = 0,
        shard: bool | None = None,
        process_group: Any = None,
    ) -> None:
        label = "CoresetSampler: scores"
        scores = to_numpy(as_numbers(label, scores)).astype(np.float64)
        if scores.ndim != 1 or len(scores) == 0:
            raise ValueError(
                f"{label} must be a vector that is not empty, got shape {scores.shape}"
            )
        if not (scores.min() >= 0 and 0 < scores.max() < math.inf):
            raise refuse_masses(label, scores)
        fraction = check_number("CoresetSampler: fraction", fraction, most=1)
        check_choice("CoresetSampler: method", method, list(METHODS))
        check_choice("CoresetSampler: class_shares", class_shares, ("data", "equal"))
        if labels is None and class_shares != "data":
            raise ValueError("CoresetSampler: class_shares needs labels")
        debias = float(method == "paper") if debias is None else debias
        labels = labels.cpu() if is_tensor(labels) else labels
        self._subsets = Subsets(
            scores,
            as_codes("CoresetSampler: labels", labels, len(scores), Backend()),
            max(1, round(fraction * len(scores))),
            method=method,
            debias=check_number("CoresetSampler: debias", debias, least=0, most=1),
            equal_classes=class_shares == "equal",
            resample_every=check_integer("CoresetSampler: resample_every", resample_every, 1),
            warm_start=check_integer("CoresetSampler: warm_start", warm_start, 0),
            seed=check_integer("CoresetSampler: seed", seed, 0),
        )
        self.shard, self._group, self._ledger = shard, process_group, Ledger()
        self._named: int | None = None  # by set_epoch, since the last epoch began
        self._pinned: int | None = None
        self._began_as: int | None = None  # the name under which it began
        self._resumed = False  # a state has been loaded, and no epoch has begun since
        self._position = 0  # items of this epoch that are done with, on all ranks together
        self._start = 0  # the position at which it was taken up
        self._cursor: Iterator[int] | None = None
        self._records_losses = False
        self._length_read_for: int | None = None
        self._planned_ranks: int | None = None
        self._stamp = 0
        self._weights: dict[torch.device, torch.Tensor | None] = {}

    # Read when they are needed: frameworks make the process group after the loader.
    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        joined = dist.is_available() and dist.is_initialized()
        return dist.get_world_size(self._group) if joined else 1

    @property
    def rank(self) -> int:  # type: ignore[override]
        return dist.get_rank(self._group) if self.num_replicas > 1 else 0

    @property
    def warm_start(self) -> int:
        return self._subsets.warm_start

    @property
    def epoch(self) -> int:  # type: ignore[override]
        """The epoch under way, or else the next: where a loop that has loaded a state starts."""
        if self._pinned is not None:
            return self._pinned
        # After a named epoch, sum / len(loader) must still mean that epoch.
        under_way = self._began_as is not None or self._unread()
        return self._subsets.epoch if under_way and self._named is None else self._upcoming()

    def set_epoch(self, epoch: int) -> None:
        """Names the next epoch. The sampler never goes back, as Accelerate asks after a resume."""
        epoch = check_integer("CoresetSampler.set_epoch: epoch", epoch, 0)
        if self._pinned is not None:
            return
        self._named, held = epoch, self._subsets.epoch
        if epoch > held + 1 and (held >= 0 or self._subsets.method == "feedback"):
            warnings.warn(
                f"CoresetSampler: epoch {epoch} was asked for where {held + 1} is next. To resume "
                "a run, restore the sampler with load_state_dict, or in Lightning CoresetCallback",
                stacklevel=2,
            )

    def total_steps(
        self, epochs: int, batch_size: int, *, drop_last: bool = False, ranks: int | None = None
    ) -> int:
        """How many batches of ``batch_size`` each rank reads in the first ``epochs`` epochs.

        Give ``ranks`` where the process group does not exist yet, as before Lightning's ``fit``.
        """
        epochs = check_integer("CoresetSampler.total_steps: epochs", epochs, 0)
        batch_size = check_integer("CoresetSampler.total_steps: batch_size", batch_size, 1)
        if ranks is None:
            ranks = self.num_replicas
        self._planned_ranks = ranks = check_integer("CoresetSampler.total_steps: ranks", ranks, 1)
        shares, rounded = (
            1 if self.shard is False else ranks,
            math.floor if drop_last else math.ceil,
        )
        each_step = batch_size * ranks // shares

        def steps(epoch: int) -> int:
            return int(rounded(self._subsets.length(epoch) // shares / each_step))

        warm = min(epochs, self.warm_start)
        return warm * steps(0) + (epochs - warm) * steps(warm)

    def __len__(self) -> int:
        self._length_read_for = epoch = self.epoch
        return self._subsets.length(epoch) // self._shares()

    def __iter__(self) -> Iterator[int]:
        # A generator, because DataLoader makes iterators that it never reads.
        self._cursor = iter(self._begin().tolist())
        yield from self._cursor

    def indices(self, device: Any = None) -> torch.Tensor:
        """This rank's next epoch as one tensor, for data that needs no DataLoader."""
        self._cursor = iter(())
        return torch.as_tensor(self._begin().copy(), device=device)

    @opaque_to_compilers
    def loss(
        self, per_item: torch.Tensor, index: Any, *, mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The weighted mean of a training batch's losses, which are also kept as feedback.

        ``per_item`` has a row for each entry of ``index``. Further axes, such as tokens, are
        averaged, over ``mask`` if it is given. Nothing here waits for the device. Every rank must
        call it in step, with batches of one size.
        """
        _loss.check_unreduced(per_item)
        subsets, device, ranks = self._subsets, per_item.device, self.num_replicas
        index = _loss.as_index(index, subsets.count, device)
        mean, own = _loss.weighted_mean(per_item, len(index), self._weigh(index), mask)
        if ranks == 1:
            self._ledger.record(index, own)
        else:
            self._ledger.exchange(index, own, self._stamp, self._group)
        self._position += len(index) * ranks
        self._records_losses = True
        return mean

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """Tensors and numbers from which any number of ranks resume. Any one rank's is complete.

        An epoch goes on after the last item that ``loss`` saw, so prefetching loses nothing. In a
        loop that never calls ``loss`` it goes on after the last item yielded, unless ``consumed``
        says how many of this epoch's items this rank has trained on.
        """
        self._settle()
        position = self._position
        if consumed is not None:
            label = "CoresetSampler.state_dict: consumed"
            position = check_integer(label, consumed, 0) * self.num_replicas
        elif not self._records_losses and self._cursor is not None:
            position = self._end() - self._unread() * self._shares()
        finished = position >= self._end()
        return _state.save(self._subsets, len(self._subsets.order) if finished else position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._position = _state.load(self._subsets, state)
        self._ledger = Ledger()
        self._named = self._pinned = self._began_as = self._cursor = None
        self._resumed = True
        self._refresh()

    def __getstate__(self) -> dict[str, Any]:
        self._settle()  # an exchange that is under way can't be copied
        return {**vars(self), "_weights": {}}

    def _pin(self, epoch: int | None) -> None:
        """Until further notice every iterator is for this epoch, whatever ``set_epoch`` says."""
        self._pinned = epoch
        self._named = self._named if epoch is None else epoch

    def _weigh(self, index: torch.Tensor) -> torch.Tensor | None:
        subsets, device = self._subsets, index.device
        if device not in self._weights:
            self._weights[device] = None
            if (subsets.weights != 1).any():
                table = np.ones(subsets.count, np.float32)
                table[subsets.order] = subsets.weights
                self._weights[device] = torch.from_numpy(table).to(device, non_blocking=True)
        weights = self._weights[device]
        return None if weights is None else weights[index]

    def _shares(self) -> int:
        ranks = self.num_replicas
        if ranks == 1 or self.shard is False:
            return 1
        accelerate = sys.modules.get("accelerate.state")
        if self.shard is None and accelerate and accelerate.is_initialized():
            raise ValueError(
                "CoresetSampler: Accelerate would shard each rank's share again. Pass shard=False "
                "if the loader goes through accelerator.prepare, and shard=True if it does not"
            )
        if self._subsets.size < ranks:
            raise ValueError(
                f"CoresetSampler: fraction gives {self._subsets.size} items for {ranks} ranks"
            )
        return ranks

    def _end(self) -> int:
        """The few items after this are left out, so that the ranks' shares are of equal length."""
        length = len(self._subsets.order)
        return length - length % self._shares()

    def _unread(self) -> int:
        return operator.length_hint(self._cursor)

    def _upcoming(self) -> int:
        held, named = self._subsets.epoch, self._named
        if self._resumed and self._position < self._end():
            again = named is None or named <= held
        elif self._resumed:
            again = named == held > 0  # the loop was saved in its last step, and has none left
        else:
            # As in DistributedSampler, naming an epoch again repeats it, unless it was trained on.
            same = held if self._began_as is None else self._began_as
            again = named == same and self._position == self._start
        return held if again else max(held + 1, named or 0)

    def _begin(self) -> Any:
        subsets, epoch, shares = self._subsets, self._upcoming(), self._shares()
        if self._planned_ranks not in (None, self.num_replicas):
            raise ValueError(
                f"CoresetSampler: total_steps was counted for ranks={self._planned_ranks}, "
                f"but there are {self.num_replicas}. Pass it ranks, or call it once the process "
                "group exists"
            )
        if epoch > subsets.epoch:
            self._settle()
            while subsets.epoch < epoch:
                subsets.advance()
            self._position = 0
            self._refresh()
            self._check_planned_length()
        self._began_as, self._named = self._named, self._pinned
        self._start, self._resumed = self._position, False
        left = subsets.order[self._position :]
        return left[self.rank % shares : len(left) - len(left) % shares : shares]

    def _refresh(self) -> None:
        self._weights = {}
        if self.num_replicas > 1:
            self._stamp = zlib.crc32(self._subsets.order.data) >> 1

    def _settle(self) -> None:
        items, losses = self._ledger.drain(self._stamp)
        if len(items):
            _loss.check_range(items, self._subsets.count)
            self._subsets.observe(items, losses)

    def _check_planned_length(self) -> None:
        subsets, read_for = self._subsets, self._length_read_for
        if read_for is not None and read_for < subsets.warm_start == subsets.epoch - 1:
            warnings.warn(
                f"CoresetSampler: len() was last read in the warm start, whose epochs have "
                f"{subsets.count} items where later ones have {subsets.size}. Plan a schedule "
                "with total_steps, and in Lightning add CoresetCallback",
                stacklevel=2,
            )
