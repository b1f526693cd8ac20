"""`lpexplore compare` and `lpexplore check`, for arrays that were dumped to files."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from lpexplore.cli.options import html_option, write_page

_FILES = "A file is .npy, .npz, .safetensors or raw bytes. FILE:KEY picks one array out of several."

# Each applies to the files that do not say it themselves, or as FILE=VALUE to one of them.
_FILE_OPTIONS = {
    "--dtype": ("D", "What void, integer or raw data holds, such as bf16."),
    "--shape": ("M,N", "The shape of raw bytes."),
    "--byteorder": ("little|big", "The byte order of raw or void data.  [default: little]"),
    "--order": ("C|F", "The memory order of raw bytes.  [default: C]"),
}
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def _file_options(command: Callable[..., int]) -> Callable[..., int]:
    for flag, (value, text) in reversed(_FILE_OPTIONS.items()):
        command = click.option(flag, multiple=True, metavar=f"[FILE=]{value}", help=text)(command)
    return command


def _limit(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"{value} is not a finite number of at least 0")
    return value


@click.command(epilog=_FILES)
@click.argument("actual")
@click.argument("expected")
@_file_options
@click.option("--atol", type=float, callback=_limit, help="Absolute tolerance.")
@click.option("--rtol", type=float, callback=_limit, help="Relative tolerance.")
@_json_option
@html_option
def compare(
    actual: str,
    expected: str,
    atol: float | None,
    rtol: float | None,
    as_json: bool,
    html: Path | None,
    **file_options: tuple[str, ...],
) -> int:
    """Measure the errors of ACTUAL against EXPECTED.

    Given --atol or --rtol, exits 1 if any |actual - expected| exceeds atol + rtol * |expected|.
    """
    from lpexplore.cli.comparison import Comparison
    from lpexplore.cli.files import Dumps

    dumps = Dumps([actual, expected], file_options)
    tolerance = None if atol is None and rtol is None else (atol or 0.0, rtol or 0.0)
    pairs = dumps.read_pairs(actual, expected)
    comparison = Comparison.of(pairs, dumps.settings(actual).get("dtype"), tolerance)
    write_page(html, f"{actual} against {expected}", [comparison], plotted=comparison.errors)
    _show(comparison, "compare", as_json)
    return int(not comparison.ok)


# Unknown options pass as arguments, so that a constant input may be negative.
@click.command(epilog=_FILES, context_settings={"ignore_unknown_options": True})
@click.argument("actual")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--formula", required=True, metavar="FILE.py:NAME", help="The formula, in NumPy.")
@click.option(
    "--contract",
    default="single",
    show_default=True,
    metavar="NAME",
    help="What the implementation may do: single, stepwise or narrow.",
)
@_file_options
@_json_option
@html_option
def check(
    actual: str,
    inputs: tuple[str, ...],
    formula: str,
    contract: str,
    as_json: bool,
    html: Path | None,
    **file_options: tuple[str, ...],
) -> int:
    """Say whether the errors in ACTUAL are rounding or a bug.

    ACTUAL may come from any device. Each INPUT is a file or a number, in the formula's order.
    Exits 1 unless the verdict is rounding.
    """
    from lpexplore.analysis.verdict import check as judge
    from lpexplore.cli.files import Dumps, read_formula

    for argument in (actual, *inputs):
        if argument.startswith("--"):
            raise click.NoSuchOption(argument)
    dumps = Dumps([actual, *inputs], file_options)
    outputs = tuple(dumps.read(actual).values())
    with redirect_stdout(sys.stderr):  # what the user's file prints must not spoil the JSON
        function = read_formula(formula)
        values = dumps.read_inputs(inputs, function)
        result = outputs if len(outputs) > 1 else outputs[0]
        try:
            report = judge(result, function, *values, contract=contract)
        except (ValueError, MemoryError):
            raise
        except Exception as error:
            raise ValueError(f"{formula} raised {type(error).__name__}: {error}") from None
        write_page(html, f"{actual} against {formula}", [report], plotted=report)
    _show(report, "check", as_json)
    return int(not report.ok)


def _show(result: Any, format_name: str, as_json: bool) -> None:
    from lpexplore.storage import header

    if as_json:
        print(json.dumps(header(format_name, 1) | result.to_record(), indent=1, allow_nan=False))
    else:
        print(result)
