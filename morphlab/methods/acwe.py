"""Active contours without edges: Chan and Vese, IEEE Transactions on Image Processing, 2001."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..cues.view import Scene, View
from ..evolution import Method, Model
from ..jit import kernel
from ..shapes.prompt import Prompt
from ..shapes.raster import trace
from ..shapes.region import Field, Region, corner_of, whole, widened

HEIGHT = 2.0  # the level set is clipped to this, in place of reinitialising it
ETA = 0.5  # keeps 1 / |grad phi| finite where the level set is flat


@dataclass(frozen=True, kw_only=True)
class ACWE(Method):
    """The Chan-Vese model: two regions of constant intensity or colour, and a short boundary, in 2D or 3D.

    Parameters
    ----------
    length_weight
        Mu, for intensities from 0 to 255.
    area_weight
        Nu. A negative one inflates the object.
    inside_weight, outside_weight
        Lambda 1 and lambda 2: the cost of a squared difference from the mean, in the object and out of it.
    step
        The time step.
    local
        Move only the cells beside the boundary, so that the object grows out of the seed. Otherwise every
        cell moves, and islands and holes appear wherever they lower the energy.
    """

    length_weight: float = 506.25
    area_weight: float = 0.0
    inside_weight: float = 1.0
    outside_weight: float = 1.0
    step: float = 0.02
    local: bool = True
    max_iterations: int = 500
    tolerance: float = 0.1
    patience: int = 10

    positive = ("patience", "step")
    signed = ("area_weight",)
    solid = True

    @classmethod
    def table1(cls, **changes: Any) -> Self:
        """The settings in Table 1 of the AVM paper, over the whole image."""
        published = cls(
            length_weight=506.25,
            area_weight=0.0,
            inside_weight=1.0,
            outside_weight=1.0,
            local=False,
            max_iterations=1600,
        )
        return published.replace(changes)

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        return _LevelSet(self, scene.whole, prompt)


class _LevelSet:
    """phi is positive in the object. The kernels see it flat, and index it by cell number."""

    ranking = None

    def __init__(self, settings: ACWE, view: View, prompt: Prompt) -> None:
        self.settings, self.view = settings, view
        self._seed = view.frame.region_from_image(prompt.seed)
        self._colours = view.values.reshape(-1, view.values.shape[-1])
        self._shape = np.array(view.shape)
        self._total = np.append(self._colours.sum(axis=0, dtype=float), len(self._colours))
        self._set(np.where(self._seed.within(whole(view.shape)), np.float32(HEIGHT), np.float32(-HEIGHT)))

    def _set(self, phi: np.ndarray) -> None:
        self._phi, self._flat = phi, phi.reshape(-1)
        inside = np.flatnonzero(phi > 0)
        self._sums = np.append(self._colours[inside].sum(axis=0, dtype=float), len(inside))  # then the count
        self._listed = np.zeros(phi.size, bool)
        self._cells = self._front(inside) if self.settings.local else np.arange(phi.size)

    def _front(self, near: np.ndarray) -> np.ndarray:
        return _front(self._flat, self._shape, near, self._listed)

    def step(self, rivals: Region | None) -> None:
        s, cells, rest = self.settings, self._cells, self._total - self._sums
        if not self._sums[-1] or not rest[-1]:
            return
        weights = (
            float(s.length_weight),
            float(s.area_weight),
            float(s.inside_weight),
            float(s.outside_weight),
        )
        values = _stepped(
            self._flat, self._shape, cells, self._colours, self._sums, rest, weights, float(s.step)
        )
        if rivals is not None:
            values[rivals.within(whole(self.view.shape)).reshape(-1)[cells]] = -HEIGHT
        _store(self._flat, cells, values, self._colours, self._sums)
        if s.local:
            self._cells = self._front(cells)
        elif self._sums[-1] and rivals is None and self._seed_is_outside():
            self._set(-self._phi)  # the energy does not say which phase is the object; the seed does

    def _seed_is_outside(self) -> bool:
        return bool((self._phi[self._seed.window][self._seed.mask] > 0).mean() < 0.5)

    def interior(self) -> Region:
        return Region.of(self._phi > 0)

    def boundary(self) -> list[np.ndarray] | Field:
        window = widened(self.interior().window, 1, self.view.shape)
        level = Field(self._phi[window], corner_of(window))
        return trace(level) if self._phi.ndim == 2 else level

    def panels(self) -> dict[str, Any]:
        return {}


@kernel
def _stepped(
    phi: np.ndarray,
    shape: np.ndarray,
    cells: np.ndarray,
    colours: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    weights: tuple[float, float, float, float],
    step: float,
) -> np.ndarray:
    """The paper's semi-implicit step: the new phi at `cells`. `inside` and `outside` are sums, then a count."""
    length, area, inside_weight, outside_weight = weights
    channels = colours.shape[1]
    out = np.empty(len(cells), np.float32)
    offsets = np.empty((len(shape), 2), np.int64)
    for k in range(len(cells)):
        cell, force = cells[k], -area
        for c in range(channels):
            force -= inside_weight * (colours[cell, c] - inside[c] / inside[-1]) ** 2 / channels
            force += outside_weight * (colours[cell, c] - outside[c] / outside[-1]) ** 2 / channels
        _neighbours(cell, shape, offsets)
        pull = hold = 0.0  # the curvature is pull - hold * phi
        for axis in range(len(shape)):
            for side in range(2):
                other = cell + offsets[axis, side]
                squared = ETA**2 + (phi[other] - phi[cell]) ** 2  # |grad phi|^2 on the face between them
                for across in range(len(shape)):
                    if across != axis:
                        back, on = offsets[across, 0], offsets[across, 1]
                        squared += (
                            phi[cell + on] - phi[cell + back] + phi[other + on] - phi[other + back]
                        ) ** 2 / 16
                conductance = 1 / np.sqrt(squared)
                pull, hold = pull + conductance * phi[other], hold + conductance
        rate = step / (np.pi * (1 + phi[cell] ** 2))  # the regularised delta, with epsilon = 1
        value = (phi[cell] + rate * (length * pull + force)) / (1 + rate * length * hold)
        out[k] = min(max(value, -HEIGHT), HEIGHT)
    return out


