"""The papers' ROI prediction: classify each pixel by the model's interior (AVM Eqs. 5 to 7)."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from ..errors import InputError
from ..features.density import kernel_density, quantise
from ..features.edges import blur
from ..features.view import LEVELS, Scene, View
from ..image import as_image, ordered
from ..settings import Settings
from ..shapes.components import fill_holes, piece_under, pieces_under
from ..shapes.distance import distance_map
from ..shapes.prompt import Prompt
from ..shapes.region import Field, Region, Window, corner_of, widened
from ..shapes.seeds import place
from .prediction import ROI, Prediction

Likelihoods = Callable[[Region, Window], tuple[np.ndarray, np.ndarray]]
Module = Callable[[View], Likelihoods]
"""A prediction module. Given the view, it returns a function of the object's cells and a window, which
gives P(feature | object) and P(feature | background) for each cell of the window.

A module whose `is_prior` is true is P(L) of Eq. 5. Its cells are those that the others found."""

STRONGEST_ODDS = 20.0  # what appearance counts for, at most, against a prior
QUANTILES = 256  # of a marked region, that stand for its density


def histogram_module(
    levels: np.ndarray, width: float, learnt: np.ndarray | None = None, power: float = 1
) -> Likelihoods:
    """Eqs. 6 and 7 for independent features: `levels` is uint8, with the features along its last axis.

    The object's density comes from the model as it evolves, or from `learnt`: a row of levels per feature.
    Each feature's likelihoods are raised to `power`.
    """
    features = [np.ascontiguousarray(levels[..., k]) for k in range(levels.shape[-1])]
    overall = [kernel_density(feature, width) for feature in features]

    def likelihoods(model: Region, window: Window) -> tuple[np.ndarray, np.ndarray]:
        inside = outside = np.ones(1)
        for k, (feature, everywhere) in enumerate(zip(features, overall, strict=True)):
            density = kernel_density(
                feature[model.window][model.mask] if learnt is None else learnt[k], width
            )
            # Eq. 7 goes negative where the object is much likelier than the image, hence the floor.
            rest = np.maximum(2 * everywhere - density, 0.1 * everywhere + 1e-12)
            cells = feature[window].astype(np.intp)
            inside, outside = inside * (density**power).take(cells), outside * (rest**power).take(cells)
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
    samples
        For each channel, values of the object in the image's own units. They replace the model's interior.
        `Intensity.learn` collects them.
    """

    kernel_width: float = 2.0
    smoothing: float = 0.0
    samples: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = numbers(self.samples, 2, "samples must be a list of values for each channel")
        object.__setattr__(self, "samples", tuple(map(tuple, rows.tolist())))

    @classmethod
    def learn(cls, image: Any, marked: Any, **settings: Any) -> Self:
        """A texture learnt beforehand (MetaMorphs section 2.3), from a mask or any seed on `image`.

        It keeps the image's units, so it suits other slices of the scan and other scans in those units.
        """
        image, module = as_image(image), cls(**settings)
        values = ordered(image).values if "c" in image.dims else ordered(image).values[..., None]
        planes = place(marked, image).items()
        found = np.vstack([blur(values[i], module.smoothing, 2)[r.window][r.mask] for i, r in planes])
        found = found[np.isfinite(found).all(axis=1)]
        if not len(found):
            raise InputError("the marked region holds only NaN or infinite values; mark another")
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        return module.replace(samples=np.quantile(found, shares, axis=0, method="nearest").T)

    def __call__(self, view: View) -> Likelihoods:
        learnt, channels = None, view.values.shape[-1]
        if self.samples:
            if len(self.samples) != channels:
                raise InputError(
                    f"the texture was learnt from {len(self.samples)} channels, but the image has {channels}"
                )
            learnt = quantise(np.clip((np.array(self.samples) - view.reference) / view.unit, 0, LEVELS - 1))
        levels = quantise(blur(view.values, self.smoothing, len(view.shape)))
        # Colours rise and fall together, so their plain product would count the same evidence several times.
        return histogram_module(levels, self.kernel_width, learnt, 1 / channels)


def numbers(given: Any, ndim: int, wanted: str) -> np.ndarray:
    """A module's setting as an array of `ndim` axes, or an empty one. `wanted` starts the complaint."""
    try:
        values = np.array(given, float)
    except TypeError, ValueError:
        values = np.array(np.nan)
    if (values.size and values.ndim != ndim) or not np.isfinite(values).all():
        raise InputError(f"{wanted}, not {reprlib.repr(given)}")
    return values if values.size else np.empty((0,) * ndim)


