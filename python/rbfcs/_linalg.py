"""Dense algebra on small host matrices."""

import contextlib

import numpy as np

from ._backend import Array
from ._blas import single_threaded_blas


def threads_for(width: int) -> contextlib.AbstractContextManager[None]:
    """On middling matrices BLAS's own threads gain nothing, and then spin against our next pass."""
    return single_threaded_blas if 32 < width <= 512 else contextlib.nullcontext()


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """``Q, s, Vᵀ`` of a matrix with no more rows than columns, whose columns may differ in scale.

    The usual SVD is accurate relative to the largest singular value. Where that would lose the
    smallest, one-sided Jacobi, which is slower, keeps each to its own relative accuracy.
    """
    import scipy.linalg

    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if len(values) == 0 or values[-1] > 1e-11 * values[0]:
        return left, values, right
    # joba=2 pivots rows and columns; jobr=0 and jobp=0 keep tiny values as they are.
    values, right, left, work, _, info = scipy.linalg.lapack.dgejsv(
        matrix.T, joba=2, jobr=0, jobp=0
    )
    if info != 0:
        raise scipy.linalg.LinAlgError(f"the Jacobi SVD did not converge (info={info})")
    return left, values * (work[0] / work[1]), right.T
