"""`lpexplore doctor`."""

import click


@click.command()
def doctor() -> int:
    """Show the back ends, and how to get what is missing."""
    return 0
