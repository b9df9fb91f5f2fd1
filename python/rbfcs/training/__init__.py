"""Train a network on a new small subset each epoch. Needs torch."""

from ._indexed import Indexed
from ._sampler import CoresetSampler
from ._score_dataset import score_dataset

__all__ = ["CoresetSampler", "Indexed", "score_dataset"]
