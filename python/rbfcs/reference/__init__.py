"""The algorithms in plain float64 NumPy: short and slow, to check the fast ones against."""

from ._algorithm import L1SVD, coreset, l1_svd, lift, sensitivities
from ._kernels import kernel_sum, true_sensitivities

__all__ = [
    "L1SVD",
    "coreset",
    "kernel_sum",
    "l1_svd",
    "lift",
    "sensitivities",
    "true_sensitivities",
]
