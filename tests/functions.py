"""Every public function that takes rows, as ``call(x, weights, unit) -> one array of results``.

``unit`` is the scale of the rows. The results don't depend on it.
"""

import numpy as np

import rbfcs

QUERIES = np.linspace(0, 8, 5)[:, None]


def queries_for(x, unit):
    columns = np.prod(np.shape(x)[1:], dtype=int)
    return unit * QUERIES * np.ones(columns)


def kernel(unit):
    return {"gamma": 0.02 / unit / unit}


def targets(x):
    return np.sin(np.arange(np.shape(x)[0]))


def summary(core, x, unit):
    """Equally good coresets may have other rows, but have nearly the same sums."""
    sums = rbfcs.kernel_sum(core.points, queries_for(x, unit), abs(core.weights), **kernel(unit))
    return np.asarray(sums)


def streamed(x, weights, unit):
    stream = rbfcs.CoresetStream(60, seed=0, **kernel(unit))
    stream.add(x, weights=weights)
    return summary(stream.result(), x, unit)


def evaluated(x, weights, unit):
    core = rbfcs.coreset(queries_for(x, unit), 5, **kernel(unit))
    return np.array([rbfcs.evaluate(core, x, weights=weights).mean_relative])


def clustered(objective):
    def call(x, weights, unit):
        core = rbfcs.cluster_coreset(x, 1, weights=weights, objective=objective, seed=0)
        return np.array([core.mean_shift, core.max_shift]) / unit

    return call


def fitted(x, weights, unit):
    return (
        rbfcs.RBFRegressor(1, gamma=0.1, alpha=1, random_state=0)
        .fit(x, targets(x), weights)
        .predict(x)
    )


EXACT = {
    "lift": lambda x, w, unit: np.asarray(rbfcs.lift(x))[:, 1:-1] / unit,
    "sensitivities": lambda x, w, unit: rbfcs.sensitivities(x, w, tol=1e-4),
    "l1_svd": lambda x, w, unit: rbfcs.l1_svd(x, w, tol=1e-4).d / unit,
    "kernel_sum": lambda x, w, unit: rbfcs.kernel_sum(x, queries_for(x, unit), w, **kernel(unit)),
    "as queries": lambda x, w, unit: rbfcs.kernel_sum(queries_for(x, unit), x, **kernel(unit)),
    "laplacian bounds": lambda x, w, unit: rbfcs.sensitivity_bounds(
        x, w, kernel="laplacian", gamma=0.2 / unit
    ),
    "evaluate": evaluated,
    "kmeans": clustered("kmeans"),
    "kcenter": clustered("kcenter"),
    "regressor": fitted,
}
ROUGH = {
    "gaussian bounds": lambda x, w, unit: rbfcs.sensitivity_bounds(x, w, **kernel(unit)).sum()[
        None
    ],
    "kmedian": lambda x, w, unit: clustered("kmedian")(x, w, unit)[:1],
    "coreset": lambda x, w, unit: summary(
        rbfcs.coreset(x, 60, weights=w, seed=0, **kernel(unit)), x, unit
    ),
    "signed_coreset": lambda x, w, unit: summary(
        rbfcs.signed_coreset(x, targets(x), 90, weights=w, seed=0, **kernel(unit)), x, unit
    ),
    "network_coreset": lambda x, w, unit: summary(
        rbfcs.network_coreset(x, targets(x), 90, weights=w, seed=0, **kernel(unit)), x, unit
    ),
    "stream": streamed,
}
FUNCTIONS = EXACT | ROUGH
