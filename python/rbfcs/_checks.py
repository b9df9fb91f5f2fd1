"""Checks on scalar arguments. A label reads ``"function: argument"`` and starts the message."""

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


def check_tolerance(label: str, value: Any) -> float:
    if not isinstance(value, float | numbers.Real):
        raise TypeError(f"{label} must be a number, got {value!r}")
    if not 1e-10 <= float(value) < 1:
        raise ValueError(f"{label} must be at least 1e-10 and less than 1, got {value!r}")
    return float(value)
