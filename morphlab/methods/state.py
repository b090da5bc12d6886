"""What an energy term may read: maps of the image, the model and its ROI, all over one window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features.density import quantise
from ..features.edges import edge_distance, edge_map, edge_strength
from ..features.view import View
from ..roi.prediction import ROI
from ..shapes.region import Field, Window


@dataclass(frozen=True, eq=False)
class Edges:
    """A view's edges, each map made when it is first read."""

    view: View
    smoothing: float
    threshold: float = 0.2

    @cached_property
    def map(self) -> np.ndarray:
        return edge_map(self.view.grey, self.smoothing, self.threshold)

    @cached_property
    def distance(self) -> np.ndarray:
        return edge_distance(self.map)

    @cached_property
    def strength(self) -> np.ndarray:
        return edge_strength(self.view.grey, self.smoothing)


@dataclass(frozen=True, eq=False)
class State:
    """One model at one step. Each map covers `window`: the model's cells of the view, and a margin.

    Distances are in cells, and signed ones are positive inside. The maps have two axes, or three for a solid.
    """

    window: Window
    edges: Edges
    prediction: ROI
    target: Field
    level: Callable[[], Field]

    def _crop(self, values: np.ndarray) -> np.ndarray:
        return Field(values, (0,) * len(self.window)).over(self.window)

    @cached_property
    def grey(self) -> np.ndarray:
        """The image, from 0 to 255."""
        return self._crop(self.edges.view.grey)

    @cached_property
    def channels(self) -> np.ndarray:
        """The image, with its channels along a further axis."""
        return self._crop(self.edges.view.values)

    @cached_property
    def distance(self) -> np.ndarray:
        """The signed distance to the model's boundary."""
        return self.level().over(self.window)

    @cached_property
    def inside(self) -> np.ndarray:
        return self.distance > 0

    @cached_property
    def roi(self) -> np.ndarray:
        """The signed distance to the ROI's boundary."""
        return self.target.over(self.window)

    @cached_property
    def likelihood(self) -> np.ndarray:
        """The density of each cell's intensity in the object (MetaMorphs Eq. 2), scaled to a peak of 1."""
        if self.prediction.likelihood is not None:
            return self.prediction.likelihood.over(self.window)
        density = self.prediction.density
        return (density / (density.max() or 1)).take(quantise(self.grey))

    @cached_property
    def edge_distance(self) -> np.ndarray:
        """The distance to the nearest edge: MetaMorphs' shape image."""
        return self._crop(self.edges.distance)

    @cached_property
    def edge_strength(self) -> np.ndarray:
        """The squared gradient of the smoothed image."""
        return self._crop(self.edges.strength)
