"""The examples, run as users run them."""

import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest

ROOT = pathlib.Path(__file__).parent.parent


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_quickstart_on_digits():
    printed = run_example("quickstart.py")
    assert "Scored 1,797 rows of 64 values" in printed
    assert float(re.search(r"([\d.]+)% off", printed)[1]) < 15


def test_quickstart_on_a_file(rng, tmp_path):
    x = rng.normal(size=(500, 3))
    x[123] = 50
    np.save(tmp_path / "x.npy", x)
    assert "matter most:\n  row 123 " in run_example("quickstart.py", tmp_path / "x.npy")


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    names = {}
    for snippet in snippets:
        exec(snippet, names)
