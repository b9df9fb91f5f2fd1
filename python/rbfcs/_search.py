"""Looks for the queries at which a coreset is most wrong."""

from typing import NamedTuple

import numpy as np

from ._backend import Array, to_numpy
from ._ball import Ball
from ._kernel import Kernel
from ._kernel_sum import exact_sums
from ._pairs import Space
from ._rows import Rows, small_rows
from ._source import ArraySource, Source
from ._systematic import draw_by

_EXHAUSTIVE = 1 << 35  # values: up to here every row is a query
_SAMPLE, _WORST, _NEIGHBOURS, _ROUNDS = 4096, 32, 32, 4


class Findings(NamedTuple):
    mean: float
    largest: float
    worst_query: Array
    queries: int


class Comparison:
    """``log_unit`` is that of the rows' weights, in the coreset's."""

    def __init__(self, core: Rows, rows: Rows, log_unit: float, kernel: Kernel) -> None:
        self.core, self.rows, self.log_unit, self.kernel = core, rows, log_unit, kernel

    def exact(self, queries: Source) -> Array:
        return exact_sums(self.rows, queries, self.kernel, True)

    def errors(self, queries: Source, exact: Array | None = None) -> Array:
        exact = self.exact(queries) if exact is None else exact
        rough = exact_sums(self.core, queries, self.kernel, True)
        return np.abs(np.expm1(np.minimum(to_numpy(rough - exact) - self.log_unit, 700)))

    def at_rows(self, rng: np.random.Generator) -> Findings:
        rows, weights = self.rows, self.rows.host_weights()
        everything = rows.count**2 * (rows.source.columns + 16) <= _EXHAUSTIVE
        sample, chances = draw_by(weights, rows.count if everything else _SAMPLE, rng)
        errors = np.full(rows.count, -1.0)

        def measure(positions: Array) -> None:
            if len(positions := np.unique(positions[errors[positions] < 0])):
                own = rows.source.take(rows.indices(positions))
                errors[positions] = self.errors(ArraySource(rows.source.label, rows.backend, own))

        measure(sample)
        if not everything:
            # Relative errors are large where the sum is small, and at rows that weigh a lot in it.
            logs = to_numpy(rows.by_position(exact_sums(self.core, rows.source, self.kernel, True)))
            measure(draw_by(np.exp(np.maximum(logs.min() - logs, -600)), _SAMPLE, rng)[0])
            heavy = draw_by(self.core.host_weights(), _SAMPLE // 16, rng)[0]
            measure(self._neighbours(self.core.points(heavy), 1))
            for _ in range(_ROUNDS):
                worst = np.argpartition(-errors, _WORST)[:_WORST]
                measure(self._neighbours(rows.points(worst), _NEIGHBOURS))
        mean = np.average(errors[sample], weights=weights[sample] / chances)
        worst_query = rows.points(errors.argmax(0, keepdims=True))[0]
        return Findings(float(mean), float(errors.max()), worst_query, int((errors >= 0).sum()))

    def in_ball(self, ball: Ball, rng: np.random.Generator) -> Findings:
        def measure(points: Array) -> Array:
            return self.errors(small_rows(self.rows.backend, points).source)

        points = ball.sample(_SAMPLE, rng)
        mean = (errors := measure(points)).mean()
        for step in min(ball.radius, 2 * self.kernel.width) * 0.7 ** np.arange(3 * _ROUNDS):
            near = np.repeat(points[np.argsort(-errors)[:_WORST]], _NEIGHBOURS // 2, axis=0)
            near = ball.clip(near + step * rng.standard_normal(near.shape) / near.shape[1] ** 0.5)
            points, errors = np.vstack([points, near]), np.append(errors, measure(near))
        return Findings(float(mean), float(errors.max()), points[errors.argmax()], len(points))

    def _neighbours(self, points: Array, count: int) -> Array:
        """The positions of up to ``count`` of the nearest rows to each point."""
        placement = Space(self.rows.backend, self.kernel, points[0], True).placement
        labels, squares = map(to_numpy, placement.assign(self.rows, points)[:2])
        order = np.argsort(labels.astype(np.int16), kind="stable")
        cells = np.split(order, np.cumsum(np.bincount(labels))[:-1])
        return np.concatenate(
            [c if len(c) <= count else c[np.argpartition(squares[c], count)[:count]] for c in cells]
        )
