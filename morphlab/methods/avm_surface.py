"""The Active Volume Model in three dimensions: a closed triangle mesh with tension and rigidity."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..jit import kernel
from ..roi.prediction import ROI, Guide
from ..shapes.components import components, fill_holes
from ..shapes.distance import distance_map
from ..shapes.mesh import Mesh, read_at
from ..shapes.region import Field, Region, union

if TYPE_CHECKING:
    from .avm import AVM

REMESH_AFTER = 1.5  # cells that a vertex may travel before the mesh is laid anew


class Surface:
    """`force` and `panels` are the image term of Eq. 4 on the guide's view."""

    def __init__(self, settings: "AVM", guide: Guide, force: np.ndarray, panels: dict[str, Any]) -> None:
        self.settings, self.guide, self.view, self.ranking = settings, guide, guide.view, guide.ranking
        self._force, self._panels = force, panels
        self._roi: ROI | None = None
        self._suspects: list[Region] = []  # the background inside the model, at each of the last few steps
        self._holes = Region.empty(3)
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
        s, points, normals = self.settings, self.mesh.vertices, self.mesh.normals()
        depth = read_at(roi.distance, points)
        if self._holes.size:
            depth = np.minimum(depth, -read_at(distance_map(self._holes, margin=4), points))
        edge = sum(read_at(Field(f, (0, 0, 0)), points) * normals[:, a] for a, f in enumerate(self._force))
        along = np.clip(s.gain * (edge + s.region_weight * depth), -s.max_move, s.max_move)
        points = relax(
            points, along[:, None] * normals, *self._rings, s.step * s.tension, s.step * s.rigidity
        )
        limit = np.array(self.view.shape, np.float32) - 0.5
        self.mesh = Mesh(np.clip(points, -0.5, limit, out=points), self.mesh.faces)
        if np.abs(points - self._laid).max() > REMESH_AFTER:
            self._remesh(self.boundary())
        else:
            self._interior = self.mesh.fill(self.view.shape)
        if roi.background.size >= s.hole_fraction * self._interior.size > 0:
            self._open_holes(roi)
        else:
            self._suspects = []

    def _open_holes(self, roi: ROI) -> None:
        """Section 2.3: background that stays inside the model gets an inner surface of its own."""
        self._suspects = [*self._suspects, roi.background][-self.settings.hole_patience :]
        if len(self._suspects) < self.settings.hole_patience:
            return
        level = self.boundary()
        inside = [region.within(level.window) for region in (self._interior, *self._suspects)]
        labels, sizes = components(np.all(inside, axis=0))
        large = sizes >= max(self.settings.hole_fraction * self._interior.size, 27)
        if large.any():
            holes = fill_holes(large[labels])
            self._holes = union([self._holes, Region.of(holes, level.corner)])
            self._remesh(Field(np.where(holes, np.float32(-1), level.values), level.corner))

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> Field:
        return self.mesh.level()

    def panels(self) -> dict[str, Any]:
        return {"roi": self._roi or self.guide.predict(self._interior), "mesh": self.mesh, **self._panels}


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
