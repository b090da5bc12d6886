"""A closed surface through a stack of contours (AVM section 2.2).

The paper passes the first contour's sample points from slice to slice, so they bunch up, and an edit moves
them in every later slice. Here each contour has its own, and registration decides which ones are joined.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from ..evolution import Outcome
from ..shapes.contour import area, resample, untangle
from ..shapes.registration import Shape, register
from ..shapes.triangles import cap, rungs, stray

STRAY_PIXELS, STRAY_SHARE = 2.0, 0.08  # a contour may leave its sample polygon by this, or this of its radius


class NotATubeError(Exception):
    """The slices cannot be joined contour to contour. The message says why."""


@dataclass(frozen=True, eq=False)
class Band:
    """The triangles between two slices, whose points are numbered from 0 and from n.

    `fullness` is its volume over that of the two half slices that it stands for.
    """

    faces: np.ndarray
    fullness: float


@dataclass(frozen=True, eq=False)
class Section:
    """A slice's sample points, and its bands to the slices that have lain above it."""

    shape: Shape
    bands: WeakKeyDictionary[Section, Band] = field(default_factory=WeakKeyDictionary)


# Outcomes never change, so what is known of one holds for as long as it lives.
_sections: WeakKeyDictionary[Outcome, Section] = WeakKeyDictionary()


def loft(slices: Mapping[int, Outcome], points: int) -> tuple[np.ndarray, np.ndarray]:
    """Vertices as (z, y, x) indices, and faces that point outward in those axes.

    The ends are flat and lie half a slice beyond the first and the last contour, as the voxels' do.
    """
    for (z, below), (above_z, above) in pairwise(slices.items()):
        if above_z != z + 1 or not below.region.overlap(above.region):
            raise NotATubeError(f"slices {z} and {above_z} do not touch")
    sections = [_section(z, outcome, points) for z, outcome in slices.items()]
    bands = [_band(below, above) for below, above in pairwise(sections)]
    # Straight sides hold less than the voxels where the shape changes; a slightly wider contour makes it up.
    fullness = np.array([1, *(band.fullness for band in bands), 1])
    widening = np.sqrt(2 / (fullness[:-1] + fullness[1:]))
    rings = [_scaled(s.shape.points, s.shape.centre, by) for s, by in zip(sections, widening, strict=True)]
    rings = [rings[0], *rings, rings[-1]]
    levels = [min(slices) - 0.5, *slices, max(slices) + 0.5]
    vertices = np.column_stack([np.repeat(levels, points), np.concatenate(rings)])
    wall = _faces(rungs(rings[0], rings[0]), points)
    strips = [faces + k * points for k, faces in enumerate([wall, *(band.faces for band in bands), wall])]
    ends = [cap(rings[0])[:, ::-1], cap(rings[-1]) + len(vertices) - points]
    return vertices, np.concatenate(strips + ends)


def _section(z: int, outcome: Outcome, points: int) -> Section:
    section = _sections.get(outcome)
    if section is None or len(section.shape.points) != points:
        if len(outcome.contours) != 1:
            raise NotATubeError(f"slice {z} has several pieces or a hole")
        contour, region = np.ascontiguousarray(outcome.contours[0]), outcome.region
        ring = resample(contour, points)
        allowed = max(STRAY_PIXELS, STRAY_SHARE * np.sqrt(region.size / np.pi)) * max(50 / points, 1)
        tangled = abs(area(untangle(ring, 1.0)) - area(ring)) > 1e-6
        if stray(contour, ring) > allowed or area(ring) <= 0 or tangled:
            raise NotATubeError(f"{points} points cannot follow the contour of slice {z}")
        ring = _scaled(ring, region.centre, np.sqrt(region.size / area(ring)))
        section = _sections[outcome] = Section(Shape.of(region, ring))
    return section


def _band(below: Section, above: Section) -> Band:
    if above not in below.bands:
        lower, upper = below.shape.points, above.shape.points
        pairs = rungs(register(below.shape, above.shape), upper)
        ends, middle = area(lower) + area(upper), area((lower[pairs[:, 0]] + upper[pairs[:, 1]]) / 2)
        # The prismatoid rule, which is exact for such a band.
        below.bands[above] = Band(_faces(pairs, len(lower)), (ends + 4 * middle) / (3 * ends))
    return below.bands[above]


def _faces(pairs: np.ndarray, points: int) -> np.ndarray:
    """A triangle from each rung to the next."""
    following = np.concatenate([pairs[1:], pairs[:1]])
    third = np.where(following[:, 0] != pairs[:, 0], following[:, 0], following[:, 1] + points)
    return np.column_stack([pairs[:, 1] + points, pairs[:, 0], third])


def _scaled(points: np.ndarray, centre: np.ndarray, factor: float) -> np.ndarray:
    return centre + factor * (points - centre)
