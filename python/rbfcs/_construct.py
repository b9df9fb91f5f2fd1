"""Kernel coresets."""

from typing import Any

from ._backend import opaque_to_compilers, take
from ._checks import check_choice, check_integer
from ._coreset import Coreset
from ._inputs import as_weights, narrow
from ._sampling import importance_sample, random_key
from ._scores import check_components, score_source
from ._source import as_source


@opaque_to_compilers
def coreset(
    x: Any,
    size: int,
    *,
    weights: Any = None,
    method: str = "paper",
    components: int | None = None,
    seed: int | None = None,
) -> Coreset:
    """At most ``size`` weighted rows of ``x`` whose kernel sums estimate those of all the rows.

    ``method="paper"`` is Algorithm 1: ``size`` independent draws in proportion to
    ``sensitivities(x, weights, norm=1, components=components)``, each weighted by
    ``w / (size * probability)``, with repeats merged. Every weighted sum is then unbiased. If
    ``size`` is at least the number of rows of positive weight, the result is those rows.
    """
    size = check_integer("coreset: size", size, 1)
    check_choice("coreset: method", method, ("paper",))
    components = check_components("coreset: components", components)
    key = random_key("coreset: seed", seed)
    source = as_source("coreset: x", x)
    backend = source.backend
    weights = as_weights("coreset: weights", weights, source.rows, backend)

    if size >= (source.rows if weights is None else int((weights > 0).sum())):
        source.check_finite()
        indices = (
            backend.arange(source.rows) if weights is None else backend.xp.where(weights > 0)[0]
        )
        factors = backend.zeros(len(indices)) + 1
    else:
        scores = score_source(source, weights, None, norm=1, components=components, tol=1e-2)
        indices, factors = importance_sample(backend, scores, size, key)
    if weights is not None:
        factors = factors * take(weights, indices)
    return Coreset(
        points=backend.result(source.take(indices)),
        weights=backend.result(narrow("coreset: weights", factors, source.dtype)),
        indices=backend.result(indices),
        source_rows=source.rows,
        columns=source.names,
        settings={"method": method, "size": size},
    )
