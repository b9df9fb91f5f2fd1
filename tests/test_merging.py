"""``merge`` and ``CoresetStream``."""

import pathlib
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import rbfcs
from rbfcs import CoresetStream, _stream, cluster_coreset, coreset, merge


@pytest.fixture
def small_levels(monkeypatch):
    monkeypatch.setattr(_stream, "_BUFFERED", 1)
    monkeypatch.setattr(_stream, "_FAN_IN", 3)


@pytest.mark.parametrize("size", [None, 60])
def test_kernel_coresets(place, rng, size):
    x = rng.normal(size=(1500, 2))
    x[700:] += 2
    cores = [place.call(coreset, part, 100, gamma=0.5, seed=0) for part in np.split(x, [30, 700])]
    core = merge(iter(cores), size, seed=0)
    assert len(core) == (size or sum(map(len, cores))) and core.source_rows == 1500
    np.testing.assert_array_equal(place.get(core.points), x[place.get(core.indices)])
    assert float(core.weights.sum()) == pytest.approx(1500)
    assert rbfcs.evaluate(core, place.put(x)).mean_relative < 0.005


def test_shared_rows_and_mixed_containers(tmp_path):
    x = np.float32([[0], [1], [2]])
    coreset(x, 9, gamma=1).save(tmp_path / "part.npz")
    core = merge(
        [coreset(torch.tensor(x[1:]), 9, gamma=1), rbfcs.Coreset.load(tmp_path / "part.npz")]
    )
    assert core.indices.tolist() == [0, 1, 2] and core.weights.tolist() == [2, 2, 1]


@pytest.mark.parametrize("size", [None, 12])
@pytest.mark.parametrize("objective", ["kmeans", "kmedian", "kcenter"])
def test_shifts_add_up(rng, objective, size):
    x, weights = rng.normal(size=(3000, 2)), np.append(np.ones(500), np.full(2500, 7))
    parts = [
        cluster_coreset(x[s], 40, objective=objective, weights=weights[s])
        for s in (slice(500), slice(500, None))
    ]
    core = merge(parts, size, seed=0)
    shifts = cdist(x, core.points).min(axis=1)
    assert core.labels is None and core.weights.sum() == pytest.approx(weights.sum())
    assert core.mean_shift >= np.average(shifts, weights=weights) > core.mean_shift / 2
    assert core.max_shift >= shifts.max() * (1 - 1e-12)
    if objective == "kmeans":  # what the centres leave out of the variance
        assert core.cost + core.weights @ np.square(core.points).sum(1) == pytest.approx(
            weights @ np.square(x).sum(1)
        )


def test_a_sample_with_a_part_that_was_kept_whole(rng):
    x = rng.normal(size=(510, 2))
    core = merge([cluster_coreset(part, 50, method="sample") for part in np.split(x, [10])])
    np.testing.assert_array_equal(core.points, x[core.indices])
    assert core.mean_shift is None and core.indices[:10].tolist() == list(range(10))


def test_guarantees_survive_only_where_they_hold(rng):
    parts = rng.normal(size=(2, 500, 2))
    ball = [
        coreset(x, eps=eps, gamma=0.3, radius=2, center=[0, 0])
        for x, eps in zip(parts, (0.1, 0.2), strict=True)
    ]
    assert merge(ball).settings["eps"] == 0.2 and "eps" not in merge(ball, 5).settings
    assert "eps" not in merge([coreset(x, eps=0.1, gamma=0.3) for x in parts]).settings


