"""Lays out a launch's arrays for a trip to another process, and takes the results back.

A kernel sees what it would on a GPU: an array is a pointer to its first element, a view keeps
its strides and its misalignment, and arrays that overlap still do.
"""

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lpexplore.arrays import to_numpy

# Every allocator aligns to this, and no access on a GPU needs more. So an address modulo this is
# a view's offset, and does not depend on where the allocation happened to fall.
_WIDEST_ACCESS = 16

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


class Span(NamedTuple):
    """The bytes that an array argument reaches, as addresses."""

    begin: int
    end: int
    first: int  # of its first element; above `begin` if a stride is negative
    position: int
    name: str
    array: Any


class Buffer:
    """Spans that overlap. Their copy starts `lead` bytes after a well-aligned address."""

    __slots__ = ("begin", "end", "lead", "origin", "spans")

    def __init__(self, span: Span) -> None:
        self.begin, self.end, self.spans = span.begin, span.end, [span]
        self.lead = span.begin % _WIDEST_ACCESS
        self.origin = span.begin - self.lead  # the address that offset 0 of the copy stands for

    @property
    def size(self) -> int:
        """Of the copy, `lead` included."""
        return self.end - self.origin

    def copy_to(self, copy: int) -> None:
        ctypes.memmove(copy + self.lead, self.begin, self.end - self.begin)


def stage(names: Sequence[str], arguments: Sequence[Any]) -> list[Buffer]:
    return merge_overlaps(
        _span(position, names[position], argument)
        for position, argument in enumerate(arguments)
        if type(argument) is not bytes
    )


def merge_overlaps(spans: Iterable[Span]) -> list[Buffer]:
    buffers: list[Buffer] = []
    for span in sorted(spans):
        if buffers and span.begin < buffers[-1].end and span.begin < span.end:
            buffers[-1].end = max(buffers[-1].end, span.end)
            buffers[-1].spans.append(span)
        else:
            buffers.append(Buffer(span))
    return buffers


def _span(position: int, name: str, argument: Any) -> Span:
    array = argument if isinstance(argument, np.ndarray) else _on_host(argument)
    begin = first = array.ctypes.data
    if array.flags.forc:
        return Span(begin, begin + array.nbytes, first, position, name, array)
    begin, end = np.lib.array_utils.byte_bounds(array)
    return Span(begin, end, first, position, name, array)


def _on_host(tensor: Any) -> np.ndarray:
    array = to_numpy(tensor)
    if array.size and not np.may_share_memory(array, to_numpy(tensor)):
        array.flags.writeable = False  # a copy: what the kernel wrote there would be lost
    return array


def write_back(kernel: str, buffers: Sequence[Buffer], copies: Sequence[int]) -> None:
    """Update each array whose copy has changed, or none if one of them cannot be written."""
    changes = []
    for buffer, copy in zip(buffers, copies, strict=True):
        for span in buffer.spans:
            change = span.begin, copy + span.begin - buffer.origin, span.end - span.begin
            if not _memcmp(*change):
                continue
            if span.array.flags.writeable:
                changes.append(change)
            elif not any(other.array.flags.writeable for other in buffer.spans):
                raise ValueError(
                    f"kernel {kernel} writes to argument {span.name}, which is read-only or "
                    "cannot be changed in place; pass a writable array"
                )
    for change in changes:
        ctypes.memmove(*change)
