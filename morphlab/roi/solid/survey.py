"""Find the object on a coarse grid: score whole solids, and let them vote."""

from dataclasses import dataclass

import numpy as np

from ...features.edges import blur
from ...features.view import Frame, resample
from ...jit import kernel
from ...shapes.components import fill_holes, pieces_under
from ...shapes.distance import redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Region
from .appearance import Grey
from .look import Look

CELLS = 10  # to the radius of the seed's outline, at the first look
REACH = 3.0  # radii that the first look takes in
SIDE = 56  # a later look has about this many cells, cubed
COARSEST = 4.0  # voxels to a cell, past which the object gets a closer look
LOOKS = 6
NECKS = (0.9, 0.75)  # the second is for following a tube, whose width wavers by a cell or so
TONES = 13  # bins of the histograms that "drift" compares
OUTWARD = np.array([[-1], [1]])  # for a box's two corners
BALL = 4 / 3 * np.pi
WEIGHTS = {"edge": 5.0, "section": 22.0, "shell": -20.0, "drift": -9.0, "excess": -10.0}


@dataclass(frozen=True, eq=False)
class Estimate:
    """The object on `frame`: its signed distance, and the `voters`, each a frame, a solid and its share."""

    frame: Frame
    distance: np.ndarray
    voters: list[tuple[Frame, np.ndarray, float]]
    open_sides: np.ndarray  # (2, 3): whether the object runs out of the frame, before and after each axis

    @property
    def heart(self) -> np.ndarray:
        """The deepest cell, in the image's voxels."""
        return self.frame.to_image(np.array(np.unravel_index(self.distance.argmax(), self.frame.shape)))

    def cell(self, grey: Grey) -> float:
        """The side of a cell."""
        return float(self.frame.step[0] * grey.scene.spacing[0])

    def on(self, frame: Frame, values: np.ndarray, margin: int = 0) -> np.ndarray:
        """A map over our frame and `margin` cells more, on another frame."""
        start = self.frame.from_image(frame.origin) + margin
        return resample(values, start, frame.step / self.frame.step, frame.shape)

    def depth(self, frame: Frame) -> np.ndarray:
        """`distance` on another frame, in our cells. The object ends where our frame does."""
        return self.on(frame, np.pad(self.distance, 1, constant_values=-9), margin=1)

    def box(self, margin: float) -> np.ndarray:
        """The corners of a box round the object and `margin` cells more, in the image's voxels."""
        sides = [(s.start - 0.5 - margin, s.stop - 0.5 + margin) for s in Region.of(self.distance > 0).window]
        return self.frame.to_image(np.array(sides).T)


def survey(grey: Grey, prompt: Prompt) -> Estimate:
    """Look round the outlines, then again while the object runs out of view or is seen too coarsely."""
    spacing, (z, section) = grey.scene.spacing, widest(prompt.seed)
    centre = np.array([z, *section.centre])
    radius = max(float(np.sqrt(section.size * spacing[1:].prod() / np.pi)), 2 * spacing.min())
    box = np.array([(s.start, s.stop - 1) for s in prompt.seed.window]).T + OUTWARD * radius / spacing
    box = OUTWARD * np.maximum(OUTWARD * box, OUTWARD * centre + REACH * radius / spacing)
    step = max(radius / CELLS, grey.size(box) / (1.5 * SIDE))
    frame = grey.frame(centre, step, box)
    found = vote(Look(grey, prompt, frame, frame.from_image(centre), radius / step, None))
    for turn in range(1, LOOKS):
        if not found.open_sides.any() and (turn > 1 or step <= COARSEST):
            break
        found = _again(grey, prompt, centre, found)
    return found


def widest(region: Region) -> tuple[int, Region]:
    """The slice in which a region is largest, and its section there."""
    z = int(region.mask.sum(axis=(1, 2)).argmax())
    return z + region.corner[0], Region.of(region.mask[z], region.corner[1:])


