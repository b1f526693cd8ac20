"""Evaluate a graph for its float64 value and the error that a precision contract allows."""

from lpexplore.analysis.budget.ball import CONTRACTS, Ball, Precision
from lpexplore.analysis.budget.evaluation import Evaluation, evaluate

__all__ = ["CONTRACTS", "Ball", "Evaluation", "Precision", "evaluate"]
