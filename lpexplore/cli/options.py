"""What several subcommands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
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
