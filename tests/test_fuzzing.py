"""``Coreset.load`` on damaged files, in a process with little memory and time."""

import contextlib
import io
import json
import pathlib
import resource
import sys
import zipfile

import numpy as np
import pytest

import rbfcs
from conftest import run_python

ODD = [None, True, -1, 0, 1.5, 1e999, 10**400, "", "x", "signed", [], [[]], [1], {}, {"a": {}}]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def pick(rng, options):
    return options[rng.integers(len(options))]


def change_header(rng, members):
    header = json.loads(np.load(io.BytesIO(members["rbfcs.npy"])).tobytes())
    part = pick(rng, [header, header["settings"], header["shifts"] or header])
    if rng.random() < 0.2:
        del part[pick(rng, list(part))]
    else:
        part[pick(rng, list(part))] = pick(rng, [*ODD, ["points", "weights"] * 50_000])
    text = pick(rng, [json.dumps(header)] * 20 + ["[" * 100_000, "9" * 100_000, "[]"])
    members["rbfcs.npy"] = npy(np.frombuffer(text.encode(), "uint8"))


def change_array(rng, members):
    array = np.load(io.BytesIO(members[name := pick(rng, list(members))]))
    others = [array[1:], array[:0], array[:, None], array[0], array[..., None][..., :0]]
    others += [array.astype(kind) for kind in ("f2", "?", "c8", "U3", "O", "g")]
    members[name] = npy(pick(rng, [*others, array * np.nan, -1.0 * array, 0 * array]))


def claim_a_huge_shape(rng, members):
    shape = pick(rng, [(2**40,), (10, 2**62), (-1, 3), (0, 2**50), (1,) * 99])
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    members[pick(rng, list(members))] = file.getvalue() + bytes(240)


def damage(rng, whole):
    """Either the bytes, or what they hold, with checksums that are right."""
    if rng.random() < 0.4:
        at, length = rng.integers(len(whole)), rng.integers(1, 9)
        filling = pick(rng, [rng.bytes(length), b"\xff" * length, bytes(length), b""])
        return whole[:at] + filling + whole[at + length :]
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    pick(rng, [change_header, change_header, change_array, claim_a_huge_shape])(rng, members)
    packing = zipfile.ZIP_DEFLATED if rng.random() < 0.02 else zipfile.ZIP_STORED
    with zipfile.ZipFile(file := io.BytesIO(), "w", packing) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def check_usable(core):
    assert repr(core) and len(core) == len(core.points)
    assert core.shifts is None or min(core.cost, core.mean_shift, core.max_shift) >= 0
    if "kernel" in core.settings:
        assert core.settings["kernel"] in ("gaussian", "laplacian") and core.settings["gamma"] > 0
        # Forged values may be refused here instead, but must not bring the process down.
        with contextlib.suppress(ValueError, TypeError, ZeroDivisionError, BufferError):
            assert len(core.kernel_sum(core.points)) == len(core)


def fuzz(folder, rounds):
    rng, path = np.random.default_rng(0), pathlib.Path(folder, "core.npz")
    x, files, opened = rng.normal(size=(100, 3)), [], 0
    for core in (
        rbfcs.coreset(x, 10, radius=2),
        rbfcs.cluster_coreset(x, 10),
        rbfcs.signed_coreset(x, x[:, 0], 10),
        rbfcs.network_coreset(x, x[:, :2], 10),
    ):
        core.save(path)
        files.append(path.read_bytes())
    used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (64 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30 + rounds // 100,) * 2)
    for _ in range(rounds):
        path.write_bytes(damage(rng, pick(rng, files)))
        try:
            core = rbfcs.Coreset.load(path)
        except ValueError as error:
            assert str(error).startswith("Coreset.load: ")
        else:
            check_usable(core)
            opened += 1
    return opened


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_damaged_file_is_refused_or_usable(tmp_path):
    code = f"import test_fuzzing; print(test_fuzzing.fuzz({str(tmp_path)!r}, 4000))"
    assert 0 < int(run_python(code)) < 2000
