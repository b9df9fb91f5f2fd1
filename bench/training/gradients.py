"""The paper's claim that a subset's gradient is close to that of all the data."""

import dataclasses

import numpy as np
import torch
import torch.nn.functional as F

from . import methods
from .fit import Training

DRAWS = 10


def gradient(network, train, indices, reduce):
    network.zero_grad()
    for inputs, labels, index in train.batches(indices, 250):
        losses = F.cross_entropy(network(inputs), labels, reduction="none")
        (reduce(losses, index) * len(index) / len(indices)).backward()
    return torch.cat([parameter.grad.flatten() for parameter in network.parameters()])


def compare(run, train, test, scores):
    """Prints ``|g_subset - g| / |g|`` and the cosine, at three points of one training run."""
    training, device = Training(run, train, scores), train.labels.device
    everything = torch.arange(len(train), device=device)
    print(f"\n{run.data}, {run.fraction:.0%}: relative error (cosine), mean of {DRAWS} subsets")
    for share in (0, 0.2, 1):
        while training.step < share * training.steps:
            training.epoch(train, test)
        network, found = training.network.eval(), {}
        seen = []

        def remember(losses, index, seen=seen):
            seen.append(losses.detach())
            return losses.mean()

        exact = gradient(network, train, everything, remember)
        for method in ("rs2", "paper", "default"):
            errors = []
            for seed in range(DRAWS):
                variant = dataclasses.replace(run, method=method, seed=seed)
                sampler = methods.make(variant, scores, train.labels, 0)
                sampler.loss(torch.cat(seen), everything)
                rough = gradient(network, train, sampler.indices(device), sampler.loss)
                error = (rough - exact).norm() / exact.norm()
                errors.append([float(error), float(F.cosine_similarity(rough, exact, 0))])
            found[method] = "{:.2f} ({:.2f})".format(*np.mean(errors, axis=0))
        print(f"after {share:.0%} of training: {found}")
        network.train()
