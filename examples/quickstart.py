"""Scores the rows of a data set, draws a coreset, and prints what it found.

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

core = rbfcs.coreset(x, min(2000, max(1, len(x) // 5)), method="paper", seed=0)
print(core)


def kernel_sum(rows, weights, query, gamma):
    distances = np.square(rows.reshape(len(rows), -1) - query).sum(axis=1)
    return np.sum(weights * np.exp(-gamma * distances))


queries = x[:: max(1, len(x) // 20)].reshape(-1, x[0].size).astype(float)
gamma = 1 / (2 * queries.var(axis=0).sum() or 1)
errors = [
    abs(kernel_sum(core.points, core.weights, query, gamma) / kernel_sum(x, 1, query, gamma) - 1)
    for query in queries
]
print(f"Its Gaussian kernel sums at {len(queries)} rows are {np.mean(errors):.1%} off on average.")
