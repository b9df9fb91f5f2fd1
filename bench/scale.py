"""More data than memory, streams, and several ranks."""

import functools
import json
import pathlib
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
import torch.distributed as dist

import rbfcs
from clustering import cost
from data import synthetic
from harness import race, register, resident


def with_heap(call):
    """Seconds, and the most anonymous memory gained, in MB. Cached file pages don't count."""
    before, peaks, done = resident("RssAnon"), [], threading.Event()

    def watch():
        while not done.wait(0.01):
            peaks.append(resident("RssAnon"))

    (watcher := threading.Thread(target=watch)).start()
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    done.set(), watcher.join()
    return seconds, (max(peaks) - before) / 1e6, result


def measure_file(rows=125_000_000, step=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        x = np.lib.format.open_memmap(f"{folder}/x.npy", "w+", "float32", (rows, 8))
        for start in range(0, rows, step):
            np.random.default_rng(start).standard_normal(
                dtype="float32", out=x[start : start + step]
            )
        x.flush()
        seconds, heap, _ = with_heap(lambda: rbfcs.sensitivities(x).shape)
        held = np.array(x)
        in_memory = with_heap(functools.partial(rbfcs.sensitivities, held))[0]
        del held
        build, build_heap, core = with_heap(lambda: rbfcs.coreset(x, 1000, seed=0))
        error = rbfcs.evaluate(core, x, queries=x[:64]).mean_relative
    counters = {"heap_over_output_MB": heap - 4 * rows / 1e6, "of_in_memory": in_memory / seconds}
    return seconds, counters | {
        "coreset_s": build,
        "coreset_heap_MB": build_heap,
        "coreset_err": error,
    }


def streamed(x, batch, size, **options):
    stream = rbfcs.CoresetStream(size, seed=0, **options)
    for start in range(0, len(x), batch):
        stream.add(x[start : start + batch])
    return stream.result()


def measure_stream(order, size=200):
    x, start = synthetic("embedding", 500_000, 6), time.perf_counter()
    x = x[np.argsort(x[:, 0])] if order == "sorted" else x
    once, queries = rbfcs.coreset(x, size, seed=0), x[:: len(x) // 2000]
    cores = streamed(x, len(x) // 100, size, gamma=once.settings["gamma"]), once
    errors = [rbfcs.evaluate(core, x, queries=queries).mean_relative for core in cores]
    clusters = streamed(x, len(x) // 100, size, build=rbfcs.cluster_coreset)
    best = rbfcs.cluster_coreset(x, size, seed=0).cost
    counters = {"error_over_one_shot": errors[0] / errors[1], "target": 3}
    return time.perf_counter() - start, counters | {
        "cost_over_one_shot": cost(x, clusters.points) / best,
        "own_cost_over_one_shot": clusters.cost / best,
    }


def measure_small_batches(options):
    x = synthetic("embedding", 200_000, 6)
    times, _ = race(
        {batch: functools.partial(streamed, x, batch, 200, **options) for batch in (32, 50_000)},
        rounds=1,
    )
    return times[32], {"of_large_batches": times[50_000] / times[32], "target": 0.5}


def on_each_rank(rows):
    """Prints the first rank's seconds, and the bytes that it handed to all_reduce."""
    dist.init_process_group("gloo")
    rbfcs.set_num_threads(1)
    shape, sent = (rows // dist.get_world_size(), 8), []
    x = np.random.default_rng(dist.get_rank()).random(shape, "float32")
    add_up, times = dist.all_reduce, []

    def counting(tensor, **options):
        sent.append(tensor.nbytes)
        return add_up(tensor, **options)

    dist.all_reduce = counting
    for _ in range(3):
        dist.barrier(), sent.clear()
        start = time.perf_counter()
        rbfcs.distributed.sensitivities(x)
        times.append(time.perf_counter() - start)
    if dist.get_rank() == 0:
        print(json.dumps([min(times), sum(sent)]))
    dist.destroy_process_group()


def measure_ranks():
    def launch(ranks, rows):
        command = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            f"--nproc-per-node={ranks}",
        ]
        return json.loads(subprocess.check_output([*command, pathlib.Path(__file__), str(rows)]))

    one, two, fewer = launch(1, 10**8), launch(2, 10**8), launch(2, 10**6)
    return two[0], {
        "x_one_rank": one[0] / two[0],
        "target": 1.8,
        "bytes_1e8": two[1],
        "bytes_1e6": fewer[1],
    }


def register_all():
    register("scale_file", measure_file)
    for order in ("shuffled", "sorted"):
        register(f"scale_stream/{order}", functools.partial(measure_stream, order))
    for name, options in {
        "kernel": {"gamma": 1},
        "clusters": {"build": rbfcs.cluster_coreset},
    }.items():
        register(f"scale_batches/{name}", functools.partial(measure_small_batches, options))
    register("scale_ranks", measure_ranks)


if __name__ == "__main__":
    on_each_rank(int(sys.argv[1]))
