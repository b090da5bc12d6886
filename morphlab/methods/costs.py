"""The three forms that an energy term can take. Each serves explicit and implicit models alike.

`pull` is the force along the outward normal at the points of AVM's contour or mesh. `energy` is the same
term on the cells of MetaMorphs' distance map.
"""

from dataclasses import dataclass

import numpy as np

from ..shapes.raster import read_at
from ..shapes.region import Field, corner_of
from .energy import Energy
from .state import State

BAND = 1.5  # the narrow band fades out at this distance from the boundary, in cells


@dataclass(frozen=True, eq=False)
class Boundary:
    """The mean along the boundary of `values`, or of their squares.

    The boundary slides to where it is low.
    """

    values: np.ndarray
    squared: bool = False

    def pull(self, state: State, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        cost, step = (
            Field(self.values**2 if self.squared else self.values, corner_of(state.window)),
            normals / 2,
        )
        return read_at(cost, points - step) - read_at(cost, points + step)

    def energy(self, state: State, weight: float = 1.0) -> Energy:
        return Energy(
            weight,
            state.window,
            _band(state),
            self.values,
            np.zeros_like(self.values) if self.squared else None,
        )


@dataclass(frozen=True, eq=False)
class Interior:
    """The sum of `values` in the model, over its boundary's length. It grows where they are negative."""

    values: np.ndarray

    def pull(self, state: State, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return -read_at(Field(self.values, corner_of(state.window)), points)

    def energy(self, state: State, weight: float = 1.0) -> Energy:
        inside = np.tanh(state.distance / 2) / 2 + np.float32(0.5)
        return Energy(
            weight, state.window, self.values, inside, sense=-1, size=float(_band(state).sum()) / BAND
        )


@dataclass(frozen=True, eq=False)
class Match:
    """The mean in the model of (its own signed distance - `values`) ** 2: a two-way balloon.

    With `printed`, the force follows the slope of `values`, as MetaMorphs prints it, and not the model's.
    """

    values: np.ndarray
    printed: bool = False

    def pull(self, state: State, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return read_at(Field(self.values, corner_of(state.window)), points)

    def energy(self, state: State, weight: float = 1.0) -> Energy:
        # The interior fades out a cell past the boundary: a model one cell thick has no slope of its own.
        inside = np.minimum(np.maximum((state.distance + 1) / 2, 0), 1)
        if self.printed:
            return Energy(weight, state.window, inside, self.values, fixed=state.distance)
        return Energy(weight, state.window, inside, state.distance, fixed=self.values, sense=-1)


Cost = Boundary | Interior | Match


def _band(state: State) -> np.ndarray:
    return np.maximum(1 - np.abs(state.distance) / BAND, 0)
