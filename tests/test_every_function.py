"""One contract for all the public functions: any form of the same rows gives the same result."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import torch

import rbfcs
from functions import EXACT, FUNCTIONS

each_function = pytest.mark.parametrize("name", FUNCTIONS)


def assert_alike(name, found, expected):
    np.testing.assert_allclose(np.asarray(found), expected, 2e-3 if name in EXACT else 0.15, 1e-6)


def small_integers(rng, rows, columns):
    """Exact in every dtype, with some rows repeated."""
    x = rng.integers(9, size=(rows, columns)).astype(float)
    return x[rng.integers(rows, size=rows)] if rng.random() < 0.5 else x


def scatter(rng, x):
    """The same values at random strides, among ones that must not be read."""
    steps, order = rng.choice([1, 1, 2, -1, -3], 2), rng.choice(["C", "F"])
    room = np.full(np.multiply(x.shape, abs(steps)) + 2, 99, x.dtype, order)
    view = room[1:-1, 1:-1][:: steps[0], :: steps[1]]
    view[:] = x
    return view


@each_function
@pytest.mark.parametrize("seed", range(12))
def test_shapes_strides_dtypes_and_scales(name, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([2, 3, 17, 97, 300]), rng.choice([1, 2, 5, 13, 17, 33])
    x, weights = small_integers(rng, rows, columns), None
    x[0, 0], x[1, 0] = 0, 8
    if seed % 2:
        weights = rng.integers(4, size=rows) + (np.arange(rows) < 2)
    dtype = rng.choice(["uint8", "int16", "int64", "float16", "float32", "float64"])
    unit = 2.0 ** rng.integers(-100, 101) if dtype in ("float32", "float64") else 1
    if name == "lift" and dtype == "float32":
        unit = min(unit, 2.0**50)  # whose square float32 holds
    held = scatter(rng, (x * unit).astype(dtype))
    if min(held.strides) > 0 and seed % 3 == 0:
        held = torch.from_numpy(held)
    assert_alike(name, FUNCTIONS[name](held, weights, unit), FUNCTIONS[name](x, weights, 1))


@pytest.mark.parametrize(
    "name", ["kernel_sum", "evaluate", "kmeans", "kmedian", "coreset", "stream"]
)
def test_a_weight_is_that_many_copies(name, rng):
    x, weights = small_integers(rng, 150, 4), rng.integers(4, size=150)
    copies = FUNCTIONS[name](np.repeat(x, weights, axis=0), None, 1)
    assert_alike(name, FUNCTIONS[name](x, weights, 1), copies)


@each_function
def test_data_frames(name, rng):
    x, weights = small_integers(rng, 80, 5), rng.integers(1, 4, size=80)
    x[:, 1:3] = x[:, 1:3] > 4
    dtypes = ["int32", "bool", "boolean", "Int64", "Float32"]
    frame = pd.DataFrame(x, columns=list("abcde")).astype(dict(zip("abcde", dtypes, strict=True)))
    expected = FUNCTIONS[name](x, weights, 1)
    for held in (
        frame,
        frame.convert_dtypes(dtype_backend="pyarrow"),
        pa.table(frame.astype(float)),
    ):
        assert_alike(name, FUNCTIONS[name](held, pd.Series(weights, dtype="Int64"), 1), expected)


def with_entry(x, value, dtype):
    frame = pd.DataFrame(x).astype({1: dtype})
    frame.loc[5, 1] = value
    return frame


UNREADABLE = {
    "text": (lambda x: with_entry(x, "five", object), "five"),
    "missing": (lambda x: with_entry(x, None, "Int64"), "NA|NaN|non-finite"),
    "masked": (lambda x: np.ma.masked_array(x, x == x[5, 1]), "masked"),
    "masked rows": (lambda x: list(np.ma.masked_array(x, x == x[5, 1])), "masked"),
    "complex": (lambda x: x + 1j, "(?i)complex"),
    "complex tensor": (lambda x: torch.from_numpy(x + 1j), "(?i)complex"),
    "sparse": (scipy.sparse.csr_array, "(?i)sparse"),
    "sparse tensor": (lambda x: torch.from_numpy(x).to_sparse(), "(?i)sparse"),
}


@each_function
@pytest.mark.parametrize("kind", UNREADABLE)
def test_unreadable_rows_are_refused_by_name(name, kind, rng):
    spoil, cause = UNREADABLE[kind]
    with pytest.raises((TypeError, ValueError), match=cause):
        FUNCTIONS[name](spoil(small_integers(rng, 30, 3)), None, 1)


@pytest.mark.parametrize("spoil", [lambda v: np.ma.masked_array(v, v == 1), lambda v: v + 1j])
def test_unreadable_weights_and_targets_are_refused(spoil, rng):
    x, bad = small_integers(rng, 30, 3), spoil(np.arange(30.0) % 3)
    calls = [
        lambda: rbfcs.sensitivities(x, bad),
        lambda: rbfcs.AliasTable(bad),
        lambda: rbfcs.training.CoresetSampler(bad, 0.5),
        lambda: rbfcs.network_coreset(x, bad, 5),
        lambda: rbfcs.RBFRegressor().fit(x, bad),
        lambda: rbfcs.RBFClassifier().fit(x, bad),
        lambda: rbfcs.RBFRegressor().fit(x, x[:, 0]).predict(bad.reshape(10, 3)),
        lambda: rbfcs.nn.RBFNetwork(bad.reshape(10, 3)),
    ]
    for call in calls:
        with pytest.raises((TypeError, ValueError), match=r"(?i)masked|complex"):
            call()


@each_function
@pytest.mark.parametrize("order", "CF")
def test_offsets_beyond_32_bits(name, order, rng, tmp_path):
    x = small_integers(rng, 40, 9)
    shape = (40, 2**27) if order == "C" else (2**29 + 2**27, 9)
    held = np.memmap(tmp_path / "holes", "uint8", "w+", shape=shape, order=order)[:40, :9]
    held[:] = x
    assert_alike(name, FUNCTIONS[name](held, None, 1), FUNCTIONS[name](x, None, 1))


def test_rows_past_the_width_limit_are_refused():
    x = np.broadcast_to(np.uint8(0), (2, 2**31 + 1))
    for call in (
        rbfcs.lift,
        lambda x: rbfcs.cluster_coreset(x, 1),
        lambda x: rbfcs.kernel_sum(x, x, gamma=1),
    ):
        with pytest.raises(ValueError, match="limit of 8,388,608"):
            call(x)
