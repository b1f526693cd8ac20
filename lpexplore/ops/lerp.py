"""Linear interpolation from x to y, and its gradients."""

from functools import partial
from typing import Any

import numpy as np

from lpexplore.arrays import like
from lpexplore.ops import broadcast
from lpexplore.ops.arguments import alike, broadcast_shape, operand, require_shape
from lpexplore.ops.launch import (
    FLOAT,
    WARP,
    Array,
    Shape,
    ceil_div,
    empty,
    instance,
    kernel,
    lanes_for,
    launch,
    pack_length,
)
from lpexplore.ops.layout import launch_rows, layout_of
from lpexplore.ops.reduction import Reduction, lanes_to_sum
from lpexplore.study import Op

_SOURCE = "lerp.cu"
_SUM = Reduction(_SOURCE)
_BACKWARD_PACKS_PER_THREAD = 8


def formula(x: Any, y: Any, weight: Any) -> Any:
    return x + weight * (y - x)


def backward_formula(grad: Any, x: Any, y: Any, weight: Any) -> tuple[Any, Any, Any]:
    towards_y = grad * weight
    return (
        broadcast.backward_formula(grad - towards_y, x),
        broadcast.backward_formula(towards_y, y),
        broadcast.backward_formula(grad * (y - x), weight),
    )


def _forward(form: str, x: Array, y: Array, weight: Any) -> Array:
    x, y = alike(x=x, y=y)
    weight = _as_weight(weight)
    shape = broadcast_shape(x=x, y=y, weight=weight)
    out = empty(x, shape)
    if form == "AllNarrow":
        form = instance(form, x.dtype)

    dense = _are_dense(shape, x, y)
    if dense and _is_host_scalar(weight):
        by_value = kernel(_SOURCE, "lerp_scalar_weight", x.dtype, form)
        threads = lanes_for(out.size, x.dtype)
        launch(by_value, threads, out, x, y, np.float32(weight.item()), out.size)
        return out
    weight = like(weight, x)
    name = "lerp_broadcast_weight" if dense else "lerp_broadcast_inputs"
    layout = layout_of(shape, weight) if dense else layout_of(shape, x, y, weight)
    path = kernel(_SOURCE, name, x.dtype, weight.dtype, form)
    launch_rows(path, layout, x.dtype, (out, x, y, weight))
    return out


def _backward(
    stepwise: bool, grad: Array, x: Array, y: Array, weight: Any
) -> tuple[Array, Array, Array]:
    grad, x, y = alike(grad=grad, x=x, y=y)
    dw_dtype = x.dtype if _is_number(weight) else weight.dtype
    weight = _as_weight(weight)
    shape = broadcast_shape(x=x, y=y, weight=weight)
    require_shape("grad", grad, shape, "lerp's result")
    dx, dy = empty(grad, x.shape), empty(grad, y.shape)
    dw = empty(grad, weight.shape, dw_dtype)
    step = x.dtype if stepwise else FLOAT

    if grad.size and _are_dense(shape, grad, x, y) and _is_host_scalar(weight):
        partials = _backward_in_one_pass(step, dx, dy, grad, x, y, np.float32(weight.item()))
        return dx, dy, _SUM.merge(dw, partials)
    weight = like(weight, grad)

    def sum_into(out: Array, inputs: tuple[Array, ...], *template: Any) -> None:
        _SUM.run(template, out, inputs, shape, broadcast.broadcast_axes(out.shape, shape))

    of_an_end = ("lerp_backward_broadcast_end", x.dtype, weight.dtype)
    sum_into(dx, (grad, weight), *of_an_end, instance("TermOfX", step))
    sum_into(dy, (grad, weight), *of_an_end, instance("TermOfY", step))
    sum_into(dw, (grad, x, y), "lerp_backward_broadcast_weight", x.dtype, dw_dtype, step)
    return dx, dy, dw


def _backward_in_one_pass(
    step: np.dtype, dx: Array, dy: Array, grad: Array, x: Array, y: Array, weight: np.float32
) -> Array:
    """Fills dx and dy, and returns each block's part of dw."""
    pack = pack_length(x.dtype)
    block = max(WARP, lanes_to_sum(x.size, pack))
    blocks = ceil_div(x.size, block * pack * _BACKWARD_PACKS_PER_THREAD)
    partials = empty(grad, (blocks, 1), FLOAT)
    fused = kernel(_SOURCE, "lerp_backward_scalar_weight", x.dtype, step)
    fused((blocks,), (block,), (dx, dy, partials, grad, x, y, weight, x.size))
    return partials


def _as_weight(weight: Any) -> Array:
    return np.asarray(weight, FLOAT) if _is_number(weight) else operand("weight", weight)


def _is_number(weight: Any) -> bool:
    """A Python or NumPy number with no storage type of its own, which is used as float32."""
    if isinstance(weight, np.ndarray):
        return weight.ndim == 0 and (weight.dtype.kind in "iu" or weight.dtype == np.float64)
    return isinstance(weight, int | float)


def _is_host_scalar(weight: Array) -> bool:
    return isinstance(weight, np.ndarray) and weight.size == 1


def _are_dense(shape: Shape, *arrays: Array) -> bool:
    return all(array.shape == shape and array.flags.c_contiguous for array in arrays)


_FORMS = {
    "two_branch": partial(_forward, "TwoBranch"),
    "one_branch": partial(_forward, "OneBranch"),
    "fused_multiply_add": partial(_forward, "FusedMultiplyAdd"),
    "all_narrow": partial(_forward, "AllNarrow"),
}
_BACKWARD_FORMS = {"fused": partial(_backward, False), "all_narrow": partial(_backward, True)}
_INPUTS = {"weight": "uniform"}
_CHOICES = {"weight": (0.1, 0.5, 0.9, 0.0, 1.0, -1.0, 2.0)}

lerp = Op(
    _FORMS["two_branch"],
    formula,
    "(n),(n),()",
    inputs=_INPUTS,
    variants=_FORMS,
    name="lerp",
    choices=_CHOICES,
)

lerp_backward = Op(
    _BACKWARD_FORMS["fused"],
    backward_formula,
    "(n),(n),(n),()",
    inputs=_INPUTS,
    variants=_BACKWARD_FORMS,
    name="lerp_backward",
    choices=_CHOICES,
)
