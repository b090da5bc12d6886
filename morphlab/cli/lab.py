"""`morphlab lab`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

FIRST = "tour.ipynb"


def lab(
    context: typer.Context,
    folder: Annotated[
        str, typer.Argument(metavar="[DIR]", help="Where the notebooks are kept.")
    ] = "notebooks",
) -> None:
    """Put the notebooks in DIR if they are absent, and open JupyterLab there.

    Other options, such as --no-browser or --port=8890, go to JupyterLab.
    """
    from jupyterlab.labapp import LabApp

    from ..reproduce.notebooks import copy_absent

    options = context.args
    if folder.startswith("-"):  # no DIR was given, so Click took JupyterLab's first option for it
        folder, options = "notebooks", [folder, *options]
    place = Path(folder).expanduser().absolute()
    if copied := copy_absent(place):
        print(f"Copied {len(copied)} notebooks to {place}", flush=True)
    start = (
        []
        if any("default_url" in option for option in options)
        else [f"--LabApp.default_url=/lab/tree/{FIRST}"]
    )
    sys.argv = ["jupyter-lab", f"--ServerApp.root_dir={place}", *start, *options]
    LabApp.launch_instance()
