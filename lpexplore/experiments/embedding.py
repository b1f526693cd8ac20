"""The embedding gradient: which tables fault, at which addresses, and where a sum stalls."""

from collections.abc import Sequence

import numpy as np

from lpexplore.charts import Curves, Grid
from lpexplore.display import Table
from lpexplore.ops import embedding_backward
from lpexplore.study import Point, Sweep, sweep


def by_element_count(tables: Sweep) -> Table:
    """What became of each table in a sweep over `num_rows` and `width`."""

    def row(point: Point) -> tuple[str, ...]:
        rows, width = point.params["num_rows"], point.params["width"]
        outcome = f"FAULTS: {point.fault.kind}" if point.fault else point.report.verdict
        return f"({rows}, {width})", _with_parity(rows * width), _with_parity(width), outcome

    columns = ("table", "elements", "width", "outcome")
    return Table(columns, [row(point) for point in tables], tables.summary)


def fault_addresses(num_rows: int, widths: Sequence[int], dtype: str) -> Grid:
    """The byte offset at which the shipped kernel faults when it looks up one id alone.

    This runs on the cpu back end, since a GPU does not report the address.
    """
    ids = range(num_rows)
    points = sweep(
        embedding_backward,
        variant="misaligned",
        backend="cpu",
        dtype=dtype,
        num_rows=num_rows,
        lookups=1,
        width=widths,
        ids=ids,
    )
    cells = [
        [point.fault.offset if point.fault else None for point in points.select(width=width)]
        for width in widths
    ]
    title = f"The byte at which one lookup faults; blank if it does not ({dtype}, cpu back end)"
    return Grid(title, "id", "width", ids, widths, cells, "byte offset in the table")


def sums_of_ones(repeats: Sequence[int], dtype: str, backend: str) -> Curves:
    """Each variant's gradient for a row that is looked up repeatedly with a gradient of 1."""

    def gradient(variant: str, count: int) -> float:
        grad, ids = embedding_backward.draw(dtype=dtype, lookups=count, width=2, grad=1.0, ids=0)
        table = embedding_backward(grad, ids, 1, variant=variant, backend=backend)
        return float(np.max(table))

    series = {
        variant: [gradient(variant, count) for count in repeats]
        for variant in embedding_backward.variants
    }
    title = f"{dtype}: the atomic sum ends at {series['paired_atomic'][-1]:,.0f}"
    labels = ("lookups of one id", "gradient of that row")
    return Curves(title, *labels, repeats, series, {"true sum": repeats}, log_x=True, log_y=True)


def _with_parity(number: int) -> str:
    return f"{number} ({'odd' if number % 2 else 'even'})"
