"""The GPU benchmark compares like with like, which can be seen on the host."""

import numpy as np
import pytest

from benchmarks import gpu
from benchmarks.gpu_workloads import with_torch, workloads
from lpexplore.runtime import resolve_backend

pytest.importorskip("torch")


@pytest.mark.parametrize(
    "work", list(workloads(np, (4, 3, 16), "float32")), ids=lambda work: work.name
)
def test_torch_does_the_same_work(work):
    ours, theirs = work.ours(*work.arguments), with_torch(work)()
    if work.name in ("adamw", "compare"):  # in place, and an assertion
        assert theirs is None
    elif isinstance(theirs, list):
        for one, other in zip(ours if isinstance(ours, tuple) else [ours], theirs, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-5)
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.skipif(resolve_backend("auto") == "cuda", reason="this machine has a GPU")
def test_without_a_gpu_nothing_is_claimed():
    assert {(row.ours, row.holds) for row in gpu.measure()} == {("not measured: no GPU", None)}
