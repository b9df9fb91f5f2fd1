"""Dense algebra on small host matrices."""

from ._backend import Array


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """``Q, s, Vᵀ`` of a matrix with no more rows than columns, whose columns may differ in scale.

    The usual SVD is accurate relative to the largest singular value. Where that would lose the
    smallest, one-sided Jacobi, which is slower, keeps each to its own relative accuracy.
    """
    import scipy.linalg

    left, values, right = scipy.linalg.svd(matrix, full_matrices=False)
    if len(values) == 0 or values[-1] > 1e-11 * values[0]:
        return left, values, right
    # joba=2 pivots rows and columns; jobr=0 and jobp=0 keep tiny values as they are.
    values, right, left, work, _, info = scipy.linalg.lapack.dgejsv(
        matrix.T, joba=2, jobr=0, jobp=0
    )
    if info != 0:
        raise scipy.linalg.LinAlgError(f"the Jacobi SVD did not converge (info={info})")
    return left, values * (work[0] / work[1]), right.T
