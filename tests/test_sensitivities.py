"""Scores on every back end, against the reference."""

import functools

import numpy as np
import pytest
from sklearn.datasets import load_digits

import rbfcs
from cases import CASES, assert_scores, make, skewed
from rbfcs import reference


@functools.cache
def expected(name, rows, dtype):
    return reference.sensitivities(make(name, rows, dtype), tol=1e-4)


@pytest.mark.parametrize("columns", [1, 2, 3, 5, 10, 11, 18, 19, 26, 34, 35, 67, 128, 129, 150])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_width(anywhere, rng, columns, dtype):
    x = skewed(rng, 301 + 2 * columns, columns).astype(dtype)
    scores = anywhere.run(rbfcs.sensitivities, x)
    assert scores.dtype == dtype
    assert_scores(scores, reference.sensitivities(x, tol=1e-4))


@pytest.mark.parametrize("rows", [1, 2, 5, 23, 24, 25, 95, 96, 97, 127, 128, 129, 1025, 2100])
def test_ragged_row_counts(anywhere, rng, rows):
    for columns in (3, 40):
        x = skewed(rng, rows, columns).astype("float32")
        assert_scores(anywhere.run(rbfcs.sensitivities, x), reference.sensitivities(x, tol=1e-4))


@pytest.mark.parametrize("rows", [700, 20_000])  # without and with a warm start
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_hard_input(anywhere, name, dtype, rows):
    scores = anywhere.run(rbfcs.sensitivities, make(name, rows, dtype))
    assert_scores(scores, expected(name, rows, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_hard_columns_in_wide_rows(rng, name, dtype):
    hard = make(name, 900)
    x = np.column_stack([hard, rng.normal(size=(900, 135)) * np.median(hard.std(axis=0))])
    x = x.astype(dtype)
    assert_scores(rbfcs.sensitivities(x), reference.sensitivities(x, tol=1e-4))


def test_real_images(anywhere):
    images = load_digits().images.astype("uint8")
    assert_scores(anywhere.run(rbfcs.sensitivities, images), reference.sensitivities(images))


@pytest.mark.parametrize("columns", [6, 140])
@pytest.mark.parametrize("tol", [0.3, 1e-1, 1e-3, 1e-6, 1e-9])
def test_tol_bounds_the_error(place, rng, columns, tol):
    x = skewed(rng, 400, columns)
    scores = place.run(rbfcs.sensitivities, x, tol=tol)
    assert_scores(scores, reference.sensitivities(x, tol=1e-11), tol)


@pytest.mark.parametrize("columns", [4, 40, 140])
@pytest.mark.parametrize("norm", [1, 2])
def test_weights_and_groups(anywhere, rng, columns, norm):
    x = skewed(rng, 800, columns)
    weights = rng.lognormal(0, 2, 800) * (rng.random(800) > 0.1)
    groups = rng.choice([-3, 5, 9, 11], 800, p=[0.6, 0.37, 0.025, 0.005])
    options = {"norm": norm, "groups": groups}
    # The paper's basis turns with the smallest change where two singular values are close.
    scores = anywhere.run(
        rbfcs.sensitivities, x, weights, tol=1e-2 if norm == 2 else 1e-5, **options
    )
    assert_scores(scores, reference.sensitivities(x, weights, **options))


def test_large_groups_with_weights(anywhere, rng):
    x, weights = skewed(rng, 30_000, 3).astype("float32"), rng.uniform(0, 2, 30_000)
    groups = rng.integers(2, size=30_000)
    scores = anywhere.run(rbfcs.sensitivities, x, weights, groups=groups)
    assert_scores(scores, reference.sensitivities(x, weights, groups=groups))


def test_many_small_groups(rng):
    x, groups = skewed(rng, 3000, 100), rng.integers(400, size=3000)
    sizes = np.bincount(groups)[groups]
    assert_scores(rbfcs.sensitivities(x, groups=groups), 1 + 1 / sizes)


def test_labels_of_any_type(rng):
    x, codes = skewed(rng, 200, 2), rng.integers(3, size=200)
    scores = rbfcs.sensitivities(x, groups=codes)
    for labels in (np.array(["a", "b", "c"])[codes], codes / 2, codes * 10**15, list(codes)):
        np.testing.assert_array_equal(rbfcs.sensitivities(x, groups=labels), scores)


@pytest.mark.parametrize("name", CASES)
def test_paper_scores_on_hard_input(name):
    x = make(name, 700)
    scores = rbfcs.sensitivities(x, norm=1, tol=1e-3)
    lewis, rank = expected(name, 700, "float64"), CASES[name][1]
    assert (scores >= 0.99 * lewis).all() and (scores <= 1.01 * np.sqrt(rank) * lewis).all()
    if name not in ("one_hot", "huge", "minute"):
        assert_scores(scores, reference.sensitivities(x, norm=1))


@pytest.mark.parametrize("shape", [(500, 20), (300, 1200), (40, 17_000)])
def test_components(place, rng, shape):
    if place.emulated and shape[1] > 2000:
        pytest.skip("too slow to emulate")
    x = (skewed(rng, *shape) / np.arange(1, shape[1] + 1) + 50).astype("float32")
    weights, groups = rng.uniform(0.5, 2, shape[0]), rng.integers(2, size=shape[0])
    scores = place.run(rbfcs.sensitivities, x, weights, components=4, groups=groups)
    assert_scores(scores, reference.sensitivities(x, weights, components=4, groups=groups))


@pytest.mark.parametrize("name", ["one_sentinel", "tiny_column", "summed_column", "huge", "minute"])
@pytest.mark.parametrize("components", [2, 3, 50])
def test_components_of_hard_input(name, components):
    x = make(name, 700)
    scores = rbfcs.sensitivities(x, components=components)
    assert_scores(scores, reference.sensitivities(x, components=components))


def test_random_shapes_and_scales():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        rows, columns = int(2 ** rng.uniform(0, 11)), int(2 ** rng.uniform(0, 5))
        x = rng.standard_t(rng.uniform(1, 9), (rows, columns)) * 10 ** rng.uniform(-2, 2, columns)
        x = ((x + rng.normal() * 30) * 10 ** rng.uniform(-20, 20))[rng.integers(rows, size=rows)]
        weights = rng.lognormal(0, 3, rows) if seed % 2 else None
        expected = reference.sensitivities(x, weights, tol=1e-4)
        np.testing.assert_allclose(
            rbfcs.sensitivities(x, weights), expected, 1e-2, err_msg=str(seed)
        )


@pytest.mark.parametrize("lone_row", [False, True])
@pytest.mark.parametrize("shape", [(9000, 45), (8400, 256)])
def test_direction_missing_from_the_warm_start(place, rng, shape, lone_row):
    if place.emulated and shape[1] > 100:
        pytest.skip("too slow to emulate")
    x = rng.normal(size=shape).astype("float32")
    x[:, 7] = 0
    x[4321, 7] = lone_row
    scores = place.run(rbfcs.sensitivities, x)
    assert (scores[4321] > 0.99) == lone_row
    assert_scores(scores, reference.sensitivities(x, tol=1e-3))
