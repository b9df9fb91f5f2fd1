"""Kernel coresets, and ``evaluate``."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.neighbors import KernelDensity

import rbfcs
from cases import CASES, make
from rbfcs import _balanced, _progress, _search, reference

KERNELS, METHODS = ["gaussian", "laplacian"], ["balanced", "paper", "uniform"]


def errors(core, x, weights=None, queries=None):
    options = {name: core.settings[name] for name in ("kernel", "gamma")} | {"log": True}
    queries = x[:400] if queries is None else queries
    rough = reference.kernel_sum(core.points, queries, core.weights, **options)
    return np.abs(np.expm1(rough - reference.kernel_sum(x, queries, weights, **options)))


def on_host(place, core):
    arrays = (place.get(array) for array in (core.points, core.weights, core.indices))
    return rbfcs.Coreset(*arrays, core.source_rows, core.columns, core.settings)


def check_contract(core, x, size, weights=None):
    assert 0 < len(core) <= size and (np.diff(core.indices) > 0).all() and (core.weights > 0).all()
    np.testing.assert_array_equal(core.points, x[core.indices], strict=True)
    assert weights is None or (weights[core.indices] > 0).all()
    if core.settings["method"] != "paper":
        total = len(x) if weights is None else weights.sum()
        assert core.weights.sum(dtype=float) == pytest.approx(total, 1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_far_better_than_uniform(anywhere, rng, kernel, dtype):
    x, weights = rng.standard_t(6, (1200, 3)).astype(dtype), rng.integers(4, size=1200)
    core = on_host(
        anywhere, anywhere.call(rbfcs.coreset, x, 60, weights=weights, kernel=kernel, seed=0)
    )
    check_contract(core, x, 60, weights)
    assert len(core) == 60 and core.weights.dtype == dtype
    uniform = rbfcs.coreset(x, 60, weights=weights, kernel=kernel, method="uniform", seed=0)
    check_contract(uniform, x, 60, weights)
    gain = np.median(errors(uniform, x, weights)) / np.median(errors(core, x, weights))
    assert gain > (20 if kernel == "gaussian" else 5)


def test_large_coresets_are_fitted_in_parts(place, rng):
    x = rng.normal(size=(1500 if place.emulated else 8000, 4)).astype("f")
    core = on_host(place, place.call(rbfcs.coreset, x, 700, seed=0))
    check_contract(core, x, 700)
    assert errors(core, x).max() < 2e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_hard_input(name, dtype):
    x = make(name, 700, dtype)
    core, uniform = (rbfcs.coreset(x, 100, method=m, seed=0) for m in ("balanced", "uniform"))
    check_contract(core, x, 100)
    assert np.median(errors(core, x)) <= np.median(errors(uniform, x)) + 1e-6


def test_a_harmful_fit_gives_way_to_a_uniform_sample(rng, monkeypatch):
    def harmful(design, targets, start, size, ridge):
        return np.array([design[:, : len(start)].sum(axis=0).argmax()]), start.sum(keepdims=True)

    monkeypatch.setattr(_balanced, "fit_and_prune", harmful)
    core = rbfcs.coreset(rng.normal(size=(3000, 3)), 100, gamma=3, seed=0)
    assert core.weights == pytest.approx(np.full(100, 30))


def test_random_shapes_and_scales():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        rows, columns, size = (int(2 ** rng.uniform(0, bits)) for bits in (10, 5, 9))
        x = (
            rng.standard_t(rng.uniform(1, 9), (rows, columns)) + 30 * rng.normal()
        ) * 10 ** rng.uniform(-25, 25)
        x = x[rng.integers(rows, size=rows)].astype(rng.choice(["f", "d"]))
        weights = rng.lognormal(0, rng.uniform(0, 8), rows) if seed % 3 == 0 else None
        options = {"weights": weights, "kernel": KERNELS[seed % 2], "seed": seed}
        gamma = rbfcs.coreset(x, 1, **options).settings["gamma"] * 10 ** rng.uniform(-8, 8)
        check_contract(rbfcs.coreset(x, size, gamma=gamma, **options), x, size, weights)


@pytest.mark.parametrize("kernel", KERNELS)
def test_median_heuristic(rng, kernel):
    power = 2 if kernel == "gaussian" else 1

    def width(x, **options):
        return rbfcs.coreset(x, 1, kernel=kernel, **options).settings["gamma"] ** (-1 / power)

    x, copies = rng.normal(size=(3000, 4)), rng.integers(1, 9, 30)
    assert width(x[:30]) == pytest.approx(np.quantile(pdist(x[:30]), 0.5, method="inverted_cdf"))
    assert width(x, seed=1) == width(x, seed=2) == pytest.approx(np.median(pdist(x)), 0.03)
    assert width(x * 1e100 + 1e103) == pytest.approx(1e100 * width(x))
    assert width(np.repeat(x[:30], copies, 0)) == pytest.approx(width(x[:30], weights=copies))
    assert width(np.eye(50_000, 1) * 7) == pytest.approx(7) and width(np.ones(9)) == 1


@pytest.mark.parametrize("method", METHODS)
def test_repeated_rows_take_one_place(place, rng, method):
    x = rng.integers(-2, 3, (2000, 2)) * rng.choice([-1.0, 1.0], (2000, 2))  # with both zeros
    core = on_host(place, place.call(rbfcs.coreset, x, 30, method=method))
    assert len(core) == 25 and errors(core, x).max() < 1e-12
    whole = on_host(place, place.call(rbfcs.coreset, x[:30], 30, method=method))
    np.testing.assert_array_equal(whole.points, x[:30])
    assert (whole.weights == 1).all()


@pytest.mark.parametrize("method", METHODS)
def test_containers_and_seeds(rng, method):
    images = rng.integers(256, size=(900, 2, 2), dtype="uint8")
    expected = rbfcs.coreset(images, 40, method=method, seed=3)
    check_contract(expected, images, 40)
    for same in (torch.from_numpy(images), np.asfortranarray(images), images.astype("f")):
        core = rbfcs.coreset(same, 40, method=method, seed=3)
        assert core.settings == expected.settings
        assert errors(core, images).mean() == pytest.approx(errors(expected, images).mean(), 0.5)
    batched = rbfcs.coreset(rbfcs.Batches(lambda: np.split(images, [7, 7, 500])), 40, method=method)
    check_contract(batched, images, 40)
    again, fresh = (rbfcs.coreset(images, 40, method=method, seed=seed) for seed in (3, None))
    np.testing.assert_array_equal(again.weights, expected.weights)
    assert again.indices.tolist() == expected.indices.tolist() != fresh.indices.tolist()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("method", ["balanced", "uniform"])
def test_eps_is_measured(rng, kernel, method):
    x = rng.normal(size=(2000, 3))
    core = rbfcs.coreset(x, eps=0.1, kernel=kernel, method=method, seed=0)
    worst = errors(core, x, queries=x).max()
    assert core.settings["guarantee"] == "measured" and len(core) < (
        200 if method == "balanced" else 2001
    )
    assert core.settings["error"] == pytest.approx(worst, abs=1e-9) and worst < 0.1


def test_eps_over_a_ball(place, rng):
    x, queries = rng.normal(size=(500, 2)), rng.uniform(-4, 4, (2000, 2)) + 1
    ball = {"radius": 4 * 2**0.5, "center": [1, 1]}
    core = place.call(rbfcs.coreset, x, eps=0.2, gamma=0.1, seed=0, **ball)
    assert rbfcs.evaluate(core, place.put(x)).max_relative < 0.2
    assert errors(on_host(place, core), x, queries=queries).max() < 0.2 and len(core) < 100


@pytest.mark.parametrize("kernel", KERNELS)
def test_eps_is_proved(rng, kernel):
    x = rng.uniform(-1, 1, (20_000, 2))
    core = rbfcs.coreset(x, eps=0.1, kernel=kernel, gamma=0.3, method="paper", seed=0)
    total = rbfcs.sensitivity_bounds(x, kernel=kernel, gamma=0.3).sum()
    draws = total * 100 * (4 * max(1, np.log(total)) + np.log(20))
    assert core.settings["guarantee"] == "proved" and 0.85 * draws < len(core) <= draws + 1
    assert errors(core, x).max() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_theorem_4_needs_every_row(method):
    assert len(rbfcs.coreset(np.arange(300) * 10.0, eps=0.3, gamma=1, method=method)) == 300


def test_evaluate(place, rng):
    x, weights = rng.standard_t(4, (600, 2)), rng.random(600)
    core = place.call(rbfcs.coreset, x, 20, weights=weights, seed=0)
    host, queries = on_host(place, core), rng.normal(size=(50, 2)) * 3
    given = place.call(rbfcs.evaluate, core, x, weights=weights, queries=queries)
    expected = errors(host, x, weights, queries)
    assert (given.max_relative, given.mean_relative) == pytest.approx(
        (expected.max(), expected.mean())
    )
    np.testing.assert_array_equal(given.worst_query, queries[expected.argmax()])

    own, expected = (
        place.call(rbfcs.evaluate, core, x, weights=weights, mmd=True),
        errors(host, x, weights, x),
    )
    assert (
        own.max_relative == pytest.approx(expected.max())
        and own.queries == 600
        and given.mmd is None
    )
    assert own.mean_relative == pytest.approx(np.average(expected, weights=weights))
    signed = weights - np.bincount(host.indices, host.weights, 600)
    gaps = reference.kernel_sum(x, x, signed, gamma=core.settings["gamma"])
    assert own.mmd == pytest.approx(np.sqrt(signed @ gaps), 1e-5) and np.abs(gaps).max() < own.mmd
    with pytest.raises(ValueError, match="built with weights"):
        rbfcs.evaluate(core, place.put(x))


def test_the_search_finds_the_worst_row(rng, monkeypatch):
    x = rng.standard_t(5, (30_000, 3)).astype("f")
    core = rbfcs.coreset(x, 100, seed=0)
    every = rbfcs.evaluate(core, x, queries=x)
    monkeypatch.setattr(_search, "_EXHAUSTIVE", 0)
    searched = rbfcs.evaluate(core, x)
    assert searched.queries < 13_000 and searched.max_relative > 0.9 * every.max_relative
    assert searched.mean_relative == pytest.approx(every.mean_relative, 0.2)


def test_densities(place, rng):
    x = rng.normal(size=(300, 3))
    core = place.call(rbfcs.coreset, x, 30, gamma=0.5, seed=0)
    host = on_host(place, core)
    model = KernelDensity(bandwidth=1).fit(host.points, sample_weight=host.weights)
    for queries in (x, place.put(x)):
        np.testing.assert_allclose(
            place.get(core.log_density(queries)), model.score_samples(x), 1e-9
        )
    grid = np.stack(np.meshgrid(*[np.arange(-12, 12, 0.1)] * 2), axis=2).reshape(-1, 2)
    plane = rbfcs.coreset(x[:, :2], 30, kernel="laplacian", gamma=2)
    assert np.exp(plane.log_density(grid)).sum() * 0.01 == pytest.approx(1, 1e-3)


def test_column_names_are_checked(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    core = rbfcs.coreset(frame, 10)
    assert core.columns == ("a", "b") and len(core.kernel_sum(frame.to_numpy())) == 50
    for call in (core.log_density, lambda x: rbfcs.evaluate(core, x)):
        with pytest.raises(ValueError, match="has the columns"):
            call(frame[["b", "a"]])


@pytest.mark.parametrize("terminal", [False, True])
def test_long_calls_show_progress_on_a_terminal(rng, monkeypatch, capsys, terminal):
    monkeypatch.setattr(_progress, "_PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal, raising=False)
    rbfcs.coreset(rng.normal(size=(300, 2)), 10)
    assert ("Fitting" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0.1}, "either size or eps"),
        ({"size": None}, "either size or eps"),
        ({"size": None, "eps": 0}, "eps must be positive"),
        ({"size": 0.5}, "size must be an integer"),
        ({"kernel": "rbf"}, "kernel must be"),
        *(({"gamma": bad}, "gamma must be") for bad in (0, -1, np.nan, "scale")),
        ({"center": 0}, "center needs a radius"),
        ({"x": np.append(np.arange(5000), np.nan), "gamma": 1}, "non-finite value, at row 5000"),
        ({"x": np.append(np.arange(5000), np.inf)}, "non-finite value, at row 5000"),
        ({"x": np.arange(9) * 1e200}, "gamma would be 1e-401"),
    ],
)
def test_bad_input(options, message, method):
    with pytest.raises((ValueError, TypeError), match=message):
        rbfcs.coreset(**{"x": np.arange(9), "size": 3, "method": method, **options})
