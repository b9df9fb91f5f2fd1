"""Finds the rarest colours of a photograph by a coreset's density, and checks them.

Usage: python examples/anomalies.py [rows.npy]
"""

import sys

import numpy as np
from sklearn.datasets import load_sample_image

import rbfcs

x = np.load(sys.argv[1]) if len(sys.argv) > 1 else load_sample_image("flower.jpg").reshape(-1, 3)
x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-30)  # the kernel has one width

core = rbfcs.coreset(x, 500, seed=0)
ranked = np.argsort(core.log_density(x))
count = len(x) // 1000 + 1
print(f"The rarest of {len(x):,} rows are {ranked[:5].tolist()}.")

# The exact density of every row would cost n² kernel values, so check the rarest hundredth.
exact = rbfcs.kernel_sum(x, x[ranked[: 10 * count]], gamma=core.settings["gamma"], log=True)
agreed = np.mean(exact[:count] <= np.sort(exact)[count - 1])
print(f"{agreed:.1%} of the coreset's rarest {count} are so by the exact density too.")
