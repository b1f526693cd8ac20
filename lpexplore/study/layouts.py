"""The same values laid out in memory in the ways that break kernels."""

import numpy as np

LAYOUTS = ("contiguous", "transposed", "strided", "offset")


def poisoned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array with every bit set: NaN in each floating format, -1 as an id."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0xFF)
    return array


def laid_out(values: np.ndarray, layout: str) -> np.ndarray:
    """A copy of `values`. The memory that a view skips is poisoned, so that reading it shows."""
    if layout == "contiguous" or values.ndim == 0:
        return values.copy()
    if layout == "transposed":
        return values.copy(order="F")
    if layout == "strided":
        view = poisoned((*values.shape, 2), values.dtype)[..., 0]
    else:
        view = poisoned((1 + values.size,), values.dtype)[1:].reshape(values.shape)
    view[...] = values
    return view


def layout_of(input_name: str, setting: str) -> str:
    """A setting is a layout for every input, "strided", or for one alone, "strided y"."""
    layout, _, only = setting.partition(" ")
    return layout if only in ("", input_name) else "contiguous"
