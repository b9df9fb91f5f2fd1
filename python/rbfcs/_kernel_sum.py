"""Kernel sums, to a relative accuracy that holds for every query."""

import math
from typing import Any, NamedTuple

import numpy as np

from ._backend import Array, astype, dtype_name, opaque_to_compilers, take, to_numpy
from ._inputs import as_weights
from ._kernel import Kernel, check_kernel
from ._pairs import Space, refuse_range
from ._placement import OutOfRange
from ._rows import Rows, select_rows
from ._source import Source, as_source
from ._transfer import as_queries, on_device


@opaque_to_compilers
def kernel_sum(
    x: Any,
    queries: Any,
    weights: Any = None,
    *,
    kernel: str = "gaussian",
    gamma: float,
    log: bool = False,
    device: Any = None,
) -> Array:
    """``sum(w * k(p, q))`` over the rows ``p`` of ``x``, for each row ``q`` of ``queries``.

    ``k`` is ``exp(-gamma |p - q|²)``, or for ``"laplacian"`` ``exp(-gamma |p - q|)`` with the
    Euclidean norm. The relative error is under 10⁻⁵ in float32 and 10⁻¹² in float64, however far
    the rows are from the origin. Weights may be negative; the error is then relative to the sum
    under ``|w|``. ``log=True`` gives the logarithm, which stays accurate where the sum underflows.
    """
    if check_kernel("kernel_sum", kernel, gamma) is None:
        raise TypeError("kernel_sum: gamma must be a number, got None")
    source = on_device("kernel_sum", as_source("kernel_sum: x", x), device)
    weights = as_weights(
        "kernel_sum: weights", weights, source.rows, source.backend, signed=not log
    )
    asked = as_queries("kernel_sum: queries", queries, source)
    return sums_for_caller(select_rows(source, weights), asked, Kernel(kernel, float(gamma)), log)


def sums_for_caller(rows: Rows, queries: Source, kernel: Kernel, log: bool) -> Array:
    """A tensor if either side is one, and float64 if either side asks for it."""
    with np.errstate(over="ignore"):
        found = astype(
            exact_sums(rows, queries, kernel, log), max(rows.source.dtype, queries.dtype)
        )
    return (rows if queries.backend.device is None else queries).backend.result(found)


def exact_sums(rows: Rows, queries: Source, kernel: Kernel, log: bool) -> Array:
    """float64 results, which are as accurate as the wider of the two sources' dtypes asks."""
    source, parts = rows.source, []
    try:
        for _, matrix in queries.matrices():
            centre = np.zeros(source.columns)
            if "int64" in dtype_name(matrix):  # nanosecond times have more digits than float64
                centre += to_numpy(matrix[0])
            space = Space(rows.backend, kernel, centre, "float64" in (source.dtype, queries.dtype))
            sums = scaled_sums(space, rows, matrix)
            parts.append(sums.logs() if log else sums.values())
    except OutOfRange:
        raise refuse_range(kernel, source, queries) from None
    return parts[0] if len(parts) == 1 else rows.backend.xp.concatenate(parts)


class ScaledSums(NamedTuple):
    """The true sums are ``sums * exp(exponents)``, a row of them for each query."""

    sums: Array
    exponents: Array | float
    xp: Any

    def logs(self) -> Array:
        return self.xp.log(self.sums[:, 0]) + self.exponents

    def values(self) -> Array:
        exp = math.exp if isinstance(self.exponents, float) else self.xp.exp
        return self.sums[:, 0] * exp(self.exponents)


def scaled_sums(space: Space, rows: Rows, queries: Array, **options: Any) -> ScaledSums:
    """Takes the options of ``Space.sums``. Doubtful queries are done again with more care.

    An exponent's rounding error grows with it, and the mean exponent of the terms, as they weigh
    in the sum ``F``, is at most ``log(W / F)``. So the sum itself says how far it can be trusted.
    """
    backend, xp = rows.backend, rows.backend.xp
    total = float(rows.count)
    if rows.weights is not None:
        total = float(abs(rows.by_position(rows.weights)).sum(dtype=xp.float64))
    options["weight_scale"] = rows.count / total
    exponent = math.log(total / rows.count)

    def doubtful(sums: Array, exponent: float) -> Array:
        return xp.where(abs(sums[:, 0]) < rows.count * math.exp(-exponent))[0]

    try:
        sums = space.sums(rows, queries, **options)
    except OutOfRange:
        if space.dtype == "float64":
            raise
        sums = (space := space.in_float64()).sums(rows, queries, **options)
    if space.dtype == "float32":
        rounding = 2.0**-24 * (2 + math.sqrt(rows.source.columns) / 3)
        if not len(again := doubtful(sums, min(35, 1e-5 / rounding - 1))):
            return ScaledSums(sums, exponent, xp)
        sums[again] = space.in_float64().sums(rows, take(queries, again), **options)
    if not len(again := doubtful(sums, 570)):
        return ScaledSums(sums, exponent, xp)
    far, space = take(queries, again), space.in_float64()
    shifts, exponents = backend.zeros(len(again)) + math.inf, backend.zeros(len(sums)) + exponent
    space.nearest(rows, far, shifts, backend.empty(len(again), "int64"), options.get("offsets"))
    sums[again] = space.sums(rows, far, shifts=shifts, **options)
    exponents[again] -= space.rate * shifts ** (space.kernel.power / 2)
    return ScaledSums(sums, exponents, xp)
