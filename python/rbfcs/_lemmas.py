"""The paper's own sensitivity bounds, Lemmas 13 and 14, in logarithms."""

import numpy as np

from ._backend import Array
from ._ball import Ball
from ._kernel import Kernel
from ._rows import Rows
from ._scores import score_source
from ._source import Batches, BatchSource


def lemma_bounds(rows: Rows, kernel: Kernel, ball: Ball) -> Array:
    """The lemmas take ``gamma = 1`` and a radius of at least 1 about the origin."""
    batches = Batches(lambda: ((block - ball.center) / kernel.width for _, block in rows.blocks()))
    source = BatchSource(rows.source.label, batches)
    norms = np.concatenate([np.linalg.norm(chunk, axis=1) for _, chunk in source.chunks()])
    lifted, log_weights = np.hypot(norms**2, np.hypot(2 * norms, 1)), np.log(rows.host_weights())
    gaussian = kernel.power == 2
    growth = 3 * (max(1, ball.radius / kernel.width) ** 2 * lifted if gaussian else np.sqrt(lifted))
    log_factors = growth + np.log1p(growth)
    log_u = log_weights - log_factors
    logs = log_weights - np.logaddexp.reduce(log_u)  # the factor times u / sum(u)
    if not gaussian:
        last = norms + np.sqrt(lifted.max()) + log_weights - np.logaddexp.reduce(log_weights)
        logs = np.logaddexp(logs, last)
    if logs.min() >= 0:
        return logs

    # The l1-SVD is under u, or for the Laplacian u². A row that float64 can't weigh gets 1.
    power = 1 if gaussian else 2
    log_masses = power * (log_u - log_u.max())
    masses = np.exp(log_masses) * (log_masses > -400)
    scores = score_source(source, masses, None, norm=1, components=None, tol=1e-6)
    spread = np.log(np.maximum(scores - masses / masses.sum(), 1e-300)) / power
    return np.where(masses > 0, np.logaddexp(logs, log_factors + spread), 0)
