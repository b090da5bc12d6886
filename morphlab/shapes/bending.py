"""Bending contours, near each correction only, until they meet it."""

from collections.abc import Sequence

import numpy as np

from .contour import area, nearest, normals, perimeter, respace, untangle
from .prompt import Prompt
from .raster import fill, outline
from .region import Region, union


def obey(contours: list[np.ndarray], prompt: Prompt, shape: Sequence[int]) -> tuple[list[np.ndarray], Region]:
    """Bend the contours, near each correction only, until they meet it. Returns them and their region."""
    anchors = prompt.through
    contours = pull(contours, anchors)
    for _ in range(8):
        target = _worst_breach(contours, prompt, fill(contours, shape))
        if target is None:
            break
        anchors = np.vstack([anchors, target])
        contours = pull(contours, anchors)
    region = fill(contours, shape)
    missing, extra = (
        prompt.include[~region.holds(prompt.include)],
        prompt.exclude[region.holds(prompt.exclude)],
    )
    if len(missing) or len(extra):  # strokes too tangled to bend round still have the last word
        region = union([region, Region.at(missing)]).without(Region.at(extra))
        contours = outline(region)
    return contours, region


def pull(contours: list[np.ndarray], points: np.ndarray) -> list[np.ndarray]:
    """Move the contours through `points`. Each moves a stretch whose length grows with its distance."""
    contours = list(contours)
    for _ in range(6):
        moved = False
        for y, x in points:
            hits = [nearest(contour, y, x) for contour in contours]
            which = min(range(len(hits)), key=lambda i: np.hypot(*hits[i][1:]))
            if np.hypot(*hits[which][1:]) > 0.2:
                contours[which], moved = _bump(contours[which], y, x), True
        if not moved:
            break
    return contours


def _bump(contour: np.ndarray, y: float, x: float) -> np.ndarray:
    contour = respace(contour, 0.75)
    vertex, dy, dx = nearest(contour, y, x)
    count, length = len(contour), perimeter(contour)
    along = np.abs((np.arange(count) - vertex + count // 2) % count - count // 2) * length / count
    reach = min(3 * np.hypot(dy, dx) + 3, length / 3)
    weight = np.cos(np.minimum(along / reach, 1) * np.pi / 2) ** 2
    return untangle(contour + weight[:, None] * (dy, dx), np.sign(area(contour)))


def _worst_breach(contours: list[np.ndarray], prompt: Prompt, region: Region) -> np.ndarray | None:
    """A point just past the stroke point that lies farthest on the wrong side, if any does."""
    worst, target = -1.0, None
    for points, wanted in ((prompt.include, True), (prompt.exclude, False)):
        for y, x in points[region.holds(points) != wanted]:
            hits = [(nearest(contour, y, x), contour) for contour in contours]
            (vertex, dy, dx), contour = min(hits, key=lambda hit: np.hypot(*hit[0][1:]))
            if (gap := np.hypot(dy, dx)) > worst:
                worst, target = gap, (y, x) + normals(contour)[vertex] * (1.5 if wanted else -1.5)
    return target
