"""The two kernels, and their default width."""

import dataclasses
import math
from typing import Any

import numpy as np

from ._backend import Backend
from ._checks import check_choice, check_number
from ._distinct import distinct_rows
from ._inputs import as_weights
from ._placement import Placement, scale_for
from ._rows import Rows, select_rows, small_rows
from ._source import as_source
from ._systematic import draw_by
from ._transfer import on_device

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


def rows_and_kernel(
    function: str, x: Any, weights: Any, name: str, gamma: Any, device: Any
) -> tuple[Rows, Kernel]:
    """A public function's arguments, checked."""
    gamma = check_kernel(function, name, gamma)
    source = on_device(function, as_source(f"{function}: x", x), device)
    weights = as_weights(f"{function}: weights", weights, source.rows, source.backend)
    source.check_finite()
    rows = select_rows(source, weights)
    return rows, choose_kernel(name, gamma, rows if gamma else distinct_rows(rows).rows)


def choose_kernel(name: str, gamma: float | None, distinct: Rows) -> Kernel:
    """Without ``gamma``, its width is the median distance between pairs of unequal rows."""
    if gamma is not None:
        return Kernel(name, gamma)
    median = _median_distance(distinct)
    exponent = -Kernel(name, 1).power * math.log10(median)
    if not abs(exponent) <= 300:
        raise ValueError(
            f"{distinct.source.label} is on a scale at which gamma would be 1e{exponent:.0f}; "
            "rescale it"
        )
    return Kernel(name, (1 / median) ** Kernel(name, 1).power)


def _median_distance(distinct: Rows) -> float:
    rng, weights, host = np.random.default_rng(0), distinct.host_weights(), Backend()
    positions, chances = draw_by(weights, _SAMPLE, rng)
    shuffle = rng.permutation(count := len(positions))
    points, shares = distinct.points(positions[shuffle]), (weights[positions] / chances)[shuffle]
    points /= (unit := 2.0 ** math.frexp(max(points.max(), -points.min()))[1] / 2)
    # A typical step sets the scale, since beside a sentinel the others' squares would underflow.
    sizes = np.sort(np.abs(np.diff(points[:64], axis=0)).max(axis=1))
    if len(sizes := sizes[sizes > 0]) == 0:
        return 1.0
    placement = Placement(host, points[0], scale_for(sizes[len(sizes) // 2]), True)
    gaps = np.arange(1, min(count // 2, _PAIRS // count) + 1)  # every pair, if there are few
    own, others = np.arange(count).repeat(len(gaps)), (np.arange(count)[:, None] - gaps) % count
    rows = Rows(small_rows(host, points).source, None, own)
    squares = placement.squares(rows, others.ravel(), points)
    masses = (shares[:, None] * shares[others] / (1 + (2 * gaps == count))).ravel()
    if not (apart := (squares > 0) & (masses > 0)).any():
        return 1.0
    square = np.quantile(squares[apart], 0.5, weights=masses[apart], method="inverted_cdf")
    return math.sqrt(square) / placement.scale * unit
