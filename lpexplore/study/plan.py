"""The points that a sweep is to run, checked before any of them is."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

from lpexplore.limits import require_memory
from lpexplore.study import cases
from lpexplore.study.axes import Axis, axis_named
from lpexplore.study.fingerprint import fingerprint
from lpexplore.study.op import Op, require_op
from lpexplore.study.point import Point
from lpexplore.study.results import Sweep

_BYTES_PER_POINT = 4096


class Plan:
    """Iterating runs the points one by one, so a caller can stop whenever it likes."""

    def __init__(self, op: Op, axes: Mapping[str, Any]) -> None:
        require_op(op)
        self.op = op
        known = {name: axis_named(name, op.axes()) for name in axes}
        given = {name: _listed(known[name], value) for name, value in axes.items()}
        self._count = math.prod(map(len, given.values()))
        require_memory(self._count * _BYTES_PER_POINT, f"a sweep of {self._count:,} points")
        self.axes = {name: tuple(map(known[name].valid, given[name])) for name in axes}
        largest = {name: max(values) for name, values in self.axes.items() if name in op.sizes}
        self._defaults = op.point_params(largest)  # refuses the sweep if that point cannot fit

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Point]:
        for params in self.params():
            yield replace(cases.run(self.op, params).detached(), op=self.op)

    def params(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self.axes.values()):
            yield self._defaults | dict(zip(self.axes, values, strict=True))

    def result(self, points: Mapping[int, Point]) -> Sweep:
        """The sweep that holds these of its points, given by their place in the plan."""
        in_order = {
            index: replace(points[index], params=params, op=self.op)
            for index, params in enumerate(self.params())
            if index in points
        }
        return Sweep(self.op.name, self.axes, in_order, fingerprint(self.op))


def _listed(axis: Axis, given: Any) -> Any:
    if not axis.sweeps(given):
        return [given]
    if isinstance(given, set | frozenset):  # whose order changes from run to run
        given = sorted(given, key=lambda value: (len(str(value)), str(value)))
    values = given if isinstance(given, Sized) else list(given)
    if len(values) == 0:
        raise ValueError(f"{axis.name} has no values to sweep")
    return values
