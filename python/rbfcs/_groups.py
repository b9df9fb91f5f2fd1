"""Labels of any type, as the numbers of groups that all the ranks agree on."""

import itertools
from typing import Any

import numpy as np

from ._backend import Array, Backend, astype, dtype_name, namespace, take, to_numpy
from ._inputs import as_array, check_beside
from ._peers import ALONE, Peers


def as_codes(
    label: str, value: Any, rows: int, backend: Backend, peers: Peers = ALONE
) -> Array | None:
    """Labels of any type, as a new array of integers from 1 to at most the number of rows."""
    if peers.count == 1:
        return None if value is None else _own_codes(label, value, rows, backend)
    names, places = [], np.empty(0, np.int64)
    with peers.together():
        if value is not None and rows:
            codes = to_numpy(_own_codes(label, value, rows, backend))
            _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
            names = take(as_array(label, value), firsts).tolist()
    everyone = dict.fromkeys(itertools.chain.from_iterable(peers.gather(names)))
    numbers = {name: number for number, name in enumerate(everyone, 1)}
    return (
        backend.put(np.array([numbers[name] for name in names], np.int64)[places])
        if numbers
        else None
    )


def _own_codes(label: str, value: Any, rows: int, backend: Backend) -> Array:
    labels = as_array(label, value)
    check_beside(label, value, labels, rows, backend)
    narrow = "int32" if rows < 2**31 - 1 else "int64"
    if dtype_name(labels).startswith(("int", "uint8", "bool")):
        least = int(labels.min())
        if int(labels.max()) - least < rows:
            return backend.put(astype(astype(labels, "int64") - least, narrow) + 1)
    try:
        missing = to_numpy(labels != labels)
        if not missing.any():
            return backend.put(
                astype(namespace(labels).unique(labels, return_inverse=True)[1], narrow) + 1
            )
    except TypeError as error:
        raise TypeError(f"{label} must be labels of one type, none missing: {error}") from error
    raise ValueError(f"{label} has missing labels, the first at row {missing.argmax()}")
