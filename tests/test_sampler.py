"""What ``CoresetSampler`` chooses, in one process."""

import copy
import pickle
import warnings

import numpy as np
import pytest
import torch
from scipy.optimize import brentq
from torch.utils.data import DataLoader, Sampler, TensorDataset

from conftest import enter
from rbfcs.training import CoresetSampler, Indexed

METHODS = ["feedback", "paper", "uniform"]


def visits(sampler, count, epochs, losses=None):
    seen = np.zeros(count)
    for _ in range(epochs):
        index = sampler.indices()
        seen += np.bincount(index, minlength=count)
        if losses is not None:
            sampler.loss(torch.as_tensor(losses)[index], index)
    return seen


def weights_of(sampler, index):
    losses = torch.ones(len(index), requires_grad=True)
    sampler.loss(losses, index).backward()
    return losses.grad.numpy() * len(index)


@pytest.mark.parametrize("method", METHODS)
def test_lengths_are_exact(method):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        count, fraction = int(2 ** rng.uniform(0, 10)), min(1, 10 ** rng.uniform(-3, 0.1))
        labels = rng.zipf(1.5, count) if seed % 2 else None
        options = {"class_shares": "equal"} if seed % 4 == 1 else {}
        scores = rng.lognormal(0, rng.uniform(0, 30), count)
        sampler = CoresetSampler(scores, fraction, method=method, labels=labels, **options)
        assert isinstance(sampler, Sampler)
        for _ in range(4):
            assert len(sampler) == max(1, round(fraction * count))
            index = list(sampler)
            assert len(index) == len(sampler) and all(type(i) is int for i in index)
            assert method == "paper" or len(set(index)) == len(index)
            losses = torch.from_numpy(rng.lognormal(-3, 10, len(index)))
            assert sampler.loss(losses, index).isfinite()


def test_uniform_is_repeated_random_sampling(rng):
    sampler = CoresetSampler(rng.random(100), 0.25, method="uniform")
    cycles = [[list(sampler) for _ in range(4)] for _ in range(2)]
    for cycle in cycles:
        assert sorted(np.ravel(cycle)) == list(range(100))
    assert {frozenset(s) for s in cycles[0]}.isdisjoint(frozenset(s) for s in cycles[1])
    np.testing.assert_allclose(weights_of(sampler, cycles[1][3]), 1, 1e-6)


def test_visits_follow_the_scores_without_feedback(rng):
    scores = np.append(rng.uniform(0.2, 3, 197), [0, 0, 1e9])
    seen = visits(CoresetSampler(scores, 0.1), 200, 500)
    np.testing.assert_allclose(seen[:197], 500 * 19 * scores[:197] / scores[:197].sum(), atol=1.5)
    assert not seen[197:199].any() and seen[199] >= 499


@pytest.mark.parametrize("options", [{"method": "paper"}, {"debias": 1}])
def test_weights_are_unbiased(rng, options):
    scores, values = rng.uniform(0.1, 3, 300), rng.random(300)
    values += scores
    sampler = CoresetSampler(scores, 0.2, labels=np.arange(300) % 3, **options)
    means = [
        float(sampler.loss(torch.tensor(values)[index], index))
        for index in (sampler.indices() for _ in range(400))
    ]
    assert abs(np.mean(means) - values.mean()) < 4 * np.std(means) / 20 < 0.02


def test_feedback_prefers_near_misses_and_forgets_nothing():
    losses = np.repeat([1, 1e-4, 12], [80, 280, 40])  # nearly right, learnt, wrongly labelled
    seen = visits(CoresetSampler(np.ones(400), 0.1), 400, 300, losses)
    assert seen[:80].min() > 4 * seen[80:].max() and seen.min() >= 3


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_feedback_in_other_units(unit):
    seen = visits(CoresetSampler(np.ones(400), 0.1), 400, 200, unit * np.repeat([2, 1], 200))
    assert seen[:200].mean() > 1.1 * seen[200:].mean()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_non_finite_losses_leave_no_trace(rng, bad):
    scores = rng.random(100) + 0.1
    spoilt, clean = CoresetSampler(scores, 0.2), CoresetSampler(scores, 0.2)
    for _ in range(5):
        index = spoilt.indices()
        assert index.equal(clean.indices())
        losses = torch.from_numpy(rng.random(20))
        clean.loss(losses[5:], index[5:])
        losses[:5] = bad
        assert not spoilt.loss(losses, index).isfinite()


