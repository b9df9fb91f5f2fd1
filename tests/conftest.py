"""Fixtures that run a test on every back end."""

import contextlib
import ctypes
import os
import pathlib
import subprocess
import sys
import types

import numpy as np
import pytest
import threadpoolctl
import torch

from rbfcs import _backend, _blas, _native

CPU = ["baseline", "avx2", "avx512", "lanes512"]
GPU = ["emulator", "emulator-reverse", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="session", autouse=True)
def _one_thread_for_the_reference():
    """Test processes run side by side, where idle BLAS and OpenMP threads would spin."""
    torch.set_num_threads(1)
    with threadpoolctl.threadpool_limits(1):
        yield


def run_python(code, **environment):
    """What a new process printed. It can import from this folder."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "RBFCS_ISA")}
    options = {"env": inherited | environment, "cwd": pathlib.Path(__file__).parent}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def torchrun(ranks, script, *arguments):
    """What a script printed. Its path is from the project's root."""
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [*launch, f"--nproc-per-node={ranks}", pathlib.Path(__file__).parents[1] / script]
    return subprocess.check_output([*command, *arguments], text=True, timeout=900)


class Place:
    """Carries NumPy arrays to a back end, and its results back."""

    def __init__(self, name, device):
        self.name, self.device = name, device
        self.emulated = name.startswith("emulator")

    def put(self, value):
        if self.device is None or not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(value).to(self.device)

    def get(self, value):
        if self.device is None:
            assert isinstance(value, np.ndarray)
            return value
        assert value.device.type == self.device
        return value.cpu().numpy()

    def call(self, function, *args, **options):
        return function(*map(self.put, args), **{k: self.put(v) for k, v in options.items()})

    def run(self, function, *args, **options):
        return self.get(self.call(function, *args, **options))


class EmulatedCublas(ctypes.CDLL):
    def __getattr__(self, name):
        find = self["find_cublas_routine"]
        find.restype = ctypes.c_void_p
        return find(name.encode())


def emulate_cuda(monkeypatch):
    """Sends CPU tensors down the CUDA path, to the kernels' own source built for the host."""
    native, load, empty = _native.load("emulator"), _native.load, torch.empty

    def poisoned(*args, **options):
        tensor = empty(*args, **options)
        tensor.reshape(-1).view(torch.uint8).fill_(0xFF)  # NaN, or -1
        return tensor

    monkeypatch.setattr(_native, "load", lambda name: native if name == "cuda" else load(name))
    monkeypatch.setattr(_backend, "_is_cuda", lambda tensor: True)
    monkeypatch.setattr(_backend, "cuda_is_built", lambda: True)
    monkeypatch.setattr(_blas, "_cublas", lambda: EmulatedCublas(native.__file__))
    monkeypatch.setattr(torch, "empty", poisoned)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda _: types.SimpleNamespace(cuda_stream=0)
    )


def enter(name, monkeypatch):
    if name == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        return Place(name, "cuda")
    if name == "host":
        return Place(name, None)
    if name == "tensor":
        return Place(name, "cpu")
    module, _, order = name.partition("-")
    if module in ("emulator", "lanes512"):
        if not _native.is_built(module):
            pytest.skip("built without RBFCS_TEST_BACKENDS")
    elif module not in _native.instruction_sets() or not _native.is_built(module):
        pytest.skip(f"this processor or this build has no {module}")
    if module == "emulator":
        monkeypatch.setenv("RBFCS_EMULATOR_ORDER", order)
        emulate_cuda(monkeypatch)
        return Place(name, "cpu")
    monkeypatch.setattr(_native, "instruction_set", lambda: name)
    return Place(name, None)


@pytest.fixture(params=CPU + GPU)
def anywhere(request, monkeypatch):
    """Every instruction set and back end."""
    return enter(request.param, monkeypatch)


@pytest.fixture(params=["host", "tensor", GPU[0], GPU[2]])
def place(request, monkeypatch):
    """Every kind of array."""
    return enter(request.param, monkeypatch)


@pytest.fixture
def rng():
    return np.random.default_rng(20)
