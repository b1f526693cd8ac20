import sys
from types import SimpleNamespace

import numpy as np
import pytest

from lpexplore.experiments import logical
from lpexplore.formats import FORMATS
from lpexplore.runtime import hardware, launching


@pytest.mark.parametrize("dtype", ["float32", "float16", "BF16"])
def test_truth_tables(dtype):
    both, either, one, negated = logical.truth_tables(dtype)
    truth = np.array([name not in ("0", "−0") for name in both.x])
    expected = (truth & truth[:, None], truth | truth[:, None], truth ^ truth[:, None], [~truth])
    for grid, cells in zip((both, either, one, negated), expected, strict=True):
        np.testing.assert_array_equal(np.array(grid.cells) == "true", cells)


def test_the_last_false_value_is_that_of_an_ordinary_cast():
    for name, last_false, lost, _ in logical.lost_by_casting().rows:
        edge = np.array([last_false, np.nextafter(np.float32(last_false), 1)], np.float32)
        assert edge.astype(FORMATS[name].dtype).astype(bool).tolist() == [False, True]
        assert lost == f"{2 * int(edge.view(np.uint32)[0]):,}"


def test_truncation_to_bfloat16_loses_what_has_only_low_bits():
    lost = {name: count for name, _, count, _ in logical.lost_by_casting("zero").rows}
    assert lost["bfloat16"] == f"{2 * 0xFFFF:,}"


@pytest.fixture
def smallest_shape(monkeypatch):
    monkeypatch.setattr(logical, "_PUBLISHED", {(128, 128): logical._PUBLISHED[128, 128]})


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_timings_say_where_they_come_from(smallest_shape, backend):
    with launching(backend) as launches:
        times = logical.timings()
        chart = logical.gains(times, "not")
    origin = f"{backend} back end, {hardware(backend)}"
    assert "50926" in times.title and origin in times.title
    assert {launch.backend for launch in launches} == {backend}
    assert times.column("limit") == [1.8, 1.8, 1.8, 1.67]
    assert chart.series == {
        "published, on a GPU": [1.01],
        f"here: {origin}": times.column("gain here")[-1:],
    }


class SimulatedGpu:
    """A launch returns at once. Its work, a millisecond a byte of an element, is done at a wait."""

    inputs = ("x",)
    now = pending = 0.0

    def __call__(self, array):
        assert array.framework == "cupy"
        self.pending += array.itemsize / 1000

    def synchronize(self):
        self.now, self.pending = self.now + self.pending, 0.0


def test_on_a_gpu_the_clock_waits_for_kernels_on_device_arrays(smallest_shape, monkeypatch):
    gpu = SimulatedGpu()
    gpu.pending = 5.0  # earlier work, which must not be counted
    cupy = SimpleNamespace(cuda=SimpleNamespace(Device=lambda: gpu))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name, stand_in in {
        "resolve_backend": lambda name: "cuda",
        "hardware": lambda backend: "a simulated GPU",
        "to_framework": lambda x, name: SimpleNamespace(framework=name, itemsize=x.itemsize),
        "time": SimpleNamespace(perf_counter=lambda: gpu.now),
        "_OPERATORS": dict.fromkeys(logical._OPERATORS, gpu),
    }.items():
        monkeypatch.setattr(logical, name, stand_in)
    times = logical.timings()
    assert times.column("float32 here (ms)") == pytest.approx([4] * 4)
    assert times.column("float16 here (ms)") == pytest.approx([2] * 4)
