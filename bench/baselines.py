"""The peers: other libraries, and the same algorithms written plainly in NumPy or torch."""

import numpy as np
import torch


def _library(x, dtype):
    """NumPy or torch, and the options that make an array of this dtype beside ``x``."""
    if isinstance(x, np.ndarray):
        return np, {"dtype": dtype}
    return torch, {"dtype": getattr(torch, dtype), "device": x.device}


def lift(x, dtype, centred=False):
    xp, options = _library(x, dtype)
    x = x.reshape(len(x), -1)
    a = xp.empty((len(x), x.shape[1] + 2), **options)
    p = a[:, 1:-1]
    p[:] = x
    if centred:
        p -= p[:: max(1, len(x) // 1000)].mean(0)
    a[:, 0], a[:, -1] = xp.einsum("ij,ij->i", p, p), 1
    if not centred:
        p *= -2
    return a


def _lewis(a, dtype, weights, tol=1e-2):
    """The Lewis weights, and the whitener. Like rbfcs, it stops once every ``tau / v`` is within
    ``tol`` of 1, which bounds the error. Each pass is one symmetric and one general product."""
    xp, options = _library(a, dtype)
    if weights is not None:
        a = a * xp.asarray(weights, **options)[:, None]
    n = len(a)
    v, scaled = xp.ones(n, **options), xp.empty(a.shape, **options)
    for _ in range(30):
        xp.multiply(a, (1 / xp.sqrt(v))[:, None], out=scaled)
        whitener = _inverse_root(xp, scaled.T @ scaled)
        rank = whitener.shape[1]
        y = xp.matmul(a, whitener, out=scaled.reshape(-1)[: n * rank].reshape(n, rank))
        tau = xp.sqrt(xp.einsum("ij,ij->i", y, y)) + 1e-30
        scale = rank / v.sum()
        tau *= xp.sqrt(scale)
        ratio = tau / v
        if max(ratio.max() / scale, scale / ratio.min()) <= 1 + tol:
            break
        v = tau
    return tau, whitener


def lewis_scores(x, dtype="float64", weights=None, groups=None):
    """``sensitivities(x)`` for an array, or for a tensor on its own device."""
    if groups is None:
        shares = 1 / len(x) if weights is None else weights / weights.sum()
        return _lewis(lift(x, dtype, centred=True), dtype, weights)[0] + shares
    xp, options = _library(x, dtype)
    scores = xp.empty(len(x), **options)
    for own in (groups == label for label in xp.unique(groups)):
        found = lewis_scores(x[own], dtype, None if weights is None else weights[own])
        scores[own] = xp.asarray(found, **options)
    return scores


def l1_svd(a, dtype, weights):
    xp, options = _library(a, dtype)
    whitener = _lewis(a := xp.asarray(a, **options), dtype, weights)[1]
    v, inverses, _ = xp.linalg.svd(whitener, full_matrices=False)
    return a @ (v * inverses), 1 / inverses, v


def algorithm_1(x, dtype, weights, size):
    """On the centred rows, without which float32 would not do."""
    u = l1_svd(lift(x, dtype, centred=True), dtype, weights)[0]
    scores = torch.as_tensor((1 + abs(u).sum(1)) * (1 if weights is None else weights))
    chances = scores.double().cpu().numpy()
    draws = np.random.default_rng(0).choice(len(x), size, p=chances / chances.sum())
    indices, hits = np.unique(draws, return_counts=True)
    return x[indices], hits / chances[indices]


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


def kernel_sum(x, queries, weights, kernel, gamma, pairs):
    """One product gives the exponents, which is faster than cdist and less accurate."""
    x = torch.cat([x, x.square().sum(1, True), torch.ones_like(x[:, :1])], 1).T
    ones = torch.ones_like(queries[:, :1])
    queries = torch.cat([2 * queries, -ones, -queries.square().sum(1, True)], 1)
    sums = []
    for part in queries.split(max(1, pairs // x.shape[1])):
        if kernel == "gaussian":
            terms = (gamma * part @ x).exp_()
        else:
            terms = (-(gamma**2) * part @ x).clamp_(min=0).sqrt_().neg_().exp_()
        sums.append(terms.sum(1) if weights is None else terms @ weights)
    return torch.cat(sums)


def compress(x, gamma):
    from goodpoints.compress import compresspp_kt

    return compresspp_kt(x.astype("float64", "C"), b"gaussian", np.array([1 / gamma]), g=4, seed=0)


def faiss_kmeans(x, size, weights=None):
    """At its defaults, but on all the rows."""
    import faiss

    model = faiss.Kmeans(
        x.shape[1], size, min_points_per_centroid=1, max_points_per_centroid=len(x)
    )
    model.train(x, weights)
    return model.centroids


def torch_kmeans(x, size, steps=25):
    centres = x[torch.randperm(len(x), device=x.device)[:size]]
    for _ in range(steps):
        norms, parts = centres.square().sum(1), x.split((1 << 28) // size)
        labels = torch.cat(
            [torch.addmm(norms, part, centres.T, alpha=-2).argmin(1) for part in parts]
        )
        counts = torch.bincount(labels, minlength=size)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, labels, x)
        centres = torch.where(counts > 0, sums / counts, centres)
    return centres


def farthest_points(x, dtype, size):
    xp, options = _library(x, dtype)
    x = xp.asarray(x, **options)
    norms, chosen = xp.einsum("ij,ij->i", x, x), [0]
    least = xp.full((len(x),), xp.inf, **options)
    for _ in range(size - 1):
        xp.minimum(least, x @ (-2 * x[chosen[-1]]) + norms + norms[chosen[-1]], out=least)
        chosen.append(int(least.argmax()))
    return x[chosen]
