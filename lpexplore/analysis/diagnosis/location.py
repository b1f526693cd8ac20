"""Where in a tensor the failures sit, and whether that can be chance."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from lpexplore.display import counted

_VECTOR_WIDTHS = [1 << power for power in range(1, 11)]
_MOST_LISTED = 3
_WORTH_MENTIONING_BITS = 2.0
_BEYOND_CHANCE_BITS = 10.0


@dataclass(frozen=True)
class Pattern:
    text: str
    region: np.ndarray  # broadcasts to the tensor's shape, and holds every failure
    bits: float  # how surprising it is that the failures all fall there
    independent_bits: float  # the same, counting elements that share one sum once

    @property
    def is_beyond_chance(self) -> bool:
        return self.independent_bits >= _BEYOND_CHANCE_BITS


def find_pattern(failed: np.ndarray, shared_axes: Collection[int]) -> Pattern | None:
    """The most surprising region that holds all the failures.

    Along `shared_axes`, each index has one sum in common, so its elements fail together.
    """
    count = int(failed.sum())
    patterns = []
    for axis in range(failed.ndim if failed.ndim > 1 else 0):
        hit = np.asarray(failed.any(axis=tuple(a for a in range(failed.ndim) if a != axis)))
        along = [-1 if a == axis else 1 for a in range(failed.ndim)]
        independent = int(hit.sum()) if axis in shared_axes else count
        for text, region, cost in _regions(hit, _noun(axis, failed.ndim)):
            patterns.append(_pattern(text, region.reshape(along), cost, count, independent))
    for text, region, cost in _regions(failed.ravel(), "element"):
        whole_rows = bool(shared_axes) and "modulo" not in text
        independent = math.ceil(count / failed.shape[-1]) if whole_rows else count
        patterns.append(
            _pattern(
                text,
                region.reshape(failed.shape),
                cost + 0.1 * (failed.ndim > 1),
                count,
                independent,
            )
        )
    best = max(patterns, key=lambda pattern: pattern.bits, default=None)
    return best if best and best.bits >= _WORTH_MENTIONING_BITS else None


def describe(failed: np.ndarray, pattern: Pattern | None) -> str:
    count = int(failed.sum())
    if failed.size == 1:
        return ""
    if count == failed.size:
        return "Every element."
    first = tuple(int(i) for i in np.unravel_index(np.argmax(failed), failed.shape))
    index = first[0] if failed.ndim == 1 else first
    if pattern:
        return f"Only in {pattern.text}; the first failure is at index {index}."
    if count == 1:
        return f"Only at index {index}."
    return f"Scattered over {100 * count / failed.size:.3g}% of the tensor, from index {index} on."


def _pattern(text: str, region: np.ndarray, cost: float, count: int, independent: int) -> Pattern:
    each = -math.log2(region.mean())
    return Pattern(text, region, count * each - cost, independent * each - cost)


def _noun(axis: int, ndim: int) -> str:
    return "column" if axis == ndim - 1 else "row" if axis == ndim - 2 else f"axis-{axis} slice"


def _regions(hit: np.ndarray, noun: str) -> Iterator[tuple[str, np.ndarray, float]]:
    """Regions along one axis that cover `hit`, each with the bits that it takes to name it."""
    size, where = len(hit), np.flatnonzero(hit)
    first, last = int(where[0]), int(where[-1])
    position = np.arange(size)
    if first > 0:
        tail = size - first
        text = f"the last {noun} ({first})" if tail == 1 else f"the last {counted(tail, noun)}"
        yield f"the tail: {text}", position >= first, math.log2(tail)
    if last < size - 1:
        text = f"{noun} 0" if last == 0 else f"the first {counted(last + 1, noun)}"
        yield text, position <= last, math.log2(last + 1) + 1
    if len(where) <= _MOST_LISTED:
        text = f"{noun}{'s' * (len(where) > 1)} {', '.join(map(str, where))}"
        yield text, hit, len(where) * math.log2(size)
    else:
        span = (position >= first) & (position <= last)
        yield f"{noun}s {first} to {last}", span, 2 * math.log2(size)
    for width in (width for width in _VECTOR_WIDTHS if 2 * width <= size):
        residues = np.flatnonzero(np.bincount(where % width, minlength=width))
        if len(residues) <= min(_MOST_LISTED, width // 2):
            text = f"{noun}s at {' or '.join(map(str, residues))} modulo {width}"
            cost = len(residues) * math.log2(width) + 3
            yield text, np.isin(position % width, residues), cost
