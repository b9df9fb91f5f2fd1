"""The papers' claims that no test of a feature checks. docs/claims.md lists them all."""

import numpy as np
import pytest

import rbfcs


def in_ball(rng, count, columns, radius):
    points = rng.normal(size=(count, columns + 2))
    return radius * (points / np.linalg.norm(points, axis=1, keepdims=True))[:, :columns]


@pytest.mark.parametrize("columns", [2, 7])
def test_lemma_3_with_its_weights(rng, columns):
    a, weights = rng.standard_t(3, (400, columns)), rng.uniform(0.1, 10, 400)
    bounds = weights * np.abs(rbfcs.l1_svd(a, weights, tol=1e-4).u).sum(axis=1)
    terms = weights[:, None] * np.abs(a @ np.hstack([a.T, rng.normal(size=(columns, 2000))]))
    assert ((terms / terms.sum(axis=0)).max(axis=1) <= bounds).all()
    assert bounds.sum() <= columns**1.5 * 1.001


@pytest.mark.parametrize("radius", [0.1, 1, 5])
def test_claim_5(rng, radius):
    products = np.abs(in_ball(rng, 200, 2, 1) @ in_ball(rng, 200, 2, radius).T)
    assert ((1 + products) / (np.exp(radius) * (1 + radius)) <= np.exp(-products)).all()
    assert (np.exp(-products) <= 1 + products).all()


def test_the_bounds_on_beta(rng):
    x, centres, alpha = rng.normal(size=(300, 3)), rng.normal(size=(8, 3)), rng.normal(size=8)
    squares = alpha**2 @ rbfcs.kernel_sum(x, centres, gamma=2)
    signed, positive = (
        np.square(rbfcs.kernel_sum(centres, x, a, gamma=1)).sum() for a in (alpha, abs(alpha))
    )
    assert signed <= positive and squares <= positive <= len(centres) * squares
