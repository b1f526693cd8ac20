import numpy as np
import pytest

import lpexplore as lp
from lpexplore.charts import Curves, Grid
from lpexplore.figures import style
from tests.figures.legibility import assert_legible, colour_at, words

NAMES = [f"a_rather_long_operator_name_{number}" for number in range(9)]
CHARTS = {
    "no points": Curves("t", "x", "y", [], {"a": []}),
    "one point": Curves("t", "x", "y", [3], {"a": [0.0]}, log_x=True, log_y=True),
    "no numbers": Curves("t", "x", "y", [0, 1, 2], {"a": [np.nan, np.inf, "fault"]}, log_x=True),
    "close values": Curves("t", "x", "y", [1, 2], {"a": [1 + 1e-9, 1 + 2e-9]}),
    "all of float64": Curves("t", "x", "y", [1, 2], {"a": [5e-324, 1.7e308]}, log_y=True),
    "many series": Curves("t", "x " * 60, "y " * 60, [1, 2], dict.fromkeys(NAMES, (1, 2))),
    "named bars": Curves("t", "x", "y", NAMES, {"a": range(9)}, {"limit": [4] * 9}),
    "named rows": Grid("t", "x", "y", NAMES, NAMES, [list("abcdefghi")] * 9),
    "many cells": Grid("t", "x", "y", range(150), range(90), np.eye(90, 150).tolist(), "v"),
    "no cells": Grid("t", "x", "y", [], [], []),
    "mixed cells": Grid("t", "x", "y", "abc", "a", [[1e-9, np.nan, "bad"]], "v", ["bad"]),
}


@pytest.mark.parametrize("name", CHARTS)
def test_awkward_charts_are_legible(name):
    assert_legible(lp.plot(CHARTS[name]))


@pytest.mark.parametrize("name", ["no numbers", "many series", "named bars", "mixed cells"])
def test_awkward_charts_are_legible_three_abreast(name):
    assert_legible(lp.plot([CHARTS[name]] * 3))


def test_zero_nan_and_infinity_are_not_lost_on_a_log_axis():
    chart = Curves("t", "x", "y", [1, 2, 3, 4], {"a": [0, 1, np.nan, np.inf]}, log_y=True)
    (ax,) = lp.plot(chart).axes
    line, nan, infinity = ax.lines
    low, high = ax.get_ylim()
    assert low < line.get_ydata()[0] < line.get_ydata()[1] < nan.get_ydata()[0] < high
    assert (nan.get_xdata()[0], infinity.get_xdata()[0]) == (3, 4)
    assert nan.get_marker() != infinity.get_marker()


def test_charts_side_by_side_share_their_scale_and_colours():
    first = Curves("first", "x", "y", [1, 2], {"a": [1, 2], "b": [1, 2]})
    second = Curves("second", "x", "y", [1, 2], {"b": [100, 200]})
    left, right = lp.plot([first, second]).axes
    assert left.get_ylim() == right.get_ylim()
    assert left.lines[1].get_color() == right.lines[0].get_color()


def test_alarming_categories_are_red_and_written_out():
    figure = lp.plot(Grid("t", "x", "y", "ab", "c", [["fine", "lost"]], alarming=["lost"]))
    assert colour_at(figure.axes[0], 1.4, 0) == style.RED
    assert words(figure).count("lost") == 2


def test_a_chart_of_ragged_data_is_refused():
    with pytest.raises(ValueError, match="'a' has length 1, and x has 2"):
        Curves("t", "x", "y", [1, 2], {"a": [1]})
    with pytest.raises(ValueError, match="a row of cells has length 2, and x has 1"):
        Grid("t", "x", "y", [1], [1], [[1, 2]])
