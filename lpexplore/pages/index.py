"""index.html: every notebook with its findings, verdicts and tolerances, failures first."""

from collections.abc import Iterator, Sequence
from html import escape
from urllib.parse import quote

from lpexplore.pages.frame import badge, document, element, table, table_row
from lpexplore.pages.outcome import STATUS_TONES, Outcome, Row, failures_first, tally

_COLUMNS = ("Verdict", "Finding", "Tolerance")


def index_page(outcomes: Sequence[Outcome]) -> str:
    ordered = failures_first(outcomes)
    any_tolerance = any(row.tolerance for outcome in outcomes for row in outcome.rows)
    columns = _COLUMNS if any_tolerance else _COLUMNS[:2]
    rows = (html for outcome in ordered for html in _notebook_rows(outcome))
    body = [
        element("p", "lpexplore report", "kicker"),
        element("h1", tally(outcomes)),
        table(["Notebook", *columns], rows, "overview"),
        element("p", _footnote(ordered), "note"),
    ]
    return document(f"lpexplore report, {tally(outcomes)}", body)


def finding_columns(rows: Sequence[Row]) -> list[str]:
    """The columns in which some row has something to say."""
    used = (any(row.verdict for row in rows), True, any(row.tolerance for row in rows))
    return [column for column, is_used in zip(_COLUMNS, used, strict=True) if is_used]


def finding_cells(row: Row, columns: Sequence[str]) -> list[str]:
    tone = "bad" if row.alarming else "good" if row.verdict == "rounding" else "neutral"
    cells = {
        "Verdict": badge(row.label, tone) if row.verdict else "",
        "Finding": escape(row.text),
        "Tolerance": "<br>".join(element("code", line) for line in row.tolerance.splitlines()),
    }
    return [escape(row.name), *(cells[column] for column in columns)]


def _notebook_rows(outcome: Outcome) -> Iterator[str]:
    link = f'<a href="{quote(outcome.name)}.html">{escape(outcome.name)}</a>'
    status = badge(outcome.status, STATUS_TONES[outcome.status])
    title = element("strong", outcome.title) + "<br>" if outcome.title != outcome.name else ""
    yield table_row([link, status, title + escape(outcome.headline), ""], "notebook")
    for row in outcome.rows:
        yield table_row(finding_cells(row, _COLUMNS), "finding")


def _footnote(outcomes: Sequence[Outcome]) -> str:
    origins = (
        f"{fact}: {'; '.join(dict.fromkeys(outcome.facts[fact] for outcome in outcomes))}."
        for fact in ("Back end", "Hardware", "Commit")
    )
    shown = any(row.expected and not row.alarming for o in outcomes for row in o.rows)
    legend = "An expected verdict is one that its notebook sets out to show. " if shown else ""
    return legend + " ".join(origins)
