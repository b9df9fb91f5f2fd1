"""Coresets: small weighted subsets that stand in for a large data set."""

import importlib
from typing import TYPE_CHECKING, Any

from ._bounds import sensitivity_bounds
from ._clustering import cluster_coreset
from ._config import get_num_threads, set_num_threads, show_config
from ._construct import coreset
from ._coreset import Coreset
from ._evaluate import Evaluation, evaluate
from ._kernel_sum import kernel_sum
from ._l1_svd import L1SVD, l1_svd
from ._lift import lift
from ._merging import merge
from ._networks._coresets import network_coreset, signed_coreset
from ._sampling import AliasTable
from ._scores import sensitivities
from ._source import Batches
from ._stream import CoresetStream
from ._version import __version__

if TYPE_CHECKING:
    from . import distributed, plot, reference
    from . import nn as nn
    from . import training as training
    from ._networks._estimators import RBFClassifier as RBFClassifier
    from ._networks._estimators import RBFRegressor as RBFRegressor

__all__ = [
    "L1SVD",
    "AliasTable",
    "Batches",
    "Coreset",
    "CoresetStream",
    "Evaluation",
    "__version__",
    "cluster_coreset",
    "coreset",
    "distributed",
    "evaluate",
    "get_num_threads",
    "kernel_sum",
    "l1_svd",
    "lift",
    "merge",
    "network_coreset",
    "plot",
    "reference",
    "sensitivities",
    "sensitivity_bounds",
    "set_num_threads",
    "show_config",
    "signed_coreset",
]

# Pickles then name these by their public paths, which don't change.
Coreset.__module__ = CoresetStream.__module__ = __name__


def __getattr__(name: str) -> Any:
    """Submodules, and what needs scikit-learn, are imported on first use."""
    if name in ("distributed", "nn", "plot", "reference", "training"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("RBFClassifier", "RBFRegressor"):
        return getattr(importlib.import_module(f"{__name__}._networks._estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
