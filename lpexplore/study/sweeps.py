"""`sweep`: an operator's verdict at every combination of some axes."""

import os
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lpexplore.study import journal, workers
from lpexplore.study.op import Op
from lpexplore.study.plan import Plan
from lpexplore.study.point import Point
from lpexplore.study.progress import progress_bar
from lpexplore.study.results import Sweep

_LARGEST_BATCH = 32
_FEWEST_BATCHES = 128  # so that a few slow points still spread over many workers


def sweep(
    op: Op,
    /,
    *,
    executor: Executor | None = None,
    path: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **axes: Any,
) -> Sweep:
    """Run and check `op` at every combination of `axes`: a list sweeps an axis, a value pins it.

    The axes are the operator's dimensions, parameters and inputs, and dtype, variant,
    distribution, seed, contract, backend, scale, layout and runs. A kernel fault or an exception
    is that point's result.

    executor: any `concurrent.futures` executor; the results are the same
    path:     a file that gets each point as it finishes; the same call resumes from it
    progress: whether to draw a bar; by default, only in a terminal or a live notebook
    """
    plan = Plan(op, axes)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures executor, not {executor!r}")
    saved = None if path is None else Path(path)
    points = journal.resume(saved, plan.result({}).to_record()) if saved else {}
    tasks = (task for task in enumerate(plan.params()) if task[0] not in points)
    with (
        saved.open("ab") if saved else nullcontext() as file,
        progress_bar(progress, op.name, len(plan), len(points)) as advance,
    ):

        def keep(index: int, point: Point) -> None:
            if file:
                journal.append(file, index, point)
            points[index] = point
            advance()

        if executor is None:
            workers.run_here(op, tasks, keep)
        else:
            # A killed worker takes its whole batch with it, so a saved sweep sends single points.
            batch_size = 1 if saved else min(_LARGEST_BATCH, 1 + len(plan) // _FEWEST_BATCHES)
            workers.run_on(executor, op, tasks, keep, batch_size)
    return plan.result(points)
