"""``sensitivity_bounds`` against the true sensitivities, and against the lemmas as printed."""

import numpy as np
import pytest

import rbfcs
from rbfcs import reference


@pytest.mark.parametrize("rows", [60, 1500])
@pytest.mark.parametrize("strength", [1, 10, 3000])
def test_gaussian(place, rng, rows, strength):
    if place.emulated and (rows, strength) != (60, 10):
        pytest.skip("too slow to emulate")
    x, weights = rng.standard_t(5, (rows, 3)) + 1e4, rng.lognormal(0, 1, rows)
    gamma = strength / np.square(x - np.average(x, 0, weights)).sum(1).max()
    bounds = place.run(rbfcs.sensitivity_bounds, x, weights, gamma=gamma)
    some = rbfcs.AliasTable(bounds).draw(40, seed=0)
    some = np.append(some, np.arange(20))
    shares = reference.true_sensitivities(x, weights, gamma=gamma, rows=some) / bounds[some]
    assert shares.max() <= 1 and bounds.max() <= 1 and shares[:40].mean() > 0.5


@pytest.mark.parametrize("gamma", [0.3, 3, 300])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_laplacian(place, rng, gamma, dtype):
    x, weights = rng.standard_t(3, (900, 4)).astype(dtype), rng.integers(4, size=900)
    options = {"kernel": "laplacian", "gamma": gamma}
    bounds = place.run(rbfcs.sensitivity_bounds, x, weights, **options)
    used = np.flatnonzero(weights)
    exact = reference.true_sensitivities(x, weights, **options, rows=used)
    assert bounds.dtype == dtype and not bounds[weights == 0].any()
    assert (bounds[used] >= exact).all() and bounds.sum() < 1.3 * exact.sum()


@pytest.mark.parametrize("method", ["tight", "paper"])
@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
def test_no_query_beats_a_bound(kernel, method):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        unit, columns = 10 ** rng.uniform(-20, 20), rng.integers(1, 6)
        x = rng.normal(size=(rng.integers(1, 1300), columns)) * 0.2
        center, radius = rng.normal(size=columns) * 0.2, rng.uniform(0.1, 3)
        steps = rng.normal(size=(300, columns))
        steps *= (
            radius * rng.choice([1, 0.5, 0.1], (300, 1)) / np.linalg.norm(steps, axis=1)[:, None]
        )
        power = 2 if kernel == "gaussian" else 1
        terms = np.exp(-(np.linalg.norm(x[:, None] - center - steps, axis=2) ** power))
        ball = {"center": center * unit, "radius": radius * unit}
        bounds = rbfcs.sensitivity_bounds(
            x * unit, kernel=kernel, gamma=unit**-power, method=method, **ball
        )
        assert (bounds >= (terms / terms.sum(axis=0)).max(axis=1)).all(), seed


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
def test_lemmas_as_printed(rng, kernel):
    x, w = rng.normal(size=(20_000, 2)) * 0.1, rng.uniform(1, 2, 20_000)
    q = reference.lift(x)
    growth = 3 * np.linalg.norm(q, axis=1) ** (1 if kernel == "gaussian" else 0.5)
    u = w / (factor := np.exp(growth) * (1 + growth))
    if kernel == "gaussian":
        expected = factor * (u / u.sum() + u * np.abs(reference.l1_svd(q, u).u).sum(axis=1))
    else:
        expected = factor * (
            u / u.sum() + u * np.abs(reference.l1_svd(q, u**2).u).sum(axis=1) ** 0.5
        )
        expected += np.exp(np.linalg.norm(x, axis=1) + growth.max() / 3) * w / w.sum()
    ball = {"center": [0, 0], "radius": 0.5}
    found = rbfcs.sensitivity_bounds(x, w, kernel=kernel, gamma=1, method="paper", **ball)
    np.testing.assert_allclose(found, np.minimum(expected, 1), 1e-3)
    assert found.min() < 1
    assert (rbfcs.sensitivity_bounds(x * 1e3, kernel=kernel, gamma=1, method="paper") == 1).all()


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
def test_theorem_4_and_identical_rows(kernel):
    apart = np.arange(200) * np.log(200)
    assert rbfcs.sensitivity_bounds(apart, kernel=kernel, gamma=1).min() >= 0.5
    np.testing.assert_allclose(
        rbfcs.sensitivity_bounds(np.ones((50, 2)), kernel=kernel), 0.02, 1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": -1}, "radius must be positive"),
        ({"center": [0, 0, 0]}, "center must be 2 finite numbers"),
        ({"method": "exact"}, "method must be"),
        ({"x": [[1, np.nan], [0, 0]]}, "non-finite"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        rbfcs.sensitivity_bounds(**{"x": np.eye(2), **options})
