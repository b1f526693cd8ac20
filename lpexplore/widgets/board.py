"""What every live view shares: controls that refresh it, errors in place, and a still picture.

It is built from HTML and picture widgets only. `Output` and `interact` swallow exceptions, so that
a broken notebook passes, and they can stall a headless run.
"""

import contextlib
import threading
import traceback
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets
from PIL import Image

from lpexplore.display import Block, Code, Headline, Shown
from lpexplore.figures.canvas import encode
from lpexplore.figures.style import SHARPNESS
from lpexplore.limits import require_choice
from lpexplore.widgets import audience
from lpexplore.widgets.controls import Control

_STYLE = Path(__file__).with_name("board.css").read_text(encoding="utf-8")
_STILL_NOTICE = "A still picture: run this notebook in JupyterLab for its controls."
_SLOW_SECONDS = 0.4
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True, repr=False)
class Passage(Shown):
    parts: Sequence[Block] = ()

    def blocks(self) -> Sequence[Block]:
        return self.parts


@dataclass(frozen=True)
class Still:
    """A view's present state, for readers who have no kernel."""

    lead: Passage
    picture: Image.Image | None
    details: Passage


class Board(ipywidgets.VBox):
    """A subclass builds its widgets, calls `start`, and gives `update` and `still`."""

    def __init__(self) -> None:
        super().__init__(_dom_classes=["lp-board"])
        self.controls: dict[str, Control] = {}
        self.headless = audience.headless()
        self.lead = text_widget("lp-lead")
        self._holding = False
        self._problem: Passage | None = None

    def update(self) -> None:
        raise NotImplementedError

    def still(self) -> Still:
        raise NotImplementedError

    def start(self, children: Sequence[ipywidgets.Widget], watch: Iterable[Control]) -> None:
        """Show the first state. It is computed here, so that an error in it fails a plain run."""
        self.children = [text_widget("lp-style", f"<style>{_STYLE}</style>"), *children]
        self._refresh(raising=not audience.watched())
        for control in watch:
            control.observe(self._changed, "value")

    def set(self, **values: Any) -> None:
        """Move some controls at once, by name."""
        for name in values:
            require_choice("control", name, self.controls)
        self.move({self.controls[name]: value for name, value in values.items()})

    def move(self, values: Mapping[Control, Any]) -> None:
        with self.holding():
            for control, value in values.items():
                control.value = value
        self._changed()

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Controls that move meanwhile cause no refresh."""
        before, self._holding = self._holding, True
        try:
            yield
        finally:
            self._holding = before

    def _changed(self, _change: object = None) -> None:
        if not self._holding:
            self._refresh(raising=self.headless)

    def _refresh(self, raising: bool) -> None:
        try:
            with self._dimmed_if_slow():
                self.update()
            self._problem = None
        except (Exception, KeyboardInterrupt) as error:
            self._problem = _explained(error)
            self.lead.value = verdict_html(self._problem, "error")
            if raising or isinstance(error, KeyboardInterrupt):
                raise
        finally:
            (self.add_class if self._problem else self.remove_class)("lp-failed")

    @contextlib.contextmanager
    def _dimmed_if_slow(self) -> Iterator[None]:
        timer = threading.Timer(_SLOW_SECONDS, self.add_class, ["lp-busy"])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self.remove_class("lp-busy")

    def present(self) -> Still:
        return Still(self._problem, None, Passage()) if self._problem else self.still()

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        still, metadata = self.present(), {}
        bundle = {} if self.headless else super()._repr_mimebundle_(**keywords)
        picture = ""
        if still.picture:
            width = round(still.picture.width / SHARPNESS)
            bundle["image/png"] = b64encode(encode(still.picture)).decode()
            metadata["image/png"] = {"width": width}
            picture = (
                f'<img src="data:image/png;base64,{bundle["image/png"]}" width="{width}" '
                f'style="max-width:100%;height:auto" alt="{escape(_STILL_NOTICE)}">'
            )
        notice = f"<p><em>{_STILL_NOTICE}</em></p>" if picture else ""
        parts = (still.lead._repr_html_(), picture, still.details._repr_html_(), notice)
        bundle["text/html"] = "".join(parts)
        bundle["text/plain"] = repr(Passage([*still.lead.parts, *still.details.parts]))
        return bundle, metadata


def text_widget(css_class: str, html: str = "") -> ipywidgets.HTML:
    return ipywidgets.HTML(html, _dom_classes=["lp-text", css_class])


def box(css_class: str, *children: ipywidgets.Widget) -> ipywidgets.Box:
    return ipywidgets.Box(children, _dom_classes=[css_class])


def verdict_html(shown: Shown, tone: str) -> str:
    """Text beside a bar whose colour `tone` names: a verdict, or "error"."""
    return f'<div class="lp-verdict lp-{tone}">{shown._repr_html_()}</div>'


def _explained(error: BaseException) -> Passage:
    if isinstance(error, MemoryError):
        return Passage([Headline(f"Too large: {error}")])
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_plumbing(frame.filename)]
    where = [Code("".join(traceback.format_list(own[-3:])).rstrip())] if own else []
    return Passage([Headline(f"{type(error).__name__}: {error}"), *where])


def _is_plumbing(filename: str) -> bool:
    return _PACKAGE in Path(filename).parents or filename == contextlib.__file__
