"""The paper's Figures 2, 4 and 5: an RBF network's error against the size of its training subset.

Takes any .npz tables with arrays x and y. We don't have the paper's own 3D road network set.
"""

import argparse
import pathlib

import numpy as np
from matplotlib.figure import Figure

from networks import Network

METHODS = {"uniform": "uniform", "paper": "Algorithm 1", "balanced": "default"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=pathlib.Path, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="+", default=[250, 500, 1000, 2000])
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--plot", type=pathlib.Path, default="approximation.png")
    arguments = parser.parse_args()
    figure = Figure(figsize=(4 * len(arguments.tables), 3.5), layout="constrained")
    panels, sizes = figure.subplots(1, len(arguments.tables), squeeze=False)[0], arguments.sizes
    for path, axes in zip(arguments.tables, panels, strict=True):
        network = Network(path)
        for method, label in METHODS.items():
            trials = range(arguments.trials)
            excess = 100 * np.abs(
                [[network.excess(method, n, seed) for seed in trials] for n in sizes]
            )
            middle = np.median(excess, axis=1)
            spread = np.median(np.abs(excess - middle[:, None]), axis=1)
            axes.loglog(sizes, middle, "o-", label=label)
            axes.fill_between(sizes, middle - spread, middle + spread, alpha=0.2)
            print(
                path.stem,
                label,
                *(f"{n}: {e:.2f}%" for n, e in zip(sizes, middle, strict=True)),
                sep="  ",
            )
        axes.set(title=path.stem, xlabel="rows", ylabel="excess test error, %")
        axes.legend()
    figure.savefig(arguments.plot)
