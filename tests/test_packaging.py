"""What is committed, and what a wheel installs."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import lpexplore

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_committed_without_outputs(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    ran = [cell for cell in notebook["cells"] if cell.get("outputs") or cell.get("execution_count")]
    assert ran == [], f"run: jupyter nbconvert --clear-output {path}"
    assert notebook["metadata"].keys().isdisjoint({"widgets", "papermill"})


@pytest.mark.parametrize("name", lpexplore.__all__)
def test_a_public_name_exists_and_is_documented(name):
    pytest.importorskip("ipywidgets")
    assert getattr(lpexplore, name).__doc__


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel's content. It is pure Python, so unpacking it is installing it."""
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = builder.build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files_below(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if not any(p.startswith((".", "__pyc")) for p in path.parts)}


@pytest.mark.parametrize("folder", ["kernels", "notebooks"])
def test_the_wheel_ships(installed, folder):
    assert files_below(installed / "lpexplore" / folder) == files_below(ROOT / folder)
    assert not list(installed.rglob(".ipynb_checkpoints"))


def test_the_wheel_reports_outside_the_checkout(installed, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    kernels = python("-c", "from lpexplore import bundled; print(bundled.KERNELS)")
    assert Path(kernels.strip()).is_relative_to(installed.resolve())
    python("-m", "lpexplore", "report", "embedding")
    assert "misaligned" in (tmp_path / "reports/embedding.html").read_text(encoding="utf-8")
