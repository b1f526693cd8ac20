"""How an array lies in memory, and how to walk a large one in pieces."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

_ALLOCATION_ALIGNMENT = 256  # of a GPU's allocations, in bytes


def as_bits(array: np.ndarray) -> np.ndarray:
    """A view as unsigned integers, which every framework takes and NumPy copies fastest."""
    return array.view(f"{array.dtype.byteorder}u{array.itemsize}")


def pieces(shape: tuple[int, ...], limit: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Cut a shape into C-order runs of at most `limit` elements: (flat offset, index) of each."""
    if math.prod(shape) <= limit:
        yield 0, (...,)
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    row = math.prod(shape[axis + 1 :])
    rows = limit // row
    for number, outer in enumerate(np.ndindex(shape[:axis])):
        for start in range(0, shape[axis], rows):
            yield (number * shape[axis] + start) * row, (*outer, slice(start, start + rows))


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
