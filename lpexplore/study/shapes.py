"""Shapes with named dimensions, written as in "(m,n),(n),()"."""

import re
from collections.abc import Mapping
from typing import Any

Shape = tuple[str | int, ...]

_GROUP = r"\(([^()]*)\)"
_GROUPS = rf"\s*{_GROUP}(\s*,\s*{_GROUP})*[\s,]*"
_EXAMPLE = 'one bracket for each input, holding names or sizes, as in "(m,n),(n,3),()"'


def parse_shapes(text: str) -> tuple[Shape, ...]:
    # The formula decides the result's shape, so what follows NumPy's "->" adds nothing.
    inputs = text.partition("->")[0] if isinstance(text, str) else ""
    if not re.fullmatch(_GROUPS, inputs):
        raise ValueError(f"cannot read shapes {text!r}: write {_EXAMPLE}")
    return tuple(_parse_shape(group) for group in re.findall(_GROUP, inputs))


def _parse_shape(group: str) -> Shape:
    listed = group.strip().removesuffix(",")
    words = [word.strip() for word in listed.split(",")] if listed else []
    for word in words:
        if not (word.isdecimal() or word.isidentifier()):
            raise ValueError(f"cannot read {word!r} in shapes: write {_EXAMPLE}")
    return tuple(int(word) if word.isdecimal() else word for word in words)


def dimensions_of(shapes: tuple[Shape, ...]) -> list[str]:
    """The named dimensions, in order of first appearance."""
    return list(dict.fromkeys(d for shape in shapes for d in shape if isinstance(d, str)))


def sized(shape: Shape, sizes: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(sizes[d] if isinstance(d, str) else d for d in shape)


def default_size(dimension: str, shapes: tuple[Shape, ...]) -> int:
    """A size that keeps every input at a few thousand elements."""
    rank = max(sum(isinstance(d, str) for d in shape) for shape in shapes if dimension in shape)
    return min(1024, round(4096 ** (1 / rank)))
