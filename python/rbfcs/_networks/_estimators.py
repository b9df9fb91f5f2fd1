"""RBF networks as scikit-learn estimators."""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._backend import Array, Backend
from .._blas import single_threaded_blas
from .._checks import check_choice, check_integer, check_number
from .._inputs import as_weights, refuse_masked
from .._kernel import Kernel, check_kernel
from .._pairs import Space
from .._placement import OutOfRange
from .._rows import small_rows
from .._systematic import draw_by
from ._features import standardise
from ._training import Trainer, samples

_BLOCK = 1 << 19  # values that are standardised at a time
_FLOATS = [np.float64, np.float32]


class RBFEstimator(BaseEstimator):  # type: ignore[misc]
    """``intercept_ + k(standardised x, centers_) @ coef_``, fitted by ridge regression.

    Args:
        n_centers: How many k-means centres, or as many as there are distinct rows.
        gamma: In standardised units, where each column has variance 1. ``None`` starts at the
            median heuristic, and doubles or halves the width while the cross-validated error falls.
        alpha: The ridge, as in ``Ridge``. ``"auto"`` picks it by generalised cross-validation.
        coreset_size: The rows on which output weights are fitted. ``"auto"`` samples enough to be
            within 1% of the error of all the rows, and takes all if that is under twice as many.
            ``None`` takes all. A number takes a ``network_coreset`` of that size.
        kernel: ``"gaussian"`` or ``"laplacian"``.
        standardize: ``False`` keeps the columns' own units, as suits pixels or embeddings.

    Attributes:
        centers_: In standardised units, which are ``(x - mean_) / scale_``.
        coef_, intercept_: With a column or an entry for each output.
        gamma_, alpha_, coreset_size_: As they were chosen.
    """

    def __init__(
        self,
        n_centers: int = 256,
        *,
        gamma: float | None = None,
        alpha: float | str = "auto",
        coreset_size: int | str | None = "auto",
        kernel: str = "gaussian",
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_centers, self.gamma, self.alpha = n_centers, gamma, alpha
        self.coreset_size, self.kernel = coreset_size, kernel
        self.standardize, self.random_state = standardize, random_state

    def _weights(self, sample_weight: Any, rows: int) -> Array:
        weights = as_weights(
            f"{type(self).__name__}: sample_weight", sample_weight, rows, Backend()
        )
        return np.ones(rows) if weights is None else weights.astype(np.float64)

    def _fit(self, x: Array, y: Array, weights: Array, classes: bool = False) -> None:
        name, alpha, size = type(self).__name__, self.alpha, self.coreset_size
        count = check_integer(f"{name}: n_centers", self.n_centers, 1)
        gamma = check_kernel(name, self.kernel, self.gamma)
        for label, value in (("alpha", alpha), ("coreset_size", size)):
            if isinstance(value, str):
                check_choice(f"{name}: {label}", value, ["auto"])
        ridge = None if alpha == "auto" else check_number(f"{name}: alpha", alpha, least=0)
        size = size if size in ("auto", None) else check_integer(f"{name}: coreset_size", size, 1)
        seed = int(check_random_state(self.random_state).randint(2**31))

        if not weights.all():
            x, y, weights = (array[weights > 0] for array in (x, y, weights))
        self.mean_, self.scale_ = standardise(x, weights)
        if not self.standardize:
            self.scale_ = np.ones_like(self.scale_)
        placed = np.empty(x.shape, x.dtype)
        for own in self._blocks(x):
            placed[own] = (x[own] - self.mean_) / self.scale_
        middle, unit = standardise(y, weights)
        unit = unit if not classes else np.ones_like(unit)

        with single_threaded_blas:
            trainer = Trainer(placed, (y - middle) / unit, weights, count, seed)
            kernel = (
                trainer.search_width(self.kernel) if gamma is None else Kernel(self.kernel, gamma)
            )
            positions, masses = trainer.subset(kernel, size)
            if classes and len(
                lost := np.flatnonzero((weights @ y > 0) & ~y[positions].any(axis=0))
            ):
                positions = np.append(positions, y[:, lost].argmax(axis=0))
                masses = np.append(masses, weights @ y[:, lost])
            fit = trainer.fit(kernel, positions, masses, ridge)
        self.centers_, self.gamma_, self.coreset_size_ = trainer.centres, kernel.gamma, len(masses)
        self.coef_, self.intercept_ = fit.coefficients * unit, middle + fit.intercepts * unit
        self.alpha_ = fit.ridge * weights.sum() if ridge is None else ridge
        # Output weights can be far larger than the targets, and then float32's rounding would show.
        self._precise = 2e-7 * np.linalg.norm(fit.coefficients) > 0.02 * np.sqrt(min(fit.error, 1))

    @staticmethod
    def _blocks(x: Array) -> list[slice]:
        step = max(256, _BLOCK // x.shape[1])
        return [slice(start, start + step) for start in range(0, len(x), step)]

    def _check(self, x: Any) -> Array:
        check_is_fitted(self)
        return self._validate(x, reset=False)

    def _validate(self, *arrays: Any, **options: Any) -> Any:
        for name, array in zip("Xy", arrays, strict=False):
            refuse_masked(f"{type(self).__name__}: {name}", array)
        return validate_data(self, *arrays, dtype=_FLOATS, **options)

    def _outputs(self, x: Array) -> Array:
        host, unit = Backend(), np.abs(self.coef_).max() or 1
        hidden = small_rows(host, self.centers_, self.coef_ / unit)
        precise = self._precise or x.dtype == np.float64
        space = Space(host, Kernel(self.kernel, self.gamma_), np.zeros(x.shape[1]), precise)
        outputs = np.empty((len(x), len(self.intercept_)), x.dtype)
        for own in self._blocks(x):
            placed = x[own] - self.mean_
            placed /= self.scale_
            try:
                sums = space.sums(hidden, placed)
            except OutOfRange:
                sums = space.in_float64().sums(hidden, np.clip(placed, -1e100, 1e100))
            outputs[own] = sums * unit + self.intercept_
        return outputs


class RBFRegressor(RegressorMixin, RBFEstimator):  # type: ignore[misc]
    __doc__ = RBFEstimator.__doc__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "RBFRegressor":
        x, y = self._validate(X, y, multi_output=True, y_numeric=True)
        self._fit(x, y.reshape(len(y), -1).astype(np.float64), self._weights(sample_weight, len(y)))
        self._one_output = y.ndim == 1
        return self

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(self._check(X))
        return outputs[:, 0] if self._one_output else outputs


def _fit_sharpness(outputs: Array, wanted: Array, masses: Array) -> float:
    """The factor on the outputs that gives their softmax the least cross-entropy."""
    gaps = np.ascontiguousarray(outputs.T)
    gaps -= gaps.max(axis=0)
    goal = np.einsum("ij,ji,j", gaps, wanted, masses)

    def slope(log: float) -> float:
        terms = np.exp(math.exp(log) * gaps)
        return float(np.einsum("ij,ij,j", terms, gaps, masses / terms.sum(axis=0)) - goal)

    low, high = math.log(1e-2), math.log(1e3)
    if slope(low) >= 0:
        return math.exp(low)
    if slope(high) <= 0:
        return math.exp(high)
    return math.exp(brentq(slope, low, high, xtol=1e-6))


class RBFClassifier(ClassifierMixin, RBFEstimator):  # type: ignore[misc]
    __doc__ = f"""One output for each class, fitted to 0 or 1. Probabilities are their softmax, at
    the ``sharpness_`` that suits the training rows. Each output is {RBFEstimator.__doc__}"""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "RBFClassifier":
        x, y = self._validate(X, y)
        check_classification_targets(y)
        weights = self._weights(sample_weight, len(y))
        self.classes_, codes = np.unique(y, return_inverse=True)
        marks = codes[:, None] == np.arange(len(self.classes_))
        self._fit(x, marks.astype(np.float32), weights, classes=True)

        rarity = weights / np.maximum(np.bincount(codes, weights), 1e-300)[codes]
        drawn, chances = draw_by(rarity, 20_000, np.random.default_rng(0))
        outputs, masses = self._outputs(x[drawn]).astype(np.float64), weights[drawn] / chances
        # As if two more rows were unlabelled, so that separable classes get a finite sharpness.
        doubt = 2 / (samples(weights) + 2)
        wanted = marks[drawn] * (1 - doubt) + doubt / marks.shape[1]

        self.sharpness_ = _fit_sharpness(outputs, wanted, masses)
        return self

    def decision_function(self, X: Any) -> Array:
        """The logits: one for each class, or with two classes, the second's less the first's."""
        logits = self._outputs(self._check(X)) * self.sharpness_
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict_proba(self, X: Any) -> Array:
        return softmax(self._outputs(self._check(X)) * self.sharpness_, axis=1)

    def predict(self, X: Any) -> Array:
        chosen = self._outputs(self._check(X)).argmax(axis=1)
        return self.classes_[chosen]
