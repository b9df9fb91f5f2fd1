"""The examples, run as users run them."""

import itertools
import pathlib
import re
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

from conftest import torchrun

ROOT = pathlib.Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_quickstart_on_digits():
    printed = run_example("quickstart.py")
    assert "Scored 1,797 rows of 64 values" in printed
    assert float(re.search(r"([\d.]+)% off", printed)[1]) < 0.5


def test_quickstart_on_a_file(rng, tmp_path):
    x = rng.normal(size=(500, 3))
    x[123] = 50
    np.save(tmp_path / "x.npy", x)
    assert "matter most:\n  row 123 " in run_example("quickstart.py", tmp_path / "x.npy")


@pytest.mark.parametrize("page", [page.name for page in PAGES if "```py" in page.read_text()])
def test_snippets(page, tmp_path):
    (text,) = (path.read_text() for path in PAGES if path.name == page)
    snippets = re.findall(r"```py\w*\n(.*?)```", text, re.DOTALL)
    assert subprocess.run([sys.executable, "-c", "".join(snippets)], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_name_files_and_tests_that_exist(page):
    text = page.read_text()
    for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
    for path in re.findall(r"\b(?:bench|csrc|examples|scripts|tests)/[\w/.]*\w", text):
        assert (ROOT / path).exists()
    for file, name in re.findall(r"(test_\w+\.py)::(\w+)", text):
        assert f"def {name}(" in (ROOT / "tests" / file).read_text()


def test_training():
    assert float(re.search(r"([\d.]+)% right", run_example("train.py"))[1]) > 95


@pytest.mark.parametrize("form", ["npz", "folders"])
def test_training_benchmark(rng, tmp_path, form):
    pixels = rng.integers(100, size=(60, 20, 20), dtype="uint8")
    pixels[1::2, :10] += 150
    labels = np.arange(60) % 2
    np.savez(tmp_path / "set.npz", x_train=pixels, y_train=labels, x_test=pixels, y_test=labels)
    for part, (number, image) in itertools.product(["train", "val"], enumerate(pixels)):
        (folder := tmp_path / "set" / part / str(labels[number])).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image).save(folder / f"{number}.png")
    flags = "--network small_cnn --epochs 12 --batch 10 --rate 0.02 --shift 1 --fractions 0.3"
    flags += " --seeds 0 --side 20 --workers 0 --device cpu"
    flags += " --gradients" if form == "npz" else " --methods default"
    data = tmp_path / ("set.npz" if form == "npz" else "set")
    arguments = ["../bench/train.py", data, "--results", tmp_path, *flags.split()]
    first = run_example(*arguments)
    assert first.count("| default | 100.00 (1) |") == 2 == len(list(tmp_path.glob("*.png")))
    assert "Run(" in first and "Run(" not in run_example(*arguments)


def test_kernel_density(tmp_path):
    printed = run_example("kernel_density.py", tmp_path / "picture.png")
    assert float(re.search(r"at most ([\d.]+)%", printed)[1]) < 1
    assert PIL.Image.open(tmp_path / "picture.png").size == (900, 360)


def test_anomalies():
    assert float(re.search(r"([\d.]+)% of", run_example("anomalies.py"))[1]) > 95


def test_rbf_network():
    before, after = map(float, re.findall(r": ([\d.]+)", run_example("rbf_network.py")))
    assert after < before / 4


def test_ranks():
    printed = torchrun(2, "examples/ranks.py")
    assert "total 7.0" in printed and "200 of 300,000 rows" in printed


def test_dask():
    printed = run_example("dask_array.py")
    assert "100 of 400,000 rows" in printed and float(re.search(r"([\d.]+)% off", printed)[1]) < 0.5
