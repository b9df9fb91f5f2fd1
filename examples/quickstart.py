"""Scores the rows of a data set, builds a coreset, and prints what it found.

Usage: python examples/quickstart.py [rows.npy]    (scikit-learn's digits without a file)
"""

import sys
import time

import numpy as np

import rbfcs

if len(sys.argv) > 1:
    x = np.load(sys.argv[1], mmap_mode="r")
else:
    from sklearn.datasets import load_digits

    x = load_digits().images

start = time.perf_counter()
scores = rbfcs.sensitivities(x)
print(f"Scored {len(x):,} rows of {x[0].size} values in {time.perf_counter() - start:.3f} s.")
print(f"The scores total {scores.sum():.1f}: one more than the rank of the lifted rows.")
print(f"The median is {np.median(scores):.3g}. The rows that matter most:")
for row in np.argsort(-scores)[:5]:
    print(f"  row {row:<9} {scores[row]:.3g}")

for method in ("balanced", "paper", "uniform"):
    core = rbfcs.coreset(x, min(1000, len(x) // 10 + 1), method=method, seed=0)
    found = rbfcs.evaluate(core, x)
    print(core)
    print(f"  kernel sums are {found.mean_relative:.3%} off, and at worst {found.max_relative:.2%}")
