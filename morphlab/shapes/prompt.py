"""What is known of one object in one plane before its model starts."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .region import Region

Kind = Literal["click", "disc", "box", "polygon", "mask"]
Section = tuple[
    int, int, Region
]  # an outline in a volume: the axis that its plane lies across, and the index


def _no_points() -> np.ndarray:
    return np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Previous:
    """The object in the plane before.

    Attributes
    ----------
    scene
        That plane's `Scene`.
    region, shift
        The object there, already moved by the whole pixels that the image has shifted since.
    gap
        The distance to that plane along z, in pixels; 0 along t.
    familiar
        As for `Ranking`.
    """

    scene: Any
    region: Region
    shift: np.ndarray
    gap: float
    familiar: bool | None = None


@dataclass(frozen=True, eq=False)
class Prompt:
    """A seed and its corrections, in the image's own pixels.

    Attributes
    ----------
    through, include, exclude
        Points on the boundary, inside it and outside it.
    rivals
        Points in other objects.
    kind
        What the user drew. A click says nothing of the object's size, a disc hints at it, the object
        fills a box, and a polygon or a mask is the object or a part of it.
    candidate
        Which of the ranked boundaries to start from. 0 is the best.
    found
        The seed is a boundary that was already found.
    seen
        The `Refined` prediction that gave the seed, if the model is to deform to that very one.
    sections, bounded
        In a volume: the outlines so far, and whether the object reaches the first and last slices.
    """

    seed: Region
    through: np.ndarray = field(default_factory=_no_points)
    include: np.ndarray = field(default_factory=_no_points)
    exclude: np.ndarray = field(default_factory=_no_points)
    rivals: np.ndarray = field(default_factory=_no_points)
    kind: Kind = "disc"
    candidate: int = 0
    found: bool = False
    previous: Previous | None = None
    seen: Any = None
    sections: tuple[Section, ...] = ()
    bounded: bool = False

    @property
    def outline(self) -> Region:
        """The best guess at the object that there is so far."""
        return self.seed if self.previous is None else self.previous.region

    @property
    def marks(self) -> np.ndarray:
        return np.vstack([self.through, self.include, self.exclude])

    @property
    def corrected(self) -> bool:
        return bool(len(self.through) or len(self.include) or len(self.exclude))
