"""Sources that are read again for each pass."""

import itertools

import numpy as np
import pytest
import torch

import rbfcs
from cases import assert_scores, make, skewed
from rbfcs import _components, reference


def uneven(x, place):
    cuts = [0, 1, 1, len(x) // 7, len(x) - 30, len(x)]
    return rbfcs.Batches(lambda: (place.put(x[a:b]) for a, b in itertools.pairwise(cuts)))


@pytest.mark.parametrize("shape", [(500, 3), (20_000, 3), (500, 135)])
@pytest.mark.parametrize("extras", [False, True])
def test_uneven_chunks(anywhere, rng, shape, extras):
    x = skewed(rng, *shape).astype("float32")
    weights = rng.integers(4, size=len(x)) if extras else None
    groups = rng.integers(2, size=len(x)) if extras else None
    scores = anywhere.run(rbfcs.sensitivities, uneven(x, anywhere), weights, groups=groups)
    assert_scores(scores, reference.sensitivities(x, weights, groups=groups, tol=1e-4))


def test_every_function_takes_batches(place, rng, monkeypatch):
    monkeypatch.setattr(_components, "_STORED", 400)
    x = skewed(rng, 600, 5) * [9, 5, 3, 2, 1]
    batches = uneven(x, place)
    np.testing.assert_allclose(place.run(rbfcs.lift, batches), reference.lift(x))
    found = rbfcs.l1_svd(batches)
    np.testing.assert_allclose(place.get(found.u * found.d @ found.v.T), x, atol=1e-9)
    for options in ({"norm": 1}, {"components": 3}):
        scores = place.run(rbfcs.sensitivities, batches, **options)
        assert_scores(scores, reference.sensitivities(x, **options))
    core = rbfcs.coreset(batches, 50, method="paper", seed=0)
    np.testing.assert_array_equal(place.get(core.points), x[place.get(core.indices)])


def test_sorted_hard_input(place):
    x = make("distant_clusters", 3000)
    assert_scores(place.run(rbfcs.sensitivities, uneven(x, place)), reference.sensitivities(x))


def test_a_data_loader(rng):
    x = torch.from_numpy(skewed(rng, 300, 4))
    loader = torch.utils.data.DataLoader(x, batch_size=64)
    assert_scores(rbfcs.sensitivities(rbfcs.Batches(lambda: loader)), reference.sensitivities(x))


def test_cuts_may_move_and_buffers_may_be_reused(rng):
    x, buffer = skewed(rng, 600, 3), np.empty((100, 3))

    def read():
        size = rng.choice([20, 50, 100])
        for start in range(0, 600, size):
            buffer[:size] = x[start : start + size]
            yield buffer[:size]

    assert_scores(rbfcs.sensitivities(rbfcs.Batches(read)), reference.sensitivities(x))
    core = rbfcs.coreset(rbfcs.Batches(read), 40)
    np.testing.assert_array_equal(core.points, x[core.indices])


CHANGES = {
    "shuffled": lambda x: x[::-1].copy(),
    "one bit": lambda x: np.where(x == x[7, 1], np.nextafter(x, 0), x),
    "shorter": lambda x: x[:-1],
    "longer": lambda x: np.concatenate([x, x[:1]]),
    "not finite": lambda x: x * np.nan,
}


@pytest.mark.parametrize("after", [1, 4])
@pytest.mark.parametrize("change", CHANGES)
def test_rows_that_change_are_refused(place, rng, change, after):
    x, passes = skewed(rng, 300, 3), itertools.count()
    batches = rbfcs.Batches(lambda: [place.put(x if next(passes) < after else CHANGES[change](x))])
    with pytest.raises(ValueError, match="x changed between passes"):
        rbfcs.sensitivities(batches)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "x is empty"),
        ([np.ones((3, 2)), np.ones((3, 4))], r"batch 1\) has float64 rows of shape \(4,\)"),
        ([np.ones((3, 2)), np.ones((3, 2), "float32")], "batch 1.*float32"),
        ([(np.ones((3, 2)), np.ones(3))], "without labels"),
        ([[torch.ones(3, 2)]], "without labels"),
        ([(torch.ones(3), torch.ones(3))], "without labels"),
        ([np.ones((3, 2)), np.full((1, 2), np.inf)], "row 3, column 0"),
    ],
)
def test_bad_batches(batches, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rbfcs.sensitivities(rbfcs.Batches(lambda: batches))


def test_an_iterator_that_runs_once_is_refused():
    once = iter([np.eye(3)])
    with pytest.raises(TypeError, match="must be a function"):
        rbfcs.Batches(once)
    with pytest.raises(ValueError, match="3 rows, then 0"):
        rbfcs.sensitivities(rbfcs.Batches(lambda: once))
