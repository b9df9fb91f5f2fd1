"""The result of every construction."""

import dataclasses
from typing import Any

from ._backend import Array


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Coreset:
    """Weighted points that stand in for a data set: ``sum(weights * f(points))`` estimates its sum.

    Attributes:
        points: Rows of the data, in their own dtype and shape, none twice.
        weights: Positive, with a total near that of the data's weights.
        indices: Where the points are in the data, ascending.
        source_rows: How many rows the data had.
        columns: Its column names, if it had any.
        settings: How the coreset was built.
    """

    points: Array
    weights: Array
    indices: Array | None
    source_rows: int
    columns: tuple[Any, ...] | None
    settings: dict[str, Any]

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        total = float(self.weights.sum())
        rows = f"{len(self):,} of {self.source_rows:,} rows"
        return f"Coreset({rows}, total weight {total:,.6g}{settings})"
