"""A closed surface round any set of voxels."""

import numpy as np

from ..shapes.region import Region, corner_of, widened

BLUR = 0.8  # voxels


def isosurface(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """Vertices as (z, y, x) indices, and faces that point outward in those axes, by marching cubes."""
    from scipy.ndimage import gaussian_filter
    from skimage.measure import marching_cubes

    window = widened(region.window, 1)
    mask = region.within(window)
    level = gaussian_filter(mask, BLUR, output=np.float32, mode="constant") - np.float32(0.5)
    # Every voxel stays on its own side. The two margins differ, because ties can leave a cube's face open.
    np.maximum(level, 0.07, out=level, where=mask)
    np.minimum(level, -0.05, out=level, where=~mask)
    vertices, faces, _, _ = marching_cubes(level, 0, gradient_direction="ascent")
    return _inflated(vertices.astype(float), faces, region.size) + corner_of(window), faces


def _inflated(vertices: np.ndarray, faces: np.ndarray, volume: float) -> np.ndarray:
    """Smoothing cuts corners. Move the surface along its normals until it holds `volume`: Newton's method."""
    for _ in range(8):
        a, b, c = vertices[faces.T]
        sides = np.cross(b - a, c - a) / 6
        missing = volume - np.vdot(a, sides)
        if abs(missing) < 1e-3 * volume:
            break
        gradient = np.column_stack([np.bincount(faces.ravel(), side.repeat(3)) for side in sides.T])
        lengths = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-12
        vertices = vertices + np.clip(missing / lengths.sum(), -0.2, 0.2) * gradient / lengths
    return vertices
