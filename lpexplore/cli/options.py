"""What several subcommands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click


def _page_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Taken for a bare flag, `--html` swallows the next file, which may be the only copy."""
    if path and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"the page would overwrite {path}; give a name that ends in .html")
    return path


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_page_path,
    metavar="FILE",
    help="Also write the result as a self-contained page.",
)


def write_page(path: Path | None, title: str, results: Sequence[Any], plotted: Any = None) -> None:
    """Do what `--html` asks for, if it was given."""
    if path is None:
        return
    from lpexplore.pages import result_page
    from lpexplore.storage import write_atomically

    pictures = []
    if plotted is not None:
        from lpexplore import figures

        pictures.append(figures.png(figures.plot(plotted)))
    command = click.get_current_context().obj
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, result_page(title, results, pictures=pictures, reproduce=command))
