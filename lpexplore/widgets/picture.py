"""A picture that can be pointed at, and a panel shown in one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets
from PIL import Image

from lpexplore.figures.canvas import Canvas, encode
from lpexplore.figures.panel import Panel
from lpexplore.figures.style import SHARPNESS

PANEL_WIDTH = 480


class Pointer(anywidget.AnyWidget):
    """Reports clicks or drags. It needs no update from the kernel, and so does not hold the image:
    an anywidget that takes a busy browser over two seconds to load ignores updates for good.
    """

    _esm = Path(__file__).with_name("pointer.js").read_text(encoding="utf-8")

    gesture = traitlets.Enum(["click", "drag"]).tag(sync=True)
    # Shares of the width and height, and the time so that the same place twice is a change.
    # Unlike custom messages, changes of a trait are merged while the kernel is busy.
    place = traitlets.List(traitlets.Float()).tag(sync=True, echo_update=False)


class Picture(ipywidgets.Box):
    def __init__(self, headless: bool) -> None:
        self.headless = headless
        self.image: Image.Image | None = None
        self.view = ipywidgets.Image(format="jpeg", width=0)
        super().__init__([self.view], _dom_classes=["lp-picture"])

    def show(self, image: Image.Image | None) -> None:
        self.image = image
        if not self.headless:
            with self.view.hold_sync():
                self.view.value = encode(image, quickly=True) if image else b""
                self.view.width = round(image.width / SHARPNESS) if image else 0


class PanelPicture(Picture):
    def __init__(self, name: str, headless: bool, height: int) -> None:
        super().__init__(headless)
        self.add_class(f"lp-{name}")
        self.title = ""
        self.canvas = Canvas(PANEL_WIDTH, height)

    def draw(self, panel: Panel) -> None:
        self.title = panel.frame.title
        self.show(self.canvas.draw(panel))

    def on(self, gesture: str, handler: Callable[[float, float], None]) -> None:
        """Call `handler` with the data coordinates of a click or a drag inside the axes."""

        def pointed(change: Any) -> None:
            if place := self.canvas.locate(*change.new[:2]):
                handler(*place)

        pointer = Pointer(gesture=gesture)
        pointer.observe(pointed, "place")
        self.children = [self.view, pointer]
