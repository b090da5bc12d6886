"""`morphlab replay`."""

from typing import Annotated, Any

import typer

from .parsing import Overwrite


def replay(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A log that the workbench saved.")],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="MASK", help="The mask to write; or a mesh, or a .csv table."),
    ],
    image: Annotated[
        str | None, typer.Option("--image", metavar="IMAGE", help="By default the one that the log names.")
    ] = None,
    series: Annotated[str | None, typer.Option(metavar="S", help="The series of a DICOM folder.")] = None,
    if_changed: Annotated[
        str,
        typer.Option(
            metavar="keep|update|fail",
            help="If an action no longer gives the saved mask: write the saved one, the new one, or none.",
        ),
    ] = "keep",
    frame: Annotated[
        int | None, typer.Option(min=0, metavar="T", help="The frame of a cine, for a mesh or a DICOM file.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the actions of a workbench's log again, and write the mask."""
    from ..io.atomic import protect
    from ..workbench.export import check_export, export
    from ..workbench.replay import replay
    from ..workbench.session import Session

    protect([log])
    session = Session.open(log, image, series=series)
    check_export(output, overwrite)
    choice: Any = if_changed
    result = replay(log, session.image, if_changed=choice)
    export(result, output, t=frame, colours=session.colours, extents=session.extents, overwrite=overwrite)
    print(f"{output}: " + ", ".join(f"{label} = {name}" for name, label in result.names.items()))
