"""Stacks of contours and meshes, as still pictures. `ax` must have ``projection="3d"``."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.colors import LightSource, to_rgb
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from ..errors import InputError
from ..image import grid_of
from ..result import Result
from .pictures import COLOURS


def stack(result: Result, *, every: int = 1, colour: str = COLOURS[0], ax: Axes3D) -> Line3DCollection:
    """The contours of `every` n-th slice of a volume, in the coordinates of its mesh."""
    if result.mask.dims != ("z", "y", "x"):
        raise InputError(f"a stack needs z, y and x, not {result.mask.dims}; use ml.plot.contour for a slice")
    affine = grid_of(result.mask).affine
    rings = [np.vstack([c, c[:1]]) for c in result.contours if c[0, 0] % every == 0]
    rings = [ring[:, ::-1] @ affine[:3, :3].T + affine[:3, 3] for ring in rings]
    lines = Line3DCollection(rings, colors=colour, linewidths=0.7)
    _frame(ax, lines, rings)
    return lines


def surface(
    meshes: Any, *, colours: Sequence[str] = COLOURS, wires: bool = False, ax: Axes3D
) -> Poly3DCollection:
    """A mesh, or a list of them, lit from the direction in which `ax` is now viewed."""
    meshes = meshes if isinstance(meshes, list) else [meshes]
    light = LightSource(90 - ax.azim + 25, ax.elev + 20).direction
    shades = np.vstack(
        [
            np.outer(0.6 + 0.4 * mesh.face_normals @ light, 0.2 + 0.8 * np.array(to_rgb(colour)))
            for mesh, colour in zip(meshes, cycle(colours))
        ]
    ).clip(0, 1)
    # One collection, because matplotlib sorts faces by depth only within a collection.
    faces = Poly3DCollection(
        np.vstack([mesh.triangles for mesh in meshes]),
        facecolors=shades,
        edgecolors=0.55 * shades if wires else shades,
        linewidths=0.15,
        rasterized=True,
    )
    _frame(ax, faces, [mesh.vertices for mesh in meshes])
    return faces


def _frame(ax: Axes3D, artist: Any, points: list[np.ndarray]) -> None:
    """Add an artist, and fit the axes round it at one scale."""
    ax.set_axis_off()
    if not points:
        return
    ax.add_collection3d(artist, autolim=False)
    low, high = np.vstack(points).min(axis=0), np.vstack(points).max(axis=0)
    x, y, z = (low + high)[:, None] / 2 + np.array([-0.5, 0.5]) * (high - low).max()
    ax.set(xlim=x, ylim=y, zlim=z, proj_type="ortho")
    ax.set_box_aspect((1, 1, 1), zoom=1.4)
