"""``cluster_coreset``, seeding included, beside other k-means at their defaults on all the rows."""

import functools

import numpy as np
import torch
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin_min

import rbfcs
from baselines import faiss_kmeans, torch_kmeans
from data import real_sets, synthetic
from harness import DEVICES, place, race, register

CASES = [  # data, rows, columns, centres
    ("normal", 20_000, 3, 64),
    ("heavy", 500_000, 3, 512),
    ("normal", 10_000_000, 3, 64),
    ("normal", 20_000, 8, 4096),
    ("heavy", 200_000, 8, 1024),
    ("embedding", 2_000_000, 8, 64),
    ("embedding", 100_000, 128, 256),
    ("embedding", 20_000, 128, 4096),
]


def with_superkmeans(x, size):
    from superkmeans import SuperKMeans

    return SuperKMeans(n_clusters=size, dimensionality=x.shape[1]).train(x)


def cost(x, centres):
    centres = torch.as_tensor(centres).cpu().numpy()
    return np.square(pairwise_distances_argmin_min(x, centres)[1], dtype="float64").sum()


def measure(load, size, device):
    array = load().astype("float32")
    x = place(array := array.reshape(len(array), -1), device)
    objectives = {"ours": "kmeans", "kmedian": "kmedian", "kcenter": "kcenter"}
    calls = {
        name: lambda objective=objective: (
            rbfcs.cluster_coreset(x, size, objective=objective, seed=0).points
        )
        for name, objective in objectives.items()
    }
    peers = {"torch": lambda: torch_kmeans(x, size)}
    others = {}
    if device != "cuda":
        peers = {
            "faiss": lambda: faiss_kmeans(array, size),
            "sklearn": lambda: KMeans(size, random_state=0).fit(array).cluster_centers_,
        }
        if len(array) > 5 * 10**6:
            del peers["sklearn"]  # both of scikit-learn's take many minutes
        else:
            others["minibatch"] = lambda: (
                MiniBatchKMeans(size, random_state=0).fit(array).cluster_centers_
            )
        if array.shape[1] >= 128:
            others["super"] = lambda: with_superkmeans(array, size)
    times, results = race(calls | peers | others, rounds=1 if array.size * size > 10**8 else 3)
    costs = {name: cost(array, results[name]) for name in ("ours", *peers, *others)}
    best, ours = min(costs[name] for name in peers), times["ours"]
    counters = {f"x_{name}": times[name] / ours for name in peers | others}
    counters |= {f"cost%_{name}": 100 * (value / best - 1) for name, value in costs.items()}
    counters |= {f"{name}_time": times[name] / ours for name in ("kmedian", "kcenter")}
    return ours, counters | {"target": 3 if device == "cuda" else 2}


def register_all(folder):
    cases = {
        f"{k}_{n}x{d}/{size}": (functools.partial(synthetic, k, n, d), size)
        for k, n, d, size in CASES
    }
    if "mnist" in (real := real_sets(folder)):
        cases["mnist/256"] = real["mnist"], 256
    for name, (load, size) in cases.items():
        for device in DEVICES:
            register(f"kmeans/{name}/{device}", functools.partial(measure, load, size, device))
