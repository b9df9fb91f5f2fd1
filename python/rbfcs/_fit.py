"""Weights for a few of many candidates, by least squares at probes. On the host."""

import numpy as np

from ._backend import Array, Backend


def fit_and_prune(
    design: Array, targets: Array, start: Array, size: int, ridge: float
) -> tuple[Array, Array]:
    """At most ``size`` columns and positive weights, with ``design @ weights`` near ``targets``.

    The weights keep the total of ``start``, to which the ridge draws them; it is a share of the
    Gram matrix's mean diagonal. ``design`` may have spare columns at its end.
    """
    from scipy.linalg import blas, lapack

    host, count = Backend(), len(start)
    gram = np.zeros((count, count))
    host.run("add_gram", host.view(design), host.view(gram), blas=True)
    design = design[:, :count]
    # The unknowns are weights / start - 1, so rounding in the Gram matrix touches only the change.
    gram *= start
    gram *= start[:, None]
    residual = targets - design @ start.astype(design.dtype)
    pull = start * (residual.astype(design.dtype) @ design)

    ridge = ridge * gram.trace() / count or 1.0
    while True:
        factor = gram.copy().T  # LAPACK's lower triangle is our upper one
        factor.flat[:: count + 1] += ridge
        factor, failed = lapack.dpotrf(factor, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break
        ridge *= 10
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    leak = blas.dsymv(1, inverse, start, lower=True)  # the direction that would change the total
    inverse = blas.dsyr(-1 / (start @ leak), leak, a=inverse, lower=True, overwrite_a=True)
    factors, kept = 1 + blas.dsymv(1, inverse, pull, lower=True), np.empty(count, np.int64)
    left = host.run(
        "prune", *map(host.view, (inverse.T, factors)), size, host.view(kept), blas=True
    )
    kept, weights = kept[:left], np.maximum(factors[:left], 1e-9) * start[kept[:left]]
    return kept, weights * (start.sum() / weights.sum())
