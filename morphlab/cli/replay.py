"""`morphlab replay`."""

from typing import Annotated, Any

import typer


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
) -> None:
    """Run the actions of a workbench's log again, and write the mask."""
    from ..actions.export import export
    from ..actions.replay import replay
    from ..io.atomic import check_target, protect

    protect([log])
    check_target(output)
    choice: Any = if_changed
    result = replay(log, image, series=series, if_changed=choice)
    export(result, output)
    print(f"{output}: " + ", ".join(f"{label} = {name}" for name, label in result.names.items()))
