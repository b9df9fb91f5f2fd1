"""The reference itself, against the definitions by brute force."""

import numpy as np
import pytest
import scipy.optimize

from cases import CASES, make, skewed
from rbfcs import reference


def test_lift_gives_squared_distances(rng):
    p, q = rng.normal(size=(9, 4)), rng.normal(size=4)
    np.testing.assert_allclose(reference.lift(p) @ [1, *q, q @ q], ((p - q) ** 2).sum(axis=1))


def test_scores_solve_the_lewis_equation(rng):
    x, w = skewed(rng, 200, 3), rng.uniform(0.1, 3, 200)
    tau = reference.sensitivities(x, w, tol=1e-10) - w / w.sum()
    b = reference.lift(x) * w[:, None]
    np.testing.assert_allclose(np.einsum("ij,jk,ik->i", b, np.linalg.inv(b.T / tau @ b), b), tau**2)


@pytest.mark.parametrize("norm", [1, 2])
def test_scores_bound_the_exact_l1_sensitivity(rng, norm):
    x = skewed(rng, 40, 2)
    a, (n, width) = reference.lift(x), (40, 4)
    # Maximise a_i . z subject to sum(t) <= 1 and -t <= a z <= t.
    rules = np.block([[a, -np.eye(n)], [-a, -np.eye(n)], [np.zeros(width), np.ones(n)]])
    limits = np.eye(2 * n + 1)[-1]
    exact = [
        -scipy.optimize.linprog(np.pad(-row, (0, n)), rules, limits, bounds=(None, None)).fun
        for row in a
    ]
    assert (reference.sensitivities(x, norm=norm) - 1 / n >= np.array(exact) * (1 - 1e-5)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_rank_is_the_true_one(name, dtype):
    scores = reference.sensitivities(make(name, 500, dtype))
    assert scores.sum() == pytest.approx(1 + CASES[name][1])


def test_coreset_is_unbiased(rng):
    x, w = skewed(rng, 60, 2), rng.uniform(0.1, 3, 60)
    totals = [reference.coreset(x, 30, weights=w, seed=seed)[1].sum() for seed in range(200)]
    assert abs(np.mean(totals) - w.sum()) < 4 * np.std(totals) / np.sqrt(200)
