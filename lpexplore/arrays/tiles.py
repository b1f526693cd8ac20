"""Cutting a shape into boxes small enough to stay in the processor's cache."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

Shape = tuple[int, ...]
Box = tuple[slice, ...]

TILE = 1 << 15


def whole(shape: Shape) -> Box:
    return tuple(slice(0, size) for size in shape)


def extent(box: Box) -> Shape:
    return tuple(part.stop - part.start for part in box)


def boxes(shape: Shape, limit: int = TILE) -> Iterator[Box]:
    """Boxes of at most `limit` elements, each one a contiguous run in C order."""
    if math.prod(shape) <= max(limit, 1):
        yield whole(shape)
        return
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= max(limit, 1))
    step = max(limit // math.prod(shape[axis + 1 :]), 1)
    inner = whole(shape[axis + 1 :])
    for outer in itertools.product(*map(range, shape[:axis])):
        lead = tuple(slice(index, index + 1) for index in outer)
        for start in range(0, shape[axis], step):
            yield (*lead, slice(start, min(start + step, shape[axis])), *inner)


def pieces(shape: Shape, limit: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Each box's flat offset, and an index that gives a view even of a 0-d array."""
    return ((flat_offset(box, shape), (*box, ...)) for box in boxes(shape, limit))


def flat_offset(box: Box, shape: Shape) -> int:
    offset = 0
    for part, size in zip(box, shape, strict=True):
        offset = offset * size + part.start
    return offset


def projected(box: Box, shape: Shape) -> Box:
    """The part of an operand of `shape` that broadcasts onto `box`."""
    aligned = zip(box[len(box) - len(shape) :], shape, strict=True)
    return tuple(slice(0, 1) if size == 1 else part for part, size in aligned)
