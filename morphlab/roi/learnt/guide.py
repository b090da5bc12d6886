"""The learnt prediction module, in the place that the papers give to the Bayesian decision rule."""

from dataclasses import dataclass, field
from math import ceil
from typing import Self

import numpy as np

from ...features.density import kernel_density, quantise
from ...features.view import Frame, Scene, View, resample
from ...io.atomic import FilePath
from ...shapes.components import fill_holes, piece_under, pieces_under
from ...shapes.distance import distance_map, redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Field, Region, whole, widened
from ..bayes import STRONGEST_ODDS, Module, checked_modules, fused, is_prior
from ..prediction import ROI, Guide, Prediction
from . import snap
from .estimate import Estimate, Estimator
from .solid import SolidGuide
from .weights import check_weights, load

CELLS = (32, 1024)  # an object spans a cell for each pixel, within these limits
HOLE = 0.25  # smaller holes, as a share of the object, are part of it
MOVED = 0.9  # the network is asked again once the model's Dice with its last answer falls below this
MOST_ANSWERS = 3


@dataclass(frozen=True, kw_only=True)
class Candidates(Prediction):
    """Predict the ROI with two small networks, from the seed, the corrections and the current model.

    Parameters
    ----------
    inclusions
        Whether dents and islands that look like the background, such as papillary muscles, are part of the
        object. They are in most published labels.
    modules
        Prediction modules, such as a `ShapePrior`, to fuse with the networks' odds by AVM's Eq. 5. They
        act in slices, and not on a solid 3D model.
    weights
        The path of a file that `ml.learn` or `fit-defaults` wrote, to use in place of the shipped one.
    digest
        That file's SHA-256. It is filled in, so that a log or a cohort notices if the file changes.
    check
        From `ml.learn`: the mean Dice on the images that it held aside, before and after.
    """

    inclusions: bool = True
    modules: tuple[Module, ...] = ()
    weights: str | None = None
    digest: str | None = field(default=None, repr=False)
    check: tuple[float, ...] = ()

    reads_marks = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "modules", checked_modules(self.modules))
        if self.weights is not None:
            object.__setattr__(self, "weights", str(self.weights))
        object.__setattr__(self, "digest", self.weights and load(self.weights).digest)

    @property
    def gain(self) -> float:
        """What learning added to the Dice of the held-aside images."""
        return self.check[1] - self.check[0] if self.check else 0.0

    def save(self, path: FilePath, *, overwrite: bool = False) -> Self:
        """Write the weights to an .npz file, and return these settings with that file."""
        check_weights(path, overwrite)
        load(self.weights).save(path)
        return self.replace(weights=path)

    def guide(self, scene: Scene, prompt: Prompt) -> Guide:
        if len(scene.shape) == 3:
            return SolidGuide(load(self.weights), scene, prompt)
        return LearntGuide(self, scene, prompt)


