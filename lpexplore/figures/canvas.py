"""A panel drawn again and again: only what changed is redrawn, over a saved picture of the rest."""

import io
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from lpexplore.figures.axis import Axis
from lpexplore.figures.drawing import add_frame, add_note, blank_figure, set_ticks
from lpexplore.figures.layout import PAD, Layout, fit
from lpexplore.figures.panel import Panel
from lpexplore.figures.style import NOTE, SHARPNESS

# matplotlib is not safe to use from two threads, and a sweep draws from its own.
DRAWING = threading.RLock()


class Canvas:
    """Three layers: the title and legend, the axes, and the marks with the note."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self._least_height = width, height
        self._layout: Layout | None = None

    def draw(self, panel: Panel) -> Image.Image:
        with DRAWING:
            note = NOTE.wrap(panel.note, self.width - 2 * PAD)
            layout = fit(panel.frame, len(note), self.width, self._least_height)
            previous, self._layout = self._layout, None  # so that an interrupted draw starts afresh
            if previous is None or _without_indices(layout) != _without_indices(previous):
                self._draw_surround(layout)
            if layout != previous:
                self._draw_axes(layout)
            self._draw_marks(panel, note)
            self._layout = layout
            pixels = np.asarray(self._canvas.buffer_rgba())
            return Image.fromarray(pixels).convert("RGB")

    def locate(self, across: float, down: float) -> tuple[float, float] | None:
        """The data coordinates of a point given as shares of the picture, if it is in the axes."""
        with DRAWING:
            if self._layout is None:
                return None
            pixel = self._ax.figure.transFigure.transform((across, 1 - down))
            if not self._ax.bbox.contains(*pixel):
                return None
            x, y = self._ax.transData.inverted().transform(pixel)
            return _on_scale(self._layout.x, x), _on_scale(self._layout.y, y)

    def _draw_surround(self, layout: Layout) -> None:
        figure = blank_figure(layout.width, layout.height, SHARPNESS)
        self._canvas = FigureCanvasAgg(figure)
        self._ax = add_frame(figure, layout)
        self._note = add_note(figure, (), 0, layout.note_top)
        self._axes_layer = [self._ax.xaxis, self._ax.yaxis]
        for artist in self._axes_layer:
            artist.set_animated(True)
        self._canvas.draw()
        self._surround = self._canvas.copy_from_bbox(figure.bbox)

    def _draw_axes(self, layout: Layout) -> None:
        self._canvas.restore_region(self._surround)
        set_ticks(self._ax, layout)
        for artist in self._axes_layer:
            self._ax.draw_artist(artist)
        self._background = self._canvas.copy_from_bbox(self._ax.figure.bbox)

    def _draw_marks(self, panel: Panel, note: Sequence[str]) -> None:
        self._canvas.restore_region(self._background)
        fixed = set(self._ax.get_children())
        panel.marks(self._ax)
        self._note.set_text("\n".join(note))
        marks = [artist for artist in self._ax.get_children() if artist not in fixed]
        for artist in sorted([*marks, self._note], key=lambda artist: artist.get_zorder()):
            self._ax.draw_artist(artist)
        self._note.set_text("")
        for artist in marks:
            artist.remove()
        self._ax.containers.clear()


def _on_scale(axis: Axis, value: float) -> float:
    """A drag past a log axis's last decade would stretch the axis, and then run away with it."""
    if axis.scale != "log" or axis.span is None:
        return float(value)
    low, high = np.log10(axis.span)
    return float(np.clip(value, 10 ** np.ceil(low), 10 ** np.floor(high)))


def _without_indices(layout: Layout) -> Layout:
    """A tensor's size changes the ticks of its map at every step, and nothing else."""

    def blank(axis: Axis) -> Axis:
        return replace(axis, limits=(0, 1), ticks=()) if axis.scale == "index" else axis

    return replace(layout, x=blank(layout.x), y=blank(layout.y))


def encode(picture: Image.Image, *, quickly: bool) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "png", compress_level=1 if quickly else 6)
    return buffer.getvalue()


def tiled(pictures: Sequence[Image.Image], columns: int) -> Image.Image:
    """Pictures in rows of `columns`."""
    width = max(picture.width for picture in pictures)
    rows = [pictures[start : start + columns] for start in range(0, len(pictures), columns)]
    heights = [max(picture.height for picture in row) for row in rows]
    whole = Image.new("RGB", (width * columns, sum(heights)), "white")
    for number, row in enumerate(rows):
        for column, picture in enumerate(row):
            whole.paste(picture, (column * width, sum(heights[:number])))
    return whole
