"""Operators, the inputs to try them on, and the tools that try them: `sweep` and `hunt`."""

from lpexplore.study.axes import Axis
from lpexplore.study.hunting import hunt
from lpexplore.study.inputs import Input, indices
from lpexplore.study.op import Op
from lpexplore.study.plan import Plan
from lpexplore.study.point import Point
from lpexplore.study.results import Sweep
from lpexplore.study.sweeps import sweep

__all__ = ["Axis", "Input", "Op", "Plan", "Point", "Sweep", "hunt", "indices", "sweep"]
