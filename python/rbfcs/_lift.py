"""Line 2 of Algorithm 1."""

from typing import Any

from ._backend import Array, opaque_to_compilers
from ._source import as_source


@opaque_to_compilers
def lift(x: Any) -> Array:
    """The rows ``[|p|², -2p, 1]``, whose product with ``[1, q, |q|²]`` is ``|p - q|²``."""
    source = as_source("lift: x", x)
    backend = source.backend
    out = backend.empty((source.rows, source.columns + 2), source.dtype)
    finite = True
    for first, matrix in source.matrices():
        part = out[first : first + len(matrix)]
        finite &= backend.run("lift", backend.view(matrix), backend.view(part))
    if not finite:
        source.check_finite()
        row = int(out[:, 0].argmax())
        raise ValueError(f"lift: the squared norm of row {row} of x overflows {source.dtype}")
    return backend.result(out)
