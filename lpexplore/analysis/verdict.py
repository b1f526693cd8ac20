"""`check` and `assert_accurate`: is the result inside the budget, and if not, why?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from lpexplore.analysis.budget import CONTRACTS, Ball, Evaluation, Precision, evaluate
from lpexplore.analysis.budget.acceptance import allowed_error, outside
from lpexplore.analysis.budget.tiles import Box, boxes, flat_offset
from lpexplore.analysis.case import Case
from lpexplore.analysis.diagnosis import diagnose
from lpexplore.analysis.faults.survey import survey
from lpexplore.analysis.graph import Node
from lpexplore.analysis.report import VERDICTS, Elements, Report
from lpexplore.analysis.tally import Tally
from lpexplore.analysis.trace import Trace, trace
from lpexplore.arrays import to_numpy
from lpexplore.formats import FLOAT32, Format, format_of, is_floating
from lpexplore.limits import require_choice, require_memory
from lpexplore.parallel import cores, map_on_cores
from lpexplore.rounding import widen

Formula = Callable[..., Any]

_BUDGET_PROBES = 64  # elements of each tile that the typical budget is taken from
_DIAGNOSIS_BYTES = 96  # for each element


def check(actual: Any, formula: Formula, *inputs: Any, contract: str = "single") -> Report:
    """Judge `actual` against `formula(*inputs)`: rounding or a bug, and why.

    `formula` is plain NumPy, and `inputs` are the arrays as the implementation received them.
    `contract` is "single" (float32 inside, one rounding), "stepwise" (each step may be rounded
    to the storage type) or "narrow" (sums may be accumulated in it too).
    """
    traced, outputs = _prepared(actual, formula, inputs, contract)
    reports = [_report(output, traced) for output in outputs]
    if not traced.several:
        return reports[0]
    reports = [replace(report, output=position) for position, report in enumerate(reports)]
    return replace(max(reports, key=_severity), outputs=tuple(reports))


def assert_accurate(actual: Any, formula: Formula, *inputs: Any, contract: str = "single") -> None:
    """Raise AssertionError, holding the report's text, unless the verdict is `rounding`."""
    __tracebackhide__ = True
    report = check(actual, formula, *inputs, contract=contract)
    if not report.ok:
        raise AssertionError(str(report))


def verdict_of(actual: Any, formula: Formula, *inputs: Any, contract: str = "single") -> str:
    """ "rounding", "inconclusive" or "failed", with no diagnosis: for searches."""
    scans = [_scan(output) for output in _prepared(actual, formula, inputs, contract)[1]]
    if any(scan.failures for scan in scans):
        return "failed"
    return "inconclusive" if any(scan.is_inconclusive for scan in scans) else "rounding"


def expected(formula: Formula, *inputs: Any) -> Any:
    """The formula's value in float64."""
    traced = trace(formula, inputs)
    values = tuple(np.asarray(evaluate(root, None).value) for root in traced.outputs)
    return values if traced.several else values[0]


def float32_could_overflow(formula: Formula, *inputs: Any) -> bool:
    """Whether a step, or a partial sum in some order, could come near float32's largest number."""
    for root in trace(formula, inputs).outputs:
        ranges = survey(root, partial_sums=True)
        if any(met.largest > FLOAT32.max / 2 for n, met in ranges.items() if n.op != "input"):
            return True
    return False


@dataclass(frozen=True)
class _Output:
    root: Node
    actual: np.ndarray
    result: Format | None
    precision: Precision

    def widened(self, box: Any = ...) -> np.ndarray:
        part = np.asarray(self.actual[box])
        return np.asarray(widen(part)) if self.result else part.astype(np.float64)

    def case(self) -> Case:
        require_memory(
            _DIAGNOSIS_BYTES * self.root.size, "looking at the result element by element"
        )
        return Case(self.root, self.result, self.precision, self.widened())


