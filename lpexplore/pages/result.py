"""A page of results, outside any notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

from PIL import Image

from lpexplore import __version__
from lpexplore.display import Block, Shown
from lpexplore.pages.frame import document, element, picture

_SCREEN_DPI = 100  # what the figures are laid out for


@dataclass(frozen=True, repr=False)
class _Blocks(Shown):
    items: Sequence[Block]

    def blocks(self) -> Sequence[Block]:
        return self.items


def result_page(
    title: str,
    results: Sequence[Shown | Block],
    *,
    pictures: Sequence[bytes] = (),
    reproduce: str = "",
) -> str:
    """One HTML file: the first block as its conclusion, the PNG `pictures`, then the rest."""
    blocks = [
        block
        for result in results
        for block in (result.blocks() if isinstance(result, Shown) else [result])
    ]
    tone = "good" if all(getattr(result, "ok", True) for result in results) else "bad"
    body = [
        element("p", f"lpexplore {__version__}", "kicker"),
        element("h1", title),
        f'<section class="lead {tone}">{_Blocks(blocks[:1])._repr_html_()}</section>',
        *(
            f'<div class="output">{picture(png, title, width=_width(png))}</div>'
            for png in pictures
        ),
        f'<div class="output">{_Blocks(blocks[1:])._repr_html_()}</div>',
    ]
    if reproduce:
        body += [element("h2", "How to reproduce"), element("pre", reproduce)]
    return document(title, body)


def _width(png: bytes) -> int:
    """In CSS pixels, so that a picture made sharp for dense screens is not also made large."""
    with Image.open(BytesIO(png)) as image:
        dots_per_inch, _ = image.info.get("dpi", (_SCREEN_DPI, _SCREEN_DPI))
        return round(image.width * _SCREEN_DPI / dots_per_inch)
