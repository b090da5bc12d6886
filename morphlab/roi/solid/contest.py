"""From a bare seed: grow a solid from each of several outlines, and let the volume judge."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...features.edges import blur, gradient
from ...features.view import Frame, Scene
from ...shapes.distance import redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Region
from ...threads import mapped
from ..prediction import Prediction
from .appearance import Grey, compressed
from .enclosure import enclosure
from .look import ORIGIN, side_areas
from .survey import BALL, OUTWARD, SIDE, Estimate, softmax, survey, widest

WEIGHTS = {
    "alignment": 28.0,  # of the image's gradient with the surface's normal
    "border": -16.0,  # how much of the surface is the volume's side, as that of a leak often is
    "cramped": -8.0,  # how far the solid's half-width falls short of `ROOM`
    "vast": -7.0,  # and how far it exceeds it
    "size": 1.5,  # the logarithm of that half-width, for a click, which any speck would hold
    "enclosure": -1.5,  # its outline came from `enclosure`, which knows nothing of what objects look like
    "support": 5.0,  # the mean Dice with the other solids
}
ROOM = (0.5, 1.4)  # the usual logarithm of an object's half-width over its seed's radius


def contest(scene: Scene, prompt: Prompt, planar: Prediction) -> tuple[Grey, Estimate]:
    """`prompt.seed` lies in one slice. `planar` predicts the object in a plane."""
    points, seed = prompt.seed.points(), widest(prompt.seed)[1]
    sized = prompt.kind != "click"
    centre = points[np.linalg.norm(points - prompt.seed.centre, axis=1).argmin()]
    radius = float(np.sqrt(len(points) * scene.spacing[1:].prod() / np.pi))

    def rival(axis: int | None) -> tuple[Grey, Estimate, list[float]]:
        """Grow a solid from the outline across `axis`, or from a slice of the `enclosure`."""
        order = [axis or 0, *np.delete(range(3), axis or 0)]
        turned = Scene(scene.values.transpose(*order, 3), scene.spacing[order].tolist())
        z, y, x = centre[order].tolist()
        start = _disc(turned, y, x, 0.85 * radius) if axis else seed
        if axis is None:
            closed = enclosure(Grey(scene, z, seed), centre, radius)
            z, outline = widest(closed) if closed.size else (z, seed)
        else:
            plane = Scene(turned.values[z], turned.spacing[1:].tolist())
            guide = planar.guide(plane, Prompt(start, kind="disc" if sized else "click"))
            outline = guide.view.frame.region_to_image(guide.start, plane.shape)
            outline = outline if outline.size else start
        grey, lifted = Grey(turned, z, outline), Region(outline.mask[None], (z, *outline.corner))
        solid = survey(grey, Prompt(lifted, rivals=np.empty((0, 3)), found=True))
        room = np.log(max(solid.distance.max(), 0.5) * solid.cell(grey) / radius)
        # The first is capped, since a seed may well fill the object.
        fit = [np.clip(ROOM[0] - room, 0, 0.3), max(room - ROOM[1], 0), 0] if sized else [0, 0, room]
        return grey, _transposed(solid, np.argsort(order)), [*_surface(grey, solid), *fit, axis is None]

    sources = (0, 1, 2, None) if sized else (0, 1, 2)  # a click gives an enclosure no scale
    (grey, *_), solids, rows = zip(*mapped(rival, sources), strict=True)
    scores = np.column_stack([rows, _support(grey, solids)]) @ list(WEIGHTS.values())
    return grey, _pooled(grey, solids, softmax(scores))


def _disc(scene: Scene, y: int, x: int, radius: float) -> Region:
    rows, columns = np.ogrid[: scene.shape[1], : scene.shape[2]]
    return Region.of(
        ((rows - y) * scene.spacing[1]) ** 2 + ((columns - x) * scene.spacing[2]) ** 2 <= radius**2
    )


def _transposed(solid: Estimate, order: np.ndarray) -> Estimate:
    distance = np.ascontiguousarray(solid.distance.transpose(order))
    frame = Frame(solid.frame.origin[order], solid.frame.step[order], distance.shape)
    voters = [(frame, cells.transpose(order), share) for _, cells, share in solid.voters]
    return Estimate(frame, distance, voters, solid.open_sides[:, order])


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


def _support(grey: Grey, solids: Sequence[Estimate]) -> np.ndarray:
    box = _round(solid.box(1) for solid in solids)
    frame = grey.frame(solids[0].heart, grey.size(box) / 40, box)
    cells = [Region(solid.depth(frame) > 0, ORIGIN) for solid in solids]
    return np.array([np.mean([a.dice(b) for b in cells if b is not a]) for a in cells])


def _pooled(grey: Grey, solids: Sequence[Estimate], shares: np.ndarray) -> Estimate:
    """The cells that most of the votes are for."""
    best, ballots = solids[int(shares.argmax())], list(zip(solids, shares.tolist(), strict=True))
    voters = [(frame, cells, part * share) for solid, share in ballots for frame, cells, part in solid.voters]
    box = _round(solid.box(4) for solid, share in ballots if share > 0.2)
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
