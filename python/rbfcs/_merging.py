"""The union of coresets, and its reduction by the construction that made them."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ._backend import (
    Array,
    backend_for,
    is_tensor,
    namespace,
    opaque_to_compilers,
    take,
    to_numpy,
)
from ._checks import check_integer
from ._clustering import cluster_coreset
from ._construct import coreset
from ._coreset import Coreset
from ._distinct import distinct_rows
from ._networks._coresets import network_coreset, signed_coreset
from ._rows import Rows
from ._sampling import random_key
from ._source import as_source

_AGREED = ("method", "objective", "kernel", "gamma", "radius", "center", "signed")


@opaque_to_compilers
def merge(
    coresets: Iterable[Coreset], size: int | None = None, *, seed: int | None = None
) -> Coreset:
    """A coreset for the data of all these together: their union, reduced to ``size`` if given.

    Indices count through the sources in the order given. A clustering's shifts add up, and become
    upper bounds. Build the parts at three or more times ``size``, since errors add up too.
    """
    size = None if size is None else check_integer("merge: size", size, 1)
    key = random_key("merge: seed", seed)
    cores = list(coresets) if isinstance(coresets, Iterable) else []
    if not cores or not all(isinstance(core, Coreset) for core in cores):
        raise TypeError("merge: coresets must be a sequence of one Coreset or more")
    ends = list(itertools.accumulate(core.source_rows for core in cores))
    shifted = [
        shift_indices(core, end - core.source_rows) for core, end in zip(cores, ends, strict=True)
    ]
    return dataclasses.replace(combine(shifted, size, key), source_rows=ends[-1], labels=None)


def shift_indices(core: Coreset, first: int) -> Coreset:
    indices = None if core.indices is None else core.indices + first
    return dataclasses.replace(core, indices=indices, labels=None)


def working_size(build: str, size: int) -> int:
    """For parts that will be merged, so that the last reduction's error is most of the whole."""
    factors = {"cluster_coreset": 8, "network_coreset": 4}
    return max(factors.get(build, 3) * size, 256)


def combine(cores: Sequence[Coreset], size: int | None, key: int) -> Coreset:
    """The parts' indices are those of the whole, and ascend. Labels are for their points."""
    _check_agreement(cores)
    points, weights, targets, indices = (
        _join([getattr(c, name) for c in cores])
        for name in ("points", "weights", "targets", "indices")
    )
    settings = {name: cores[0].settings[name] for name in _AGREED if name in cores[0].settings}
    options = {name: value for name, value in settings.items() if name != "signed"}
    most = min(size or len(weights), len(weights))
    if targets is not None:
        core = network_coreset(points, targets, most, weights=weights, seed=key, **options)
    elif "signed" in settings:
        core = signed_coreset(
            points, weights, 2 * most if most == len(weights) else most, seed=key, **options
        )
    elif "objective" in settings:
        core = cluster_coreset(points, most, weights=weights, seed=key, **options)
    else:
        most = min(most, distinct_rows(Rows(as_source("merge: points", points))).rows.count)
        core = coreset(points, most, weights=weights, seed=key, **options)

    settings |= {"size": size or len(core)}
    if any(own.settings.get("weighted") for own in cores):
        settings["weighted"] = True
    if size is None or size >= len(weights):
        settings |= _joint_guarantee(cores)
    chosen = None if indices is None or core.indices is None else take(indices, core.indices)
    shifts = _add_shifts(cores, core) if all(own.shifts for own in (*cores, core)) else None
    return dataclasses.replace(
        core, indices=chosen, columns=cores[0].columns, settings=settings, shifts=shifts
    )


def _check_agreement(cores: Sequence[Coreset]) -> None:
    def facts(core: Coreset) -> dict[str, Any]:
        outputs = None if core.targets is None else tuple(core.targets.shape[1:])
        form = {
            "row shape": tuple(core.points.shape[1:]),
            "columns": core.columns,
            "targets": outputs,
        }
        return {name: core.settings.get(name) for name in _AGREED} | form

    first = facts(cores[0])
    for number, core in enumerate(cores):
        for name, value in facts(core).items():
            if value != first[name]:
                remedy = f"Build each by one function with the same {name}"
                if name in ("gamma", "center"):
                    remedy = f"Its default depends on the data: pass {name}={first[name]!r} to each"
                raise ValueError(
                    f"merge: coreset {number} has {name} {value!r}, but the first has "
                    f"{first[name]!r}. {remedy}"
                )


def _join(arrays: list[Array]) -> Array:
    """In the first one's kind of array, and on its device."""
    if any(array is None for array in arrays):
        return None
    home = backend_for("merge: a coreset", arrays[0])
    arrays = [
        a.to(home.device) if is_tensor(a) and home.device else home.result(to_numpy(a))
        for a in arrays
    ]
    return namespace(arrays[0]).concatenate(arrays)


def _joint_guarantee(cores: Sequence[Coreset]) -> dict[str, Any]:
    """Relative errors hold for a union only at queries where they hold for every part."""
    first = cores[0].settings
    kinds = {core.settings.get("guarantee") for core in cores}
    everywhere = kinds == {"proved"} and first["kernel"] == "laplacian"
    if len(kinds) > 1 or None in kinds or not (everywhere or "radius" in first):
        return {}
    found: dict[str, Any] = {
        name: max(core.settings[name] for core in cores)
        for name in ("eps", "error")
        if name in first
    }
    if "delta" in first:
        found["delta"] = min(1, sum(core.settings["delta"] for core in cores))
    return found | {"guarantee": first["guarantee"]}


def _add_shifts(cores: Sequence[Coreset], merged: Coreset) -> dict[str, float]:
    """A row has moved to its part's centre, and then with that centre."""
    parts: list[Any] = [core.shifts for core in cores]
    last: Any = merged.shifts
    totals = [to_numpy(core.weights).sum(dtype=np.float64) for core in cores]
    mean = float(np.average([part["mean_shift"] for part in parts], weights=totals))
    largest = max(part["max_shift"] for part in parts) + last["max_shift"]
    # For k-means this is exact, since each centre is its rows' mean.
    cost = sum(part["cost"] for part in parts) + last["cost"]
    kcenter = merged.settings["objective"] == "kcenter"
    return {
        "mean_shift": mean + last["mean_shift"],
        "max_shift": largest,
        "cost": largest if kcenter else cost,
    }
