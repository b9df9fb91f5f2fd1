"""Alias tables, draws, and Algorithm 1."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import rbfcs
from cases import skewed
from rbfcs import _sampling

SCORES = {
    "one": lambda rng: np.array([3.0]),
    "equal": lambda rng: np.ones(5000),
    "uniform": lambda rng: rng.random(70_001),
    "heavy": lambda rng: rng.pareto(0.5, 9000),
    "sorted": lambda rng: np.sort(rng.lognormal(0, 2, 140_000)),
    "one giant": lambda rng: np.where(np.arange(9000) == 8000, 1e9, 1.0),
    "mostly zero": lambda rng: rng.random(9000) * (rng.random(9000) < 0.01),
    "ties": lambda rng: rng.permutation(np.tile([0.0, 1, 2], 3000)),
    "huge": lambda rng: rng.random(999) * 1.7e308,
    "subnormal": lambda rng: rng.integers(50, size=999) * 5e-324,
    "float32": lambda rng: rng.random(9000, "float32") * np.float32(3e38),
}


def exact_chances(table):
    """Decodes the table's entries: see csrc/core/alias.h."""
    entries, count = np.asarray(table._table.tolist()).astype(np.uint64), len(table)
    bits = (count - 1).bit_length()
    share, alias = (entries >> bits).astype(np.int64), (entries % (1 << bits)).astype(np.int64)
    np.add.at(masses := share.copy(), alias, table._capacity - share)
    return masses / (count * table._capacity)


@pytest.mark.parametrize("name", SCORES)
def test_the_table_holds_the_scores(anywhere, rng, name):
    scores = SCORES[name](rng)
    chances, scaled = exact_chances(anywhere.call(rbfcs.AliasTable, scores)), scores / scores.max()
    np.testing.assert_allclose(chances, scaled / scaled.sum(dtype="float64"), 1e-6, atol=1e-13)
    np.testing.assert_array_equal(chances > 0, scores > 0)


@pytest.mark.parametrize("name", SCORES)
def test_every_back_end_builds_and_draws_alike(anywhere, rng, name, monkeypatch):
    scores = SCORES[name](rng)
    table = anywhere.call(rbfcs.AliasTable, scores)
    draws = anywhere.get(table.draw(20_001, seed=5))
    monkeypatch.undo()
    host = rbfcs.AliasTable(scores)
    assert table._table.tolist() == host._table.tolist()
    np.testing.assert_array_equal(draws, host.draw(20_001, seed=5))


def test_chi_square(anywhere, rng):
    scores = rng.lognormal(0, 1, 300) * (np.arange(300) % 7 > 0)
    draws = anywhere.get(anywhere.call(rbfcs.AliasTable, scores).draw(400_000, seed=1))
    counts, used = np.bincount(draws, minlength=300), scores > 0
    assert draws.dtype == np.int64 and not counts[~used].any()
    assert scipy.stats.chisquare(counts[used], 400_000 * scores[used] / scores.sum()).pvalue > 1e-3


@pytest.mark.parametrize("lag", [1, 2, 16_384])
def test_draws_are_independent(lag):
    draws = rbfcs.AliasTable(np.arange(1, 9)).draw(500_000, seed=2)
    pairs = np.bincount(draws[:-lag] * 8 + draws[lag:]).reshape(8, 8)
    assert scipy.stats.chi2_contingency(pairs).pvalue > 1e-3


def test_the_generator_is_philox(anywhere, monkeypatch):
    # Random123's known answer for a zero key and counter is 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
    monkeypatch.setattr(_sampling, "random_key", lambda label, seed: 0)
    draws = anywhere.get(anywhere.call(rbfcs.AliasTable, np.ones(1 << 16)).draw(2))
    assert draws.tolist() == [0xE169, 0x9B00]


def test_more_items_than_float32_counts(place):
    if place.emulated:
        pytest.skip("too slow to emulate")
    count = 2**24 + 2**23
    draws = place.get(place.call(rbfcs.AliasTable, np.ones(count, "float32")).draw(600_000, seed=3))
    for bins in (draws * 30 // count, draws[draws >= 2**24] % 16):
        assert scipy.stats.chisquare(np.bincount(bins)).pvalue > 1e-3


def test_seeds():
    table = rbfcs.AliasTable(range(1000))
    assert (table.draw(50, seed=1) == table.draw(99, seed=1)[:50]).all()
    assert (table.draw(50, seed=1) != table.draw(50, seed=2)).any()
    assert (table.draw(50) != table.draw(50)).any()
    assert (pickle.loads(pickle.dumps(table)).draw(50, seed=1) == table.draw(50, seed=1)).all()
    assert table.draw(0).shape == (0,)


def test_coreset_is_algorithm_1(place, rng):
    x, weights = skewed(rng, 900, 3), rng.uniform(0.2, 4, 900)
    core = place.call(rbfcs.coreset, x, 400, weights=weights, method="paper", seed=4)
    indices, scores = place.get(core.indices), rbfcs.reference.sensitivities(x, weights, norm=1)
    assert (np.diff(indices) > 0).all() and len(core) == len(indices) < 400
    np.testing.assert_array_equal(place.get(core.points), x[indices])
    hits = place.get(core.weights) * 400 * scores[indices] / (weights[indices] * scores.sum())
    np.testing.assert_allclose(hits, np.rint(hits), 2e-2)
    assert np.rint(hits).sum() == 400


def test_coreset_sums_are_unbiased(rng):
    x, weights = skewed(rng, 500, 2), rng.lognormal(0, 1, 500)
    values = np.exp(-((x - 3) ** 2).sum(axis=1))
    cores = [rbfcs.coreset(x, 50, weights=weights, method="paper", seed=s) for s in range(400)]
    sums = [core.weights @ values[core.indices] for core in cores]
    assert abs(np.mean(sums) - weights @ values) < 4 * np.std(sums) / np.sqrt(400)


def test_a_coreset_as_large_as_the_data_is_the_data(place, rng):
    x, weights = rng.integers(256, size=(6, 2, 2), dtype="uint8"), np.array([1.0, 0, 2, 3, 0, 4])
    core = place.call(rbfcs.coreset, x, 4, weights=weights)
    assert place.get(core.points).dtype == np.uint8
    np.testing.assert_array_equal(place.get(core.points), x[weights > 0])
    np.testing.assert_array_equal(place.get(core.weights), [1, 2, 3, 4])


def test_a_coreset_describes_itself_and_pickles_small(rng):
    frame = pd.DataFrame(skewed(rng, 50_000, 2), columns=["east", "north"])
    saved = pickle.dumps(rbfcs.coreset(frame, 20, method="paper", seed=0))
    core = pickle.loads(saved)
    assert len(saved) < 2000 and core.columns == ("east", "north")
    assert "20 of 50,000 rows" in repr(core) and "method='paper'" in repr(core)
