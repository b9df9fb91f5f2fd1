"""``sensitivities`` beside the plain iteration, in float64 and in float32."""

import functools

import numpy as np
import torch

import rbfcs
from baselines import lewis_scores
from data import real_sets, synthetic
from harness import DEVICES, place, race, register

SHAPES = [
    ("normal", 256, 32),
    ("normal", 300_000, 3),
    ("normal", 300_000, 16),
    ("heavy", 300_000, 8),
    ("embedding", 300_000, 12),
    ("normal", 1_000_000, 8),
    ("heavy", 1_000_000, 13),
    ("normal", 10_000_000, 8),
    ("heavy", 10_000_000, 16),
    ("heavy", 200_000, 33),
    ("normal", 200_000, 64),
    ("embedding", 100_000, 128),
    ("embedding", 100_000, 384),
    ("embedding", 50_000, 768),
]


def target(rows, columns, device):
    if (rows, columns) == (256, 32):
        return {"target": 3}
    if columns > 16:
        return {"target": 3 if device == "cuda" else 4}
    return {"target": 20} if rows >= 300_000 else {}


def worst_error(found, exact):
    found, exact = (torch.as_tensor(scores).double().cpu() for scores in (found, exact))
    return 100 * float((found / exact - 1).abs().nan_to_num(np.inf).max())


def measure(load, device):
    array = load()
    x = place(array, device)
    plain = x if device == "cuda" else array
    times, results = race(
        {
            "ours": lambda: rbfcs.sensitivities(x),
            "f64": lambda: lewis_scores(plain),
            "f32": lambda: lewis_scores(plain, "float32"),
        }
    )
    exact = rbfcs.sensitivities(x, tol=1e-4)
    counters = {f"x_{name}": times[name] / times["ours"] for name in ("f64", "f32")}
    counters |= {f"err%_{name}": worst_error(found, exact) for name, found in results.items()}
    return times["ours"], counters | target(len(array), array[0].size, device)


def measure_reads(columns):
    x = torch.randn(10**8, columns, device="cuda")
    times, _ = race({"ours": lambda: rbfcs.sensitivities(x), "read": x.sum})
    return times["ours"], {"reads": times["ours"] / times["read"], "target": 12}


def measure_accuracy(load):
    x = load()
    times, results = race({"ours": lambda: rbfcs.sensitivities(x)}, rounds=1)
    error = worst_error(results["ours"], rbfcs.reference.sensitivities(x, tol=2e-4))
    return times["ours"], {"err%": error, "target": 1}


def register_all(folder):
    made = {f"{k}_{n}x{d}": functools.partial(synthetic, k, n, d) for k, n, d in SHAPES}
    for name, load in (made | real_sets(folder)).items():
        for device in DEVICES:
            register(f"scores/{name}/{device}", functools.partial(measure, load, device))
    for name, load in real_sets(folder).items():
        register(f"accuracy/{name}", functools.partial(measure_accuracy, load))
    for columns in (8, 16) if "cuda" in DEVICES else ():
        register(f"reads/100000000x{columns}/cuda", functools.partial(measure_reads, columns))
