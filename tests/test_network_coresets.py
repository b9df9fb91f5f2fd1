"""``network_coreset`` and ``signed_coreset``."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import rbfcs
from rbfcs import reference
from rbfcs._networks import _coresets

KERNELS = ["gaussian", "laplacian"]


def table(rng, rows=6000):
    x = rng.standard_t(8, (rows, 3))
    y = np.column_stack([np.sin(2 * x[:, 0]) + x[:, 1], np.abs(x[:, 2])])
    return x, y + rng.normal(0, 0.3, y.shape), rng.integers(4, size=rows)


def hidden(x, centres, kernel):
    values = np.exp(-0.3 * cdist(x, centres) ** (2 if kernel == "gaussian" else 1))
    return np.column_stack([values, np.ones(len(x))])


@pytest.mark.parametrize("pilot", [None, 4000])
@pytest.mark.parametrize("kernel", KERNELS)
def test_networks_fit_as_on_all_the_rows(place, rng, kernel, pilot, monkeypatch):
    if pilot:
        monkeypatch.setattr(_coresets, "_PILOT", pilot)
        monkeypatch.setattr(_coresets, "_PILOT_A_ROW", 1)
    x, y, weights = table(rng)
    options = {"weights": weights, "kernel": kernel, "gamma": 0.3, "seed": 0}
    centres, excess = x[:25] + 0.1, {}
    whole = hidden(x, centres, kernel)

    def loss(indices, masses):
        root = np.sqrt(masses)[:, None]
        fitted = np.linalg.lstsq(whole[indices] * root, y[indices] * root)[0]
        return weights @ np.square(whole @ fitted - y).sum(axis=1)

    for method in ("uniform", "paper", "balanced"):
        core = place.call(rbfcs.network_coreset, x, y, 400, method=method, **options)
        indices, masses = place.get(core.indices), place.get(core.weights)
        assert len(core) <= 400 and (np.diff(indices) > 0).all() and (masses > 0).all()
        np.testing.assert_array_equal(place.get(core.points), x[indices])
        np.testing.assert_array_equal(place.get(core.targets), y[indices])
        excess[method] = loss(indices, masses) / loss(slice(None), weights) - 1
    assert masses.sum() == pytest.approx(weights.sum()) and weights[indices].all()
    assert excess["balanced"] < min(0.04, excess["uniform"] / 5)
    losses = np.square(whole @ rng.normal(size=(26, 1)) - y).sum(axis=1)  # of an unfitted network
    assert masses @ losses[indices] == pytest.approx(weights @ losses, 0.1 if pilot else 0.02)


def test_random_shapes_and_targets():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows, columns, size = (int(2 ** rng.uniform(0, bits)) for bits in (10, 4, 8))
        x = rng.standard_t(2, (rows, columns))[rng.integers(rows, size=rows)] * 10 ** rng.uniform(
            -20, 20
        )
        y = [np.zeros(rows), np.full(rows, 1e30), rng.random(rows) < 0.02, x][seed % 4]
        core = rbfcs.network_coreset(
            x.astype("fd"[seed % 2]), y, size, kernel=KERNELS[seed % 3 % 2], seed=seed
        )
        assert len(core) == min(size, rows) and (core.weights > 0).all()
        assert core.weights.sum() == pytest.approx(rows, 1e-5)
        np.testing.assert_array_equal(core.targets, y[core.indices], strict=True)


def test_targets_are_saved_and_follow_the_data(rng, tmp_path):
    x, y, _ = table(rng, 200)
    core = rbfcs.network_coreset(torch.from_numpy(x), y.tolist(), 20)
    core.save(tmp_path / "core.npz")
    assert rbfcs.Coreset.load(tmp_path / "core.npz", device="cpu").targets.equal(core.targets)
    assert isinstance(rbfcs.network_coreset(x, torch.from_numpy(y), 20).targets, np.ndarray)


@pytest.mark.parametrize("method", ["balanced", "paper"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_theorem_8(place, rng, kernel, method):
    x, y, weights = table(rng)
    x, y, options = np.tanh(x), y[:, 0], {"kernel": kernel, "gamma": 0.2}
    core = place.call(
        rbfcs.signed_coreset, x, y, eps=0.2, weights=weights, method=method, seed=0, **options
    )
    points, masses, indices = map(place.get, (core.points, core.weights, core.indices))
    assert (np.sign(masses) == np.sign(y[indices])).all() and len(core) < 1500
    for _ in range(20):
        centres, alpha = x[rng.integers(len(x), size=8)], rng.normal(size=8)
        exact, sizes = (
            reference.kernel_sum(x, centres, weights * own, **options) for own in (y, abs(y))
        )
        rough = reference.kernel_sum(points, centres, masses, **options)
        assert abs(alpha @ (rough - exact)) <= 0.2 * abs(alpha) @ sizes
    np.testing.assert_allclose(place.get(core.kernel_sum(centres)), rough, 1e-9)


def test_signs_share_the_size(rng):
    x = rng.normal(size=(500, 2))
    for y, negatives in ((x[:, 0], 15), (-np.ones(500), 30), (np.arange(500) - 3, 3)):
        core = rbfcs.signed_coreset(x, y, 30)
        assert len(core) == 30 and (core.weights < 0).sum() == negatives
        assert core.weights.sum() == pytest.approx(y.sum())
    for call in (core.log_density, lambda x: rbfcs.evaluate(core, x)):
        with pytest.raises(ValueError, match="signed coreset"):
            call(x)


@pytest.mark.parametrize("build", [rbfcs.network_coreset, rbfcs.signed_coreset])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, np.nan, 2], "y has 1 non-finite value, at row 1"),
        ([1, 2], "y must have shape"),
        (list("abc"), "text"),
    ],
)
def test_bad_targets(build, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build(np.eye(3), y, 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0, 0, 0], "0 at every row"), ([1, -1, 1], "at least 2"), (np.eye(3), "one column")],
)
def test_bad_signed_targets(y, message):
    with pytest.raises(ValueError, match=message):
        rbfcs.signed_coreset(np.eye(3), y, 1)
