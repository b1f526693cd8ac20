"""From a search's failures to the smallest and plainest case of the gravest one."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from lpexplore.study.hunting.search import EXACT, SIZES, settings
from lpexplore.study.hunting.trials import WRONG_VALUES, Case, Failure, Trials

_DIAGNOSES = 12
_TINY = 8  # up to here a failure may hang on the luck of a few values, so more seeds are tried
_SEEDS, _TINY_SEEDS = 2, 16
_SCAN_SECONDS = 6.0
_RUNS_IF_FLAKY = 12


def symptom(failure: Failure) -> str:
    """What shrinking must preserve, lest it slip from a bug to a mere loss of precision."""
    if failure.kind != WRONG_VALUES:
        return failure.kind
    report = failure.point.report
    return report.causes[0] if report.verdict == "imprecise" else WRONG_VALUES


def gravest(failures: Sequence[Failure]) -> Failure:
    """A crash before a bug before the commonest loss of precision; of those, the smallest."""
    for failure in failures:
        if failure.kind != WRONG_VALUES:
            return failure
    sample = failures[:: 1 + len(failures) // _DIAGNOSES]
    votes = Counter(
        symptom(failure) for failure in sample if failure.point.report.verdict != "unexplained"
    )
    # One bug among many losses of precision is likelier a doubtful diagnosis than a second defect.
    leader = (
        WRONG_VALUES if votes[WRONG_VALUES] > 1 or not votes else max(votes, key=votes.__getitem__)
    )
    return next(failure for failure in sample if symptom(failure) == leader)


def variations(case: Case, seeds: int = _SEEDS) -> Iterator[Case]:
    """The same sizes with other values. Exact ones come first: they fail most dependably."""
    for distribution in EXACT[:2]:
        yield {**case, "distribution": distribution}
    yield case
    for seed in range(seeds):
        yield {**case, "seed": seed}
        yield {**case, "seed": seed, "distribution": ("normal", "uniform")[seed % 2]}


class Shrinker:
    def __init__(self, trials: Trials, failure: Failure) -> None:
        self.trials, self.best = trials, failure
        self.kind, self.symptom = failure.kind, symptom(failure)
        self._runs = trials.op.axis("runs").name
        self._scan_seconds_left = _SCAN_SECONDS

    def shrink(self) -> Failure:
        self._settle_runs()
        while True:
            before = self._sizes()
            self._shrink_together()
            for name in self.trials.dimensions:
                self._bisect(name)
            if self._sizes() == before and not any(map(self._scan, self.trials.dimensions)):
                break
        self._simplify()
        return self.best

    def _sizes(self) -> dict[str, int]:
        return {name: self.best.case[name] for name in self.trials.dimensions}

    def _adopt(self, candidates: Iterable[Case]) -> bool:
        """Move to the first candidate that fails in the same way."""
        for case in candidates:
            failure = self.trials.failure(case)
            if failure and failure.kind == self.kind and symptom(failure) == self.symptom:
                self.best = failure
                return True
        return False

    def _resize(self, sizes: dict[str, int]) -> bool:
        seeds = _TINY_SEEDS if max(sizes.values()) <= _TINY else _SEEDS
        return self._adopt(variations(self.best.case | sizes, seeds))

    def _settle_runs(self) -> None:
        """One run shows a steady failure; one that comes and goes needs many."""
        repeated = self.best.case | {self._runs: _RUNS_IF_FLAKY}
        again = self.trials.failure(repeated)
        if again and not again.outcome.varies:
            self._adopt([self.best.case | {self._runs: 1}])
        else:
            self.best = Failure(self.best.op, self.trials.complete(repeated), self.best.outcome)

    def _shrink_together(self) -> None:
        """For a failure that needs two dimensions to be equal, which no single step keeps."""
        sizes = self._sizes()
        for cap in range(1, min(_TINY, max(sizes.values(), default=0))):
            if self._resize({name: min(size, cap) for name, size in sizes.items()}):
                return

    def _bisect(self, name: str) -> None:
        if any(self._resize({name: n}) for n in range(1, min(_TINY + 1, self.best.case[name]))):
            return
        passing = _TINY
        while self.best.case[name] - passing > 1:
            middle = (passing + self.best.case[name]) // 2
            if not self._resize({name: middle}):
                passing = middle

    def _scan(self, name: str) -> bool:
        """Try every smaller size: bisection stops early where sizes fail and pass in turn."""
        start = self.best.case[name]
        self._adopt(self.best.case | {name: size} for size in SIZES if size < start)
        deadline = time.process_time() + self._scan_seconds_left
        for size in range(self.best.case[name] - 1, _TINY, -1):
            if time.process_time() > deadline:  # a slow operator gets the nearest sizes only
                break
            self._adopt([self.best.case | {name: size}])
        self._scan_seconds_left = deadline - time.process_time()
        return self.best.case[name] < start

    def _simplify(self) -> None:
        """Give each setting the plainest value that still fails, then look for a named cause."""
        layout = self.trials.op.axis("layout").name
        for name, values in settings(self.trials).items():
            plainer = [values[0]]
            if name == layout:  # or else the same layout, on the one input that matters
                plainer += [each for each in values if each.startswith(f"{self.best.case[name]} ")]
            self._adopt(
                self.best.case | {name: value, "seed": seed}
                for value in plainer
                for seed in (*range(_TINY), self.best.case["seed"])
            )
        for case in variations(self.best.case, _TINY):
            if self.best.point.report.causes:
                break
            self._adopt_if_explained(case)

    def _adopt_if_explained(self, case: Case) -> None:
        failure = self.trials.failure(case)
        if failure and failure.point.report.causes:
            self._adopt([case])
