"""``Coreset.save`` and ``load``."""

import json
import pathlib
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import rbfcs
from rbfcs import Coreset


def assert_same(found, expected):
    for name, value in vars(expected).items():
        if name in ("points", "weights", "indices"):
            torch.testing.assert_close(getattr(found, name), value, rtol=0, atol=0)
        else:
            assert getattr(found, name) == value


@pytest.fixture
def core(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["größe", 7, ("a", "b")])
    return rbfcs.coreset(frame, 10, radius=2, seed=0)


def test_round_trip(core, tmp_path):
    core.save(path := tmp_path / "no suffix")
    assert_same(Coreset.load(str(path)), core)
    assert_same(pickle.loads(pickle.dumps(core)), core)
    with np.load(path, allow_pickle=False) as arrays:
        np.testing.assert_array_equal(arrays["points"], core.points)


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.bool, torch.half, torch.bfloat16, torch.int64]
)
def test_tensors_keep_their_dtype(dtype, tmp_path):
    core = rbfcs.coreset((3 * torch.rand(100, 2, 3)).floor().to(dtype), 9)
    core.save(tmp_path / "core.npz")
    assert_same(Coreset.load(tmp_path / "core.npz", device="cpu"), core)


def test_changed_values_open_as_they_were_saved(core, tmp_path):
    core.weights[:2], core.indices[:] = [0, -1], core.indices + 10**6
    core.save(tmp_path / "core.npz")
    assert_same(Coreset.load(tmp_path / "core.npz"), core)


def test_a_failed_save_loses_nothing(core, tmp_path, monkeypatch):
    core.save(path := tmp_path / "core.npz")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    core.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600

    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        core.save(path)
    assert sorted(tmp_path.iterdir()) == [path, link]
    assert_same(Coreset.load(path), core)


def test_damage_is_refused_or_harmless(core, tmp_path):
    core.save(path := tmp_path / "core.npz")
    whole = path.read_bytes()
    for place in range(len(whole)):
        changed = whole[:place] + bytes([whole[place] ^ (1 << place % 8)]) + whole[place + 1 :]
        for data in (whole[:place], changed):
            path.write_bytes(data)
            try:
                found = Coreset.load(path)
            except ValueError as error:
                assert "damaged, or is not a saved coreset" in str(error)
            else:
                assert_same(found, core)


def test_foreign_and_newer_files(tmp_path):
    path = tmp_path / "file.npz"
    for arrays in ({"x": np.ones(3)}, {"rbfcs": np.array([print], object)}):
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match="not a saved coreset"):
            Coreset.load(path)
    np.savez(path, rbfcs=np.frombuffer(json.dumps({"format": 99}).encode(), "uint8"))
    with pytest.raises(ValueError, match="format 99, which needs a newer rbfcs"):
        Coreset.load(path)
    with pytest.raises(FileNotFoundError):
        Coreset.load(tmp_path / "missing")


def test_format_1_still_opens():
    core = Coreset.load(pathlib.Path(__file__).parent / "saved/coreset_1.npz")
    settings = {"method": "balanced", "kernel": "laplacian", "gamma": 0.5, "size": 2}
    points, weights = np.float32([[0, 0], [3, 4]]), np.float32([2, 1])
    assert_same(core, Coreset(points, weights, np.array([0, 2]), 3, ("a", "b"), settings))
    assert core.kernel_sum([[0, 0]]) == pytest.approx(2 + np.exp(-2.5))
