import shutil
from importlib.util import find_spec

import pytest

from lpexplore.runtime import launching

COMPILERS = [
    pytest.param(
        "", id="ziglang", marks=pytest.mark.skipif(not find_spec("ziglang"), reason="absent")
    ),
    pytest.param("g++", marks=pytest.mark.skipif(not shutil.which("g++"), reason="absent")),
]


@pytest.fixture
def cpu():
    """Kernels run on the cpu back end, with the default compiler."""
    with launching("cpu"):
        yield


@pytest.fixture(params=COMPILERS)
def each_compiler(request, monkeypatch, cpu):
    monkeypatch.setenv("CXX", request.param)


@pytest.fixture(params=[*COMPILERS, pytest.param("cuda", marks=pytest.mark.gpu)])
def everywhere(request, monkeypatch):
    """Kernels run on the cpu back end with each compiler, and on a GPU if there is one."""
    if request.param != "cuda":
        monkeypatch.setenv("CXX", request.param)
    with launching("cuda" if request.param == "cuda" else "cpu"):
        yield
