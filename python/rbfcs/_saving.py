"""The file of a coreset: a ``.npz`` of named arrays, one of which holds the rest as JSON."""

import importlib
import json
import os
import pathlib
import secrets
import zipfile
from typing import Any

import numpy as np

from ._backend import dtype_name, to_numpy
from ._checks import check_integer, check_number
from ._kernel import check_kernel

_FORMAT = 1
_HEADER = "rbfcs"
_ARRAYS = ("points", "weights", "indices", "targets")
_SHIFTS = ("mean_shift", "max_shift", "cost")
_PLAIN = {"source_rows": int, "columns": list | None, "settings": dict, "shifts": dict | None}


def save(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    header = {"format": _FORMAT, "dtype": dtype_name(fields["points"])}
    header |= {name: fields[name] for name in _PLAIN}
    arrays = {name: to_numpy(fields[name]) for name in _ARRAYS if fields[name] is not None}
    header["arrays"] = list(arrays)
    arrays[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    target = pathlib.Path(os.path.realpath(path))
    partial = target.with_name(f".rbfcs-{secrets.token_hex(8)}.partial")
    # The rows may be private, so a file that is replaced keeps its permissions.
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], device: Any) -> dict[str, Any]:
    label = f"Coreset.load: {os.fspath(path)!r}"
    with open(path, "rb") as file:
        try:
            header, arrays = _read(file)
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise many kinds on damaged input
            raise ValueError(f"{label} is damaged, or is not a saved coreset: {error}") from error
    if header["format"] > _FORMAT:
        raise ValueError(f"{label} has format {header['format']}, which needs a newer rbfcs")
    if device is not None:
        torch = importlib.import_module("torch")
        arrays = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        if header.get("dtype") == "bfloat16":  # which NumPy holds exactly as float32
            arrays["points"] = arrays["points"].bfloat16()
    fields = {name: arrays.get(name) for name in _ARRAYS} | {
        name: header.get(name) for name in _PLAIN
    }
    return fields | {"columns": fields["columns"] and tuple(fields["columns"])}


def _read(file: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    size = os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        header = json.loads(_read_array(archive, _HEADER, size).tobytes())
        if header["format"] > _FORMAT:
            return header, {}
        arrays = {
            name: _read_array(archive, name, size) for name in _ARRAYS if name in header["arrays"]
        }
    _check_header(header)
    # Their values are not judged: a user may have changed them on purpose before saving.
    count = len(arrays["points"])
    if arrays["weights"].ndim != 1 or any(len(array) != count for array in arrays.values()):
        raise ValueError("its arrays don't match")
    return header, arrays


def _check_header(header: dict[str, Any]) -> None:
    """The checksums show only that it is as it was written, and not that rbfcs wrote it."""
    if not all(isinstance(header.get(name), kind) for name, kind in _PLAIN.items()):
        raise ValueError("its header is malformed")
    check_integer("its format", header["format"], 1)
    check_integer("its source_rows", header["source_rows"], 1, 2**63)
    settings, shifts = header["settings"], header.get("shifts")
    if "kernel" in settings and not check_kernel("settings", settings["kernel"], settings["gamma"]):
        raise ValueError("its kernel has no gamma")
    if "radius" in settings:
        check_number("its radius", settings["radius"])
    # A cost can overflow where the shifts don't.
    if shifts is not None and not all(float(shifts[name] + 0) >= 0 for name in _SHIFTS):
        raise ValueError("its shifts are negative")


def _read_array(archive: zipfile.ZipFile, name: str, most: int) -> Any:
    """Takes no more memory than the file has bytes, whatever its headers claim."""
    if (info := archive.getinfo(f"{name}.npy")).file_size > most or info.compress_type:
        raise ValueError(f"{name} is compressed, or longer than the file")
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} holds {dtype}")
        values = np.frombuffer(member.read(), dtype)  # to its end, which checks its CRC
    return values.reshape(shape, order="F" if fortran else "C").astype(dtype.newbyteorder("="))
