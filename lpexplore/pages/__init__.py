"""Self-contained HTML and Markdown: one file each, no script and no network request."""

from lpexplore.pages.result import result_page

__all__ = ["result_page"]
