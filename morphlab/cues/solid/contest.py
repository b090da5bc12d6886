"""From a bare seed: grow a solid from each of several outlines, and let the volume judge between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...shapes.distance import redistance
from ...shapes.prompt import Prompt
from ...shapes.raster import fill
from ...shapes.region import Region
from ...threads import mapped
from ..edges import blur, gradient
from ..roi import Prediction
from ..view import Frame, Scene
from .appearance import Grey, compressed
from .look import ORIGIN, side_areas
from .survey import BALL, OUTWARD, SIDE, Estimate, softmax, survey, widest

WEIGHTS = {
    "share": 0.5,  # the logarithm of the outline's share of the votes in its plane
    "alignment": 28.0,  # of the image's gradient with the surface's normal
    "border": -13.0,  # how much of the surface is the volume's side, as that of a leak often is
    "cramped": -8.0,  # how far the solid's half-width falls short of `ROOM`
    "vast": -6.0,  # and how far it exceeds it
    "size": 2.0,  # the logarithm of that half-width, for a click, which any speck would hold
    "support": 2.5,  # the mean Dice with the solids from other planes
}
ROOM = (0.5, 1.4)  # the usual logarithm of an object's half-width over its seed's radius


@dataclass(frozen=True)
class Outline:
    """The object in a plane across `axis`. `region` has that axis first."""

    axis: int
    region: Region
    share: float


def contest(scene: Scene, prompt: Prompt, planar: Prediction) -> tuple[Grey, Estimate]:
    """`prompt.seed` lies in one slice. `planar` predicts the object in a plane."""
    points = prompt.seed.points()
    centre = points[np.linalg.norm(points - prompt.seed.centre, axis=1).argmin()]
    radius = float(np.sqrt(len(points) * scene.spacing[1:].prod() / np.pi))
    planes = mapped(lambda axis: _outlines(scene, prompt, planar, centre, radius, axis), range(3))
    outlines = [outline for plane in planes for outline in plane]
    grey = Grey(scene, *widest(outlines[0].region))

    def judged(outline: Outline) -> tuple[Estimate, list[float]]:
        solid = _grown(scene, outline)
        room = np.log(max(solid.distance.max(), 0.5) * solid.cell(grey) / radius)
        # The first is capped, since a seed may well fill the object.
        fit = [np.clip(ROOM[0] - room, 0, 0.3), max(room - ROOM[1], 0), 0] if prompt.sized else [0, 0, room]
        return solid, [np.log(outline.share), *_surface(grey, solid), *fit]

    solids, rows = zip(*mapped(judged, outlines), strict=True)
    scores = np.column_stack([rows, _support(grey, solids, outlines)]) @ list(WEIGHTS.values())
    return grey, _pooled(grey, solids, softmax(scores))


def _outlines(
    scene: Scene, prompt: Prompt, planar: Prediction, centre: np.ndarray, radius: float, axis: int
) -> list[Outline]:
    """The object in the plane through `centre` across `axis`, and in the seed's slice its runner-up too."""
    (cy, cx), (dy, dx) = np.delete(centre, axis), np.delete(scene.spacing, axis)
    plane, seed = Scene(np.moveaxis(scene.values, axis, 0)[centre[axis]], (dy, dx)), widest(prompt.seed)[1]
    if axis:
        y, x = np.ogrid[: plane.shape[0], : plane.shape[1]]
        seed = Region.of(((y - cy) * dy) ** 2 + ((x - cx) * dx) ** 2 <= (0.85 * radius) ** 2)
    guide = planar.guide(plane, Prompt(seed, sized=prompt.sized))
    others = guide.ranking.alternatives() if guide.ranking else []
    best = guide.view.frame.region_to_image(guide.start, plane.shape)
    found = [(best if best.size else seed, 1 - sum(share for _, share in others))]
    if others and not axis:
        found.append((fill(others[0][0], plane.shape), others[0][1]))
    return [
        Outline(axis, Region(region.mask[None], (int(centre[axis]), *region.corner)), max(share, 0.003))
        for region, share in found
        if region.size
    ]


def _grown(scene: Scene, outline: Outline) -> Estimate:
    """`survey`, with the volume turned so that the outline's plane is a slice."""
    order = [outline.axis, *np.delete(range(3), outline.axis)]
    back = np.argsort(order)
    turned = Scene(scene.values.transpose(*order, 3), scene.spacing[order].tolist())
    found = survey(turned, Prompt(outline.region, exclude=np.empty((0, 3)), found=True))
    distance = np.ascontiguousarray(found.distance.transpose(back))
    frame = Frame(found.frame.origin[back], found.frame.step[back], distance.shape)
    voters = [(frame, solid.transpose(back), share) for _, solid, share in found.voters]
    return Estimate(frame, distance, voters, found.open_sides[:, back])


def _surface(grey: Grey, solid: Estimate) -> tuple[float, float]:
    """A solid's "alignment" and "border"."""
    frame = grey.frame(solid.heart, solid.cell(grey), solid.box(4))
    depth = solid.on(frame, solid.distance)
    inside, rim = depth > 0, np.abs(depth) < 0.5
    sphere = 4 * np.pi * (max(int(inside.sum()), 1) / BALL) ** (2 / 3)
    border = np.sqrt((side_areas(inside) * ~grey.inner_sides(frame)).sum() / sphere)
    if not rim.any():
        return 0.0, border
    tones = blur(compressed(grey.read(frame), inside, (depth < -0.7) & (depth > -3)), 0.6)
    normal, slope = gradient(blur(depth, 1))[:, rim], gradient(tones)[:, rim]
    across = np.abs((normal * slope).sum(axis=0)) / (np.linalg.norm(normal, axis=0) + 1e-6)
    size = np.linalg.norm(slope, axis=0)
    return (across / (size + 0.3 * size.mean() + 1e-6)).mean(), border


def _support(grey: Grey, solids: Sequence[Estimate], outlines: Sequence[Outline]) -> np.ndarray:
    box = _round(solid.box(1) for solid in solids)
    frame = grey.frame(solids[0].heart, grey.size(box) / 40, box)
    cells = [Region(solid.depth(frame) > 0, ORIGIN) for solid in solids]
    weights = [[(a.axis != b.axis) * b.share**0.5 for b in outlines] for a in outlines]
    return np.average([[a.dice(b) for b in cells] for a in cells], axis=1, weights=weights)


def _pooled(grey: Grey, solids: Sequence[Estimate], shares: np.ndarray) -> Estimate:
    """The cells that most of the votes are for."""
    best, ballots = solids[int(shares.argmax())], list(zip(solids, shares.tolist(), strict=True))
    voters = [(frame, cells, part * share) for solid, share in ballots for frame, cells, part in solid.voters]
    box = _round(solid.box(4) for solid, share in ballots if share > 0.2)  # one of four has a quarter
    frame = grey.frame(best.heart, max(best.cell(grey), grey.size(box) / (2 * SIDE)), box)
    level = np.sum(
        [share * solid.depth(frame).clip(-1, 1) for solid, share in ballots if share > 0.05], axis=0
    )
    if level.max() <= 0:
        return replace(best, voters=voters)
    return Estimate(frame, redistance(level), voters, best.open_sides)


def _round(boxes: Iterable[np.ndarray]) -> np.ndarray:
    """The box that holds all of `boxes`."""
    return OUTWARD * np.max([OUTWARD * box for box in boxes], axis=0)
