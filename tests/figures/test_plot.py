import pickle

import matplotlib.style
import numpy as np
import pytest
from matplotlib.figure import Figure

import lpexplore as lp
from lpexplore.figures import png, style
from lpexplore.figures.elements import share_text
from tests.figures.legibility import assert_legible, colour_at, words
from tests.figures.subjects import blend, formula, inputs, sound, stepwise


def checked(*shape, spoil=lambda result: None):
    x, y = inputs(*shape)
    result = np.array(sound(x, y))
    spoil(result)
    return lp.check(result, formula, x, y)


def two_outputs():
    x, y = inputs(40)
    return lp.check((sound(x, y), stepwise(x, y)), lambda x, y: (formula(x, y),) * 2, x, y)


def overflowing():
    x = np.array([1, 60000, np.nan, np.inf], np.float16)
    return lp.check(np.array([2, np.inf, np.nan, np.inf], np.float16), lambda x: 2 * x, x)


X = inputs(50)[0]
AWKWARD = {
    "all exact": (lambda: lp.check(-X, lambda x: -x, X), "element is exact"),
    "all NaN": (lambda: checked(9, 7, spoil=lambda r: r.fill(np.nan)), "wrong NaN"),
    "rightly not finite": (overflowing, "rightly not finite"),
    "bool": (lambda: lp.check(X < 0, lambda x: x > 0, X), "50 of 50 fail"),
    "empty": (lambda: checked(0, 3), "no elements"),
    "0-d": (lambda: checked(), "1 element"),
    "rank 4": (lambda: checked(2, 3, 1, 5), "other axes"),
    "several outputs": (two_outputs, "output 1"),
    "a fault": (lambda: blend().run(variant="faulting", n=3), "at 62"),
    "a fault's report": (lambda: blend().run(variant="faulting", n=3).report, "kernel faulted"),
    "bare errors": (lambda: lp.compare(X, X.astype(float) * 1e30), "float16 ULPs"),
    "no arrays": (lambda: pickle.loads(pickle.dumps(checked(5))), "typical budget"),
    "a sweep's point": (lambda: lp.sweep(blend(), n=[4])[0], "Where the errors sit"),
    "a tolerance": (lambda: lp.suggest(formula, *inputs(200)), "Which kernels pass"),
    "a zero tolerance": (lambda: lp.audit(formula, *inputs(9), atol=0, rtol=0), "atol 0, rtol 0"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_results_are_legible_and_explained(name):
    result, explanation = AWKWARD[name]
    figure = lp.plot(result())
    assert isinstance(figure, Figure)
    assert_legible(figure)
    assert explanation in words(figure)


def test_one_bad_element_in_millions_shows_in_every_panel():
    def spoil(result):
        result[700, 1234] = 900

    histogram, cloud, location = lp.plot(checked(1000, 2000, spoil=spoil)).axes
    assert colour_at(location, 1234, 700) == style.DARK_RED
    assert colour_at(location, 300, 300) == style.PALE_BLUE
    assert max(line.get_ydata().max() for line in cloud.lines if line.get_marker() == "D") > 800
    assert histogram.get_ylim()[0] < 1 / 2e6 and histogram.get_xlim()[1] > 4096


def test_nan_and_infinity_have_colours_of_their_own():
    def spoil(result):
        result[0, 0], result[3, 4] = np.nan, np.inf

    location = lp.plot(checked(4, 5, spoil=spoil)).axes[2]
    assert colour_at(location, 0, 0) == style.NAN.colour
    assert colour_at(location, 4, 3) == style.INFINITY.colour


def test_the_passing_share_is_that_of_numpy_isclose():
    x, y = inputs(1000)
    result, true = stepwise(x, y), formula(x.astype(float), y.astype(float))
    failing = np.count_nonzero(~np.isclose(result.astype(float), true, atol=1e-4, rtol=2e-4))
    figure = lp.plot(lp.check(result, formula, x, y), atol=1e-4, rtol=2e-4)
    assert f"{failing} of 1,000 fail" in words(figure)


def test_a_share_reads_100_percent_only_when_all_pass():
    shares = [share_text(part, 10**6) for part in (0, 1, 500_000, 10**6 - 1, 10**6)]
    assert shares == ["0%", "Under 0.1%", "50.0%", "Over 99.9%", "100%"]


def test_an_overlay_names_each_result_even_one_that_faulted():
    op = blend()
    figure = lp.plot({variant: op.run(variant=variant, n=33) for variant in op.variants})
    assert_legible(figure)
    assert "sound stepwise faulting: no result" in words(figure)


def test_long_names_and_dollars_stay_text():
    names = [r"$\notmath{$", "_hidden <b>", "long_" * 60]
    figure = lp.plot(dict.fromkeys(names, checked(8)), title=r"$\frac$ " + "word " * 80)
    assert_legible(figure)
    assert all(part in words(figure) for part in (*names[:2], "long_long_", r"$\frac$"))


def test_a_figure_looks_the_same_under_a_dark_matplotlib_style():
    report = checked(8, 9)
    usual = png(lp.plot(report))
    with matplotlib.style.context("dark_background"):
        assert png(lp.plot(report)) == usual


def test_a_notebook_can_show_a_figure_that_pyplot_does_not_hold():
    formatters = pytest.importorskip("IPython.core.formatters")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    shown, _ = formatters.DisplayFormatter().format(lp.plot(checked(8)))
    assert "image/png" in shown and not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        (None, {}, "plot takes a result of compare.*got NoneType"),
        ({"a": 1}, {}, "dict of reports, points or errors"),
        (lp.compare(X, X), {"x": "n"}, "no option 'x'; choose from title"),
    ],
)
def test_what_cannot_be_plotted_is_refused(result, options, message):
    with pytest.raises(TypeError, match=message):
        lp.plot(result, **options)
