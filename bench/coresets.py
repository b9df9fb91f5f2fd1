"""Kernel coresets beside a uniform sample and Compress++: error, build time, anomalies and eps.

An error is the 99th percentile of the relative error of the kernel sum over the queries.
"""

import functools
import itertools
import math
import time

import numpy as np
from scipy.stats import gmean

import rbfcs
from baselines import compress
from data import real_sets, real_tables, standardised, synthetic
from harness import DEVICES, place, race, register

OTHERS = {  # that the method's constants were not chosen on
    "normal": lambda: synthetic("normal", 65_536, 5),
    "heavy": lambda: synthetic("heavy", 65_536, 6),
    "clusters": lambda: synthetic("embedding", 65_536, 12),
    "cube": lambda: np.random.default_rng(0).random((65_536, 3)),
}


class Case:
    """Queries are rows, and the same rows moved by half a kernel width."""

    def __init__(self, x, kernel, multiple, queries=3000):
        self.x, rng = x.reshape(len(x), -1), np.random.default_rng(1)
        median = rbfcs.coreset(x, 1, kernel=kernel, method="uniform").settings["gamma"]
        self.options = {"kernel": kernel, "gamma": multiple * median}
        width = (multiple * median) ** (-0.5 if kernel == "gaussian" else -1)
        rows = self.x[rng.choice(len(x), queries, replace=False)].astype("float32")
        steps = rng.standard_normal(rows.shape, "float32")
        steps *= width / 2 / np.linalg.norm(steps, axis=1, keepdims=True)
        self.queries = np.vstack([rows, rows + steps])
        self.exact = rbfcs.kernel_sum(self.x, self.queries, **self.options, log=True)

    def error(self, indices, weights=None):
        if weights is None:
            weights = np.full(len(indices), len(self.x) / len(indices))
        found = rbfcs.kernel_sum(self.x[indices], self.queries, weights, **self.options, log=True)
        return np.quantile(np.abs(np.expm1(found - self.exact)).reshape(2, -1), 0.99, axis=1)

    def ours(self, size, seeds=1):
        cores = (rbfcs.coreset(self.x, size, seed=seed, **self.options) for seed in range(seeds))
        return gmean([self.error(core.indices, core.weights) for core in cores])

    def uniform(self, size, seeds=3):
        draws = (np.random.default_rng(seed).permutation(len(self.x)) for seed in range(seeds))
        return gmean([self.error(draw[:size]) for draw in draws])


def measure_quality(tables, kernel, against_compress):
    """Geometric means over the tables, both sizes and both widths, of how many times lower."""
    start, ratios = time.perf_counter(), []
    for load, rows, multiple in itertools.product(tables.values(), (16_384, 65_536), (1, 4)):
        if len(x := standardised(load, rows)) < rows:
            continue
        case, size = Case(x, kernel, multiple), math.isqrt(rows)
        peer = (
            case.error(compress(x, case.options["gamma"]))
            if against_compress
            else case.uniform(size)
        )
        ratios.append(peer / case.ours(size, seeds=2))
    at_rows, off_rows = gmean(ratios)
    target = 20 if against_compress else 50 if kernel == "gaussian" else 25
    counters = {"x_at_rows": at_rows, "x_off_rows": off_rows, "x_least": np.min(ratios)}
    return time.perf_counter() - start, counters | {"target": target}


def measure_single(load, multiple, size):
    case, start = Case(load(), "gaussian", multiple, 1000), time.perf_counter()
    ours = case.ours(size)
    seconds = time.perf_counter() - start
    at_rows, off_rows = case.uniform(size, 1 if size > 1000 else 3) / ours
    return seconds, {"x_at_rows": at_rows, "x_off_rows": off_rows, "target": 1}


def measure_build(rows, size, device):
    array = synthetic("heavy", rows, 8)
    x, calls = place(array, device), {}
    calls["ours"] = lambda: rbfcs.coreset(x, size, gamma=0.05)
    if (rows, size) == (65_536, 256):
        calls["compress"] = lambda: compress(array, 0.05)
    times, _ = race(calls, rounds=1)
    ratios = (
        {"x_compress": times["compress"] / times["ours"], "target": 20} if len(calls) > 1 else {}
    )
    return times["ours"], ratios


def measure_anomalies(load):
    x, start = standardised(load), time.perf_counter()
    core = rbfcs.coreset(x, 1000, seed=0)
    found, count = core.log_density(x), len(x) // 1000
    seconds = time.perf_counter() - start
    # A tenth of the rows is a hundred times the share sought, which no error here comes near.
    low = np.argsort(found)[: len(x) // 10]
    exact = rbfcs.kernel_sum(x, x[low], gamma=core.settings["gamma"])
    return seconds, {
        "%_found": 100 * np.mean(exact[:count] <= np.sort(exact)[count - 1]),
        "target": 95,
    }


def measure_eps(load, seeds=20, eps=0.05):
    """On every row, of which the build's search saw under a fifth."""
    x, start = standardised(load, 65_536), time.perf_counter()
    cores = [rbfcs.coreset(x, eps=eps, seed=seed) for seed in range(seeds)]
    seconds = (time.perf_counter() - start) / seeds
    exact = rbfcs.kernel_sum(x, x, gamma=cores[0].settings["gamma"])
    held = sum(np.abs(core.kernel_sum(x) / exact - 1).max() <= eps for core in cores)
    return seconds, {"held": held, "target": 19, "size": np.median([len(core) for core in cores])}


def register_all(folder):
    partial, tables = functools.partial, real_tables(folder)
    for (name, sets), kernel in itertools.product(
        {"real": tables, "other": OTHERS}.items(), ("gaussian", "laplacian")
    ):
        if sets:
            register(
                f"coreset_error/{name}/{kernel}", partial(measure_quality, sets, kernel, False)
            )
    if tables:
        register("coreset_compress/real", partial(measure_quality, tables, "gaussian", True))
    hard = {name: partial(standardised, load, 65_536) for name, load in (tables | OTHERS).items()}
    hard |= {name: load for name, load in real_sets(folder).items() if name == "mnist"}
    for (name, load), multiple, size in itertools.product(
        hard.items(), (1, 20, 200), (10, 500, 20_000)
    ):
        register(
            f"coreset_single/{name}/{multiple}/{size}",
            partial(measure_single, load, multiple, size),
        )
    sizes = [(10**4, 100), (65_536, 256), (10**5, 100), (10**5, 1000), (10**5, 10**4)]
    for (rows, size), device in itertools.product([*sizes, (10**6, 1000), (10**7, 1000)], DEVICES):
        register(
            f"coreset_build/{rows}/{size}/{device}", partial(measure_build, rows, size, device)
        )
    for name, load in tables.items():
        register(f"anomalies/{name}", partial(measure_anomalies, load))
    for name, load in (tables | OTHERS).items():
        register(f"coreset_eps/{name}", partial(measure_eps, load))
