"""What the network trains on. Each method has ``indices(device)`` and ``loss(per_item, index)``."""

import torch

from rbfcs.training import CoresetSampler

METHODS = ["full", "fixed", "rs2", "infobatch", "paper", "scores", "feedback", "default"]


class Shuffled:
    """All the data, or after ``warm_start`` epochs one fixed random subset of ``size``."""

    def __init__(self, count, size, warm_start):
        self.items, self.size, self.warm_start = torch.randperm(count), size, warm_start

    def indices(self, device):
        self.warm_start -= 1
        items = self.items if self.warm_start >= 0 else self.items[: self.size]
        return items[torch.randperm(len(items))].to(device)

    def loss(self, per_item, index):
        return per_item.mean()


class InfoBatch:
    """After Qin et al. (2024): each pass drops half of the items whose last loss is below the
    mean, and doubles the weight of the other half. The last eighth of training drops none."""

    def __init__(self, count, budget, warm_start, device):
        self.losses = torch.ones(count, device=device)
        self.warm_start, self.left = warm_start, budget * 7 // 8

    def indices(self, device):
        self.warm_start -= 1
        prunes = self.warm_start < 0 and self.left > 0
        easy = (self.losses < self.losses.mean()) & prunes
        self.weights = 1.0 + easy
        kept = torch.where(~easy | (torch.rand_like(self.losses) < 0.5))[0]
        kept = kept[torch.randperm(len(kept), device=device)]
        return kept[: self.left] if self.left > 0 else kept

    def loss(self, per_item, index):
        self.losses[index] = per_item.detach().float()
        self.left -= len(index)
        return (per_item * self.weights[index]).mean()


class WithoutFeedback(CoresetSampler):
    def loss(self, per_item, index):
        self._subsets.observe = _ignore
        return super().loss(per_item, index)


def _ignore(items, losses):
    pass


def make(run, scores, labels, budget):
    """``scores()`` is called only by the methods that use them. ``budget`` counts items."""
    count = len(labels)
    warm_start = max(1, round(budget / 2 / count)) if run.warm else 0
    if run.method in ("full", "fixed"):
        size = count if run.method == "full" else round(run.fraction * count)
        return Shuffled(count, size, warm_start)
    if run.method == "infobatch":
        return InfoBatch(count, budget, warm_start, labels.device)
    options = {
        "rs2": {"method": "uniform"},
        "paper": {"method": "paper", "resample_every": 20, "labels": labels},
    }.get(run.method, {})
    return (WithoutFeedback if run.method == "scores" else CoresetSampler)(
        torch.ones(count) if run.method in ("rs2", "feedback") else scores(run.method == "paper"),
        run.fraction,
        warm_start=warm_start,
        seed=run.seed,
        **options,
    )
