"""The result of every construction."""

import dataclasses
import math
import os
from typing import Any

from ._backend import Array, Backend, astype, backend_for, opaque_to_compilers, to_numpy
from ._inputs import narrow
from ._kernel import Kernel
from ._kernel_sum import sums_for_caller
from ._rows import Rows
from ._source import ArraySource, as_source
from ._transfer import as_queries


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Coreset:
    """Weighted points that stand in for a data set. They come from it, and are not anonymous.

    Attributes:
        points: Rows of the data, in their own dtype and shape, none twice; or cluster centres.
        weights: They total about the data's, and but for ``signed_coreset`` are positive.
        indices: Where the points are in the data, ascending, or ``None`` if they are centres.
        source_rows: How many rows the data had.
        columns: Its column names, if it had any.
        settings: How the coreset was built, such as its ``"kernel"`` and ``"gamma"``.
        shifts: For a clustering, its ``mean_shift``, ``max_shift`` and ``cost``.
        labels: For a clustering, each row's centre. They are not saved, pickled or merged.
        targets: For ``network_coreset``, the points' own ``y``.
    """

    points: Array
    weights: Array
    indices: Array | None
    source_rows: int
    columns: tuple[Any, ...] | None
    settings: dict[str, Any]
    shifts: dict[str, float] | None = None
    labels: Array | None = None
    targets: Array | None = None

    @property
    def mean_shift(self) -> float | None:
        """For a clustering: the weighted mean distance of a row from its centre."""
        return self.shifts["mean_shift"] if self.shifts else None

    @property
    def max_shift(self) -> float | None:
        """For a clustering: the largest distance of a row from its centre."""
        return self.shifts["max_shift"] if self.shifts else None

    @property
    def cost(self) -> float | None:
        """For a clustering: its objective, which a cost over the centres leaves out. That is the
        weighted sum of squared distances or of distances, or for k-center the largest."""
        return self.shifts["cost"] if self.shifts else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "labels": None}

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        settings = "".join(
            f", {name}={value:.4g}" if isinstance(value, float) else f", {name}={value!r}"
            for name, value in (self.settings | (self.shifts or {})).items()
            if not isinstance(value, list)
        )
        total = float(self.weights.sum())
        rows = f"{len(self):,} of {self.source_rows:,} rows"
        return f"Coreset({rows}, total weight {total:,.6g}{settings})"

    @opaque_to_compilers
    def kernel_sum(self, queries: Any, *, log: bool = False) -> Array:
        """The estimate of ``rbfcs.kernel_sum`` over the data, under the coreset's own kernel."""
        return self._sums("Coreset.kernel_sum: queries", queries, log)

    @opaque_to_compilers
    def log_density(self, queries: Any) -> Array:
        """The logarithm of the kernel density estimate, which integrates to 1."""
        logs = self._sums("Coreset.log_density: queries", queries, True)
        total = float(astype(to_numpy(self.weights), "float64").sum())
        columns = math.prod(self.points.shape[1:])
        return logs - (math.log(total) + self._kernel().log_integral(columns))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a ``.npz`` file with no pickle in it. A failure leaves any old file as it was."""
        from . import _saving

        _saving.save(path, vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: Any = None) -> "Coreset":
        """Reads NumPy arrays, or tensors on ``device`` if it is given."""
        from . import _saving

        return cls(**_saving.load(path, device))

    def _kernel(self) -> Kernel:
        if "kernel" not in self.settings:
            raise ValueError(
                "this coreset has no kernel; pass its points and weights to kernel_sum"
            )
        return Kernel(self.settings["kernel"], self.settings["gamma"])

    def _rows(self, backend: Backend) -> Rows:
        source = ArraySource("the coreset", backend, backend.put(self.points))
        source.names = self.columns
        return Rows(source, backend.put(self.weights))

    def _sums(self, label: str, queries: Any, log: bool) -> Array:
        if log and self.settings.get("signed"):
            raise ValueError(f"{label}: a signed coreset's sums have no logarithm")
        asked = as_source(label, queries)
        home = asked.backend
        if home.device is None and asked.matrix is not None:
            home = backend_for(label, self.points)
        rows = self._rows(home)
        return sums_for_caller(rows, as_queries(label, asked, rows.source), self._kernel(), log)


def assemble(
    function: str,
    rows: Rows,
    chosen: Array,
    weights: Array,
    settings: dict[str, Any],
    shifts: dict[str, float] | None = None,
    labels: Array | None = None,
) -> Coreset:
    """``chosen`` is a host vector of positions in the rows, or a host matrix of centres."""
    source, backend = rows.source, rows.backend

    def result(array: Array) -> Array:
        return None if array is None else backend.result(backend.put(array))

    if chosen.ndim == 1:
        points = backend.result(source.take(indices := rows.indices(chosen)))
    else:
        points, indices = result(astype(chosen, source.dtype).reshape(-1, *source.shape)), None
    weights = result(narrow(f"{function}: weights", weights, source.dtype))
    return Coreset(
        points,
        weights,
        result(indices),
        source.rows,
        source.names,
        settings,
        shifts,
        result(labels),
    )
