"""Tables, and plots of accuracy against time, for all the runs in a folder."""

import collections
import json

import numpy as np
from matplotlib.figure import Figure

from .methods import METHODS


def write(folder):
    studies = collections.defaultdict(lambda: collections.defaultdict(list))
    for path in sorted(folder.glob("*.json")):
        run = json.loads(path.read_text())
        cell, curve, _ = (run.pop("method"), run.pop("fraction")), run.pop("curve"), run.pop("seed")
        studies[", ".join(f"{name} {value}" for name, value in run.items())][cell].append(curve)
    for title, cells in sorted(studies.items()):
        curves = {cell: np.array(runs) for cell, runs in cells.items()}
        fractions = sorted({fraction for _, fraction in cells})
        print(f"\n{title}\n{table(curves, fractions)}")
        name = "_".join(part.split(" ", 1)[1] for part in title.split(", "))
        plot(title, curves, fractions).savefig(folder / f"{name}.png")


def table(curves, fractions):
    """Final test accuracy: mean ± standard deviation (seeds)."""

    def entry(cell):
        if cell not in curves:
            return ""
        final = curves[cell][:, -1, 1]
        spread = f" ± {final.std(ddof=1):.2f}" if len(final) > 1 else ""
        return f"{final.mean():.2f}{spread} ({len(final)})"

    rows = [["method", *(f"{100 * f:g}%" for f in fractions)], ["---"] * (1 + len(fractions))]
    rows += [[method, *(entry((method, f)) for f in fractions)] for method in METHODS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows if any(row[1:]))


def plot(title, curves, fractions):
    figure = Figure(figsize=(max(9, 4.5 * len(fractions)), 4), layout="constrained")
    figure.suptitle(title, fontsize=9)
    panels = figure.subplots(1, len(fractions), squeeze=False, sharey=True)[0]
    for axes, fraction in zip(panels, fractions, strict=True):
        for number, method in enumerate(METHODS):
            if (method, fraction) in curves:
                axes.plot(*curves[method, fraction].mean(axis=0).T, f"C{number}.-", label=method)
        axes.set(title=f"{100 * fraction:g}%", xlabel="training seconds", ylabel="test accuracy, %")
        axes.legend()
    return figure
