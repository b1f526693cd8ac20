"""What a reader would see in a figure, found from matplotlib's own measurements."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text


def drawn_texts(figure):
    figure.canvas.draw()
    axes = [each for ax in figure.axes for each in (ax, *ax.child_axes)]
    ticks = [label for ax in axes for label in (*ax.get_xticklabels(), *ax.get_yticklabels())]
    others = [text for ax in axes for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts)]
    legends = [text for legend in figure.legends for text in legend.get_texts()]
    texts: list[Text] = [*figure.texts, *ticks, *others, *legends]
    return [text for text in texts if text.get_text()]


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in drawn_texts(figure))


def assert_legible(figure):
    """Every axis is labelled, and no text is cut off, on other text, or on another's axes."""
    for ax in figure.axes:
        assert ax.get_xlabel() and ax.get_ylabel()
    boxes = [(text, text.get_window_extent().padded(-1)) for text in drawn_texts(figure)]
    for text, box in boxes:
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), text
        covered = [ax for ax in figure.axes if box.overlaps(ax.bbox) and text not in ax.texts]
        assert not covered, text
    for (first, one), (second, other) in combinations(boxes, 2):
        both_slanted = first.get_rotation() % 90 and second.get_rotation() % 90
        assert both_slanted or not one.overlaps(other), (first, second)


def colour_at(ax, x, y):
    """The drawn colour at a point in data coordinates, as #rrggbb."""
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())
    column, row = ax.transData.transform((x, y))
    return "#" + bytes(pixels[int(len(pixels) - row), int(column), :3]).hex()
