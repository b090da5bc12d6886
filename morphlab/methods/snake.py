"""The classic snake (Kass, Witkin and Terzopoulos, 1988), with Cohen's balloon force (1991)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..evolution import Method, Model
from ..features.edges import edge_strength, gradient
from ..features.view import Scene, View
from ..jit import kernel
from ..shapes.contour import normals, respace
from ..shapes.prompt import Prompt
from ..shapes.raster import fill, outline, sample
from ..shapes.region import Region
from .curve import advance, smooth

RESAMPLE_EVERY = 5  # steps; no point moves more than about a cell in one


@dataclass(frozen=True, kw_only=True)
class Spline(Method):
    """What `Snake` and `GVF` share: a closed spline, started as the seed's outline, in a field of force.

    Parameters
    ----------
    tension, rigidity
        Alpha and beta: the resistance to stretching and to bending.
    step
        1 / gamma.
    image_weight
        Kappa: the largest pull of the image, in cells a step.
    balloon
        The pressure along the outward normal, in the same unit. 0 is the snake of Kass et al., which must
        start near the boundary; a negative one deflates.
    edge_smoothing
        Sigma of the Gaussian before the gradient, in cells.
    point_spacing
        The distance between the contour's points, in cells.
    """

    tension: float = 0.1
    rigidity: float = 0.05
    step: float = 1.0
    image_weight: float = 1.0
    balloon: float = 0.25
    edge_smoothing: float = 1.5
    point_spacing: float = 1.5
    max_iterations: int = 400
    tolerance: float = 0.1
    patience: int = 10

    positive: ClassVar[tuple[str, ...]] = ("patience", "step", "point_spacing")
    signed = ("balloon",)

    @abstractmethod
    def force(self, grey: np.ndarray) -> np.ndarray:
        """The image's force at each cell, of length 1 at most, with shape (2, *grey.shape)."""

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        return _Contours(self, scene.whole, prompt)


@dataclass(frozen=True, kw_only=True)
class Snake(Spline):
    """A spline that edges attract. It has the settings of `Spline`, and one more.

    Parameters
    ----------
    edge_contrast
        The step in grey level, out of 255, that pulls with half of `image_weight`.
    """

    edge_contrast: float = 20.0

    positive = (*Spline.positive, "edge_contrast")

    def force(self, grey: np.ndarray) -> np.ndarray:
        """Down the slope of the potential -|grad(G * I)|^2."""
        pull = gradient(edge_strength(grey, self.edge_smoothing))
        # A step of height h, smoothed, pulls with at most 0.137 h^2 / sigma^3.
        half = 0.137 * self.edge_contrast**2 / np.hypot(self.edge_smoothing, 0.8) ** 3
        return saturated(pull, half)


def saturated(field: np.ndarray, half: float) -> np.ndarray:
    """A vector field with each length r changed to r / (r + `half`)."""
    return field / (np.sqrt((field * field).sum(axis=0)) + np.float32(half))


class _Contours:
    ranking = None

    def __init__(self, settings: Spline, view: View, prompt: Prompt) -> None:
        self.settings, self.view = settings, view
        self._force = settings.force(view.grey)
        seed = view.frame.region_from_image(prompt.seed)
        self._contours = [respace(contour, float(settings.point_spacing)) for contour in outline(seed)]
        step = float(settings.step)
        self._gains = step * settings.image_weight, step * settings.balloon
        self._stiffness = step * settings.tension, step * settings.rigidity
        self._steps = 0

    def step(self, rivals: Region | None) -> None:
        self._steps += 1
        moved = []
        for contour in self._contours:
            move = _external(contour, self._force, *self._gains)
            if rivals is not None:
                trespassing = rivals.holds(contour + move)
                move[trespassing] = -0.25 * normals(contour)[trespassing]
            if self._steps % RESAMPLE_EVERY:
                contour = smooth(contour + move, *self._stiffness)
            else:
                spacing = float(self.settings.point_spacing)
                contour = advance(contour, move, *self._stiffness, spacing, *self.view.shape)
            if len(contour):
                moved.append(contour)
        self._contours = moved

    def interior(self) -> Region:
        return fill(self._contours, self.view.shape)

    def boundary(self) -> list[np.ndarray]:
        return self._contours

    def panels(self) -> dict[str, Any]:
        return {"force": self._force}


@kernel
def _external(contour: np.ndarray, force: np.ndarray, gain: float, balloon: float) -> np.ndarray:
    move, down, across = normals(contour), force[0], force[1]
    for i in range(len(contour)):
        y, x = contour[i, 0], contour[i, 1]
        move[i, 0] = balloon * move[i, 0] + gain * sample(down, y, x)
        move[i, 1] = balloon * move[i, 1] + gain * sample(across, y, x)
    return move
