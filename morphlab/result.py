"""What every method returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from .errors import InputError
from .evolution import DOUBT, Method, Outcome, Status, Step, separated, worst
from .image import on_grid
from .io.structures import Structure, colour_of, with_structures
from .shapes.raster import fill
from .shapes.seeds import Index, sizes_of

Planes = Mapping[Index, Outcome]  # one object, plane by plane


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A segmentation of `image`.

    Attributes
    ----------
    settings
        The method, with every setting that it ran with.
    parts
        For each named object, its `Outcome` in each plane. Objects never overlap.
    mode
        "plane" for a 2D image; for a volume, "slices" (propagated) or "3d" (one solid model).
    """

    image: xr.DataArray
    settings: Method
    parts: Mapping[str, Planes]
    mode: str = "plane"

    def __post_init__(self) -> None:
        parts = {name: dict(sorted(planes.items())) for name, planes in self.parts.items()}
        if len(parts) > 1:
            for index in {index for planes in parts.values() for index in planes}:
                here = {name: planes[index] for name, planes in parts.items() if index in planes}
                for name, outcome in separated(here).items():
                    parts[name][index] = outcome
        object.__setattr__(self, "parts", parts)

    def __getitem__(self, name: str) -> Result:
        """The result for one named object."""
        if name not in self.parts:
            raise InputError(f"there is no object named {name!r}; choose from {', '.join(self.parts)}")
        return Result(self.image, self.settings, {name: self.parts[name]}, self.mode)

    def _outcomes(self) -> Iterator[tuple[str, Index, Outcome]]:
        return ((name, index, o) for name, planes in self.parts.items() for index, o in planes.items())

    def _painted(self, values: Mapping[str, int], dtype: type | np.dtype) -> xr.DataArray:
        out = np.zeros(tuple(sizes_of(self.image).values()), dtype)
        for name, index, outcome in self._outcomes():
            out[index][outcome.region.window][outcome.region.mask] = values[name]
        return on_grid(out, self.image)

    @property
    def names(self) -> dict[str, int]:
        """Each object's value in `labels`."""
        return {name: label for label, name in enumerate(self.parts, 1)}

    @cached_property
    def mask(self) -> xr.DataArray:
        """True in every object, on the image's grid."""
        return self._painted(dict.fromkeys(self.parts, True), bool)

    @cached_property
    def labels(self) -> xr.DataArray:
        """0 for the background, and 1, 2, ... for the objects in the order that they were given."""
        named = [Structure(name, label, colour_of(label - 1)) for name, label in self.names.items()]
        return with_structures(self._painted(self.names, np.min_scalar_type(len(self.parts))), named)

    @cached_property
    def contours(self) -> list[np.ndarray]:
        """Sub-pixel boundaries, holes included. Each row is a position, like a seed's."""
        return [
            np.column_stack([np.tile(index, (len(contour), 1)), contour])
            for _, index, outcome in self._outcomes()
            for contour in outcome.contours
        ]

    @property
    def status(self) -> Status:
        """The worst status of any object in any plane. It compares equal to its text.

        A few doubtful slices do not make a volume doubtful; its own `confidence` does.
        """
        statuses = [outcome.status for _, _, outcome in self._outcomes()]
        if Status.DOUBTFUL in statuses and (self.confidence or 0) >= DOUBT:
            statuses = [Status.CONVERGED if status is Status.DOUBTFUL else status for status in statuses]
        return worst(statuses)

    @property
    def iterations(self) -> int:
        """The most that any model took."""
        return max((outcome.iterations for _, _, outcome in self._outcomes()), default=0)

    @property
    def confidence(self) -> float | None:
        """The chance of a Dice of 0.7 or more: the mean over planes by area, for the least sure object.

        None for methods that do not rank boundaries.
        """
        means = []
        for planes in self.parts.values():
            rated = np.array(
                [(o.confidence, o.region.size + 1) for o in planes.values() if o.confidence is not None]
            )
            if len(rated):
                means.append(float(np.average(rated[:, 0], weights=rated[:, 1])))
        return min(means, default=None)

    @property
    def history(self) -> list[Step]:
        """Each step of the seeded models, if `history=True` was asked for."""
        return [step for _, _, outcome in self._outcomes() for step in outcome.history]

    @cached_property
    def alternatives(self) -> list[Result]:
        """Other boundaries that the seed could mean, best first, in the seed's plane and not yet deformed.

        Each one's `confidence` is the chance that it is the nearest of them to the truth.
        `segment(..., candidate=k)` starts from the k-th.
        """
        plane = tuple(sizes_of(self.image).values())[-2:]
        return [
            Result(self.image, self.settings, {name: {index: other}}, self.mode)
            for name, index, outcome in self._outcomes()
            if outcome.ranking is not None
            for contours, share in outcome.ranking.alternatives()
            for other in [Outcome(fill(contours, plane), Status.ITERATION_LIMIT, 0, contours, share)]
        ]

    @property
    def planes(self) -> pd.DataFrame:
        """A row for each object in each plane: its pixels, status, iterations and confidence."""
        leading = list(sizes_of(self.image))[:-2]
        rows = [
            (name, *index, o.region.size, str(o.status), o.iterations, o.confidence)
            for name, index, o in self._outcomes()
        ]
        return pd.DataFrame(
            rows, columns=["object", *leading, "pixels", "status", "iterations", "confidence"]
        )

    def __repr__(self) -> str:
        pixels = sum(outcome.region.size for _, _, outcome in self._outcomes())
        facts = [str(self.status), f"{self.iterations} iterations", f"{pixels} pixels"]
        if self.mode != "plane":
            facts.append(f"mode {self.mode}")
        if self.confidence is not None:
            facts.append(f"confidence {self.confidence:.2f}")
        return f"<Result of {type(self.settings).__name__}: {', '.join(facts)}>"
