"""`morphlab segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from .parsing import Overwrite, Roi, Terms, changed, extents_of, seeds_of, strokes_of, terms_of

if TYPE_CHECKING:
    import xarray as xr

POSITION = "[NAME=][T,][Z,]Y,X"
INTERRUPTED = 130  # the shell's code for Ctrl-C


def _points(help_: str) -> Any:
    return typer.Option(metavar="POINTS", help=help_)


def segment(
    source: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file, or a folder of slices.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "--output",
            "-o",
            metavar="MASK",
            help=".nii.gz, .nii, .nrrd, .seg.nrrd, .mha, .tif or .png; or .seg.dcm or .rtstruct.dcm, which "
            "carry the patient's identity.",
        ),
    ],
    seed: Annotated[
        list[str] | None,
        typer.Option(metavar=POSITION, help="A pixel in the object, counted from 0. May be repeated."),
    ] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]CORNER:CORNER", help="A box just round the object. May be repeated."),
    ] = None,
    start: Annotated[
        Path | None, typer.Option(metavar="MASK", help="Start from each structure of this mask.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="MASK", help="Score against this mask.")] = None,
    structure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Which structure of --start and --truth. May be repeated."),
    ] = None,
    radius: Annotated[
        list[float] | None,
        typer.Option(metavar="R", help="Make the seeds discs, in pixels. Give one, or one for each seed."),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="avm, avm-paper, metamorphs, metamorphs-paper, gvf, acwe, snake, or your own "
            "FILE.py:NAME. With heart, one seed in the left ventricle gives lv, myocardium and rv.",
        ),
    ] = "avm",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the method.")
    ] = None,
    roi: Roi = None,
    term: Terms = None,
    mode: Annotated[
        str | None,
        typer.Option(
            "--mode", metavar="MODE", help="In a volume: auto, slices, 3d or plane (seeded slices)."
        ),
    ] = None,
    extent: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]A,B", help="The first and the last slice.")
    ] = None,
    through: Annotated[
        list[str] | None, _points("A point on the boundary, written like a seed. P:Q:... is a stroke.")
    ] = None,
    include: Annotated[list[str] | None, _points("A point or stroke inside the object.")] = None,
    exclude: Annotated[list[str] | None, _points("A point or stroke outside the object.")] = None,
    candidate: Annotated[int, typer.Option(min=0, metavar="K", help="Start from the K-th alternative.")] = 0,
    channel: Annotated[
        list[Path] | None,
        typer.Option(metavar="IMAGE", help="An aligned scan to add as a channel. May be repeated."),
    ] = None,
    series: Annotated[str | None, typer.Option(metavar="S", help="Which series of a folder.")] = None,
    resample: Annotated[
        bool, typer.Option("--resample", help="Interpolate missing, uneven or tilted slices.")
    ] = False,
    contours: Annotated[Path | None, typer.Option(metavar="CSV", help="Also save the contours.")] = None,
    measure: Annotated[Path | None, typer.Option(metavar="CSV", help="Also save measurements.")] = None,
    wall: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also save a heart's wall thickness: a .csv, or a figure."),
    ] = None,
    mesh: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save a .stl, .ply or .obj.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the object under a seed, and save its mask.

    Seeds that share a name are one object. Several names give a label image, numbered in their order.
    """
    import morphlab as ml

    from ..io import write_table
    from ..io.atomic import check_target
    from ..io.writing import format_for
    from ..measurements.cardiac import HEART
    from ..methods import method_of
    from ..shapes.seeds import place
    from ..workbench.export import FIGURES, export_wall, measurements
    from .masks import starts, truths
    from .summary import scores, summary

    if not seed and not box and start is None:
        raise InputError("give a --seed or a --box, or a mask to --start from; see --help")
    if structure and start is None and truth is None:
        raise InputError(
            "--structure chooses from --start or --truth; to name an object, use --seed NAME=..."
        )
    seeds, colours = seeds_of(seed or [], radius or [], box or []), dict[str, str]()
    heart = method.strip().lower() == "heart"
    if heart and (len(seed or []) != 1 or box or start or settings or roi or term or mode or candidate):
        raise InputError("--method heart takes one --seed in the left ventricle, corrections and --extent")
    if wall and not (heart and wall.suffix.lower() in (".csv", *FIGURES)):
        raise InputError(f"--wall needs --method heart, and a name that ends with .csv, {', '.join(FIGURES)}")
    chosen = method_of(
        "avm" if heart else method, **{k: v for k, v in (("roi", roi), ("terms", terms_of(term))) if v}
    )
    for setting in settings or []:
        chosen = changed(chosen, setting)
    format_for(out)
    check_target(out)
    image = ml.read([source, *channel] if channel else source, series=series, resample=resample)
    if start is not None:
        started, colours = starts(start, image, structure or [])
        seeds = {name: [*started.get(name, []), *seeds.get(name, [])] for name in started | seeds}
    names = HEART if heart else list(seeds)
    references = truths(truth, image, names, structure or []) if truth else {}
    _check_outputs(image, out, [contours, measure], mesh, wall, overwrite)
    typed = {"through": through, "include": include, "exclude": exclude}
    options: dict[str, Any] = {kind: strokes_of(kind, texts, names) for kind, texts in typed.items() if texts}
    if extent:
        spans = extents_of(extent, names)
        options["extent"] = spans[names[0]] if heart and "=" not in "".join(extent) else spans
    if mode is not None:
        options["mode"] = mode

    first = next(iter(seeds.values()))[0]
    result = (
        ml.segment_heart(image, first, **options)
        if heart
        else ml.segment(image, seeds, chosen, candidate=candidate, **options)
    )
    ml.write(result, out, colours=colours, overwrite=overwrite)
    print(*summary(result), *scores(result, references), f"Saved {out}", sep="\n")
    if any(outcome.status == "interrupted" for part in result.parts.values() for outcome in part.values()):
        typer.echo(f"morphlab: interrupted; {out} holds only the slices that were done", err=True)
        raise typer.Exit(INTERRUPTED)
    if contours:
        outlines = {name: result[name].contours for name in names}
        ml.write_contours(outlines, contours, like=image, overwrite=overwrite)
        print(f"Saved {contours}")
    if measure:
        write_table(
            ml.measure(result, per_slice=True) if result.mode == "plane" else measurements(result),
            measure,
            overwrite=overwrite,
        )
        print(f"Saved {measure}")
    if wall:
        export_wall(result, wall, overwrite=overwrite)
        print(f"Saved {wall}")
    if mesh:
        frame = min(place(first, image))[0] if "t" in image.dims else None
        ml.write(ml.scene(result, t=frame), mesh, overwrite=overwrite)
        print(f"Saved {mesh}")


def _check_outputs(
    image: xr.DataArray,
    out: Path,
    tables: list[Path | None],
    mesh: Path | None,
    wall: Path | None,
    overwrite: bool,
) -> None:
    from ..io import check_writable
    from ..io.atomic import check_target
    from ..io.meshes import SUFFIXES, check_mesh
    from ..io.tables import check_table

    check_writable(out, image, overwrite=overwrite)
    targets = [check_target(path) for path in (out, *tables, mesh, wall) if path]
    if len(set(targets)) < len(targets):
        raise InputError("two outputs have the same name; give each its own")
    for path, suffixes in [*((table, (".csv",)) for table in tables), (mesh, SUFFIXES)]:
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{path} must end with {' or '.join(suffixes)}")
    for table in filter(None, [*tables, wall]):
        check_table(table, overwrite)
    if mesh:
        check_mesh(mesh, overwrite)
    if mesh and image.sizes.get("z", 1) < 2:
        raise InputError("--mesh needs a volume, and the image has one slice; use --contours")
