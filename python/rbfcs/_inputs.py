"""The one check on array arguments: what users hold, to arrays of real numbers."""

import math
import numbers
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._backend import (
    Array,
    Backend,
    astype,
    dtype_name,
    is_tensor,
    namespace,
    plain_tensor,
    to_numpy,
)

_BLOCK = 1 << 20  # values that a search for bad ones looks at together


def result_dtype(array: Array) -> str:
    wide = array.itemsize == 8 or dtype_name(array) in ("int32", "uint32")
    return "float64" if wide else "float32"


def _place(flat: Any, shape: tuple[int, ...]) -> str:
    row, column = divmod(int(flat), math.prod(shape[1:]))
    return f"row {row}, column {column}" if len(shape) > 1 else f"row {row}"


def refuse_masked(label: str, value: Any) -> None:
    """``np.asarray`` would read what lies under the mask, of an array or of a list's rows."""
    if isinstance(value, list | tuple) and "numpy.ma" in sys.modules:
        if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, value))):
            masked = list(map(np.ma.is_masked, value))
            if any(masked):
                row = masked.index(True)
                raise ValueError(f"{label} has masked values, the first at row {row}")
    elif isinstance(value, np.ndarray) and hasattr(value, "mask") and np.any(value.mask):
        place = _place(np.argmax(value.mask), value.shape)
        raise ValueError(f"{label} has masked values, the first at {place}")


def as_array(label: str, value: Any) -> Array:
    """A tensor or a NumPy array of any dtype, with at least one axis."""
    if is_tensor(value):
        array = plain_tensor(label, value)
    elif hasattr(value, "nnz"):
        raise TypeError(
            f"{label} is a sparse matrix; pass its .toarray(), or Batches of dense rows"
        )
    else:
        refuse_masked(label, value)
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ValueError(f"{label} cannot be read as one array: {error}") from error
    if array.ndim == 0:
        raise TypeError(f"{label} must be an array of rows, got a single {type(value).__name__}")
    return array


def as_numbers(label: str, value: Any) -> Array:
    """The same, in a dtype that the native passes read."""
    array = as_array(label, value)
    if not isinstance(array, np.ndarray):
        return array
    kind = array.dtype.kind
    if kind in "biuf":
        return array if array.itemsize <= 8 else array.astype(np.float64)
    if kind in "mM":
        if (missing := np.isnat(array)).any():
            raise ValueError(
                f"{label} has missing times, the first at {_place(missing.argmax(), array.shape)}"
            )
        return array.astype(np.int64)
    if kind != "O":
        what = {"c": "complex numbers", "U": "text", "S": "text"}.get(kind, f"dtype {array.dtype}")
        raise TypeError(f"{label} must hold real numbers, got {what}")
    # Data frames with boolean or nullable columns come this way. astype alone would parse text.
    for found in set(map(type, array.flat)):
        if not _is_real(found):
            flat = next(i for i, item in enumerate(array.flat) if not _is_real(type(item)))
            got = f"{array.flat[flat]!r} at {_place(flat, array.shape)}"
            raise TypeError(f"{label} must hold real numbers, got {got}")
    return array.astype(np.float64)


def _is_real(kind: type) -> bool:
    is_complex = issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real)
    return issubclass(kind, numbers.Number | np.bool_) and not is_complex


def check_finite(label: str, matrices: Iterable[tuple[int, Array]]) -> None:
    """Takes ``(first row, matrix)`` pairs."""
    count, place = 0, ""
    for first, matrix in matrices:
        step = max(1, _BLOCK // matrix.shape[1])
        for start in range(0, len(matrix), step):
            block = matrix[start : start + step]
            if is_tensor(block) and block.is_cpu:  # torch's is slower, and its threads then spin
                block = to_numpy(block)
            finite = namespace(block).isfinite(block)
            if finite.all():
                continue
            bad = np.argwhere(~to_numpy(finite))
            place = place or f"row {first + start + bad[0, 0]}, column {bad[0, 1]}"
            count += len(bad)
    if count:
        values = "value," if count == 1 else "values, the first"
        raise ValueError(f"{label} has {count} non-finite {values} at {place}")


def check_beside(label: str, value: Any, array: Array, rows: int, backend: Backend) -> None:
    """Checks an argument that has one entry for each row of the data."""
    home = backend.device
    if is_tensor(value) and not (value.is_cpu if home is None else value.device == home):
        raise ValueError(f"{label} is on {value.device}, but the data is on {home or 'cpu'}")
    if tuple(array.shape) != (rows,):
        raise ValueError(
            f"{label} must have shape ({rows},), one for each row, got {tuple(array.shape)}"
        )


def refuse_masses(label: str, masses: Array) -> ValueError:
    """The error for weights or scores that are negative, not finite, or all zero."""
    values = to_numpy(masses)
    bad = ~(np.isfinite(values) & (values >= 0))
    if not bad.any():
        return ValueError(f"{label} are all zero; at least one must be positive")
    row = int(bad.argmax())
    return ValueError(f"{label} must be finite and not negative, got {values[row]} at row {row}")


def as_weights(
    label: str, value: Any, rows: int, backend: Backend, *, signed: bool = False, part: bool = False
) -> Array | None:
    """A ``part`` of the data may have no weight at all."""
    if value is None:
        return None
    array = as_numbers(label, value)
    check_beside(label, value, array, rows, backend)
    dtype = dtype_name(array)
    weights = astype(
        backend.put(array), dtype if dtype in ("int32", "int64") else result_dtype(array)
    )
    least, most = float(weights.min()), float(weights.max())
    largest = max(most, -least)
    if part and largest == 0:
        return weights
    if not ((signed or least >= 0) and 0 < largest < math.inf):
        raise refuse_masses(label, abs(weights) if signed else weights)
    if not 1e-280 < largest < 1e280:
        raise ValueError(f"{label} reach {largest}; rescale them so that their sum fits in float64")
    return weights


def narrow(label: str, values: Array, dtype: str) -> Array:
    """Positive float64 results in the caller's dtype, if it can hold them."""
    limits: Any = np.finfo(dtype)
    if len(values) and not float(limits.smallest_subnormal) <= float(values.min()) <= float(
        values.max()
    ) <= float(limits.max):
        raise ValueError(
            f"{label} would not fit in {dtype}; rescale them, or pass the data as float64"
        )
    return astype(values, dtype)
