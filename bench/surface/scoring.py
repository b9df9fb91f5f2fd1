"""Jobs: scores, sampling, and the training helpers."""

import numpy as np
import torch
from scipy.stats.sampling import DiscreteAliasUrn
from torch.utils.data import DataLoader, TensorDataset

import baselines
import rbfcs
from harness import on_host
from rbfcs.training import CoresetSampler, score_dataset

from .cases import Contest, job


def lewis_work(n, d):
    return n * (d + 2) * (d + 150) / 5e9


def lewis_floor(case):
    """Two passes, each a triangular product and a symmetric one."""
    width = case.columns + 2
    return {"bytes": 2 * case.bytes, "flops": 4 * case.rows * width * min(width, case.rows)}


def for_peers(case, *arrays):
    """Plain code is faster in NumPy than in torch, on the CPU."""
    return case.put(*arrays) if case.device == "cuda" else arrays


@job(lambda n, d: n * (d + 4) / 2e8, extras=["plain"])
def lift(case):
    (x,), (plain,) = case.put(array := case.array()), for_peers(case, array)
    written = case.rows * (case.columns + 2) * np.dtype(case.floats).itemsize
    peers = {"plain": lambda: baselines.lift(plain, case.floats)}
    return Contest(lambda: rbfcs.lift(x), peers, bytes=case.bytes + written)


@job(lewis_work, extras=["plain", "weights", "groups", "both"])
def sensitivities(case):
    arrays = case.array(), case.weights(), case.groups()
    (x, weights, groups), plain = case.put(*arrays), for_peers(case, *arrays)

    def error(scores):
        exact = rbfcs.sensitivities(x, weights, groups=groups, tol=1e-3)
        return np.abs(on_host(scores) / on_host(exact) - 1).max()

    return Contest(
        lambda: rbfcs.sensitivities(x, weights, groups=groups),
        {"plain": lambda: baselines.lewis_scores(plain[0], case.floats, *plain[1:])},
        error,
        **lewis_floor(case),
    )


@job(lambda n, d: 2 * lewis_work(n, d))
def l1_svd(case):
    arrays = case.array(), case.weights()
    own, plain = case.put(*arrays), for_peers(case, *arrays)
    peers = {"plain": lambda: baselines.l1_svd(plain[0], case.floats, plain[1])}
    floor = lewis_floor(case)
    return Contest(
        lambda: rbfcs.l1_svd(*own), peers, None, 2 * floor["bytes"], 1.5 * floor["flops"]
    )


def make_scores(case):
    return (abs(case.array()[:, 0]) + 1).astype(case.dtype)


@job(lambda n, d: n / 2e7, columns=[1], extras=["plain"])
def alias_build(case):
    (scores,) = case.put(array := make_scores(case))
    peers = {"scipy": lambda: DiscreteAliasUrn(array)}
    return Contest(lambda: rbfcs.AliasTable(scores), peers, bytes=case.bytes + 8 * case.rows)


@job(lambda n, d: n / 1e7, columns=[1], extras=["plain"])
def alias_draw(case):
    (scores,) = case.put(array := make_scores(case))
    table, urn = (
        rbfcs.AliasTable(scores),
        DiscreteAliasUrn(array, random_state=np.random.default_rng(0)),
    )
    peers = {"scipy": lambda: urn.rvs(case.rows)}
    if case.device == "cuda":
        peers = {"torch": lambda: torch.multinomial(scores.float(), case.rows, replacement=True)}
    return Contest(lambda: table.draw(case.rows), peers, bytes=16 * case.rows)


@job(lambda n, d: n / 1e7, columns=[1], extras=["plain", "groups"])
def sampler_epoch(case):
    scores, labels = case.put(make_scores(case), case.groups())
    sampler = CoresetSampler(scores, 0.1, labels=labels)
    return Contest(sampler.indices, {"randperm": lambda: torch.randperm(case.rows)})


@job(lambda n, d: n / 1e5 + lewis_work(n, d), extras=["plain"], devices=["tensor"])
def dataset_scores(case):
    dataset = TensorDataset(*case.put(case.array()))

    def plain():
        rows = torch.cat([batch for (batch,) in DataLoader(dataset, 256)])
        return baselines.lewis_scores(rows.numpy(), case.floats)

    return Contest(lambda: score_dataset(dataset, components=None), {"plain": plain})
