"""Jobs: clusterings, and RBF networks."""

import functools
import math

import numpy as np
import torch
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import baselines
import rbfcs
from harness import on_host

from .cases import Contest, job
from .kernels import pair_floor, pair_work
from .scoring import for_peers


def centres_for(rows):
    return min(math.isqrt(rows), 256)


def clustering_contest(case, objective, peers, combine):
    array, size = case.array(), centres_for(case.rows)
    x, weights = case.put(array, masses := case.weights())
    some = slice(None, None, case.rows * case.columns // 100_000 + 1)

    def cost(centres):
        gaps = cdist(array[some], on_host(centres)).min(axis=1)
        return combine(gaps, weights=None if masses is None else masses[some])

    return Contest(
        lambda: rbfcs.cluster_coreset(x, size, weights=weights, objective=objective, seed=0).points,
        {name: functools.partial(peer, size) for name, peer in peers.items()},
        cost,
        2 * case.bytes,
        2 * case.rows * size * (case.columns + 1),  # to label every row once
    )


def lloyd_peers(case):
    array, weights = case.array(), case.weights()
    if case.device == "cuda":
        (x,) = case.put(array)
        return {
            "torch": lambda size: baselines.torch_kmeans(x.to(getattr(torch, case.floats)), size)
        }
    return {"faiss": lambda size: baselines.faiss_kmeans(array, size, weights)}


def lloyd_work(n, d):
    return 20 * pair_work(n * centres_for(n), d)


@job(lloyd_work)
def kmeans(case):
    return clustering_contest(
        case,
        "kmeans",
        lloyd_peers(case),
        lambda gaps, weights: np.average(gaps**2, weights=weights),
    )


@job(lloyd_work)
def kmedian(case):
    """No library has one, so the peer is k-means."""
    return clustering_contest(case, "kmedian", lloyd_peers(case), np.average)


@job(lambda n, d: n * centres_for(n) * (d + 8) / 2e9)
def kcenter(case):
    (x,) = for_peers(case, case.array())
    peers = {"plain": lambda size: baselines.farthest_points(x, case.floats, size)}
    return clustering_contest(case, "kcenter", peers, lambda gaps, weights: gaps.max())


def make_targets(array):
    x = array[:, :2].astype(float)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    return np.sin(2 * x[:, 0]) + x[:, -1] + np.random.default_rng(3).normal(0, 0.3, len(x))


def network_work(n, d):
    return 12 * pair_work(n * 256, d + 200)


@job(lambda n, d: 0.3 + network_work(n, d), columns=[2, 17, 384])
def network_coreset(case):
    """It has no peer."""
    x, y, weights = case.put(array := case.array(), make_targets(array), case.weights())
    size, options = min(case.rows // 4, 500), {"weights": weights, "gamma": case.gamma, "seed": 0}
    return Contest(lambda: rbfcs.network_coreset(x, y, size, **options), {})


def fit_contest(case, estimator, ridge, y, loss):
    """Both sides are given the width. scikit-learn's fastest route takes rows for centres."""
    array, weights, count = case.array(), case.weights(), centres_for(case.rows)
    options = {"gamma": case.gamma, "random_state": 0}
    pipeline = make_pipeline(Nystroem(n_components=count, **options), ridge(1e-3))
    weighted = {f"{pipeline.steps[1][0]}__sample_weight": weights}
    return Contest(
        lambda: estimator(count, standardize=False, **options).fit(array, y, weights),
        {"nystroem": lambda: pipeline.fit(array, y, **weighted)},
        lambda model: loss(model.predict(array[:2000]), y[:2000]),
    )


@job(network_work, devices=["numpy"])
def regressor_fit(case):
    y = make_targets(case.array())
    return fit_contest(case, rbfcs.RBFRegressor, Ridge, y, lambda a, b: np.mean((a - b) ** 2))


@job(network_work, columns=[2, 17, 384], devices=["numpy"])
def classifier_fit(case):
    y = np.digitize(make_targets(case.array()), [-0.7, 0.7])
    return fit_contest(case, rbfcs.RBFClassifier, RidgeClassifier, y, lambda a, b: np.mean(a != b))


@job(lambda n, d: 4 * pair_work(n * 256, d), extras=["plain"], devices=["numpy"])
def predict(case):
    array = case.array()
    model = rbfcs.RBFRegressor(256, gamma=case.gamma, standardize=False, random_state=0)
    model.fit(array[:1000], make_targets(array[:1000]))
    centres, weights = (a.astype(case.floats) for a in (model.centers_ + model.mean_, model.coef_))
    return Contest(
        lambda: model.predict(array),
        {"sklearn": lambda: rbf_kernel(array, centres, case.gamma) @ weights},
        None,
        case.bytes,
        pair_floor(case.rows * len(centres), case.columns),
    )


@job(lambda n, d: 40 * pair_work(n * 64, d), extras=["plain"], devices=["tensor", "cuda"])
def module_step(case):
    """``nn.RBFNetwork`` forward and backward, beside the usual one on ``torch.cdist``."""
    (x,), dtype = case.put(case.array()), getattr(torch, case.floats)
    network = rbfcs.nn.RBFNetwork(x[:64], gamma=case.gamma).to(dtype)

    def plain():
        distances = torch.cdist(x.to(dtype), network.centers) * torch.exp(-network.log_widths)
        network.linear(torch.exp(-(distances**2))).sum().backward()

    flops = 2 * pair_floor(case.rows * 64, case.columns)
    return Contest(lambda: network(x).sum().backward(), {"cdist": plain}, None, case.bytes, flops)