class LearntGuide:
    def __init__(self, settings: Candidates, scene: Scene, prompt: Prompt) -> None:
        self.settings, self.scene, self.prompt = settings, scene, prompt
        self._estimator = Estimator(load(settings.weights), scene, prompt)
        self.ranking = self._estimator.checked(self._estimator.first())
        self.view = _view(scene, self.ranking, roomy=bool(settings.modules))
        self._modules = [(module(self.view), is_prior(module)) for module in settings.modules]
        self._answers = 1
        self._roi = self._predicted(None)
        self.start = self._roi.distance
        self._fused_with: Region | None = None

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        if self._modules:
            if self._fused_with is None or model.dice(self._fused_with) < 0.995:
                self._roi, self._fused_with = self._predicted(model), model
        elif rivals is None and self._answers < MOST_ANSWERS and self._moved(model):
            self._answers += 1
            pixels = self.view.frame.region_to_image(distance_map(model), self.scene.shape)
            if pixels.size:
                self.ranking = self._estimator.given(pixels)
                self._roi = self._predicted(None)
        return self._roi if rivals is None else _yielded(self._roi, model, rivals)

    def _moved(self, model: Region) -> bool:
        region = self._roi.region
        return model.dice(region) < MOVED and model.dice(region.without(self._roi.background)) < MOVED

    def _predicted(self, model: Region | None) -> ROI:
        """The estimate on the view; with a `model`, fused with the other modules."""
        view, tile, odds = self.view, self.ranking.tile.frame, self.ranking.odds
        cell = float(tile.step[0] / view.frame.step[0])

        def on_view(values: np.ndarray) -> np.ndarray:
            return resample(
                values, tile.from_image(view.frame.origin), view.frame.step / tile.step, view.shape
            )

        if model is None:
            level, holes = _closed(odds)
            level, odds = on_view(redistance(level) * np.float32(cell)), on_view(odds)
            level = redistance(snap.snapped(level, snap.telling(level, view.values), cell))
        else:
            odds = self._fused(on_view(odds), model)
            level, holes = _closed(
                np.where(pieces_under(odds > 0, model.within(whole(view.shape))), odds, -np.abs(odds))
            )
            level = redistance(level)
        background = odds < 0 if holes else np.zeros(view.shape, bool)
        if not self.settings.inclusions:
            likeness = snap.likeness(level, view.grey)
            pool = piece_under((level > 0) & (likeness > 0), level > 0)
            level, background = _within(fill_holes(pool), np.minimum(level, 4 * likeness)), likeness < 0
        if len(rivals := self.prompt.rivals):
            level = _shared(level, *(view.frame.from_image(p) for p in (self.prompt.seed.centre, rivals)))
        inside = level > 0
        background &= fill_holes(inside) if background.any() else False
        probability = 1 / (1 + np.exp(-np.clip(odds, -20, 20)))
        density = kernel_density(quantise(view.grey[inside]), 2.0)
        return ROI(
            Region.of(inside),
            Region.of(background),
            Field(probability, (0, 0)),
            density,
            Field(level, (0, 0)),
        )

    def _fused(self, odds: np.ndarray, model: Region) -> np.ndarray:
        """Eq. 5, in logarithms. No source counts for so much that the others cannot outweigh it."""
        most, window = np.log(STRONGEST_ODDS), whole(self.view.shape)
        odds = np.clip(odds, -most, most)
        for priors in (False, True):
            if (modules := [m for m, prior in self._modules if prior == priors]) and model.size:
                inside, outside = fused(modules, model, window, self.view)
                odds = odds + np.clip(np.log((inside + 1e-300) / (outside + 1e-300)), -2 * most, 2 * most)
                model = Region.of(pieces_under(odds > 0, model.within(window)))
        return odds.astype(np.float32)


def _view(scene: Scene, estimate: Estimate, roomy: bool) -> View:
    """The estimate's surroundings, on the image's own pixels where those are square."""
    tile = estimate.tile.frame
    cells = (
        Region.of(estimate.odds > 0).window if not roomy and estimate.odds.max() > 0 else whole(tile.shape)
    )
    low, high = tile.to_image(np.array([(side.start, side.stop - 1) for side in widened(cells, 3)]).T)
    size = float(((high - low) * scene.spacing).max())
    step = (1 / ceil(CELLS[0] / size) if size < CELLS[0] else ceil(size / CELLS[1])) / scene.spacing
    low = np.maximum(np.floor(low) - 3, 0) - 0.5
    high = np.maximum(np.minimum(np.ceil(high) + 3, np.subtract(scene.shape, 1)) + 0.5, low + 1)
    shape = np.maximum(np.rint((high - low) / step), 2).astype(int)
    step = (high - low) / shape
    return scene.viewed(
        Frame(low + step / 2, step, tuple(shape.tolist())), estimate.source.prompt.seed.spread(1)
    )


def _closed(level: np.ndarray) -> tuple[np.ndarray, bool]:
    """`level` with its small holes filled, and whether it had any holes."""
    inside = level > 0
    filled = np.count_nonzero(fill_holes(inside))
    if filled == np.count_nonzero(inside):
        return level, False
    return np.where(fill_holes(inside, HOLE * filled), np.abs(level), level), True


def _within(mask: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The signed distance to `mask`, whose boundary `level` places to a fraction of a cell."""
    return redistance(np.where(mask, np.maximum(level, 0.1), np.minimum(level, -0.1)))


def _shared(level: np.ndarray, seed: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """A region that holds other objects' seeds too keeps the part that is nearest to its own."""
    for rival in rivals[Region(level > 0, (0, 0)).holds(rivals)]:
        if apart := np.linalg.norm(seed - rival):
            (dy, dx), (y, x) = (seed - rival) / apart, (seed + rival) / 2
            side = dy * (np.arange(len(level))[:, None] - y) + dx * (np.arange(level.shape[1]) - x)
            level = np.minimum(level, side, dtype=np.float32)
    return level


def _yielded(roi: ROI, model: Region, rivals: Region) -> ROI:
    """The ROI without the cells that other objects hold."""
    if not roi.region.overlap(rivals):
        return roi
    level = np.minimum(roi.distance.values, -distance_map(rivals).within(roi.distance.values.shape, -9.0))
    boundary = Field(_within(piece_under(level > 0, model.within(roi.distance.window)), level), (0, 0))
    return ROI(boundary.positive(), roi.background, roi.probability, roi.density, boundary)
