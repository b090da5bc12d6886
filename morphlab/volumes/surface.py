"""Triangle meshes of segmented volumes, in the patient's millimetres."""

from __future__ import annotations  # help() would look for the types that are imported late

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..evolution import Outcome
from ..image import Grid, grid_of
from ..measurements.objects import is_volume, objects_of, stacked
from .isosurface import isosurface
from .loft import NotATubeError, loft

if TYPE_CHECKING:
    import trimesh

METHODS = ("auto", "contours", "voxels")
POINTS = range(8, 1001)


def mesh(source: Any, *, t: int | None = None, points: int = 50, method: str = "auto") -> trimesh.Trimesh:
    """The closed, outward-facing surface of a result, a mask or a label image. It holds the mask's volume.

    Vertices are (x, y, z) in LPS millimetres, or in pixels if the spacing is unknown. Each object has a shell
    of its own; `scene` keeps them apart by name. ``metadata`` holds the ``units`` and the ``method`` used.

    Parameters
    ----------
    t
        The frame of a cine.
    points
        Sample points on each contour.
    method
        "contours" joins the contours of neighbouring slices (AVM section 2.2); "voxels" is marching cubes.
        "auto" takes the first, unless slices branch, have holes, or have more detail than `points` hold.
    """
    import trimesh

    shells = list(_meshes(source, t, points, method).values())
    if len(shells) == 1:
        return shells[0]
    whole: Any = trimesh.util.concatenate(shells)
    methods = sorted({shell.metadata["method"] for shell in shells})
    whole.metadata = {"units": shells[0].units, "method": " and ".join(methods)}
    return whole


def scene(source: Any, *, t: int | None = None, points: int = 50, method: str = "auto") -> trimesh.Scene:
    """A `mesh` for each object that is not empty, under its name in the scene's ``geometry``."""
    import trimesh

    shells: Any = _meshes(source, t, points, method)
    return trimesh.Scene(shells)


def _meshes(source: Any, t: int | None, points: int, method: str) -> dict[str, trimesh.Trimesh]:
    if method not in METHODS:
        raise InputError(f"unknown meshing method {method!r}; choose from {', '.join(METHODS)}")
    if not isinstance(points, Integral) or points not in POINTS:
        raise InputError(f"points must be a whole number from {POINTS[0]} to {POINTS[-1]}, not {points!r}")
    objects = objects_of(source)
    if not is_volume(objects.like):
        raise InputError(f"a mesh needs z, y and x, not {objects.like.dims}; a slice has result.contours")
    frames = objects.frames
    if t is None and len(frames) == 1:
        t = 0
    if not isinstance(t, Integral) or t not in range(len(frames)):
        raise InputError(f"choose the frame to mesh with t=, from 0 to {len(frames) - 1}, not {t!r}")
    stacks = {str(name): objects.slices(name, frames[t]) for name in objects.parts}
    if not any(stacks.values()):
        raise InputError("the mask is empty, so it has no surface")
    grid = grid_of(objects.like)
    return {name: _mesh(name, slices, grid, int(points), method) for name, slices in stacks.items() if slices}


def _mesh(name: str, slices: Mapping[int, Outcome], grid: Grid, points: int, method: str) -> trimesh.Trimesh:
    import trimesh

    if method != "voxels":
        try:
            vertices, faces = loft(slices, points)
            method = "contours"
        except NotATubeError as reason:
            if method == "contours":
                raise InputError(
                    f"cannot join the contours of {name!r}: {reason}; use method='auto'"
                ) from None
            method = "voxels"
    if method == "voxels":
        vertices, faces = isosurface(stacked(slices))
    axes = grid.affine[:3, 2::-1]
    return trimesh.Trimesh(
        vertices @ axes.T + grid.affine[:3, 3],
        faces if np.linalg.det(axes) > 0 else faces[:, ::-1],  # a mirror turns a surface inside out
        process=False,
        metadata={"name": name, "method": method, "units": "mm" if grid.calibrated else "pixels"},
    )
