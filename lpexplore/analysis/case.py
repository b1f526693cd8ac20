"""One output of a traced formula, with the formats that it is judged in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpexplore.analysis.budget import Ball, Precision, evaluate
from lpexplore.analysis.budget.acceptance import outside
from lpexplore.analysis.graph import Node
from lpexplore.formats import Format


@dataclass(frozen=True)
class Case:
    root: Node
    result: Format | None  # None for a bool or integer result
    precision: Precision
    actual: np.ndarray  # float64

    @cached_property
    def ball(self) -> Ball:
        return evaluate(self.root, self.precision)

    @cached_property
    def expected(self) -> np.ndarray:
        return np.broadcast_to(self.ball.value, self.root.shape)

    @cached_property
    def failed(self) -> np.ndarray:
        return np.asarray(outside(self.actual, self.ball, self.result))

    @cached_property
    def loosest(self) -> "Case":
        return self.under("narrow")

    def under(self, contract: str) -> "Case":
        precision = replace(self.precision, contract=contract)
        return self if precision == self.precision else replace(self, precision=precision)

    def ulp(self, values: np.ndarray) -> np.ndarray:
        return self.result.spacing(values) if self.result else np.ones(np.shape(values))
