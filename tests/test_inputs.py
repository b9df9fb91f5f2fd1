"""Data as users hold it gives the result of clean data."""

import numpy as np
import pandas as pd
import pytest
import torch

import rbfcs
from cases import assert_scores, skewed
from rbfcs import _source, reference

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("columns", [1, 6, 133])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(anywhere, rng, dtype, columns):
    if anywhere.emulated and columns > 100:
        columns = 37
    x = rng.uniform(0, 120, (300, columns))
    x = (x > 60 if dtype == "bool" else x if dtype[0] == "u" else x - 60).astype(dtype)
    scores = anywhere.run(rbfcs.sensitivities, x)
    assert scores.dtype == ("float64" if dtype.endswith(("64", "int32")) else "float32")
    assert_scores(scores, reference.sensitivities(x, tol=1e-4))


LAYOUTS = {
    "column-major": lambda x: np.asfortranarray(x),
    "every other row": lambda x: np.repeat(x, 2, axis=0)[::2],
    "every other column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "inner columns": lambda x: np.pad(x, ((0, 0), (1, 2)), constant_values=np.nan)[:, 1:-2],
    "images": lambda x: x.reshape(len(x), 1, 2, -1),
    "channels last": lambda x: (
        x.reshape(len(x), 2, -1).transpose(0, 2, 1).copy().transpose(0, 2, 1)
    ),
}


@pytest.mark.parametrize("columns", [2, 10, 132])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(anywhere, rng, layout, dtype, columns):
    if anywhere.emulated and columns > 100:
        columns = 38
    x = skewed(rng, 333, columns).astype(dtype)
    found = anywhere.run(rbfcs.sensitivities, LAYOUTS[layout](x))
    assert_scores(found, anywhere.run(rbfcs.sensitivities, x), 1e-4)


def test_containers(rng, tmp_path):
    x = skewed(rng, 200, 4)
    np.save(tmp_path / "x.npy", x)
    records = np.zeros(200, [("flag", "u1"), ("row", "f8", 4)])
    records["row"] = x
    for held in (
        x.tolist(),
        pd.DataFrame(x),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        x[::-1, ::-1].copy()[::-1, ::-1],
        x.astype(">f8"),
        x.astype(np.longdouble),
        x.astype(object),
        np.ma.masked_array(x, False),
        records["row"],
    ):
        assert_scores(rbfcs.sensitivities(held), rbfcs.sensitivities(x), 1e-4)


def test_a_vector_is_one_column(place, rng):
    x = skewed(rng, 200, 1)
    assert_scores(place.run(rbfcs.sensitivities, x[:, 0]), reference.sensitivities(x))


def test_mixed_data_frame(rng):
    a, b, c = rng.integers(9, size=99), rng.random(99) < 0.5, rng.normal(size=99)
    frame = pd.DataFrame({"a": pd.array(a, "Int64"), "b": b, "c": c})
    assert_scores(rbfcs.sensitivities(frame), reference.sensitivities(np.column_stack([a, b, c])))


def test_times(rng):
    seconds = 1_700_000_000 + rng.integers(10**6, size=(300, 2))
    for times in (
        seconds.astype("datetime64[s]"),
        seconds.astype("datetime64[s]").astype("M8[ns]"),
    ):
        assert_scores(rbfcs.sensitivities(times), reference.sensitivities(seconds))


def test_integers_too_long_for_float64_keep_their_differences(place, rng):
    small = rng.integers(-200, 200, size=(300, 3))
    found = place.run(rbfcs.sensitivities, small + 1_700_000_000_000_000_000)
    assert_scores(found, reference.sensitivities(small))


def test_weights_of_any_kind(place, rng):
    x, weights = skewed(rng, 200, 3), rng.integers(3, size=200)
    expected = reference.sensitivities(x, weights)
    strided = np.repeat(weights, 2).astype("float16")[::2]
    for held in (weights, weights.tolist(), pd.Series(weights), weights.astype("uint8"), strided):
        assert_scores(place.run(rbfcs.sensitivities, x, held), expected)


def test_input_that_must_be_copied_is_copied_in_pieces(rng, monkeypatch):
    monkeypatch.setattr(_source, "_STAGED", 1000)
    x = skewed(rng, 20_000, 4)
    assert_scores(rbfcs.sensitivities(x.astype(">f8")), reference.sensitivities(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_unit_norm_tensors_lose_a_rank_at_any_precision(place, dtype):
    x = torch.randn(600, 24, generator=torch.Generator().manual_seed(0))
    x = torch.nn.functional.normalize(x + 0.3).to(place.device or "cpu", dtype)
    scores = rbfcs.sensitivities(x)
    assert scores.dtype == torch.float32
    assert float(scores.sum()) == pytest.approx(1 + 25, 1e-2)


def test_input_is_left_as_it_was(place, rng):
    x, weights = place.put(skewed(rng, 300, 3)), place.put(rng.random(300))
    before = place.get(x).copy(), place.get(weights).copy()
    rbfcs.coreset(x, 20, weights=weights, components=2)
    rbfcs.l1_svd(x, weights)
    assert (place.get(x) == before[0]).all() and (place.get(weights) == before[1]).all()
