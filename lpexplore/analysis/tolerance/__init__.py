"""`suggest` and `audit`: which tolerance a test should have, and what a given one lets through."""

from collections.abc import Callable, Sequence
from typing import Any

from lpexplore.analysis.budget import CONTRACTS, Precision, evaluate
from lpexplore.analysis.tolerance.fitting import tightest_gradient_limit, tightest_pair
from lpexplore.analysis.tolerance.result import Tolerance
from lpexplore.analysis.tolerance.trials import run_trials
from lpexplore.analysis.trace import trace
from lpexplore.formats import FORMATS, Format, format_of
from lpexplore.limits import require_choice, require_memory

__all__ = ["Tolerance", "audit", "suggest"]

_BYTES_AN_ELEMENT = 96


def suggest(
    formula: Callable[..., Any], *inputs: Any, dtype: Any = None, contract: str = "single"
) -> Tolerance:
    """The tightest round (atol, rtol) that sound kernels pass against the float64 formula.

    It holds for fresh inputs of the same kind and size. `dtype` is the result's, and is needed
    unless the floating inputs agree.
    """
    require_choice("contract", contract, CONTRACTS)
    traced = trace(formula, inputs)
    result = _result_format(dtype, traced.input_formats)
    precision = Precision.of(contract, result, traced.input_formats)
    roots = [root for root in traced.outputs if root.size]
    if not roots:
        raise ValueError("the result is empty, so it says nothing about a tolerance")
    require_memory(_BYTES_AN_ELEMENT * sum(root.size for root in roots), "finding a tolerance")
    balls = [evaluate(root, precision) for root in roots]
    atol, rtol = tightest_pair(balls, result)
    trials, overflows = run_trials(roots, balls, traced.leaves, result, precision)
    limit = tightest_gradient_limit(balls, result)
    return Tolerance(atol, rtol, result.name, contract, trials, (atol, rtol), limit, overflows)


def audit(
    formula: Callable[..., Any],
    *inputs: Any,
    atol: float,
    rtol: float,
    dtype: Any = None,
    contract: str = "single",
) -> Tolerance:
    """What a test with this `atol` and `rtol` rejects, and what it lets through."""
    return suggest(formula, *inputs, dtype=dtype, contract=contract).at(atol, rtol)


def _result_format(dtype: Any, inputs: Sequence[Format]) -> Format:
    if dtype is not None:
        return format_of(dtype)
    if len(set(inputs)) != 1:
        found = " and ".join(dict.fromkeys(f.name for f in inputs)) or "missing"
        raise ValueError(
            f"the floating inputs are {found}, so pass the result's dtype: {', '.join(FORMATS)}"
        )
    return inputs[0]