@dataclass(frozen=True, kw_only=True)
class Bayes(Prediction):
    """Predict the ROI anew at each step, by fusing independent modules (AVM Eq. 5).

    Parameters
    ----------
    modules
        Any number of `Module` functions, such as `Intensity()`, `Gabor()` and a `ShapePrior`.
    rule
        "bayes" takes pixels that are likelier under the object than the background. The others threshold
        P(feature | object) at its mean over the model (AVM Fig. 1(5)) or the image (MetaMorphs 3.2.1).
    exclude_background
        Leave pixels inside the model that were classed as background out of the statistics (AVM 2.3).
    closing
        Gaps in the binary map up to twice this many pixels wide are closed before the ROI is taken from it
        (MetaMorphs 3.2.1). Holes that the ROI encloses are always filled.
    reach
        How far past the model to predict, in pixels.
    """

    modules: tuple[Module, ...] = (Intensity(),)
    rule: Literal["bayes", "interior-mean", "image-mean"] = "bayes"
    exclude_background: bool = True
    closing: int = 0
    reach: int = 16

    positive = ("reach",)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "modules", checked_modules(self.modules, least=1))
        if all(map(is_prior, self.modules)):
            raise InputError("a prior alone says nothing of the image; add ml.Intensity() to modules")

    def guide(self, scene: Scene, prompt: Prompt) -> BayesGuide:
        return BayesGuide(self, scene.whole, prompt)


class BayesGuide:
    ranking = None

    def __init__(self, settings: Bayes, view: View, prompt: Prompt) -> None:
        self.settings, self.view = settings, view
        self.start = distance_map(view.frame.region_from_image(prompt.seed))
        self._features = [module(view) for module in settings.modules if not is_prior(module)]
        self._priors = [module(view) for module in settings.modules if is_prior(module)]
        self._rejected = Region.empty(len(view.shape))
        self._width = next((m for m in settings.modules if isinstance(m, Intensity)), Intensity).kernel_width

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        sample = model.without(self._rejected) if self.settings.exclude_background else model
        sample = sample if sample.size else model
        window = widened(model.window, self.settings.reach, self.view.shape)
        corner, interior = corner_of(window), model.within(window)
        free = np.True_ if rivals is None else ~rivals.within(window)
        inside, outside = self._compared(sample, window)
        classed, likelihood = (inside >= outside) & (inside > 0), inside / (inside.max() + 1e-300)
        # Cells that only a prior puts in the object do not look like it, so they stay out of the statistics.
        self._rejected = Region(~classed, corner)
        # Every sizeable piece counts, because what hides an object may also cut it in two.
        if (
            self._priors
            and (seen := Region.of(fill_holes(pieces_under(classed & free, interior)), corner)).size
        ):
            odds = np.clip(inside / (outside + 1e-300), 1 / STRONGEST_ODDS, STRONGEST_ODDS)
            inside, outside = fused(self._priors, seen, window, self.view)
            inside = inside * odds
            classed = inside >= outside
        bayesian = self._priors or self.settings.rule == "bayes"
        probability = inside / (inside + outside + 1e-300) if bayesian else likelihood
        closed = _closed(classed, self.settings.closing)
        region = Region.of(fill_holes(piece_under(closed & free, interior)) & free, corner)
        binary = Region(classed, corner)
        return ROI(
            region,
            Region(region.mask & ~binary.within(region.window), region.corner),
            Field(probability.astype(np.float32), corner),
            kernel_density(quantise(self.view.grey[sample.window][sample.mask]), self._width),
            classed=binary,
            likelihood=Field(likelihood.astype(np.float32), corner),
        )

    def _compared(self, sample: Region, window: Window) -> tuple[np.ndarray, np.ndarray | float]:
        """P(features | object), and what the rule compares it with."""
        inside, outside = fused(self._features, sample, window, self.view)
        if self.settings.rule == "bayes":
            return inside, outside
        if self.settings.rule == "interior-mean":
            mean = inside[sample.within(window)].mean()
        else:  # about 100 cells a side stand in for the whole image
            sparse = tuple(slice(0, n, max(n // 100, 1)) for n in self.view.shape)
            mean = fused(self._features, sample, sparse, self.view)[0].mean()
        return inside, mean * (1 - 1e-6)


def fused(
    modules: Sequence[Likelihoods], sample: Region, window: Window, view: View
) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 5."""
    inside = outside = np.ones(view.grey[window].shape)
    for module in modules:
        given_object, given_background = module(sample, window)
        for given in (given_object, given_background):
            if np.shape(given) not in ((), inside.shape) or not 0 <= np.min(given) <= np.max(given) < np.inf:
                raise InputError(
                    "a prediction module must return two finite likelihoods of 0 or more, each a number"
                    f" or a map of the window's shape {inside.shape}, not {reprlib.repr(given)}"
                )
        inside, outside = inside * given_object, outside * given_background
    return inside, outside


def checked_modules(modules: Any, least: int = 0) -> tuple[Module, ...]:
    if not isinstance(modules, tuple | list) or len(modules) < least or not all(map(callable, modules)):
        raise InputError(f"modules must be a list of one or more prediction modules, not {modules!r}")
    for module in modules:
        if isinstance(module, type):
            raise InputError(f"modules holds the class {module.__name__}; write {module.__name__}()")
    return tuple(modules)


def is_prior(module: Module) -> bool:
    return getattr(module, "is_prior", False)


def _closed(mask: np.ndarray, radius: int) -> np.ndarray:
    if not radius:
        return mask
    from scipy.ndimage import binary_closing

    return mask | binary_closing(mask, iterations=radius)
