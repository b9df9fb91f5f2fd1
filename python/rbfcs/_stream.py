"""A coreset of rows that are seen once."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ._backend import Array, copy_of, namespace, opaque_to_compilers, to_numpy
from ._checks import check_integer
from ._clustering import cluster_coreset
from ._construct import coreset
from ._coreset import Coreset
from ._inputs import as_numbers, as_weights
from ._merging import combine, shift_indices, working_size
from ._networks._coresets import as_targets, network_coreset, signed_coreset
from ._sampling import random_key
from ._source import as_source

_FORMAT = 1
_BUILDS: dict[str, Callable[..., Coreset]] = {
    build.__name__: build for build in (coreset, cluster_coreset, network_coreset, signed_coreset)
}
_FAN_IN = 16  # coresets of one level that become one of the next
_BUFFERED = 1 << 21  # values


class CoresetStream:
    """Merge and reduce, in memory that grows with the logarithm of the stream's length.

    ``build`` is ``coreset``, ``cluster_coreset``, ``network_coreset`` or ``signed_coreset``, and
    ``options`` go to it. A stream can be pickled, and then holds real rows of the data.
    """

    def __init__(
        self,
        size: int,
        *,
        build: Callable[..., Coreset] = coreset,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        if build not in _BUILDS.values():
            raise ValueError(f"CoresetStream: build must be one of rbfcs's {', '.join(_BUILDS)}")
        if build is not cluster_coreset and options.get("gamma") is None:
            raise ValueError(
                "CoresetStream: gamma is needed, since a stream's start may be unlike the rest. "
                'Take coreset(sample, 1).settings["gamma"] from a random sample of all of it'
            )
        if options.get("radius") is not None and options.get("center") is None:
            raise ValueError("CoresetStream: radius needs a center")
        if "weights" in options:
            raise ValueError("CoresetStream: pass each batch's weights to add")
        self._size = check_integer("CoresetStream: size", size, 1)
        self._build, self._options = build.__name__, options
        self._key = random_key("CoresetStream: seed", seed)
        self._form: tuple[Any, ...] | None = None  # of the first batch; its last is the names
        self._rows = self._reduced = 0
        self._weighted = False
        self._buffer: list[tuple[Array, Array, Array]] = []  # the rows from _reduced on
        self._parts: list[tuple[int, Coreset]] = []  # with their levels, the oldest first

    def __len__(self) -> int:
        """How many rows it has been given."""
        return self._rows

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "format": _FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError(f"CoresetStream: format {state['format']} needs a newer rbfcs")
        vars(self).update((name, value) for name, value in state.items() if name != "format")
        self._buffer = list(self._buffer)

    @opaque_to_compilers
    def add(self, batch: Any, y: Any = None, *, weights: Any = None) -> None:
        """Takes some rows, with their targets if the build needs them. An error changes nothing."""
        label = "CoresetStream.add: batch"
        if len(rows := as_numbers(label, batch)) == 0:
            return
        source = as_source(label, batch if hasattr(batch, "columns") else rows)
        source.check_finite()
        if (y is None) == (self._build in ("network_coreset", "signed_coreset")):
            raise ValueError(
                f"CoresetStream.add: {self._build} {'needs' if y is None else 'takes no'} y"
            )
        y = y if y is None else to_numpy(as_targets("CoresetStream.add: y", y, source)[0]).copy()
        masses = as_weights(
            "CoresetStream.add: weights", weights, len(rows), source.backend, part=True
        )
        masses = np.ones(len(rows)) if masses is None else to_numpy(masses).astype(np.float64)
        form = source.form, y if y is None else y.shape[1:], source.names
        if self._form is None:  # finds bad options now, and not when the buffer is full
            self._call(rows[:1], y if y is None else np.ones_like(y[:1]), None, 2, 0)
        elif form != self._form:
            raise ValueError(
                f"{label} has {_describe(form)}, but the first had {_describe(self._form)}"
            )

        count, parts = self._rows + len(rows), self._parts
        working = working_size(self._build, self._size)
        room = max(8 * working, min(128 * working, _BUFFERED // source.columns))
        # A batch that only a reduction would refuse must not wait in the buffer, and block it.
        extreme = (source.stored == "float64" and float(abs(rows).max()) > 1e120) or (
            weights is not None and ((masses > 1e25) | ((masses > 0) & (masses < 1e-35))).any()
        )
        if count - self._reduced < room and not extreme:
            self._buffer.append((copy_of(rows), y, masses))
        else:
            batches = [*self._buffer, (rows, y, masses)]
            if extreme:
                self._reduce(batches, 2)
            parts = parts + self._reduce(batches, working)
            while len(parts) >= _FAN_IN and (level := parts[-_FAN_IN][0]) == parts[-1][0]:
                cores = [core for _, core in parts[-_FAN_IN:]]
                parts = [
                    *parts[:-_FAN_IN],
                    (level + 1, combine(cores, working, self._key + count + level)),
                ]
            self._buffer, self._parts, self._reduced = [], parts, count
        self._rows, self._form = count, form
        self._weighted |= weights is not None

    @opaque_to_compilers
    def result(self) -> Coreset:
        """The coreset of every row so far. The stream can go on."""
        size = None if self._parts else self._size  # None keeps the buffer whole
        parts = self._parts + (self._reduce(self._buffer, size) if self._buffer else [])
        if not parts or self._form is None:
            raise ValueError("CoresetStream.result: no row with any weight has been added")
        core = combine([core for _, core in parts], self._size, self._key)
        settings = {name: value for name, value in core.settings.items() if name != "weighted"}
        settings |= {"weighted": True} if self._weighted else {}
        return dataclasses.replace(
            core, source_rows=self._rows, columns=self._form[-1], settings=settings, labels=None
        )

    def _reduce(self, batches: list[Any], size: int | None) -> list[tuple[int, Coreset]]:
        rows, y, weights = (
            own[0] if len(own) == 1 or own[0] is None else namespace(own[0]).concatenate(own)
            for own in zip(*batches, strict=True)
        )
        if not (weights * y.ravel() if self._build == "signed_coreset" else weights).any():
            return []
        core = self._call(rows, y, weights, size or 2 * len(rows), self._key + self._reduced)
        return [(0, shift_indices(core, self._reduced))]

    def _call(self, rows: Array, y: Array, weights: Array, size: int, seed: int) -> Coreset:
        data = (rows,) if y is None else (rows, y)
        return _BUILDS[self._build](*data, size, weights=weights, seed=seed, **self._options)


def _describe(form: tuple[Any, ...]) -> str:
    return str(form[0]) + ("" if form[1] is None else f" and targets of shape {form[1]}")