@dataclass
class _Scan:
    """What one pass over an output finds."""

    tally: Tally
    failures: int = 0
    unbounded: int = 0
    rejects_zeros: bool = False
    has_nonzeros: bool = False
    budgets: list[np.ndarray] = field(default_factory=list)

    @property
    def is_inconclusive(self) -> bool:
        return self.has_nonzeros and not self.rejects_zeros

    def add(self, output: _Output, box: Box, ball: Ball) -> None:
        actual, result = output.widened(box), output.result
        if result is None and not output.root.is_bool and np.any(ball.value % 1 > 0):
            raise _not_floats(output.actual)
        offset = flat_offset(box, output.root.shape)
        self.tally.add(np.asarray(output.actual[box]), np.asarray(ball.value), offset)
        self.failures += int(np.count_nonzero(outside(actual, ball, result)))
        if ball.radius is not None:
            self.unbounded += int(np.count_nonzero(ball.radii == np.inf))
        step = max(1, actual.size // _BUDGET_PROBES)
        probe = ball.moved(lambda array: np.asarray(array).flat[::step])
        self.budgets.append(probe.radii / (result.spacing(probe.value) if result else 1.0))
        if not self.rejects_zeros:
            self._try_zeros(probe, result)
        if not self.rejects_zeros:
            self._try_zeros(ball, result)

    def _try_zeros(self, ball: Ball, result: Format | None) -> None:
        largest_zero = result.min_subnormal / 2 if result else 0.0
        undecided = ball.spread == np.inf
        self.rejects_zeros = not np.all((ball.magnitude - ball.spread <= largest_zero) | undecided)
        self.has_nonzeros = self.has_nonzeros or not np.all(ball.magnitude <= largest_zero)

    def merged(self, other: "_Scan") -> "_Scan":
        return _Scan(
            self.tally.merge(other.tally),
            self.failures + other.failures,
            self.unbounded + other.unbounded,
            self.rejects_zeros or other.rejects_zeros,
            self.has_nonzeros or other.has_nonzeros,
            self.budgets + other.budgets,
        )


def _scan(output: _Output) -> _Scan:
    root = output.root
    evaluation = Evaluation(root, output.precision)
    tiles = list(boxes(root.shape)) if root.size else []

    def scan_share(share: Sequence[Box]) -> _Scan:
        scan = _Scan(Tally(output.actual.dtype, root.shape))
        with np.errstate(all="ignore"):
            for box in share:
                scan.add(output, box, evaluation.read(root, box))
        return scan

    workers = min(cores(), len(tiles)) if len(tiles) > 1 else 1
    return reduce(
        _Scan.merged, map_on_cores(scan_share, [tiles[i::workers] for i in range(workers)])
    )


def _report(output: _Output, traced: Trace) -> Report:
    scan = _scan(output)
    budgets = np.sort(np.concatenate(scan.budgets or [np.zeros(1)]))
    report = Report(
        verdict="inconclusive" if scan.is_inconclusive else "rounding",
        contract=output.precision.contract,
        errors=scan.tally.errors(),
        failures=scan.failures,
        unbounded=scan.unbounded,
        budget_ulp=float(budgets[len(budgets) // 2]) + (0.5 if output.result else 0.0),
        _elements=partial(_elements, output, traced),
    )
    if not scan.failures:
        return report
    diagnosis = diagnose(output.case())
    return replace(report, **vars(diagnosis))


def _elements(output: _Output, traced: Trace) -> Elements:
    case = output.case()
    allowed = np.asarray(allowed_error(case.ball, case.result))
    return Elements(output.actual, case.expected, allowed, case.failed, traced.named_inputs)


def _severity(report: Report) -> tuple[int, float]:
    return VERDICTS.index(report.verdict), report.errors.max_ulp if report.errors else 0.0


def _prepared(
    actual: Any, formula: Formula, inputs: Sequence[Any], contract: str
) -> tuple[Trace, list[_Output]]:
    require_choice("contract", contract, CONTRACTS)
    traced = trace(formula, inputs)
    several = isinstance(actual, tuple) or (traced.several and isinstance(actual, list))
    results = list(actual) if several else [actual]
    if len(results) != len(traced.outputs):
        raise ValueError(
            f"the formula gives {len(traced.outputs)} output(s), and actual holds {len(results)}; "
            "several outputs go in a tuple"
        )
    outputs = []
    for root, array in zip(traced.outputs, map(to_numpy, results), strict=True):
        if array.shape != root.shape:
            raise ValueError(f"actual has shape {array.shape}, and the formula gives {root.shape}")
        result = format_of(array.dtype) if is_floating(array.dtype) else None
        if result is None and (array.dtype.kind not in "biu" or array.dtype == np.uint16):
            raise _not_floats(array)
        precision = Precision.of(contract, result, traced.input_formats)
        outputs.append(_Output(root, array, result, precision))
    return traced, outputs


def _not_floats(array: np.ndarray) -> ValueError:
    return ValueError(
        f"actual has dtype {array.dtype}, and the formula gives fractions; if it holds the bits of "
        "floats, view it with their dtype, as in actual.view(ml_dtypes.bfloat16)"
    )
