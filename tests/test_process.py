"""Imports and settings, each in a process of its own."""

import os
import shutil

import pytest

from conftest import run_python
from rbfcs import _native


def test_import_loads_no_heavy_library():
    loaded = run_python(
        "import rbfcs, sys; rbfcs.sensitivities([1, 2, 4]); print(*sys.modules)"
    ).split()
    assert not {"torch", "sklearn", "scipy", "rbfcs._native.cuda"} & set(loaded)


def test_show_config():
    shown = run_python(
        "import rbfcs; rbfcs.show_config()", RBFCS_ISA="baseline", OMP_NUM_THREADS="1,4"
    )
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
    assert run_python(code).split() == ["1", "3"]


@pytest.mark.skipif(not shutil.which("nvcc") or "RBFCS_CUDA" in os.environ, reason="CUDA not due")
def test_the_cuda_module_is_built_and_loads_with_no_gpu():
    code = "from rbfcs import _native; print(_native.load('cuda').FUSED_WIDTH)"
    assert int(run_python(code, CUDA_VISIBLE_DEVICES="")) > 18
