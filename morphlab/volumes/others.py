"""How an object that is being found gives way to other objects."""

from collections.abc import Iterable, Mapping
from typing import Literal

from ..evolution import Outcome
from ..shapes.components import fill_holes
from ..shapes.region import Region, encloses, union
from ..shapes.seeds import Index

Place = Literal["beside", "round", "inside"]
Planes = Mapping[Index, Outcome]


def place_of(own: Planes, other: Planes) -> Place:
    """Where an object lies from another, by the planes that show both."""
    for index in sorted(own.keys() & other.keys()):
        ours, theirs = own[index].region, other[index].region
        if ours.size and encloses(Region(fill_holes(ours.mask), ours.corner), theirs):
            return "round"
        if encloses(theirs, ours):
            return "inside"
    return "beside"


def yielded(outcome: Outcome, others: Iterable[tuple[Place, Region]]) -> Outcome:
    """The outcome in one plane, such that it takes nothing from the others but the inside of a ring.

    An object that goes round another holds all of it; of two that overlap, the smaller shows.
    """
    region = outcome.region
    for place, other in others:
        if not (other.size and region.size):
            continue
        rest = region.without(other)
        if place == "round" and rest.size:
            region = union([region, other])
        elif place == "inside" and region.size - rest.size < other.size:
            region = region.without(rest) if region.size > rest.size else region
        else:
            region = rest
    return outcome.cut_to(region)
