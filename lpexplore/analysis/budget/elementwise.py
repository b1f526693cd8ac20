"""The value and the radius of each elementwise operation.

A rule gives what the operands' radii can do to the result. `units` is the operation's
own error in float32 roundoffs: enough for CUDA's documented accuracy and for equivalent algebra,
such as a reciprocal for a division or exp2 for exp.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from lpexplore.analysis.budget.ball import UNIT, Ball, settled
from lpexplore.formats import FLOAT32

_UNDERFLOW = 2 * FLOAT32.min_subnormal


@dataclass(frozen=True)
class Rule:
    value: Callable[..., Any]
    carried: Callable[..., Any]  # (result, *operands) -> radius, or None when there is none
    units: float = 0
    cancels: bool = False  # its own error is relative to the operands, and part of `carried`
    singular: bool = False  # an operand near zero may make the result infinite or NaN

    @property
    def rounds(self) -> bool:
        return self.cancels or self.units > 0


def _sum_of(*terms: Any) -> Any:
    present = [term for term in terms if term is not None]
    return reduce(np.add, present) if present else None


def _scaled(factor: Any, radius: Any) -> Any:
    return None if radius is None else factor * radius


def _same(result: Ball, a: Ball) -> Any:
    return a.radius


def _add(result: Ball, a: Ball, b: Ball) -> Any:
    # Relative to the operands, not the result: a rearranged formula cancels in other places.
    radius = a.magnitude + b.magnitude
    radius *= 2 * UNIT
    if a.radius is None and b.radius is None:
        radius *= result.value != 0  # x - x is zero however it is written
    for operand in (a, b):
        if operand.radius is not None:
            radius += operand.radius
    return radius


def _multiply(result: Ball, a: Ball, b: Ball) -> Any:
    if a.radius is None:
        return _scaled(a.magnitude, b.radius)
    if b.radius is None:
        return b.magnitude * a.radius
    return a.magnitude * b.radius + (b.magnitude + b.radius) * a.radius


def _divide(result: Ball, a: Ball, b: Ball) -> Any:
    if b.radius is None:
        return None if a.radius is None else a.radius / b.magnitude
    return (a.spread + result.magnitude * b.radius) / np.maximum(b.magnitude - b.radius, 0.0)


def _monotone(function: Callable[[Any], Any], low: float = -np.inf) -> Callable[..., Any]:
    def carried(result: Ball, a: Ball) -> Any:
        if a.radius is None:
            return None
        below = np.maximum(a.value - a.radius, np.minimum(a.value, low))
        return np.maximum(
            np.abs(function(a.value + a.radius) - result.value),
            np.abs(function(below) - result.value),
        )

    return carried


def _exponential(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def carried(result: Ball, a: Ball) -> Any:
        # Convex, so the upper end is the far one. Scaling the argument for exp2 rounds it.
        return function(a.value + (a.spread + 2 * UNIT * a.magnitude)) - result.value

    return carried


def _sinh(result: Ball, a: Ball) -> Any:
    return _exponential(np.sinh)(Ball(result.magnitude), Ball(a.magnitude, a.radius))


def _wave(slope: Callable[[Any], Any]) -> Callable[..., Any]:
    def carried(result: Ball, a: Ball) -> Any:
        if a.radius is None:
            return None
        return np.minimum(a.radius * (np.abs(slope(a.value)) + a.radius / 2), 2.0)

    return carried


def _power(result: Ball, a: Ball, b: Ball) -> Any:
    # exp(b·log a) is an equivalent form, and rounds its argument.
    log = np.abs(np.nan_to_num(np.log(a.magnitude), posinf=0.0, neginf=0.0))
    exponent_error = b.spread + 2 * UNIT * b.magnitude * (b.value != np.rint(b.value))
    from_base = 0.0
    if a.radius is not None:
        ends = (a.magnitude + a.radius, np.maximum(a.magnitude - a.radius, 0.0))
        from_base = np.maximum(*(np.abs(end**b.value - result.magnitude) for end in ends))
    return from_base + (result.magnitude + from_base) * np.expm1(log * exponent_error)


def _extreme(function: Callable[[Any, Any], Any], sign: int) -> Callable[..., Any]:
    def carried(result: Ball, a: Ball, b: Ball) -> Any:
        if a.radius is None and b.radius is None:
            return None
        far = function(a.value + sign * a.spread, b.value + sign * b.spread)
        return np.abs(far - result.value)

    return carried


def _too_close_to_call(result: Ball, a: Ball, b: Ball) -> Any:
    slack = _sum_of(a.radius, b.radius)
    if slack is None:
        return None
    return 1.0 * ((slack > 0) & (np.abs(a.value - b.value) <= slack) | (slack == np.inf))


def _unbounded(result: Ball, a: Ball) -> Any:
    return None if a.radius is None else 1.0 * (a.radius == np.inf)


def _either(result: Ball, a: Ball, b: Ball) -> Any:
    slack = _sum_of(a.radius, b.radius)
    return None if slack is None else np.minimum(slack, 1.0)


def _decided_by(decisive: float) -> Callable[..., Any]:
    """A sure False decides an `and`, and a sure True an `or`, whatever the other operand is."""

    def carried(result: Ball, a: Ball, b: Ball) -> Any:
        sure = [(operand.value == decisive) & (operand.spread == 0) for operand in (a, b)]
        return _scaled(~(sure[0] | sure[1]), _either(result, a, b))

    return carried


def _sure_if_alone(result: Ball, is_extreme: Ball, contenders: Ball) -> Any:
    """In x == x.max(), one element is the maximum. If only one can be, it surely is."""
    return _scaled(contenders.value + contenders.spread > 2.5, is_extreme.radius)


def _where(result: Ball, condition: Ball, a: Ball, b: Ball) -> Any:
    if condition.radius is None and a.radius is None and b.radius is None:
        return None
    taken = np.where(condition.value, a.spread, b.spread)
    if condition.radius is None:
        return taken
    other = np.abs(a.value - b.value) + np.where(condition.value, b.spread, a.spread)
    return np.where(condition.radius > 0, np.maximum(taken, other), taken)


def _as_number(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: test(*values).astype(np.float64)


def _special(name: str) -> Callable[[Any], Any]:
    def function(values: Any) -> Any:
        import scipy.special  # installed, since the formula called its ufunc

        return getattr(scipy.special, name)(values)

    return function


def _library(function: Callable[[Any], Any], units: float, low: float = -math.inf) -> Rule:
    return Rule(function, _monotone(function, low), units, singular=low == 0)


COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
CLASS_TESTS = ("isnan", "isinf", "isfinite")

RULES = {
    "add": Rule(np.add, _add, cancels=True),
    "subtract": Rule(np.subtract, _add, cancels=True),
    "multiply": Rule(np.multiply, _multiply, 2, singular=True),
    "product": Rule(np.multiply, _multiply, 1, singular=True),  # a term inside a dot product
    "square": Rule(np.square, lambda result, a: _multiply(result, a, a), 2),
    "divide": Rule(np.divide, _divide, 4, singular=True),
    "power": Rule(np.power, _power, 8, singular=True),
    "sqrt": _library(np.sqrt, 4, low=0),
    "cbrt": _library(np.cbrt, 4),
    "log1p": _library(np.log1p, 4, low=-1),
    "tanh": _library(np.tanh, 6),
    "sinh": Rule(np.sinh, _sinh, 8),
    "arctan": _library(np.arctan, 6),
    "arcsinh": _library(np.arcsinh, 8),
    "erf": _library(_special("erf"), 8),
    "erfc": _library(_special("erfc"), 16),
    "expit": _library(_special("expit"), 16),
    "sin": Rule(np.sin, _wave(np.cos), 4),
    "cos": Rule(np.cos, _wave(np.sin), 4),
    **{f.__name__: _library(f, 4, low=0) for f in (np.log, np.log2, np.log10)},
    **{f.__name__: Rule(f, _exponential(f), 4) for f in (np.exp, np.exp2, np.expm1)},
    **{f.__name__: _library(f, 0) for f in (np.floor, np.ceil, np.trunc, np.rint, np.sign)},
    "negative": Rule(np.negative, _same),
    "absolute": Rule(np.abs, _same),
    "number": Rule(np.positive, _same),  # a truth value used as 0 or 1
    "terms": Rule(np.positive, _same),  # marks what np.add.at adds, along axis 0
    "maximum": Rule(np.maximum, _extreme(np.maximum, 1)),
    "minimum": Rule(np.minimum, _extreme(np.minimum, -1)),
    "where": Rule(np.where, _where),
    **{name: Rule(_as_number(getattr(np, name)), _too_close_to_call) for name in COMPARISONS},
    **{name: Rule(_as_number(getattr(np, name)), _unbounded) for name in CLASS_TESTS},
    "sure_if_alone": Rule(lambda is_extreme, contenders: is_extreme, _sure_if_alone),
    "logical_and": Rule(np.minimum, _decided_by(0.0)),
    "logical_or": Rule(np.maximum, _decided_by(1.0)),
    "logical_xor": Rule(_as_number(np.not_equal), _either),
    "logical_not": Rule(partial(np.subtract, 1.0), _same),
}


def apply(rule: Rule, operands: list[Ball]) -> Ball:
    result = Ball(rule.value(*[operand.value for operand in operands]))
    radius = rule.carried(result, *operands)
    magnitude = None
    if rule.units > 0:
        magnitude = result.magnitude
        own = magnitude * (rule.units * UNIT)
        own += np.minimum(magnitude, _UNDERFLOW)
        if radius is not None:
            own += radius
        radius = own
    if radius is None:
        return result
    return settled(result.value, radius, lambda: _in_doubt(rule, operands), magnitude)


def _in_doubt(rule: Rule, operands: list[Ball]) -> Any:
    """Where a sound implementation might be finite though the true value is not, or the reverse."""
    if rule.value is np.where:
        condition, a, b = operands
        return (condition.spread > 0) | (np.where(condition.value, a.spread, b.spread) == np.inf)
    doubt: Any = np.False_
    surely_nan: Any = np.False_
    for operand in operands:
        doubt = doubt | (operand.spread == np.inf)
        surely_nan = surely_nan | np.isnan(operand.value) & (operand.spread == 0)
        if rule.singular:
            doubt = doubt | (operand.spread > 0) & (operand.magnitude <= operand.spread)
    return doubt & ~surely_nan
