"""The stand-in that a formula receives for each floating input."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from lpexplore.analysis import graph
from lpexplore.analysis.graph import Call, Node
from lpexplore.analysis.trace import arithmetic, functions, reductions
from lpexplore.analysis.trace.errors import data_dependent, escaped, unsupported
from lpexplore.analysis.trace.functions import as_node

# Plain arrays, such as np.zeros(shape), that the formula has written traced values into, by id.
BUFFERS: ContextVar[dict[int, tuple[np.ndarray, Node]]] = ContextVar("buffers")

_METHODS = (
    *("sum", "mean", "var", "std", "prod", "max", "min", "any", "all", "cumsum", "dot", "trace"),
    *("clip", "round", "astype", "take", "repeat", "ravel", "squeeze", "swapaxes", "diagonal"),
)


def _everything(array: Any) -> Any:
    return array


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Acts as a float64 array and records what is done to it. Views write through."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._base: Traced | None = None
        self._select: Callable[[Any], Any] = _everything
        self._base_node: Node | None = None

    @property
    def node(self) -> Node:
        base = self._base
        if base is not None and base.node is not self._base_node and self._shares_memory():
            self._node, self._base_node = graph.move(self._select, base.node), base.node
        return self._node

    def _write(self, node: Node) -> None:
        self._node = node
        base = self._base
        if base is not None and not self._shares_memory():
            self._base, self._select = None, _everything  # NumPy made a copy, not a view
        elif base is not None:
            select = self._select
            written = functions.assigned(base.node, lambda a, new: np.copyto(select(a), new), node)
            base._node = self._base_node = _labelled(written, "assignment")

    def _view(self, node: Node, select: Callable[[Any], Any]) -> "Traced":
        view, outer = Traced(node), self._select
        view._base = self if self._base is None else self._base
        view._select, view._base_node = (lambda array: select(outer(array))), view._base.node
        return view

    def _shares_memory(self) -> bool:
        assert self._base is not None
        probe = np.empty(self._base.shape, bool)
        return bool(np.may_share_memory(probe, self._select(probe)))

    shape = property(lambda self: self._node.shape)
    ndim = property(lambda self: self._node.ndim)
    size = property(lambda self: self._node.size)
    dtype = property(lambda self: np.dtype(bool if self._node.is_bool else np.float64))
    T = property(lambda self: np.transpose(self))
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    real = property(lambda self: self)

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def __len__(self) -> int:
        return len(np.broadcast_to(False, self.shape))

    def __iter__(self) -> Iterator["Traced"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> "Traced":
        key = _unwrap(key)
        node = _labelled(functions.indexed(self.node, key), "indexing")
        return self._view(node, lambda array: array[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        key, new = _unwrap(key), node_of(value)
        if isinstance(key, Node) and key.is_bool and not new.shape:
            mask = graph.reshape(key, key.shape + (1,) * (self.ndim - key.ndim))
            written = arithmetic.where(mask, new, self.node)
        else:
            functions.require_concrete(key, "Assignment")
            written = functions.assigned(self.node, lambda a, v: a.__setitem__(key, v), new)
        self._write(_labelled(written, "assignment"))

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def copy(self, order: str = "C") -> "Traced":
        return Traced(self.node)

    def flatten(self, order: str = "C") -> Any:
        return self.copy().reshape(-1, order=order)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            function = getattr(np, name)
            return lambda *args, **options: self.__array_function__(
                function, (), (self, *args), options
            )
        if name.startswith("_"):
            raise AttributeError(name)
        raise (escaped if name in ("item", "tolist", "view") else unsupported)(
            f"The method .{name}"
        )

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        if function not in functions.FUNCTIONS:
            raise unsupported(name)
        result = _lowered(name, functions.FUNCTIONS[function], _unwrap(args), options)
        if function in functions.VIEWS and args and args[0] is self:
            return self._view(result, lambda array: function(array, *args[1:], **options))
        if isinstance(result, list | tuple) and result and isinstance(result[0], Node):
            return type(result)(Traced(_labelled(part, name)) for part in result)
        return Traced(result) if isinstance(result, Node) else result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        module = "np." if hasattr(np, ufunc.__name__) else ""
        name = f"{module}{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
        if method == "at" and ufunc in (np.add, np.subtract):
            target, index, values = inputs[0], _unwrap(inputs[1]), node_of(inputs[2])
            functions.require_concrete(index, name)
            values = values if ufunc is np.add else graph.elementwise("negative", values)
            _store(target, _labelled(reductions.add_at(node_of(target), index, values), name))
            return None
        build = functions.UFUNC_METHODS.get((ufunc.__name__, method))
        if build is None:
            raise unsupported(name)
        (out,), mask = options.pop("out", (None,)), options.pop("where", True)
        operands = [node_of(operand) for operand in inputs]
        if (dtype := options.pop("dtype", None)) is not None:
            operands = [arithmetic.cast(x, dtype, f"{name} with dtype= set") for x in operands]
        node = _lowered(name, build, operands, options)
        if mask is not True:
            if out is None:
                raise data_dependent(f"{name}(where=...) without out=")
            node = _labelled(arithmetic.where(node_of(mask), node, node_of(out)), name)
        return Traced(node) if out is None else _store(out, graph.broadcast_to(node, out.shape))

    def __bool__(self) -> bool:
        raise data_dependent("A Python `if`, `and`, `or`, min() or max() on an input's values")

    def __float__(self) -> float:
        raise escaped("float(), math functions or storing into a plain array")

    def __int__(self) -> int:
        raise escaped("int()")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise escaped(
            "np.asarray, np.array, a cast like np.float32(x) or storing into a plain array"
        )


def node_of(value: Any) -> Node:
    return as_node(_unwrap(value))


def _unwrap(value: Any) -> Any:
    if isinstance(value, Traced):
        return value.node
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_unwrap, value))
    if id(value) in BUFFERS.get():
        buffer, node = BUFFERS.get()[id(value)]
        kept = np.isnan(buffer)  # the formula has since assigned plain numbers to the rest
        return node if kept.all() else arithmetic.where(as_node(kept), node, as_node(buffer.copy()))
    # The formula may go on to change a plain array, and the graph is evaluated later.
    is_buffer = isinstance(value, np.ndarray) and value.flags.writeable
    return value.copy() if is_buffer else value


def _store(target: Any, node: Node) -> Traced:
    if isinstance(target, Traced):
        target._write(node)
        return target
    if target.dtype not in (np.float32, np.float64):
        raise escaped(f"Accumulating into a plain {target.dtype} array")
    target[...] = np.nan
    BUFFERS.get()[id(target)] = (target, node)
    return Traced(node)


def _lowered(name: str, build: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    options = {key: _unwrap(value) for key, value in options.items() if value is not None}
    try:
        result = build(*args, **options)
    except TypeError:
        try:
            inspect.signature(build).bind(*args, **options)
        except TypeError as mismatch:
            raise unsupported(
                f"{name} with these arguments ({mismatch})",
                "leave that argument out, or give it by keyword; np.where can mask the terms",
            ) from None
        raise
    return _labelled(result, name) if isinstance(result, Node) else result


def _labelled(result: Node, name: str) -> Node:
    """Credit the new nodes to this call, so that a report can point at the user's line."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "numpy")):
        frame = frame.f_back
    is_users = frame.f_globals.get("__package__") != __package__  # the formula may be np.sum itself
    call, pending = Call(name, frame.f_lineno if is_users else None), [(result, True)]
    while pending:
        node, ends_call = pending.pop()
        if node.call is None and node.args:
            node.call, node.ends_call = call, ends_call
            pending += [(arg, ends_call and node.op in graph.MOVES) for arg in node.args]
    return result
