"""Drag a tolerance over the errors of sound and faulty kernels."""

import ipywidgets

from lpexplore.analysis.tolerance import Tolerance
from lpexplore.display import Table
from lpexplore.figures.canvas import tiled
from lpexplore.figures.tolerances import tolerance_panels
from lpexplore.widgets.board import Board, Passage, Still, box, text_widget, verdict_html
from lpexplore.widgets.controls import dragged, tolerance_dial, tolerance_of
from lpexplore.widgets.picture import PanelPicture

_PANELS = ("cloud", "outcomes")
_PANEL_HEIGHT = 400


class ToleranceExplorer(Board):
    def __init__(self, tolerance: Tolerance, atol: float | None, rtol: float | None) -> None:
        super().__init__()
        self._given = self.tolerance = tolerance
        self._atol = tolerance_dial("atol", tolerance.atol if atol is None else atol)
        self._rtol = tolerance_dial("rtol", tolerance.rtol if rtol is None else rtol)
        self.controls = {"atol": self._atol, "rtol": self._rtol}
        self._pictures = [PanelPicture(name, self.headless, _PANEL_HEIGHT) for name in _PANELS]
        self._pictures[0].on("drag", lambda *at: self.move(dragged(self._atol, self._rtol, *at)))
        self._details = text_widget("lp-result")
        children = [
            box("lp-controls", self._atol, self._rtol, self._presets()),
            self.lead,
            box("lp-panels", *(box("lp-result", picture) for picture in self._pictures)),
            self._details,
        ]
        self.start(children, self.controls.values())

    def update(self) -> None:
        self.tolerance = self._given.at(tolerance_of(self._atol), tolerance_of(self._rtol))
        for picture, panel in zip(self._pictures, tolerance_panels(self.tolerance), strict=True):
            picture.draw(panel)
        headline, *rest = self.tolerance.blocks()
        # The one table without a title lists the kernels, which the picture does already.
        details = [block for block in rest if not isinstance(block, Table) or block.title]
        self._text = Passage([headline]), Passage(details)
        flawed = "imprecise" if self.tolerance.misses else "rounding"
        self.lead.value = verdict_html(
            self._text[0], "bug" if self.tolerance.rejects_sound else flawed
        )
        self._details.value = self._text[1]._repr_html_()

    def still(self) -> Still:
        picture = tiled([each.image for each in self._pictures if each.image], 2)
        return Still(self._text[0], picture, self._text[1])

    def _presets(self) -> ipywidgets.Dropdown:
        """A menu that jumps to a framework's default, and then reads "choose" again."""
        given = self._given
        pairs: dict[str, tuple[float, float | None]] = {
            "the starting values": (given.atol, given.rtol)
        }
        pairs |= {r.name: (r.atol, r.rtol) for r in given.rules if r.atol is not None}
        presets = ipywidgets.Dropdown(options=["choose…", *pairs], description="jump to")

        def jump(_change: object) -> None:
            if presets.value in pairs:
                atol, rtol = pairs[presets.value]
                presets.index = 0
                self.set(atol=atol, rtol=rtol)

        presets.observe(jump, "value")
        return presets
