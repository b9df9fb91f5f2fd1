"""The compiled back ends: one module for each instruction set, and one for CUDA."""

import functools
import importlib
import importlib.util
import os
from types import ModuleType


@functools.cache
def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}.passes")


def is_built(name: str) -> bool:
    package = f"{__name__}.{name}"
    return bool(importlib.util.find_spec(package) and importlib.util.find_spec(f"{package}.passes"))


def instruction_sets() -> list[str]:
    """Those that this processor runs, the fastest last."""
    return list(importlib.import_module(f"{__name__}.features").instruction_sets())


@functools.cache
def instruction_set() -> str:
    supported = instruction_sets()
    chosen = os.environ.get("RBFCS_ISA") or supported[-1]
    if chosen not in supported:
        raise ValueError(f"RBFCS_ISA must be one of {supported} on this processor, got {chosen!r}")
    return chosen
