"""From a formula and its inputs to a graph for each output."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lpexplore.analysis.budget import evaluate
from lpexplore.analysis.graph import Node
from lpexplore.analysis.trace.errors import FormulaError, escaped, maybe_bits
from lpexplore.analysis.trace.traced import BUFFERS, Traced, node_of
from lpexplore.arrays import to_numpy
from lpexplore.formats import Format, format_of, is_floating


class _Scalar(float):
    """A Python float input. In float32, 1 - w inherits the rounding of w, so remember its size."""

    folded_from = 0.0

    def _folded(self, result: Any) -> Any:
        if not isinstance(result, float):
            return result
        folded = _Scalar(result)
        folded.folded_from = self.folded_from or abs(self)
        return folded

    def __add__(self, other: Any) -> Any:
        return self._folded(super().__add__(other))

    def __sub__(self, other: Any) -> Any:
        return self._folded(super().__sub__(other))

    def __rsub__(self, other: Any) -> Any:
        return self._folded(super().__rsub__(other))

    __radd__ = __add__


@dataclass(frozen=True)
class Trace:
    formula: Callable[..., Any]
    inputs: tuple[Any, ...]
    leaves: list[Node]  # the floating inputs
    outputs: tuple[Node, ...]
    several: bool  # the formula returned a tuple

    @cached_property
    def input_formats(self) -> list[Format]:
        return [format_of(leaf.data.dtype) for leaf in self.leaves]

    @cached_property
    def named_inputs(self) -> dict[str, Any]:
        return dict(zip(_input_names(self.formula, len(self.inputs)), self.inputs, strict=True))


def trace(formula: Callable[..., Any], inputs: Sequence[Any]) -> Trace:
    if not callable(formula):
        raise TypeError(
            f"formula must be a NumPy function of the inputs, not a {type(formula).__name__}; "
            "to compare two arrays, use compare(actual, expected)"
        )
    if hasattr(formula, "formula"):
        raise TypeError("this is an Op: pass its .formula, or call its .check(*inputs)")
    values = tuple(map(_as_input, inputs))
    leaves: list[Node] = []
    arguments = list(values)
    for position, (name, value) in enumerate(
        zip(_input_names(formula, len(values)), values, strict=True)
    ):
        if isinstance(value, float):
            arguments[position] = _Scalar(value)
        elif isinstance(value, np.ndarray) and is_floating(value.dtype):
            leaf = Node("input", (), value.shape, value, name=name, source_shape=value.shape)
            leaves.append(leaf)
            arguments[position] = Traced(leaf)
    # Paddle hands out bfloat16 as uint16. Beside floating inputs, such an array may be ids.
    if not leaves and any(getattr(value, "dtype", None) == np.uint16 for value in values):
        raise maybe_bits("uint16")

    token = BUFFERS.set({})
    try:
        result = _call(formula, arguments)
        several = isinstance(result, tuple | list)
        outputs = tuple(map(node_of, result if several else [result]))
        if BUFFERS.get():
            _confirm(formula, values, outputs)
    finally:
        BUFFERS.reset(token)
    return Trace(formula, values, leaves, outputs, several)


def _as_input(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | tuple):
        return value
    array = to_numpy(value)
    if array.dtype.kind not in "biu" and not is_floating(array.dtype):
        raise maybe_bits(array.dtype)
    if array.dtype.kind in "biu" and not array.shape:
        return array.item()
    protected = array.view()
    protected.flags.writeable = False
    return protected


def _input_names(formula: Callable[..., Any], count: int) -> list[str]:
    code = getattr(inspect.unwrap(getattr(formula, "func", formula)), "__code__", None)
    bound = len(getattr(formula, "args", ())) + inspect.ismethod(formula)
    names = code.co_varnames[bound : code.co_argcount] if code else ()
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


def _call(formula: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            result = formula(*arguments)
    except (TypeError, ValueError) as error:
        refusal = next((e for e in (error, error.__cause__) if isinstance(e, FormulaError)), None)
        if refusal is None and "traced" in str(error).lower():
            refusal = escaped(f"A call outside NumPy ({str(error).splitlines()[0]})")
        if refusal is None:
            raise
        raise FormulaError(f"{refusal}{_users_line(error)}") from error
    if result is None:
        raise FormulaError("the formula returned None; it must return the result")
    return result


def _users_line(error: Exception) -> str:
    """The refused call may lie deep inside a library function, such as SciPy's softmax."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    is_users = own and own[-1].line and Path(own[-1].filename).parent != Path(__file__).parent
    return f"\nIn line {own[-1].lineno}: {own[-1].line}" if is_users else ""


def _confirm(formula: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Node]) -> None:
    """What happens to a plain buffer cannot be seen, so run the formula for real and compare."""
    wide = [
        x.astype(np.float64) if isinstance(x, np.ndarray) and is_floating(x.dtype) else x
        for x in inputs
    ]
    result = _call(formula, wide)
    for node, real in zip(
        outputs, result if isinstance(result, tuple | list) else [result], strict=True
    ):
        scale = np.max(np.abs(real), where=np.isfinite(real), initial=0)
        traced = evaluate(node, None).value
        if not np.allclose(traced, real, rtol=0, atol=1e-4 * scale, equal_nan=True):
            raise escaped("Computing further with a plain array that np.add.at or out= filled")
