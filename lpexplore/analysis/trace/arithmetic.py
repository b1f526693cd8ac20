"""NumPy's elementwise functions in terms of the graph's primitives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lpexplore.analysis.budget.elementwise import CLASS_TESTS, COMPARISONS, RULES
from lpexplore.analysis.graph import Node, constant, elementwise, reduction, same_value, unreshaped
from lpexplore.analysis.trace.errors import unsupported
from lpexplore.formats import is_floating

subtract = partial(elementwise, "subtract")
divide = partial(elementwise, "divide")
exp = partial(elementwise, "exp")
sqrt = partial(elementwise, "sqrt")
square = partial(elementwise, "square")
absolute = partial(elementwise, "absolute")


def truth(x: Node) -> Node:
    return x if x.is_bool else elementwise("not_equal", x, constant(0.0), is_bool=True)


def logical(op: str, *operands: Node) -> Node:
    return elementwise(op, *map(truth, operands), is_bool=True)


def _on_truth_values(op: str, logical_op: str, a: Node, b: Node) -> Node:
    return logical(logical_op, a, b) if a.is_bool and b.is_bool else elementwise(op, a, b)


add = partial(_on_truth_values, "add", "logical_or")
multiply = partial(_on_truth_values, "multiply", "logical_and")
maximum = partial(_on_truth_values, "maximum", "logical_or")
minimum = partial(_on_truth_values, "minimum", "logical_and")


def _bitwise(op: str, *operands: Node) -> Node:
    if not all(operand.is_bool for operand in operands):
        raise unsupported("A bitwise operator on numbers", "compare first, as in (x > 0) & (y > 0)")
    return logical(op, *operands)


def where(condition: Node, a: Node, b: Node) -> Node:
    return elementwise("where", truth(condition), a, b, is_bool=a.is_bool and b.is_bool)


def equal(a: Node, b: Node) -> Node:
    """Gradients of max pick an element by x == x.max(), which rounding alone cannot make false."""
    comparison = elementwise("equal", a, b, is_bool=True)
    for terms, other in ((a, b), (b, a)):
        if terms.shape == comparison.shape and _is_extreme_of(other, terms):
            contenders = reduction("sum", comparison, unreshaped(other).axes)
            contenders.synthetic = True
            return elementwise("sure_if_alone", comparison, contenders, is_bool=True)
    return comparison


def _is_extreme_of(node: Node, terms: Node) -> bool:
    extreme = unreshaped(node)
    lines_up = extreme.size == 1 or extreme.shape == (1,) * (terms.ndim - node.ndim) + node.shape
    return extreme.op in ("max", "min") and lines_up and same_value(extreme.args[0], terms)


def power(base: Node, exponent: Node) -> Node:
    if exponent.scalar == 1:
        return elementwise("number", base)
    if exponent.scalar == 2:
        return square(base)
    if exponent.scalar == 3:  # kernels multiply these out, and may round in between
        return elementwise("multiply", square(base), base)
    if exponent.scalar == 4:
        return square(square(base))
    if exponent.scalar == 0.5:
        return sqrt(base)
    return elementwise("power", base, exponent)


def clip(x: Node, low: Node | None, high: Node | None) -> Node:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def cast(x: Node, dtype: Any, call: str) -> Node:
    """float32 is what the budget already allows for, so the reference stays in float64."""
    target = np.dtype(dtype)
    if target.kind == "b":
        return truth(x)
    if target.kind in "iu":
        return elementwise("number" if x.is_bool else "trunc", x)
    if not is_floating(target) or (target.itemsize < 4 and not x.is_bool):
        raise unsupported(
            f"{call} to {target.name}",
            "leave the cast out, since it would round the reference too; "
            "contract='stepwise' lets the implementation round its steps",
        )
    return elementwise("number", x) if x.is_bool else x


def _logaddexp(a: Node, b: Node) -> Node:
    gap = where(equal(a, b), constant(0.0), absolute(subtract(a, b)))  # -inf twice is no NaN
    return add(maximum(a, b), elementwise("log1p", exp(elementwise("negative", gap))))


def _cosh(x: Node) -> Node:
    return multiply(add(exp(x), exp(elementwise("negative", x))), constant(0.5))


def _ignoring_nan(pick: Callable[[Node, Node], Node], a: Node, b: Node) -> Node:
    a_is_nan, b_is_nan = (elementwise("isnan", x, is_bool=True) for x in (a, b))
    return where(a_is_nan, b, where(b_is_nan, a, pick(a, b)))


_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")

# By ufunc name, which covers SciPy's without importing it.
UFUNCS: dict[str, Callable[..., Node]] = {
    **{name: partial(elementwise, name) for name in RULES},
    **{name: partial(elementwise, name, is_bool=True) for name in (*COMPARISONS, *CLASS_TESTS)},
    **{name: partial(logical, name) for name in _LOGICAL},
    **{name: partial(_bitwise, op) for name, op in zip(_BITWISE, _LOGICAL, strict=True)},
    "equal": equal,
    "add": add,
    "multiply": multiply,
    "maximum": maximum,
    "minimum": minimum,
    "fmax": partial(_ignoring_nan, maximum),
    "fmin": partial(_ignoring_nan, minimum),
    "clip": clip,
    "power": power,
    "float_power": power,
    "fabs": absolute,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "reciprocal": lambda x: divide(constant(1.0), x),
    "floor_divide": lambda a, b: elementwise("floor", divide(a, b)),
    "hypot": lambda a, b: sqrt(add(square(a), square(b))),
    "tan": lambda x: divide(elementwise("sin", x), elementwise("cos", x)),
    "cosh": _cosh,
    "ndtr": lambda x: multiply(
        constant(0.5), elementwise("erfc", multiply(x, constant(-(0.5**0.5))))
    ),
    "logaddexp": _logaddexp,
}
