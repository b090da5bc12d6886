"""Images: xarray DataArrays whose geometry survives cropping, striding and transposing.

Each of t, z, y, x carries the *source's* integer indices as its coordinate, and one scalar coordinate,
``grid``, holds the source's geometry as JSON. Attributes would go stale after a crop; these cannot.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from .errors import InputError
from .lattice import boxed, turned

DIMS = ("t", "z", "y", "x", "c")
SPACE = ("z", "y", "x")
GRID_VERSION = 1


@dataclass(frozen=True)
class Grid:
    """Where an array's voxels lie.

    Attributes
    ----------
    affine
        4 x 4, from this array's (x, y, z) index to LPS millimetres, or to source pixels if not calibrated.
    to_source
        4 x 4, from this array's (x, y, z) index to the index in the array that was first read or made.
    frame_time
        Seconds between frames, if known.
    header
        Geometry fields of the source file that a writer must reproduce. Never identifiers.
    """

    affine: np.ndarray
    to_source: np.ndarray
    calibrated: bool
    frame_time: float | None
    header: Mapping[str, Any]

    def spacing(self, dims: Sequence[str]) -> tuple[float, ...]:
        """The distance between neighbouring voxels along each of `dims`."""
        lengths = np.sqrt((self.affine[:3, :3] ** 2).sum(axis=0))
        return tuple(float(lengths["xyz".index(dim)]) for dim in dims)


def build_image(
    values: np.ndarray,
    dims: Sequence[str],
    affine: np.ndarray,
    *,
    calibrated: bool,
    frame_time: float | None = None,
    header: Mapping[str, Any] | None = None,
    scalars: Mapping[str, str] | None = None,
) -> xr.DataArray:
    """Wrap checked `values`, without a copy.

    The arguments are those of `Grid`; `header` must suit JSON. `scalars` are further coordinates.
    """
    stored = {
        "version": GRID_VERSION,
        "affine": np.asarray(affine, float).tolist(),
        "calibrated": calibrated,
        "frame_time": frame_time,
        "header": header or {},
    }
    sizes = zip(dims, values.shape, strict=True)
    indexes: dict[Any, Any] = {dim: _index(dim, size) for dim, size in sizes if dim != "c"}
    coords: dict[Any, xr.Variable] = {dim: index.create_variables()[dim] for dim, index in indexes.items()}
    if "z" not in dims:
        coords["z"] = _variable((), 0)
    for name, text in {"grid": json.dumps(stored), **(scalars or {})}.items():
        coords[name] = _variable((), text)
    # xarray's checks and copies would take as long as reading a small file.
    return xr.DataArray(_variable(dims, values), coords, indexes=indexes, fastpath=True)


@lru_cache(maxsize=64)
def _index(dim: str, size: int) -> PandasIndex:
    return PandasIndex(pd.RangeIndex(size), dim)


def _variable(dims: Sequence[Any], values: Any) -> xr.Variable:
    # Without the fast path, xarray imports Dask and much of scipy to ask whether the array is Dask's.
    return xr.Variable(tuple(dims), np.asarray(values), fastpath=True)


def as_image(
    array: Any,
    dims: Sequence[str] | None = None,
    spacing: float | Sequence[float] | None = None,
    *,
    frame_time: float | None = None,
) -> xr.DataArray:
    """Make an image from an array, without copying it.

    Parameters
    ----------
    dims
        The array's axes, out of t, z, y, x, c. By default (y, x), (z, y, x) or (t, z, y, x), with c added
        if there are three axes or more and the last has 3 or 4 entries.
    spacing
        Millimetres between voxels along each of z, y, x that `dims` has, in that order of `dims`.
        None leaves a plain array uncalibrated, and an image as it is.
    frame_time
        Seconds between frames.
    """
    if isinstance(array, xr.DataArray):
        if "grid" in array.coords and dims is None and spacing is None and frame_time is None:
            _check(array.data, tuple(map(str, array.dims)))
            return array
        if dims is None and set(array.dims) <= set(DIMS):
            dims = tuple(map(str, array.dims))
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise InputError(f"the image is not a rectangular array: {error}") from None
    dims = _usual_dims(values.shape) if dims is None else tuple(dims)
    _check(values, dims)
    space = [dim for dim in dims if dim in SPACE]
    if not {"y", "x"} <= set(space):
        raise InputError(f"dims {dims} must include 'y' and 'x'")
    affine = np.eye(4)
    if spacing is not None:
        for dim, length in zip(space, _checked_spacing(spacing, space), strict=True):
            affine["xyz".index(dim), "xyz".index(dim)] = length
    if frame_time is not None and not 0 < frame_time < np.inf:
        raise InputError(f"frame_time must be a positive number of seconds, not {frame_time}")
    return build_image(values, dims, affine, calibrated=spacing is not None, frame_time=frame_time)


def _usual_dims(shape: tuple[int, ...]) -> tuple[str, ...]:
    colour = ("c",) if len(shape) >= 3 and shape[-1] in (3, 4) else ()
    count = len(shape) - len(colour)
    if not 2 <= count <= 4:
        raise InputError(f"an image has 2 to 4 axes besides colour, not shape {shape}; ml.read opens files")
    return DIMS[4 - count : 4] + colour


def _check(values: np.ndarray, dims: tuple[str, ...]) -> None:
    if values.dtype.kind not in "buif":
        raise InputError(f"an image holds real numbers, not {values.dtype}")
    if len(dims) != values.ndim or len(set(dims)) != len(dims) or not set(dims) <= set(DIMS):
        raise InputError(f"dims {dims} must name each axis of shape {values.shape} once, out of {DIMS}")
    if len(set(dims) & set(SPACE)) < 2:
        raise InputError(f"an image needs two of z, y and x, but has dims {dims}")
    if values.size == 0:
        raise InputError(f"the image is empty: its shape is {values.shape}")


def _checked_spacing(spacing: float | Sequence[float], space: list[str]) -> np.ndarray:
    problem = InputError(f"spacing must be a positive length in mm for each of {space}, not {spacing!r}")
    try:
        lengths = np.asarray(spacing, float)
    except TypeError, ValueError:
        raise problem from None
    if lengths.shape not in ((), (len(space),)) or not np.all(np.isfinite(lengths) & (lengths > 0)):
        raise problem
    return np.broadcast_to(lengths, len(space))


def ordered(image: xr.DataArray) -> xr.DataArray:
    """The image with its axes in the order t, z, y, x, c."""
    dims = tuple(dim for dim in DIMS if dim in image.dims)
    return image if dims == image.dims else image.transpose(*dims)


def space_dims(image: xr.DataArray) -> tuple[str, ...]:
    """Those of z, y, x that the image has."""
    return tuple(dim for dim in SPACE if dim in image.dims)


def grid_of(image: xr.DataArray) -> Grid:
    """The geometry of this very array, after whatever crops, strides and flips it went through."""
    coords = image.coords.variables
    if "grid" not in coords:
        raise InputError("the array has lost its geometry, perhaps by mixing two grids; use ml.as_image")
    stored = json.loads(str(coords["grid"].values))
    to_source = np.eye(4)
    for axis, dim in enumerate("xyz"):
        to_source[axis, 3], to_source[axis, axis] = _start_and_step(coords, dim)
    frame_time = stored["frame_time"]
    if frame_time is not None and "t" in image.dims:
        steps = set(np.diff(coords["t"].values).tolist()) or {1}
        frame_time = frame_time * abs(steps.pop()) if len(steps) == 1 else None
    affine = np.array(stored["affine"]) @ to_source
    return Grid(affine, to_source, stored["calibrated"], frame_time, stored["header"])


def _start_and_step(coords: Mapping[Any, xr.Variable], dim: str) -> tuple[int, int]:
    if dim not in coords:
        raise InputError(f"the array has lost its position along {dim}; select with .isel({dim}=...) instead")
    index = np.atleast_1d(coords[dim].values)
    step = index[1] - index[0] if len(index) > 1 else 1
    if index.dtype.kind not in "iu" or step == 0 or (index[1:] - index[:-1] != step).any():
        raise InputError(f"the array's {dim} indices are not evenly spaced; crop and stride with slices")
    return int(index[0]), int(step)


def spacing_of(image: xr.DataArray) -> tuple[float, ...] | None:
    """Millimetres between voxels along the image's z, y, x, or None if it is not calibrated."""
    grid = grid_of(image)
    return grid.spacing(space_dims(image)) if grid.calibrated else None


