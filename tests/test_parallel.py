import threading

import numpy as np
import pytest

from lpexplore.parallel import cores, map_on_cores


def test_results_keep_their_order():
    assert map_on_cores(str, iter(range(50))) == [str(n) for n in range(50)]
    assert map_on_cores(str, []) == []


def test_every_core_works_at_once():
    everyone = threading.Barrier(cores(), timeout=30)
    assert sorted(map_on_cores(lambda _: everyone.wait(), range(cores()))) == list(range(cores()))


def test_the_callers_error_state_holds_in_the_threads_and_errors_come_back():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        map_on_cores(np.log, [np.ones(1), np.zeros(1)])
