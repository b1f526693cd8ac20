"""A picture that can be pointed at, and a panel shown in one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from PIL import Image

from lpexplore.figures.canvas import Canvas, encode
from lpexplore.figures.panel import Panel
from lpexplore.figures.style import SHARPNESS

PANEL_WIDTH = 480


class Picture(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("picture.js").read_text(encoding="utf-8")

    jpeg = traitlets.Bytes().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)
    width = traitlets.Int().tag(sync=True)
    gesture = traitlets.Enum(["none", "click", "drag"], "none").tag(sync=True)
    # Shares of the width and height, and a count so that the same place twice is a change.
    # Unlike custom messages, changes of a trait are merged while the kernel is busy.
    pointer = traitlets.List(traitlets.Float()).tag(sync=True)

    def __init__(self, headless: bool, **traits: Any) -> None:
        super().__init__(**traits)
        self.image: Image.Image | None = None
        self.headless = headless

    def show(self, image: Image.Image | None, alt: str = "") -> None:
        self.image = image
        if not self.headless:
            with self.hold_sync():
                self.jpeg = encode(image, quickly=True) if image else b""
                self.width, self.alt = round(image.width / SHARPNESS) if image else 0, alt


class PanelPicture(Picture):
    def __init__(self, headless: bool, height: int) -> None:
        super().__init__(headless)
        self.canvas = Canvas(PANEL_WIDTH, height)

    def draw(self, panel: Panel) -> None:
        self.show(self.canvas.draw(panel), panel.frame.title)

    def on(self, gesture: str, handler: Callable[[float, float], None]) -> None:
        """Call `handler` with the data coordinates of a click or a drag inside the axes."""

        def pointed(change: Any) -> None:
            if place := self.canvas.locate(*change.new[:2]):
                handler(*place)

        self.gesture = gesture
        self.observe(pointed, "pointer")
