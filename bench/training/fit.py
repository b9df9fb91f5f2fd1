"""One training run, which can be interrupted and taken up again."""

import dataclasses
import math
import time

import torch
import torch.nn.functional as F

from . import methods
from .networks import NETWORKS

CHECKS = 5  # of test accuracy, in each run
CHECKPOINT_SECONDS = 120


@dataclasses.dataclass(frozen=True)
class Run:
    data: str
    network: str
    epochs: int
    batch: int
    rate: float
    shift: int
    flip: bool
    wrong_labels: float
    warm: bool
    fraction: float
    method: str
    seed: int


def build_network(run, train):
    side, _, channels = train[0].shape
    network = NETWORKS[run.network](channels, side, int(train.labels.max()) + 1)
    return network.to(train.labels.device, memory_format=torch.channels_last)


@torch.no_grad()
def accuracy(network, images):
    network.eval()
    everything = torch.arange(len(images), device=images.labels.device)
    right = sum((network(x).argmax(1) == y).sum() for x, y, _ in images.batches(everything, 250))
    network.train()
    return 100 * float(right) / len(images)


class Training:
    """Every method takes the steps of ``epochs`` epochs on ``fraction`` of the data."""

    def __init__(self, run, train, scores):
        torch.manual_seed(run.seed)
        self.run, self.network = run, build_network(run, train)
        self.steps = run.epochs * math.ceil(run.fraction * len(train) / run.batch)
        self.method = methods.make(run, scores, train.labels, self.steps * run.batch)
        self.optimizer = torch.optim.SGD(
            self.network.parameters(), run.rate, momentum=0.9, weight_decay=5e-4, fused=True
        )
        self.step, self.seconds, self.curve = 0, 0.0, []

    def epoch(self, train, test):
        run, device, start = self.run, train.labels.device, time.perf_counter()
        indices = self.method.indices(device)[: (self.steps - self.step) * run.batch]
        for inputs, labels, index in train.batches(indices, run.batch, run.shift, run.flip):
            progress = self.step / self.steps
            self.optimizer.param_groups[0]["lr"] = run.rate * math.cos(progress * math.pi / 2) ** 2
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                losses = F.cross_entropy(self.network(inputs), labels, reduction="none")
            self.optimizer.zero_grad()
            self.method.loss(losses, index).backward()
            self.optimizer.step()
            self.step += 1
            if self.step * CHECKS // self.steps > len(self.curve):
                self._clock(device, start)
                self.curve.append((self.seconds, accuracy(self.network, test)))
                start = time.perf_counter()
        self._clock(device, start)

    def _clock(self, device, start):
        torch.get_device_module(device).synchronize()
        self.seconds += time.perf_counter() - start


def fit(run, train, test, scores, checkpoint):
    """``(seconds of training, test accuracy)`` at each check."""
    if checkpoint.exists():
        training = torch.load(checkpoint, weights_only=False)
        torch.manual_seed(run.seed + training.step)
    else:
        training = Training(run, train, scores)
    saved = time.monotonic()
    while training.step < training.steps:
        training.epoch(train, test)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            torch.save(training, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            saved = time.monotonic()
    return training.curve
