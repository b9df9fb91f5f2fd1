"""Jobs: kernel sums, and the coresets that keep them."""

import functools
import math
import os
import pathlib
import tempfile

import numpy as np
import torch

import baselines
import rbfcs
from harness import on_host

from .cases import Contest, job
from .scoring import for_peers, lewis_floor, lewis_work

QUERIES = 500


def pair_work(pairs, d):
    return pairs * (d + 60) / 3e10


def pair_floor(pairs, columns):
    """One multiply-add for each column, and eight for the exponential and the sum."""
    return 2 * pairs * (columns + 8)


def torch_peers(case, x, queries, weights, kernel="gaussian", then=lambda sums: sums):
    gamma = case.gamma if kernel == "gaussian" else case.gamma**0.5
    dtype = getattr(torch, case.floats)

    def run(pairs):
        own = [None if a is None else torch.as_tensor(a).to(dtype) for a in (x, queries, weights)]
        return then(baselines.kernel_sum(*own, kernel, gamma, pairs))

    sizes = [1 << 25, 1 << 28] if case.device == "cuda" else [1 << 19, 1 << 22]
    sizes = sizes if len(x) * len(queries) > sizes[0] else sizes[:1]
    return {f"torch_{pairs}": functools.partial(run, pairs) for pairs in sizes}


def sums_contest(case, kernel, count):
    array = case.array()
    x, queries, weights = case.put(array, array[:count].copy(case.order), case.weights())
    options = {"kernel": kernel, "gamma": case.gamma if kernel == "gaussian" else case.gamma**0.5}

    def error(sums):
        exact = rbfcs.kernel_sum(array, array[:2].astype(float), case.weights(), **options)
        return np.abs(on_host(sums)[:2] / exact[:count] - 1).max()

    return Contest(
        lambda: rbfcs.kernel_sum(x, queries, weights, **options),
        torch_peers(case, x, queries, weights, kernel),
        error,
        case.bytes,
        pair_floor(case.rows * len(queries), case.columns),
    )


@job(lambda n, d: pair_work(n * QUERIES, d))
def gaussian_sum(case):
    return sums_contest(case, "gaussian", QUERIES)


@job(lambda n, d: 2 * pair_work(n * QUERIES, d))
def laplacian_sum(case):
    return sums_contest(case, "laplacian", QUERIES)


@job(lambda n, d: n * (d + 4) / 1e8)
def one_query(case):
    return sums_contest(case, "gaussian", 1)


def sample_of(case, size=256):
    """A coreset that costs little to make, for jobs that only use one."""
    x, weights = case.put(case.array(), case.weights())
    options = {"gamma": case.gamma, "method": "uniform", "seed": 0}
    return rbfcs.coreset(x, size, weights=weights, **options), x, weights


@job(lambda n, d: pair_work(n * 256, d), extras=["plain"])
def log_density(case):
    core, x, _ = sample_of(case)
    peers = torch_peers(case, core.points, x, core.weights, then=torch.log)
    flops = pair_floor(case.rows * len(core), case.columns)
    return Contest(lambda: core.log_density(x), peers, None, case.bytes, flops)


@job(lambda n, d: 2 * pair_work(n * QUERIES, d))
def evaluate(case):
    core, x, weights = sample_of(case)
    queries = x[:QUERIES]
    rough = next(iter(torch_peers(case, core.points, queries, core.weights).values()))
    return Contest(
        lambda: rbfcs.evaluate(core, x, weights=weights, queries=queries),
        torch_peers(case, x, queries, weights, then=lambda sums: (rough() / sums - 1).abs().max()),
        None,
        case.bytes,
        pair_floor((case.rows + len(core)) * len(queries), case.columns),
    )


@job(lambda n, d: 20 * pair_work(n * 2000, d))
def laplacian_bounds(case):
    """The peer is the exact ``w / F(p)``."""
    x, weights = case.put(case.array(), case.weights())
    return Contest(
        lambda: rbfcs.sensitivity_bounds(x, weights, kernel="laplacian", gamma=case.gamma**0.5),
        torch_peers(case, x, x[:QUERIES], weights, "laplacian", torch.reciprocal),
        share=min(1, QUERIES / case.rows),
    )


