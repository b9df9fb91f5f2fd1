"""Bad input gets an error that names the argument and the place."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import rbfcs
from cases import skewed
from rbfcs import _backend

CALLS = {
    "lift: x": rbfcs.lift,
    "l1_svd: a": rbfcs.l1_svd,
    "sensitivities: x": rbfcs.sensitivities,
    "coreset: x": lambda x: rbfcs.coreset(x, 10, components=2),
}


@pytest.mark.parametrize("shape", [(200, 3), (20_000, 3), (200, 140), (100, 900)])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("label", CALLS)
def test_values_that_are_not_finite(place, rng, label, bad, shape):
    if place.emulated and shape[1] > 200:
        pytest.skip("too slow to emulate")
    x = skewed(rng, *shape).astype("float32")
    x[[81, 99], [2, 0]] = bad
    message = f"{label} has 2 non-finite values, the first at row 81, column 2"
    with pytest.raises(ValueError, match=message):
        place.call(CALLS[label], x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.empty((0, 3)), r"x is empty: its shape is \(0, 3\)"),
        (torch.empty(4, 0), "x is empty"),
        (3.0, "x must be an array of rows"),
        (None, "x must be an array of rows"),
        ([[1, 2], [3]], "x cannot be read as one array"),
        (np.ones((3, 2), complex), "complex"),
        (torch.ones(3, 2, dtype=torch.complex64), "complex"),
        ([["1", "2"]], "text"),
        (pd.DataFrame({"a": [1, 2], "b": ["3", "4"]}), "'3' at row 0, column 1"),
        (pd.DataFrame({"a": pd.array([1, None]), "b": [True, False]}), "row 1, column 0"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), "masked values, the first at row 1, column 0"),
        (np.array(["2020-01-01", "NaT"], "M8[s]"), "missing times, the first at row 1"),
        (scipy.sparse.eye(3), "sparse"),
        (torch.eye(3).to_sparse(), "sparse"),
        (np.broadcast_to(0.0, (10**6, 10**5)), "100000 columns, above the limit.*components"),
    ],
)
def test_bad_data(x, message):
    with pytest.raises((ValueError, TypeError), match=f"sensitivities: .*{message}"):
        rbfcs.sensitivities(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.array([1, 1, -2.0, -1])}, "weights must be .* got -2.0 at row 2"),
        ({"weights": np.array([1, np.nan, 1, 1])}, "weights must be .* got nan at row 1"),
        ({"weights": np.array([1, 1, 1, np.inf])}, "weights must be .* got inf at row 3"),
        ({"weights": np.zeros(4)}, "weights are all zero"),
        ({"weights": np.ones(3)}, r"weights must have shape \(4,\).*got \(3,\)"),
        ({"groups": np.ones((4, 2))}, r"groups must have shape \(4,\)"),
        ({"groups": np.array([1, np.nan, 1, 1])}, "groups has missing labels, the first at row 1"),
        ({"groups": ["a", None, "b", "b"]}, "groups must be labels of one type"),
        ({"norm": 3}, "norm must be 1 or 2, got 3"),
        ({"components": 0}, "components must be at least 1"),
        ({"components": 0.9}, "components must be an integer"),
        ({"tol": 0}, "tol must be at least"),
        ({"tol": float("nan")}, "tol must be at least"),
    ],
)
def test_bad_arguments(place, options, message):
    with pytest.raises((ValueError, TypeError), match=f"sensitivities: {message}"):
        place.call(rbfcs.sensitivities, np.eye(4), **options)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.array([1, -1.0]), "got -1.0 at row 1"),
        (np.append(np.ones(9000), np.nan), "got nan at row 9000"),
        (np.array([np.inf, 1]), "got inf at row 0"),
        (np.zeros(3), "are all zero"),
        (np.ones(0), "not empty"),
        (np.ones((2, 2)), "vector"),
    ],
)
def test_bad_scores(place, scores, message):
    with pytest.raises(ValueError, match=f"AliasTable: scores .*{message}"):
        place.call(rbfcs.AliasTable, scores)


def test_bad_counts_and_choices():
    for call, message in [
        (lambda: rbfcs.coreset(np.eye(4), 0), "size must be at least 1"),
        (lambda: rbfcs.coreset(np.eye(4), 2, method="best"), "method must be"),
        (lambda: rbfcs.coreset(np.eye(4), 2, seed=-1), "seed must be at least 0"),
        (lambda: rbfcs.AliasTable([1]).draw(-1), "count must be at least 0"),
        (lambda: rbfcs.set_num_threads(0), "count must be from 1"),
        (lambda: rbfcs.lift(np.full((1, 1), 1e30, "float32")), "row 0 of x overflows float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("sentinel", [1e11, 1e13, 1e15, 1e20, 3e38, 1e300])
@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_sentinel_is_scored_right_or_named(rng, rows, sentinel):
    # One far row has Lewis weight 1, and leaves the others the affine functions.
    x = rng.normal(size=(rows, 3))
    x[17, 1] = 1e8
    expected = rbfcs.reference.sensitivities(x)
    x[17, 1] = sentinel
    try:
        np.testing.assert_allclose(rbfcs.sensitivities(x), expected, 1e-2)
    except ValueError as error:
        assert "at row 17, column 1" in str(error)


def test_a_cuda_tensor_on_a_build_without_cuda(monkeypatch):
    monkeypatch.setattr(_backend, "_is_cuda", lambda tensor: True)
    monkeypatch.setattr(_backend, "cuda_is_built", lambda: False)
    with pytest.raises(RuntimeError, match=r"built without CUDA.*RBFCS_CUDA=ON pip install"):
        rbfcs.sensitivities(torch.eye(3))
