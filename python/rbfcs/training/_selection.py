"""The ways to choose a subset. Each gives places in a ``Strata``, and their loss weights."""

import numpy as np

from .._backend import Array, Backend
from .._sampling import AliasTable
from ._strata import Strata

_FLOOR = 0.1  # of an epoch follows the scores alone, so that no item is forgotten
_MEMORY = 0.6  # of a priority outlasts a new loss, which augmentation makes noisy


class Selection:
    """``memory`` names the arrays, by place, that last from one choice to the next."""

    def __init__(self, strata: Strata, scores: Array, debias: float) -> None:
        self.strata, self.scores, self.debias = strata, strata.relative(scores), debias
        self.memory: dict[str, Array] = {}

    def choose(self, quotas: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        raise NotImplementedError

    def observe(self, places: Array, losses: Array) -> None:
        """Takes an epoch's finite losses, the latest last."""


class Draws(Selection):
    """Algorithm 1: independent draws in each class."""

    def __init__(self, strata: Strata, scores: Array, debias: float) -> None:
        super().__init__(strata, scores, debias)
        self._tables = [AliasTable(part) for part in np.split(self.scores, strata.starts[1:])]

    def choose(self, quotas: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        seeds = rng.integers(2**63, size=len(quotas))
        classes = zip(self._tables, self.strata.starts, quotas, seeds, strict=True)
        places = np.concatenate([at + table.draw(n, seed=seed) for table, at, n, seed in classes])
        return places, self.scores[places] ** -self.debias


class Credit(Selection):
    """Each item earns its chance as credit, and the richest are taken and pay 1.

    A uniform number from 0 to 1 is added before they are ranked. With equal chances, no item is
    then taken again before all have been, and each cycle is a new random permutation.
    """

    def __init__(self, strata: Strata, scores: Array, debias: float) -> None:
        super().__init__(strata, scores, debias)
        self.memory["credit"] = np.zeros(len(scores), np.float32)

    def choose(self, quotas: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        host, sizes, memory = Backend(), self.strata.sizes, self.memory
        places, chances = np.empty(count := quotas.sum(), np.int64), np.empty(count, np.float32)
        host.run(
            "take_by_credit",
            *map(host.view, (sizes, quotas, self.scores, memory.get("priority"), memory["credit"])),
            _FLOOR,
            int(rng.integers(2**63)),
            *map(host.view, (places, chances)),
        )
        if not self.debias:
            return places, np.ones_like(chances)
        usual = np.repeat((quotas / sizes).astype(np.float32), quotas)
        # Old credit can bring in an item whose chance has since become minute.
        return places, (usual / np.maximum(chances, 1e-3 * usual)) ** self.debias


class Feedback(Credit):
    """Credit, where chances follow recent losses. An item's score stands in until it has one."""

    def __init__(self, strata: Strata, scores: Array, debias: float) -> None:
        super().__init__(strata, scores, debias)
        self.memory["priority"] = self.scores.copy()
        self.memory["seen"] = np.zeros(len(scores), bool)

    def observe(self, places: Array, losses: Array) -> None:
        if len(places) == 0:
            return
        losses = np.maximum(losses, 0, dtype=np.float64)
        # Where most losses are large, as early on or in other units, none is hopeless yet.
        losses /= max(1, 2 * np.quantile(losses, 0.25))
        # For cross-entropy this is (1 - p) sqrt(p): highest for items that are nearly right, and
        # low for those that are learnt or hopeless, as wrong labels are.
        fresh = np.maximum(-np.expm1(-losses) * np.exp(-losses / 2), 1e-20)
        priority, seen = self.memory["priority"], self.memory["seen"]
        priority[places] = np.where(
            seen[places], _MEMORY * priority[places] + (1 - _MEMORY) * fresh, fresh
        )
        seen[places] = True
