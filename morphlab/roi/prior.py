"""A shape prior learnt from example masks: P(L) of AVM Eq. 5.

The examples' distance maps give a mean and a few modes of variation. At each step these are fitted to what
the other modules found, ignoring the stretches of its boundary that do not fit. Points are complex
numbers y + ix, so that a pose is z -> a z + b.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..errors import InputError
from ..features.view import View
from ..image import as_image, grid_of, ordered
from ..settings import Settings
from ..shapes.contour import area, resample
from ..shapes.distance import signed_distance
from ..shapes.raster import fill, outline
from ..shapes.region import Region, Window, whole
from .bayes import STRONGEST_ODDS, Likelihoods, numbers

POINTS = 96  # on an outline
CELLS = 32  # of a distance map, to a shape's radius
MODES = 5
MISFITS = np.geomspace(0.3, 0.04, 10)  # at each round of a fit, the miss beyond which a point counts little
SHIFTS = np.array([0, 0.3, -0.3, 0.3j, -0.3j])  # where a fit starts, in radii


@dataclass(frozen=True, kw_only=True)
class ShapePrior(Settings):
    """Completes a partly hidden object, and cuts off leaks. Make one with `ShapePrior.learn`.

    Parameters
    ----------
    outlines
        The examples, as (y, x) points, each centred and scaled to the area of a unit disc.
    slack
        How far the boundary may stray from the fitted shape, as a share of its radius.
    max_turn
        How far the object may be turned from the first example, in degrees.
    """

    outlines: tuple[tuple[tuple[float, float], ...], ...] = field(default=(), repr=False)
    slack: float = 0.05
    max_turn: float = 45.0

    positive = ("slack",)
    is_prior: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        wanted = "a ShapePrior needs outlines: make it with ShapePrior.learn(masks)"
        outlines = numbers(self.outlines, 3, wanted)
        if outlines.shape[-1] != 2 or any(abs(area(one) / np.pi - 1) > 0.5 for one in outlines):
            raise InputError(wanted)
        object.__setattr__(self, "outlines", tuple(tuple(map(tuple, one)) for one in outlines.tolist()))

    @classmethod
    def learn(cls, masks: Sequence[Any], **settings: Any) -> Self:
        """From 2D masks of any size, spacing and position. Of each, the largest outer boundary counts."""
        if getattr(masks, "ndim", None) == 2:
            masks = [masks]
        prior = cls(outlines=tuple(_rows(_outline_of(mask)).tolist() for mask in masks), **settings)
        first, *others = (_complex(np.array(one)) for one in prior.outlines)
        upright = Shapes([first], prior.max_turn)
        turned = [one * np.exp(1j * upright.fit(one)[1]) for one in others]
        return prior.replace(outlines=[_rows(one).round(4) for one in (first, *turned)])

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes([_complex(np.array(one)) for one in self.outlines], self.max_turn)

    def __call__(self, view: View) -> Likelihoods:
        if len(view.shape) != 2:
            raise InputError('a ShapePrior is 2D; use mode="slices" for a volume')
        fits: dict[tuple[Any, ...], np.ndarray] = {}  # what is found soon stops changing

        def likelihoods(found: Region, window: Window) -> tuple[np.ndarray, np.ndarray]:
            centre, radius = _complex(found.centre), np.sqrt(found.size / np.pi)
            if (key := (found.corner, found.mask.tobytes())) not in fits:
                fits.clear()
                fits[key] = self._shapes.fit((_complex(_spread(outline(found))) - centre) / radius)
            y, x = np.ogrid[window]
            depth = self._shapes.depth(fits[key][None], (y + 1j * x - centre).reshape(-1) / radius)[0]
            slacks = depth.reshape(len(y), -1) / max(self.slack * np.exp(-fits[key][0]), 0.5 / radius)
            return STRONGEST_ODDS ** np.clip(slacks, -4, 4), np.ones(slacks.shape)

        return likelihoods


class Shapes:
    """The mean of the outlines' signed distance maps, in radii, and their principal modes.

    A pose is (log |a|, arg a, the two parts of b, and each mode's weight in standard deviations).
    """

    def __init__(self, outlines: Sequence[np.ndarray], max_turn: float) -> None:
        self._turn = np.radians(min(max_turn, 180))
        self._half = int(CELLS * (max(np.abs(one).max() for one in outlines) + 0.5))
        shape = (2 * self._half + 1,) * 2
        masks = (fill([CELLS * _rows(one) + self._half], shape).within(whole(shape)) for one in outlines)
        maps = np.array([signed_distance(mask).ravel() / CELLS for mask in masks], float)
        mean = maps.mean(axis=0)
        _, spreads, modes = np.linalg.svd((maps - mean) / np.sqrt(len(maps)), full_matrices=False)
        self._maps = np.vstack([mean, (spreads[:, None] * modes)[: min(MODES, len(maps) - 1)]]).T.copy()

    def _read(self, places: np.ndarray) -> np.ndarray:
        """The mean and each mode at `places`, along a new last axis. Past the maps, the mean falls on."""
        side, limit = 2 * self._half + 1, self._half - 1e-6
        y, x = (np.clip(CELLS * part, -limit, limit) for part in (places.real, places.imag))
        (row, v), (column, u) = np.divmod(y + self._half, 1), np.divmod(x + self._half, 1)
        at, v, u = (row * side + column).astype(int), v[..., None], u[..., None]
        upper, lower = ((1 - u) * self._maps[i] + u * self._maps[i + 1] for i in (at, at + side))
        values = (1 - v) * upper + v * lower
        values[..., 0] -= np.abs(places - (y + 1j * x) / CELLS)
        return values

    def depth(self, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
        """How far inside the shape each point lies, in the points' own unit: a row for each pose."""
        places = np.exp(poses[:, :1] + 1j * poses[:, 1:2]) * points + poses[:, 2:3] + 1j * poses[:, 3:4]
        values = self._read(places)
        return (values[..., 0] + (values[..., 1:] * poses[:, None, 4:]).sum(axis=-1)) / np.exp(poses[:, :1])

    def fit(self, points: np.ndarray) -> np.ndarray:
        """The pose that puts most of `points` on the boundary: reweighted Gauss-Newton, from many starts."""
        turns = np.linspace(-self._turn, self._turn, 2 * int(np.ceil(self._turn / np.radians(30))) + 1)
        poses = np.zeros((len(turns) * len(SHIFTS), 3 + self._maps.shape[1]))
        shifts = np.tile(SHIFTS, len(turns))
        poses[:, :4] = np.c_[-0.5 * np.abs(shifts), turns.repeat(len(SHIFTS)), shifts.real, shifts.imag]
        nudges, is_mode = 0.02 * np.eye(poses.shape[1]), np.arange(poses.shape[1]) >= 4
        for number, misfit in enumerate(MISFITS):
            miss = self.depth(poses, points)
            slopes = np.stack([self.depth(poses + nudge, points) - miss for nudge in nudges], axis=-1) / 0.02
            weighted = (slopes * (_blame(miss) / (1 + (miss / misfit) ** 2) ** 2)[..., None]).swapaxes(1, 2)
            spring = is_mode * misfit**2  # draws each mode back to the mean
            matrix = weighted @ slopes + np.diag(spring + 1e-2)
            poses -= np.linalg.solve(matrix, weighted @ miss[..., None] + (spring * poses)[..., None])[..., 0]
            poses[:, :2] = np.clip(poses[:, :2], (-0.7, -self._turn), (0.7, self._turn))
            poses[:, 4:] = np.clip(poses[:, 4:], -3, 3)
            miss = self.depth(poses, points)
            costs = (_blame(miss) * miss**2 / (miss**2 + misfit**2)).sum(axis=1) + (poses[:, 4:] ** 2).sum(
                axis=1
            )
            poses = poses[np.argsort(costs, kind="stable")[: len(poses) if number < 3 else 4]]
        return poses[0]


def _blame(miss: np.ndarray) -> np.ndarray:
    """Hiding only takes from an object, so a point inside the shape is less amiss than one outside."""
    return np.where(miss < 0, 2.0, 1.0)


def _outline_of(mask: Any) -> np.ndarray:
    image = as_image(mask)
    if image.ndim != 2:
        raise InputError(f"each example must be a 2D mask, not one of shape {image.shape}; pass its slices")
    region = Region.of(np.nan_to_num(ordered(image).values) != 0)
    if region.size < 9:
        raise InputError(f"an example mask has {region.size} pixels, too few for a shape; leave it out")
    contour = max(outline(region), key=area) * grid_of(image).spacing(["y", "x"])
    points = _complex(resample(contour, POINTS))
    wedges = (np.roll(points, 1).conj() * points).imag / 2
    centre = (wedges * (np.roll(points, 1) + points)).sum() / (3 * wedges.sum())
    return (points - centre) / np.sqrt(wedges.sum() / np.pi)


def _spread(contours: list[np.ndarray]) -> np.ndarray:
    points = np.vstack(contours)
    return points[np.linspace(0, len(points), POINTS, endpoint=False).astype(int)]


def _complex(rows: np.ndarray) -> np.ndarray:
    return rows[..., 0] + 1j * rows[..., 1]


def _rows(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