def with_values(image: xr.DataArray, values: np.ndarray) -> xr.DataArray:
    """The image with other values of the same shape."""
    return image.copy(deep=False, data=_variable(image.dims, values))


def on_grid(values: np.ndarray, like: xr.DataArray) -> xr.DataArray:
    """Put `values`, ordered t, z, y, x and without colour, on the grid of `like`, in its axis order."""
    plain = like.isel(c=0, drop=True) if "c" in like.dims else like
    placed = with_values(ordered(plain), values)
    placed.attrs, placed.name = {}, None
    return placed if placed.dims == plain.dims else placed.transpose(*plain.dims)


def aligned(array: Any, like: xr.DataArray, what: str, *, mask: bool = True) -> np.ndarray:
    """The values of `array` on the grid of `like`, ordered t, z, y, x.

    A plain or uncalibrated array need only have the right shape, and a TIFF, which has no position, the
    right spacing too. Any other must lie on the same lattice, with its axes in any order and direction.
    A `mask` is empty where it is cropped, and must be empty beyond the grid. Anything else must cover it.
    """
    dims = [dim for dim in DIMS[:4] if dim in like.dims]
    shape = tuple(like.sizes[dim] for dim in dims)
    if grids := _placed_grids(array, like):
        values, start = _turned(array, like, grids, what)
        box, inside = boxed(values, start, _box_of(like)[1:])
        if mask and inside.size < values.size and np.count_nonzero(inside) < np.count_nonzero(values):
            raise InputError(f"{what} is on a different grid: part of it lies outside the image")
        if not mask and inside.size < box.size:
            raise InputError(f"{what} is on a different grid: it does not cover the mask")
        return box.reshape(shape)
    if isinstance(array, xr.DataArray) and set(array.dims) <= set(DIMS):
        values = ordered(array).values
    else:
        values = np.asarray(array)
        as_passed = [dim for dim in like.dims if dim != "c"]
        if values.ndim == len(dims):
            values = values.transpose([as_passed.index(dim) for dim in dims])
    if [n for n in values.shape if n != 1] != [n for n in shape if n != 1]:
        raise InputError(f"{what} is on a different grid: its shape is {values.shape}, not {shape}")
    if isinstance(array, xr.DataArray) and "grid" in array.coords:
        ours, theirs = grid_of(like), grid_of(array)
        long = [dim for dim in space_dims(like) if like.sizes[dim] > 1]
        wanted, found = ours.spacing(long), theirs.spacing(long)
        if ours.calibrated and theirs.calibrated and not np.allclose(found, wanted, rtol=1e-3, atol=0):
            raise InputError(f"{what} is on a different grid: its spacing is {found}, not {wanted}")
    return values.reshape(shape)


