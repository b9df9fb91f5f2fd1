"""Builds a coreset of each block of a Dask array on a local cluster, and merges them."""

import dask
import dask.array as da
from dask.distributed import Client, LocalCluster

import rbfcs

if __name__ == "__main__":
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        x = da.random.default_rng(0).standard_normal((400_000, 4), chunks=(100_000, -1))
        # Every part needs the same gamma, so choose it once.
        gamma = rbfcs.coreset(x[::100].compute(), 1).settings["gamma"]
        build = dask.delayed(rbfcs.coreset)
        parts = [build(block, 200, gamma=gamma) for block in x.to_delayed().ravel()]
        core = dask.delayed(rbfcs.merge)(parts, 100).compute()

        blocks = rbfcs.Batches(lambda: (block.compute() for block in x.blocks))
        found = rbfcs.evaluate(core, blocks, queries=x[::1000].compute())
    print(f"{core}\nIts kernel sums are {found.mean_relative:.3%} off.")
