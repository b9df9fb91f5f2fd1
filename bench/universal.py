"""The slides' study: is one kind of coreset good for four different problems?

Each problem is solved on a coreset, and its cost on all the rows is divided by that of solving it
on all the rows. Prints the medians, and plots each distribution.
"""

import argparse
import collections
import pathlib

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import nnls
from sklearn.cluster import KMeans
from sklearn.svm import LinearSVC

import rbfcs

METHODS = {
    "farthest point": lambda x, size, seed: rbfcs.cluster_coreset(
        x, size, objective="kcenter", seed=seed
    ),
    "sampling": lambda x, size, seed: rbfcs.cluster_coreset(
        x, size, method="sample", clusters=2, seed=seed
    ),
    "k-means": lambda x, size, seed: rbfcs.cluster_coreset(x, size, seed=seed),
    "k-median": lambda x, size, seed: rbfcs.cluster_coreset(
        x, size, objective="kmedian", seed=seed
    ),
    "uniform": lambda x, size, seed: rbfcs.coreset(x, size, method="uniform", seed=seed),
    "RBF": lambda x, size, seed: rbfcs.coreset(x, size, seed=seed),
}


def smallest_ball(points):
    """The centre, by the dual problem on a growing set of farthest points."""
    origin, active = points.mean(axis=0), [0]
    points = (points - origin) / (unit := np.abs(points - origin).max() or 1)
    centre, radius, norms = points[0], 0, np.square(points).sum(axis=1)
    while (squares := norms - 2 * points @ centre + centre @ centre).max() > 1.002 * radius + 1e-9:
        active.append(squares.argmax())
        # With a stiff constant column, the dual on the simplex is least squares.
        own, stiff = points[active], 1e4 * norms.max()
        factor = np.linalg.cholesky(own @ own.T + stiff + 1e-7 * stiff**0.5 * np.eye(len(own)))
        masses = nnls(factor.T, np.linalg.solve(factor, norms[active] / 2 + stiff))[0]
        centre = masses @ own / masses.sum()
        radius = np.square(own - centre).sum(axis=1).max()
    return origin + unit * centre


def costs(points, weights, x):
    """On all of ``x``, of each problem as solved on the points. The last column is the class."""
    found, (points, classes), (x, signs) = {}, np.hsplit(points, [-1]), np.hsplit(x, [-1])
    norms = np.square(x).sum(axis=1, keepdims=True)

    def squares(centres):
        return (norms - 2 * x @ centres.T + np.square(centres).sum(axis=1)).min(axis=1)

    found["enclosing ball"] = squares(smallest_ball(points)[None]).max() ** 0.5
    model = KMeans(2, n_init=3, random_state=0).fit(points, sample_weight=weights)
    found["2-means"] = squares(model.cluster_centers_).sum()

    mean = np.average(points, axis=0, weights=weights)
    scatter = (points - mean).T * weights @ (points - mean)
    directions = np.linalg.eigh(scatter)[1][:, -min(10, x.shape[1] - 1) :]
    found["PCA"] = squares(mean[None]).sum() - np.square(x @ directions - mean @ directions).sum()

    found["linear SVM"], strength = np.inf, 1e-2 * norms.mean()
    if len(np.unique(classes > 0)) == 2:
        svm = LinearSVC(
            dual=False, C=1 / strength / len(x), intercept_scaling=10 * norms.mean() ** 0.5
        )
        svm.fit(points, classes[:, 0] > 0, weights)
        losses = np.maximum(0, 1 - np.sign(signs[:, 0]) * svm.decision_function(x)) ** 2
        found["linear SVM"] = losses.mean() + strength * np.square(svm.coef_).sum() / 2
    return found


def study(name, x, positive, size, runs, panels):
    x = x.reshape(len(x), -1).astype("float64")
    x -= x.mean(axis=0)
    # A class is one more column, far enough apart that few clusters mix the two.
    x = np.column_stack([x, np.where(positive, 1, -1) * np.square(x).sum(axis=1).mean() ** 0.5 / 2])
    best, ratios = costs(x, np.ones(len(x)), x), collections.defaultdict(list)
    for method, build in METHODS.items():
        for seed in range(runs):
            core = build(x.astype("float32"), size, seed)
            for problem, cost in costs(
                core.points.astype("float64"), core.weights.astype("float64"), x
            ).items():
                ratios[method, problem].append(cost / best[problem])
    print(f"\n{name}, {size} points, median of {runs} runs\n| | {' | '.join(best)} |")
    for method in METHODS:
        print(f"| {method} |", *(f"{np.median(ratios[method, problem]):.3f} |" for problem in best))
        for axes, problem in zip(panels, best, strict=True):
            axes.ecdf(np.minimum(ratios[method, problem], 10), label=method)
            axes.set(title=f"{name}: {problem}", xlabel="normalised cost")
    panels[0].legend()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=pathlib.Path, help="a .npz with x_train and y_train")
    parser.add_argument("--runs", type=int, default=50, help="and a tenth as many on MNIST")
    parser.add_argument("--plot", type=pathlib.Path, default="universal.png")
    arguments = parser.parse_args()
    figure = Figure(figsize=(14, 7 if arguments.mnist else 3.5), layout="constrained")
    rows = figure.subplots(1 + bool(arguments.mnist), 4, squeeze=False)
    cube = np.random.default_rng(0).uniform(1, 50, (4000, 3))
    study("cube", cube, cube @ [1, 2, -1] > 51, 20, arguments.runs, rows[0])
    if arguments.mnist:
        with np.load(arguments.mnist) as arrays:
            images, digits = arrays["x_train"], arrays["y_train"]
        study("MNIST", images, digits >= 5, 50, max(1, arguments.runs // 10), rows[1])
    figure.savefig(arguments.plot)
