"""`lpexplore diff`: pairing up the checks of two reports, and listing what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lpexplore.display import Block, Headline, Shown, Table, counted
from lpexplore.report.cases import Case, cases, worst_verdict
from lpexplore.report.changes import Change, Stored, Trend, case_changes
from lpexplore.report.documents import Document, failure_text, read_documents
from lpexplore.report.records import shortened

_LINES_PER_RECORD = 6  # of one trend; a sweep can change at thousands of points


class Line(NamedTuple):
    notebook: str
    trend: Trend
    record: str
    case: str
    text: str


@dataclass(frozen=True, repr=False)
class Difference(Shown):
    lines: Sequence[Line]
    compared: int

    @property
    def worse(self) -> bool:
        return any(line.trend is Trend.WORSE for line in self.lines)

    def blocks(self) -> Sequence[Block]:
        checks = f"{counted(self.compared, 'check')} compared"
        if not self.lines:
            return [Headline(f"Nothing changed beyond noise; {checks}.")]
        counts = sorted(Counter(line.trend for line in self.lines).items())
        trends = ", ".join(f"{count:,} {trend.name.lower()}" for trend, count in counts)
        verdict = "Accuracy got worse" if self.worse else "Nothing got worse"
        ordered = sorted(self.lines, key=lambda line: (line.trend, line.notebook, line.record))
        rows = [
            (trend.name.lower(), notebook, record, case, text)
            for (notebook, trend, record), group in groupby(ordered, key=lambda line: line[:3])
            for case, text in _first_few(list(group))
        ]
        table = Table(("trend", "notebook", "record", "case", "what changed"), rows)
        return [Headline(f"{verdict}: {trends}; {checks}."), table]


def _first_few(lines: list[Line]) -> list[tuple[str, str]]:
    shown = [(line.case, line.text) for line in lines[:_LINES_PER_RECORD]]
    hidden = len(lines) - len(shown)
    return [*shown, (f"and {hidden:,} more", "")] if hidden else shown


def diff_folders(old_folder: Path, new_folder: Path) -> Difference:
    old, new = read_documents(old_folder), read_documents(new_folder)
    if old.keys().isdisjoint(new):
        raise ValueError(
            f"{old_folder} ({', '.join(old)}) and {new_folder} ({', '.join(new)}) "
            "have no notebook in common"
        )
    walk = _Walk()
    for name in {**old, **new}:
        try:
            walk.notebook(name, old.get(name), new.get(name))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ValueError(
                f"{name}.json is damaged in {old_folder} or {new_folder} "
                f"({type(error).__name__}: {error}); run the report again"
            ) from None
    return Difference(walk.lines, walk.compared)


class _Walk:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.compared = 0

    def notebook(self, name: str, old: Document | None, new: Document | None) -> None:
        if old is None or new is None:
            trend, text = _one_sided(old, "notebook")
            self.lines.append(Line(name, trend, "", "", text))
            return
        self.lines += [Line(name, trend, "", "", text) for trend, text in _run_changes(old, new)]
        for record in {**old["records"], **new["records"]}:
            for case, changes in self.record(
                old["records"].get(record), new["records"].get(record)
            ):
                if changes:
                    text = "; ".join(change.text for change in changes)
                    self.lines.append(Line(name, min(changes).trend, record, case, text))

    def record(self, old: Stored | None, new: Stored | None) -> Iterator[tuple[str, list[Change]]]:
        if old is None or new is None:
            yield "", [_one_sided(old, "record")]
            return
        order_dependent = old["order_dependent"] or new["order_dependent"]
        old_cases, new_cases = list(cases(old["result"])), list(cases(new["result"]))
        if not old_cases or not new_cases:
            steady = not (order_dependent or old["timing"] or new["timing"])
            yield "", list(_whole_changes(old, new, old_cases, new_cases, steady))
            return
        varied = _varied_params(old_cases) | _varied_params(new_cases)
        before, after = _by_label(old_cases, varied), _by_label(new_cases, varied)
        for label in {**before, **after}:
            if label in before and label in after:
                self.compared += 1
                yield label, case_changes(before[label], after[label], order_dependent)
            else:
                case = before.get(label) or after[label]
                yield label, [_one_sided(before.get(label), case.label)]


def _one_sided(old: object, what: str) -> Change:
    if old is None:
        return Change(Trend.ADDED, f"{what}, only in the new report")
    return Change(Trend.REMOVED, f"{what}, only in the old report")


def _run_changes(old: Document, new: Document) -> Iterator[Change]:
    if new["failure"]:
        yield Change(Trend.CHANGED if old["failure"] else Trend.WORSE, failure_text(new))
    elif old["failure"]:
        yield Change(Trend.BETTER, "now runs to its end")
    before, after = (
        {**d["parameters"], "back end": d["provenance"]["backend"]} for d in (old, new)
    )
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield Change(Trend.CHANGED, f"{name}: {before.get(name)} → {after.get(name)}")


def _whole_changes(
    old: Stored, new: Stored, old_cases: list[Case], new_cases: list[Case], steady: bool
) -> Iterator[Change]:
    """For a record that holds no check on one side or both: plain data, or a hunt's None."""
    text = "its values changed"
    if old["summary"] != new["summary"]:
        text = f"{shortened(old['summary'], 60)} → {shortened(new['summary'], 60)}"
    if worst_verdict(new_cases) not in ("", "rounding"):
        yield Change(Trend.WORSE, text)
    elif worst_verdict(old_cases) not in ("", "rounding"):
        yield Change(Trend.BETTER, text)
    elif steady and old["result"] != new["result"]:
        yield Change(Trend.CHANGED, text)


def _varied_params(found: Sequence[Case]) -> set[str]:
    """What tells a sweep's points apart. A pinned axis, such as the seed, may differ by run."""
    first = {case.place: case.params for case in reversed(found)}
    return {
        n for case in found for n, value in case.params.items() if first[case.place].get(n) != value
    }


def _by_label(found: Sequence[Case], varied: set[str]) -> dict[str, Case]:
    labelled = {}
    for case in found:
        params = [f"{n}={case.params[n]}" for n in sorted(varied & case.params.keys())]
        labelled[", ".join([*case.place, *params])] = case
    return labelled
