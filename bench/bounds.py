"""The total of ``sensitivity_bounds`` over the true total, which a sample of the rows estimates."""

import functools
import itertools
import time

import numpy as np

import rbfcs
from data import real_tables, standardised
from harness import register


def uniform_ball(rows=16_384, columns=8):
    points = np.random.default_rng(0).standard_normal((rows, columns + 2))
    return (points / np.linalg.norm(points, axis=1, keepdims=True))[:, :columns]


def measure(load, kernel, strength):
    """``strength`` is ``gamma R²`` for the Gaussian, and otherwise in median heuristics."""
    x = standardised(load, 65_536)
    gamma = strength / np.square(x - x.mean(axis=0)).sum(axis=1).max()
    if kernel == "laplacian":
        gamma = strength * rbfcs.coreset(x, 1, kernel=kernel, method="uniform").settings["gamma"]
    start = time.perf_counter()
    bounds = rbfcs.sensitivity_bounds(x, kernel=kernel, gamma=gamma).astype("float64")
    seconds = time.perf_counter() - start
    rows = rbfcs.AliasTable(bounds).draw(60, seed=0)
    shares = (
        rbfcs.reference.true_sensitivities(x, kernel=kernel, gamma=gamma, rows=rows) / bounds[rows]
    )
    target = 2 if kernel == "gaussian" else 1.3
    return seconds, {"over_exact": 1 / shares.mean(), "least": 1 / shares.max(), "target": target}


def register_all(folder):
    settings = [("gaussian", 1), ("gaussian", 10), ("laplacian", 1), ("laplacian", 4)]
    tables = real_tables(folder) | {"ball": uniform_ball}
    for (name, load), (kernel, strength) in itertools.product(tables.items(), settings):
        register(
            f"bounds/{name}/{kernel}/{strength}", functools.partial(measure, load, kernel, strength)
        )
