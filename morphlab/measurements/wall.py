"""The thickness of the left ventricle's wall, in the AHA's 16 segments (Cerqueira et al. 2002)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..evolution import Outcome
from ..image import grid_of
from ..shapes.components import fill_holes
from ..shapes.contour import area, nearest, resample
from ..shapes.distance import distance_to
from ..shapes.raster import outline
from ..shapes.region import Region, union, widened
from .cardiac import HEART, LV, cardiac_function
from .objects import Objects, objects_of

_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENTS = (
    *(f"{level} {wall}" for level in ("basal", "mid") for wall in _SIX),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
)
POINTS = 180  # round the endocardium
OPEN = 0.5  # pixels; where the wall is thinner it is absent, as at the outflow tract
CLOSED = 0.75  # a slice counts if it has a wall round this share of its cavity
OBLIQUE = 0.97  # slices whose normal has no larger component have the scanner's own orientation
Slices = Mapping[int, Outcome]


def wall_thickness(source: Any, systole: Any = None) -> pd.DataFrame:
    """The mean thickness of each segment, in mm, and its thickening in percent.

    Give a segmented cine, one stack, or the stacks at end-diastole and end-systole. Each needs the structures
    "lv", "myocardium" and "rv". One stack gives ``thickness_mm``; else there are ``ed_mm``, ``es_mm`` and
    ``thickening``. A segment without a wall is NaN.
    """
    scans = [objects_of(scan) for scan in (source, systole) if scan is not None]
    for scan in scans:
        if not set(HEART) <= set(scan.parts) or "z" not in scan.like.dims:
            raise InputError(f"wall thickness needs a stack with {', '.join(HEART)}; use ml.segment_heart")
        if not grid_of(scan.like).calibrated:
            raise InputError("wall thickness needs the scan's spacing, and this one has none")
    phases = [(scan, scan.frames[0]) for scan in scans]
    if len(scans[0].frames) > 1 or systole is not None:
        function = cardiac_function(source, systole).set_index("object").loc[LV]
        if function.get("reason"):
            raise InputError(f"there is no thickening: {function['reason']}")
        if systole is None:
            phases = [(scans[0], (int(function[column]),)) for column in ("ed_frame", "es_frame")]
    stacks = [[scan.slices(name, frame) for name in HEART] for scan, frame in phases]
    up, turn = _directions(scans[0], *stacks[0])
    found = [_segments(scan, up, turn, *parts) for (scan, _), parts in zip(phases, stacks, strict=True)]
    table = pd.DataFrame({"segment": np.arange(1, len(SEGMENTS) + 1), "name": SEGMENTS})
    if len(found) == 1:
        return table.assign(thickness_mm=found[0])
    return table.assign(ed_mm=found[0], es_mm=found[1], thickening=100 * (found[1] / found[0] - 1))


def _directions(scan: Objects, cavity: Slices, wall: Slices, right: Slices) -> tuple[int, int]:
    """The way along z to the base; and the sense of the turn from the septum to the anterior wall."""
    shared = sorted(cavity.keys() & right.keys())
    if len(cavity) < 3 or len(shared) < 2:
        raise InputError(
            "wall thickness needs the left ventricle in three slices, and the right one beside it"
        )
    areas = np.array([cavity[z].region.size for z in sorted(cavity)])
    up = 1 if areas @ np.linspace(-1, 1, len(areas)) > 0 else -1
    axes = grid_of(scan.like).affine[:3, :3]
    normal = axes[:, 2] / np.linalg.norm(axes[:, 2])
    spacing = np.array(grid_of(scan.like).spacing("yx"))
    sides = np.array([(right[z].region.centre - cavity[z].region.centre) * spacing for z in shared]) @ [1j, 1]
    if np.abs(normal).max() < OBLIQUE:
        # Of the two walls beside the septum, the anterior one lies higher in the body.
        across = 1j * sides.sum()
        return up, 1 if axes[2, :2] / spacing[::-1] @ [across.real, across.imag] > 0 else -1
    # The file has lost its orientation. Towards the base, the right ventricle runs forwards to its outflow.
    weights = np.sqrt([right[z].region.size for z in shared])
    return up, 1 if up * np.polyfit(shared, np.angle(sides / sides.sum()), 1, w=weights)[0] > 0 else -1


def _segments(scan: Objects, up: int, turn: int, cavity: Slices, wall: Slices, right: Slices) -> np.ndarray:
    spacing = np.array(grid_of(scan.like).spacing("yx"))
    rings = {z: _ring(cavity[z], wall[z], spacing) for z in sorted(cavity.keys() & wall.keys())[::up]}
    rings = {z: ring for z, ring in rings.items() if np.isfinite(ring[1]).mean() >= CLOSED}
    septum = sum(
        _septum(cavity[z].region, wall[z].region, right[z].region, spacing) for z in rings if z in right
    )
    sums = np.zeros((2, len(SEGMENTS)))
    for k, (angles, thickness) in enumerate(rings.values()):
        degrees = turn * np.degrees(angles - np.angle(septum))
        level = 2 - int(3 * (k + 0.5) / len(rings))
        sector = (135 - degrees) % 360 // 90 if level == 2 else (120 - degrees) % 360 // 60
        known = np.isfinite(thickness)
        for row, weights in zip(sums, (thickness[known], None), strict=True):
            row += np.bincount(6 * level + sector[known].astype(int), weights, len(SEGMENTS))
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def _ring(cavity: Outcome, wall: Outcome, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round the endocardium: each point's angle, and its distance in mm to the epicardium."""
    both = union([cavity.region, wall.region])
    traced = wall.traced and len(wall.traced) == 2 and cavity.traced
    outer = wall.contours if traced else outline(Region(fill_holes(both.mask), both.corner))
    inner, outer = (max(contours, key=area) * spacing for contours in (cavity.contours, outer))
    points = resample(inner, POINTS)
    thickness = np.array([np.hypot(*nearest(outer, y, x)[1:]) for y, x in points.tolist()])
    angles = np.angle((points - cavity.region.centre * spacing) @ [1j, 1])
    return angles, np.where(thickness < OPEN * spacing.min(), np.nan, thickness)


def _septum(cavity: Region, wall: Region, right: Region, spacing: np.ndarray) -> complex:
    """The sum of the directions from the cavity to where the right ventricle lies nearest to the wall."""
    window = widened(union([wall, right]).window, 1)
    away = distance_to(wall.within(window))[right.within(window)]
    sides = (right.points()[away <= away.min() + 1.5] - cavity.centre) * spacing @ [1j, 1]
    return complex((sides / np.abs(sides)).sum())
