"""``cluster_coreset`` and its certificates."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

import rbfcs
from cases import CASES, make
from rbfcs import cluster_coreset
from rbfcs._clustering import _farthest, _survey

OBJECTIVES = ["kmeans", "kmedian", "kcenter"]


def flat(array):
    return np.reshape(array, (len(array), -1)).astype(float)


def check_contract(core, x, size, weights=None, get=np.asarray):
    """Returns the centres and the labels."""
    weights = np.ones(len(x)) if weights is None else weights
    points, labels, objective = flat(get(core.points)), get(core.labels), core.settings["objective"]
    assert len(core) == min(size, len(np.unique(flat(x)[weights > 0] + 0, axis=0)))
    assert labels.shape == (len(x),) and labels.dtype == "int64" and (get(core.weights) > 0).all()
    np.testing.assert_allclose(get(core.weights), np.bincount(labels, weights), 1e-6)
    unit = np.abs(points).max() or 1
    shifts = unit * np.linalg.norm((flat(x) - points[labels]) / unit, axis=1)
    assert core.mean_shift == pytest.approx(np.average(shifts, weights=weights), 1e-9, 0)
    assert core.max_shift == pytest.approx(shifts[weights > 0].max(), 1e-9, 0)
    if unit < 1e100:
        costs = {
            "kmeans": weights @ shifts**2,
            "kmedian": weights @ shifts,
            "kcenter": core.max_shift,
        }
        assert core.cost == pytest.approx(costs[objective], 1e-9, 1e-300)
    if core.indices is not None:
        np.testing.assert_array_equal(get(core.points), x[get(core.indices)], strict=True)
    return points, labels


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(("rows", "columns", "size"), [(700, 1, 7), (900, 5, 33), (300, 70, 13)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ragged_shapes(anywhere, rng, rows, columns, size, objective, dtype):
    x, weights = rng.standard_t(5, (rows, columns)).astype(dtype), rng.integers(4, size=rows)
    core = anywhere.call(cluster_coreset, x, size, objective=objective, weights=weights, seed=0)
    points, labels = check_contract(core, x, size, weights, anywhere.get)
    distances = cdist(x, points)
    assert weights @ distances[np.arange(rows), labels] < 1.002 * weights @ distances.min(axis=1)
    np.testing.assert_array_equal(labels[weights == 0], distances.argmin(axis=1)[weights == 0])
    if objective == "kmeans":
        means = [np.average(x[labels == c], 0, weights[labels == c]) for c in range(size)]
        np.testing.assert_allclose(points, means, atol=1e-6)
        assert (
            core.cost < 1.05 * KMeans(size, random_state=0).fit(x, sample_weight=weights).inertia_
        )
    if objective == "kcenter":  # size + 1 rows this far apart need at least half the radius
        assert pdist(points).min() >= core.max_shift * (1 - 1e-5)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_more_centres_than_a_block_holds(place, rng, objective):
    if place.emulated and objective != "kmeans":
        pytest.skip("too slow to emulate")
    x = rng.normal(size=(1000, 6 if place.emulated else 600)).astype("f")
    core = place.call(cluster_coreset, x, 500, objective=objective, seed=0)
    points, labels = check_contract(core, x, 500, get=place.get)
    assert (cdist(x, points).argmin(axis=1) == labels).mean() > 0.99


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("gathered", [True, False])
def test_large_data_with_rare_far_clusters(rng, objective, gathered, monkeypatch):
    monkeypatch.setattr(_survey, "_GATHERED", 1 << 24 if gathered else 0)
    monkeypatch.setattr(_farthest, "_WHOLE", 1 << 22 if gathered else 0)
    truth = rng.permutation(np.append(rng.integers(8, size=150_000), [8, 9, 9]))
    places = np.vstack([np.eye(8, 8) * 100, np.ones((2, 8)) * [[1e6], [-1e6]]])
    x = (places[truth] + rng.normal(size=(len(truth), 8))).astype("f")
    parts = rbfcs.Batches(lambda: np.split(x, [5, 5, 70_001]))
    _, labels = check_contract(cluster_coreset(parts, 10, objective=objective, seed=0), x, 10)
    assert len(set(zip(labels, truth, strict=True))) == 10


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_hard_input(name, dtype, objective):
    x = make(name, 700, dtype)
    points, _ = check_contract(core := cluster_coreset(x, 30, objective=objective, seed=0), x, 30)
    unit = np.abs(points).max() or 1
    assert core.mean_shift <= 1.02 * unit * cdist(flat(x) / unit, points / unit).min(axis=1).mean()


def test_random_shapes_and_scales():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        rows, columns, size = (int(2 ** rng.uniform(0, bits)) for bits in (13, 5, 9))
        x = (
            rng.standard_t(rng.uniform(1, 9), (rows, columns)) + 30 * rng.normal()
        ) * 10 ** rng.uniform(-25, 25)
        x = x[rng.integers(rows, size=rows)].astype(rng.choice(["f", "d"]))
        weights = rng.lognormal(0, rng.uniform(0, 8), rows) if seed % 2 else None
        core = cluster_coreset(x, size, objective=OBJECTIVES[seed % 3], weights=weights, seed=seed)
        check_contract(core, x, size, weights)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_weights_threads_and_sizes(rng, objective):
    x, copies = rng.normal(size=(9000, 3)), rng.integers(1, 4, 9000)
    weighted = cluster_coreset(x, 20, objective=objective, weights=copies, seed=1)
    rbfcs.set_num_threads(3)
    repeated = cluster_coreset(np.repeat(x, copies, 0), 20, objective=objective, seed=1)
    rbfcs.set_num_threads(None)
    np.testing.assert_array_equal(weighted.points, repeated.points)
    np.testing.assert_array_equal(np.repeat(weighted.labels, copies), repeated.labels)
    costs = [
        cluster_coreset(x, size, objective=objective, seed=1).cost for size in 3 ** np.arange(8)
    ]
    assert costs == sorted(costs, reverse=True)


def test_sums_stay_exact(rng):
    x = (rng.random((3_000_000, 2)) + 1000).astype("f")
    np.testing.assert_allclose(cluster_coreset(x, 1).points[0], x.mean(axis=0, dtype=float), 1e-7)


@pytest.mark.parametrize("columns", [1, 2, 10])
@pytest.mark.parametrize("heavy", [1, 500])
def test_the_median_is_geometric(rng, columns, heavy):
    x, weights = rng.exponential(size=(201, columns)), np.append(heavy, np.ones(200))
    found = cluster_coreset(x, 1, objective="kmedian", weights=weights).cost
    best = minimize(
        lambda c: weights @ cdist(x, [c])[:, 0], x.mean(axis=0), method="Powell", tol=1e-12
    )
    assert found <= best.fun * (1 + 1e-5)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_certificates(rng, objective):
    x, weights = rng.uniform(-1, 1, (2000, 3)), rng.random(2000)
    core = cluster_coreset(x, 25, objective=objective, weights=weights, seed=0)
    worst = np.linalg.norm(x - core.points[core.labels], axis=1).argmax()
    away = x[worst] - core.points[core.labels[worst]]
    hard = [core.points, core.points[:5], x[[worst]], x[[worst]] - 1e3 * away]
    for centres in [*hard, *(rng.uniform(-1, 1, (k, 3)) for k in range(1, 30))]:
        whole, rough = (cdist(rows, centres).min(axis=1) for rows in (x, core.points))
        slack = core.mean_shift * weights.sum() * (1 + 1e-9)
        assert abs(weights @ whole - core.weights @ rough) <= slack
        assert (
            abs(weights @ whole**2 - core.weights @ rough**2)
            <= 2 * max(whole.max(), rough.max()) * slack
        )
        assert abs(whole.max() - rough.max()) <= core.max_shift * (1 + 1e-9)
    tight = weights @ cdist(x, core.points).min(axis=1)
    assert tight > 0.99 * core.mean_shift * weights.sum()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_eps(place, rng, objective):
    x = rng.normal(size=(400 if place.emulated else 20_000, 2)).astype("f")
    core = place.call(cluster_coreset, x, eps=0.6, lipschitz=2, objective=objective, seed=0)
    check_contract(core, x, len(core), get=place.get)
    assert 0.24 < (core.max_shift if objective == "kcenter" else core.mean_shift) <= 0.3
    whole = place.call(cluster_coreset, x[:60], eps=1e-9, lipschitz=1, objective=objective)
    np.testing.assert_array_equal(place.get(whole.points), x[:60])


@pytest.mark.parametrize("power", [1, 2])
def test_the_three_conditions_of_theorem_2(rng, power):
    x, w = rng.standard_t(4, (400, 2)), rng.uniform(1, 2, 400)

    def approx(size, rows=slice(None)):
        return cluster_coreset(
            x[rows], size, objective=OBJECTIVES[2 - power], weights=w[rows], rule="paper"
        )

    one = approx(1)
    best = minimize(lambda c: w @ cdist(x, [c])[:, 0] ** power, [0, 0], method="Powell", tol=1e-12)
    assert one.cost <= best.fun * (1 + 1e-6)
    costliest = x[np.argmax(w * cdist(x, one.points)[:, 0] ** power)]
    assert approx(2).cost <= w @ cdist(x, [one.points[0], costliest]).min(axis=1) ** power
    for size in (2, 4, 8, 16):
        labels = approx(size).labels
        assert approx(2 * size).cost <= sum(approx(2, labels == c).cost for c in range(size)) * (
            1 + 1e-5
        )


@pytest.mark.parametrize("power", [1, 2])
def test_the_papers_rule(place, rng, power):
    x, options = rng.random((200, 2)), {"objective": OBJECTIVES[2 - power], "rule": "paper"}
    eps = 2 * 1.5 ** (1 / power) if power == 2 else 20
    core = place.call(cluster_coreset, x, eps=eps, lipschitz=2, **options)
    before, own, after = (
        cluster_coreset(x, int(len(core) * f), **options).cost for f in (0.5, 1, 2)
    )
    assert own - after <= (eps / 2) ** power < before - own and core.max_shift <= eps / 2
    assert len(cluster_coreset(x[:9], eps=1e-9, lipschitz=1, **options)) == 9


def test_sensitivity_sampling(rng):
    x = np.vstack([rng.normal(size=(5000, 2)), rng.normal(size=(5, 2)) + 300])
    centres = rng.normal(size=(3, 2))
    cores = [cluster_coreset(x, 200, method="sample", seed=seed) for seed in range(40)]
    costs = [core.weights @ cdist(core.points, centres).min(axis=1) ** 2 for core in cores]
    assert np.mean(costs) == pytest.approx(np.sum(cdist(x, centres).min(axis=1) ** 2), 0.1)
    assert all(
        core.indices[-1] >= 5000 and core.labels is core.mean_shift is None for core in cores
    )


def test_labels_are_not_saved(rng, tmp_path):
    core = cluster_coreset(rng.integers(256, size=(20_000, 2, 2), dtype="uint8"), 5)
    core.save(tmp_path / "core.npz")
    assert core.points.shape == (5, 2, 2) and len(pickle.dumps(core)) < 2000
    for copy in (rbfcs.Coreset.load(tmp_path / "core.npz"), pickle.loads(pickle.dumps(core))):
        assert copy.labels is copy.indices is None and copy.shifts == core.shifts
        np.testing.assert_array_equal(copy.points, core.points, strict=True)
    with pytest.raises(ValueError, match="no kernel"):
        core.log_density(core.points)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": None, "eps": 1}, "eps needs lipschitz"),
        ({"eps": 1, "lipschitz": 1}, "either size or eps"),
        ({"objective": "pca"}, "objective must be"),
        ({"objective": "kcenter", "rule": "paper"}, "kcenter has no"),
        ({"x": np.append(np.arange(999), np.nan)}, "non-finite value, at row 999"),
        ({"x": [np.inf, 1]}, "non-finite value, at row 0"),
        ({"x": np.append(np.arange(999), 1e308)}, "more orders of magnitude"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        cluster_coreset(**{"x": np.arange(9), "size": 3, **options})


@pytest.mark.parametrize("columns", [1, 3, 8, 40])
def test_kcenter_is_the_farthest_point_traversal(anywhere, rng, columns):
    x, chosen = rng.normal(size=(700, columns)).astype("f"), [0]
    for _ in range(69):
        chosen.append(cdist(x, x[chosen]).min(axis=1).argmax())
    core = anywhere.call(cluster_coreset, x, 70, objective="kcenter")
    assert anywhere.get(core.indices).tolist() == sorted(chosen)


@pytest.mark.parametrize("columns", [2, 40])
def test_few_rows_for_each_centre(anywhere, rng, columns):
    x = rng.normal(size=(1500, columns)).astype("f")
    if anywhere.emulated:
        x = x[:400]
    best = KMeans(len(x) // 5, random_state=0).fit(x).inertia_
    assert anywhere.call(cluster_coreset, x, len(x) // 5, seed=0).cost < 0.97 * best