FRAME = pd.DataFrame(np.eye(2), columns=["a", "b"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: coreset(FRAME, 2), "pass gamma=1.0 to each"),
        (lambda: coreset(FRAME, 2, gamma=1, kernel="laplacian"), "with the same kernel"),
        (lambda: coreset(FRAME[["b", "a"]], 2, gamma=1), "with the same columns"),
        (lambda: coreset(np.eye(3), 2, gamma=1), "row shape"),
        (lambda: cluster_coreset(FRAME, 2), "method 'partition'"),
        (lambda: rbfcs.network_coreset(FRAME, [1, 2], 2, gamma=1), "targets"),
        (lambda: None, "one Coreset or more"),
    ],
)
def test_unlike_coresets_are_refused(other, message):
    with pytest.raises((ValueError, TypeError), match=message):
        merge([coreset(FRAME, 2, gamma=1), other()])


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_streams(rng, small_levels, order):
    x = rng.standard_t(8, (24_000, 3)).astype("f")
    x = x[np.argsort(x[:, 0])] if order == "sorted" else x
    kernels = [CoresetStream(60, gamma=0.2, seed=seed) for seed in range(4)]
    kernel, clusters = kernels[0], CoresetStream(60, build=cluster_coreset, seed=0)
    reused = np.empty((240, 3), "f")
    for batch in np.split(x, 100):
        reused[:] = batch
        for stream in (*kernels, clusters):
            stream.add(reused)
    core, once = kernel.result(), [coreset(x, 60, gamma=0.2, seed=seed) for seed in range(4)]
    np.testing.assert_array_equal(core.points, x[core.indices])
    assert len(kernel) == core.source_rows == 24_000 and len(kernel._parts) <= 6
    errors = [rbfcs.evaluate(stream.result(), x).mean_relative for stream in kernels]
    assert sum(errors) < 3 * sum(rbfcs.evaluate(own, x).mean_relative for own in once)
    cost = np.square(cdist(x, clusters.result().points).min(axis=1)).sum()
    assert cost <= clusters.result().cost and cost < 1.1 * cluster_coreset(x, 60, seed=0).cost


@pytest.mark.parametrize("build", [rbfcs.network_coreset, rbfcs.signed_coreset])
def test_streams_with_targets(rng, small_levels, build):
    x, weights = (
        torch.from_numpy(rng.normal(size=(9000, 2))),
        rng.random(9000) * (np.arange(9000) >= 2500),
    )
    y, stream = x[:, 0].sin() + 0.3, CoresetStream(60, build=build, gamma=0.5, seed=0)
    for start in range(0, 9000, 500):
        stream.add(
            x[start : start + 500], y[start : start + 500], weights=weights[start : start + 500]
        )
    core = stream.result()
    assert core.points.equal(x[core.indices]) and len(core) <= 60 and core.indices.min() >= 2500
    if core.targets is None:
        exact = rbfcs.kernel_sum(x, x[:20], y * torch.from_numpy(weights), gamma=0.5)
        assert (core.kernel_sum(x[:20]) - exact).abs().max() < 0.05 * exact.max()
        return
    hidden, losses = np.exp(-0.5 * cdist(x, x[:6]) ** 2), []
    for rows, masses in ((core.indices, core.weights), (slice(None), weights)):
        fitted = Ridge(1e-6).fit(hidden[rows], y[rows], masses)
        losses.append(weights @ np.square(fitted.predict(hidden) - y.numpy()))
    assert core.targets.equal(y[core.indices]) and losses[0] < 1.1 * losses[1]


def test_results_pickles_and_bad_batches_change_nothing(rng, small_levels):
    batches = rng.normal(size=(12, 700, 2))
    straight, troubled = (CoresetStream(20, gamma=1, seed=0) for _ in range(2))
    with pytest.raises(ValueError, match="no row"):
        troubled.result()
    for batch in batches:
        straight.add(batch), troubled.add(batch), troubled.add(batch[:0])
        for bad in (batch * np.nan, batch[:, :1], batch.astype("f"), [["a", "b"]]):
            with pytest.raises((ValueError, TypeError), match=r"CoresetStream\.add: batch"):
                troubled.add(bad)
        troubled.result()
        troubled = pickle.loads(pickle.dumps(troubled))
    np.testing.assert_equal(vars(troubled.result()), vars(straight.result()))


def test_a_batch_that_could_not_be_reduced_is_refused_at_once(rng):
    stream = CoresetStream(5, gamma=100)
    stream.add(rng.normal(size=(50, 1)))
    with pytest.raises(ValueError, match="more kernel widths"):
        stream.add([[1.7e308]])
    stream.add([[1e130]])
    assert len(stream) == 51 and stream.result().weights.sum() == pytest.approx(51)


def test_bad_streams():
    with pytest.raises(ValueError, match="gamma is needed"):
        CoresetStream(10)
    with pytest.raises(ValueError, match="kernel must be"):
        CoresetStream(10, gamma=1, kernel="rbf").add([[1.0]])
    with pytest.raises(ValueError, match="network_coreset needs y"):
        CoresetStream(10, build=rbfcs.network_coreset, gamma=1).add([[1.0]])


def test_format_1_still_opens():
    stream = pickle.loads((pathlib.Path(__file__).parent / "saved/stream_1.pickle").read_bytes())
    stream.add([[5.0]])
    core = stream.result()
    assert core.indices.tolist() == [0, 40_000, 40_001] and core.weights.tolist() == [40_000, 1, 1]
