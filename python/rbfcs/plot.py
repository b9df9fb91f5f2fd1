"""Pictures of coresets. Needs matplotlib, from the ``plot`` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _construct
from ._backend import astype, to_numpy
from ._coreset import Coreset
from ._evaluate import evaluate
from ._rows import Rows
from ._source import as_source
from ._transfer import as_queries

__all__ = ["coreset", "errors"]

_SHOWN = 20_000


def _axes(ax: Any) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1] if ax is None else ax


def coreset(core: Coreset, x: Any, *, columns: Sequence[Any] | None = None, ax: Any = None) -> Any:
    """Draws the coreset over a sample of ``x``, with areas that follow the weights.

    ``columns`` names or numbers the two to show. Otherwise rows wider than two are shown in their
    first two principal directions, and a single column against the weights. Returns the axes.
    """
    source = as_source("plot.coreset: x", x)
    own = core._rows(source.backend)
    as_queries("plot.coreset: x", source, own.source)
    rng = np.random.default_rng(0)
    shown = min(source.rows, _SHOWN, max(500, (1 << 23) // source.columns))
    data = Rows(source).points(np.sort(rng.choice(source.rows, shown, replace=False)))
    points, weights = own.points(np.arange(len(core))), astype(to_numpy(core.weights), "float64")
    names = list(core.columns or (f"column {j}" for j in range(source.columns)))
    if columns is not None:
        chosen = [names.index(c) if c in names else c for c in columns]
        if len(chosen) != 2 or not all(c in range(source.columns) for c in chosen):
            raise ValueError(f"plot.coreset: columns must be two of the data's, got {columns!r}")
        data, points, names = data[:, chosen], points[:, chosen], [names[c] for c in chosen]
    elif source.columns > 2:
        mean = data.mean(axis=0)
        directions = np.linalg.svd((data - mean)[:2000], full_matrices=len(data) < 2)[2][:2].T
        data, points = (data - mean) @ directions, (points - mean) @ directions
        names = ["first principal direction", "second principal direction"]
    elif source.columns == 1:
        data, points = np.column_stack([data, 0 * data]), np.column_stack([points, weights])
        names.append("weight")

    ax, areas = _axes(ax), 4 + min(60, 6000 / len(core)) * weights / weights.mean()
    ax.scatter(*data.T, 3, "0.65", linewidths=0, rasterized=True, label=f"{source.rows:,} rows")
    ax.scatter(*points.T, areas, "C3", alpha=0.6, linewidths=0, label=f"coreset of {len(core):,}")
    ax.set(xlabel=names[0], ylabel=names[1])
    for handle in ax.legend().legend_handles:
        handle.set_sizes([30])
    return ax


def errors(
    x: Any,
    sizes: Sequence[int] = (16, 32, 64, 128, 256),
    *,
    methods: Sequence[str] = ("balanced", "uniform"),
    queries: Any = None,
    ax: Any = None,
    seed: int | None = 0,
    **options: Any,
) -> Any:
    """Draws the mean and largest relative error against size. ``options`` go to ``coreset``."""
    ax, weights = _axes(ax), options.get("weights")
    for number, method in enumerate(methods):
        cores = (_construct.coreset(x, size, method=method, seed=seed, **options) for size in sizes)
        found = [evaluate(core, x, weights=weights, queries=queries) for core in cores]
        ax.loglog(
            sizes, [e.max_relative for e in found], f"C{number}o--", label=f"{method}, largest"
        )
        ax.loglog(sizes, [e.mean_relative for e in found], f"C{number}o-", label=f"{method}, mean")
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_xticks([], minor=True)
    ax.set(xlabel="rows in the coreset", ylabel="relative error of the kernel sum")
    ax.legend()
    return ax
