"""From a bare seed: grow a solid from each of several outlines, and let the volume judge between them."""

from dataclasses import replace

import numpy as np

from ...shapes.distance import redistance, signed_distance
from ...shapes.prompt import Prompt
from ...shapes.raster import fill
from ...shapes.region import Region, widened
from ...threads import mapped
from ..edges import blur, gradient
from ..roi import Prediction
from ..view import Frame, Scene
from .appearance import Grey, compressed
from .look import side_areas
from .survey import BALL, OUTWARD, SIDE, Estimate, survey, widest

WEIGHTS = {"share": 0.4, "alignment": 30.0, "border": -12.0, "small": -15.0, "large": -5.0, "support": 5.0}
ROOM = (0.4, 1.4)  # the logarithm of an object's half-width over its seed's radius is mostly in this range
Outline = tuple[
    int, Region, float
]  # the axis across its plane, its voxels, and its share of that plane's votes


def contest(scene: Scene, prompt: Prompt, planar: Prediction) -> tuple[Grey, Estimate]:
    """`prompt.seed` lies in one slice. `planar` predicts the object in a plane."""
    z, seed = widest(prompt.seed)
    depth = signed_distance(seed.within(widened(seed.window, 1)))
    centre = np.array([z, *np.add(np.unravel_index(depth.argmax(), depth.shape), seed.corner) - 1])
    if seed.holds(seed.centre[None])[0]:
        centre[1:] = np.rint(seed.centre)
    radius = float(np.sqrt(seed.size * scene.spacing[1:].prod() / np.pi))
    found = mapped(lambda axis: _outlines(scene, prompt, planar, centre, radius, axis), range(3))
    outlines = [outline for some in found for outline in some]

    def grown(outline: Outline) -> tuple[Estimate, list[float]]:
        solid = _surveyed(scene, *outline[:2])
        room = np.log(solid.distance.max() * solid.cell(grey) / radius)
        misfit = prompt.sized * np.maximum([ROOM[0] - room, room - ROOM[1]], 0)
        return solid, [np.log(outline[2] + 0.003), *_surface(grey, solid), *misfit]

    grey = Grey(scene, *widest(outlines[0][1]))
    solids, rows = zip(*mapped(grown, outlines), strict=True)
    scores = np.column_stack([rows, _support(grey, solids, outlines)]) @ list(WEIGHTS.values())
    shares = np.exp(scores - scores.max())
    return grey, _pooled(grey, solids, shares / shares.sum())


def _outlines(
    scene: Scene, prompt: Prompt, planar: Prediction, centre: np.ndarray, radius: float, axis: int
) -> list[Outline]:
    """The object in the plane through `centre` across `axis`, and in the seed's slice its runner-up too."""
    plane = Scene(np.moveaxis(scene.values, axis, 0)[centre[axis]], np.delete(scene.spacing, axis).tolist())
    seed = widest(prompt.seed)[1]
    if axis:
        y, x = np.ogrid[: plane.shape[0], : plane.shape[1]]
        (cy, cx), (dy, dx) = np.delete(centre, axis), np.delete(scene.spacing, axis)
        seed = Region.of(((y - cy) * dy) ** 2 + ((x - cx) * dx) ** 2 <= (0.85 * radius) ** 2)
    guide = planar.guide(plane, Prompt(seed, sized=prompt.sized))
    others = guide.ranking.alternatives() if guide.ranking else []
    best = guide.view.frame.region_to_image(guide.start, plane.shape)
    found = [(best if best.size else seed, max(1 - sum(share for _, share in others), 0))]
    found += [(fill(contours, plane.shape), share) for contours, share in others[: axis == 0]]
    return [
        (axis, Region(region.mask[None], (int(centre[axis]), *region.corner)), share)
        for region, share in found
        if region.size
    ]


def _surveyed(scene: Scene, axis: int, outline: Region) -> Estimate:
    """`survey`, with the volume turned so that the outline's plane is a slice."""
    order = [axis, *np.delete(range(3), axis)]
    back = np.argsort(order)
    turned = Scene(scene.values.transpose(*order, 3), scene.spacing[order])
    found = survey(turned, Prompt(outline, exclude=np.empty((0, 3)), found=True))
    distance = np.ascontiguousarray(found.distance.transpose(back))
    frame = Frame(found.frame.origin[back], found.frame.step[back], distance.shape)
    voters = [(frame, solid.transpose(back), share) for _, solid, share in found.voters]
    return Estimate(frame, distance, voters, found.open_sides[:, back])


def _surface(grey: Grey, solid: Estimate) -> tuple[float, float]:
    """How well the image's gradient lies along a solid's normals, and how much of it the volume cuts off."""
    frame = grey.frame(solid.heart, solid.cell(grey), solid.box(4))
    depth = solid.on(frame, solid.distance)
    inside, rim = depth > 0, np.abs(depth) < 0.5
    tones = blur(compressed(grey.read(frame), inside, (depth < -0.7) & (depth > -3)), 0.6)
    normal, slope = gradient(blur(depth, 1))[:, rim], gradient(tones)[:, rim]
    size = np.linalg.norm(slope, axis=0)
    across = np.abs((normal * slope).sum(axis=0)) / (np.linalg.norm(normal, axis=0) + 1e-6)
    alignment = (across / (size + 0.3 * size.sum() / max(len(size), 1) + 1e-6)).sum() / max(len(size), 1)
    cut = (side_areas(inside) * ~grey.inner_sides(frame)).sum()
    return alignment, np.sqrt(cut / (4 * np.pi * (max(inside.sum(), 1) / BALL) ** (2 / 3)))


def _support(grey: Grey, solids: tuple[Estimate, ...], outlines: list[Outline]) -> np.ndarray:
    """Each solid's mean Dice with those that grew from other planes."""
    box = _round([solid.box(1) for solid in solids])
    frame = grey.frame(solids[0].heart, grey.size(box) / 40, box)
    cells = [Region(solid.depth(frame) > 0, (0, 0, 0)) for solid in solids]
    weights = np.array(
        [[(a != b) * max(share, 0.01) ** 0.5 for b, _, share in outlines] for a, *_ in outlines]
    )
    return np.average([[a.dice(b) for b in cells] for a in cells], axis=1, weights=weights)


def _pooled(grey: Grey, solids: tuple[Estimate, ...], shares: np.ndarray) -> Estimate:
    """The cells that most of the votes are for."""
    best = solids[shares.argmax()]
    heard = [(solid, share) for solid, share in zip(solids, shares, strict=True) if share > 0.05]
    box = _round([solid.box(4) for solid, share in heard if share > 0.2])
    step = max(best.cell(grey), grey.size(box) / (2 * SIDE))
    frame = grey.frame(best.heart, step, box)
    level = np.sum([np.float32(share) * np.clip(solid.depth(frame), -1, 1) for solid, share in heard], axis=0)
    voters = [
        (f, cells, part * share)
        for s, share in zip(solids, shares, strict=True)
        for f, cells, part in s.voters
    ]
    if level.max() <= 0:
        return replace(best, voters=voters)
    return Estimate(frame, redistance(level), voters, best.open_sides)


def _round(boxes: list[np.ndarray]) -> np.ndarray:
    return OUTWARD * np.max(OUTWARD * np.array(boxes), axis=0)
