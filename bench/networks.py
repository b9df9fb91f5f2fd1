"""RBF networks on coresets: excess test error, and the time to fit and to predict.

Excess error is the test MSE over that of the same network fitted on all the rows, minus 1.
"""

import functools
import time

import numpy as np
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import rbfcs
from data import real_tables
from harness import race, register


def split(path):
    """A standardised table's training rows and targets, and a random fifth to test on."""
    with np.load(path) as arrays:
        x, y = arrays["x"].astype("float64"), arrays["y"].astype("float64")
    x, tested = (x - x.mean(axis=0)) / x.std(axis=0), np.random.default_rng(0).random(len(x)) < 0.2
    return x[~tested], y[~tested], x[tested], y[tested]


class Network:
    """scikit-learn's k-means centres and ridge, at the median heuristic."""

    def __init__(self, path, centres=64, alpha=1e-3):
        self.x, self.y, tests, self.truth = split(path)
        self.gamma, self.alpha = rbfcs.coreset(self.x, 1).settings["gamma"], alpha
        self.centres = KMeans(centres, random_state=0).fit(self.x[:30_000]).cluster_centers_
        self.tests = rbf_kernel(tests, self.centres, self.gamma)
        self.best = self.error(self.x, self.y, None)

    def error(self, x, y, weights):
        model = Ridge(self.alpha).fit(rbf_kernel(x, self.centres, self.gamma), y, weights)
        return np.mean(np.square(model.predict(self.tests) - self.truth))

    def excess(self, method, size, seed):
        core = rbfcs.network_coreset(
            self.x, self.y, size, gamma=self.gamma, method=method, seed=seed
        )
        return self.error(core.points, core.targets, core.weights) / self.best - 1


def measure_excess(paths, seeds=3):
    start, counters, ratios = time.perf_counter(), {}, []
    for path in paths:
        network = Network(path)
        ours, uniform = (
            np.mean([abs(network.excess(method, 1000, seed)) for seed in range(seeds)])
            for method in ("balanced", "uniform")
        )
        counters |= {f"%_{path.stem}": 100 * ours, f"%_{path.stem}_uniform": 100 * uniform}
        ratios.append(uniform / ours)
    return time.perf_counter() - start, counters | {"x_uniform": gmean(ratios), "target": 30}


def measure_auto(path):
    x, y, tests, truth = split(path)
    models = [rbfcs.RBFRegressor(coreset_size=size, random_state=0) for size in ("auto", None)]
    times, _ = race({size: functools.partial(models[size].fit, x, y) for size in (0, 1)}, rounds=1)
    auto, whole = (np.mean(np.square(model.predict(tests) - truth)) for model in models)
    counters = {"excess%": 100 * (auto / whole - 1), "target": 1, "rows": models[0].coreset_size_}
    return times[0], counters | {"x_all_rows": times[1] / times[0]}


def smooth_table(rows, columns, dtype):
    rng = np.random.default_rng(rows)
    x = rng.standard_normal((rows + 100_000, columns)).astype(dtype)
    y = np.sin(2 * x[:, 0]) * x[:, 1] + np.abs(x[:, 2] + x[:, 3]) + rng.normal(0, 0.3, len(x))
    return x[:rows], y[:rows], x[rows:], y[rows:]


def measure_fit(rows, centres=512):
    """The peers are given the width and ridge that our own fit searches for."""
    x, y, tests, truth = smooth_table(rows, 8, "float32")
    found = rbfcs.RBFRegressor(centres, random_state=0).fit(x, y)
    gamma, alpha = found.gamma_, found.alpha_

    def with_sklearn():
        own = KMeans(centres, random_state=0).fit(x).cluster_centers_.astype("float64")
        model = Ridge(alpha, copy_X=False).fit(rbf_kernel(x, own, gamma), y)
        return lambda rows: model.predict(rbf_kernel(rows, own, gamma))

    def with_nystroem():
        features = Nystroem(gamma=gamma, n_components=centres, random_state=0)
        return make_pipeline(features, Ridge(alpha, copy_X=False)).fit(x, y).predict

    def with_ours(size):
        return rbfcs.RBFRegressor(centres, coreset_size=size, random_state=0).fit(x, y).predict

    calls = {"ours": lambda: with_ours("auto"), "all_rows": lambda: with_ours(None)}
    times, results = race(calls | {"sklearn": with_sklearn, "nystroem": with_nystroem}, rounds=1)
    errors = {name: np.mean(np.square(predict(tests) - truth)) for name, predict in results.items()}
    counters = {f"x_{name}": seconds / times["ours"] for name, seconds in times.items()}
    counters |= {f"err%_over_{name}": 100 * (errors["ours"] / e - 1) for name, e in errors.items()}
    return times["ours"], {name: value for name, value in counters.items() if "ours" not in name}


def measure_predict(columns, dtype):
    x, y, tests, _ = smooth_table(20_000, columns, dtype)
    model = rbfcs.RBFRegressor(512, random_state=0).fit(x, y)
    centres, weights = model.centers_.astype(dtype), model.coef_.astype(dtype)
    times, _ = race(
        {
            "ours": lambda: model.predict(tests),
            "sklearn": lambda: rbf_kernel(tests, centres, model.gamma_) @ weights,
        }
    )
    return times["ours"], {"x_sklearn": times["sklearn"] / times["ours"], "target": 15}


def register_all(folder):
    if paths := [folder / f"{name}.npz" for name in real_tables(folder)]:
        register("network_excess", functools.partial(measure_excess, paths))
    for path in paths:
        register(f"network_auto/{path.stem}", functools.partial(measure_auto, path))
    register("network_fit/1000000", functools.partial(measure_fit, 10**6))
    for columns in (4, 16):
        for dtype in ("float32", "float64"):
            register(
                f"network_predict/{columns}/{dtype}",
                functools.partial(measure_predict, columns, dtype),
            )