@pytest.mark.parametrize("method", METHODS)
def test_classes_keep_their_shares(rng, method):
    labels = rng.permutation(np.repeat(["a", "b", "c"], [900, 95, 5]))
    scores = np.where(labels == "b", 100, 1) * rng.uniform(1, 2, 1000)
    kept = CoresetSampler(scores, 0.1, method=method, labels=labels)
    counts = np.array([[np.sum(labels[i] == c) for c in "abc"] for i in map(list, [kept] * 200)])
    assert (np.abs(counts - [90, 9.5, 0.5]) < 1).all()
    np.testing.assert_allclose(counts.mean(axis=0), [90, 9.5, 0.5], atol=0.15)

    equal = CoresetSampler(scores, 0.045, method=method, labels=labels, class_shares="equal")
    expected = [15, 15, 15] if method == "paper" else [20, 20, 5]
    assert np.unique(labels[list(equal)], return_counts=True)[1].tolist() == expected


def test_tied_credits_still_fill_the_quota():
    sampler = CoresetSampler(np.ones(10), 0.4)
    credit = torch.tensor([0, 1, 0, 1, 2, 1, 1, 1, 0, 1]) * 2.0**30  # too large to be jittered
    sampler.load_state_dict({**sampler.state_dict(), "credit": credit})
    assert sorted(sampler) == [1, 3, 4, 5]


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512", "lanes512"])
def test_large_classes_on_every_instruction_set(rng, monkeypatch, isa):
    enter(isa, monkeypatch)
    scores, labels = rng.lognormal(0, 1, 50_000), np.arange(50_000) % 7 == 0
    seen = visits(CoresetSampler(scores, 0.2, labels=labels), 50_000, 30)
    for own in (labels, ~labels):
        scale = brentq(lambda s, p=scores[own]: np.minimum(s * p, 1).mean() - 0.2, 0, 1)
        np.testing.assert_allclose(seen[own], 30 * np.minimum(scale * scores[own], 1), atol=1.5)


@pytest.mark.parametrize("named", [False, True])
def test_warm_start_and_resampling(rng, named):
    sampler = CoresetSampler(rng.random(103), 0.2, warm_start=2, resample_every=3)
    loader, epochs, steps = DataLoader(range(103), 10, sampler=sampler), [], 0
    for epoch in range(7):
        if named:
            sampler.set_epoch(epoch)
        steps += (planned := len(loader))
        epochs.append(torch.cat(list(loader)).tolist())
        assert planned == -(-len(epochs[-1]) // 10)
        assert not named or len(loader) == planned
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(103)) and epochs[0] != epochs[1]
    assert set(epochs[2]) == set(epochs[4]) != set(epochs[5]) and epochs[2] != epochs[3]
    assert sampler.total_steps(7, 10) == steps == 37
    assert sampler.total_steps(7, 10, drop_last=True) == 30 and sampler.total_steps(1, 10) == 11


def test_a_schedule_planned_from_the_warm_length_warns():
    sampler = CoresetSampler(np.ones(50), 0.2, warm_start=1)
    len(sampler), sampler.indices(), sampler.indices()
    with pytest.warns(UserWarning, match="total_steps"):
        sampler.indices()


def test_a_schedule_planned_for_other_ranks_is_refused():
    sampler = CoresetSampler(np.ones(100), 0.5)
    assert sampler.total_steps(3, 10, ranks=2) == 9
    with pytest.raises(ValueError, match="counted for ranks=2, but there are 1"):
        list(sampler)


def test_naming_an_epoch_again_repeats_it_unless_trained_on():
    sampler = CoresetSampler(np.ones(100), 0.2)
    sampler.set_epoch(0)
    first = list(sampler)
    sampler.set_epoch(0)
    assert list(sampler) == first
    sampler.loss(torch.ones(20), first)
    sampler.set_epoch(0)
    assert set(sampler).isdisjoint(first)


def test_skipping_epochs():
    straight, skipping = (CoresetSampler(np.ones(99), 0.2, method="uniform") for _ in range(2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        skipping.set_epoch(7)
    assert list(skipping) == [list(straight) for _ in range(8)][-1]
    with pytest.warns(UserWarning, match="load_state_dict"):
        CoresetSampler(np.ones(99), 0.2).set_epoch(7)


@pytest.mark.parametrize("method", METHODS)
def test_any_scale_and_container_of_scores(rng, method):
    scores = rng.integers(1, 100, 60)
    expected = list(CoresetSampler(scores, 0.2, method=method))
    tracked = torch.tensor(scores, dtype=torch.bfloat16, requires_grad=True)
    for same in (scores.tolist(), tracked, scores * 2.0**1016, scores * 2.0**-1000):
        assert list(CoresetSampler(same, np.float32(0.2), method=method)) == expected
    assert list(CoresetSampler(scores, 0.2, method=method, seed=1)) != expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "persistent_workers": True}])