def enclosing(image: xr.DataArray, other: xr.DataArray, what: str) -> xr.DataArray:
    """`image` or, if `other` reaches beyond it on its lattice, an empty image that holds both."""
    if len(space_dims(image)) != len(space_dims(other)) or not (grids := _placed_grids(other, image)):
        return image
    values, start = _turned(other, image, grids, what)
    size = _box_of(image)[1:]
    low, high = np.minimum(start, 0), np.maximum(start + values.shape[1:], size)
    sizes = dict(zip(SPACE, high - low, strict=True))
    if tuple(high - low) == size or any(sizes[dim] > 1 for dim in SPACE if dim not in image.dims):
        return image
    dims, grid, shift = ordered(image).dims, grids[1], np.eye(4)
    shift[:3, 3] = low[::-1]
    empty = np.broadcast_to(False, [sizes.get(str(dim), image.sizes[dim]) for dim in dims])
    header = {"enclosing": True}
    return build_image(empty, list(map(str, dims)), grid.affine @ shift, calibrated=True, header=header)


def _box_of(image: xr.DataArray) -> tuple[int, ...]:
    return tuple(image.sizes.get(dim, 1) for dim in DIMS[:4])


def _placed_grids(array: Any, like: xr.DataArray) -> tuple[Grid, Grid] | None:
    """Both grids, if they can say where `array` lies in `like`. A slice is never taken for a volume."""
    if not (isinstance(array, xr.DataArray) and "grid" in array.coords and set(array.dims) <= set(DIMS[:4])):
        return None
    grids, boxes = (grid_of(array), grid_of(like)), (_box_of(array), _box_of(like))
    if boxes[0][0] != boxes[1][0] or len(space_dims(array)) < sum(size > 1 for size in boxes[1][1:]):
        return None
    if boxes[0] != boxes[1] and not any(g.header or g.affine[:3, 3].any() for g in grids):
        return None  # `as_image` puts every array at the origin, so this is no crop
    return grids if all(grid.calibrated and not grid.header.get("unplaced") for grid in grids) else None


def _turned(
    array: xr.DataArray, like: xr.DataArray, grids: tuple[Grid, Grid], what: str
) -> tuple[np.ndarray, np.ndarray]:
    """The values as (t, z, y, x) along the axes of `like`, and where they start in it."""
    theirs, ours = grids
    values, sparse = ordered(array).values.reshape(_box_of(array)), theirs.header.get("sparse")
    for one, other in product(_affines(ours), _affines(theirs)):
        matrix = np.linalg.solve(one, other)
        thicker = sparse == "declared" and values.shape[1] > 1 and np.abs(matrix[:3, 2]).max() > 1.5
        if not thicker and (found := turned(values, matrix, bool(sparse))):
            # A box of the full size in another place has a wrong origin; it is no crop.
            whole = found[0].shape == _box_of(like) and not (sparse or "enclosing" in ours.header)
            if not (whole and found[1].any()):
                return found
    wanted, spacing = (np.round(grid.spacing(SPACE), 4).tolist() for grid in (ours, theirs))
    if not np.allclose(sorted(spacing), sorted(wanted), rtol=1e-3) and sparse != "inferred":
        raise InputError(
            f"{what} is on a different grid: its spacing is {spacing}, not {wanted}; resample it"
        )
    raise InputError(f"{what} is on a different grid: it is shifted or turned against the image; resample it")


def _affines(grid: Grid) -> list[np.ndarray]:
    """The grid's affine, and any other that programs may read from the same header."""
    other = grid.header.get("other_affine")
    return [grid.affine, *([np.array(other) @ grid.to_source] if other else [])]
