"""`check` beside the recipe that it replaces: the formula in float64, then assert_allclose."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import lpexplore as lp
from benchmarks.harness import Figure, best_time, duration, mebibytes, peak_memory

SIZE = 1 << 22
Formula = Callable[..., np.ndarray]


def lerp(x: np.ndarray, y: np.ndarray, w: np.ndarray) -> np.ndarray:
    return x + w * (y - x)


def softmax(x: np.ndarray) -> np.ndarray:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def hundred_steps(x: np.ndarray) -> np.ndarray:
    y = x
    for _ in range(50):
        y = 0.5 * y + x
    return y


def measure() -> Iterator[Figure]:
    for dtype in ("float16", "bfloat16", "float32"):
        yield _beside_recipe(f"lerp, 2^22 {dtype}", lerp, _inputs(3, (SIZE,), dtype), 2)
    yield _beside_recipe("softmax, 1024 × 4096", softmax, _inputs(1, (1024, 4096)))
    yield _beside_recipe("1024³ matmul", np.matmul, _inputs(2, (1024, 1024)))
    inputs = _inputs(3, (SIZE,))
    yield _beside_recipe("lerp, 2^22, failing, with diagnosis", lerp, inputs, actual=lerp(*inputs))
    yield _memory("lerp, 2^22", lerp, inputs)
    yield _memory("100 steps, 2^22", hundred_steps, inputs[:1])
    yield _memory("softmax of one row of 2^22", softmax, inputs[:1])
    yield _memory("1024³ matmul", np.matmul, _inputs(2, (1024, 1024)))
    yield _ten_times_the_size(inputs)


def _inputs(count: int, shape: tuple[int, ...], dtype: str = "float16") -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [lp.round_to(rng.standard_normal(shape), dtype) for _ in range(count)]


def _sound(formula: Formula, inputs: list[np.ndarray]) -> np.ndarray:
    return formula(*(x.astype(np.float32) for x in inputs)).astype(inputs[0].dtype)


def _beside_recipe(
    what: str,
    formula: Formula,
    inputs: list[np.ndarray],
    target: float | None = None,
    actual: np.ndarray | None = None,
) -> Figure:
    result = _sound(formula, inputs) if actual is None else actual
    assert lp.check(result, formula, *inputs).ok == (actual is None)

    def recipe() -> None:
        expected = formula(*(x.astype(np.float64) for x in inputs))
        with suppress(AssertionError):
            np.testing.assert_allclose(result.astype(np.float64), expected, rtol=4e-3, atol=1e-3)

    ours, peer = best_time(partial(lp.check, result, formula, *inputs)), best_time(recipe)
    return Figure(
        f"check, {what}",
        f"{duration(ours)} ({peer / ours:.2g}× as fast)",
        "float64 and assert_allclose",
        duration(peer),
        f"≥ {target}×" if target else "",
        peer >= target * ours if target else None,
    )


def _memory(what: str, formula: Formula, inputs: list[np.ndarray]) -> Figure:
    peak = peak_memory(partial(lp.check, _sound(formula, inputs), formula, *inputs))
    wide = 8 * sum(x.size for x in inputs)
    what = f"check, extra memory, {what}"
    return Figure(
        what, mebibytes(peak), "inputs in float64", mebibytes(wide), "< 2×", peak < 2 * wide
    )


def _ten_times_the_size(inputs: list[np.ndarray]) -> Figure:
    sizes = (inputs, [np.tile(x, 10) for x in inputs])
    small, large = (partial(lp.check, _sound(lerp, some), lerp, *some) for some in sizes)
    ratio = best_time(large, repeats=2) / best_time(small)
    ours = f"{ratio:.1f}× the time, {mebibytes(peak_memory(large))}"
    return Figure("check, lerp at 10× the size", ours, target="≤ 12×", holds=ratio <= 12)
