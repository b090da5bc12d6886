"""Active contours without edges: Chan and Vese, IEEE Transactions on Image Processing, 2001."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..evolution import Method, Model
from ..features.view import LEVELS, Scene, View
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
    margin
        With `local`, the outside's mean is taken over the box that holds the object so far and this many
        cells more. Over a whole CT slice it would be mostly that of air. The margin doubles until a quarter
        of the box differs from the seed.
    window
        With `local`, intensities are first windowed as a reader would window them: about the seed's, to
        this many times the contrast of its surroundings. 0 leaves them as they are.
    """

    length_weight: float = 506.25
    area_weight: float = 0.0
    inside_weight: float = 1.0
    outside_weight: float = 1.0
    step: float = 0.02
    local: bool = True
    margin: int = 40
    window: float = 2.0
    max_iterations: int = 500
    tolerance: float = 0.1
    patience: int = 10

    positive = ("patience", "step", "margin")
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


def surroundings(view: View, seed: Region, margin: int) -> tuple[int, np.ndarray, float]:
    """A margin round the seed that shows something else, the seed's colour, and the contrast between them.

    The contrast is the lower quartile of the differences that the seed's own noise does not explain.
    """
    own = view.values[seed.window][seed.mask]
    colour = np.median(own, axis=0)
    noise = 3 * np.median(np.abs(own - colour).max(axis=-1)) + 0.5
    while True:
        differences = np.abs(view.values[widened(seed.window, margin, view.shape)] - colour).max(axis=-1)
        other = differences[differences > noise]
        if other.size > differences.size / 4 or margin >= max(view.shape):
            return margin, colour, float(np.quantile(other, 0.25)) if other.size else LEVELS
        margin *= 2


def windowed(view: View, colour: np.ndarray, reach: float) -> View:
    """The view with the values within `reach` of `colour` stretched over all the levels."""
    low, high = np.maximum(colour - reach, 0), np.minimum(colour + reach, LEVELS - 1)
    values = np.clip(view.values, low, high) - low
    values *= (LEVELS - 1) / (high - low).max()
    return View(values, view.frame)


class _LevelSet:
    """phi is positive in the object. The kernels see it flat, and index it by cell number."""

    ranking = None

    def __init__(self, settings: ACWE, view: View, prompt: Prompt) -> None:
        self._seed, self._margin = view.frame.region_from_image(prompt.seed), 0
        if settings.local:
            self._margin, colour, contrast = surroundings(view, self._seed, settings.margin)
            view = windowed(view, colour, settings.window * contrast) if settings.window else view
        self.settings, self.view = settings, view
        self._colours = view.values.reshape(-1, view.values.shape[-1])
        self._shape = np.array(view.shape)
        self._box = self._seed.window if settings.local else whole(view.shape)
        self._total = self._summed()
        self._set(np.where(self._seed.within(whole(view.shape)), np.float32(HEIGHT), np.float32(-HEIGHT)))

    def _set(self, phi: np.ndarray) -> None:
        self._phi, self._flat = phi, phi.reshape(-1)
        inside = np.flatnonzero(phi > 0)
        self._sums = np.append(self._colours[inside].sum(axis=0, dtype=float), len(inside))  # then the count
        self._listed = np.zeros(phi.size, bool)
        self._cells = self._front(inside) if self.settings.local else np.arange(phi.size)

    def _front(self, near: np.ndarray) -> np.ndarray:
        return _front(self._flat, self._shape, near, self._listed)

    def _summed(self) -> np.ndarray:
        """The sum of each channel over the domain, then its number of cells."""
        domain = self.view.values[widened(self._box, self._margin, self.view.shape)]
        return np.append(domain.sum(axis=tuple(range(domain.ndim - 1)), dtype=float), domain[..., 0].size)

    def _follow(self) -> None:
        """Find the cells beside the boundary, and let the box grow to hold them."""
        self._cells = self._front(self._cells)
        if len(self._cells):
            sides = zip(self._box, np.unravel_index(self._cells, self.view.shape), strict=True)
            box = tuple(slice(min(s.start, at.min()), max(s.stop, at.max() + 1)) for s, at in sides)
            if box != self._box:
                self._box = box
                self._total = self._summed()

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
            values[rivals.holds(np.column_stack(np.unravel_index(cells, self.view.shape)))] = -HEIGHT
        _store(self._flat, cells, values, self._colours, self._sums)
        if s.local:
            self._follow()
        elif self._sums[-1] and rivals is None and self._seed_is_outside():
            self._set(-self._phi)  # the energy does not say which phase is the object; the seed does

    def _seed_is_outside(self) -> bool:
        return bool((self._phi[self._seed.window][self._seed.mask] > 0).mean() < 0.5)

    def interior(self) -> Region:
        return Region.of(self._phi[self._box] > 0, corner_of(self._box))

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
    """The paper's semi-implicit step: the new phi at `cells`. Each region is its sums, then its count."""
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
    """Both cells of each pair that the boundary divides, where one is in `near`. `listed` is scratch."""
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
