"""What a ``CoresetSampler`` needs inside a Lightning ``Trainer``."""

import sys
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from ._sampler import CoresetSampler


class CoresetCallback(Callback):
    """Keeps the sampler in checkpoints, and tells Lightning when a warm start ends.

    With a warm start, give the ``Trainer`` ``max_steps=sampler.total_steps(...)``.
    """

    # The callback counts the epochs itself. Lightning starts the loader's workers before it names
    # an epoch and then throws them away, and after a resume it can count an epoch with no steps.

    def __init__(self, sampler: CoresetSampler) -> None:
        self.sampler = sampler
        self._consumed: int | None = None
        self._trained = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit" and self.sampler.warm_start:
            if trainer.max_steps == -1:
                raise ValueError(
                    "CoresetCallback: Lightning would plan every epoch to be as long as the warm "
                    "start's. Give the Trainer max_steps=sampler.total_steps(epochs, batch_size, "
                    "ranks=devices)"
                )
            # Lightning reads a loader's length only as it loads it, and validates by that length.
            trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]
        self.sampler._pin(self.sampler.epoch)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.sampler._pin(None)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        size = getattr(trainer.train_dataloader, "batch_size", None)
        last = batch_idx + 1 >= trainer.num_training_batches
        self._consumed = sys.maxsize if last else size and size * (batch_idx + 1)
        self._trained = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._trained:
            self._consumed, self._trained = sys.maxsize, False
            self.sampler._pin(self.sampler.epoch + 1)

    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict(consumed=self._consumed)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.sampler.load_state_dict(state_dict)
        self.sampler._pin(self.sampler.epoch)
