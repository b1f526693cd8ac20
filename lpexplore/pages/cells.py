"""An executed notebook's cells as HTML that fetches nothing and runs nothing."""

import re
from base64 import b64decode
from pathlib import Path
from urllib.parse import unquote

from bs4 import BeautifulSoup
from nbconvert.filters import ansi2html, strip_ansi
from nbconvert.filters.markdown_mistune import InvalidNotebook, IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from lpexplore.pages.frame import element, picture

CODE_STYLE = "\n".join(HtmlFormatter().get_token_style_defs(".highlight"))

_ACTIVE_TAGS = ["script", "link", "iframe", "frame", "object", "embed", "meta", "base"]
_FETCHING_ATTRIBUTES = {"src", "srcset", "poster", "background", "href", "xlink:href"}
_FETCHING_STYLE = re.compile(r"url\(\s*(?![\"']?(data:|#))|@import", re.IGNORECASE)
_LONG_WORD = re.compile(r"\S{48}")


def cell_html(cell: NotebookNode, folder: Path) -> str:
    """`folder` is where the pictures that Markdown refers to lie."""
    if cell.cell_type == "markdown":
        prose = _markdown(cell.source, folder, cell.get("attachments", {}))
        return f'<div class="prose">{prose}</div>'
    if cell.cell_type != "code":
        return ""
    failed = cell.metadata.get("papermill", {}).get("exception")
    attributes = 'class="source failed" id="failure"' if failed else 'class="source"'
    source = highlight(cell.source, PythonLexer(), HtmlFormatter())
    shown = filter(None, (_output_html(output, folder) for output in cell.outputs))
    outputs = "".join(f'<div class="output">{html}</div>' for html in shown)
    return f"<div {attributes}>{source}</div>{outputs}"


def _output_html(output: NotebookNode, folder: Path) -> str:
    if output.output_type == "error":
        return element("pre", strip_ansi("\n".join(output.traceback)).lstrip("-\n"), "error")
    if output.output_type == "stream":
        return _terminal(output.text)
    data = output.data
    if "text/html" in data:
        return _inert(data["text/html"])
    if "text/markdown" in data:
        return _markdown(data["text/markdown"], folder, {})
    if "image/svg+xml" in data:
        return picture(data["image/svg+xml"].encode(), "Figure", "image/svg+xml")
    for mime_type in ("image/png", "image/jpeg", "image/gif"):
        if mime_type in data:
            width = output.metadata.get(mime_type, {}).get("width")
            return picture(b64decode(data[mime_type]), "Figure", mime_type, width)
    return _terminal(data.get("text/plain", ""))


def _terminal(text: str) -> str:
    """As a terminal would leave it: a progress bar shows only its last state."""
    text = re.sub(r"[^\r\n]*\r(?=[^\n])", "", text).strip("\r\n")
    return f"<pre>{ansi2html(text)}</pre>" if text.strip() else ""


class _Renderer(IPythonRenderer):
    def image(self, text: str, url: str, title: str | None = None) -> str:
        """nbconvert would look for `my plot.png` or `图.png` under its percent-encoded name."""
        return super().image(text, url if url.startswith("attachment:") else unquote(url), title)

    def inline_html(self, html: str) -> str:
        """In looking for pictures, nbconvert would turn `<b>text</b>` into `<b></b>text`."""
        return super().inline_html(html) if html.lower().startswith("<img") else html


def _markdown(source: str, folder: Path, attachments: dict[str, dict[str, str]]) -> str:
    renderer = _Renderer(
        escape=False,
        exclude_anchor_links=True,
        embed_images=True,
        path=str(folder),
        attachments=attachments,
    )
    try:
        return _inert(MarkdownWithMath(renderer).render(source))
    except (InvalidNotebook, OSError):  # a picture that cannot be had must not cost the page
        return element("pre", source)


def _inert(html: str) -> str:
    """Also closes open tags, so that one output cannot swallow the rest of the page."""
    soup = BeautifulSoup(html, "html.parser")
    for tag in soup.find_all(_ACTIVE_TAGS) + soup.find_all("style", string=_FETCHING_STYLE):
        tag.extract()
    for tag in soup.find_all(True):
        tag.attrs = {k: v for k, v in tag.attrs.items() if _is_inert(tag.name, k, str(v))}
        if tag.name == "img" and "src" not in tag.attrs:
            tag.replace_with(f"[{tag.get('alt') or 'picture'}: not embedded]")
    for cell in soup.find_all("td", string=_LONG_WORD):
        cell["class"] = "long"
    return str(soup)


def _is_inert(tag: str, attribute: str, value: str) -> bool:
    if tag == "a" and attribute == "href":
        return not value.strip().lower().startswith("javascript:")
    if attribute in _FETCHING_ATTRIBUTES:
        return value.startswith(("data:", "#"))
    if attribute == "style":
        return not _FETCHING_STYLE.search(value)
    return not attribute.startswith("on")
