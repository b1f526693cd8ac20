"""How an array lies in memory."""

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

_ALLOCATION_ALIGNMENT = 256  # of a GPU's allocations, in bytes


def as_bits(array: np.ndarray) -> np.ndarray:
    """A view as unsigned integers, which every framework takes and NumPy copies fastest."""
    return array.view(f"{array.dtype.byteorder}u{array.itemsize}")


def span_of(array: np.ndarray) -> tuple[np.ndarray, int]:
    """The flat memory under a view with no negative strides, and the view's offset into it.

    It starts as far before the view as keeps the view's misalignment within its allocation.
    """
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    low, high = byte_bounds(array)
    step = array.itemsize
    lead = (low - byte_bounds(owner)[0]) % _ALLOCATION_ALIGNMENT // step
    start = as_strided(array, (lead + 1,), (-step,))[lead:]
    return as_strided(start, (lead + (high - low) // step,), (step,)), lead
