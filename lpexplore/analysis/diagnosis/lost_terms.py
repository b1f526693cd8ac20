"""Finding which terms a sum has lost, from a few wrong elements of the result."""

from collections.abc import Iterator

import numpy as np

from lpexplore.analysis import graph, sample
from lpexplore.analysis.budget import evaluate
from lpexplore.analysis.budget.elementwise import RULES
from lpexplore.analysis.case import Case
from lpexplore.analysis.graph import Node

_WITNESSES = 6


def lost_terms(case: Case, loop: Node) -> Iterator[slice]:
    """The tail, the head and the single term whose loss best explains the witnesses."""
    if loop.op not in ("sum", "matmul"):
        return
    wrong = np.argwhere(case.failed & np.isfinite(case.actual))
    misfit = None
    for index in wrong[:: max(1, len(wrong) // _WITNESSES)][:_WITNESSES]:
        element = sample.restrict(case.root, [np.array([i]) for i in index])
        outcomes = _outcomes(element, loop)
        if outcomes is None:
            return
        actual = case.actual[tuple(index)]
        distance = np.square((outcomes - actual) / case.ulp(actual))
        misfit = distance if misfit is None else misfit + distance
    if misfit is not None:
        tail, head, single = np.argmin(np.nan_to_num(misfit, nan=np.inf), axis=1).tolist()
        yield from (slice(tail, None), slice(0, head + 1), slice(single, single + 1))


def _outcomes(element: Node, loop: Node) -> np.ndarray | None:
    """One element of the result for every possible loss: (tail, head or single, position).

    None unless the sum is a single number that reaches the element through elementwise steps.
    """
    nodes = graph.walk(element)
    twins = [node for node in nodes if (node.call, node.op) == (loop.call, loop.op)]
    if not twins or twins[-1].size != 1:
        return None
    total = twins[-1]
    explicit = graph.matmul_as_sum(*total.args) if total.op == "matmul" else total
    terms = np.ravel(evaluate(explicit.args[0], None).value)
    running = np.cumsum(terms)
    varying = {total: np.stack([running - terms, running[-1] - running, running[-1] - terms])}
    for node in nodes:
        if not any(arg in varying for arg in node.args):
            continue
        if node.size != 1 or node.op not in {*RULES, "reshape", "transpose"}:
            return None
        args = [
            varying[a] if a in varying else np.ravel(evaluate(a, None).value) for a in node.args
        ]
        varying[node] = RULES[node.op].value(*args) if node.op in RULES else args[0]
    return varying.get(element)
