"""The operators on a GPU, timed with CUDA events beside torch's and beside a device copy.

Times include each library's Python overhead, which is all there is to the smallest shape.
"""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.gpu_workloads import LOGICAL, Work, with_torch, workloads
from benchmarks.harness import Figure, duration
from lpexplore.runtime import resolve_backend

LARGE = (2**14, 2**14)
PUBLISHED = ((16, 3, 224, 224), (16, 102400), (128, 128))
_SHARE_OF_COPY = 0.85
_GAIN_OF_16_BITS = 1.6
_COPY_TARGET = f"≥ {_SHARE_OF_COPY:.0%} of it"
_GAIN_TARGET = f"≥ {_GAIN_OF_16_BITS}×"
_CALLS, _REPEATS = 10, 7


def measure() -> Iterator[Figure]:
    if resolve_backend("auto") != "cuda":
        yield from _not_measured()
        return
    import cupy

    source = cupy.zeros(LARGE, np.float32)
    target = cupy.empty_like(source)
    copy = _seconds(lambda: target.data.copy_from_device_async(source.data, source.nbytes))
    bandwidth = 2 * source.nbytes / copy
    for shape in (*PUBLISHED, LARGE):
        times = {}
        for dtype in ("float32", "float16"):
            for work in workloads(cupy, shape, dtype):
                times[work.name, dtype] = seconds = _seconds(partial(work.ours, *work.arguments))
                what = f"GPU {work.name}, {dtype} {shape}"
                yield _beside_torch(what, seconds, work)
                if shape == LARGE and work.bytes_moved:
                    yield _beside_copy(
                        what, work.bytes_moved * math.prod(shape) / seconds, bandwidth
                    )
        yield from (_gain(n, shape, times[n, "float32"] / times[n, "float16"]) for n in LOGICAL)


def _seconds(call: Callable[[], object]) -> float:
    """The median time of one call, between events on the default stream, which torch shares."""
    import cupy

    call()
    times = []
    for _ in range(_REPEATS):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        for _ in range(_CALLS):
            call()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 1000 / _CALLS)
    return statistics.median(times)


def _beside_torch(what: str, seconds: float, work: Work) -> Figure:
    if not _torch_has_cuda():
        return Figure(what, duration(seconds), "torch", "not measured: it needs a CUDA build")
    peer = _seconds(with_torch(work))
    return Figure(what, duration(seconds), "torch", duration(peer), "no slower", seconds <= peer)


def _torch_has_cuda() -> bool:
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def _beside_copy(what: str, ours: float, copy: float) -> Figure:
    rate, peer = (f"{each / 1e9:,.0f} GB/s" for each in (ours, copy))
    return Figure(what, rate, "device copy", peer, _COPY_TARGET, ours >= _SHARE_OF_COPY * copy)


def _gain(name: str, shape: tuple[int, ...], gain: float) -> Figure:
    limit = 5 / 3 if name == "logical_not" else 9 / 5
    target = (_GAIN_TARGET, gain >= _GAIN_OF_16_BITS) if shape == LARGE else ()
    what = f"GPU {name}, 16 bits over 32, {shape}"
    return Figure(what, f"{gain:.2f}×", "limit from bytes moved", f"{limit:.2f}×", *target)


def _not_measured() -> Iterator[Figure]:
    for what, peer, target in (
        ("elementwise operators, mean and compare", "device copy", _COPY_TARGET),
        ("every operator", "torch", "no slower"),
        ("logical operators, 16 bits over 32", "limit from bytes moved", _GAIN_TARGET),
    ):
        yield Figure(f"GPU {what}", "not measured: no GPU", peer, "not measured", target)
