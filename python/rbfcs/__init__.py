"""Coresets: small weighted subsets that stand in for a large data set."""

from . import reference
from ._config import get_num_threads, set_num_threads, show_config
from ._construct import coreset
from ._coreset import Coreset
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
    "__version__",
    "coreset",
    "get_num_threads",
    "l1_svd",
    "lift",
    "reference",
    "sensitivities",
    "set_num_threads",
    "show_config",
]
