"""A sampler's saved state."""

import io
import itertools
import pathlib

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from rbfcs.training import CoresetSampler

SCORES, LABELS = 1.0 + np.arange(60) % 7, np.arange(60) % 3


def make(**options):
    settings = {
        "labels": LABELS,
        "warm_start": 1,
        "resample_every": 2,
        "fraction": 0.3,
        "debias": 0.5,
    }
    return CoresetSampler(**{"scores": SCORES, **settings, **options})


def steps(sampler, named=True, **options):
    loader = DataLoader(range(60), 4, sampler=sampler, **options)
    for epoch in range(sampler.epoch, 7):
        if named:
            sampler.set_epoch(epoch)
        len(loader)
        for index in loader:
            yield index.tolist(), float(sampler.loss(index % 5 / 2.0 + epoch / 9, index))


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("method", ["feedback", "paper", "uniform"])
def test_resumes_after_any_step(method, drop_last, named):
    sampler = make(method=method)
    run = [(step, sampler.state_dict()) for step in steps(sampler, named, drop_last=drop_last)]
    expected = list(steps(make(method=method), named, drop_last=drop_last))
    assert [step for step, _ in run] == expected
    for done, (_, state) in enumerate(run, 1):
        resumed = make(method=method, seed=99)
        resumed.load_state_dict(through_a_file(state))
        assert list(steps(resumed, named, drop_last=drop_last)) == expected[done:]


@pytest.mark.parametrize("done", [3, 15, 21])
def test_prefetched_batches_are_not_lost(done):
    sampler, resumed = make(), make()
    head = list(itertools.islice(steps(sampler, num_workers=2, prefetch_factor=4), done))
    resumed.load_state_dict(sampler.state_dict())
    assert head + list(steps(resumed, num_workers=2)) == list(steps(make()))


@pytest.mark.parametrize("consumed", [None, 4])
def test_a_loop_without_losses(consumed):
    sampler, resumed, whole = make(), make(), list(make())
    list(itertools.islice(sampler, 9))
    resumed.load_state_dict(sampler.state_dict(consumed=consumed))
    assert list(resumed) == whole[consumed or 9 :]


def test_a_state_from_before_training():
    resumed = make()
    resumed.load_state_dict(make().state_dict())
    assert list(steps(resumed)) == list(steps(make()))


def test_scores_computed_again_are_accepted(rng):
    sampler, resumed = make(), make(scores=SCORES * rng.uniform(0.997, 1.003, 60))
    sampler.indices(), sampler.indices()
    resumed.load_state_dict(sampler.state_dict())
    assert resumed.epoch == 2


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (lambda: make(scores=SCORES[:50], labels=None).state_dict(), "another data set.*50 items"),
        (lambda: make(scores=SCORES[::-1]).state_dict(), "another data set.*scores differ"),
        (lambda: make(labels=LABELS[::-1]).state_dict(), "another data set.*labels differ"),
        (lambda: make(method="paper").state_dict(), "method='paper'"),
        (lambda: {**make().state_dict(), "format": 2}, "newer rbfcs"),
        (lambda: {"format": 1, "method": "feedback"}, "lacks credit"),
        (lambda: torch.nn.Linear(1, 1).state_dict(), "not from CoresetSampler"),
    ],
)
def test_a_refused_state_changes_nothing(state, message):
    sampler = make()
    with pytest.raises(ValueError, match=message):
        sampler.load_state_dict(state())
    assert list(steps(sampler)) == list(steps(make()))


def test_format_1_still_opens():
    state = torch.load(pathlib.Path(__file__).parent / "saved/sampler_1.pt", weights_only=True)
    sampler = make()
    sampler.load_state_dict(state)
    torch.testing.assert_close(sampler.state_dict()["priority"], state["priority"])
    assert sampler.epoch == 3 and list(sampler) == state["order"][8:].tolist()
