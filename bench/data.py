"""Benchmark inputs: seeded synthetic sets, and real ones from a folder of .npz files."""

import functools
import io

import numpy as np
import PIL.Image


def synthetic(kind, rows, columns):
    rng = np.random.default_rng([rows, columns])
    x = rng.standard_normal((rows, columns), "float32")
    if kind == "heavy":  # multivariate t with 3 degrees of freedom
        x /= np.sqrt(rng.chisquare(3, (rows, 1)) / 3).astype("float32")
    elif kind == "embedding":  # clusters with a falling spectrum, turned and normalised
        x += rng.standard_normal((50, columns), "float32")[rng.integers(50, size=rows)]
        turn = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
        x = x @ (turn / np.sqrt(np.arange(1, columns + 1))[:, None]).astype("float32")
        x /= np.linalg.norm(x, axis=1, keepdims=True)
    return x


def unpack_sheet(jpeg):
    """The 32 x 32 images of a JPEG sheet that has 200 across."""
    sheet = np.asarray(PIL.Image.open(io.BytesIO(jpeg.tobytes())))
    return sheet.reshape(-1, 32, 200, 32, 3).transpose(0, 2, 1, 3, 4).reshape(-1, 32, 32, 3)


def read(path):
    with np.load(path) as arrays:
        if "jpeg_train" in arrays:
            return unpack_sheet(arrays["jpeg_train"])
        return arrays["x" if "x" in arrays else "x_train"]


def real_sets(folder):
    paths = sorted(folder.glob("*.npz")) if folder else []
    return {path.stem: functools.partial(read, path) for path in paths}


def standardised(load, rows=None):
    """A random ``rows`` of a table, in float32 with each column at mean 0 and variance 1."""
    x = load().astype("float64")
    x = x[np.random.default_rng(0).permutation(len(x))[:rows]]
    return ((x - x.mean(axis=0)) / x.std(axis=0)).astype("float32")


def real_tables(folder):
    """The real sets that are not images."""

    def is_table(name):
        with np.load(folder / f"{name}.npz") as arrays:
            return "x" in arrays

    return {name: load for name, load in real_sets(folder).items() if is_table(name)}
