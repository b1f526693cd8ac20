"""What the benchmarks share: timing, peak memory, and the rows of the table."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One row. `holds` is None when there is no target, or it could not be measured here."""

    what: str
    ours: str
    peer_name: str = ""
    peer: str = ""
    target: str = ""
    holds: bool | None = None


def best_time(function: Callable[[], object], repeats: int = 5) -> float:
    """The least wall time of `repeats` calls, in seconds, after one call to warm up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(function: Callable[[], object]) -> int:
    """The most bytes that Python and NumPy held during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.1f} MiB"
