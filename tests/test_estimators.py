"""``RBFRegressor``, ``RBFClassifier`` and ``nn.RBFNetwork``."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbfcs import RBFClassifier, RBFRegressor
from rbfcs.nn import RBFNetwork

KERNELS = ["gaussian", "laplacian"]


@parametrize_with_checks([RBFRegressor(), RBFClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
def test_it_is_ridge_on_the_hidden_layer(rng, kernel):
    x, y, weights = (
        rng.normal(size=(900, 3)) * [1, 1e3, 1e-3] + 50,
        rng.normal(size=(900, 2)),
        rng.random(900),
    )
    model = RBFRegressor(20, gamma=0.4, alpha=0.3, kernel=kernel).fit(x, y, weights)
    mean = np.average(x, 0, weights)
    placed = (x - mean) / np.sqrt(np.average((x - mean) ** 2, 0, weights))
    hidden = np.exp(-0.4 * cdist(placed, model.centers_) ** (2 if kernel == "gaussian" else 1))
    np.testing.assert_allclose(
        model.predict(x), Ridge(0.3).fit(hidden, y, weights).predict(hidden), atol=1e-9
    )


def test_defaults_on_a_raw_table():
    x, y = make_friedman1(6000, 5, noise=1, random_state=0)
    frame = pd.DataFrame(x * [1e6, 1, 1e-4, 30, 1] + [0, 1e5, 0, 0, 0], columns=list("abcde"))
    model = RBFRegressor(random_state=0).fit(frame[:5000], y[:5000])
    assert np.mean(np.square(model.predict(frame[5000:]) - y[5000:])) < 1.15
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("frequency", [1, 40])
def test_defaults_without_noise(rng, dtype, frequency):
    x = rng.uniform(-2, 2, (4000, 1)).astype(dtype)
    y = np.sin(frequency * x[:, 0].astype(float))
    found = RBFRegressor(random_state=0).fit(x[:3000], y[:3000]).predict(x[3000:])
    assert found.dtype == dtype and np.sqrt(np.mean(np.square(found - y[3000:]))) < 1e-4


def test_subsets_are_nearly_as_good(rng):
    x = rng.standard_t(6, (160_000, 3)).astype("f")
    y = np.sin(2 * x[:, 0]) + np.tanh(x[:, 1]) + rng.normal(0, 0.3, len(x))
    errors = {}
    for size in (None, "auto", 1000):
        model = RBFRegressor(40, gamma=0.3, coreset_size=size, random_state=0).fit(
            x[:120_000], y[:120_000]
        )
        errors[model.coreset_size_] = np.mean(np.square(model.predict(x[120_000:]) - y[120_000:]))
    assert errors[50_000] < 1.01 * errors[120_000] and errors[1000] < 1.03 * errors[120_000]


def test_degenerate_fits(rng):
    x = rng.integers(3, size=(200, 1))
    np.testing.assert_allclose(RBFRegressor().fit(x, np.full(200, 7.5)).predict([[9]]), 7.5)
    few = RBFRegressor().fit(x, x[:, 0] ** 2)
    assert len(few.centers_) == 3 and few.predict([[0], [1], [2]]) == pytest.approx(
        [0, 1, 4], abs=1e-4
    )
    assert RBFRegressor().fit(np.ones((5, 2)), np.arange(5)).predict([[0, 3]]) == pytest.approx(2)
    assert few.predict(np.float32([[3e38]])) == pytest.approx(few.intercept_, 1e-6)
    only = RBFClassifier().fit(x, ["cat"] * 200)
    assert only.predict(x[:1]) == "cat" and only.predict_proba(x[:1]).tolist() == [[1]]
    with pytest.raises(ValueError, match="y contains NaN"):
        RBFRegressor().fit(x[:2], [1, np.nan])


def test_digits_and_their_probabilities():
    x, y = load_digits(return_X_y=True)
    model = RBFClassifier(standardize=False, random_state=0).fit(x[::2], y[::2].astype(str))
    assert model.score(x[1::2], y[1::2].astype(str)) > 0.975
    assert log_loss(y[1::2], model.predict_proba(x[1::2])) < 0.1


@pytest.mark.parametrize("size", [2, 300, "auto"])
def test_a_rare_class_survives_the_subset(rng, size):
    x = rng.normal(size=(110_000, 2))
    y = np.where(x[:, 0] > 0, "right", "left")
    x[[5, 500, 50_000]], y[[5, 500, 50_000]] = rng.normal(30, 0.1, (3, 2)), "rare"
    model = RBFClassifier(30, coreset_size=size, gamma=0.5, alpha=1e-3, random_state=0).fit(x, y)
    assert model.coreset_size_ <= 50_000 and model.predict([[30, 30]]) == "rare"


def test_in_a_grid_search(rng):
    x = rng.normal(size=(600, 2))
    pipeline = make_pipeline(RobustScaler(), RBFClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"rbfclassifier__n_centers": [1, 30]}, cv=2).fit(
        x, x[:, 0] * x[:, 1] > 0
    )
    assert search.best_params_ == {"rbfclassifier__n_centers": 30} and search.best_score_ > 0.9


@pytest.mark.parametrize(
    "bad",
    [
        {"n_centers": 0},
        {"gamma": -1},
        {"alpha": -1},
        {"alpha": "best"},
        {"coreset_size": 0.5},
        {"kernel": "rbf"},
    ],
)
def test_bad_parameters(bad):
    with pytest.raises((ValueError, TypeError), match=f"RBFRegressor: {next(iter(bad))} must be"):
        RBFRegressor(**bad).fit(np.eye(3), np.ones(3))


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_module_starts_from_an_estimator(rng, kernel):
    x = rng.normal(size=(300, 2)) * [1, 100]
    regressor = RBFRegressor(20, kernel=kernel).fit(x, np.sin(x[:, 0]))
    found = RBFNetwork.from_estimator(regressor)(torch.from_numpy(x).reshape(3, 100, 2))
    np.testing.assert_allclose(found.detach().ravel(), regressor.predict(x), atol=1e-7)
    classifier = RBFClassifier(20, kernel=kernel).fit(x, np.digitize(x[:, 0], [-1, 1]))
    logits = RBFNetwork.from_estimator(classifier)(torch.from_numpy(x[0]).float())
    np.testing.assert_allclose(
        logits.softmax(0).detach(), classifier.predict_proba(x)[0], atol=1e-5
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_module_trains_every_part(kernel):
    torch.manual_seed(0)
    x = torch.randn(200, 2)
    network = RBFNetwork(x[:8], kernel=kernel)  # some distances are 0
    start = [parameter.detach().clone() for parameter in network.parameters()]
    optimizer = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(200):
        optimizer.zero_grad()
        (loss := (network(x)[:, 0] - x[:, 0].sin()).square().mean()).backward()
        optimizer.step()
    assert loss < 0.02 and not any(map(torch.equal, start, network.parameters()))
    assert not network.centers.equal(x[:8])


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
@pytest.mark.parametrize("spread", [1, 1000])
def test_the_module_is_accurate_for_narrow_kernels_far_from_the_origin(rng, kernel, spread):
    centres = torch.tensor(500 + spread * rng.normal(size=(20, 3)), dtype=torch.float32)
    x = torch.cat([centres, centres + torch.randn(20, 3, generator=torch.manual_seed(0))])
    network = RBFNetwork(centres, kernel=kernel)
    network(x).sum().backward()
    exact = centres.double().requires_grad_()
    distances = torch.cdist(x.double(), exact, compute_mode="donot_use_mm_for_euclid_dist")
    outputs = torch.exp(-(distances**network.power)) @ network.linear.weight.double().T
    outputs.sum().backward()
    close = {"atol": 1e-5, "rtol": 0, "check_dtype": False}
    torch.testing.assert_close(network(x), outputs + network.linear.bias, **close)
    torch.testing.assert_close(network.centers.grad, exact.grad, **close)
