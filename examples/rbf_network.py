"""Fits an RBF network, and then trains its centres and widths on a coreset alone."""

import torch
from sklearn.datasets import make_friedman1

import rbfcs

x, y = make_friedman1(60_000, n_features=5, noise=0.5, random_state=0)
(x, tests), (y, truth) = torch.from_numpy(x).split(50_000), torch.from_numpy(y).split(50_000)

estimator = rbfcs.RBFRegressor(12, gamma=0.1, random_state=0).fit(x, y)
network = rbfcs.nn.RBFNetwork.from_estimator(estimator)

# The estimator's gamma is in standardised units, so the coreset is chosen in those too.
standardised = (x - network.mean) / network.scale
core = rbfcs.network_coreset(standardised, y, 1000, gamma=estimator.gamma_, seed=0)
inputs, shares = x[core.indices], core.weights / core.weights.sum()


def report(stage):
    with torch.no_grad():
        print(f"Test error {stage}: {(network(tests)[:, 0] - truth).square().mean():.3f}")


def step():
    optimizer.zero_grad()
    loss = shares @ (network(inputs)[:, 0] - core.targets).square()
    loss.backward()
    return loss


report("with fixed centres")
optimizer = torch.optim.LBFGS(network.parameters(), max_iter=500, line_search_fn="strong_wolfe")
optimizer.step(step)
report(f"after training on {len(core):,} of {len(x):,} rows")
