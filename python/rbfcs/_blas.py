"""Finds BLAS for the native passes: SciPy's on the CPU, cuBLAS on a GPU."""

import ctypes
import functools
import importlib
import os
import threading
from types import ModuleType
from typing import Any


def _capsule_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, *arguments)((name, ctypes.pythonapi))


def _scipy_routine(name: str) -> int:
    capsule = importlib.import_module("scipy.linalg.cython_blas").__pyx_capi__[name]
    signature = _capsule_function("PyCapsule_GetName", ctypes.c_char_p)(capsule)
    if b" int *" not in signature:
        raise RuntimeError(
            f"rbfcs needs a BLAS with 32-bit integers; SciPy's {name} is {signature}"
        )
    pointer = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.c_char_p)
    return int(pointer(capsule, signature))


@functools.cache
def load_scipy_blas(native: ModuleType) -> None:
    native.load_blas(_scipy_routine)


@functools.cache
def load_cublas(native: ModuleType) -> None:
    library = _cublas()
    native.load_blas(lambda name: ctypes.cast(getattr(library, name), ctypes.c_void_p).value)


def _cublas() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


@functools.cache
def _controller() -> Any:
    import threadpoolctl

    importlib.import_module("scipy.linalg.cython_blas")  # only loaded libraries are found
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def describe_blas() -> str:
    found = _controller().info()
    names = (f"{i['internal_api']} {i['version']} ({i.get('architecture', '?')})" for i in found)
    return ", ".join(names) or "the system's"


def _set_threads(counts: list[int]) -> None:
    import threadpoolctl

    for library, count in zip(_controller().lib_controllers, counts, strict=True):
        library.set_num_threads(count)
    # Otherwise threadpoolctl would ignore the next thread to enter or leave.
    threadpoolctl.OpenBLASController.clear_controlling_thread()


class _SingleThreadedBlas:
    """The pool supplies the threads. The limit is process-wide, so its users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._before = [library.num_threads for library in _controller().lib_controllers]
                _set_threads([1] * len(self._before))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                _set_threads(self._before)

    def forget_users(self) -> None:
        self._lock, self._users = threading.Lock(), 0


single_threaded_blas = _SingleThreadedBlas()
os.register_at_fork(after_in_child=single_threaded_blas.forget_users)