def test_workers_change_nothing(rng, options):
    scores, losses = rng.random(90) + 0.1, torch.from_numpy(rng.random(90))
    sampler, plain = CoresetSampler(scores, 0.3), CoresetSampler(scores, 0.3)
    loader = DataLoader(Indexed(TensorDataset(losses)), 4, sampler=sampler, **options)
    for _ in range(4):
        for ((loss,), index), expected in zip(loader, plain.indices().split(4), strict=True):
            assert index.equal(expected)
            assert sampler.loss(loss, index) == plain.loss(loss, index)


def test_losses_for_tokens(rng):
    tokens, whole = (CoresetSampler(np.ones(40), 0.5) for _ in range(2))
    for epoch in range(4):
        index = tokens.indices()
        assert index.equal(whole.indices())
        mask = torch.arange(6) < torch.from_numpy(rng.integers(1, 7, (20, 1)))
        losses = torch.from_numpy(rng.integers(32, size=(20, 6)) / 8).masked_fill(~mask, torch.nan)
        mean = tokens.loss(losses, index, mask=mask)
        whole.loss(losses.nanmean(1), index)
        assert epoch > 0 or float(mean) == pytest.approx(float(losses.nanmean()))


def test_autocast_and_compile():
    sampler, layer = CoresetSampler(np.arange(1, 41), 0.5, debias=0.5), torch.nn.Linear(3, 1)
    x, index = torch.randn(20, 3), sampler.indices()

    def step():
        return sampler.loss(layer(x).square(), index)

    with torch.autocast("cpu", torch.bfloat16):
        assert (low := step()).dtype == torch.float32
    assert torch.compile(step, backend="eager")().equal(step())
    assert torch.allclose(low, step(), rtol=0.05)


def test_loss_never_reads_the_device():
    sampler = CoresetSampler(np.arange(1, 41), 0.5, debias=1)
    index = sampler.indices("meta")  # any read of a meta tensor raises
    assert sampler.loss(torch.ones(20, device="meta"), index).is_meta


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_on_a_gpu_without_synchronising():
    scores, losses = torch.rand(500) + 0.1, torch.rand(500)
    there, here = (CoresetSampler(s, 0.2, debias=1) for s in (scores.cuda(), scores))
    for _ in range(3):
        index = there.indices("cuda")
        own, on_host = losses.cuda()[index], here.indices()
        torch.cuda.set_sync_debug_mode("error")
        try:
            mean = there.loss(own, index)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert float(mean) == pytest.approx(float(here.loss(losses[on_host], on_host)), 1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_copies_go_on_alike(method):
    sampler = CoresetSampler(np.arange(1, 41), 0.5, method=method)
    sampler.loss(torch.rand(20), list(sampler))
    copies = copy.deepcopy(sampler), pickle.loads(pickle.dumps(sampler))
    assert list(copies[0]) == list(copies[1]) == list(sampler)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"fraction": bad}, "fraction must be") for bad in (0, -1, 1.5, np.nan, "0.1", True)),
        ({"scores": [1, np.nan]}, "scores must be finite.*row 1"),
        ({"scores": [1, 2, -1]}, "scores must be finite and not negative.*row 2"),
        ({"scores": [0, 0]}, "all zero"),
        ({"scores": []}, "not empty"),
        ({"scores": np.ones((2, 2))}, "vector"),
        ({"scores": [1, 0, 0, 0]}, "only 1 have a positive score"),
        ({"labels": [1, 2]}, r"labels must have shape \(4,\)"),
        ({"class_shares": "equal"}, "needs labels"),
        ({"method": "best"}, "method must be"),
        ({"warm_start": 0.5}, "warm_start must be an integer"),
        ({"resample_every": 0}, "resample_every must be at least 1"),
        ({"seed": None}, "seed must be an integer"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CoresetSampler(**{"scores": np.ones(4), "fraction": 0.5, **options})


@pytest.mark.parametrize(
    ("losses", "index", "message"),
    [
        (torch.tensor(1.0), [0, 1], 'already reduced.*reduction="none"'),
        (torch.ones(6), [0, 1], "one row for each of the 2 indices"),
        ([1.0, 1.0], [0, 1], "must be a tensor"),
        (torch.ones(2), [0.0, 1.0], "vector of integers"),
        (torch.ones(2), [0, 4], "index has 4"),
        (torch.ones(2), [-1, 0], "index has -1"),
    ],
)
def test_bad_losses(losses, index, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        CoresetSampler(np.ones(4), 0.5).loss(losses, index)