@kernel
def _store(
    phi: np.ndarray, cells: np.ndarray, values: np.ndarray, colours: np.ndarray, sums: np.ndarray
) -> None:
    """Set phi at `cells`, and keep the object's `sums` up to date."""
    for k in range(len(cells)):
        change = int(values[k] > 0) - int(phi[cells[k]] > 0)
        phi[cells[k]] = values[k]
        if change:
            sums[-1] += change
            for c in range(colours.shape[1]):
                sums[c] += change * colours[cells[k], c]


@kernel
def _front(phi: np.ndarray, shape: np.ndarray, near: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Both cells of each pair that the boundary divides, where one is in `near`. `listed` is scratch space."""
    out = np.empty(min(len(near) * (1 + 2 * len(shape)), len(phi)), np.int64)
    offsets, count = np.empty((len(shape), 2), np.int64), 0
    for cell in near:
        _neighbours(cell, shape, offsets)
        for axis in range(len(shape)):
            for side in range(2):
                other = cell + offsets[axis, side]
                if (phi[other] > 0) != (phi[cell] > 0):
                    for one in (cell, other):
                        if not listed[one]:
                            listed[one], out[count] = True, one
                            count += 1
    for k in range(count):
        listed[out[k]] = False
    return out[:count]


@kernel
def _neighbours(cell: int, shape: np.ndarray, offsets: np.ndarray) -> None:
    """How far back and on the cell's neighbours lie along each axis: 0 at the image's edge."""
    stride = 1
    for axis in range(len(shape) - 1, -1, -1):
        cell, index = divmod(cell, shape[axis])
        offsets[axis, 0], offsets[axis, 1] = -stride * (index > 0), stride * (index < shape[axis] - 1)
        stride *= shape[axis]
