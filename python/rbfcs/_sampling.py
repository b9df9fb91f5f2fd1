"""Independent draws in proportion to scores."""

import os
from typing import Any

import numpy as np

from ._backend import Array, Backend, astype, backend_for, opaque_to_compilers
from ._checks import check_integer
from ._inputs import as_numbers, refuse_masses, result_dtype


def random_key(label: str, seed: Any) -> int:
    """The generator's 64-bit key. ``None`` draws fresh entropy."""
    if seed is None:
        return int.from_bytes(os.urandom(8), "little")
    return int(
        np.random.SeedSequence(check_integer(label, seed, 0)).generate_state(1, np.uint64)[0]
    )


def _build(label: str, backend: Backend, scores: Array) -> tuple[Array, Any]:
    view = backend.view(scores)
    plan = backend.run("plan_alias", view)
    if plan.count == 0:
        raise refuse_masses(label, scores)
    table = backend.empty(len(scores), "int64")
    backend.run("build_alias", view, plan, backend.view(table))
    return table, plan


def _draw(backend: Backend, table: Array, capacity: int, count: int, key: int) -> Array:
    out = backend.empty(count, "int64")
    if count:
        backend.run("draw", backend.view(table), capacity, key, backend.view(out))
    return out


class AliasTable:
    """Draws index ``i`` with probability ``scores[i] / sum(scores)``, in constant time each.

    Scores may have any magnitude. A zero score is never drawn, and a positive one always can be.
    The table takes 8 bytes an item, on the scores' device, and does not refer to them once built.
    """

    @opaque_to_compilers
    def __init__(self, scores: Any) -> None:
        label = "AliasTable: scores"
        backend, array = backend_for(label, scores), as_numbers(label, scores)
        if array.ndim != 1 or len(array) == 0:
            raise ValueError(
                f"{label} must be a vector that is not empty, got shape {tuple(array.shape)}"
            )
        table, plan = _build(label, backend, astype(array, result_dtype(array)))
        self._table, self._capacity, self._device = table, int(plan.capacity), backend.device

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"AliasTable({len(self):,} items)"

    @opaque_to_compilers
    def draw(self, count: int, *, seed: int | None = None) -> Array:
        """``count`` int64 indices, with replacement. A seed gives the same on every back end."""
        count = check_integer("AliasTable.draw: count", count, 0)
        key = random_key("AliasTable.draw: seed", seed)
        backend = backend_for("AliasTable: scores", self._table)
        backend.device = self._device
        return backend.result(_draw(backend, self._table, self._capacity, count, key))


def importance_sample(backend: Backend, scores: Array, count: int, key: int) -> tuple[Array, Array]:
    """The distinct indices of ``count`` draws, and each one's hits over its expected hits."""
    table, plan = _build("scores", backend, scores)
    draws = _draw(backend, table, plan.capacity, count, key)
    indices, hits = backend.xp.unique(draws, return_counts=True)
    chances = backend.empty(len(indices))
    views = backend.view(indices), backend.view(chances)
    backend.run("alias_probabilities", backend.view(scores), plan, *views)
    return indices, hits / (count * chances)
