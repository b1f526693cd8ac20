"""Tensors of CuPy, torch, JAX and Paddle to NumPy and back, bit for bit.

A framework is imported only once one of its objects has been passed, or it is asked for by name.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lpexplore.arrays.layout import as_bits, span_of
from lpexplore.formats import as_dtype
from lpexplore.limits import require_choice

FRAMEWORKS = ("numpy", "cupy", "torch", "jax", "paddle")
_TENSOR_CLASSES = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array", "paddle": "Tensor"}


def kind_of(value: Any) -> str:
    """The framework that `value` belongs to. Lists and scalars count as NumPy's."""
    if not isinstance(value, np.ndarray):
        for name, class_name in _TENSOR_CLASSES.items():
            if isinstance(value, getattr(sys.modules.get(name), class_name, ())):
                return name
    return "numpy"


def to_numpy(value: Any) -> np.ndarray:
    """`value` with its dtype and strides, in native byte order, and uncopied where possible."""
    array = value if type(value) is np.ndarray else _READERS[kind_of(value)](value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def to_framework(value: Any, name: str) -> Any:
    """`value` as a tensor of the named framework, with its strides where that has strides."""
    require_choice("framework", name, FRAMEWORKS)
    if name != "numpy" and kind_of(value) == name:
        return value
    return _WRITERS[name](to_numpy(value), None)


def like(value: Any, prototype: Any) -> Any:
    """`value` as a tensor of the prototype's framework, on its device."""
    kind = kind_of(prototype)
    if kind != "numpy" and kind_of(value) == kind:
        return value
    device = prototype.place if kind == "paddle" else getattr(prototype, "device", None)
    return _WRITERS[kind](to_numpy(value), device)


def is_on_gpu(value: Any) -> bool:
    match kind_of(value):
        case "torch":
            return bool(value.is_cuda)
        case "jax":
            return [device.platform for device in value.devices()] == ["gpu"]
        case "paddle":
            return bool(value.place.is_gpu_place())
        case kind:
            return kind == "cupy"


def gpu_bits(tensor: Any) -> Any:
    """A CuPy view of a GPU tensor's bits, as unsigned integers. Nothing leaves the device."""
    import cupy

    bits = 8 * as_dtype(tensor.dtype).itemsize
    match kind_of(tensor):
        case "torch":
            tensor = cupy.from_dlpack(_torch_bits(tensor))
        case "jax":
            tensor = cupy.from_dlpack(tensor if bits > 16 else tensor.view(f"int{bits}"))
        case "paddle":
            tensor = cupy.from_dlpack(tensor.detach().view(f"int{bits}"))
    return tensor.view(f"uint{bits}")


def _from_python(value: Any) -> np.ndarray:
    if isinstance(value, list | tuple) and value and kind_of(value[0]) != "numpy":
        value = list(map(to_numpy, value))  # NumPy itself fails on bfloat16 or misreads its bits
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise TypeError(f"expected an array, a tensor or numbers, not {value!r:.60}")
    return array


def _torch_bits(tensor: Any) -> Any:
    """torch gives NumPy and DLPack neither bfloat16 nor fp8, but it does give integers."""
    import torch

    plain = tensor.detach().to_dense().resolve_neg()
    return plain.view(getattr(torch, f"int{8 * tensor.element_size()}"))


def _from_torch(tensor: Any) -> np.ndarray:
    dtype = as_dtype(tensor.dtype)
    return _torch_bits(tensor).cpu().numpy().view(dtype)


def _from_cupy(array: Any) -> np.ndarray:
    return array.view(f"u{array.itemsize}").get(order="A").view(array.dtype)


def _from_paddle(tensor: Any) -> np.ndarray:
    # .numpy() gives bfloat16 and fp8 as integers that hold their bits.
    return tensor.numpy().view(as_dtype(tensor.dtype))


def _strided_memory(array: np.ndarray) -> tuple[np.ndarray, list[int], int]:
    """Writable flat memory as bits, and the strides and offset in elements that give `array`."""
    if array.size == 0 or not array.flags.aligned or min(array.strides, default=0) < 0:
        array = array.copy()
    memory, offset = span_of(as_bits(array)) if array.size else (as_bits(array).ravel(), 0)
    strides = [stride // array.itemsize for stride in array.strides]
    return np.require(memory, requirements="W"), strides, offset


def _to_torch(array: np.ndarray, device: Any) -> Any:
    import torch

    memory, strides, offset = _strided_memory(array)
    flat = torch.from_numpy(memory).to(device)
    return flat.view(getattr(torch, array.dtype.name)).as_strided(array.shape, strides, offset)


def _to_cupy(array: np.ndarray, device: Any) -> Any:
    import cupy

    memory, strides, offset = _strided_memory(array)
    with device or cupy.cuda.Device():
        start = cupy.asarray(memory).data + offset * array.itemsize
        return cupy.ndarray(array.shape, array.dtype, start, [s * array.itemsize for s in strides])


def _to_jax(array: np.ndarray, device: Any) -> Any:
    import jax

    with jax.enable_x64(True):  # or float64 and int64 would be cut to 32 bits
        return jax.device_put(array, device)


def _to_paddle(array: np.ndarray, place: Any) -> Any:
    import paddle

    memory, strides, offset = _strided_memory(array)
    flat = paddle.to_tensor(memory.view(f"i{array.itemsize}"), place=place).view(array.dtype.name)
    return paddle.as_strided(flat, array.shape, strides, offset * array.itemsize)


_READERS: dict[str, Callable[[Any], np.ndarray]] = {
    "numpy": _from_python,
    "cupy": _from_cupy,
    "torch": _from_torch,
    "jax": np.asarray,
    "paddle": _from_paddle,
}
_WRITERS: dict[str, Callable[[np.ndarray, Any], Any]] = {
    "numpy": lambda array, _: array,
    "cupy": _to_cupy,
    "torch": _to_torch,
    "jax": _to_jax,
    "paddle": _to_paddle,
}
