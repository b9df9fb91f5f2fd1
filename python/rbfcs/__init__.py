"""Coresets: small weighted subsets that stand in for a large data set."""

from . import plot, reference
from ._bounds import sensitivity_bounds
from ._clustering import cluster_coreset
from ._config import get_num_threads, set_num_threads, show_config
from ._construct import coreset
from ._coreset import Coreset
from ._evaluate import Evaluation, evaluate
from ._kernel_sum import kernel_sum
from ._l1_svd import L1SVD, l1_svd
from ._lift import lift
from ._sampling import AliasTable
from ._scores import sensitivities
from ._source import Batches
from ._version import __version__

__all__ = [
    "L1SVD",
    "AliasTable",
    "Batches",
    "Coreset",
    "Evaluation",
    "__version__",
    "cluster_coreset",
    "coreset",
    "evaluate",
    "get_num_threads",
    "kernel_sum",
    "l1_svd",
    "lift",
    "plot",
    "reference",
    "sensitivities",
    "sensitivity_bounds",
    "set_num_threads",
    "show_config",
]
