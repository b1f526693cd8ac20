"""Measurements that `plot` can draw and `record` can store, whatever experiment made them."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

Cell = float | str | None  # None is a gap


@dataclass(frozen=True)
class Curves:
    """Named series over one axis. `guides` are reference lines, such as a budget.

    A word in a series, such as "fault", marks a point that gave no number.
    """

    title: str
    x_label: str
    y_label: str
    x: Sequence[Any]
    series: Mapping[str, Sequence[Cell]]
    guides: Mapping[str, Sequence[Cell]] = field(default_factory=dict)
    log_x: bool = False
    log_y: bool = False

    def __post_init__(self) -> None:
        for name, values in (*self.series.items(), *self.guides.items()):
            _require_length(repr(name), values, "x", self.x)


@dataclass(frozen=True)
class Grid:
    """A number or a category for each pair of two axes: `cells[row][column]`."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[Any]
    y: Sequence[Any]
    cells: Sequence[Sequence[Cell]]
    cell_label: str = ""
    alarming: Sequence[str] = ()  # the categories to draw as failures

    def __post_init__(self) -> None:
        _require_length("cells", self.cells, "y", self.y)
        for row in self.cells:
            _require_length("a row of cells", row, "x", self.x)


def _require_length(what: str, values: Sized, axis_name: str, axis: Sized) -> None:
    if len(values) != len(axis):
        raise ValueError(f"{what} has length {len(values)}, and {axis_name} has {len(axis)}")
