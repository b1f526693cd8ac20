"""`compare`: the errors of a result against the expected one, streamed on all cores."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from lpexplore.analysis.errors import Errors
from lpexplore.analysis.tally import Tally, unravel
from lpexplore.arrays import to_numpy
from lpexplore.arrays.layout import pieces
from lpexplore.parallel import map_on_cores


def compare(actual: Any, expected: Any) -> Errors:
    actual, expected = to_numpy(actual), to_numpy(expected)
    if actual.shape != expected.shape:
        raise ValueError(f"actual has shape {actual.shape} and expected has shape {expected.shape}")
    tally = Tally(actual.dtype, actual.shape)
    tally.add(actual, expected)
    return tally.errors()
