"""``CoresetSampler``'s own cost: choosing an epoch, and weighing a batch's losses."""

import functools

import torch
import torch.nn.functional as F

from harness import DEVICES, race, register
from rbfcs.training import CoresetSampler
from training.networks import resnet18

ITEMS = 1_300_000


def make_sampler(fraction, **options):
    """One that has seen a loss for every item, most of them small, as late in training."""
    torch.manual_seed(0)
    sampler = CoresetSampler(torch.randn(ITEMS).exp(), fraction, **options)
    sampler.loss((3 * torch.randn(ITEMS) - 3).exp(), torch.arange(ITEMS))
    sampler.indices()
    return sampler


def measure_epoch(fraction, method, classes):
    labels = torch.randint(classes, (ITEMS,)) if classes else None
    sampler = make_sampler(fraction, method=method, labels=labels)
    times, _ = race({"ours": sampler.indices, "randperm": lambda: torch.randperm(ITEMS)})
    return times["ours"], {"x_randperm": times["randperm"] / times["ours"], "target": 1}


def measure_step(device, batch=128):
    """All that the sampler adds to an epoch, for each step, beside a CIFAR-sized step."""
    sampler, network = make_sampler(0.1), resnet18(3, 32, 10).to(device)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9)
    inputs, labels = (
        torch.randn(batch, 3, 32, 32, device=device),
        torch.arange(batch, device=device),
    )
    losses = torch.rand(batch, device=device, requires_grad=True)

    def step():
        optimizer.zero_grad()
        F.cross_entropy(network(inputs), labels % 10).backward()
        optimizer.step()

    def epoch():
        for index in torch.tensor(list(sampler)).split(batch):
            sampler.loss(losses[: len(index)], index).backward()

    def plain_epoch():
        for index in torch.tensor(torch.randperm(len(sampler)).tolist()).split(batch):
            losses[: len(index)].mean().backward()

    times, _ = race({"epoch": epoch, "plain": plain_epoch, "step": step})
    ours = (times["epoch"] - times["plain"]) / sampler.total_steps(1, batch)
    return ours, {"%_of_step": 100 * ours / times["step"], "target": 1}


def register_all():
    for fraction, method, classes in [
        (0.01, "feedback", 0),
        (0.1, "feedback", 0),
        (0.3, "feedback", 0),
        (0.1, "feedback", 1000),
        (0.1, "uniform", 0),
        (0.1, "paper", 0),
    ]:
        name = f"sampler_epoch/{method}/{fraction}/{classes}_classes"
        register(name, functools.partial(measure_epoch, fraction, method, classes))
    for device in ("cpu", *DEVICES[2:]):
        register(f"sampler_step/{device}", functools.partial(measure_step, device))
