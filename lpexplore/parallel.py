"""Work on all cores, for functions that release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. An exception or Ctrl-C drops the items not yet started."""
    work = list(items)
    if len(work) < 2 or cores() == 1:
        return [function(item) for item in work]
    context = copy_context()  # carries the caller's np.errstate into the threads
    with ThreadPoolExecutor(min(cores(), len(work))) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), work))
