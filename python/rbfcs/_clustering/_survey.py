"""What every clustering starts from: the rows' scale, and samples of them."""

import numpy as np

from .._backend import Array, Backend, to_numpy
from .._placement import OutOfRange, Placement, scale_for
from .._rows import Rows
from .._systematic import draw_by

_GATHERED = 1 << 24  # values: a subset up to this is copied, so that passes read it in order


def subset(rows: Rows, positions: Array, weights: Array | None = None) -> Rows:
    """The rows at these ascending positions, with their own weights or with these host ones."""
    backend, positions = rows.backend, rows.backend.put(positions)
    own = None if weights is None else backend.put(weights)
    if len(positions) * rows.source.columns <= _GATHERED:
        gathered = rows.gather(positions, None)
        return gathered if own is None else Rows(gathered.source, own)
    return reweighted(Rows(rows.source, rows.weights, rows.indices(positions)), own)


def reweighted(rows: Rows, weights: Array | None) -> Rows:
    """With these weights, by position, if there are any."""
    if weights is None or rows.order is None:
        return rows if weights is None else Rows(rows.source, weights)
    by_row = rows.backend.zeros(rows.source.rows)
    by_row[rows.order] = weights
    return Rows(rows.source, by_row, rows.order)


class Survey:
    """One pass over the ``rows``, for their distances from a point in their midst."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        self.rows, self.rng, backend = rows, rng, rows.backend
        pilot = rows.points(np.arange(0, rows.count, rows.count // 31 + 1))
        self.middle = np.sort(pilot, axis=0)[len(pilot) // 2]
        with np.errstate(over="ignore", invalid="ignore"):
            size = float(np.abs(pilot - self.middle).max())
        if not size < np.inf:
            raise OutOfRange
        rough = Placement(backend, self.middle, scale_for(size or 1), True)
        self._squares, labels = backend.empty(rows.count), backend.zeros(rows.count, "int64")
        records = to_numpy(rough.add_up(rows, labels, self.middle[None], squares=self._squares))[0]
        if not np.isfinite(records).all():
            raise OutOfRange
        farthest, _, self.weight, _, squares = records[:5]
        shrink = scale_for(farthest or 1)
        self._spread = squares * shrink**2 / self.weight
        origin = self.middle * (rows.source.dtype == "float64")
        self._placement = Placement(backend, origin, rough.scale * shrink, False)
        self._importance: Array = None

    @property
    def scale(self) -> float:
        return self._placement.scale

    def placement(self, square: float) -> Placement:
        """The fastest that resolves distances whose placed square is about this."""
        resolved = square > 1e-25 and (
            square > 1e-8 * self._spread or self.rows.source.dtype == "float32"
        )
        by_products = resolved and square > 1e-3 * self._spread and len(self.middle) > 3
        return self._placement._replace(precise=not resolved, by_products=by_products)

    def squares(self) -> Array:
        """Each row's squared distance from the middle, on the host and in units of its own."""
        return to_numpy(self._squares)

    def farthest(self, count: int) -> Array:
        """The positions of the rows that lie farthest out."""
        return np.argpartition(self.squares(), -count)[-count:]

    def sample(self, count: int, power: int = 2) -> Rows:
        """Half by weight, and half by cost about the middle, so that outlying rows are in it."""
        if 1.5 * count >= self.rows.count:
            return self.rows
        if self._importance is None:
            self._weights, costs = self.rows.host_weights(), self.squares()
            costs = self._weights * (costs if power == 2 else np.sqrt(costs))
            costs *= self.weight / (costs.sum() or 1)
            self._importance = np.add(costs, self._weights, out=costs)
        positions, chances = draw_by(self._importance, count, self.rng)
        return subset(self.rows, positions, self._weights[positions] / chances)

    def placed(self, rows: Rows, dtype: str) -> Array:
        """A padded copy on the host, about the middle."""
        backend, padding = rows.backend, Backend().native.SAMPLE_PADDING
        points = backend.zeros((rows.count, -(-rows.source.columns // padding) * padding), dtype)
        views = backend.view(backend.put(self.middle)), self.scale, backend.view(points)
        for chunk in rows.chunks():
            backend.run("place_rows", chunk, *views)
        return to_numpy(points)
