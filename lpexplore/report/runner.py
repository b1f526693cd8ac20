"""Running notebooks side by side, and writing the report's folder."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from lpexplore.pages.index import index_page
from lpexplore.pages.outcome import Outcome
from lpexplore.pages.summaries import junit_xml, markdown_summary
from lpexplore.report.execution import Execution
from lpexplore.report.export import export
from lpexplore.report.jobs import Job
from lpexplore.storage import write_atomically

_OVERVIEWS = {"index.html": index_page, "summary.md": markdown_summary, "junit.xml": junit_xml}


def run_jobs(jobs: Sequence[Job], out: Path, workers: int, cell_timeout: int) -> list[Outcome]:
    """Ctrl-C stops the kernels and keeps what they had made, then goes on up."""
    out.mkdir(parents=True, exist_ok=True)
    total = sum(len(job.notebook.cells) + 1 for job in jobs)  # with the runner's own cell
    # Threads are enough: the work is done in the kernels' processes.
    with (
        tqdm(total=total, unit="cell", leave=False, disable=None) as bar,
        ThreadPoolExecutor(workers) as pool,
    ):
        executions = [Execution(job, cell_timeout, bar.update) for job in jobs]
        futures = [pool.submit(_run, execution, out) for execution in executions]
        try:
            for future in as_completed(futures):
                _say(_status_line(future.result()))
        finally:
            for execution in executions:
                execution.interrupt()
            outcomes = [future.result() for future in futures]
            for file_name, render in _OVERVIEWS.items():
                write_atomically(out / file_name, render(outcomes))
    return outcomes


def _run(execution: Execution, out: Path) -> Outcome:
    if not execution.interrupted.is_set():
        _say(f"running    {execution.job.path.name}")
    execution.run()
    return export(execution, out)


def _status_line(outcome: Outcome) -> str:
    line = f"{outcome.status:<10} {outcome.name}.ipynb in {outcome.seconds:.1f} s"
    return line if outcome.status == "passed" else f"{line}\n{'':<10} {outcome.headline}"


def _say(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
