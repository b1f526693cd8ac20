"""The notebooks' assertions have teeth. `lpexplore report` is what runs them all unchanged."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("papermill")

ROOT = Path(__file__).parents[1]


class Project:
    """A copy of the project, whose kernels can be edited."""

    def __init__(self, folder):
        self.folder = folder
        for part in ("lpexplore", "kernels", "notebooks"):
            shutil.copytree(ROOT / part, folder / part)

    def edit(self, kernel, old, new):
        path = self.folder / "kernels" / kernel
        source = path.read_text(encoding="utf-8")
        assert source.count(old) == 1, f"{kernel} has changed: plant this fault another way"
        path.write_text(source.replace(old, new), encoding="utf-8")

    def run(self, module, *arguments):
        # A plain kernelspec starts the first `python` on the path.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.run(
            [sys.executable, "-m", module, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder), "PATH": path},
            capture_output=True,
            text=True,
        )

    def read(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def failure_of(self, notebook, *arguments):
        done = self.run("lpexplore", "report", notebook, "--out", "faulty", *arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        return self.read(f"faulty/{notebook}.json")["failure"]["message"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_embedding_fails_when_the_fixed_kernel_regresses(project):
    project.edit("embedding.cu", "scatter_rows<Pack<T, 2>>(", "scatter_rows<T>(")
    assert "the fixed kernel has regressed" in project.failure_of("embedding", "-p", "rows", "17")


def test_embedding_fails_when_the_bug_is_no_longer_exposed(project):
    project.edit("embedding.cu", "scatter_rows<T>(", "scatter_rows<Pack<T, 2>>(")
    assert "the bug is no longer exposed" in project.failure_of("embedding", "-p", "rows", "17")


def test_a_16_bit_step_in_the_sound_lerp_fails_its_notebook_and_the_diff(project):
    float16 = ("-p", "dtypes", "float16")
    sound = project.run("lpexplore", "report", "lerp", "--out", "sound", *float16)
    assert sound.returncode == 0, sound.stdout + sound.stderr

    project.edit("lerp.cu", "gap = y - x;", "gap = rounded<__half>(y - x);")
    assert "the default lerp is no longer sound" in project.failure_of("lerp", *float16)

    diff = project.run("lpexplore", "diff", "sound", "faulty")
    assert diff.returncode == 1
    assert "the default form" in diff.stdout
    assert "imprecise" in diff.stdout


def test_plain_papermill_runs_a_notebook_with_parameters(project):
    parameters = ("-p", "dtype", "bfloat16", "-p", "seed", "3", "-y", "rows: [5, 6]")
    done = project.run("papermill", "notebooks/embedding.ipynb", "out.ipynb", *parameters)
    assert done.returncode == 0, done.stderr

    outputs = json.dumps([cell.get("outputs") for cell in project.read("out.ipynb")["cells"]])
    assert "embedding_backward_misaligned<__nv_bfloat16>" in outputs
    assert "24 of 96 cases" in outputs
