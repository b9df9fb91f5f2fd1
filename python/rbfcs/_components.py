"""A source's projection on its leading principal directions, under its weights."""

from collections.abc import Iterator

import numpy as np

from . import _lewis
from ._backend import Array, to_numpy
from ._linalg import graded_svd
from ._model import Basis, Model
from ._progress import passes
from ._rows import Rows, select_rows
from ._source import ArraySource, Source

_STORED = 1 << 24  # a projection with more values than this is made again in each pass
_SPARE = 16  # directions that the iteration carries beyond those wanted
_MAX_PASSES = 200


def principal_source(source: Source, weights: Array | None, count: int, tol: float) -> Source:
    """The source itself if it spans no more than ``count`` directions."""
    if count >= source.columns:
        return source
    rows = select_rows(source, weights)
    if source.columns > min(_lewis.MAX_COLUMNS, 48 * (count + _SPARE)):
        found = _by_iteration(rows, count, tol, False) or _by_iteration(rows, count, tol, True)
    else:
        found = _by_covariance(rows, count, tol) or _by_span(rows, count, tol)
    if found is None:
        return source
    found[2][...] = source.peers.gather(found[2])[0]  # a direction's sign is arbitrary
    projected: Source = _Projected(source, *found)
    with source.peers.together():
        if source.rows * projected.columns <= _STORED:
            parts = [source.backend.empty((0, projected.columns), projected.dtype)]
            parts += [chunk for _, chunk in projected.chunks()]
            projected = ArraySource(source.label, source.backend, source.concatenate(parts))
    projected.peers = source.peers
    return projected


_Found = tuple[Model, Array, Array]  # the frame, and in its units the mean and the directions


def _by_covariance(rows: Rows, count: int, tol: float) -> _Found | None:
    """One float32 pass, unless its rounding could turn the subspace by a tenth of ``tol``."""
    import scipy.linalg

    model = Model(rows, Basis.AFFINE)
    model.begin(rows, tol)
    model.sweep(rows, "span_pass", False)
    gram = model.gram()[:-1, :-1]
    if not np.isfinite(gram).all():
        return None
    mean, moments = gram[0, 1:] / gram[0, 0], gram[1:, 1:] / gram[0, 0]
    top = (len(mean) - count - 1, len(mean) - 1)
    values, vectors = scipy.linalg.eigh(
        moments - np.outer(mean, mean), lower=False, subset_by_index=top
    )
    if (values[1] - values[0]) * tol <= 1e-6 * moments.diagonal().max():
        return None
    return model, mean, vectors[:, :0:-1].T


def _by_span(rows: Rows, count: int, tol: float) -> _Found | None:
    """As accurate as the scores themselves, whatever the columns' scales."""
    model = _lewis.find_span(rows, Basis.AFFINE, tol)
    model.precise = True
    (frame,) = model.frames()
    loadings = frame.loadings()[:, :-1]
    if len(loadings) - 1 <= count:
        return None
    return model, loadings[0, 1:] / loadings[0, 0], graded_svd(loadings[1:, 1:])[2][:count]


def _by_iteration(rows: Rows, count: int, tol: float, precise: bool) -> _Found | None:
    """Restarted block Lanczos, which needs no d x d matrix. ``None`` if float32 is too coarse."""
    backend, columns = rows.backend, rows.source.columns
    model = Model(rows, Basis.AFFINE, factored=False)
    model.begin(rows, tol)
    model.precise = precise
    floor = 1e-13 if precise else 1e-6  # of the largest variance
    block = count + _SPARE
    fresh = np.random.default_rng(0).standard_normal((block, columns))
    basis = images = np.empty((0, columns))
    for _ in passes("Components", _MAX_PASSES, rows.values):
        for _ in range(2):
            fresh = np.linalg.qr((fresh - fresh @ basis.T @ basis).T)[0].T
        functions = np.zeros((len(fresh) + 1, columns + 2))
        functions[0, 0], functions[1:, 1:-1] = 1, fresh
        sums = backend.zeros(functions.shape)
        with rows.source.peers.summing(sums):
            for _, _, projection in model.projections(rows, functions, precise):
                backend.run("apply_gram", projection, backend.view(sums), blas=True)
        products = to_numpy(sums)[:, 1:-1]
        if not np.isfinite(products).all():
            if precise:
                raise _lewis.explain(rows.source, tol)
            return None
        mean = products[0]
        basis = np.vstack([basis, fresh])
        images = np.vstack([images, products[1:] - np.outer(fresh @ mean, mean)])

        values, vectors = np.linalg.eigh(basis @ images.T)
        values, vectors = values[::-1], vectors[:, ::-1].T
        directions = vectors[:block] @ basis
        fresh = vectors[:block] @ images - values[:block, None] * directions
        allowed = 0.1 * tol * np.maximum(values[:count] - values[count], 0.01 * values[count])
        if (np.linalg.norm(fresh[:count], axis=1) <= np.maximum(allowed, floor * values[0])).all():
            break
        if len(basis) >= 8 * block:
            basis, images = vectors[: 3 * block] @ basis, vectors[: 3 * block] @ images
    if not precise and values[count - 1] * tol < 10 * floor * values[0]:
        return None
    spanned = int((values[:count] > 10 * floor * values[0]).sum())
    return model, mean, directions[: max(1, spanned)]


class _Projected(Source):
    """``(x - mean) @ directions.T``, made a bounded block at a time."""

    def __init__(self, parent: Source, model: Model, mean: Array, directions: Array) -> None:
        (frame,) = model.frames()
        self._parent, self._model = parent, model
        self._functions = np.pad(directions, ((0, 0), (1, 1))) / frame.scale
        self._functions[:, 0] = -directions @ mean / frame.scale
        # In the data's own units, which float32 may not reach.
        self._precise = model.precise or not 1e-20 < frame.scale < 1e20
        example = np.empty((0, len(directions)), "float64" if self._precise else "float32")
        super().__init__(parent.label, parent.backend, example, parent.rows)
        self.in_memory = parent.in_memory

    def chunks(self) -> Iterator[tuple[int, Array]]:
        backend, step = self.backend, max(1, _STORED // 4 // self.columns)
        for first, matrix in self._parent.matrices():
            for start in range(0, len(matrix), step):
                rows = Rows(ArraySource(self.label, backend, matrix[start : start + step]))
                out = backend.empty((rows.count, self.columns), self.dtype)
                for _, _, projection in self._model.projections(
                    rows, self._functions, self._precise
                ):
                    backend.run("project", projection, backend.view(out), blas=True)
                yield first + start, out
