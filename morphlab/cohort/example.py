"""Tables of cases to try `batch` on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..data import fetch, phantoms, public
from ..data.case import check_kind
from ..errors import InputError
from ..io import write
from ..io.atomic import FilePath, as_path, atomic

Cells = dict[str, Any]


def example_cohort(
    folder: FilePath, data: str = "builtin", *, patients: int | None = None, heart: bool = False
) -> Path:
    """Write ``cases.csv`` in `folder`, for short-axis MR at end-diastole and end-systole. Returns its path.

    Built-in data is six phantoms by default, whose scans are written too. Public data is the 20 patients
    from ACDC. The columns ``first`` and ``last`` hold the slices where the truth ends. No file is replaced.
    With `heart` it is for that method: each truth has all three structures, and there are no ends.
    """
    if patients is not None and not (isinstance(patients, int) and patients > 0):
        raise InputError(f"patients must be a positive whole number, not {patients!r}")
    path = as_path(folder) / "cases.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = _acdc(patients) if check_kind(data) == "public" else _phantoms(path.parent, patients or 6, heart)
    unused = ["radius", "first", "last", "label"] * heart
    text = pd.DataFrame(rows).drop(columns=unused, errors="ignore").to_csv(index=False).encode()
    if path.exists() and path.read_bytes() != text:
        raise InputError(f"{path} holds another table, which would be replaced; choose another folder")
    if not path.exists():
        with atomic(path) as temporary:
            temporary.write_bytes(text)
    return path


def _cells(patient: str, phase: str, scan: Any, truth: xr.DataArray) -> Cells:
    filled = np.flatnonzero(truth.any(["y", "x"]))
    seed = dict(zip("zyx", scan.center, strict=True), radius=scan.radius)
    return {"patient": patient, "phase": phase, **seed, "first": filled[0], "last": filled[-1]}


def _phantoms(folder: Path, patients: int, whole: bool) -> Iterator[Cells]:
    (folder / "phantoms").mkdir(exist_ok=True)
    for number in range(patients):
        weakness, noise = np.random.default_rng(number).uniform([0, 6], [0.6, 16])
        for phase, contraction in (("ED", 0), ("ES", 1 - weakness)):
            patient = f"P{number + 1:02}"
            heart = phantoms.heart_mr_stack(contraction=contraction, noise=noise, rng=number)
            stems = {"image": "image", "truth": "heart" if whole else "truth"}
            files = {kind: f"phantoms/{patient}_{phase}_{stem}.nii.gz" for kind, stem in stems.items()}
            truth = (
                heart.truth + 2 * heart.parts["myocardium"] + 3 * heart.parts["rv"] if whole else heart.truth
            )
            for kind, array in (("image", heart.image.round().astype(np.int16)), ("truth", truth)):
                if not (folder / files[kind]).exists():
                    write(array, folder / files[kind])
            yield {**_cells(patient, phase, heart, heart.truth), **files}


def _acdc(patients: int | None) -> Iterator[Cells]:
    rows = [row for row in public.rows() if row["group"] == "lv-mr-3d"][: patients and 2 * patients]
    for row, case in zip(rows, public.load(rows), strict=True):
        assert case.truth is not None
        patient, phase = case.name.split("_")
        files = {kind: fetch(row["dataset"], row[kind]).absolute() for kind in ("image", "truth")}
        yield {**_cells(patient, phase, case, case.truth), **files, "label": row["label"]}
