"""Peak memory of ``sensitivities`` for each further row, result included. Linux only."""

import functools
import time

import numpy as np

import rbfcs
from harness import DEVICES, peak_bytes, place, register

OPTIONS = {
    "default": lambda rng, n: {},
    "paper": lambda rng, n: {"norm": 1},
    "tight": lambda rng, n: {"tol": 1e-4},
    "weights": lambda rng, n: {"weights": rng.integers(50, size=n)},
    "groups": lambda rng, n: {"groups": rng.integers(10, size=n)},
    "weights_groups": lambda rng, n: {"weights": rng.random(n), "groups": rng.integers(10, size=n)},
}


def measure(options, dtype, device):
    rng, sizes, peaks = np.random.default_rng(0), (2 * 10**7, 4 * 10**7), []
    for rows in sizes:
        x = place(rng.integers(256, size=(rows, 4), dtype="uint8").astype(dtype), device)
        chosen = {k: place(v, device) if np.ndim(v) else v for k, v in options(rng, rows).items()}
        start = time.perf_counter()
        peaks.append(peak_bytes(functools.partial(rbfcs.sensitivities, x, **chosen), device))
    slope = (peaks[1] - peaks[0]) / (sizes[1] - sizes[0])
    return time.perf_counter() - start, {"bytes_a_row": slope, "target": 24}


def register_all():
    for name, options in OPTIONS.items():
        for dtype in ("uint8", "float64"):
            for device in DEVICES[::2]:
                register(
                    f"memory/{name}/{dtype}/{device}",
                    functools.partial(measure, options, dtype, device),
                )
