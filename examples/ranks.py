"""Scores and coresets of rows that no one process holds.

Usage: torchrun --nproc-per-node 2 examples/ranks.py
"""

import torch
import torch.distributed as dist

from rbfcs import distributed

dist.init_process_group("gloo")  # or "nccl", with each rank's rows on its own GPU
rank = dist.get_rank()
torch.manual_seed(rank)
shard = torch.randn(100_000 * (rank + 1), 4) + rank

total = distributed.sensitivities(shard).sum()
dist.all_reduce(total)
core = distributed.coreset(shard, 200, seed=0)
clusters = distributed.cluster_coreset(shard, 50, seed=0)

if rank == 0:
    print(f"The scores of all the shards total {total:.1f}.\n{core}\n{clusters}")
dist.destroy_process_group()
