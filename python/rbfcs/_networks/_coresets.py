"""``network_coreset`` and ``signed_coreset``."""

import dataclasses
from typing import Any

import numpy as np

from .._backend import Array, astype, opaque_to_compilers, take, to_numpy
from .._checks import check_choice, check_integer, check_size_or_eps
from .._clustering._survey import Survey
from .._construct import algorithm_1, coreset, uniform_rows, weighted
from .._coreset import Coreset, assemble
from .._inputs import as_numbers, check_beside, check_finite
from .._kernel import rows_and_kernel
from .._pairs import refuse_range
from .._placement import OutOfRange
from .._rows import Rows
from .._sampling import random_key
from .._source import Source
from .._systematic import draw_by
from ._calibration import choose
from ._features import standardise

_PILOT, _PILOT_A_ROW = 200_000, 50  # rows that stand in for all of them, in the calibration


def as_targets(label: str, y: Any, source: Source) -> tuple[Array, Array]:
    """As they were given, and as a float64 matrix on the host."""
    targets = as_numbers(label, y)
    if len(targets) != source.rows or targets.ndim > 2 or 0 in targets.shape:
        raise ValueError(
            f"{label} must have shape ({source.rows},) or ({source.rows}, outputs), "
            f"got {tuple(targets.shape)}"
        )
    check_beside(label, y, targets.reshape(source.rows, -1)[:, 0], source.rows, source.backend)
    matrix = astype(to_numpy(targets), "float64").reshape(source.rows, -1)
    check_finite(label, [(0, matrix)])
    return targets, matrix


@opaque_to_compilers
def network_coreset(
    x: Any,
    y: Any,
    size: int,
    *,
    weights: Any = None,
    kernel: str = "gaussian",
    gamma: float | None = None,
    method: str = "balanced",
    seed: int | None = None,
    device: Any = None,
) -> Coreset:
    """Rows, positive weights and ``.targets`` on which to fit RBF networks by least squares.

    It serves networks with this ``kernel`` and ``gamma`` (by default the median heuristic), with
    any centres, up to about a fifth as many as ``size``. ``y`` may have several columns. The excess
    error is measured, not proved. ``method="paper"`` and ``"uniform"`` ignore the targets.
    """
    size = check_integer("network_coreset: size", size, 1)
    check_choice("network_coreset: method", method, ("balanced", "paper", "uniform"))
    key = random_key("network_coreset: seed", seed)
    rows, chosen = rows_and_kernel("network_coreset", x, weights, kernel, gamma, device)
    source, backend, rng = rows.source, rows.backend, np.random.default_rng(key)
    targets, y = as_targets("network_coreset: y", y, source)
    masses = rows.host_weights()
    if size >= rows.count:
        positions = np.arange(rows.count)
    elif method == "uniform":
        positions, masses = uniform_rows(masses, size, rng)
    elif method == "paper":
        positions, masses = algorithm_1(rows, size, None, key)
    else:
        y, unit = y if rows.order is None else y[to_numpy(rows.order)], masses.max()
        try:
            pilot, masses = _pilot(rows, y, masses / unit, size, rng)
            points = astype(rows.points(pilot), source.dtype)
            drawn, masses = choose(points, y[pilot], masses, chosen, size, rng)
        except OutOfRange:
            raise refuse_range(chosen, source) from None
        positions, masses = pilot[drawn], masses * unit
    settings = {"method": method, "kernel": kernel, "gamma": chosen.gamma, "size": size}
    core = assemble("network_coreset", rows, positions, masses, settings | weighted(weights))
    own = take(targets, to_numpy(rows.indices(positions)))
    return dataclasses.replace(
        core, targets=backend.result(own) if backend.device else to_numpy(own)
    )


def _pilot(
    rows: Rows, y: Array, weights: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A large sample that has the outlying rows and targets, with weights of the same total."""
    count = max(min(_PILOT, (1 << 25) // rows.source.columns), _PILOT_A_ROW * size)
    if rows.count <= count:
        return np.arange(rows.count), weights
    mean, deviation = standardise(y, weights)
    importance = weights / weights.sum()
    for squares in (Survey(rows, rng).squares(), np.square((y - mean) / deviation).sum(axis=1)):
        importance = importance + weights * squares / (2 * weights @ squares or 1)
    positions, chances = draw_by(importance, count, rng)
    masses = weights[positions] / chances
    return positions, masses * (weights.sum() / masses.sum())


@opaque_to_compilers
def signed_coreset(
    x: Any,
    y: Any,
    size: int | None = None,
    *,
    eps: float | None = None,
    weights: Any = None,
    kernel: str = "gaussian",
    gamma: float | None = None,
    seed: int | None = None,
    device: Any = None,
    **options: Any,
) -> Coreset:
    """Rows whose signed weights give nearly the kernel sums of ``x`` under ``weights * y``.

    This is Theorem 8: a ``coreset`` for each sign of ``y``, which takes ``options`` too. If each
    has relative error ``eps``, then for a network ``f = sum(alpha k(centre, .))``, ``sum(w y f)``
    is off by at most ``eps * sum(|alpha| * kernel_sum(x, centres, w |y|))``.
    """
    size, eps = check_size_or_eps("signed_coreset", size, eps, 1)
    key = random_key("signed_coreset: seed", seed)
    rows, chosen = rows_and_kernel("signed_coreset", x, weights, kernel, gamma, device)
    source, backend = rows.source, rows.backend
    y = as_targets("signed_coreset: y", y, source)[1]
    if y.shape[1] != 1:
        raise ValueError(f"signed_coreset: y must be one column, got {y.shape[1]}")
    masses = y[:, 0] * Rows(source, rows.weights).host_weights()
    sides = sorted((count, sign) for sign in (1, -1) if (count := np.sum(sign * masses > 0)))
    if not sides:
        raise ValueError("signed_coreset: weights * y is 0 at every row, and so is every sum")
    if size is not None and size < len(sides):
        raise ValueError("signed_coreset: size must be at least 2, one for each sign of y")
    if options.get("method") == "paper" and eps:
        options["delta"] = options.get("delta", 0.05) / len(sides)

    cores: list[Coreset] = []
    for number, (_, sign) in enumerate(sides):
        share = size and (size - sum(map(len, cores))) // (len(sides) - number)
        own = {"weights": np.maximum(sign * masses, 0), "kernel": kernel, "gamma": chosen.gamma}
        cores.append(coreset(source, share, eps=eps, seed=key + number, **own, **options))
    indices = np.concatenate([to_numpy(core.indices) for core in cores])
    sizes = np.concatenate([to_numpy(core.weights) for core in cores])
    order = np.argsort(indices)
    settings = cores[0].settings | {"signed": True} | ({"size": size} if size else {})
    if "error" in settings:
        settings["error"] = max(core.settings["error"] for core in cores)
    core = assemble("signed_coreset", Rows(source), indices[order], sizes[order], settings)
    signs = backend.result(backend.put(astype(np.sign(masses[indices[order]]), source.dtype)))
    return dataclasses.replace(core, weights=core.weights * signs)
