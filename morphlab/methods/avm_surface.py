"""The Active Volume Model in three dimensions: a closed triangle mesh with tension and rigidity."""

from typing import Any

import numpy as np

from ..jit import kernel
from ..roi.prediction import ROI, Guide
from ..shapes.distance import distance_map
from ..shapes.mesh import Mesh
from ..shapes.region import Field, Region, union
from .avm_step import Forces, Holes

REMESH_AFTER = 1.5  # cells that a vertex may travel before the mesh is laid anew


class Surface:
    def __init__(self, forces: Forces, holes: Holes, guide: Guide) -> None:
        self.forces, self.holes, self.guide = forces, holes, guide
        self.view, self.ranking = guide.view, guide.ranking
        self._roi: ROI | None = None
        self._opened = Region.empty(3)
        self._remesh(guide.start)

    def _remesh(self, level: Field) -> None:
        """Step 4. Going through a map evens out the triangles, and lets the surface split and merge."""
        self.mesh = Mesh.of(level)
        self._laid, self._rings = self.mesh.vertices, self.mesh.rings()
        self._interior = self.mesh.fill(self.view.shape)

    def step(self, rivals: Region | None) -> None:
        if not self._interior.size:
            return
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._remesh(Field(np.zeros((1, 1, 1), np.float32), (0, 0, 0)))
            return
        forces, points, target = self.forces, self.mesh.vertices, roi.distance
        if self._opened.size:
            outside = -distance_map(self._opened, margin=4).over(target.window)
            target = Field(np.minimum(target.values, outside), target.corner)
        move = forces.move(forces.state(self._interior, roi, target), points, self.mesh.normals())
        points = relax(points, move, *self._rings, forces.tension, forces.rigidity)
        limit = np.array(self.view.shape, np.float32) - 0.5
        self.mesh = Mesh(np.clip(points, -0.5, limit, out=points), self.mesh.faces)
        if np.abs(points - self._laid).max() > REMESH_AFTER:
            self._remesh(self.boundary())
        else:
            self._interior = self.mesh.fill(self.view.shape)
        if (holes := union(self.holes.found(self._interior, roi), 3)).size:  # each gets an inner surface
            self._opened, level = union([self._opened, holes]), self.boundary()
            self._remesh(
                Field(np.where(holes.within(level.window), np.float32(-1), level.values), level.corner)
            )

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> Field:
        return self.mesh.level()

    def panels(self) -> dict[str, Any]:
        return {
            "mesh": self.mesh,
            **self.forces.panels(self._interior, self._roi or self.guide.predict(self._interior)),
        }


@kernel
def relax(
    points: np.ndarray,
    move: np.ndarray,
    starts: np.ndarray,
    ring: np.ndarray,
    tension: float,
    rigidity: float,
) -> np.ndarray:
    """Eqs. 12 and 13: solve (I + A) x = points + move by conjugate gradients, to 5% of the residual.

    A is `tension` L + `rigidity` L^2, where L, the mesh's Laplacian, stands for Eq. 1's second difference.
    """
    out = points.copy()
    x, residual = out.reshape(-1), move.copy().reshape(-1)
    pushed = _stiffness(x, starts, ring, tension, rigidity)
    size = 0.0
    for i in range(len(x)):
        residual[i] -= pushed[i]
        size += residual[i] * residual[i]
    direction, enough = residual.copy(), size / 400
    for _ in range(500):
        if size <= enough:
            break
        pushed = _stiffness(direction, starts, ring, tension, rigidity)
        curvature, before, size = 0.0, size, 0.0
        for i in range(len(x)):
            pushed[i] += direction[i]
            curvature += direction[i] * pushed[i]
        length = np.float32(before / curvature)
        for i in range(len(x)):
            x[i] += length * direction[i]
            residual[i] -= length * pushed[i]
            size += residual[i] * residual[i]
        for i in range(len(x)):
            direction[i] = residual[i] + np.float32(size / before) * direction[i]
    return out


@kernel
def _stiffness(
    x: np.ndarray, starts: np.ndarray, ring: np.ndarray, tension: float, rigidity: float
) -> np.ndarray:
    once = _laplacian(x, starts, ring)
    out = _laplacian(once, starts, ring)
    for i in range(len(x)):
        out[i] = np.float32(tension) * once[i] + np.float32(rigidity) * out[i]
    return out


@kernel
def _laplacian(x: np.ndarray, starts: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """Minus the Laplacian of flattened points. 2/3 of the graph's is exact for unit equilateral triangles."""
    out = np.empty_like(x)
    for i in range(len(starts) - 1):
        a = b = c = np.float32(0)
        for k in range(starts[i], starts[i + 1]):
            j = np.uint64(3) * ring[k]
            a, b, c = a + x[j], b + x[j + np.uint64(1)], c + x[j + np.uint64(2)]
        count, weight = np.float32(starts[i + 1] - starts[i]), np.float32(2 / 3)
        out[3 * i] = weight * (count * x[3 * i] - a)
        out[3 * i + 1] = weight * (count * x[3 * i + 1] - b)
        out[3 * i + 2] = weight * (count * x[3 * i + 2] - c)
    return out
