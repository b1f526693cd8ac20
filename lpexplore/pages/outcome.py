"""What the pages say about one notebook's run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lpexplore.display import counted

# Worst first, each with the tone that it is drawn in.
STATUS_TONES = {"failed": "bad", "attention": "warning", "passed": "good"}


@dataclass(frozen=True)
class Row:
    """One recorded result."""

    name: str
    text: str
    verdict: str = ""
    expected: str | None = None
    tolerance: str = ""

    @property
    def alarming(self) -> bool:
        return bool(self.verdict) and self.verdict != (self.expected or "rounding")

    @property
    def label(self) -> str:
        if not self.verdict or self.expected in (None, "rounding"):
            return self.verdict
        if self.alarming:
            return f"{self.verdict}, not {self.expected}"
        return f"{self.verdict}, expected"


@dataclass(frozen=True)
class Outcome:
    name: str
    title: str
    conclusion: str
    rows: Sequence[Row]  # the alarming ones first
    failure: str  # where and why the run stopped; empty if it did not
    command: str
    facts: Mapping[str, str]  # what else a reader needs in order to reproduce it
    seconds: float

    @property
    def status(self) -> str:
        if self.failure:
            return "failed"
        return "attention" if any(row.alarming for row in self.rows) else "passed"

    @property
    def headline(self) -> str:
        if self.failure:
            return self.failure
        if alarming := [f"“{row.name}” is {row.label}" for row in self.rows if row.alarming]:
            return f"{counted(len(alarming), 'unexpected verdict')}: {'; '.join(alarming)}."
        return self.conclusion or "Every cell ran to its end."


def failures_first(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: list(STATUS_TONES).index(outcome.status))


def tally(outcomes: Sequence[Outcome]) -> str:
    """Such as "3 notebooks: 1 failed, 2 passed"."""
    statuses = [outcome.status for outcome in outcomes]
    words = {"failed": "failed", "attention": "with unexpected verdicts", "passed": "passed"}
    counts = [f"{statuses.count(s)} {word}" for s, word in words.items() if s in statuses]
    return f"{counted(len(outcomes), 'notebook')}: {', '.join(counts)}"
