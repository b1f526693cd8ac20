"""Naming the step of the formula where things go wrong, in the user's own terms."""

import numpy as np

from lpexplore.analysis import graph
from lpexplore.analysis.budget import evaluate
from lpexplore.analysis.case import Case
from lpexplore.analysis.faults import planting
from lpexplore.analysis.faults.survey import Range
from lpexplore.analysis.graph import Node
from lpexplore.formats import FLOAT32

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "product": "*", "divide": "/"}
_INFIX |= {"power": "**", "matmul": "@", "less": "<", "greater": ">", "not_equal": "!="}
_UNSEEN = graph.MOVES | {"terms", "number", "sure_if_alone"}
_MOST_STEPS_TRIED = 24


def expression(node: Node, depth: int = 3, nested: bool = False) -> str:
    while node.op in _UNSEEN:
        node = node.args[0]
    if node.op == "input":
        return node.name
    if node.op == "constant":
        return "constant" if node.scalar is None else f"{node.scalar:g}"
    if depth == 0:
        return "…"
    args = [expression(arg, depth - 1, node.op in _INFIX) for arg in node.args]
    if node.op not in _INFIX:
        return f"{node.op}({', '.join(args)})"
    text = f" {_INFIX[node.op]} ".join(args)
    return f"({text})" if nested else text


def named(node: Node) -> str:
    """The expression, and where the formula has it."""
    if node.call is None:
        return f"`{expression(node)}`"
    inside = "" if node.ends_call else f" inside {node.call.name}"
    line = f" (line {node.call.line})" if node.call.line else ""
    return f"`{expression(node)}`{inside}{line}"


def describe(case: Case, ranges: dict[Node, Range], cause: str, step: Node | None) -> str:
    if cause in ("truncation", "unwritten") or (
        cause in ("saturation", "flush-to-zero") and not step
    ):
        return "The final store."
    if step is not None and cause in ("intermediate-overflow", "saturation"):
        return f"{named(step)} is the first to overflow: it reaches {ranges[step].largest:.3g}."
    if step is not None and cause == "flush-to-zero":
        return f"{named(step)} is the first to underflow: it falls to {ranges[step].smallest:.3g}."
    if step is not None and cause != "stepwise-rounding":
        return f"{named(step)}."
    return _most_fragile(case, ranges, step)


def _most_fragile(case: Case, ranges: dict[Node, Range], known: Node | None) -> str:
    storage, steps = case.precision.storage, planting.intermediates(case.root)
    overflowing = [step for step in steps if ranges[step].overflows(storage)]
    if overflowing and not np.isfinite(case.actual[case.failed]).all():
        return f"{named(overflowing[0])} is the first to overflow {storage.name}."
    steps = [known] if known else (steps + planting.constants(case.root))[:_MOST_STEPS_TRIED]

    def harm(step: Node) -> float:
        value = evaluate(planting.after(case.root, [step], planting.rounded(storage)), None).value
        error = (np.abs(value - case.expected) / case.ulp(case.expected))[case.failed]
        return float(np.log1p(np.nan_to_num(error, nan=1e9, posinf=1e9)).sum())

    harms = {step: harm(step) for step in steps}
    worst = max(harms, key=harms.__getitem__, default=None)
    if worst is None or harms[worst] == 0 or storage == FLOAT32:
        return ""
    largest = ranges[worst].largest if worst in ranges else abs(worst.scalar or 1)
    underflows = "underflows, and " if largest < 64 * storage.min_normal else ""
    return f"{named(worst)} {underflows}adds the most error when it is rounded to {storage.name}."
