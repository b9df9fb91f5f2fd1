"""Checks on scalar arguments. A label reads ``"function: argument"`` and starts the message."""

import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any


def check_integer(label: str, value: Any, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{label} must be an integer, got {value!r}")
    number = operator.index(value)
    if number < least or (most is not None and number > most):
        bounds = f"at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{label} must be {bounds}, got {number}")
    return number


def check_choice(label: str, value: Any, choices: Sequence[Any]) -> None:
    if isinstance(value, bool) or value not in choices:
        raise ValueError(f"{label} must be {' or '.join(map(repr, choices))}, got {value!r}")


def _as_float(label: str, value: Any) -> float:
    if getattr(value, "shape", None) == ():  # a NumPy scalar, or a tensor with no axes
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | numbers.Real):
        raise TypeError(f"{label} must be a number, got {value!r}")
    return float(value)


def check_number(
    label: str, value: Any, *, least: float | None = None, most: float = math.inf
) -> float:
    """A finite number, which is positive unless ``least`` is given."""
    number = _as_float(label, value)
    high_enough = number > 0 if least is None else number >= least
    if not (high_enough and number <= most and math.isfinite(number)):
        lower = "positive" if least is None else f"at least {least:g}"
        upper = "finite" if most == math.inf else f"at most {most:g}"
        raise ValueError(f"{label} must be {lower} and {upper}, got {value!r}")
    return number


def check_tolerance(label: str, value: Any) -> float:
    if not 1e-10 <= _as_float(label, value) < 1:
        raise ValueError(f"{label} must be at least 1e-10 and less than 1, got {value!r}")
    return float(value)


def check_size_or_eps(
    function: str, size: Any, eps: Any, most: float = math.inf
) -> tuple[int | None, float | None]:
    if (size is None) == (eps is None):
        raise ValueError(f"{function}: give either size or eps, got size={size!r} and eps={eps!r}")
    if size is None:
        return None, check_number(f"{function}: eps", eps, most=most)
    return check_integer(f"{function}: size", size, 1), None
