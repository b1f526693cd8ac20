"""How a reduction is spread over threads: the `Plan` of kernels/reduce.cuh."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lpexplore.ops.arguments import require_shape
from lpexplore.ops.launch import (
    BLOCK,
    FLOAT,
    WARP,
    Array,
    Shape,
    ceil_div,
    empty,
    kernel,
    launch,
    pack_length,
)
from lpexplore.ops.layout import Layout, Strides, as_struct, merged, strides_in

_ENOUGH_THREADS = 1 << 19  # about twice what the largest GPU holds at once
_TERMS_PER_THREAD = 128  # with fewer, combining the totals would cost more than making them
_PACKS_IN_FLIGHT = 4


@dataclass(frozen=True)
class Reduction:
    """A reduction type in a file of kernels/, and the number that it is built from."""

    source: str
    name: str = "Sum"
    parameter: float = 1.0

    def run(
        self,
        template: Sequence[Any],
        out: Array,
        inputs: Sequence[Array],
        shape: Shape,
        axes: Shape,
        *scalars: Any,
    ) -> Array:
        """Fill `out` by reducing the inputs, broadcast to `shape`, over `axes`.

        `template` is the kernel's name and all of its template arguments but the last, Direction.
        Its parameters are `out, partials, inputs..., plan, scalars...`.
        """
        if out.size == 0:
            return out
        plan = _plan(shape, strides_in(shape, *inputs), axes, pack_length(inputs[0].dtype))
        partials = empty(out, (plan.parts, out.size), FLOAT) if plan.parts > 1 else None
        arguments = (out, partials, *inputs, plan.struct, *scalars)
        first_pass = kernel(self.source, *template, plan.direction)
        launch(first_pass, plan.threads, *arguments, block=plan.block)
        return out if partials is None else self.merge(out, partials)

    def merge(self, out: Array, partials: Array) -> Array:
        """Finish the totals in `partials[part, output]`."""
        template = ("merge_partials", self.name, out.dtype)
        return self.run(template, out, [partials], partials.shape, (0,), np.float32(self.parameter))


@dataclass(frozen=True)
class _Plan:
    direction: str
    struct: np.ndarray
    parts: int
    threads: int
    block: int | None = None


def reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def spread_over(grad: Any, shape: Shape, axes: Shape, keepdims: bool) -> Any:
    """The gradient of a reduction's result, or a 0-d one for all of it, ready to broadcast."""
    if grad.ndim == 0:
        return grad
    require_shape("grad", grad, reduced_shape(shape, axes, keepdims), "the forward result")
    return grad.reshape(reduced_shape(shape, axes, keepdims=True))


def split_axes(shape: Shape, strides: Strides, axes: Shape) -> tuple[Layout, Layout]:
    """The layouts of the axes that are kept, and of those that are reduced."""
    others = tuple(axis for axis in range(len(shape)) if axis not in axes)
    return merged(shape, strides, others), merged(shape, strides, axes)


def lanes_to_sum(length: int, pack: int) -> int:
    """A power of two, up to a block, that leaves each thread several packs of a line."""
    wanted = min(BLOCK, max(1, length // (pack * _PACKS_IN_FLIGHT)))
    return 1 << (wanted.bit_length() - 1)


@lru_cache(maxsize=1024)
def _plan(shape: Shape, strides: Strides, axes: Shape, pack: int) -> _Plan:
    kept, reduced = split_axes(shape, strides, axes)
    kept_step, reduced_step = kept.strides[0][0], reduced.strides[0][0]
    if kept_step == 1 and kept.columns >= WARP and reduced.rows == 1:
        return _down_columns(kept, reduced, pack)
    # Neighbouring threads should read neighbouring addresses, whichever axis those lie along.
    lanes = 1 if 0 < abs(kept_step) < abs(reduced_step) else lanes_to_sum(reduced.columns, pack)
    return _along_rows(kept, reduced, pack, lanes)


def _down_columns(kept: Layout, reduced: Layout, pack: int) -> _Plan:
    lanes = ceil_div(kept.columns, pack)
    parts = _parts(kept.rows * lanes, reduced.count)
    struct = as_struct([*kept.words, *reduced.words, lanes, 1, parts], np.int64)
    return _Plan("DownColumns", struct, parts, kept.rows * lanes * parts)


def _along_rows(kept: Layout, reduced: Layout, pack: int, lanes: int) -> _Plan:
    wanted = _parts(kept.count * lanes, reduced.count // lanes)
    column_parts = _odd(min(wanted, reduced.columns // (lanes * pack * _PACKS_IN_FLIGHT)))
    row_parts = min(reduced.rows, wanted // column_parts)
    struct = as_struct([*kept.words, *reduced.words, lanes, row_parts, column_parts], np.int64)
    parts = row_parts * column_parts
    block = lanes if lanes > WARP else None
    return _Plan("AlongRows", struct, parts, kept.count * lanes * parts, block)


def _parts(threads: int, terms_each: int) -> int:
    return _odd(min(_ENOUGH_THREADS // threads, terms_each // _TERMS_PER_THREAD))


def _odd(parts: int) -> int:
    """A stride that is a power of two would put all of a thread's loads in one set of a cache."""
    return max(1, parts - 1) | 1
