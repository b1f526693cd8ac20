"""Labelled results of sound and faulty kernels, for scoring `check` beside today's rules.

Each kernel is NumPy float32 code that takes a `Machine` for the steps that can go wrong. The label
is the fault that the machine was given. Nothing here uses lpexplore's own fault models.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = (np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16))
ROWS = 12
LENGTHS = (19, 200, 1543)
ORDERS = ("serial", "warp", "blocks")
DRAWS: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "positive": lambda rng, shape: rng.uniform(0.1, 2, shape),
    "small": lambda rng, shape: rng.normal(0, 0.003, shape),
    "large": lambda rng, shape: rng.normal(0, 120, shape),
}


@dataclass(frozen=True)
class Machine:
    dtype: np.dtype
    order: str = "serial"
    fault: str | None = None

    def load(self, x: np.ndarray) -> np.ndarray:
        return self._flushed(x.astype(np.float32))

    def step(self, x: np.ndarray) -> np.ndarray:
        top = float(ml_dtypes.finfo(self.dtype).max)
        if self.fault == "stepwise-rounding":
            return np.where(np.abs(x) > top, x, x.astype(self.dtype).astype(np.float32))
        if self.fault == "intermediate-overflow":
            return np.where(np.isinf(x.astype(self.dtype)), x * np.inf, x)
        return np.clip(x, -top, top) if self.fault == "saturation" else x

    def sum(self, terms: np.ndarray) -> np.ndarray:
        if self.fault == "dropped-term":
            lost = {"serial": np.s_[-1:], "warp": np.s_[:1], "blocks": np.s_[-7:]}[self.order]
            terms = np.delete(terms, lost, axis=-1)
        if self.fault == "narrow-accumulator":
            terms = terms.astype(self.dtype)
        if self.order != "serial":
            terms = np.pad(terms, [(0, 0)] * (terms.ndim - 1) + [(0, -terms.shape[-1] % 32)])
            groups = terms.reshape(*terms.shape[:-1], -1, 32)
            groups = groups.swapaxes(-1, -2) if self.order == "warp" else groups
            terms = np.add.accumulate(groups, axis=-1)[..., -1]
        return np.add.accumulate(terms, axis=-1)[..., -1:].astype(np.float32)

    def average(self, terms: np.ndarray) -> np.ndarray:
        return self.step(self.sum(terms)) / (terms.shape[-1] - (self.fault == "wrong-scale"))

    def constant(self, value: float) -> float:
        if self.fault == "constant-underflow":
            return float(self.dtype.type(value))
        return 0.0 if self.fault == "missing-constant" else value

    def store(self, x: np.ndarray) -> np.ndarray:
        out = self._flushed(x).astype(self.dtype)
        if self.fault == "truncation":
            away = np.abs(out.astype(np.float32)) > np.abs(x)
            out = np.where(away, np.nextafter(out, self.dtype.type(0)), out)
        if self.fault == "unwritten":
            out.reshape(-1)[-3:] = 0
        return out

    def _flushed(self, x: np.ndarray) -> np.ndarray:
        tiny = float(ml_dtypes.finfo(self.dtype).tiny) if self.fault == "flush-to-zero" else 0
        return np.where(np.abs(x) < tiny, 0, x)


@dataclass(frozen=True)
class Operator:
    formula: Callable[..., np.ndarray]
    kernel: Callable[..., np.ndarray]
    faults: tuple[str, ...]


def _log_softmax(x: np.ndarray) -> np.ndarray:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _log_softmax_kernel(m: Machine, x: np.ndarray) -> np.ndarray:
    shifted = m.step(x - x.max(-1, keepdims=True))
    return shifted - m.step(np.log(m.step(m.sum(m.step(np.exp(shifted))))))


def _rms_norm_kernel(m: Machine, x: np.ndarray, w: np.ndarray) -> np.ndarray:
    mean_square = m.step(m.average(m.step(x * x)))
    return m.step(x / m.step(np.sqrt(m.step(mean_square + m.constant(1e-6))))) * w


def _variance_kernel(m: Machine, x: np.ndarray) -> np.ndarray:
    centred = m.step(x - m.step(m.step(m.sum(x)) / x.shape[-1]))
    return m.average(m.step(centred * centred))[..., 0]


def _adam_kernel(m: Machine, g: np.ndarray, v: np.ndarray) -> np.ndarray:
    return g / m.step(m.step(np.sqrt(m.step(m.step(v**4) + m.constant(1e-8)))) + 0.25)


_STORE = ("truncation", "unwritten", "flush-to-zero")
_STEPS = (*_STORE, "stepwise-rounding", "intermediate-overflow", "saturation")
_SUM = ("narrow-accumulator", "dropped-term")

OPERATORS = {
    "silu gate": Operator(
        lambda x, y: x * y / (1 + np.exp(-np.clip(x, -9, 9))),
        lambda m, x, y: m.step(x * y) / m.step(1 + m.step(np.exp(-np.clip(x, -9, 9)))),
        _STEPS,
    ),
    "damped ratio": Operator(
        lambda g, v: g / (np.sqrt(v**4 + 1e-8) + 0.25),
        _adam_kernel,
        (*_STEPS, "constant-underflow"),
    ),
    "matmul": Operator(
        lambda a, b: a @ b.T, lambda m, a, b: m.sum(a[:, None] * b)[..., 0], (*_STORE, *_SUM)
    ),
    "variance": Operator(lambda x: x.var(-1), _variance_kernel, (*_STEPS, *_SUM, "wrong-scale")),
    "log softmax": Operator(_log_softmax, _log_softmax_kernel, (*_STEPS, *_SUM)),
    "rms norm": Operator(
        lambda x, w: x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6) * w,
        _rms_norm_kernel,
        (*_STEPS, *_SUM, "wrong-scale", "missing-constant"),
    ),
    "squared error": Operator(
        lambda x, y: np.mean((x - y) ** 2, -1),
        lambda m, x, y: m.average(m.step(m.step(x - y) ** 2))[..., 0],
        (*_STEPS, *_SUM, "wrong-scale"),
    ),
}


@dataclass(frozen=True)
class Sample:
    name: str
    fault: str | None
    formula: Callable[..., np.ndarray]
    inputs: tuple[np.ndarray, ...]
    actual: np.ndarray
    eager: np.ndarray  # plain code in the same dtype, which one rule takes as its baseline


def samples(seed: int = 0, lengths: tuple[int, ...] = LENGTHS) -> Iterator[Sample]:
    """A faulty run that equals a sound one is left out, since nothing could tell them apart."""
    rng = np.random.default_rng(seed)
    for name, dtype, length, draw in itertools.product(OPERATORS, DTYPES, lengths, DRAWS):
        operator, label = OPERATORS[name], f"{name}, {dtype}, n={length}, {draw}"
        arity = operator.formula.__code__.co_argcount
        inputs = tuple(DRAWS[draw](rng, (ROWS, length)).astype(dtype) for _ in range(arity))
        sound = [_run(operator, Machine(dtype, order), inputs) for order in ORDERS]
        eager = _run(operator, Machine(dtype, fault="stepwise-rounding"), inputs)
        yield from (Sample(label, None, operator.formula, inputs, out, eager) for out in sound)
        for fault in operator.faults:
            order = ORDERS[rng.integers(len(ORDERS))]
            out = _run(operator, Machine(dtype, order, fault), inputs)
            if not any(np.array_equal(out, good) for good in sound):
                yield Sample(f"{label}, {order}", fault, operator.formula, inputs, out, eager)


def _run(operator: Operator, machine: Machine, inputs: tuple[np.ndarray, ...]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return machine.store(operator.kernel(machine, *map(machine.load, inputs)))
