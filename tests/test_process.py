"""Imports, settings and signals, each in a process of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from rbfcs import _native


def run(code, **environment):
    inherited = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "RBFCS_ISA")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_import_loads_no_heavy_library():
    loaded = run("import rbfcs, sys; rbfcs.sensitivities([1, 2, 4]); print(*sys.modules)").split()
    assert not {"torch", "sklearn", "scipy", "rbfcs._native.cuda"} & set(loaded)


def test_show_config():
    shown = run("import rbfcs; rbfcs.show_config()", RBFCS_ISA="baseline", OMP_NUM_THREADS="1,4")
    assert "instruction set: baseline" in shown and "threads:         1" in shown
    assert ("cuda" in shown) == _native.is_built("cuda")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity here")
def test_threads_follow_affinity_until_set():
    code = """
import os, rbfcs
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(rbfcs.get_num_threads())
rbfcs.set_num_threads(3)
print(rbfcs.get_num_threads())
"""
    assert run(code).split() == ["1", "3"]


@pytest.mark.skipif(not shutil.which("nvcc") or "RBFCS_CUDA" in os.environ, reason="CUDA not due")
def test_the_cuda_module_is_built_and_loads_with_no_gpu():
    code = "from rbfcs import _native; print(_native.load('cuda').FUSED_WIDTH)"
    assert int(run(code, CUDA_VISIBLE_DEVICES="")) > 18


@pytest.mark.parametrize("columns", [100, 300])
def test_ctrl_c_stops_a_pass(columns):
    # Overlapping windows: a pass over these would take many minutes.
    code = f"""
import _thread, faulthandler, threading, numpy as np, rbfcs
faulthandler.dump_traceback_later(60, exit=True)
series = np.random.default_rng(0).integers(256, size=10**8, dtype="uint8")
threading.Timer(1, _thread.interrupt_main).start()
try:
    rbfcs.sensitivities(np.lib.stride_tricks.sliding_window_view(series, {columns}), tol=1e-9)
except KeyboardInterrupt:
    print(round(rbfcs.sensitivities(series[:{columns * 999}].reshape(999, -1)).sum()))
"""
    assert int(run(code)) == pytest.approx(columns + 3, 1e-2)
