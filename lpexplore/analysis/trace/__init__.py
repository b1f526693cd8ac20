"""Run a NumPy formula once on stand-ins for its inputs, and keep the graph of what it did."""

from lpexplore.analysis.trace.errors import FormulaError
from lpexplore.analysis.trace.formula import Trace, trace

__all__ = ["FormulaError", "Trace", "trace"]
