"""Follows docs/adding-an-operator.md in a copy of the project."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-an-operator.md").read_text(encoding="utf-8")


def test_the_page_is_enough_to_add_its_example(tmp_path):
    pytest.importorskip("torch")
    for folder in ("lpexplore", "kernels", "tests/ops", "tests/gpu"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    files = dict(re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
    cell = files.pop("notebooks/squared_relu.ipynb")
    (case,) = re.findall(r"^yield (Case.*)$", PAGE, re.MULTILINE)
    files["tests/ops/test_the_rest.py"] = (
        "from tests.gpu.cases import *\nfrom tests.gpu.cases import _of\n"
        f"def test_case(): assert {case}.run('cpu')[0].shape == (75,)\n"
        f"def test_notebook(): exec({cell!r})\n"
    )
    files["lpexplore/ops/__init__.py"] = (ROOT / "lpexplore/ops/__init__.py").read_text() + (
        "from lpexplore.ops.squared_relu import squared_relu\n__all__.append('squared_relu')\n"
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    tests = [f"tests/ops/test_{name}.py" for name in ("squared_relu", "every_operator", "the_rest")]
    options = ["--import-mode=importlib", "-k", "squared_relu or the_rest"]
    command = [sys.executable, "-m", "pytest", *options, *tests]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
