"""Points a second in a sweep, and the time that a hunt takes."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lpexplore as lp
from benchmarks.harness import Figure, best_time, duration

SIZES, SEEDS = range(1, 65), range(16)
POINTS = len(SIZES) * len(SEEDS)


def lerp(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return x + weight * (y - x)


def lerp_in_float32(*inputs: np.ndarray) -> np.ndarray:
    return lerp(*(x.astype(np.float32) for x in inputs)).astype(inputs[0].dtype)


def loop_by_hand() -> None:
    """What a sweep replaces: a fixed tolerance, and no verdict."""
    for n in SIZES:
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            inputs = [rng.standard_normal(shape).astype(np.float16) for shape in (n, n, ())]
            expected = lerp(*(x.astype(np.float64) for x in inputs))
            np.testing.assert_allclose(lerp_in_float32(*inputs), expected, rtol=1e-2, atol=1e-2)


def saved_sweep(op: lp.Op) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lp.sweep(op, n=SIZES, seed=SEEDS, path=Path(folder) / "sweep.jsonl", progress=False)


def sweep_figures() -> Iterator[Figure]:
    op = lp.Op(lerp_in_float32, lerp, "(n),(n),()")
    sweeps = {
        "a NumPy lerp": lambda: lp.sweep(op, n=SIZES, seed=SEEDS, progress=False),
        "a NumPy lerp, saved as it goes": lambda: saved_sweep(op),
        "the lerp kernel on the cpu back end": lambda: lp.sweep(
            lp.ops.lerp, n=SIZES, seed=SEEDS, backend="cpu", progress=False
        ),
    }
    peer = f"{POINTS / best_time(loop_by_hand, 3):,.0f} points/s"
    for what, run in sweeps.items():
        rate = POINTS / best_time(run, 3)
        yield Figure(
            f"`sweep` of {what}, n ≤ 64, one core",
            f"{rate:,.0f} points/s",
            "a loop of `assert_allclose`",
            peer,
            "≥ 500 points/s",
            rate >= 500,
        )


def hunt_figures() -> Iterator[Figure]:
    op = lp.ops.embedding_backward
    start = time.perf_counter()
    point = lp.hunt(op, dtype="float16", variant="misaligned", backend="cpu")
    seconds = time.perf_counter() - start
    width = point and point.inputs[0].shape[-1]
    yield Figure(
        "`hunt` of the misaligned embedding kernel",
        f"width {width} in {duration(seconds)}",
        target="width 3 within 10 s",
        holds=width == 3 and seconds < 10,
    )
    seconds = best_time(lambda: lp.hunt(op, dtype="float16", backend="cpu"), 1)
    yield Figure("`hunt` of the sound embedding kernel", duration(seconds))


def measure() -> Iterator[Figure]:
    yield from sweep_figures()
    yield from hunt_figures()
