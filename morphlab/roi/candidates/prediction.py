"""The default ROI prediction, which is our addition to the papers. docs/defaults.md explains it."""

from dataclasses import dataclass

import numpy as np

from ...features.density import kernel_density, quantise
from ...features.edges import blur
from ...features.view import LEVELS, Frame, Scene, View
from ...shapes.components import fill_holes, piece_under
from ...shapes.contour import area, resample
from ...shapes.distance import distance_map, redistance
from ...shapes.prompt import Prompt
from ...shapes.raster import outline
from ...shapes.region import Field, Region
from .. import solid
from ..prediction import ROI, Guide, Prediction
from . import corrections, snap
from .ballot import Ballot, chosen
from .constants import formulas
from .features import NAMES
from .polygon import POINTS
from .pool import Pool, elected
from .search import Search
from .tile import shade, square_frame, tile_of

# People draw round a ragged rim, not through it. The margin, in radii, grows as alignment falls below CRISP.
GENEROSITY, CRISP = 0.15, 0.9
SHORTFALL = 0.1  # a boundary that was carried from another plane needs this much more
TWO_LEVELS = 0.05  # how far cells may stray from two levels, over the contrast; no heart slice came as near
MARGIN = 1.35  # the view's width over the object's
CELLS = (56, 104)  # the view has about a cell for each pixel, within these limits


@dataclass(frozen=True, kw_only=True)
class Candidates(Prediction):
    """Predict the ROI once, by a vote among a few hundred scored boundaries.

    Parameters
    ----------
    inclusions
        Whether dents and islands that look like the background, such as papillary muscles, are part of the
        object. They are in most published labels.
    constants
        The text of a constants.json to use in place of the shipped one, as `fit-defaults.ipynb` writes it.
    """

    inclusions: bool = True
    constants: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.constants is not None:
            formulas(str(self.constants))

    def guide(self, scene: Scene, prompt: Prompt) -> Guide:
        if len(scene.shape) == 3:
            return solid.guide(scene, prompt, self)
        return CandidateGuide(self, scene, prompt)


class CandidateGuide:
    def __init__(self, settings: Candidates, scene: Scene, prompt: Prompt) -> None:
        self.scene, self.prompt = scene, prompt
        search = Search(scene, prompt, formulas(settings.constants))
        pool = first = last = _gathered(search)
        if not prompt.found:
            first = last = chosen(scene, pool, prompt.candidate)
        if prompt.corrected and corrections.unmet(first, prompt):
            last = corrections.corrected(search, first)

        frame = self._frame(first, last)
        values = blur(shade(scene, frame, search.reference), 0.6)
        grey = _stretched(values)
        votes = frame.cover(prompt.seed).within(frame.shape) if prompt.found else first.votes(frame)
        level = redistance(votes - 0.5) if prompt.found else _boundary(first, votes, grey, prompt)
        if last is not first:
            votes = last.votes(frame)
            level = corrections.confined(level, _boundary(last, votes, grey, prompt), frame, prompt)
        self.view = View(grey[..., None], frame)
        self._roi = _roi(level, votes, values, grey, settings, prompt)
        self.start = self._roi.distance
        discord = float(np.vdot(votes, 1 - votes) / max(self._roi.region.size, 1))
        self.ranking = Ballot(
            scene, search.formulas, pool, last.leaders, discord, prompt.previous is not None
        )

    def _frame(self, first: Pool, last: Pool) -> Frame:
        middle, size = first.extent(self.scene)
        if last is not first:
            other, other_size = last.extent(self.scene)
            if other_size > size / 2:  # else so little is left of the first boundary that it needs no room
                apart = np.abs((other - middle) * self.scene.spacing).max()
                size = max(size + apart, other_size + apart)
                middle = (middle + other) / 2
            else:
                middle, size = other, other_size
        side = min(max(round(size * MARGIN), CELLS[0]), CELLS[1] * (3 if self.prompt.found else 1))
        return square_frame(self.scene, middle, size * MARGIN / side, side)

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        roi = self._roi
        if rivals is None or not roi.region.overlap(rivals):
            return roi
        level = np.minimum(roi.distance.values, -distance_map(rivals).within(self.view.shape, -9.0))
        boundary = Field(
            redistance(
                np.where(
                    piece_under(level > 0, model.within(roi.distance.window)), level, np.minimum(level, -0.1)
                )
            ),
            (0, 0),
        )
        return ROI(boundary.positive(), roi.background, roi.probability, roi.density, boundary)


def _gathered(search: Search) -> Pool:
    prompt, scene = search.prompt, search.scene
    if prompt.found:  # one candidate, the boundary itself, which starts well ahead of any that follow
        contours = outline(prompt.seed)
        shapes = np.array([resample(contour, POINTS) for contour in contours if area(contour) > 0])
        low, high = (
            np.min([s.min(axis=0) for s in shapes], axis=0),
            np.max([s.max(axis=0) for s in shapes], axis=0),
        )
        frame = square_frame(scene, (low + high) / 2, max(((high - low) * scene.spacing).max(), 3) * 1.5 / 64)
        tile = tile_of(scene, frame, search.reference, search.points)
        return search.scored(frame, tile, shapes[:0], frame.from_image(shapes), again=True)
    if prompt.previous is not None:
        return search.follow()
    pool = search.survey()
    return pool + search.revisit(pool)


def _stretched(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    return (values - low) * np.float32((LEVELS - 1) / (high - low) if high - low > 1e-35 else 0)


def _boundary(pool: Pool, votes: np.ndarray, grey: np.ndarray, prompt: Prompt) -> np.ndarray:
    alignment = pool.leaders.shares @ pool.leaders.features[:, NAMES.index("alignment")]
    radius = float(votes.sum() / np.pi) ** 0.5
    margin = GENEROSITY * (CRISP - alignment)
    distance = redistance(elected(votes))
    if prompt.previous is not None:
        margin += SHORTFALL * (1 - alignment)
        # The score expects an object to change slowly. An image of just two levels leaves no such doubt.
        smooth = blur(grey, 1.2)
        inner, outer, stray = snap.two_levels(distance, smooth, radius)
        if stray < TWO_LEVELS:
            side = (smooth - np.float32((inner + outer) / 2)) / np.float32(inner - outer)
            distance, margin = redistance(np.minimum(side, distance + snap.REACH)), 0
    return snap.snapped(distance, grey, radius, margin * radius)


def _roi(
    level: np.ndarray,
    votes: np.ndarray,
    values: np.ndarray,
    grey: np.ndarray,
    settings: Candidates,
    prompt: Prompt,
) -> ROI:
    if prompt.found:
        mask = fill_holes(level > 0)
        background = mask & (level <= 0)
    else:
        likeness = snap.likeness(level, values)
        if not settings.inclusions:
            level = np.minimum(level, 4 * likeness)
        mask = fill_holes(piece_under(level > 0, votes >= 0.9 * votes.max()))
        background = mask & (likeness < 0)
        level = np.where(mask == (level > 0), level, -level)
    density = kernel_density(quantise(grey[mask]), 2.0)
    return ROI(
        Region.of(mask),
        Region.of(background),
        Field(votes, (0, 0)),
        density,
        Field(redistance(level), (0, 0)),
    )
