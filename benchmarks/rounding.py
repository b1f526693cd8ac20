"""`round_to` from float64 beside the cast of ml_dtypes, which rounds once from 0.7 on."""

from collections.abc import Iterator
from functools import partial

import ml_dtypes
import numpy as np

import lpexplore as lp
from benchmarks.harness import Figure, best_time, duration


def measure() -> Iterator[Figure]:
    values = np.random.default_rng(0).normal(size=1 << 24)
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
        ours = best_time(partial(lp.round_to, values, name))
        peer = best_time(partial(values.astype, getattr(ml_dtypes, name)), repeats=3)
        yield Figure(
            f"round_to, 2^24 float64 to {name}",
            f"{duration(ours)} ({peer / ours:.1f}× as fast)",
            f"ml_dtypes {ml_dtypes.__version__}",
            duration(peer),
            "≥ 4×",
            peer >= 4 * ours,
        )
