"""Universal coresets: cluster the rows, and keep each centre with its cluster's weight."""

from ._construct import cluster_coreset

__all__ = ["cluster_coreset"]
