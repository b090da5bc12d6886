"""Closed triangle meshes in a grid's cells, and the way from a map to a mesh and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..jit import kernel
from .region import Field, Region, Window, corner_of, shape_of, widened

BAND = 2  # cells on each side of the surface in which `Mesh.level` is a distance


@dataclass(frozen=True, eq=False)
class Mesh:
    """float32 `vertices` as (z, y, x), and uint32 `faces` that point outward in those axes."""

    vertices: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, level: Field) -> Self:
        """The surface round the positive part of a map, by Gibson's surface nets.

        Its triangles are far more even than those of marching cubes, which a deforming mesh needs.
        """
        values = np.pad(level.values.astype(np.float32, copy=False), 1, constant_values=-1)
        vertices, faces = _nets(values)
        return cls(vertices + (np.array(level.corner, np.float32) - 1), faces)

    def normals(self) -> np.ndarray:
        """The outward unit normal at each vertex."""
        return _normals(self.vertices, self.faces)

    def rings(self) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `ring`: the neighbours of vertex i are ring[starts[i] : starts[i + 1]]."""
        return _rings(self.faces, len(self.vertices))

    def fill(self, shape: Sequence[int]) -> Region:
        """The cells of a grid of `shape` that the surface winds round. Folds and overlaps do no harm."""
        if not len(self.faces):
            return Region.empty(3)
        window = self._window()
        inside = Region(_pierce(*self._placed(window), 2, np.empty((0, 0, 0), np.float32)), corner_of(window))
        window = widened(window, 0, shape)
        return Region.of(inside.within(window), corner_of(window))

    def level(self) -> Field:
        """A map that is positive inside, and zero on the surface to a fraction of a cell."""
        if not len(self.faces):
            return Field(np.full((1, 1, 1), -1, np.float32), (0, 0, 0))
        window = self._window()
        gaps = np.full(shape_of(window), BAND, np.float32)
        for axis in range(3):
            inside = _pierce(*self._placed(window), axis, gaps)
        return Field(np.negative(gaps, out=gaps, where=~inside), corner_of(window))

    def _window(self) -> Window:
        sides = (slice(int(np.floor(c.min())), int(np.ceil(c.max())) + 1) for c in self.vertices.T)
        return widened(tuple(sides), BAND)

    def _placed(self, window: Window) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        # The offsets keep grid lines off the edges of triangles, where they would count twice or not at all.
        origin = np.array(corner_of(window)) + np.sqrt([2, 3, 5]) * 1e-6
        return self.vertices - origin, self.faces, shape_of(window)


@kernel
def _nets(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two triangles across each grid edge that changes sign. A cube's vertex is the mean of its crossings."""
    _, ny, nx = level.shape
    flat, strides = level.reshape(-1), (ny * nx, nx, 1)
    count = 0
    for stride in strides:
        ahead = flat[stride:]
        for i in range(len(ahead)):
            count += (flat[i] > 0) != (ahead[i] > 0)
    vertex_of = np.zeros(len(flat), np.uint32)  # from 1, by the cube's first corner
    sums = np.zeros((4 * count // 3 + 1, 4), np.float32)
    faces, quad = np.empty((2 * count, 3), np.uint32), np.empty(4, np.uint32)
    made = row = 0
    for i in range(len(flat) - ny * nx):
        inside = flat[i] > 0
        if inside == (flat[i + 1] > 0) and inside == (flat[i + nx] > 0) and inside == (flat[i + ny * nx] > 0):
            continue
        for axis in range(3):
            other = flat[i + strides[axis]]
            if inside == (other > 0):
                continue
            u, v = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
            for k, cube in enumerate((i - u - v, i - v, i, i - u)):
                if not vertex_of[cube]:
                    made += 1
                    vertex_of[cube] = made
                j, place = vertex_of[cube] - 1, k if inside else 3 - k
                quad[place] = j
                sums[j, 0] += i // (ny * nx)
                sums[j, 1] += i // nx % ny
                sums[j, 2] += i % nx
                sums[j, axis] += flat[i] / (flat[i] - other)
                sums[j, 3] += 1
            faces[row, 0], faces[row, 1], faces[row, 2] = quad[0], quad[1], quad[2]
            faces[row + 1, 0], faces[row + 1, 1], faces[row + 1, 2] = quad[0], quad[2], quad[3]
            row += 2
    vertices = np.empty((made, 3), np.float32)
    for j in range(made):
        for axis in range(3):
            vertices[j, axis] = sums[j, axis] / sums[j, 3]
    return vertices, faces


@kernel
def _normals(p: np.ndarray, faces: np.ndarray) -> np.ndarray:
    out = np.zeros_like(p)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis, u, v in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (p[b, u] - p[a, u]) * (p[c, v] - p[a, v]) - (p[b, v] - p[a, v]) * (p[c, u] - p[a, u])
            out[a, axis] += area
            out[b, axis] += area
            out[c, axis] += area
    for i in range(len(p)):
        length = np.sqrt(out[i, 0] ** 2 + out[i, 1] ** 2 + out[i, 2] ** 2) + np.float32(1e-12)
        for axis in range(3):
            out[i, axis] /= length
    return out


@kernel
def _rings(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """In a closed mesh, each neighbour follows a vertex in one face."""
    starts, ring = np.zeros(count + 1, np.uint32), np.empty(faces.size, np.uint32)
    for vertex in faces.reshape(-1):
        starts[vertex] += 1
    for i in range(count):
        starts[i + 1] += starts[i]
    for face in range(len(faces)):
        for k in range(3):
            starts[faces[face, k]] -= 1
            ring[starts[faces[face, k]]] = faces[face, (k + 1) % 3]
    return starts, ring


@kernel
def _pierce(
    p: np.ndarray, faces: np.ndarray, shape: tuple[int, ...], axis: int, gaps: np.ndarray
) -> np.ndarray:
    """Find where the grid's lines along `axis` cross the triangles. Returns the cells of positive winding.

    Unless it is empty, `gaps` is lowered to each cell's distance from a crossing.
    """
    u, v = (axis + 1) % 3, (axis + 2) % 3
    strides = (shape[1] * shape[2], shape[2], 1)
    stride, near = strides[axis], gaps.reshape(-1)
    winding = np.zeros(shape[0] * strides[0], np.int8)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        au, bu, cu, av, bv, cv = p[a, u], p[b, u], p[c, u], p[a, v], p[b, v], p[c, v]
        for i in range(int(min(au, bu, cu)) + 1, int(max(au, bu, cu)) + 1):
            for j in range(int(min(av, bv, cv)) + 1, int(max(av, bv, cv)) + 1):
                wa = (bu - i) * (cv - j) - (bv - j) * (cu - i)
                wb = (cu - i) * (av - j) - (cv - j) * (au - i)
                wc = (au - i) * (bv - j) - (av - j) * (bu - i)
                if min(wa, wb, wc) <= 0 <= max(wa, wb, wc):
                    continue
                at = (wa * p[a, axis] + wb * p[b, axis] + wc * p[c, axis]) / (wa + wb + wc)
                line, past = i * strides[u] + j * strides[v], int(at) + 1
                winding[line + past * stride] += 1 if wa < 0 else -1
                if len(near):
                    for k in range(past - BAND, past + BAND):
                        near[line + k * stride] = min(near[line + k * stride], abs(k - at))
    for i in range(stride, len(winding)):  # every line ends at 0, so one may run on into the next
        winding[i] += winding[i - stride]
    inside = np.empty(len(winding), np.bool_)
    for i in range(len(winding)):
        inside[i] = winding[i] > 0
    return inside.reshape(shape)
