"""Runs cases for the hunt, each at most once, and remembers how they failed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lpexplore.analysis.trace import FormulaError
from lpexplore.analysis.verdict import float32_could_overflow, verdict_of
from lpexplore.runtime import KernelFault
from lpexplore.study import cases
from lpexplore.study.op import Op
from lpexplore.study.point import Point
from lpexplore.study.shapes import sized

Case = dict[str, Any]

WRONG_VALUES = "wrong values"
_MOST_ELEMENTS = 1 << 17


@dataclass
class Failure:
    op: Op
    case: Case
    outcome: cases.Outcome

    @property
    def kind(self) -> str:
        """What tells two failures apart without the cost of a diagnosis."""
        error = self.outcome.error
        if error is None:
            return WRONG_VALUES
        return error.kind if isinstance(error, KernelFault) else type(error).__name__

    @cached_property
    def point(self) -> Point:
        return cases.judge(self.op, cases.draw(self.op, self.case), self.case, self.outcome)


class Trials:
    """`pinned` axes keep their values whatever a case asks for."""

    def __init__(self, op: Op, base: Case, pinned: Mapping[str, Any]) -> None:
        self.op, self.base, self.pinned = op, base, pinned
        self.dimensions = [name for name in op.sizes if name not in pinned]
        self.judged = 0
        self.refusal: Exception | None = None
        self._seen: dict[str, Failure | None] = {}
        # Room to vary the free dimensions, however large the pinned and literal ones are.
        least = self.elements(dict.fromkeys(self.dimensions, 1))
        self._most_elements = max(_MOST_ELEMENTS, 8 * least)

    def complete(self, changes: Mapping[str, Any]) -> Case:
        return {**self.base, **changes, **self.pinned}

    def elements(self, changes: Mapping[str, Any]) -> int:
        case = self.complete(changes)
        return max(math.prod(sized(shape, case)) for shape in self.op.input_shapes)

    def affordable(self, changes: Mapping[str, Any]) -> bool:
        return self.elements(changes) <= self._most_elements

    def failure(self, changes: Mapping[str, Any]) -> Failure | None:
        case = self.complete(changes)
        key = repr(sorted(case.items()))
        if key not in self._seen:
            self._seen[key] = self._try(case)
        return self._seen[key]

    def failures(self, kind: str) -> Iterator[Failure]:
        return (each for each in self._seen.values() if each and each.kind == kind)

    def _try(self, case: Case) -> Failure | None:
        try:
            values = cases.draw(self.op, case)
        except Exception as error:  # a generator with nothing to give at these sizes
            self.refusal = error
            return None
        outcome = cases.execute(self.op, values, case)
        formula = self.op.formula_with(case)
        try:
            failed = outcome.error is not None or any(
                verdict_of(result, formula, *values, contract=case["contract"]) == "failed"
                for result in outcome.results
            )
        except Exception as error:
            if not self._defined(values, case):
                return None
            if isinstance(error, FormulaError) or not cases.is_misfit(
                self.op, values, case, outcome
            ):
                raise
            outcome, failed = cases.Outcome([], outcome.launches, error.with_traceback(None)), True
        if failed and not self._defined(values, case):
            return None
        self.judged += 1
        if not failed or float32_could_overflow(formula, *values):
            return None
        return Failure(self.op, case, outcome)

    def _defined(self, values: cases.Arrays, case: Case) -> bool:
        """Inputs that the formula itself refuses say nothing about the operator."""
        try:
            cases.result_shapes(self.op, values, case)
        except Exception as error:
            self.refusal = error
            return False
        return True
