"""Whether anybody is there to use the controls."""

import os
import sys
from typing import Any


def headless() -> bool:
    """Whether a notebook is being run by `lpexplore report`, papermill or nbconvert."""
    return os.environ.get("LPEXPLORE_HEADLESS") == "1" or (bool(_kernel()) and not _takes_input())


def watched() -> bool:
    return _takes_input() and not headless()


def _kernel() -> Any:
    ipython = sys.modules.get("IPython")
    return getattr(ipython and ipython.get_ipython(), "kernel", None)


def _takes_input() -> bool:
    # A live front end offers to answer input(); papermill and nbconvert do not.
    return getattr(_kernel(), "_allow_stdin", False)
