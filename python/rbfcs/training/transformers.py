"""A Hugging Face ``Trainer`` that trains on a ``CoresetSampler``'s subsets."""

import pathlib
from typing import Any

import torch
import torch.nn.functional as F
from transformers import Trainer

from ._indexed import Indexed
from ._sampler import CoresetSampler

_STATE_FILE = "coreset_sampler.pt"
_IGNORED = -100


class CoresetTrainer(Trainer):
    """Takes ``Trainer``'s arguments and ``sampler``. Override ``item_losses`` for another loss."""

    loss_is_scaled_for_ga = False

    def __init__(self, *args: Any, sampler: CoresetSampler, **options: Any) -> None:
        super().__init__(*args, **options)
        if sampler.warm_start:
            raise ValueError(
                "CoresetTrainer: Trainer needs epochs of one length, so warm_start must be 0. "
                "Train the first epochs with a plain Trainer"
            )
        if self.compute_loss_func is not None:
            raise ValueError(
                "CoresetTrainer: compute_loss_func gives a reduced loss. Override item_losses"
            )
        sampler.shard = False  # Accelerate does it
        self.sampler = sampler
        if self.train_dataset is not None and not isinstance(self.train_dataset, Indexed):
            self.train_dataset = Indexed(self.train_dataset)

    def item_losses(self, outputs: Any, labels: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """Unreduced losses with a row for each item, and a mask of those that count, or ``None``.

        By default they are the model's usual ones: cross-entropy for classes or tokens, shifted
        for a causal model, squared error for regression, and binary for several labels.
        """
        model: Any = self.model
        logits = outputs["logits"].float()
        if labels.is_floating_point():
            regression = logits.shape[-1] == 1 or model.config.problem_type == "regression"
            loss: Any = F.mse_loss if regression else F.binary_cross_entropy_with_logits
            return loss(logits, labels.float().view_as(logits), reduction="none"), None
        if labels.ndim == 2 and self._generates() and not self._has_decoder():
            labels = F.pad(labels[:, 1:], (0, 1), value=_IGNORED)
        losses = F.cross_entropy(
            logits.flatten(0, -2),
            labels.flatten(),
            reduction="none",
            label_smoothing=self.args.label_smoothing_factor,
        )
        return losses.view_as(labels), labels != _IGNORED

    def compute_loss(  # type: ignore[override]
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, **options: Any
    ) -> Any:
        inputs = dict(inputs)
        index = inputs.pop("index", None)
        if not model.training:
            return super().compute_loss(model, inputs, return_outputs, **options)
        if index is None or "labels" not in inputs:
            raise ValueError(
                'CoresetTrainer: the data collator must keep "index", and give "labels"'
            )
        # An encoder-decoder makes its decoder's input from the labels.
        labels = inputs["labels"] if self._has_decoder() else inputs.pop("labels")
        outputs = model(**inputs)
        losses, mask = self.item_losses(outputs, labels)
        loss = self.sampler.loss(losses, index, mask=mask)
        if (balance := getattr(outputs, "aux_loss", None)) is not None:  # a mixture of experts
            loss = loss + self.model.router_aux_loss_coef * balance.mean()  # type: ignore[union-attr]
        return (loss, outputs) if return_outputs else loss

    def _generates(self) -> bool:
        return bool(getattr(self.model, "can_generate", bool)())

    def _has_decoder(self) -> bool:
        return bool(getattr(getattr(self.model, "config", None), "is_encoder_decoder", False))

    def _get_train_sampler(self, train_dataset: Any = None) -> CoresetSampler:
        return self.sampler

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        columns: Any = self._signature_columns
        if "index" not in columns:
            columns.append("index")

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        # Trainer itself skips the batches that it has done.
        state = self.sampler.state_dict(consumed=0)
        if self.args.should_save:
            torch.save(state, pathlib.Path(output_dir, _STATE_FILE))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is not None:
            state = torch.load(pathlib.Path(checkpoint, _STATE_FILE), weights_only=True)
            self.sampler.load_state_dict(state)
