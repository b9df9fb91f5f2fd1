"""Threads, child processes, Ctrl-C, too little memory, and very many calls."""

import gc
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rbfcs
from conftest import run_python
from functions import FUNCTIONS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def results(seed):
    """Large enough for the pool, and wide enough for BLAS."""
    rng = np.random.default_rng(seed)
    x, wide = rng.normal(size=(40_000, 3)).astype("f"), rng.normal(size=(1200, 140))
    return [
        rbfcs.sensitivities(wide),
        rbfcs.AliasTable(rbfcs.sensitivities(x)).draw(10**5, seed=seed),
        rbfcs.kernel_sum(x, x[:50], gamma=1),
        rbfcs.coreset(x, 20, seed=seed).weights,
        rbfcs.cluster_coreset(x, 40, seed=seed).points,
        rbfcs.cluster_coreset(x, 40, objective="kcenter").points,
    ]


def test_concurrent_calls():
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(results, range(4)))
    np.testing.assert_equal(together, [results(seed) for seed in range(4)])


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_started_during_a_call(method):
    expected, done = results(0), threading.Event()

    def keep_busy(x):
        while not done.is_set():
            rbfcs.sensitivities(x)

    busy = threading.Thread(target=keep_busy, args=[np.random.default_rng(0).random((5000, 140))])
    busy.start()
    try:
        children = multiprocessing.get_context(method).Pool(2)
    finally:
        done.set()
        busy.join()
    with children:
        np.testing.assert_equal(children.map_async(results, [0, 0], 1).get(120), [expected] * 2)


LONG_CALLS = {
    "fused scores": "rbfcs.sensitivities(windows(100), tol=1e-9)",
    "wide scores": "rbfcs.sensitivities(windows(300), tol=1e-9)",
    "kernel sums": "rbfcs.kernel_sum(windows(50), windows(50)[:100_000], gamma=1e-5)",
    "coreset": "rbfcs.coreset(windows(8)[:10**6], 200_000)",
    "kmeans": "rbfcs.cluster_coreset(windows(16)[:10**6], 500_000)",
    "kcenter": "rbfcs.cluster_coreset(windows(16)[:10**6], 500_000, objective='kcenter')",
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c(name):
    code = f"""
import _thread, faulthandler, threading, numpy as np, rbfcs
faulthandler.dump_traceback_later(40, exit=True)
series = np.random.default_rng(0).integers(256, size=10**8, dtype="uint8")
windows = lambda width: np.lib.stride_tricks.sliding_window_view(series, width)
threading.Timer(1, _thread.interrupt_main).start()
try:
    {LONG_CALLS[name]}
except KeyboardInterrupt:
    print(round(rbfcs.sensitivities(series[:99_900].reshape(999, -1)).sum()))
"""
    assert int(run_python(code)) == pytest.approx(103, 1e-2)


@linux_only
@pytest.mark.unsanitized
def test_too_little_memory_is_a_memory_error():
    """Each call is given more and more room, and so fails at one allocation after another."""
    code = """
import resource, numpy as np, rbfcs
np.setbufsize(16)  # NumPy itself crashes if it finds no room for a ufunc's buffer
rng = np.random.default_rng(0)
x, wide = rng.random((200_000, 4)), rng.random((3000, 300))
calls = [
    lambda: rbfcs.sensitivities(x).sum(),
    lambda: rbfcs.sensitivities(wide).sum(),
    lambda: rbfcs.AliasTable(x.ravel()).draw(10**6, seed=0).sum(),
    lambda: rbfcs.kernel_sum(x, x[:20], gamma=1).sum(),
    lambda: rbfcs.coreset(x, 10, seed=0).indices.sum(),
    lambda: rbfcs.cluster_coreset(x, 50, seed=0).cost,
    lambda: rbfcs.cluster_coreset(x, 50, objective="kcenter").cost,
]
rbfcs.set_num_threads(2)
expected = [call() for call in calls]
for call, value in zip(calls, expected):
    if call is calls[-1]:
        rbfcs.set_num_threads(6)  # which there is no room to start
    for failures in range(1000):
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 400_000 * (failures + 1), -1))
        try:
            found = call()
            break
        except MemoryError:
            pass
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert found == value
    print(failures)
"""
    # With these, glibc keeps no freed memory that a later call could use unseen.
    printed = run_python(code, MALLOC_MMAP_THRESHOLD_="4096", MALLOC_ARENA_MAX="1")
    assert min(map(int, printed.split())) > 0


@linux_only
@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_ten_thousand_calls_leave_nothing(kind, rng):
    x, weights = kind(rng.random((40, 3))), kind(rng.random(40))
    spoilt = kind(np.full((40, 3), np.nan))

    def run(rounds):
        for _ in range(rounds):
            rbfcs.AliasTable(rbfcs.sensitivities(x, weights)).draw(10)
            rbfcs.kernel_sum(x, x, weights, gamma=1)
            rbfcs.cluster_coreset(x, 3, weights=weights)
            rbfcs.l1_svd(x)
            with pytest.raises(ValueError):
                rbfcs.kernel_sum(x, spoilt, gamma=1)
        for name in ("coreset", "stream", "gaussian bounds"):
            FUNCTIONS[name](x, weights, 1)
        gc.collect()
        objects = len(gc.get_objects())
        with open("/proc/self/statm") as sizes:
            return int(sizes.read().split()[1]), objects, sys.getrefcount(x)

    before, after = run(300), run(1500)
    assert after[0] - before[0] < 128 and after[1] - before[1] < 100 and after[2] == before[2]


@pytest.mark.large
def test_more_than_two_to_the_31_values():
    series = np.resize(
        np.random.default_rng(0).integers(256, size=1009, dtype="uint8"), 2**31 + 1009 * 64
    )
    rows = len(series) // 64 // 1009 * 1009
    x, copies = series[: rows * 64].reshape(rows, 64), rows // 1009
    assert x.size > 2**31
    np.testing.assert_allclose(
        rbfcs.sensitivities(x)[-1009:] * copies, rbfcs.sensitivities(x[:1009]), 0.02
    )
    assert rbfcs.cluster_coreset(x, 2000).weights.tolist() == [copies] * 1009
    for data, part in ((x, x[:1009]), (x.ravel(), series[:1009])):
        for count in (1, 5):
            found, one = (rbfcs.kernel_sum(own, part[:count], gamma=1e-6) for own in (data, part))
            np.testing.assert_allclose(found, one * (len(data) / 1009), 1e-5)
