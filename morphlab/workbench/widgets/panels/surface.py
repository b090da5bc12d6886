"""The structures as meshes, in k3d, above their measurements."""

from typing import Any

import numpy as np

from ....volumes.surface import mesh
from ..controller import Controller
from .measure import Measure
from .panel import Outdated, Sight


class Surface(Measure):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.body.children = [self.numbers]
        self.plot: Any = None
        self._size = 0.0
        self._shown: dict[str, tuple[Any, Any]] = {}  # by name: what was meshed, and its k3d object

    def depends_on(self, sight: Sight) -> Any:
        return sight.state, sight.t, sight.active

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        import k3d
        from trimesh.graph import smooth_shade

        result, shown, low, high = self.result(sight), {}, [], []
        for name, planes in result.parts.items():
            here = {i: o for i, o in planes.items() if o.region.size and sight.t in (None, i[0])}
            if not here:
                continue
            made_of = (here, sight.colour(name))
            if name in self._shown and self._shown[name][0] == made_of:
                shown[name] = self._shown[name]
            else:
                self.hint("Meshing…")
                surface = smooth_shade(
                    mesh(result[name], t=sight.t), np.radians(50), None
                )  # keeps rims sharp
                vertices, faces = np.array(surface.vertices, np.float32), np.array(surface.faces, np.uint32)
                colour = int(sight.colour(name)[1:], 16)
                shown[name] = (made_of, k3d.mesh(vertices, faces, color=colour, flat_shading=False))
            shown[name][1].opacity = 1.0 if name == sight.active else 0.7  # a wall would hide its cavity
            low.append(shown[name][1].vertices.min(axis=0))
            high.append(shown[name][1].vertices.max(axis=0))
        if shown:
            self._frame(np.min(low, axis=0), np.max(high, axis=0), refit=shown.keys() != self._shown.keys())
        if self.plot is not None:
            for _, drawn in (pair for name, pair in shown.items() if self._shown.get(name) is not pair):
                self.plot += drawn
            for _, drawn in (pair for name, pair in self._shown.items() if shown.get(name) is not pair):
                self.plot -= drawn
                drawn.close()
        self._shown = shown
        self.numbers.value = self.table(result, sight)
        self.hint("Drag to turn, and scroll to zoom." if shown else "Seed a slice and propagate it first.")

    def _frame(self, low: np.ndarray, high: np.ndarray, *, refit: bool) -> None:
        """Aim the camera anew only if the objects changed much, so that an edit keeps the user's view."""
        import k3d

        centre, size = (low + high) / 2, float(np.linalg.norm(high - low))
        eye = centre + size * np.array([0.4, -0.8, 0.5]) * 0.9
        camera = [*eye.tolist(), *centre.tolist(), 0, 0, 1]
        if self.plot is None:
            self.plot = k3d.plot(
                height=330,
                background_color=0,
                grid_visible=False,
                menu_visibility=False,
                camera_auto_fit=False,
                axes_helper=0,
            )
            self.plot.camera = camera
            self.body.children = [self.plot, self.numbers]
        elif refit or not 0.75 < size / self._size < 1.15:
            self.plot.camera = camera
        else:
            return
        self._size = size
