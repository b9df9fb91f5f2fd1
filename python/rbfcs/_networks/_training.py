"""Fits a whole network to standardised host rows: centres, width, a subset, and output weights."""

from typing import Any

import numpy as np

from .._backend import Array, Backend
from .._clustering import cluster_coreset
from .._clustering._survey import Survey
from .._distinct import distinct_rows
from .._kernel import Kernel, choose_kernel
from .._rows import Rows, small_rows
from .._systematic import draw_by
from ._coresets import network_coreset
from ._features import Fit, moments, solve

_FOR_CENTRES, _FOR_WIDTH = 64, 12  # rows for each centre
_AUTOMATIC = 200  # rows for each centre; the excess error is at most about its inverse


class Trainer:
    """``y`` is standardised too, and every weight is positive."""

    def __init__(self, x: Array, y: Array, weights: Array, count: int, seed: int) -> None:
        self.x, self.y, self.weights, self._rng = x, y, weights, np.random.default_rng(seed)
        self._rows = small_rows(Backend(), x, weights / weights.max())
        self._survey = Survey(self._rows, self._rng)
        self._sample = self._survey.sample(max(_FOR_CENTRES * count, 20_000))
        source, masses = self._sample.source, self._sample.weights
        found = cluster_coreset(source, count, weights=masses, seed=seed)
        self.centres = found.points.astype(np.float64)
        self._square = (found.cost or 0) / float(found.weights.sum()) * self._survey.scale**2
        self._strata: Any = None

    def search_width(self, name: str) -> Kernel:
        """Halves the median heuristic's width, down to that of the clusters; or else doubles it."""
        start = choose_kernel(name, None, distinct_rows(self._sample).rows)
        subset = self.draw(max(_FOR_WIDTH * len(self.centres), 4000))
        least, best = self.fit(start, *subset).error, start
        radius = self._square**0.5 / self._survey.scale
        for factor in (2.0**start.power, 0.5**start.power):
            trial = start
            for _ in range(12 if factor > 1 else 2):
                trial = Kernel(name, trial.gamma * factor)
                if (error := self.fit(trial, *subset).error) < 0.995 * least:
                    least, best = error, trial
                # Fine detail shows no gain until the width nears it, so a tie goes on.
                elif error > 1.05 * least or not 4 * radius < trial.width < start.width:
                    break
            if best is not start:
                break
        return best

    def subset(self, kernel: Kernel, size: int | str | None) -> tuple[Any, Array]:
        """Positions and weights for ``coreset_size``."""
        if isinstance(size, int):
            seed = int(self._rng.integers(2**63))
            options: Any = {"kernel": kernel.name, "gamma": kernel.gamma, "seed": seed}
            core = network_coreset(self.x, self.y, size, weights=self.weights, **options)
            return core.indices, core.weights.astype(np.float64)
        return self.draw(max(_AUTOMATIC * len(self.centres), 50_000) if size else len(self.x))

    def draw(self, size: int) -> tuple[Any, Array]:
        """Evenly along the clusters, with more from small ones and from where targets stray."""
        if 2 * size >= len(self.x):
            return slice(None), self.weights
        if self._strata is None:
            self._strata = self._stratify(self._rows)
        order, importance = self._strata
        drawn, chances = draw_by(importance, size, self._rng)
        return order[drawn], self.weights[order[drawn]] / chances

    def _stratify(self, rows: Rows) -> tuple[Array, Array]:
        count, weights = len(self.centres), rows.host_weights()
        labels, squares, *_ = self._survey.placement(self._square).assign(rows, self.centres)
        masses = np.maximum(np.bincount(labels, weights, count), 1e-300)
        strays = np.zeros(len(labels))
        for column in self.y.T:
            steps = column - (np.bincount(labels, weights * column, count) / masses)[labels]
            strays += steps**2 / ((weights @ steps**2) or 1)
        # A row's leverage is large in a small cluster, and far from its centre.
        leverages = (1 / count / masses)[labels] + squares / (2 * (weights @ squares) or 1)
        importance = np.zeros(len(labels))
        for part in (np.ones(len(labels)), leverages, np.sqrt(strays * leverages), strays):
            importance += part / ((weights @ part) or 1)
        order = rows.backend.sort_codes(labels, count)
        return order, (weights * importance)[order]

    def fit(
        self, kernel: Kernel, positions: Any, weights: Array, alpha: float | None = None
    ) -> Fit:
        gram = moments(kernel, self.centres, self.x[positions], self.y[positions], weights)
        ridge = None if alpha is None else alpha / self.weights.sum()
        return solve(gram, len(self.centres), samples(weights), ridge)


def samples(weights: Array) -> float:
    """Whole weights count copies of a row. Others are worth their effective number."""
    if (weights == np.round(weights)).all():
        return float(weights.sum())
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))
