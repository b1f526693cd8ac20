"""The shape of a launch, held to a GPU's limits on both back ends."""

import operator
from typing import Any, NamedTuple

from lpexplore.runtime.exceptions import Index

_MAX_GRID = (2**31 - 1, 65535, 65535)
_MAX_BLOCK = (1024, 1024, 64)
_MAX_THREADS = 1024
_MAX_SHARED_BYTES = 227 << 10  # an H100's


class Geometry(NamedTuple):
    grid: Index
    block: Index
    shared_bytes: int


def checked_geometry(grid: Any, block: Any, shared_mem: Any) -> Geometry:
    x, y, z = threads = _dimensions("block", block, _MAX_BLOCK)
    if x * y * z > _MAX_THREADS:
        raise ValueError(f"block {block} has {x * y * z} threads; the limit is {_MAX_THREADS}")
    if not hasattr(shared_mem, "__index__"):
        raise TypeError(f"shared_mem must be a whole number of bytes, not {shared_mem!r}")
    if not 0 <= shared_mem <= _MAX_SHARED_BYTES:
        raise ValueError(f"shared_mem is {shared_mem} bytes; it must be 0 to {_MAX_SHARED_BYTES}")
    return Geometry(_dimensions("grid", grid, _MAX_GRID), threads, int(shared_mem))


def _dimensions(what: str, given: Any, limits: Index) -> Index:
    sizes = given if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{what} must have 1 to 3 dimensions, not {given!r}")
    try:
        x, y, z = map(operator.index, (*sizes, 1, 1)[:3])
    except TypeError:
        raise TypeError(f"{what} must be a tuple of integers, not {given!r}") from None
    if not (0 < x <= limits[0] and 0 < y <= limits[1] and 0 < z <= limits[2]):
        raise ValueError(f"{what} {given} must lie between (1, 1, 1) and {limits}")
    return x, y, z
