"""Between an image and the full box of voxels that NIfTI, NRRD and MetaImage store.

These formats need a z axis to place a slice or to hold time, and have no way to say "uncalibrated". A stamp
such as ``dims=tyx unit=pixel`` in morphlab's mark lets such an image read back as it was.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import DIMS, Grid, build_image, grid_of

SHEAR = 1e-4  # the cosine between two axes, past which ITK no longer calls them perpendicular
LENGTHS = {
    **dict.fromkeys(("m", "metre"), 1e3),
    **dict.fromkeys(("cm", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimetre"), 1.0),
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", r"\u00b5m", "micron", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometre"), 1e-6),
}


@dataclass(frozen=True)
class Layout:
    """How an image is stored: the box's axes and shape, its index-to-LPS affine, and the stamp."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    affine: np.ndarray
    stamp: str
    grid: Grid


def layout_of(image: xr.DataArray) -> Layout:
    """The box for the image, leaving colour aside."""
    grid = grid_of(image)
    affine = np.array(grid.header.get("placement", np.eye(4))) @ grid.affine
    flat = grid.header["axes"] == 2 if "axes" in grid.header else np.array_equal(affine[2], (0, 0, 1, 0))
    dims = DIMS[0 if "t" in image.dims else 2 if flat and "z" not in image.dims else 1 : 4]
    own = "".join(dim for dim in dims if dim in image.dims)
    stamp = f"dims={own} unit={'mm' if grid.calibrated else 'pixel'}"
    return Layout(dims, tuple(image.sizes.get(dim, 1) for dim in dims), affine, stamp, grid)


def from_box(
    path: Path,
    values: np.ndarray,
    dims: Sequence[str],
    affine: np.ndarray,
    *,
    stamp: str,
    calibrated: bool = True,
    frame_time: float | None = None,
    header: Mapping[str, Any] | None = None,
) -> xr.DataArray:
    """The image that a stored box holds."""
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{path} has a damaged header: its axes do not span space; export it again")
    header = {**(header or {}), "axes": 3 if "z" in dims else 2}
    stamped = re.match(r"morphlab 1 dims=([tzyx]{2,4}) unit=(mm|pixel)\b", stamp)
    if not calibrated or (stamped and stamped[2] == "pixel"):
        calibrated, header["placement"], affine = False, affine.tolist(), np.eye(4)
    image = build_image(values, dims, affine, calibrated=calibrated, frame_time=frame_time, header=header)
    padding = {dim: 0 for dim in dims if stamped and dim not in stamped[1] and image.sizes[dim] == 1}
    return image.isel(padding) if padding else image


def is_sheared(affine: np.ndarray, limit: float = SHEAR) -> bool:
    """Whether the voxel axes are not perpendicular, as under a tilted gantry."""
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() > limit)


def millimetres(unit: str) -> float | None:
    """The length of a unit as a header spells it. Not inches, which come from a print resolution."""
    return LENGTHS.get(unit.strip().lower().removesuffix("s").replace("meter", "metre"))
