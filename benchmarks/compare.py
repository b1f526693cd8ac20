"""`compare` beside one plain read of the same bytes, and beside torch.testing."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import lpexplore as lp
from benchmarks.harness import Figure, best_time, duration, mebibytes, peak_memory
from lpexplore.arrays import to_framework

SIZE = 1 << 24


def measure() -> Iterator[Figure]:
    expected = np.random.default_rng(0).normal(size=SIZE)
    for dtype in ("float16", "bfloat16"):
        yield _beside_a_read(f"2^24 {dtype}", lp.round_to(expected, dtype), expected)
    actual = lp.round_to(expected, "bfloat16")
    square = (actual.reshape(4096, -1), expected.reshape(4096, -1))
    yield _beside_a_read("the same, Fortran-ordered", square[0].T, square[1].T)
    mixed = (np.asfortranarray(square[0]), square[1])
    yield _beside_a_read("the same, one in each order", *mixed, limit=None)
    yield _beside_torch(actual, expected)
    for layout, pair in (("compact", square), ("one in each order", mixed)):
        peak = peak_memory(partial(lp.compare, *pair))
        what = f"compare, extra memory, {layout}"
        yield Figure(what, mebibytes(peak), target="≤ 32 MiB", holds=peak <= 32 << 20)
    yield _ten_times_the_size(actual, expected)
    yield _larger_than_memory()


def _read(*arrays: np.ndarray) -> None:
    """NumPy's fastest pass over the bytes."""
    for array in arrays:
        array.ravel("K").view(np.uint32).max()


def _beside_a_read(
    what: str, actual: np.ndarray, expected: np.ndarray, limit: float | None = 4
) -> Figure:
    ours = best_time(lambda: lp.compare(actual, expected))
    read = best_time(lambda: _read(actual, expected))
    return Figure(
        f"compare, {what}",
        f"{duration(ours)} ({ours / read:.1f} reads)",
        "one NumPy read",
        duration(read),
        f"≤ {limit} reads" if limit else "",
        ours <= limit * read if limit else None,
    )


def _beside_torch(actual: np.ndarray, expected: np.ndarray) -> Figure:
    import torch

    tensors = (to_framework(actual, "torch"), to_framework(expected, "torch"))
    ours = best_time(lambda: lp.compare(*tensors))
    assert_close = partial(torch.testing.assert_close, check_dtype=False, atol=1e-5, rtol=1.6e-2)
    peer = best_time(lambda: assert_close(*tensors), repeats=2)
    return Figure("compare, torch tensors", duration(ours), "assert_close", duration(peer))


def _ten_times_the_size(actual: np.ndarray, expected: np.ndarray) -> Figure:
    larger = (np.tile(actual, 10), np.tile(expected, 10))
    small = best_time(lambda: lp.compare(actual, expected))
    large = best_time(lambda: lp.compare(*larger), repeats=2)
    ours = f"{large / small:.1f}× the time, {mebibytes(peak_memory(lambda: lp.compare(*larger)))}"
    return Figure("compare, 10× the size", ours, target="≤ 12×", holds=large <= 12 * small)


def _larger_than_memory() -> Figure:
    """The files are sparse, so this times the mapping and the counting, and no disk."""
    count = max(psutil.virtual_memory().total // 8, 2**31 + 1)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("actual.npy", "expected.npy")]
        np.lib.format.open_memmap(paths[0], "w+", np.float16, (count,))[-1] = 1
        np.lib.format.open_memmap(paths[1], "w+", np.float64, (count,))
        start = time.perf_counter()
        errors = lp.compare(*map(lp.load, paths))
        seconds = time.perf_counter() - start
    return Figure(
        f"compare, {count:,} elements in {10 * count / 2**30:.0f} GiB of sparse mapped files",
        duration(seconds),
        target="larger than memory, counted rightly",
        holds=errors.count == count and errors.worst[0].index == (count - 1,),
    )
