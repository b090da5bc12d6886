"""Sizes and intensities of each object."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..image import aligned, as_image, grid_of, ordered, space_dims
from ..result import Result
from ..shapes.region import Region
from ..shapes.seeds import Index, sizes_of
from .boundary import boundary_size
from .objects import Name, Objects, is_volume, objects_of, stacked

STATISTICS: dict[str, Callable] = {
    "mean": np.mean,
    "std": np.std,
    "min": np.min,
    "median": np.median,
    "max": np.max,
}
MYOCARDIUM = "myocardium"
MUSCLE = 1.05  # g / mL


def measure(source: Any, image: Any = None, *, per_slice: bool = False) -> pd.DataFrame:
    """Measure each object of a result, a mask or a label image, in each time frame.

    Parameters
    ----------
    image
        The scan, for intensities and for the spacing of a mask that has none. A result brings its own.
    per_slice
        Measure each slice of a volume that holds the object, and not the whole.

    Returns
    -------
    A row for each object and frame. In 2D: ``pixels``, ``area_mm2``, ``perimeter_mm``. In 3D: ``voxels``,
    ``volume_ml``, ``surface_area_mm2``. Without known spacing there is only the count, and ``perimeter_px``
    or ``surface_area_px2``. Then ``mean``, ``std``, ``min``, ``median`` and ``max`` of the finite
    intensities, with a suffix for each channel of a colour image.
    A volume named "myocardium" has a ``mass_g``.
    """
    image = None if image is None else as_image(image)
    objects = objects_of(source, image)
    if image is None and isinstance(source, Result):
        image = source.image
    channels = {} if image is None else _channels(image, objects.like)
    solid = is_volume(objects.like) and not per_slice
    axes, calibrated = cell_of(objects.like, solid=solid)
    if solid:
        boundary = "surface_area_mm2" if calibrated else "surface_area_px2"
    else:
        boundary = "perimeter_mm" if calibrated else "perimeter_px"
    rows = []
    for name, index, region in regions_of(objects, solid=solid):
        row = [name, *index, *size_of(region.size, objects.like, solid=solid).values()]
        row.append(boundary_size(region, axes))
        for channel in channels.values():
            values = channel[index][region.window][region.mask].astype(float)
            values = values[np.isfinite(values)]
            row += [statistic(values) if values.size else np.nan for statistic in STATISTICS.values()]
        rows.append(row)
    leading = list(sizes_of(objects.like))[: -3 if solid else -2]
    intensities = [name + suffix for suffix in channels for name in STATISTICS]
    sizes = size_of(0, objects.like, solid=solid)
    table = pd.DataFrame(rows, columns=["object", *leading, *sizes, boundary, *intensities])
    if MYOCARDIUM in objects.parts and "volume_ml" in table:
        table["mass_g"] = mass_of(table["volume_ml"].where(table["object"] == MYOCARDIUM))
    return table


def mass_of(millilitres: Any) -> Any:
    """Of muscle, in grams."""
    return MUSCLE * millilitres


def regions_of(objects: Objects, *, solid: bool) -> Iterator[tuple[Name, Index, Region]]:
    """Each object in each frame, even if empty; or, if a volume is not `solid`, its filled slices."""
    for name, planes in objects.parts.items():
        for frame in objects.frames:
            if solid:
                yield name, frame, stacked(objects.slices(name, frame))
            elif is_volume(objects.like):
                yield from ((name, (*frame, z), o.region) for z, o in objects.slices(name, frame).items())
            else:
                yield name, frame, planes[frame].region if frame in planes else Region.empty()


def cell_of(like: xr.DataArray, *, solid: bool) -> tuple[np.ndarray, bool]:
    """The edges of a voxel or a pixel as columns, and whether they are in mm."""
    grid, dims = grid_of(like), space_dims(like)[-3 if solid else -2 :]
    affine = grid.affine if grid.calibrated else np.eye(4)
    return affine[:3, ["xyz".index(dim) for dim in dims]], grid.calibrated


def size_of(count: Any, like: xr.DataArray, *, solid: bool) -> dict[str, Any]:
    """A count of cells under its column's name, followed by its volume or area if the spacing is known."""
    axes, calibrated = cell_of(like, solid=solid)
    size = count * float(np.sqrt(np.linalg.det(axes.T @ axes)))  # also right for sheared slices
    if solid:
        return {"voxels": count, "volume_ml": size / 1000} if calibrated else {"voxels": count}
    return {"pixels": count, "area_mm2": size} if calibrated else {"pixels": count}


def _channels(image: xr.DataArray, like: xr.DataArray) -> dict[str, np.ndarray]:
    if "c" not in image.dims:
        return {"": aligned(image, like, "the image", mask=False)}
    return {
        f"_{c}": aligned(ordered(image).isel(c=c), like, "the image", mask=False)
        for c in range(image.sizes["c"])
    }
