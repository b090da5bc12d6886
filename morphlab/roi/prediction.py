"""What AVM and MetaMorphs ask of a region-of-interest prediction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from ..features.view import Scene, View
from ..settings import Settings
from ..shapes.distance import distance_map
from ..shapes.prompt import Prompt
from ..shapes.region import Field, Region


@dataclass(frozen=True, eq=False)
class ROI:
    """The predicted object, on a view's cells.

    Attributes
    ----------
    region
        The object, with its holes filled.
    background
        The cells of `region` that were classed as background: noise, or holes.
    probability
        The map that was thresholded.
    density
        The probability of each of the object's 256 grey levels.
    boundary
        The signed distance to `region`, where a prediction knows it to a fraction of a cell.
    classed
        Every cell that was classed as object, connected or not: the papers' binary map.
    likelihood
        P(features | object) over its largest, if that is more than a look-up in `density`.
    """

    region: Region
    background: Region
    probability: Field
    density: np.ndarray
    boundary: Field | None = None
    classed: Region | None = None
    likelihood: Field | None = None

    @cached_property
    def distance(self) -> Field:
        """The signed distance to the boundary, positive inside."""
        return self.boundary or distance_map(self.region, margin=4)


class Ranking(Protocol):
    """What a prediction that judges whole boundaries knows besides the best one."""

    @property
    def unbounded(self) -> bool:
        """Whether nothing in the image holds the boundary, so that the model has leaked."""

    @property
    def present(self) -> float:
        """The chance that the object is in this plane at all."""

    @property
    def finished(self) -> bool:
        """Whether the seed is the object's outline already."""

    @property
    def familiar(self) -> bool | None:
        """Of a carried object, whether a seed would have given the outline that it started from."""

    def confidence(self, found: Region) -> float:
        """The chance that `found`, in the image's pixels, overlaps the object with a Dice of 0.7 or more."""

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        """The runners-up, best first: contours in the image's pixels, and their shares."""


class Guide(Protocol):
    """One model's prediction module."""

    @property
    def view(self) -> View: ...

    @property
    def start(self) -> Field:
        """The signed distance to the first model, on the view."""

    @property
    def ranking(self) -> Ranking | None: ...

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        """The ROI, given the model's interior and the cells that other objects hold.

        A prediction that has not changed is returned as the same object, so that callers can cache on it.
        """


@dataclass(frozen=True, kw_only=True)
class Prediction(Settings, ABC):
    """The settings of a way to predict the ROI."""

    reads_marks: ClassVar[bool] = False  # whether a prompt's corrections guide it

    @abstractmethod
    def guide(self, scene: Scene, prompt: Prompt) -> Guide: ...
