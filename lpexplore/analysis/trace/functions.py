"""The table from NumPy's array functions to the graph. Traced arguments arrive as nodes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lpexplore.analysis import graph
from lpexplore.analysis.graph import Node, constant
from lpexplore.analysis.trace import arithmetic, contractions, reductions
from lpexplore.analysis.trace.errors import data_dependent, maybe_bits, unsupported
from lpexplore.formats import is_floating


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, Node) for item in value):
        return _joined(np.stack, value)
    node = constant(value)
    if node.data.dtype.kind not in "biu" and not is_floating(node.data.dtype):
        raise unsupported(f"A value of dtype {node.data.dtype}", "use real numbers")
    if node.data.dtype == np.uint16:
        raise maybe_bits("uint16")
    node.folded_from = getattr(value, "folded_from", 0.0)
    return node


def require_concrete(index: Any, call: str) -> None:
    if isinstance(index, Node):
        raise data_dependent(f"{call} with a mask or index computed from floating inputs")
    if isinstance(index, list | tuple):
        for part in index:
            require_concrete(part, call)


def indexed(x: Node, key: Any) -> Node:
    """`x[key]`, as a reshape if it only adds or drops axes of size 1: those can be sampled."""
    require_concrete(key, "Indexing")
    moved = graph.move(lambda array: array[key], x)
    parts = key if isinstance(key, tuple) else (key,)
    in_order = all(
        part is None or part is ... or type(part) is int or (type(part) is slice and not part.step)
        for part in parts
    )
    return graph.reshape(x, moved.shape) if in_order and moved.size == x.size else moved


def assigned(base: Node, select: Callable[[np.ndarray, np.ndarray], None], values: Node) -> Node:
    """`base` after `select(array, values)` has written into it."""

    def write(array: np.ndarray, new: np.ndarray) -> np.ndarray:
        copy = np.array(array, order="C")
        select(copy, new)
        return copy

    return graph.move(write, base, arithmetic.truth(values) if base.is_bool else values)


def _moving(function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Node:
    require_concrete([args, list(options.values())], f"np.{function.__name__}")
    x = as_node(x)

    def rearrange(array: np.ndarray) -> np.ndarray:
        return function(array, *args, **options)

    # Unlike other moves, these two kinds can be sampled and looked through.
    if function in _TRANSPOSES:
        return graph.transpose(x, rearrange(np.empty(range(x.ndim))).shape)
    in_c_order = all(value == "C" for value in (*args, *options.values()) if isinstance(value, str))
    if function in _RESHAPES and in_c_order:
        return graph.reshape(x, rearrange(np.broadcast_to(False, x.shape)).shape)
    return graph.move(rearrange, x)


def _splitting(function: Callable[..., Any], x: Node, *args: Any, **options: Any) -> list[Node]:
    def part(position: int, array: np.ndarray) -> np.ndarray:
        return function(array, *args, **options)[position]

    count = len(function(np.broadcast_to(False, x.shape), *args, **options))
    return [graph.move(partial(part, position), x) for position in range(count)]


def _joined(
    function: Callable[..., Any], arrays: Sequence[Any], *args: Any, **options: Any
) -> Node:
    if isinstance(arrays, Node):  # NumPy takes an array as the sequence of its rows
        return graph.move(lambda array: function(array, *args, **options), arrays)
    return graph.move(lambda *parts: function(parts, *args, **options), *map(as_node, arrays))


def _pad(array: Node, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Node:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return _moving(np.pad, array, pad_width, mode)
    if mode != "constant":
        raise unsupported(f"np.pad(mode={mode!r})", "join the border with np.concatenate")
    inside = _moving(np.pad, array, pad_width)
    if isinstance(constant_values, Node):
        border = constant_values
    elif np.any(constant_values):
        border = constant(np.pad(np.zeros(array.shape), pad_width, constant_values=constant_values))
    else:
        return inside
    return arithmetic.where(constant(np.pad(np.ones(array.shape, bool), pad_width)), inside, border)


def _filled(a: Node, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    target = a.shape if shape is None else np.broadcast_shapes(shape)
    fill = as_node(fill_value)
    if dtype is not None or a.is_bool:
        fill = arithmetic.cast(fill, bool if dtype is None else dtype, "A buffer with dtype= set")
    return graph.broadcast_to(fill, target)


def _where(condition: Any, *choices: Any) -> Node:
    if len(choices) != 2:
        raise data_dependent("np.where(condition) without its two choices")
    return arithmetic.where(as_node(condition), *map(as_node, choices))


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Node:
    result = as_node(default)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, choice, result)
    return result


def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Node:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    return arithmetic.clip(as_node(a), *(None if e is None else as_node(e) for e in (low, high)))


def _round(a: Node, decimals: int = 0) -> Node:
    if decimals:
        raise unsupported("np.round(decimals=...)", "scale, call np.rint and scale back")
    return graph.elementwise("rint", a)


def _diff(a: Node, *, axis: int = -1) -> Node:
    later, earlier = (_moving(np.delete, a, end, axis) for end in (0, -1))
    return arithmetic.subtract(later, earlier)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Node:
    a = as_node(a)
    if weights is None:
        return reductions.mean(a, axis, keepdims=keepdims)
    weights = as_node(weights)
    if weights.shape != a.shape:
        along = [size if i == axis % a.ndim else 1 for i, size in enumerate(a.shape)]
        weights = graph.reshape(weights, along)
    weighted = reductions.total(arithmetic.multiply(a, weights), axis, keepdims=keepdims)
    return arithmetic.divide(weighted, reductions.total(weights, axis, keepdims=keepdims))


def _broadcast_arrays(*arrays: Any) -> tuple[Node, ...]:
    nodes = [as_node(array) for array in arrays]
    shape = np.broadcast_shapes(*(node.shape for node in nodes))
    return tuple(graph.broadcast_to(node, shape) for node in nodes)


def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Node:
    if not isinstance(subscripts, str):
        raise unsupported("np.einsum with lists of axes", "give the subscripts as a string")
    return contractions.einsum(subscripts, *map(as_node, operands))


def _on_two(function: Callable[..., Node], a: Any, b: Any, *args: Any, **options: Any) -> Node:
    return function(as_node(a), as_node(b), *args, **options)


_RESHAPES = (np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d)
_TRANSPOSES = (np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose)
# These may return a view, so writing to the result may write to the operand.
VIEWS: tuple[Callable[..., Any], ...] = (*_RESHAPES, *_TRANSPOSES, np.flip, np.fliplr, np.flipud)
_COPIES: tuple[Callable[..., Any], ...] = (
    *(np.take, np.take_along_axis, np.broadcast_to, np.roll, np.tile, np.repeat, np.delete),
    *(np.tril, np.triu, np.diag, np.diagonal, np.lib.stride_tricks.sliding_window_view),
)
_JOINS: tuple[Callable[..., Any], ...] = (np.concatenate, np.stack, np.hstack, np.vstack)

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{function: partial(_moving, function) for function in (*VIEWS, *_COPIES)},
    **{function: partial(_joined, function) for function in _JOINS},
    np.split: partial(_splitting, np.split),
    np.array_split: partial(_splitting, np.array_split),
    np.pad: _pad,
    np.broadcast_arrays: _broadcast_arrays,
    np.full_like: _filled,
    np.zeros_like: lambda a, dtype=None, *, shape=None: _filled(a, 0.0, dtype, shape=shape),
    np.ones_like: lambda a, dtype=None, *, shape=None: _filled(a, 1.0, dtype, shape=shape),
    np.empty_like: lambda a, dtype=None, *, shape=None: _filled(a, np.nan, dtype, shape=shape),
    np.copy: lambda a: a,
    np.astype: lambda x, dtype, copy=True: arithmetic.cast(x, dtype, "astype"),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(np.broadcast_to(False, a.shape), axis),
    np.result_type: lambda *operands: np.dtype(np.float64),
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.diff: _diff,
    np.sum: reductions.total,
    np.prod: reductions.prod,
    np.mean: reductions.mean,
    np.average: _average,
    np.var: reductions.var,
    np.std: reductions.std,
    **dict.fromkeys((np.max, np.amax), partial(reductions.extreme, "max")),
    **dict.fromkeys((np.min, np.amin), partial(reductions.extreme, "min")),
    np.any: reductions.any_,
    np.all: reductions.all_,
    np.count_nonzero: reductions.count_nonzero,
    np.cumsum: reductions.cumsum,
    np.trace: lambda a, *args, **options: reductions.total(
        _moving(np.diagonal, a, *args, **options), -1
    ),
    np.linalg.norm: reductions.norm,
    np.linalg.vector_norm: reductions.vector_norm,
    np.dot: partial(_on_two, contractions.dot),
    np.vdot: partial(_on_two, contractions.vdot),
    np.inner: partial(_on_two, contractions.inner),
    np.outer: partial(_on_two, contractions.outer),
    np.tensordot: partial(_on_two, contractions.tensordot),
    np.einsum: _einsum,
}

UFUNC_METHODS: dict[tuple[str, str], Callable[..., Node]] = {
    ("matmul", "__call__"): contractions.matmul,
    ("vecdot", "__call__"): contractions.vecdot,
    ("multiply", "outer"): lambda a, b: contractions.tensordot(a, b, 0),
    ("add", "accumulate"): partial(reductions.cumsum, axis=0),
    ("add", "reduce"): partial(reductions.total, axis=0),
    ("multiply", "reduce"): partial(reductions.prod, axis=0),
    ("maximum", "reduce"): partial(reductions.extreme, "max", axis=0),
    ("minimum", "reduce"): partial(reductions.extreme, "min", axis=0),
    **{(name, "__call__"): build for name, build in arithmetic.UFUNCS.items()},
}
