"""Sources: the one internal view of ``x``, as chunks of rows with their global offset."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ._backend import (
    Array,
    Backend,
    backend_for,
    dtype_name,
    is_tensor,
    matrix_copy,
    matrix_view,
    namespace,
    take,
    to_numpy,
)
from ._inputs import as_numbers, check_finite, result_dtype

_STAGED = 1 << 23  # values copied at a time from an array that cannot be viewed as a matrix


class Batches:
    """Rows that arrive in batches, and can be read again in the same order.

    ``make_iterator()`` is called once for each pass, and yields arrays of rows, all of one kind,
    dtype and row shape. A source whose rows change between passes is refused.
    """

    def __init__(self, make_iterator: Callable[[], Iterable[Any]]) -> None:
        if not callable(make_iterator):
            raise TypeError(
                "Batches: make_iterator must be a function that starts a new pass, such as "
                f"`lambda: iter(batches)`, got a {type(make_iterator).__name__}"
            )
        self.make_iterator = make_iterator


class Source:
    """``rows`` rows like those of ``example``. An array in memory is the one-chunk case."""

    def __init__(self, label: str, backend: Backend, example: Array, rows: int) -> None:
        self.label = label
        self.backend = backend
        self.rows = rows
        self.shape: tuple[int, ...] = tuple(example.shape[1:])  # of one row
        self.columns = math.prod(self.shape)
        if rows == 0 or self.columns == 0:
            raise ValueError(f"{label} is empty: its shape is {(rows, *example.shape[1:])}")
        self.dtype = result_dtype(example)
        self.is_float = "float" in dtype_name(example)
        self.names: tuple[Any, ...] | None = None
        self.matrix: Array | None = None  # all the rows, where native code can read them in place

    def chunks(self) -> Iterator[tuple[int, Array]]:
        """One pass: ``(first row, rows)`` in their own shape. No chunk is empty."""
        raise NotImplementedError

    def matrices(self) -> Iterator[tuple[int, Array]]:
        """One pass, in the form that native code reads."""
        for first, chunk in self.chunks():
            yield from _as_matrices(first, chunk, self.columns)

    def take(self, indices: Array) -> Array:
        """The rows at these indices, which are a working array."""
        wanted = to_numpy(indices)
        order = np.argsort(wanted)
        wanted = wanted[order]
        parts = []
        for first, chunk in self.chunks():
            begin, end = np.searchsorted(wanted, [first, first + len(chunk)])
            parts.append(take(chunk, wanted[begin:end] - first))
        return take(namespace(parts[0]).concatenate(parts), np.argsort(order))

    def check_finite(self) -> None:
        if self.is_float:
            check_finite(self.label, self.matrices())


def _as_matrices(first: int, chunk: Array, columns: int) -> Iterator[tuple[int, Array]]:
    matrix = matrix_view(chunk, columns)
    if matrix is not None:
        yield first, matrix
        return
    step = max(1, _STAGED // columns)
    for start in range(0, len(chunk), step):
        yield first + start, matrix_copy(chunk[start : start + step])


class ArraySource(Source):
    def __init__(self, label: str, backend: Backend, array: Array) -> None:
        super().__init__(label, backend, array, len(array))
        self._array, self.matrix = array, matrix_view(array, self.columns)

    def chunks(self) -> Iterator[tuple[int, Array]]:
        yield 0, self._array

    def take(self, indices: Array) -> Array:
        return take(self._array, indices)


class BatchSource(Source):
    """Counts the rows in a first pass, and holds every later pass to that one's fingerprint."""

    def __init__(self, label: str, batches: Batches) -> None:
        self.label = label
        self._batches = batches
        self._form: str | None = None
        example, rows, self._fingerprint = np.empty(0), 0, 0
        for example in self._read():
            self._fingerprint += self._hash(rows, example)
            rows += len(example)
        super().__init__(label, self.backend if rows else Backend(), example, rows)
        self.names = self._names

    def chunks(self) -> Iterator[tuple[int, Array]]:
        rows, fingerprint = 0, 0
        for chunk in self._read():
            if rows + len(chunk) > self.rows:
                raise self._changed(f"{self.rows} rows, then more")
            fingerprint += self._hash(rows, chunk)
            yield rows, chunk
            rows += len(chunk)
        if rows != self.rows:
            raise self._changed(f"{self.rows} rows, then {rows}")
        if (fingerprint - self._fingerprint) % 2**64:
            raise self._changed("other values, or another order")

    def _changed(self, how: str) -> ValueError:
        return ValueError(
            f"{self.label} changed between passes ({how}). Each call of make_iterator must give "
            "the same rows in the same order: turn off shuffling and random augmentation"
        )

    def _hash(self, first: int, chunk: Array) -> int:
        backend, columns = self.backend, math.prod(chunk.shape[1:])
        matrices = _as_matrices(first, chunk, columns) if columns else ()
        return sum(backend.run("fingerprint", backend.view(rows), at) for at, rows in matrices)

    def _read(self) -> Iterator[Array]:
        for number, batch in enumerate(self._batches.make_iterator()):
            label = f"{self.label} (batch {number})"
            if isinstance(batch, tuple | list) and any(getattr(a, "ndim", 0) for a in batch[:1]):
                raise TypeError(
                    f"{label} is a list of arrays; yield one array of rows, without labels"
                )
            chunk = as_numbers(label, batch)
            if len(chunk) == 0:
                continue
            names = _column_names(batch)
            form = (
                f"{dtype_name(chunk)} rows of shape {tuple(chunk.shape[1:])}"
                + (f" in a tensor on {batch.device}" if is_tensor(batch) else "")
                + (f" with columns {names}" if names else "")
            )
            if self._form is None:
                self._form, self._names, self.backend = form, names, backend_for(label, batch)
            if form != self._form:
                raise ValueError(f"{label} has {form}, but the first has {self._form}")
            yield chunk


def _column_names(value: Any) -> tuple[Any, ...] | None:
    names = getattr(value, "column_names", None) or getattr(value, "columns", None)
    if names is None:
        return None
    return tuple(name if type(name) is int else str(name) for name in names)


def as_queries(label: str, value: Any, like: Source) -> Source:
    """Rows that can be compared with those of ``like``."""
    queries, backend, names = as_source(label, value), like.backend, like.names
    if queries.columns != like.columns:
        hint = ". One query must be a row, as in [query]" if queries.rows == like.columns else ""
        raise ValueError(
            f"{label} has {queries.columns} columns, but the data has {like.columns}{hint}"
        )
    if names and queries.names and queries.names != names:
        raise ValueError(f"{label} has the columns {queries.names}, but the data has {names}")
    theirs = queries.backend.device
    if theirs is None and backend.xp is not np and isinstance(queries, ArraySource):
        parts = [backend.put(matrix) for _, matrix in queries.matrices()]
        return ArraySource(label, backend, backend.xp.concatenate(parts))
    if theirs != backend.device and not (backend.xp is queries.backend.xp is np):
        raise ValueError(
            f"{label} is on {theirs or 'cpu'}, but the data is on {backend.device or 'cpu'}"
        )
    return queries


def as_source(label: str, value: Any) -> Source:
    if isinstance(value, Source):
        return value
    if isinstance(value, Batches):
        return BatchSource(label, value)
    source = ArraySource(label, backend_for(label, value), as_numbers(label, value))
    source.names = _column_names(value)
    return source
