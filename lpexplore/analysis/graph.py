"""A formula as a graph of a few primitive operations, and the builders for each.

Leaves     input, constant: `data` is the array
Moves      reshape, transpose (`axes`), move (`data` is a function that only rearranges values)
Reductions sum, prod, max, min over `axes`, which are kept with size 1; cumsum; matmul
Others     elementwise, named as their NumPy ufuncs and listed in `budget.elementwise`
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lpexplore.arrays.layout import as_bits

Shape = tuple[int, ...]

LEAVES = frozenset({"input", "constant"})
MOVES = frozenset({"reshape", "transpose", "move"})
REDUCTIONS = frozenset({"sum", "prod", "max", "min"})
SUMS = frozenset({"sum", "cumsum", "matmul"})
NOT_ELEMENTWISE = LEAVES | MOVES | REDUCTIONS | SUMS


@dataclass(frozen=True, eq=False)
class Call:
    """One call in the user's formula. `np.var`, for one, becomes several nodes."""

    name: str
    line: int | None


@dataclass(eq=False, slots=True)
class Node:
    op: str
    args: tuple["Node", ...]
    shape: Shape
    data: Any = None
    axes: tuple[int, ...] = ()
    is_bool: bool = False
    name: str = ""  # of an input
    source_shape: Shape = ()  # of an input, before any move
    call: Call | None = None
    ends_call: bool = False  # the result that the call returned, as eager code would store it
    synthetic: bool = False  # a sum made by tracing, whose terms are not a loop of the formula
    folded_from: float = 0.0  # of a constant: the size of the scalars that cancelled into it
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def scalar(self) -> float | None:
        """The value of a 0-d constant."""
        return float(self.data) if self.op == "constant" and not self.shape else None


def walk(root: Node) -> list[Node]:
    """Every node that `root` depends on, arguments first. Formulas with loops nest deeply."""
    order: list[Node] = []
    seen = {root}
    stack = [(root, iter(root.args))]
    while stack:
        node, args = stack[-1]
        for arg in args:
            if arg not in seen:
                seen.add(arg)
                stack.append((arg, iter(arg.args)))
                break
        else:
            order.append(node)
            stack.pop()
    return order


def rewrite(root: Node, change: Callable[[Node, Node], Node]) -> Node:
    """A new graph. `change` gets each original node and its copy on the rewritten arguments."""
    rewritten: dict[Node, Node] = {}
    for node in walk(root):
        args = tuple(rewritten[arg] for arg in node.args)
        rewritten[node] = change(node, node if args == node.args else replace(node, args=args))
    return rewritten[root]


def final_nodes(root: Node) -> set[Node]:
    """The nodes that reach the result by moves alone, so that the store is their only rounding."""
    final, computed_with = {root}, set[Node]()
    for node in reversed(walk(root)):
        passes_on = node.op in MOVES or node.op == "where"
        (final if passes_on and node not in computed_with else computed_with).update(node.args)
    return final - computed_with


def unreshaped(node: Node) -> Node:
    while node.op == "reshape":
        node = node.args[0]
    return node


def same_value(a: Node, b: Node, depth: int = 8) -> bool:
    """Whether two nodes are one expression, written twice."""
    if a is b or (a.scalar is not None and a.scalar == b.scalar):
        return True
    alike = (a.op, a.shape, a.axes) == (b.op, b.shape, b.axes) and a.data is None and b.data is None
    return (
        alike
        and depth > 0
        and all(same_value(*pair, depth - 1) for pair in zip(a.args, b.args, strict=True))
    )


def constant(value: Any) -> Node:
    array = np.asarray(value)
    return Node("constant", (), array.shape, array, is_bool=array.dtype == bool)


def full(shape: Shape, value: Any) -> Node:
    return constant(np.broadcast_to(value, shape))


def elementwise(op: str, *args: Node, is_bool: bool = False, data: Any = None) -> Node:
    shapes = {arg.shape for arg in args if arg.shape}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    return Node(op, args, shape, data, is_bool=is_bool)


def move(function: Callable[..., Any], *args: Node) -> Node:
    """Rearrange values. On a leaf this happens at once, and mostly costs no more than a view."""
    if len(args) == 1 and args[0].op in LEAVES:
        data = args[0].data  # moved as bits, since some NumPy functions refuse the narrow formats
        array = np.asarray(function(as_bits(data))).view(data.dtype)
        return replace(args[0], shape=array.shape, data=array)
    shape = np.shape(function(*(np.broadcast_to(False, arg.shape) for arg in args)))
    return Node("move", args, shape, function, is_bool=all(arg.is_bool for arg in args))


def reshape(node: Node, shape: Sequence[int]) -> Node:
    target = tuple(shape)
    if target == node.shape:
        return node
    if node.op in LEAVES:
        return move(lambda array: array.reshape(target), node)
    return Node("reshape", (node,), target, is_bool=node.is_bool)


def transpose(node: Node, axes: Sequence[int]) -> Node:
    order = tuple(axes)
    if order == tuple(range(node.ndim)):
        return node
    if node.op in LEAVES:
        return move(lambda array: array.transpose(order), node)
    shape = tuple(node.shape[axis] for axis in order)
    return Node("transpose", (node,), shape, axes=order, is_bool=node.is_bool)


def broadcast_to(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else move(lambda a: np.broadcast_to(a, shape), node)


def reduction(op: str, node: Node, axes: tuple[int, ...]) -> Node:
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(node.shape))
    return Node(op, (node,), shape, axes=axes, is_bool=node.is_bool and op in ("max", "min"))


def term_count(node: Node) -> int:
    """How many terms go into each element of a reduction, cumsum or matmul."""
    terms = node.args[0]
    return terms.shape[-1] if node.op == "matmul" else math.prod(terms.shape[a] for a in node.axes)


def matmul_as_sum(left: Node, right: Node) -> Node:
    """The products that a matmul adds up, as an explicit sum. The last two axes are matrices."""
    swapped = transpose(right, (*range(right.ndim - 2), right.ndim - 1, right.ndim - 2))
    rows = reshape(left, (*left.shape[:-1], 1, left.shape[-1]))
    columns = reshape(swapped, (*swapped.shape[:-2], 1, *swapped.shape[-2:]))
    products = elementwise("product", rows, columns)
    return reduction("sum", products, (products.ndim - 1,))
