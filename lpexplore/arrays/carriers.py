"""Arrays that may carry the bits of a float format that their container could not name.

np.save writes bfloat16 and fp8 as void, Paddle's .numpy() gives bfloat16 as uint16, and torch
users view it as int16. Nothing tells which format such an array holds, so nothing here guesses.
"""

import numpy as np

from lpexplore.formats import FORMATS


def is_void(dtype: np.dtype) -> bool:
    return dtype.type is np.void and dtype.names is None and dtype.subdtype is None


def may_carry_floats(dtype: np.dtype) -> bool:
    """int32 and the 64-bit integers are taken at their word: they are what indices come in."""
    is_narrow_integer = dtype.kind in "iu" and dtype.itemsize <= 2
    return is_void(dtype) or is_narrow_integer or (dtype.kind, dtype.itemsize) == ("u", 4)


def can_be_read_as(stored: np.dtype, dtype: np.dtype | None) -> bool:
    """Whether `stored` is void or an integer with the width of `dtype`."""
    same_width = dtype is not None and stored.itemsize == dtype.itemsize
    return same_width and (is_void(stored) or stored.kind in "iu")


def resolve_dtype(stored: np.dtype, dtype: np.dtype | None, what: str) -> np.dtype:
    """What an array of dtype `stored` holds, given the `dtype` that the user named, if any."""
    if dtype is not None and can_be_read_as(stored, dtype):
        return dtype if stored.isnative else dtype.newbyteorder()
    if may_carry_floats(stored):
        raise ValueError(ask_for_dtype(stored, dtype, what))
    return stored


def ask_for_dtype(stored: np.dtype, dtype: np.dtype | None, what: str) -> str:
    formats = [name for name, number in FORMATS.items() if number.bits == 8 * stored.itemsize]
    label = f"{stored.itemsize}-byte void" if is_void(stored) else stored.name
    choices = ", ".join(formats if is_void(stored) else [*formats, stored.name])
    if dtype is not None:
        problem = f"cannot be read as {dtype.name}"
    else:
        problem = "may be the bits of floating-point numbers"
    advice = f"pass dtype (--dtype) as one of {choices}" if choices else "no dtype has that size"
    return f"{what} holds {label} data, which {problem}: {advice}"
