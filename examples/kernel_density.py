"""Hands a coreset of a photograph's colours to scikit-learn's KernelDensity.

Usage: python examples/kernel_density.py [picture.png]    (also draws the coreset, and its errors)
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.neighbors import KernelDensity

import rbfcs

x = load_sample_image("china.jpg").reshape(-1, 3) / 255
queries = x[:: len(x) // 100]

# KernelDensity's "gaussian" is exp(-r² / (2 bandwidth²)). Its "exponential", exp(-r / bandwidth),
# is our "laplacian" with gamma = 1 / bandwidth.
bandwidth = 0.15
gamma = 1 / (2 * bandwidth**2)
core = rbfcs.coreset(x, 200, gamma=gamma, seed=0)

logs = []
for rows, weights in ((x, None), (core.points, core.weights)):
    start = time.perf_counter()
    model = KernelDensity(bandwidth=bandwidth).fit(rows, sample_weight=weights)
    logs.append(model.score_samples(queries))
    print(f"KernelDensity on {len(rows):,} rows took {time.perf_counter() - start:.3f} s.")
print(f"The densities differ by at most {np.abs(np.expm1(logs[1] - logs[0])).max():.3%}.")

if len(sys.argv) > 1:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    rbfcs.plot.coreset(core, x, ax=left)
    rbfcs.plot.errors(x, gamma=gamma, ax=right)
    figure.savefig(sys.argv[1], dpi=90)
