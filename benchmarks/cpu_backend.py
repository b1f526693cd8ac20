"""The cpu back end, with every check on: float16 lerp, a small launch and a cold build."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Figure, best_time, duration
from lpexplore import Kernel, ops

_COUNT = 1 << 22
_BLOCK = 256
_REPEATS = 20  # on a shared machine, a busy neighbour can halve the speed for seconds
_PLAIN_LERP = """
#include <cuda_fp16.h>
__global__ void lerp(half* out, const half* x, const half* y, float weight, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = float(x[i]) + weight * (float(y[i]) - float(x[i]));
}
"""


def measure() -> Iterator[Figure]:
    x, y = np.random.default_rng(0).normal(size=(2, _COUNT)).astype(np.float16)
    out, weight = np.empty_like(x), np.float16(0.25)
    plain = Kernel(_PLAIN_LERP, "lerp", "cpu")

    def launch_plain(count: int) -> None:
        arguments = out[:count], x[:count], y[:count], float(weight), count
        plain(count // _BLOCK, _BLOCK, arguments)

    numpy_time = best_time(lambda: x + weight * (y - x), _REPEATS)
    for what, run in {
        "built-in lerp": lambda: ops.lerp(x, y, float(weight), backend="cpu"),
        "lerp, one element a thread": lambda: launch_plain(_COUNT),
    }.items():
        ours = best_time(run, _REPEATS)
        yield Figure(
            f"cpu back end, {what}, 2^22 float16",
            duration(ours),
            "NumPy's float16 expression",
            duration(numpy_time),
            "no slower",
            ours <= numpy_time,
        )

    launch = best_time(lambda: [launch_plain(_BLOCK) for _ in range(100)]) / 100
    yield Figure("cpu back end, a small launch", duration(launch))

    def build_afresh() -> None:
        kernel = Kernel(f"{_PLAIN_LERP} // {time.time_ns()}", "lerp", "cpu")
        kernel(1, 1, (None, None, None, 0, 0))

    build = best_time(build_afresh)
    yield Figure("cpu back end, compiling a kernel", duration(build))
