"""NumPy's reductions in terms of the graph's primitives. Signatures follow NumPy's."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from lpexplore.analysis import graph
from lpexplore.analysis.graph import Node, constant
from lpexplore.analysis.trace import arithmetic
from lpexplore.analysis.trace.arithmetic import absolute, divide, power, sqrt, square, subtract
from lpexplore.analysis.trace.errors import unsupported


def _axes(x: Node, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim)))


def _count(x: Node, axis: Any) -> int:
    return math.prod(x.shape[a] for a in _axes(x, axis))


def _typed(x: Node, dtype: Any) -> Node:
    return x if dtype is None else arithmetic.cast(x, dtype, "dtype= set")


def reduce(op: str, x: Node, axis: Any = None, keepdims: bool = False) -> Node:
    axes = _axes(x, axis)
    if op in ("max", "min") and _count(x, axis) == 0:
        raise ValueError(f"the formula takes the {op} of an empty axis")
    if len(axes) == x.ndim and x.op == "reshape":  # which would hold all the terms in memory
        return graph.reshape(reduce(op, x.args[0]), (1,) * x.ndim if keepdims else ())
    result = graph.reduction(op, x, axes)
    kept = [size for a, size in enumerate(x.shape) if a not in axes]
    return result if keepdims else graph.reshape(result, kept)


def total(a: Node, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    return reduce("sum", _typed(a, dtype), axis, keepdims)


def prod(a: Node, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    return reduce("prod", _typed(a, dtype), axis, keepdims)


def extreme(
    op: str, a: Node, axis: Any = None, *, keepdims: bool = False, initial: Any = None
) -> Node:
    if initial is None:
        return reduce(op, a, axis, keepdims)
    if _count(a, axis) == 0:
        return graph.full(reduce("sum", a, axis, keepdims).shape, initial)
    pick = arithmetic.maximum if op == "max" else arithmetic.minimum
    return pick(reduce(op, a, axis, keepdims), constant(initial))


def any_(a: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    return extreme("max", arithmetic.truth(a), axis, keepdims=keepdims, initial=False)


def all_(a: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    return extreme("min", arithmetic.truth(a), axis, keepdims=keepdims, initial=True)


def count_nonzero(a: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    return reduce("sum", arithmetic.truth(a), axis, keepdims)


def mean(a: Node, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    return divide(total(a, axis, dtype, keepdims=keepdims), constant(_count(a, axis)))


def var(
    a: Node, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Node:
    deviations = subtract(a, mean(a, axis, dtype, keepdims=True))
    squares = total(square(deviations), axis, keepdims=keepdims)
    return divide(squares, constant(max(_count(a, axis) - ddof, 0)))


def std(
    a: Node, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Node:
    return sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def vector_norm(x: Node, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Node:
    if ord == 0:
        return count_nonzero(x, axis, keepdims=keepdims)
    if ord == np.inf:
        return extreme("max", absolute(x), axis, keepdims=keepdims, initial=0.0)
    if ord == -np.inf:
        return extreme("min", absolute(x), axis, keepdims=keepdims)
    powers = square(x) if ord == 2 else power(absolute(x), constant(ord))
    summed = total(powers, axis, keepdims=keepdims)
    return summed if ord == 1 else power(summed, constant(1 / ord))


def norm(x: Node, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    if ord is None or ord == "fro":
        return vector_norm(x, axis=axis, keepdims=keepdims)
    if len(_axes(x, axis)) != 1:
        raise unsupported(
            f"The matrix norm np.linalg.norm(ord={ord!r})",
            "pass axis= for a vector norm, or write it with np.abs, sum and max",
        )
    return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def cumsum(a: Node, axis: int | None = None, dtype: Any = None) -> Node:
    a = _typed(graph.reshape(a, (a.size,)) if axis is None else a, dtype)
    return Node("cumsum", (a,), a.shape, axes=(normalize_axis_index(axis or 0, a.ndim),))


def add_at(base: Node, index: Any, values: Node) -> Node:
    """`np.add.at` as ordinary sums, so that it gets their budget and their faults."""
    if isinstance(index, tuple) or np.asarray(index).dtype.kind not in "iu":
        targets = np.arange(base.size).reshape(base.shape)[index]
        return graph.reshape(add_at(graph.reshape(base, (base.size,)), targets, values), base.shape)
    ids = np.arange(base.shape[0])[np.asarray(index)]
    row = base.shape[1:]
    terms = graph.reshape(graph.broadcast_to(values, np.shape(ids) + row), (np.size(ids), *row))
    terms, ids = graph.elementwise("terms", terms), np.ravel(ids)
    if not (base.op == "constant" and not base.data.any()):
        terms = graph.move(lambda *parts: np.concatenate(parts), base, terms)
        ids = np.concatenate([np.arange(base.shape[0]), ids])
    return _sum_by_id(terms, ids, base.shape) if ids.size else base


def _sum_by_id(terms: Node, ids: np.ndarray, shape: graph.Shape) -> Node:
    """Rows with similar counts share one zero-padded sum, so that padding at most doubles it."""
    order = np.argsort(ids, kind="stable")
    rows, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    size_classes = np.ceil(np.log2(counts))
    groups = [np.flatnonzero(size_classes == size_class) for size_class in np.unique(size_classes)]
    sums = []
    for group in groups:
        slots = np.arange(counts[group].max())
        filled = slots < counts[group, None]
        sources = order[np.where(filled, starts[group, None] + slots, 0)]

        def gather(array: np.ndarray, sources: Any = sources, filled: Any = filled) -> np.ndarray:
            gathered = array[sources]
            gathered[~filled] = 0
            return gathered

        sums.append(
            replace(graph.reduction("sum", graph.move(gather, terms), (1,)), synthetic=True)
        )

    def scatter(*parts: np.ndarray) -> np.ndarray:
        result = np.zeros(shape, parts[0].dtype)
        for group, part in zip(groups, parts, strict=True):
            result[rows[group]] = part[:, 0]
        return result

    return graph.move(scatter, *sums)
