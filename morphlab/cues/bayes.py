"""The papers' ROI prediction: classify each pixel by the model's interior (AVM Eqs. 5 to 7)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from ..settings import Settings
from ..shapes.components import fill_holes, piece_under
from ..shapes.distance import distance_map
from ..shapes.prompt import Prompt
from ..shapes.region import Field, Region, Window, corner_of, widened
from .density import kernel_density, quantise
from .edges import blur
from .roi import ROI, Prediction
from .view import Scene, View

Likelihoods = Callable[[Region, Window], tuple[np.ndarray, np.ndarray]]
Module = Callable[[View], Likelihoods]
"""A prediction module. Given the view, it returns a function of the object's cells and a window, which
gives P(feature | object) and P(feature | background) for each cell of the window."""


def histogram_module(levels: np.ndarray, width: float, learnt: Region | None = None) -> Likelihoods:
    """Eqs. 6 and 7 for independent features: `levels` is uint8, with the features along its last axis.

    The object's density comes from `learnt` if that is given, else from the model as it evolves.
    """
    features = [np.ascontiguousarray(levels[..., k]) for k in range(levels.shape[-1])]
    overall = [kernel_density(feature, width) for feature in features]

    def likelihoods(model: Region, window: Window) -> tuple[np.ndarray, np.ndarray]:
        source = model if learnt is None else learnt
        inside = outside = np.ones(1)
        for feature, everywhere in zip(features, overall, strict=True):
            density = kernel_density(feature[source.window][source.mask], width)
            # Eq. 7 goes negative where the object is much likelier than the image; the floor keeps it a density.
            rest = np.maximum(2 * everywhere - density, 0.1 * everywhere + 1e-12)
            inside, outside = inside * density.take(feature[window]), outside * rest.take(feature[window])
        return inside, outside

    return likelihoods


@dataclass(frozen=True, kw_only=True)
class Intensity(Settings):
    """The module of both papers: a kernel density of intensity, or of each colour channel.

    Parameters
    ----------
    kernel_width
        Sigma of MetaMorphs Eq. 2, in levels out of 256.
    smoothing
        Sigma of a Gaussian applied to the image first, in pixels.
    """

    kernel_width: float = 2.0
    smoothing: float = 0.0

    def __call__(self, view: View) -> Likelihoods:
        return histogram_module(
            quantise(blur(view.values, self.smoothing, len(view.shape))), self.kernel_width
        )


@dataclass(frozen=True, kw_only=True)
class Bayes(Prediction):
    """Predict the ROI anew at each step, by fusing independent modules (AVM Eq. 5).

    Parameters
    ----------
    modules
        Any number of `Module` functions.
    rule
        "bayes" takes pixels that are likelier under the object than the background. The others threshold
        P(feature | object) at its mean over the model (AVM Fig. 1(5)) or the image (MetaMorphs 3.2.1).
    exclude_background
        Leave pixels inside the model that were classed as background out of the statistics (AVM 2.3).
    reach
        How far past the model to predict, in pixels.
    """

    modules: tuple[Module, ...] = (Intensity(),)
    rule: Literal["bayes", "interior-mean", "image-mean"] = "bayes"
    exclude_background: bool = True
    reach: int = 16

    positive = ("reach",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            not isinstance(self.modules, tuple | list)
            or not self.modules
            or not all(map(callable, self.modules))
        ):
            raise InputError(
                f"modules must be a list of one or more prediction modules, not {self.modules!r}"
            )
        object.__setattr__(self, "modules", tuple(self.modules))

    def guide(self, scene: Scene, prompt: Prompt) -> "BayesGuide":
        return BayesGuide(self, scene.whole, prompt)


class BayesGuide:
    ranking = None

    def __init__(self, settings: Bayes, view: View, prompt: Prompt) -> None:
        self.settings, self.view = settings, view
        self.start = distance_map(view.frame.region_from_image(prompt.seed))
        self._modules = [module(view) for module in settings.modules]
        self._rejected = Region.empty(len(view.shape))

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        sample = model.without(self._rejected) if self.settings.exclude_background else model
        sample = sample if sample.size else model
        window = widened(model.window, self.settings.reach, self.view.shape)
        corner, interior = corner_of(window), model.within(window)
        probability, classed = self._classify(sample, window)
        free = np.True_ if rivals is None else ~rivals.within(window)
        region = Region.of(fill_holes(piece_under(classed & free, interior)) & free, corner)
        self._rejected = Region(~classed, corner)
        return ROI(
            region,
            Region(region.mask & self._rejected.within(region.window), region.corner),
            Field(probability.astype(np.float32), corner),
            kernel_density(quantise(self.view.grey[sample.window][sample.mask]), Intensity.kernel_width),
            classed=Region(classed, corner),
        )

    def _classify(self, sample: Region, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The probability map and the binary map P_B."""
        inside, outside = self._fused(sample, window)
        if self.settings.rule == "bayes":
            return inside / (inside + outside + 1e-300), (inside >= outside) & (inside > 0)
        if self.settings.rule == "interior-mean":
            mean = inside[sample.within(window)].mean()
        else:  # about 100 cells a side stand in for the whole image
            sparse = tuple(slice(0, n, max(n // 100, 1)) for n in self.view.shape)
            mean = self._fused(sample, sparse)[0].mean()
        return inside / (inside.max() + 1e-300), inside >= mean * (1 - 1e-6)

    def _fused(self, sample: Region, window: Window) -> tuple[np.ndarray, np.ndarray]:
        inside = outside = np.ones(self.view.grey[window].shape)
        for module in self._modules:
            given_object, given_background = module(sample, window)
            inside, outside = inside * given_object, outside * given_background
        return inside, outside
