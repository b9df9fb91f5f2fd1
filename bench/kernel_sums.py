"""``kernel_sum`` beside torch at its best chunk size, PyKeOps, and the bare matrix product."""

import functools

import numpy as np
import torch

import baselines
import rbfcs
from data import synthetic
from harness import DEVICES, place, race, register

SHAPES = [  # rows, queries, columns
    (50_000, 2000, 2),
    (50_000, 2000, 8),
    (50_000, 2000, 16),
    (512, 200_000, 8),
    (1000, 100, 5),
    (20_000, 2000, 128),
    (20_000, 2000, 784),
]


def with_keops(x, queries, kernel, gamma):
    from pykeops.torch import LazyTensor

    squares = LazyTensor(queries[:, None]).sqdist(LazyTensor(x[None]))
    return (-gamma * (squares if kernel == "gaussian" else squares.sqrt())).exp().sum(1)[:, 0]


def measure(shape, kernel, device):
    rows, count, columns = shape
    array = synthetic("normal", rows + count, columns)
    x, queries = place(array[:rows], device), place(array[rows:], device)
    tensors = torch.as_tensor(x), torch.as_tensor(queries)
    gamma = (2 * columns) ** (-1 if kernel == "gaussian" else -0.5)
    calls = {"ours": lambda: rbfcs.kernel_sum(x, queries, kernel=kernel, gamma=gamma)}
    if columns > 16:
        out = tensors[0].new_empty(count, rows)
        calls["product"] = lambda: torch.mm(tensors[1], tensors[0].T, out=out)
        if device != "cuda":
            calls["product_numpy"] = lambda: np.matmul(
                array[rows:], array[:rows].T, out=out.numpy()
            )
    else:
        for bits in (22, 25, 28) if device == "cuda" else (18, 20, 22):
            calls[f"torch_{bits}"] = functools.partial(
                baselines.kernel_sum, *tensors, None, kernel, gamma, 1 << bits
            )
        calls["keops"] = functools.partial(with_keops, *tensors, kernel, gamma)
        calls["keops"]()  # compiles
    times, results = race(calls, stint=0.1)
    exact = rbfcs.reference.kernel_sum(array[:rows], array[rows:][:50], kernel=kernel, gamma=gamma)
    counters = {
        "err": float(np.abs(torch.as_tensor(results["ours"][:50]).cpu().numpy() / exact - 1).max())
    }
    for peer, target in ({"product": 0.8} if columns > 16 else {"torch": 5, "keops": 2}).items():
        best = min(seconds for name, seconds in times.items() if name.startswith(peer))
        counters |= {f"x_{peer}": best / times["ours"], f"target_{peer}": target}
    return times["ours"], counters


def register_all():
    for shape in SHAPES:
        for kernel in ("gaussian", "laplacian"):
            for device in DEVICES:
                name = "kernel_sum/{}/{}x{}x{}/{}".format(kernel, *shape, device)
                register(name, functools.partial(measure, shape, kernel, device))
