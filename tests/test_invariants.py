"""What scores must satisfy, whatever the reference says."""

import numpy as np
import pytest

import rbfcs
from cases import CASES, assert_scores, make, skewed


@pytest.fixture
def scores(place):
    return lambda *args, **options: place.run(rbfcs.sensitivities, *args, tol=1e-5, **options)


def test_shift_rotation_and_scale_change_nothing(scores, rng):
    x, rotation = skewed(rng, 400, 5), np.linalg.qr(rng.normal(size=(5, 5)))[0]
    for moved in (x + 1e5, x @ rotation, x * 1e-100, x * -3e100):
        assert_scores(scores(moved), scores(x), 1e-4)


def test_scaling_one_column_changes_scores(scores, rng):
    x = skewed(rng, 400, 3)
    assert np.abs(scores(x * [1, 30, 1]) / scores(x) - 1).max() > 0.1


@pytest.mark.parametrize("norm", [1, 2])
def test_a_weight_is_that_many_copies(scores, rng, norm):
    x, copies = skewed(rng, 300, 4), rng.integers(4, size=300)
    origin = np.repeat(np.arange(300), copies)
    added = np.bincount(origin, scores(x[origin], norm=norm), minlength=300)
    assert_scores(scores(x, copies, norm=norm), added, 1e-3)


def test_a_row_of_weight_zero_has_no_score_and_no_effect(scores, rng):
    x, weights = skewed(rng, 300, 4), np.ones(300)
    x[::3], weights[::3] = 1e30, 0
    found = scores(x, weights)
    assert not found[::3].any()
    assert_scores(found[weights > 0], scores(x[weights > 0]), 1e-4)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_the_scale_of_weights_changes_nothing(scores, rng, scale):
    x, weights = skewed(rng, 300, 4), rng.uniform(1, 2, 300)
    assert_scores(scores(x, weights * scale), scores(x, weights), 1e-4)


@pytest.mark.parametrize("small", [1e-12, 1e-30, 1e-60])
def test_weights_far_apart(place, rng, small):
    x, weights = skewed(rng, 300, 4), np.where(np.arange(300) < 100, small, 1.0)
    found = place.run(rbfcs.sensitivities, x, weights)
    assert_scores(found, rbfcs.reference.sensitivities(x, weights))


@pytest.mark.parametrize("name", CASES)
def test_scores_total_one_plus_the_rank(name):
    assert rbfcs.sensitivities(make(name, 900)).sum() == pytest.approx(1 + CASES[name][1], 1e-2)


def test_a_row_alone_in_its_direction_has_lewis_weight_one(scores):
    assert scores(make("lone_pixel", 500, "uint8"))[250] == pytest.approx(1 + 1 / 500, 1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (7, 20), (20, 200)])
def test_independent_rows(scores, rng, shape):
    weights = rng.uniform(1, 5, shape[0])
    assert_scores(scores(rng.normal(size=shape), weights), 1 + weights / weights.sum(), 1e-4)


@pytest.mark.parametrize("shape", [(100_000, 5), (9000, 140)])
def test_the_thread_count_changes_no_bit(rng, shape):
    x, results = skewed(rng, *shape), []
    try:
        for threads in (1, 2, 5):
            rbfcs.set_num_threads(threads)
            results.append(rbfcs.sensitivities(x).tobytes())
    finally:
        rbfcs.set_num_threads(None)
    assert len(set(results)) == 1
