import numpy as np
import pytest

import lpexplore as lp
from lpexplore.charts import Curves
from lpexplore.display import Table
from lpexplore.runtime import launching
from lpexplore.widgets.controls import Dial, filled, parsed, stops_around
from tests.figures.subjects import formula, inputs


def shown(board):
    return board._repr_mimebundle_()[0]


def test_controls_start_at_the_default_or_else_the_first_choice():
    calls = []

    def function(dtype, number, exact, size=4):
        calls.append((dtype, number, exact, size))
        return "done"

    board = lp.live(function, dtype=["a", "b"], number="0.1", exact=True, size=np.arange(2, 9))
    board.controls["size"].slider.value += 1
    board.set(dtype="b", number="1e-3")
    assert calls == [("a", "0.1", True, 4), ("a", "0.1", True, 5), ("b", "1e-3", True, 5)]


def test_a_tuple_shows_pictures_tables_and_text():
    def function(top):
        return Curves("t", "x", "y", [0, 1], {"a": [0, top]}), Table(["<i>"], [[top]]), "so"

    board = lp.live(function, top=[7, 9])
    before = shown(board)
    board.set(top=9)
    after = shown(board)
    assert before["image/png"] != after["image/png"]
    assert all(part in after["text/html"] for part in ("top=9", "&lt;i&gt;", "<p>so</p>", "<img"))
    assert "application/vnd.jupyter.widget-view+json" in after


def test_a_pyplot_figure_is_shown_and_let_go():
    pyplot = pytest.importorskip("matplotlib.pyplot")

    def function(top):
        figure, axes = pyplot.subplots()
        axes.plot([0, top])
        return figure

    held = pyplot.get_fignums()
    board = lp.live(function, top=[7, 9])
    before = shown(board)["image/png"]
    board.set(top=9)
    assert shown(board)["image/png"] != before
    assert pyplot.get_fignums() == held


def test_an_error_cites_only_the_users_lines():
    def function(backend):
        with launching(backend):
            return "launched"

    board = lp.live(function, backend="cpu")
    board.set(backend="tpu")
    assert board.lead.value.count("File ") == 1


def test_an_exception_is_raised_at_the_start_and_shown_in_place_later():
    with pytest.raises(ZeroDivisionError):
        lp.live(lambda n: 1 / n, n=0)
    board = lp.live(lambda n: 1 / n, n=2)
    board.set(n=0)
    assert "ZeroDivisionError" in board.lead.value
    board.set(n=4)
    assert not board.lead.value and "0.25" in shown(board)["text/plain"]


def test_a_dragged_tolerance_is_audited_again():
    x, y = inputs(300)
    board = lp.explore(lp.suggest(formula, x, y))
    assert not board.tolerance.rejects_sound
    board.set(atol=0.0, rtol=1e-6)
    assert board.tolerance.rejects_sound
    board.set(atol=1e-2, rtol=1e-2)
    audited = lp.audit(formula, x, y, atol=1e-2, rtol=1e-2)
    assert (
        board.tolerance.misses == audited.misses and audited.summary in shown(board)["text/plain"]
    )


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (" 17 ", 17),
        ("1e-3", 1e-3),
        ("-inf", -np.inf),
        ("", None),
        ("(0, 1)", (0, 1)),
        ("a b", "a b"),
    ],
)
def test_typed_text_is_read_as_python_would(typed, value):
    assert parsed(typed) == value and type(parsed(typed)) is type(value)


def test_a_dial_keeps_a_typed_value_that_lies_between_its_stops():
    dial = Dial("n", [1, 10, 100], 1)
    dial.box.value = "90"
    assert (dial.value, dial.slider.value) == (90, 2)
    dial.slider.value = 1
    assert (dial.value, dial.box.value) == (10, "10")


@pytest.mark.parametrize("value", [0, -3, 1, 5000, 0.0, 0.9, -2.5, 1e-8, 65504.0, np.inf, None])
def test_stops_include_the_starting_value(value):
    stops = stops_around(value)
    assert value in stops and len(stops) < 100


def test_choices_are_filled_in_only_between_reals():
    assert {0.0, 0.34, 1.0} <= set(filled([1.0, 0.0]))
    assert filled([1e-4, 1e-2])[:3] == [1e-4, 2e-4, 5e-4]
    assert filled([None, 0, -1]) == [None, 0, -1]
