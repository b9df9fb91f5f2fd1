"""Definition 2 and Algorithm 1, to be read beside the paper."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._span import Floats, span


class L1SVD(NamedTuple):
    u: Floats
    d: Floats
    v: Floats
    distortion: float


def _rows(x: Any, weights: Any) -> tuple[NDArray[Any], Floats]:
    x = np.asarray(x)
    w = np.ones(len(x)) if weights is None else np.asarray(weights, np.float64)
    return x.reshape(len(x), -1), w


def lift(x: Any) -> Floats:
    """Line 2: the rows ``[|p|², -2p, 1]``."""
    p = _rows(x, None)[0].astype(np.float64)
    return np.column_stack([(p * p).sum(axis=1), -2 * p, np.ones(len(p))])


def _lewis(basis: Floats, w: Floats, tol: float) -> tuple[Floats, Floats, Floats]:
    """Weights ``v``, their image ``tau``, and the rows whitened by ``M = sum(b bᵀ / v)``."""
    rank = basis.shape[1]
    used = (w > 0) & basis.any(axis=1)
    y, v, tau = basis, w * used, np.zeros(len(w))
    for _ in range(200 if rank else 0):
        v = v * (rank / v.sum())
        r = np.linalg.qr(y[used] * (w[used] / np.sqrt(v[used]))[:, None], mode="r")
        y = y @ np.linalg.inv(r)
        tau = w * np.linalg.norm(y, axis=1)
        ratio = tau[used] / v[used]
        if ratio.max() / ratio.min() <= 1 + tol:
            break
        v = tau
    return v, tau, y


def _decompose(a: Floats, basis: Floats, w: Floats, tol: float) -> L1SVD:
    """``basis`` spans the columns of ``a``."""
    import scipy.linalg

    v, tau, y = _lewis(basis, w, tol)
    used = v > 0
    if not used.any():
        return L1SVD(y, np.zeros(0), np.zeros((a.shape[1], 0)), 0.0)
    # a = y r, so M = rᵀ r. Jacobi's SVD stays accurate when the columns' scales differ widely.
    r = (y[used] * (w[used] ** 2 / v[used])[:, None]).T @ a[used]
    values, right, left, work, *_ = scipy.linalg.lapack.dgejsv(r.T, joba=2, jobr=0, jobp=0)
    c = (tau[used] / v[used]).max()
    return L1SVD(c * y @ left, values * (work[0] / work[1]) / c, right, c * np.sqrt(v.sum()))


def l1_svd(a: Any, weights: Any = None, *, tol: float = 1e-6) -> L1SVD:
    """Definition 2, from the Lewis weights of the rows ``w a``."""
    a, w = _rows(a, weights)
    return _decompose(a.astype(np.float64), span(a, w, lifted=False), w, tol)


def _project(x: NDArray[Any], w: Floats, components: int) -> NDArray[Any]:
    centred = x - np.average(x.astype(np.float64), axis=0, weights=w)
    _, values, directions = np.linalg.svd(centred * np.sqrt(w)[:, None], full_matrices=False)
    if (values > 1e-11 * values[0]).sum() <= components:
        return x
    return np.asarray(centred @ directions[:components].T)


def sensitivities(
    x: Any,
    weights: Any = None,
    *,
    norm: int = 2,
    groups: Any = None,
    components: int | None = None,
    tol: float = 1e-6,
) -> Floats:
    """Lines 2 to 5 without the constant. For ``norm=2``, ``w |U(q)|₂`` is the Lewis weight."""
    x, w = _rows(x, weights)
    if components is not None:
        x = _project(x, w, components)
    labels = np.zeros(len(x)) if groups is None else np.asarray(groups)
    scores = np.zeros(len(x))
    for label in np.unique(labels[w > 0]):
        own = (labels == label) & (w > 0)
        p, share = x[own], w[own] / w[own].sum()
        basis = span(p, share, lifted=True)
        if norm == 2:
            tau = _lewis(basis, share, tol)[1]
            scores[own] = share + tau * (basis.shape[1] / tau.sum())
        else:
            scores[own] = share + share * np.abs(_decompose(lift(p), basis, share, tol).u).sum(
                axis=1
            )
    return scores


def coreset(
    x: Any, size: int, *, weights: Any = None, seed: int | None = None
) -> tuple[NDArray[np.int64], Floats]:
    """Lines 6 to 9, with repeated draws merged: indices and their weights."""
    x, w = _rows(x, weights)
    s = sensitivities(x, w, norm=1)
    draws = np.random.default_rng(seed).choice(len(x), size, p=s / s.sum())
    indices, hits = np.unique(draws, return_counts=True)
    return indices, hits * w[indices] * s.sum() / (s[indices] * size)
