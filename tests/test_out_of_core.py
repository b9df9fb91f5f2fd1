"""Rows that are not in memory: memory maps, Parquet, DataLoaders, and streaming through a GPU."""

import contextlib
import tracemalloc
import types

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader

import rbfcs
from cases import assert_scores
from conftest import enter
from rbfcs import _source, _thinning, _transfer
from rbfcs.training import _score_dataset


def check_everything(source, x, **options):
    def host(array):
        assert isinstance(array, np.ndarray) or array.is_cpu
        return np.asarray(array)

    y = np.sin(x[:, 0])
    assert_scores(host(rbfcs.sensitivities(source, **options)), rbfcs.sensitivities(x, tol=1e-4))
    sums = rbfcs.kernel_sum(source, x[:9], np.abs(y), gamma=0.3, **options)
    np.testing.assert_allclose(host(sums), rbfcs.kernel_sum(x, x[:9], np.abs(y), gamma=0.3), 1e-5)
    core = rbfcs.coreset(source, 50, seed=0, **options)
    assert rbfcs.evaluate(core, source, **options).mean_relative < 0.01
    clusters = rbfcs.cluster_coreset(source, 9, seed=0, **options)
    assert clusters.cost == pytest.approx(
        np.square(x - host(clusters.points)[host(clusters.labels)]).sum(), 1e-5
    )
    for own in (
        core,
        *(f(source, y, 50, **options) for f in (rbfcs.network_coreset, rbfcs.signed_coreset)),
    ):
        np.testing.assert_array_equal(host(own.points), x[host(own.indices)])


@pytest.fixture
def x(rng):
    return rng.standard_t(7, (900, 3)).astype("f")


def test_parquet_row_groups(x, tmp_path):
    pq.write_table(
        pa.table(dict(zip("abc", x.T, strict=True))), tmp_path / "x.parquet", row_group_size=250
    )
    file = pq.ParquetFile(tmp_path / "x.parquet")
    check_everything(rbfcs.Batches(lambda: map(file.read_row_group, range(file.num_row_groups))), x)
    assert rbfcs.coreset(rbfcs.Batches(lambda: file.iter_batches(100)), 5).columns == tuple("abc")


def test_a_data_loader(x):
    check_everything(rbfcs.Batches(DataLoader(x, 128).__iter__), x)


def test_a_memory_map_keeps_its_state_on_disk(rng, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", x := rng.normal(size=(4_000_000, 2)).astype("f"))
    mapped, expected = np.load(tmp_path / "x.npy", mmap_mode="r"), rbfcs.sensitivities(x)
    check_everything(mapped[:900], x[:900])
    monkeypatch.setattr(_source, "_SPILLED", 10**6)
    tracemalloc.start()
    scores = rbfcs.sensitivities(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(scores, expected)
    assert peak < 1.8 * scores.nbytes


def test_embedded_rows_can_wait_on_disk(x, monkeypatch):
    expected = rbfcs.training.score_dataset(data := torch.from_numpy(x).bfloat16())
    monkeypatch.setattr(_score_dataset, "_HELD", 0)
    assert rbfcs.training.score_dataset(data).equal(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_very_many_rows_are_thinned_first(place, rng, monkeypatch, weighted):
    if place.emulated:
        pytest.skip("too slow to emulate")
    for name, value in {"_MOST_ROWS": 0, "_POOL": 20_000, "_BLOCK": 1 << 17}.items():
        monkeypatch.setattr(_thinning, name, value)
    x = rng.normal(size=(100_000, 2)).astype("f")
    x[77_777], weights = (
        40,
        rng.random(100_000) * (np.arange(100_000) > 30_000) if weighted else None,
    )
    parts = [place.put(part) for part in np.array_split(x, 31)]
    core = rbfcs.coreset(rbfcs.Batches(lambda: parts), 50, weights=place.put(weights), seed=0)
    indices = place.get(core.indices)
    np.testing.assert_array_equal(place.get(core.points), x[indices])
    assert 77_777 in indices and core.source_rows == 100_000
    assert float(core.weights.sum()) == pytest.approx(weights.sum() if weighted else 100_000, 1e-5)
    assert (
        place.call(rbfcs.evaluate, core, x, weights=weights, queries=x[:99]).mean_relative < 0.003
    )


def test_thinning_keeps_repeated_rows_once(monkeypatch):
    for name, value in {"_MOST_ROWS": 0, "_POOL": 1000, "_BLOCK": 1 << 16}.items():
        monkeypatch.setattr(_thinning, name, value)
    core = rbfcs.coreset(np.arange(120_000) % 3, 100)
    assert core.indices.tolist() == [0, 1, 2] and core.weights == pytest.approx([40_000] * 3)


@pytest.mark.parametrize("name", ["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_host_rows_through_a_gpu(x, name, monkeypatch):
    """Emulated, this checks the bookkeeping, and nothing about streams or pinned memory."""
    if enter(name, monkeypatch).emulated:
        stream = types.SimpleNamespace(cuda_stream=0, record_event=list, wait_event=len)
        empty, device = torch.empty, torch.device
        monkeypatch.setattr(torch, "empty", lambda *a, pin_memory=False, **k: empty(*a, **k))
        monkeypatch.setattr(
            _transfer, "CudaBackend", _on_host(_transfer.CudaBackend, device("cpu"))
        )
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
        fakes = {
            "current_stream": lambda _: stream,
            "Stream": lambda _: stream,
            "current_device": int,
        }
        for attribute, fake in (fakes | {"stream": contextlib.nullcontext}).items():
            monkeypatch.setattr(torch.cuda, attribute, fake)
    monkeypatch.setattr(_transfer, "_BLOCK", 1000)
    check_everything(x, x, device="cuda")
    for kernel in ("gaussian", "laplacian"):
        found, expected = (
            rbfcs.sensitivity_bounds(x[:300], kernel=kernel, device=d) for d in ("cuda", None)
        )
        np.testing.assert_allclose(found, expected, 0.2)


def _on_host(backend, cpu):
    class Emulated(backend):
        def __init__(self, gpu, device):
            super().__init__(cpu, device)

    return Emulated


def test_other_devices_are_refused(x):
    assert len(rbfcs.sensitivities(x, device="cpu")) == len(x)
    with pytest.raises(ValueError, match="can't be processed on device='meta'"):
        rbfcs.sensitivities(x, device="meta")