@job(lambda n, d: 40 * pair_work(n * 2000, d) + d**3 / 1e7)
def gaussian_bounds(case):
    """The peer solves each row's concave problem with SciPy."""
    x, weights = case.put(*(arrays := (case.array(), case.weights())))
    return Contest(
        lambda: rbfcs.sensitivity_bounds(x, weights, gamma=case.gamma),
        {
            "scipy": lambda: rbfcs.reference.true_sensitivities(
                *arrays, gamma=case.gamma, rows=[0, 1]
            )
        },
        share=2 / case.rows,
    )


def thinning_work(n, d):
    return n * (d + 20) / 6e5


def thinning_contest(case, build, peer=baselines.compress):
    """Compress++ keeps the root of a power of four. It takes no weights, so it is given none."""
    array, weights = case.array(), case.weights()
    size = 2 ** int(math.log(case.rows + 0.5, 4))

    def error(core):
        own = (
            (on_host(core.points), on_host(core.weights), weights)
            if hasattr(core, "points")
            else None
        )
        points, masses, given = own or (
            array[core],
            np.full(len(core), len(array) / len(core)),
            None,
        )
        queries = array[:QUERIES]
        found = rbfcs.kernel_sum(points, queries, masses, gamma=case.gamma)
        return np.abs(found / rbfcs.kernel_sum(array, queries, given, gamma=case.gamma) - 1).mean()

    return Contest(
        functools.partial(build, *case.put(array, weights), size),
        {"compress": lambda: peer(array, case.gamma)},
        error,
    )


@job(thinning_work)
def coreset(case):
    return thinning_contest(
        case,
        lambda x, weights, size: rbfcs.coreset(x, size, weights=weights, gamma=case.gamma, seed=0),
    )


@job(thinning_work, columns=[2, 17, 384])
def stream(case):
    def build(x, weights, size):
        own, step = rbfcs.CoresetStream(size, gamma=case.gamma, seed=0), case.rows // 10
        for at in range(0, case.rows, step):
            own.add(x[at : at + step], weights=None if weights is None else weights[at : at + step])
        return own.result()

    return thinning_contest(case, build)


@job(thinning_work, columns=[2, 17, 384])
def merge(case):
    """Of two coresets that have these rows between them."""
    (x, weights), half = case.put(case.array(), case.weights()), case.rows // 2
    parts = [
        rbfcs.coreset(
            x[own], half, weights=None if weights is None else weights[own], gamma=case.gamma
        )
        for own in (slice(half), slice(half, None))
    ]
    return thinning_contest(case, lambda x, weights, size: rbfcs.merge(parts, size, seed=0))


@job(thinning_work, columns=[2, 17, 384])
def signed_coreset(case):
    """The peer thins the rows of each sign, to between a half and twice as many in all."""
    array, signs = case.array(), np.where(np.arange(case.rows) % 2, 1, -1)
    x, y, weights = case.put(array, signs, case.weights())
    size = 2 * 2 ** int(math.log(case.rows / 2, 4))
    return Contest(
        lambda: rbfcs.signed_coreset(x, y, size, weights=weights, gamma=case.gamma, seed=0),
        {"compress": lambda: [baselines.compress(array[i::2], case.gamma) for i in (0, 1)]},
    )


@job(lambda n, d: 2 * lewis_work(n, d))
def paper_coreset(case):
    arrays = case.array(), case.weights()
    (x, weights), plain = case.put(*arrays), for_peers(case, *arrays)
    size, options = math.isqrt(case.rows), {"method": "paper", "gamma": case.gamma, "seed": 0}
    return Contest(
        lambda: rbfcs.coreset(x, size, weights=weights, **options),
        {"plain": lambda: baselines.algorithm_1(plain[0], case.floats, plain[1], size)},
        **lewis_floor(case),
    )


@job(lambda n, d: n * d / 1e7, columns=[2, 17, 384], extras=["plain"], devices=["numpy"])
def save_and_load(case):
    core = rbfcs.coreset(case.array(), case.rows, gamma=1)
    folder = tempfile.TemporaryDirectory()

    def ours():
        core.save(path := pathlib.Path(folder.name, "ours.npz"))
        return rbfcs.Coreset.load(path)

    def plain():
        with open(path := pathlib.Path(folder.name, "plain.npz"), "wb") as file:
            np.savez(file, points=core.points, weights=core.weights, indices=core.indices)
            file.flush()
            os.fsync(file.fileno())
        with np.load(path) as arrays:
            return dict(arrays)

    return Contest(ours, {"numpy": plain})
