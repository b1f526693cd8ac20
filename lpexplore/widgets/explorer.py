"""The explorer of an operator."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import ipywidgets

from lpexplore.display import Code
from lpexplore.figures.canvas import encode, tiled
from lpexplore.figures.panel import Panel
from lpexplore.figures.results import usual_tolerance
from lpexplore.limits import require_choice
from lpexplore.pages import result_page
from lpexplore.storage import write_atomically
from lpexplore.study import Op
from lpexplore.study.axes import stated_defaults
from lpexplore.study.source import literal, reference
from lpexplore.widgets.axes import axis_controls, map_axes
from lpexplore.widgets.board import Board, Passage, Still, box, text_widget, verdict_html
from lpexplore.widgets.case import Case, OutputView
from lpexplore.widgets.controls import dragged, menu, tolerance_dial, tolerance_of
from lpexplore.widgets.picture import PanelPicture
from lpexplore.widgets.sweep_map import SweepMap

_PANEL_HEIGHT = 300
_PANELS = ("map", "cloud", "histogram", "location")
_OVERLAYS = ("dtype", "variant")


class Explorer(Board):
    """Each refresh redoes only what the control that moved can change."""

    def __init__(
        self,
        op: Op,
        axes: Mapping[str, Any],
        over: Sequence[str] | None = None,
        overlay: str | None = None,
        atol: float | None = None,
        rtol: float | None = None,
    ) -> None:
        super().__init__()
        if overlay is not None:
            require_choice("overlay", overlay, _OVERLAYS)
        self.op, self._axes = op, axis_controls(op, axes)
        across, up = map_axes(op, self._axes, over, axes)
        self._across, self._up = menu("across", self._axes, across), menu("up", self._axes, up)
        self._overlay = menu("overlay", [None, *_OVERLAYS], overlay, blank="nothing")
        self._output = menu("output", [None], None, blank="the worst")
        self._output.layout.visibility = "hidden"
        self._usual = usual_tolerance(self._axes["dtype"].control.value)
        self._atol = tolerance_dial("atol", self._usual[0] if atol is None else atol)
        self._rtol = tolerance_dial("rtol", self._usual[1] if rtol is None else rtol)
        views = [self._across, self._up, self._overlay, self._output, self._atol, self._rtol]
        self.controls = {each.description: each for each in views}
        self.controls |= {name: each.control for name, each in self._axes.items()}

        self._pictures = [PanelPicture(name, self.headless, _PANEL_HEIGHT) for name in _PANELS]
        map_picture, self._cloud, self._histogram, self._location = self._pictures
        self._map = SweepMap(op, map_picture, lambda values: self.set(**values))
        self._cloud.on("drag", lambda *at: self.move(dragged(self._atol, self._rtol, *at)))
        self._details = text_widget("lp-result")
        self._saved = text_widget("lp-saved")
        self._case: Case | None = None
        self._drawn: dict[PanelPicture, object] = {}
        self.start(self._arranged(), [*views, *(each.control for each in self._axes.values())])

    @property
    def case(self) -> Case:
        settings = self._settings()
        if self._case is None or self._case.settings != settings:
            self._case = Case(self.op, settings)
        return self._case

    @property
    def _shown(self) -> OutputView:
        return self.case.output(self._output.value)

    def update(self) -> None:
        self._keep_map_axes_apart()
        lines = [(name, self._axes[name].mapped()) for name in (self._across.value, self._up.value)]
        self._map.aim(lines[0], lines[1], self._settings())
        with self._map.pause:
            try:
                self._show_case(self.case)
            finally:  # after an error too: the map shows the way to a case that works
                if not self.headless:
                    self._map.start()
        if self.headless:
            self._map.finish()
        self._details.value = self._described()._repr_html_()

    def still(self) -> Still:
        picture = tiled([each.image for each in self._pictures if each.image], 2)
        return Still(self.case.lead, picture, self._described())

    def reproduce(self) -> str:
        """Python that runs the open case, and opens the explorer on it."""
        view = {"over": (self._across.value, self._up.value), "overlay": self._overlay.value}
        view |= {"atol": tolerance_of(self._atol), "rtol": tolerance_of(self._rtol)}
        view = {k: value for k, value in view.items() if value is not None and k not in self._axes}
        preamble, name = reference(self.op)
        lines = [
            *dict.fromkeys(["import lpexplore as lp", preamble]),
            f"case = dict({_keywords(self.case.point.params)})",
            f"point = {name}.run(**case)",
            f"lp.explore({name}, **case, {_keywords(view)})",
        ]
        return "\n".join(lines)

    def save(self, path: str | Path | None = None) -> Path:
        """Write the present state as one HTML page, by default under a name that is not taken."""
        still = self.still()
        page = result_page(
            self.op.name,
            [still.lead, *self._shown.details],
            pictures=[encode(still.picture)] if still.picture else [],
            reproduce=self.reproduce(),
        )
        target = _free_path(self.op.name) if path is None else Path(path)
        write_atomically(target, page)
        return target

    def wait(self) -> None:
        """Return once the map is full."""
        self._map.wait()

    def close(self) -> None:
        if hasattr(self, "_map"):  # a widget that failed to be built is closed too
            self._map.stop()
        super().close()

    def _described(self) -> Passage:
        return Passage([*self._shown.details, Code(self.reproduce())])

    def _settings(self) -> dict[str, Any]:
        """Each axis's value, less the optional ones that are at their default."""
        stated = stated_defaults(self.op.axes())
        return {
            name: each.control.value
            for name, each in self._axes.items()
            if name in stated or each.control.value != each.axis.default
        }

    def _keep_map_axes_apart(self) -> None:
        if self._across.value == self._up.value:
            with self.holding():
                self._up.value = next(name for name in self._axes if name != self._across.value)

    def _show_case(self, case: Case) -> None:
        self._offer_outputs(len(case.report.outputs))
        self._follow_dtype(case)
        atol, rtol = tolerance_of(self._atol), tolerance_of(self._rtol)
        self.lead.value = verdict_html(case.lead, case.report.verdict)
        self._draw(self._location, self._shown.location_panel)
        self._draw(self._histogram, case.histogram_panel, self._overlay.value)
        self._draw(self._cloud, self._shown.cloud_panel, atol, rtol)

    def _draw(self, picture: PanelPicture, panel_of: Callable[..., Panel], *arguments: Any) -> None:
        if self._drawn.get(picture) != (panel_of, arguments):
            picture.draw(panel_of(*arguments))
            self._drawn[picture] = (panel_of, arguments)

    def _offer_outputs(self, count: int) -> None:
        if count >= len(self._output.options):
            with self.holding():
                self._output.options = [
                    *self._output.options[:1],
                    *((str(n), n) for n in range(count)),
                ]
            self._output.layout.visibility = None

    def _follow_dtype(self, case: Case) -> None:
        """A tolerance that is still the last dtype's default becomes this one's."""
        errors = self._shown.report.errors
        usual = usual_tolerance(errors.dtype if errors else case.point.params["dtype"])
        if (self._atol.value, self._rtol.value) == self._usual:
            with self.holding():
                self._atol.value, self._rtol.value = usual
        self._usual = usual

    def _arranged(self) -> list[ipywidgets.Widget]:
        main = [each.control for each in self._axes.values() if each.prominent]
        more = [each.control for each in self._axes.values() if not each.prominent]
        save = ipywidgets.Button(description="Save as a page", icon="download")
        save.on_click(self._save_clicked)
        under_map = box("lp-row", self._across, self._up)
        under_cloud = box("lp-row", self._atol, self._rtol)
        panels = [
            box("lp-panel", self._map.picture, self._map.progress, under_map),
            box("lp-panel", box("lp-result", self._cloud), under_cloud),
            box("lp-panel", box("lp-result", self._histogram), box("lp-row", self._overlay)),
            box("lp-panel", box("lp-result", self._location), box("lp-row", self._output)),
        ]
        return [
            box("lp-controls", *main),
            self.lead,
            box("lp-panels", *panels),
            ipywidgets.Accordion([box("lp-controls", *more)], titles=["More controls"]),
            self._details,
            box("lp-result", save, self._saved),
        ]

    def _save_clicked(self, _button: object) -> None:
        try:
            outcome = f"Saved {self.save().resolve()}"
        except OSError as error:
            outcome = f"Not saved: {error}"
        self._saved.value = Passage([outcome])._repr_html_()


def _keywords(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={literal(value)}" for name, value in values.items())


def _free_path(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name)[:60].strip("-") or "operator"
    paths = (Path(f"{stem}-case-{number}.html") for number in count(1))
    return next(path for path in paths if not path.exists())
