"""Sources: the one internal view of ``x``, as chunks of rows with their global offset."""

import itertools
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
from ._peers import ALONE

_STAGED = 1 << 23  # values copied at a time from an array that cannot be viewed as a matrix
_MOST_COLUMNS = 1 << 23  # places within a packed slab of rows are 32-bit
_SPILLED = 1 << 25  # rows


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


class Empty(ValueError):
    """There are no rows, which is an error unless they are one shard of several."""


class Source:
    """``rows`` rows like those of ``example``. An array in memory is the one-chunk case."""

    def __init__(self, label: str, backend: Backend, example: Array, rows: int) -> None:
        self.label = label
        self.backend = backend
        self.rows = rows
        self.shape: tuple[int, ...] = tuple(example.shape[1:])  # of one row
        self.columns = _count_columns(label, self.shape)
        self.stored, self.dtype = dtype_name(example), result_dtype(example)
        self.is_float = "float" in self.stored
        self.peers = ALONE  # who has the rest of the rows
        self.in_memory = True
        self.names: tuple[Any, ...] | None = None
        self.matrix: Array | None = None  # all the rows, where native code can read them in place

    @property
    def form(self) -> str:
        """What parts of one data set must share."""
        return _form(self.stored, self.shape, self.backend.device, self.names)

    def scratch(self, count: int, dtype: str) -> Array:
        """Working values for each row, on disk if they are many and the rows aren't in memory."""
        if self.in_memory or self.backend.xp is not np or count < _SPILLED:
            return self.backend.empty(count, dtype)
        return on_disk(count, dtype)

    @staticmethod
    def concatenate(parts: list[Array]) -> Array:
        return namespace(parts[0]).concatenate(parts)

    def chunks(self) -> Iterator[tuple[int, Array]]:
        """One pass: ``(first row, rows)`` in their own shape. No chunk is empty."""
        raise NotImplementedError

    def matrices(self) -> Iterable[tuple[int, Array]]:
        """One pass, in the form that native code reads."""
        if self.matrix is not None and self.rows:
            return [(0, self.matrix)]
        return (pair for chunk in self.chunks() for pair in _as_matrices(*chunk, self.columns))

    def take(self, indices: Array) -> Array:
        """The rows at these indices, which are a working array."""
        wanted = to_numpy(indices)
        order = np.argsort(wanted)
        wanted = wanted[order]
        parts = []
        for first, chunk in self.chunks():
            begin, end = np.searchsorted(wanted, [first, first + len(chunk)])
            parts.append(take(chunk, wanted[begin:end] - first))
        return take(self.concatenate(parts), np.argsort(order))

    def check_finite(self) -> None:
        if self.is_float:
            check_finite(self.label, self.matrices())


def _count_columns(label: str, shape: tuple[int, ...]) -> int:
    if (columns := math.prod(shape)) > _MOST_COLUMNS:
        raise ValueError(f"{label} has {columns:,} columns, above the limit of {_MOST_COLUMNS:,}")
    return columns


def on_disk(count: int, dtype: str) -> Array:
    """An array in a temporary file that has no name, and goes when the array does."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        # Reserved now, since a full disk would otherwise kill the process on some later write.
        zeros, size = bytes(1 << 20), count * np.dtype(dtype).itemsize
        file.writelines(itertools.repeat(zeros, size // len(zeros) + 1))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=count))


def _form(dtype: str, shape: tuple[int, ...], device: Any, names: Any) -> str:
    return (
        f"{dtype} rows of shape {shape}"
        + (f" in a {device.type} tensor" if device else "")
        + (f" with columns {names}" if names else "")
    )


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
        super().__init__(label, backend, array, array.shape[0])
        self._array, self.matrix = array, matrix_view(array, self.columns)

    def chunks(self) -> Iterator[tuple[int, Array]]:
        if self.rows:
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
        self.names, self.in_memory = self._names if rows else None, False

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
        backend, columns = self.backend, _count_columns(self.label, chunk.shape[1:])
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
            device = batch.device if is_tensor(batch) else None
            form = _form(dtype_name(chunk), tuple(chunk.shape[1:]), device, names)
            form += f" on {device}" if device and device.index else ""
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


def as_source(label: str, value: Any) -> Source:
    source: Source
    if isinstance(value, Source):
        return value
    if isinstance(value, Batches):
        source = BatchSource(label, value)
    else:
        source = ArraySource(label, backend_for(label, value), as_numbers(label, value))
        source.names, source.in_memory = _column_names(value), not isinstance(value, np.memmap)
    if source.rows == 0 or source.columns == 0:
        kind = ValueError if source.rows else Empty
        raise kind(f"{label} is empty: its shape is {(source.rows, *source.shape)}")
    return source
