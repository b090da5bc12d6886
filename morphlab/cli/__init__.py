"""The command line. Each command imports the library only when it runs, so that --help is quick."""

import sys
import warnings

import typer

from ..errors import InputError
from .lab import lab
from .reproduce import PairedParameters, reproduce

app = typer.Typer(
    help="Deformable-model segmentation of medical images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)
app.command(cls=PairedParameters)(reproduce)


def main() -> None:
    """Run a command. Bad input ends in one line, never a traceback."""
    warnings.showwarning = lambda message, *_, **__: print(f"morphlab: note: {message}", file=sys.stderr)
    try:
        app(prog_name="morphlab")
    except (InputError, OSError) as error:
        sys.exit(f"morphlab: {error}")
