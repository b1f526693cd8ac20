"""What changed between two runs of one check, and whether by more than noise."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from lpexplore.analysis.report import VERDICTS
from lpexplore.report.cases import Case

Stored = dict[str, Any]


class Trend(IntEnum):
    """Most important first."""

    WORSE = 0
    REMOVED = 1
    BETTER = 2
    CHANGED = 3
    ADDED = 4


class Change(NamedTuple):
    trend: Trend
    text: str


class _Noise(NamedTuple):
    """A figure is worse once it exceeds factor × max(its old value, floor)."""

    label: str
    floor: float  # what correct rounding may give; below it, nothing counts
    factor: float
    is_mean: bool


_FIGURES = {
    "max_ulp": _Noise("max", floor=0.5, factor=2.0, is_mean=False),
    "mean_ulp": _Noise("mean", floor=0.25, factor=1.2, is_mean=True),
    "bias_ulp": _Noise("bias", floor=0.1, factor=1.2, is_mean=True),
}
_ORDER_FACTOR = 3.0  # how much further figures move with the order of atomics
_TOLERANCE_FACTOR = 2.0


def case_changes(old: Case, new: Case, order_dependent: bool) -> list[Change]:
    order_dependent = order_dependent or old.order_dependent or new.order_dependent
    if "tolerance" in (old.kind, new.kind):
        if old.kind != new.kind:
            return [Change(Trend.CHANGED, f"{old.kind} → {new.kind}")]
        return list(_tolerance_changes(old.result, new.result))
    changes: list[Change] = []
    if old.verdict and new.verdict and old.label != new.label:
        trend = _verdict_trend(old.result, new.result, order_dependent)
        changes.append(Change(trend, f"{old.label} → {new.label}"))
    before, after = _errors_by_output(old.result), _errors_by_output(new.result)
    for position, pair in enumerate(zip(before, after, strict=False)):
        prefix = f"output {position} " if len(after) > 1 else ""
        changes += [Change(t, prefix + text) for t, text in _error_changes(*pair, order_dependent)]
    return changes


def _direction(worse: bool) -> Trend:
    return Trend.WORSE if worse else Trend.BETTER


def _verdict_trend(old: Stored, new: Stored, order_dependent: bool) -> Trend:
    before, after = _severity(old), _severity(new)
    # Which failing verdict a racing sum earns can vary from run to run; a fault cannot.
    racing = order_dependent and all(not r["ok"] and r["errors"] for r in (old, new))
    return Trend.CHANGED if racing or before == after else _direction(after > before)


def _severity(report: Stored) -> tuple[int, bool]:
    """A fault or an exception, which leaves no errors to measure, is the worst kind of bug."""
    return VERDICTS.index(report["verdict"]), report["errors"] is None


def _errors_by_output(result: Stored) -> list[Stored]:
    outputs = result["outputs"] or [result]
    found = [output["errors"] if output["kind"] == "report" else output for output in outputs]
    return [errors for errors in found if errors and errors["count"]]


def _error_changes(old: Stored, new: Stored, order_dependent: bool) -> Iterator[Change]:
    before, after = old["nonfinite_mismatches"], new["nonfinite_mismatches"]
    leeway = _ORDER_FACTOR if order_dependent else 1.0
    if max(before, after) > leeway * min(before, after):
        yield Change(_direction(after > before), f"non-finite mismatches {before:,} → {after:,}")
    sampling = 1 / math.sqrt(min(old["count"], new["count"]))  # a mean of few elements wanders
    for figure, noise in _FIGURES.items():
        before, after = float(old[figure]), float(new[figure])
        small, large = sorted([abs(before), abs(after)])
        # A bias is a mean of signed errors, so it wanders with their size, not with its own.
        scale = max(1.0, float(old["mean_ulp"]), float(new["mean_ulp"]))
        margin = sampling * scale if noise.is_mean else 0.0
        if large > leeway * (noise.factor * max(small, noise.floor) + margin):
            text = f"{noise.label} {before:.3g} → {after:.3g} ULP"
            yield Change(_direction(abs(after) > abs(before)), text)


def _tolerance_changes(old: Stored, new: Stored) -> Iterator[Change]:
    for name in ("atol", "rtol"):
        before, after = float(old[name]), float(new[name])
        if before != after:
            large = max(before, after) > _TOLERANCE_FACTOR * min(before, after) > 0
            trend = _direction(after > before) if large else Trend.CHANGED
            yield Change(trend, f"{name} {before:g} → {after:g}")
    if missed := [cause for cause in new["misses"] if cause not in old["misses"]]:
        yield Change(Trend.WORSE, f"now misses {', '.join(missed)}")
    if caught := [cause for cause in old["misses"] if cause in new["catches"]]:
        yield Change(Trend.BETTER, f"now catches {', '.join(caught)}")
    if bool(old["rejects_sound"]) != bool(new["rejects_sound"]):
        rejects = bool(new["rejects_sound"])
        yield Change(
            _direction(rejects), f"now {'rejects' if rejects else 'accepts'} sound results"
        )
