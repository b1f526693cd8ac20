import numpy as np
import pytest

from lpexplore.figures.canvas import Canvas
from lpexplore.figures.elements import cloud_panel, location_panel
from lpexplore.figures.histogram import histogram_panel
from lpexplore.figures.results import graded_elements
from tests.figures.subjects import blend

PANELS = {
    "cloud": lambda report: cloud_panel(graded_elements(report), 1e-5, 1e-3),
    "location": lambda report: location_panel(graded_elements(report)),
    "histogram": lambda report: histogram_panel({"": report}),
}


@pytest.mark.parametrize("name", PANELS)
def test_a_reused_canvas_gives_the_pixels_of_a_new_one(name):
    reused = Canvas(480, 300)
    for settings in ({}, {"seed": 1}, {"n": 90}, {"variant": "stepwise", "scale": 1e3}, {"m": 2}):
        panel = PANELS[name](blend().run(**settings).report)
        assert np.array_equal(reused.draw(panel), Canvas(480, 300).draw(panel)), settings
