"""How results show themselves: one description, rendered as text or as escaped HTML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

_SHORT_CELL = 12  # an index such as [4, 26] should not break over two lines


def cell_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return "" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


class Shown:
    """A result that prints, and displays in a notebook, from its `blocks`."""

    def blocks(self) -> Sequence["Block"]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(_block_text(block) for block in self.blocks()).strip("\n")

    def _repr_html_(self) -> str:
        return f"<div>{''.join(_block_html(block) for block in self.blocks())}</div>"


@dataclass(frozen=True)
class Headline:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True, repr=False)
class Table(Shown):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""

    def blocks(self) -> Sequence["Block"]:
        return [self]

    def column(self, name: str) -> list[Any]:
        position = list(self.columns).index(name)
        return [row[position] for row in self.rows]


Block = str | Headline | Code | Table  # a str is a paragraph, with `code` in backticks


def _block_text(block: Block) -> str:
    if not isinstance(block, Table):
        return block if isinstance(block, str) else block.text
    rows = [[cell_text(value) for value in row] for row in (block.columns, *block.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([block.title, *lines])


def _block_html(block: Block) -> str:
    match block:
        case Headline(text):
            return f"<p><strong>{escape(text)}</strong></p>"
        case Code(text):
            return f"<pre>{escape(text)}</pre>"
        case Table(columns, rows, title):
            caption = f"<p>{escape(title)}</p>" if title else ""
            head, body = _row_html("th", columns), "".join(_row_html("td", row) for row in rows)
            return (
                f'{caption}<table style="margin-left:0;table-layout:auto">'
                f"<thead>{head}</thead><tbody>{body}</tbody></table>"
            )
    return "<p>" + re.sub("`([^`]+)`", r"<code>\1</code>", escape(block)) + "</p>"


def _row_html(tag: str, values: Sequence[Any]) -> str:
    cells = []
    for text in map(cell_text, values):
        unbroken = ";white-space:nowrap" if len(text) <= _SHORT_CELL else ""
        cells.append(f'<{tag} style="text-align:left{unbroken}">{escape(text)}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"
