"""The thread count, and a report of what is in use."""

import functools
import os

from . import _native
from ._checks import check_integer
from ._version import __version__

_threads: int | None = None


def set_num_threads(count: int | None) -> None:
    """Use ``count`` CPU threads from now on, or the default for ``None``."""
    global _threads
    _threads = None if count is None else check_integer("set_num_threads: count", count, 1, 1024)


def get_num_threads() -> int:
    """The count set, or else the CPUs that this process may use, capped by ``OMP_NUM_THREADS``."""
    if _threads is not None:
        return _threads
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cpus, _openmp_threads() or cpus)


@functools.cache
def _openmp_threads() -> int:
    """Read once, as OpenMP does. It allows a list, with one count for each level of nesting."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() else 0


def show_config() -> None:
    """Print the back ends, instruction set, threads and BLAS in use."""
    from ._blas import describe_blas

    print(f"rbfcs {__version__}")
    print(f"back ends:       {'cpu, cuda' if _native.is_built('cuda') else 'cpu'}")
    supported = ", ".join(_native.instruction_sets())
    print(f"instruction set: {_native.instruction_set()} (of {supported})")
    print(f"threads:         {get_num_threads()}")
    print(f"BLAS:            {describe_blas()}")
