"""The two kernels, and their default width."""

import dataclasses
import math
from typing import Any

import numpy as np

from ._checks import check_choice, check_number
from ._rows import Rows
from ._systematic import draw_by

KERNELS = ("gaussian", "laplacian")
_SAMPLE, _PAIRS = 2048, 1 << 14


@dataclasses.dataclass(frozen=True)
class Kernel:
    """``exp(-gamma * distance**power)``, with the Euclidean distance."""

    name: str
    gamma: float

    @property
    def power(self) -> int:
        return 2 if self.name == "gaussian" else 1

    @property
    def width(self) -> float:
        """The distance at which it has fallen to ``1/e``."""
        return 1 / (math.sqrt(self.gamma) if self.power == 2 else self.gamma)

    def log_integral(self, columns: int) -> float:
        ball = columns / 2 * math.log(math.pi) - math.lgamma(columns / 2 + 1)
        return ball + math.lgamma(columns / self.power + 1) + columns * math.log(self.width)


def check_kernel(function: str, name: Any, gamma: Any) -> float | None:
    check_choice(f"{function}: kernel", name, KERNELS)
    return None if gamma is None else check_number(f"{function}: gamma", gamma, least=1e-300)


def choose_kernel(name: str, gamma: float | None, distinct: Rows) -> Kernel:
    """Without ``gamma``, its width is the median distance between pairs of unequal rows."""
    if gamma is not None:
        return Kernel(name, gamma)
    median = _median_distance(distinct)
    exponent = -Kernel(name, 1).power * math.log10(median)
    if abs(exponent) > 300:
        raise ValueError(
            f"{distinct.source.label} is on a scale at which gamma would be 1e{exponent:.0f}; "
            "rescale it"
        )
    return Kernel(name, (1 / median) ** Kernel(name, 1).power)


def _median_distance(distinct: Rows) -> float:
    rng, weights = np.random.default_rng(0), distinct.host_weights()
    positions, chances = draw_by(weights, _SAMPLE, rng)
    shuffle = rng.permutation(len(positions))
    points, shares = distinct.points(positions[shuffle]), (weights[positions] / chances)[shuffle]
    count = len(points)
    gaps = range(1, min(count // 2, _PAIRS // count) + 1)  # every pair, if there are few
    distances, masses = np.zeros((2, len(gaps), count))
    points /= (unit := 2.0 ** math.frexp(np.abs(points).max())[1] / 2)
    for row, gap in enumerate(gaps):
        steps = points - np.roll(points, gap, axis=0)
        sizes = np.maximum(np.abs(steps).max(axis=1), 1e-300)  # beside a sentinel, they are minute
        steps /= sizes[:, None]
        distances[row] = sizes * np.sqrt(np.einsum("ij,ij->i", steps, steps))
        masses[row] = shares * np.roll(shares, gap) / (2 if 2 * gap == count else 1)
    apart = (distances > 0) & (masses > 0)
    if not apart.any():
        return 1.0
    median = np.quantile(distances[apart], 0.5, weights=masses[apart], method="inverted_cdf")
    return float(median) * unit
