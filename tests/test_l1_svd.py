"""The lift, and Definition 2."""

import numpy as np
import pytest
import scipy.optimize

import rbfcs
from cases import make, skewed
from rbfcs import reference


@pytest.mark.parametrize("shape", [(1, 1), (257, 3), (100, 17), (33, 300)])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_lift(anywhere, rng, shape, dtype):
    x = rng.uniform(0, 255, shape).astype(dtype)
    rtol = 1e-14 if dtype == "float64" else 1e-7
    np.testing.assert_allclose(anywhere.run(rbfcs.lift, x), reference.lift(x), rtol)


def least_l1_direction(b, rng):
    """A local minimum of |b y|_1 on the unit sphere, by linear programs."""
    n, rank = b.shape
    y = rng.normal(size=rank)
    rules = np.block([[b, -np.eye(n)], [-b, -np.eye(n)]])
    for _ in range(3):
        cost, plane = np.pad(np.ones(n), (rank, 0)), [np.pad(y / np.linalg.norm(y), (0, n))]
        y = scipy.optimize.linprog(cost, rules, np.zeros(2 * n), plane, [1], (None, None)).x[:rank]
    return y


def most_l1_direction(b, rng):
    y = rng.normal(size=b.shape[1])
    for _ in range(30):
        y = np.sign(b @ y) @ b
    return y


def check_definition(a, weights, u, d, v, distortion, rng):
    np.testing.assert_allclose(v.T @ v, np.eye(len(d)), atol=1e-9)
    assert (np.diff(d) <= 0).all()
    assert (np.abs(u * d @ v.T - a) <= 1e-7 * np.abs(a).max(axis=0) + 1e-13).all()
    b = u * weights[:, None]
    # A row of u is the worst direction for a row that is alone in it.
    directions = [*rng.normal(size=(200, len(d))), *u[u.any(axis=1)], most_l1_direction(b, rng)]
    directions.append(least_l1_direction(b, rng))
    ratios = np.abs(b @ np.transpose(directions)).sum(axis=0) / np.linalg.norm(directions, axis=1)
    assert ratios.min() >= 1 - 1e-9 and ratios.max() <= distortion * (1 + 1e-9)
    assert distortion <= 1.01 * np.sqrt(len(d))


MATRICES = {
    "dense": lambda rng: skewed(rng, 200, 5),
    "wide": lambda rng: skewed(rng, 180, 131),
    "lifted": lambda rng: reference.lift(skewed(rng, 200, 3) * [1, 1e3, 1e-2]),
    "identity": lambda rng: np.eye(6),  # both bounds are met exactly
    "fewer rows than columns": lambda rng: rng.normal(size=(4, 9)),
    "rank deficient": lambda rng: make("duplicate_column", 200),
    "zero rows": lambda rng: make("mostly_repeats", 200),
    "one column": lambda rng: skewed(rng, 50, 1),
}


@pytest.mark.parametrize("name", MATRICES)
def test_definition_2(anywhere, rng, name):
    a = MATRICES[name](rng)
    weights = rng.uniform(0.1, 5, len(a))
    found, exact = anywhere.call(rbfcs.l1_svd, a, weights), reference.l1_svd(a, weights)
    u, d, v = map(anywhere.get, (found.u, found.d, found.v))
    check_definition(a, weights, u, d, v, found.distortion, rng)
    np.testing.assert_allclose(d, exact.d, 2e-2)


@pytest.mark.parametrize("name", MATRICES)
def test_the_reference_meets_definition_2(rng, name):
    a = MATRICES[name](rng)
    weights = rng.uniform(0.1, 5, len(a))
    check_definition(a, weights, *reference.l1_svd(a, weights), rng)


def test_many_rows(place, rng):
    a = skewed(rng, 20_000, 4).astype("float32")
    found = place.call(rbfcs.l1_svd, a)
    u, d, v = map(place.get, (found.u, found.d, found.v))
    assert u.dtype == d.dtype == v.dtype == np.float32
    np.testing.assert_allclose(d, reference.l1_svd(a).d, 2e-2)
    np.testing.assert_allclose(u * d @ v.T, a, atol=1e-4)


def test_a_zero_matrix_has_no_direction(place):
    found = place.call(rbfcs.l1_svd, np.zeros((5, 3)))
    assert (found.u.shape, found.d.shape, found.v.shape) == ((5, 0), (0,), (3, 0))
