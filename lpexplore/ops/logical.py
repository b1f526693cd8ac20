"""Logical operators on floating-point values: only 0 and -0 are false."""

from functools import partial
from typing import Any

import numpy as np

from lpexplore.ops.arguments import STORAGE_TYPES, broadcast_shape, operand
from lpexplore.ops.launch import Array, empty, kernel
from lpexplore.ops.layout import launch_rows, layout_of
from lpexplore.study import Op

_SOURCE = "logical.cu"
_BOOL = np.dtype(bool)
_DTYPES = (*STORAGE_TYPES, _BOOL)


def and_formula(x: Any, y: Any) -> Any:
    return np.logical_and(x, y)


def or_formula(x: Any, y: Any) -> Any:
    return np.logical_or(x, y)


def xor_formula(x: Any, y: Any) -> Any:
    return np.logical_xor(x, y)


def not_formula(x: Any) -> Any:
    return np.logical_not(x)


def _binary(connective: str, x: Array, y: Array) -> Array:
    x, y = operand("x", x, _DTYPES), operand("y", y, _DTYPES)
    shape = broadcast_shape(x=x, y=y)
    out = empty(x, shape, _BOOL)
    binary = kernel(_SOURCE, "logical_binary", x.dtype, y.dtype, connective)
    launch_rows(binary, layout_of(shape, x, y), x.dtype, (out, x, y))
    return out


def _not(x: Array) -> Array:
    x = operand("x", x, _DTYPES)
    out = empty(x, x.shape, _BOOL)
    launch_rows(kernel(_SOURCE, "logical_not", x.dtype), layout_of(x.shape, x), x.dtype, (out, x))
    return out


logical_and = Op(partial(_binary, "And"), and_formula, "(n),(n)", name="logical_and")
logical_or = Op(partial(_binary, "Or"), or_formula, "(n),(n)", name="logical_or")
logical_xor = Op(partial(_binary, "Xor"), xor_formula, "(n),(n)", name="logical_xor")
logical_not = Op(_not, not_formula, "(n)", name="logical_not")
