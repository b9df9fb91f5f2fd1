"""Seeded data that is hard in one way each, with the rank of its lift."""

import numpy as np

CASES = {}


def case(rank):
    def register(make):
        CASES[make.__name__] = (make, rank)
        return make

    return register


def make(name, rows, dtype="float64"):
    return CASES[name][0](np.random.default_rng(7), rows).astype(dtype)


def skewed(rng, rows, columns):
    return rng.standard_t(4, (rows, columns)) * rng.uniform(0.5, 2, columns) + 3


def assert_scores(found, expected, tol=1e-2):
    np.testing.assert_allclose(found, expected, rtol=tol, atol=0)


@case(7)
def heavy_tails(rng, n):
    return rng.standard_cauchy((n, 5))


@case(4)
def map_coordinates(rng, n):
    return rng.normal([37.77, -122.42], 0.01, (n, 2))


@case(6)
def far_from_origin(rng, n):
    return rng.normal(1e4, 1, (n, 4))


@case(4)
def timestamps(rng, n):
    start = rng.integers(1_700_000_000, 1_730_000_000, n)
    return np.column_stack([start, start + rng.integers(1, 3600, n)])


@case(6)
def one_sentinel(rng, n):
    x = rng.normal(size=(n, 4))
    x[n // 3, 2] = 1e9
    return x


@case(6)
def many_sentinels(rng, n):
    return np.where(rng.random((n, 4)) < 0.02, 1e9, rng.normal(size=(n, 4)))


@case(5)
def constant_column(rng, n):
    return np.column_stack([rng.normal(size=(n, 3)), np.full(n, 0.1)])


@case(5)
def duplicate_column(rng, n):
    return rng.normal(size=(n, 3))[:, [0, 1, 0, 2]]


@case(5)
def summed_column(rng, n):
    x = rng.normal(size=(n, 3))
    return np.column_stack([x, x @ [0.3, 1.7, -1]])


@case(7)
def one_hot_and_numbers(rng, n):
    return np.column_stack([np.eye(4)[rng.integers(4, size=n)], rng.normal(size=(n, 2))])


@case(5)
def one_hot(rng, n):
    return np.eye(5)[rng.integers(5, size=n)]


@case(25)
def unit_norm(rng, n):
    x = rng.normal(0.3, 1, (n, 24))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


@case(6)
def lone_pixel(rng, n):
    x = rng.integers(256, size=(n, 5)) * [1, 1, 1, 0, 0]
    x[n // 2, 3] = 1
    return x


@case(5)
def tiny_column(rng, n):
    return rng.normal(size=(n, 3)) * [1, 1e-6, 1]


@case(5)
def mostly_repeats(rng, n):
    return rng.normal(size=(n, 3)) * (rng.random((n, 1)) < 0.05)


@case(5)
def distant_clusters(rng, n):
    return rng.normal(size=(n, 3)) + 1e3 * (np.arange(n) < n // 50)[:, None]


@case(1)
def identical_rows(rng, n):
    return np.tile(rng.normal(size=3), (n, 1))


@case(5)
def huge(rng, n):
    return rng.normal(size=(n, 3)) * 1e30


@case(5)
def minute(rng, n):
    return rng.normal(size=(n, 3)) * 1e-30
