"""``kernel_sum`` on every back end, against brute force."""

import numpy as np
import pandas as pd
import pytest
import torch

import rbfcs
from rbfcs import reference

KERNELS = ["gaussian", "laplacian"]


def check(place, x, queries, weights=None, **options):
    expected = reference.kernel_sum(x, queries, weights, **options)
    found = place.run(rbfcs.kernel_sum, x, queries, weights, **options)
    assert found.dtype == max(x.dtype, np.dtype("float32"))
    tolerance = 1e-5 if found.dtype == "float32" else 1e-12
    atol = tolerance if options.get("log") else np.finfo(found.dtype).tiny
    np.testing.assert_allclose(found, expected, 2e-7 if options.get("log") else tolerance, atol)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (5, 70, 2), (479, 15, 3), (481, 33, 16), (1000, 65, 17), (97, 9, 300)]
)
def test_ragged_shapes(anywhere, rng, shape, dtype, kernel):
    rows, count, columns = shape
    x = rng.normal(size=(rows, columns)).astype(dtype)
    queries = np.vstack([x[: count // 2], rng.normal(size=(count - count // 2, columns))])
    weights = np.append(1, rng.lognormal(0, 3, rows - 1) * (rng.random(rows - 1) < 0.8))
    for gamma in (0.3 / columns, 30 / columns):
        check(anywhere, x, queries.astype(dtype), weights, kernel=kernel, gamma=gamma)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("columns", [2, 100])
def test_far_from_the_origin_and_from_each_other(anywhere, rng, kernel, columns):
    x = rng.normal(size=(300, columns)) + rng.choice([1e4, -3e5, 0], (300, 1))
    check(anywhere, x.astype("f"), x[:50].astype("f"), kernel=kernel, gamma=1 / columns)
    check(anywhere, x + 1e9, x[:50] + 1e9, kernel=kernel, gamma=1 / columns)


def test_laplacian_at_and_near_distance_zero(anywhere, rng):
    x = rng.normal(size=(96, 40)).astype("f")
    queries = x + (rng.normal(size=x.shape) * np.append(0, np.geomspace(1e-7, 1, 95))[:, None])
    check(anywhere, x, queries.astype("f"), np.eye(96)[0] + 1e-3, kernel="laplacian", gamma=0.2)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_where_sums_underflow(anywhere, rng, kernel, dtype):
    x, weights = rng.normal(size=(200, 3)).astype(dtype), rng.integers(3, size=200)
    queries = (rng.normal(size=(60, 3)) * np.geomspace(1, 1e12, 60)[:, None]).astype(dtype)
    for log in (False, True):
        check(anywhere, x, queries, weights, kernel=kernel, gamma=0.7, log=log)


def test_random_scales():
    host = type("Host", (), {"run": staticmethod(lambda f, *a, **k: f(*a, **k))})
    for seed in range(120):
        rng = np.random.default_rng(seed)
        rows, columns = int(2 ** rng.uniform(0, 10)), int(2 ** rng.uniform(0, 9))
        unit, kernel = 10 ** rng.uniform(-30, 30), KERNELS[seed % 2]
        x = (rng.standard_t(rng.uniform(2, 9), (rows + 20, columns)) + rng.normal() * 9) * unit
        x = x[rng.integers(len(x), size=len(x))].astype("f")
        gamma = 10 ** rng.uniform(-1, 1.3) / (unit * (2 * columns) ** 0.5) ** (2 - seed % 2)
        check(host, x[:rows], x[-40:], kernel=kernel, gamma=gamma)


def test_many_blocks_and_equal_terms(rng):
    x = np.zeros((300_000, 1), "f")
    np.testing.assert_allclose(rbfcs.kernel_sum(x, x[:3] + 1, gamma=0.1), 3e5 * np.exp(-0.1), 1e-5)
    queries = rng.normal(size=(1_200_000, 1)).astype("f")
    expected = 2 * np.exp(-np.abs(queries[:, 0]))
    np.testing.assert_allclose(
        rbfcs.kernel_sum(x[:2], queries, kernel="laplacian", gamma=1), expected, 1e-5
    )


def test_signed_weights(place, rng):
    x, weights = rng.normal(size=(100, 2)), rng.normal(size=100) * (np.arange(100) > 3)
    found = place.run(rbfcs.kernel_sum, x, x, weights, gamma=1)
    np.testing.assert_allclose(found, reference.kernel_sum(x, x, weights, gamma=1), atol=1e-12)


def test_containers_and_dtypes(place, rng):
    images = rng.integers(256, size=(90, 4, 5), dtype="uint8")
    expected = place.run(rbfcs.kernel_sum, images.astype("f"), images[:7].astype("f"), gamma=1e-5)
    parts = [place.put(part) for part in np.split(images, [1, 1, 50])]
    batches = rbfcs.Batches(lambda: iter(parts))
    for x in (place.put(images), place.put(np.asfortranarray(images)), batches):
        for queries in (place.put(images[:7]), images[:7].reshape(7, -1).tolist(), batches):
            found = place.get(rbfcs.kernel_sum(x, queries, gamma=1e-5))
            np.testing.assert_allclose(found[:7], expected, 1e-5)


def test_nanosecond_times(place):
    ticks = np.arange(50) * 3
    found = place.run(rbfcs.kernel_sum, ticks + 17 * 10**17, ticks + 17 * 10**17 + 1, gamma=0.1)
    np.testing.assert_allclose(found, reference.kernel_sum(ticks, ticks + 1, gamma=0.1), 1e-12)


def test_threads_change_nothing(rng):
    x, results = rng.normal(size=(5000, 4)).astype("f"), []
    for threads in (1, 3):
        rbfcs.set_num_threads(threads)
        results.append(rbfcs.kernel_sum(x, x[:300], gamma=1))
    rbfcs.set_num_threads(None)
    np.testing.assert_array_equal(*results)
    assert rbfcs.kernel_sum(x, torch.ones(1, 4), gamma=1).dtype == torch.float32


FRAME = pd.DataFrame({"a": [1.0], "b": [2.0]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"gamma": bad}, "gamma must be") for bad in (0, -1, np.nan, np.inf, None, "1")),
        ({"kernel": "cosine"}, "kernel must be 'gaussian' or 'laplacian'"),
        ({"queries": [1.0, 2.0]}, "1 columns, but the data has 2. One query must be a row"),
        ({"queries": [[1, np.nan]]}, "queries has 1 non-finite value, at row 0, column 1"),
        ({"x": np.float32([[1, 2], [np.inf, 0]])}, "x has 1 non-finite value, at row 1"),
        ({"weights": [-1], "log": True}, "not negative"),
        ({"queries": FRAME[["b", "a"]]}, "has the columns"),
        ({"x": [[1e300, 0]], "gamma": 1e100}, "more kernel widths"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rbfcs.kernel_sum(**{"x": FRAME, "queries": [[0, 0]], "gamma": 1, **options})


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [1, 3, 4])
def test_few_queries(anywhere, rng, count, order, kernel):
    for rows, columns, dtype in [(1, 1, "f"), (1613, 1, "d"), (997, 5, "f"), (403, 70, "d")]:
        x = np.asarray(rng.normal(size=(rows, columns)), dtype, order)
        queries, weights = x[rng.integers(rows, size=count)] + 0.1, rng.random(rows) + 0.1
        for own in (None, weights, weights * (np.arange(rows) % 7 != 3)):
            options = {"kernel": kernel, "gamma": 1 / columns}
            found = anywhere.run(rbfcs.kernel_sum, x, queries, own, **options)
            expected = rbfcs.reference.kernel_sum(x, queries, own, **options)
            np.testing.assert_allclose(found, expected, 1e-5 if dtype == "f" else 1e-12)
        for spoilt in (x, queries):
            before, spoilt[-1, -1] = spoilt[-1, -1], np.inf
            with pytest.raises(ValueError, match="non-finite"):
                anywhere.run(rbfcs.kernel_sum, x, queries, gamma=1)
            spoilt[-1, -1] = before
