"""The grid of inputs, and what a job says about one of them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np

from harness import DEVICES, place

ROWS = [10**power for power in range(2, 8)]
COLUMNS = [1, 2, 5, 13, 17, 33, 100, 384, 1000]
DTYPES = ["float32", "float64", "uint8"]


@functools.cache
def _noise():
    return np.random.default_rng(0).standard_normal(1 << 22, "float32")


@functools.lru_cache(1)
def _table(rows, columns):
    """Thirty clusters of unequal size and spread, in which every row differs."""
    rng = np.random.default_rng([rows, columns])
    x = np.resize(_noise()[:4_194_301], (rows, columns))  # a prime, so that no row comes again
    labels = (30 * rng.random(rows) ** 2).astype(int)
    x *= (rng.uniform(0.3, 1, 30)[labels] * rng.uniform(0.8, 1.2, rows)).astype("float32")[:, None]
    x += rng.standard_normal((30, columns), "float32")[labels]
    return x


@dataclasses.dataclass(frozen=True)
class Case:
    rows: int
    columns: int
    device: str = "numpy"
    dtype: str = "float32"
    order: str = "C"
    extra: str = "plain"  # or "weights", "groups" or "both"

    def __str__(self):
        return "{}x{}/{}/{}/{}/{}".format(*dataclasses.astuple(self))

    @property
    def floats(self):
        return "float64" if self.dtype == "float64" else "float32"

    @property
    def bytes(self):
        return self.rows * self.columns * np.dtype(self.dtype).itemsize

    @property
    def gamma(self):
        """Near the median heuristic."""
        return 1 / (3 * self.columns * (900 if self.dtype == "uint8" else 1))

    def array(self):
        x = _table(self.rows, self.columns)
        if self.dtype == "uint8":
            x = (30 * x + 128).clip(0, 255)
        return np.asarray(x, self.dtype, self.order)

    def weights(self):
        wanted = self.extra in ("weights", "both")
        return np.random.default_rng(1).uniform(0.2, 2, self.rows) if wanted else None

    def groups(self):
        wanted = self.extra in ("groups", "both")
        return np.random.default_rng(2).integers(5, size=self.rows) if wanted else None

    def put(self, *arrays):
        return [None if array is None else place(array, self.device) for array in arrays]


@dataclasses.dataclass
class Contest:
    """``bytes`` and ``flops`` are the least that the job takes, by any method as accurate."""

    ours: Callable
    peers: dict[str, Callable]
    loss: Callable | None = None  # of either side's result; lower is better
    bytes: float = 0
    flops: float = 0
    share: float = 1  # of the job that the peers do, where all of it would take too long


def grid(columns, extras, devices, everything):
    """Every shape in the plainest form, and in one other; or with ``everything``, in all.

    The others take turns, so each value of each axis meets small, large, narrow and wide input.
    """
    devices = [device for device in DEVICES if device in devices]
    forms = list(itertools.product(devices, DTYPES, "CF", extras))
    others = itertools.cycle([forms[i] for i in np.random.default_rng(0).permutation(len(forms))])
    plainest = [(device, *forms[0][1:]) for device in devices if device in (devices[0], "cuda")]
    for shape in itertools.product(ROWS, columns):
        for form in forms if everything else dict.fromkeys([*plainest, next(others)]):
            yield Case(*shape, *form)


JOBS = {}


def job(work, *, columns=COLUMNS, extras=("plain", "weights"), devices=DEVICES):
    """Registers ``make(case) -> Contest``. ``work(n, d)`` is roughly its slower side's seconds."""

    def register(make):
        JOBS[make.__name__] = make, work, functools.partial(grid, columns, extras, devices)
        return make

    return register
