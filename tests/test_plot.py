"""``rbfcs.plot`` draws what it is given."""

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import rbfcs


def axes():
    return Figure().subplots()


@pytest.mark.parametrize("shape", [(300,), (300, 2), (300, 4, 4)])
def test_coreset_over_its_data(rng, shape):
    x = torch.from_numpy(rng.normal(size=shape))
    core = rbfcs.coreset(x, 12, seed=0)
    data, points = rbfcs.plot.coreset(core, x, ax=axes()).collections
    np.testing.assert_allclose(points.get_offsets()[:, 0], data.get_offsets()[core.indices, 0])
    assert points.get_sizes().argmax() == core.weights.argmax()


def test_named_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(99, 3)), columns=list("abc"))
    core = rbfcs.coreset(frame, 9)
    ax = rbfcs.plot.coreset(core, frame, columns=["c", 0], ax=axes())
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), core.points[:, [2, 0]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    with pytest.raises(ValueError, match="two of the data's"):
        rbfcs.plot.coreset(core, frame, columns=["c", "z"])


def test_errors_against_size(rng):
    ax = rbfcs.plot.errors(rng.normal(size=(900, 2)), [10, 40], kernel="laplacian", ax=axes())
    lines = {line.get_label(): np.array(line.get_ydata()) for line in ax.lines}
    assert (lines["balanced, mean"] < lines["uniform, mean"]).all()
    assert (lines["uniform, mean"] < lines["uniform, largest"]).all()
