"""The same functions in plain float64 NumPy: short, slow, and the yardstick of the tests."""

from ._algorithm import L1SVD, coreset, l1_svd, lift, sensitivities

__all__ = ["L1SVD", "coreset", "l1_svd", "lift", "sensitivities"]