def _again(grey: Grey, prompt: Prompt, anchor: np.ndarray, found: Estimate) -> Estimate:
    """Look round an estimate, and well past it where it ran out of view."""
    spacing, box = grey.scene.spacing, found.box(4)
    box += found.open_sides * OUTWARD * np.ptp(box * spacing, axis=0).max() / spacing
    box = np.clip(box, -0.5, np.array(grey.scene.shape) - 0.5)
    # A tube must stay some cells thick, however long it is.
    size, thickness = grey.size(box), found.distance.max() * found.cell(grey)
    frame = grey.frame(anchor, np.clip(thickness / 6, size / (2 * SIDE), size / SIDE), box)
    before = found.depth(frame)
    so_far = Region.of(before >= min(0, before.max()))
    look = Look(grey, prompt, frame, so_far.centre, (so_far.size / BALL) ** (1 / 3), before)
    return vote(look, following=bool(found.open_sides.any()))


def vote(look: Look, following: bool = False) -> Estimate:
    """Average the look's solids by the softmax of their scores.

    While `following` a long object there are no stiff solids, as rays cannot turn a bend.
    """
    surfaces = [] if following else list(look.stiff())
    solids = [*look.thresholded(NECKS[following]), *surfaces]
    compact = float(np.median([np.count_nonzero(surface) for surface in surfaces] or np.inf))
    shares = softmax(features(look, solids, compact) @ list(WEIGHTS.values()))
    votes = np.zeros(look.frame.shape, np.float32)
    for share, solid in zip(shares, solids, strict=True):
        votes += share * solid
    level = blur(votes, 0.7) - np.float32(0.5)
    inside = fill_holes(level > 0) | look.section
    np.maximum(level, 0.01, out=level, where=inside)
    voters = [(look.frame, solid, float(share)) for solid, share in zip(solids, shares, strict=True)]
    return Estimate(look.frame, redistance(level), voters, look.exits(inside) > 0.15)


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(), dtype=np.float32)
    return odds / odds.sum()


def features(look: Look, solids: list[np.ndarray], compact: float) -> np.ndarray:
    """A row for each solid, in the order of `WEIGHTS`. `compact` is the volume of the stiff ones."""
    contrast, bins = np.sqrt(np.sqrt(look.slope)), ((look.tones + 1) * (TONES - 1) / 2 + 0.5).astype(np.uint8)
    section = look.section[look.planes]
    own = np.bincount(bins[look.section], minlength=TONES) / section.sum()
    rows = []
    for solid in solids:
        (faces, edge, shell), counts = _tally(solid, contrast, look.likeness, bins)
        faces, volume, cut = faces + 1, counts.sum() + 1, solid[look.planes]
        if compact == np.inf:  # a tube may cross the seed's slice again
            cut = pieces_under(cut, section, least=0)
        both = np.count_nonzero(cut) + np.count_nonzero(section) + np.count_nonzero(solid & look.barred)
        tube = 0.5 < look.exits(solid).max() < 2 and volume < 10 * look.radius * look.area
        rows.append(
            [
                np.log(edge / faces + 1e-6),  # the gradient on the surface
                2 * np.count_nonzero(cut & section) / both,  # Dice with the seeded outlines
                shell / faces,  # how much the cells just outside are like the object
                np.abs((counts / volume - own).cumsum()).sum(),  # how far its tones are from the outlines'
                0 if tube else np.log(max(volume / (1.2 * compact + 1), 1)),
            ]
        )
    return np.array(rows)


@kernel
def _tally(
    solid: np.ndarray, contrast: np.ndarray, likeness: np.ndarray, bins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over a solid's faces: their count, the contrast and the likeness outside. And its histogram."""
    nz, ny, nx = solid.shape
    sums, counts = np.zeros(3), np.zeros(TONES)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if not solid[z, y, x]:
                    continue
                counts[bins[z, y, x]] += 1
                for cell in (
                    (max(z - 1, 0), y, x),
                    (min(z + 1, nz - 1), y, x),
                    (z, max(y - 1, 0), x),
                    (z, min(y + 1, ny - 1), x),
                    (z, y, max(x - 1, 0)),
                    (z, y, min(x + 1, nx - 1)),
                ):
                    if not solid[cell]:
                        sums[0] += 1
                        sums[1] += (contrast[z, y, x] + contrast[cell]) / 2
                        sums[2] += likeness[cell]
    return sums, counts
