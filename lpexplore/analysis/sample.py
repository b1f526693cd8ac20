"""Cutting a graph down to a few rows of its result, so that many faults can be tried on it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpexplore.analysis import graph
from lpexplore.analysis.graph import Node, Shape


class _Indices:
    """The indices kept along one axis. Compared by identity, which is cheap."""

    def __init__(self, kept: Any) -> None:
        self.kept = kept


_Selection = tuple[_Indices | None, ...]  # None keeps the whole axis


def restrict(root: Node, indices: Sequence[np.ndarray]) -> Node:
    """The graph of `root[np.ix_(*indices)]`, computing as little else as it can."""
    selection = _selection(root, indices)
    built: dict[tuple[Node, _Selection], Node] = {}
    for node, selections in reversed(_demand(root, selection).items()):
        for wanted in selections:
            of_args = _of_args(node, wanted)
            if of_args is None:
                args = tuple(built[arg, (None,) * arg.ndim] for arg in node.args)
                built[node, wanted] = _taken(replace(node, args=args), wanted)
            else:
                args = tuple(built[pair] for pair in zip(node.args, of_args, strict=True))
                built[node, wanted] = replace(node, args=args, shape=_shape(node, wanted))
    return built[root, selection]


def choose(root: Node, interest: np.ndarray, work_limit: int) -> list[np.ndarray]:
    """Indices for each axis: half where `interest` is highest, half evenly spread."""
    indices = []
    for axis, count in enumerate(_affordable_shape(root, work_limit)):
        size = root.shape[axis]
        if count == size:
            indices.append(np.arange(size))
            continue
        along = interest.sum(axis=tuple(a for a in range(root.ndim) if a != axis))
        top = np.argpartition(along, size - (count + 1) // 2)[size - (count + 1) // 2 :]
        indices.append(np.union1d(top, np.linspace(size - 1, 0, count // 2).astype(int)))
        interest = interest.take(indices[-1], axis)
    return indices


def work(root: Node) -> int:
    """The most values that any one step handles."""
    return _cost(root, root.shape)[0]


def _affordable_shape(root: Node, work_limit: int) -> Shape:
    shape = root.shape
    effort, sums = _cost(root, shape)
    for axis in range(root.ndim):
        # A few sums are too little evidence, so the limit gives way to keep more of them.
        while shape[axis] > 1 and effort > work_limit * (
            1 if sums > 16 else 16 if sums > 4 else 64
        ):
            halved = (*shape[:axis], (shape[axis] + 1) // 2, *shape[axis + 1 :])
            smaller = _cost(root, halved)
            if smaller[0] > 0.8 * effort:
                break
            shape, (effort, sums) = halved, smaller
    return shape


def _cost(root: Node, shape: Shape) -> tuple[int, int]:
    """The largest step and the fewest results of a sum, were the result cut down to `shape`."""
    effort, sums = 0, math.prod(shape)
    for node, selections in _demand(root, _selection(root, [range(n) for n in shape])).items():
        for wanted in selections:
            size = math.prod(_shape(node, wanted))
            effort = max(effort, size * graph.term_count(node) if node.op == "matmul" else size)
            sums = min(sums, size) if node.op in graph.SUMS else sums
    return effort, sums


def _selection(root: Node, indices: Sequence[Any]) -> _Selection:
    pairs = zip(indices, root.shape, strict=True)
    return tuple(None if len(kept) == size else _Indices(kept) for kept, size in pairs)


def _demand(root: Node, selection: _Selection) -> dict[Node, list[_Selection]]:
    """Which parts of each node are needed, from the root back to the leaves."""
    demand: dict[Node, list[_Selection]] = {node: [] for node in reversed(graph.walk(root))}
    demand[root].append(selection)
    for node, selections in demand.items():
        for wanted in selections:
            of_args = _of_args(node, wanted) or [(None,) * arg.ndim for arg in node.args]
            for arg, needed in zip(node.args, of_args, strict=True):
                if needed not in demand[arg]:
                    demand[arg].append(needed)
    return demand


def _of_args(node: Node, wanted: _Selection) -> list[_Selection] | None:
    """What each argument must supply, or None if the node has to be computed whole."""
    if node.op in graph.LEAVES or node.op == "move":
        return None
    if node.op in ("cumsum", "terms") and wanted[node.axes[0] if node.axes else 0]:
        return None
    if node.op == "transpose":
        return [tuple(wanted[node.axes.index(axis)] for axis in range(node.ndim))]
    if node.op == "reshape":
        before = node.args[0].shape
        if [n for n in before if n != 1] != [n for n in node.shape if n != 1]:
            return None
        parts = (part for part, size in zip(wanted, node.shape, strict=True) if size != 1)
        return [tuple(None if size == 1 else next(parts) for size in before)]
    if node.op == "matmul":
        *batch, rows, columns = wanted
        left, right = node.args
        return [_aligned((*batch, rows, None), left), _aligned((*batch, None, columns), right)]
    return [_aligned(wanted, arg) for arg in node.args]


def _aligned(wanted: _Selection, arg: Node) -> _Selection:
    pairs = zip(wanted[len(wanted) - arg.ndim :], arg.shape, strict=True)
    return tuple(None if size == 1 else part for part, size in pairs)


def _shape(node: Node, wanted: _Selection) -> Shape:
    pairs = zip(wanted, node.shape, strict=True)
    return tuple(size if part is None else len(part.kept) for part, size in pairs)


def _taken(node: Node, wanted: _Selection) -> Node:
    def take(array: np.ndarray) -> np.ndarray:
        for axis, part in enumerate(wanted):
            if part is not None:
                array = array[(slice(None),) * axis + (part.kept,)]
        return array

    return graph.move(take, node) if any(wanted) else node
