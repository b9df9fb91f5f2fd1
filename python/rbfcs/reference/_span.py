"""An orthonormal basis for the directions that rows span, told apart from their rounding."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


def rounding_errors(x: NDArray[Any], centre: Floats) -> Floats:
    """How far each stored value may be from the one meant. Whole numbers are exact."""
    p = x.astype(np.float64)
    if x.dtype.kind != "f":
        return np.zeros_like(p)
    with np.errstate(over="ignore"):
        is_single = (p.astype(np.float32) == p).all(axis=0) & (p != np.rint(p)).any(axis=0)
    roundoff = np.maximum(float(np.finfo(x.dtype).eps) / 2, is_single * 2.0**-24)
    beyond_fractions = np.abs(p) * roundoff >= 1
    return np.asarray(roundoff * np.where(p == np.rint(p), beyond_fractions * (p - centre), p))


def span(x: NDArray[Any], weights: Floats, *, lifted: bool) -> Floats:
    """Values at each row of a basis of the functions ``1, p, |p|²``, or of ``p`` alone.

    Gram-Schmidt, twice over. A remainder ``f`` is kept if it is more than four times what the
    rounding of the input could have made, and more than 1e-11 of the terms that it is summed from.
    """
    n, d = x.shape
    centre = np.median(x[weights > 0].astype(np.float64), axis=0) if lifted else np.zeros(d)
    p = x - centre
    sizes = np.abs(p).max(axis=1)
    unit = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    p, errors = p / unit, rounding_errors(x, centre) / unit
    square = (p * p).sum(axis=1)
    # Scaling a row changes no span, and keeps a sentinel from drowning the other rows.
    row_scale = np.sqrt(weights / weights.sum() / (1 + square))
    columns = np.column_stack([np.ones(n), p, square]).T
    a, errors = columns * row_scale, errors * row_scale[:, None]
    energy = (a * a).sum(axis=1)
    shared = 0.5 if x.dtype == np.float16 else 2.0

    values, functions, rank = np.zeros((d + 2, n)), np.zeros((d + 2, d + 2)), 0
    for k in range(d + 2) if lifted else range(1, d + 1):
        f, z = a[k], np.eye(1, d + 2, k)[0]
        for _ in range(2):
            overlap = values[:rank] @ f
            f, z = f - overlap @ values[:rank], z - overlap @ functions[:rank]
        noise = 1e-22 * (z * z) @ energy
        if errors.any():
            moves = errors * (z[1:-1] + 2 * z[-1] * p)
            together = shared * (row_scale @ moves).sum()
            noise += 16 * ((moves * moves).sum() + together**2 / energy[0])
        if f @ f > noise:
            values[rank], functions[rank] = f / np.sqrt(f @ f), z / np.sqrt(f @ f)
            rank += 1
    return np.asarray((functions[:rank] @ columns).T)
