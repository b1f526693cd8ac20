"""Measurements that `plot` can draw and `record` can store, whatever experiment made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Curves:
    """Named series over one axis. `guides` are reference lines, such as a budget."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[Any]
    series: Mapping[str, Sequence[float]]
    guides: Mapping[str, Sequence[float]] = field(default_factory=dict)
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Grid:
    """A number or a category for each pair of two axes: `cells[row][column]`."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[Any]
    y: Sequence[Any]
    cells: Sequence[Sequence[float | str | None]]
    cell_label: str = ""
    alarming: Sequence[str] = ()  # the categories to draw as failures
