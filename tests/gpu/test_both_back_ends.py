"""`pytest -m gpu`: every kernel on the GPU against the same source on the cpu back end."""

import numpy as np
import pytest

from lpexplore import KernelFault, ops
from lpexplore.arrays import kind_of, to_framework, to_numpy
from tests.gpu.cases import CASES
from tests.gpu.recording import GPU_RECORDING, assert_cpu_agrees, read, record

pytestmark = pytest.mark.gpu
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def on_device(array):
    """A CuPy copy that is as far into its allocation as the original."""
    if not isinstance(array, np.ndarray):
        return array
    lead = array.ctypes.data % 16 // array.itemsize
    padded = np.concatenate([np.zeros(lead, array.dtype), array.ravel()])
    return to_framework(padded, "cupy")[lead:].reshape(array.shape)


@every_case
def test_host_arrays(case):
    assert_cpu_agrees(case, case.run("cuda"))


@every_case
def test_device_arrays_stay_on_the_device(case):
    outputs = case.run("cuda", [on_device(array) for array in case.arrays()])
    assert {kind_of(output) for output in outputs} == {"cupy"}
    assert_cpu_agrees(case, tuple(map(to_numpy, outputs)))


@pytest.mark.parametrize("place", [np.asarray, on_device])
def test_the_bug_faults_and_later_launches_work(place):
    grad, ids = place(np.ones((4, 31), np.float16)), place(np.arange(4))
    with pytest.raises(KernelFault) as caught:
        ops.embedding_backward(grad, ids, 4, variant="misaligned", backend="cuda")
    assert (caught.value.kind, caught.value.backend) == ("misaligned", "cuda")
    fixed = ops.embedding_backward(grad, ids, 4, variant="paired_atomic", backend="cuda")
    assert np.all(to_numpy(fixed) == 1)


def test_the_outputs_are_recorded_for_machines_without_a_gpu():
    record(GPU_RECORDING, CASES.values(), "cuda")
    assert read(GPU_RECORDING).keys() == CASES.keys()
