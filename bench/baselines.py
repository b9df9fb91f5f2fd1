"""The peers: the same iteration to the same certificate, written plainly in NumPy or torch."""

import numpy as np


def lewis_scores(x, dtype="float64", tol=1e-2):
    """``sensitivities(x)`` for an array, or for a tensor on its own device.

    The lifted matrix is stored, and each pass is one symmetric and one general product. Like
    rbfcs, it stops once every ``tau / v`` is within ``tol`` of 1, which bounds the error.
    """
    if isinstance(x, np.ndarray):
        xp, options = np, {"dtype": dtype}
    else:
        import torch as xp

        options = {"dtype": getattr(xp, dtype), "device": x.device}
    n = len(x)
    x = x.reshape(n, -1)
    a = xp.empty((n, x.shape[1] + 2), **options)
    p = a[:, 1:-1]
    p[:] = x
    p -= p[:: max(1, n // 1000)].mean(0)
    a[:, 0] = 1
    a[:, -1] = xp.einsum("ij,ij->i", p, p)

    v, scaled = xp.ones(n, **options), xp.empty_like(a)
    for _ in range(30):
        xp.multiply(a, (1 / xp.sqrt(v))[:, None], out=scaled)
        whitener = _inverse_root(xp, scaled.T @ scaled)
        rank = whitener.shape[1]
        y = xp.matmul(a, whitener, out=scaled.reshape(-1)[: n * rank].reshape(n, rank))
        tau = xp.sqrt(xp.einsum("ij,ij->i", y, y))
        scale = rank / v.sum()
        tau *= xp.sqrt(scale)
        ratio = tau / v
        if max(ratio.max() / scale, scale / ratio.min()) <= 1 + tol:
            break
        v = tau
    return tau + 1 / n


def _inverse_root(xp, gram):
    """By Cholesky, or by eigenvalues if the matrix is singular."""
    norms = xp.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    gram = gram / norms / norms[:, None]
    floor = max(10 * xp.finfo(gram.dtype).eps, 1e-12)  # also above the rounding of float32 input
    try:
        lower = xp.linalg.cholesky(gram)
        if lower.diagonal().min() ** 2 > floor:
            return _triangular_inverse(xp, lower).T / norms[:, None]
    except xp.linalg.LinAlgError:
        pass
    values, vectors = xp.linalg.eigh(gram)
    kept = values > floor * values[-1]
    return vectors[:, kept] / xp.sqrt(values[kept]) / norms[:, None]


def _triangular_inverse(xp, lower):
    if xp is np:
        # SciPy's has a sixth of the work, but a second BLAS thread pool that spins against NumPy's.
        import scipy.linalg

        if len(lower) > 64:
            return scipy.linalg.get_lapack_funcs("trtri", [lower])(lower, lower=True)[0]
        return np.linalg.inv(lower)
    identity = xp.eye(len(lower), dtype=lower.dtype, device=lower.device)
    return xp.linalg.solve_triangular(lower, identity, upper=False)
