"""`morphlab learn`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .parsing import Overwrite


def learn(
    folder: Annotated[Path, typer.Argument(help="Images and their masks; see below.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="An .npz file.")] = Path(
        "learnt.npz"
    ),
    label: Annotated[int | None, typer.Option(min=1, metavar="N", help="Learn only this label.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Adapt the prediction module to your labelled slices or volumes, for use as --roi FILE.

    The folder holds images/ and masks/ (or labels/) with like names, or has NAME_mask beside each NAME.
    """
    from ..data.folder import labelled_in
    from ..learning import learn as adapt
    from ..learning import verdict
    from ..roi.learnt.weights import check_weights

    check_weights(out, overwrite)
    _, images, masks = zip(*labelled_in(folder, label), strict=True)
    print(f"Learning from {len(images)} images", flush=True)
    roi = adapt(images, masks, out, overwrite=overwrite, progress=sys.stderr.isatty())
    print(*[verdict(roi)] * (not sys.stderr.isatty()), f"Saved {out}; use it with --roi {out}", sep="\n")
