"""The command line. Each command imports the library only when it runs, so that --help is quick."""

import sys
import warnings

import typer

from ..errors import InputError

app = typer.Typer(
    help="Deformable-model segmentation of medical images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    """Run a command. Bad input ends in one line, never a traceback."""
    warnings.showwarning = lambda message, *_, **__: print(f"morphlab: note: {message}", file=sys.stderr)
    try:
        app(prog_name="morphlab")
    except (InputError, OSError) as error:
        sys.exit(f"morphlab: {error}")
