"""The command line. Each command imports the library only when it runs, so that --help is quick."""

import atexit
import gc
import io
import sys
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from ..errors import InputError
from .batch import batch
from .lab import lab
from .learn import learn
from .replay import replay
from .reproduce import PairedParameters, reproduce
from .segment import segment


class Commands(TyperGroup):
    """Reports a bad or missing option like any other bad input."""

    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except typer.BadParameter as error:
            raise InputError(f"{error.format_message().rstrip('.')}; see --help") from None


app = typer.Typer(
    cls=Commands,
    help="Deformable-model segmentation of medical images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(segment)
app.command()(replay)
app.command()(batch)
app.command()(learn)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)
app.command(cls=PairedParameters)(reproduce)


def main() -> None:
    """Run a command. Bad input ends in one line, never a traceback."""
    # The libraries make many objects and little garbage. Searching them, as they load and again at exit,
    # would take a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that cannot be encoded is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: print(f"morphlab: note: {message}", file=sys.stderr)
    try:
        app(prog_name="morphlab")
    except (InputError, OSError) as error:
        sys.exit(f"morphlab: {error}")
