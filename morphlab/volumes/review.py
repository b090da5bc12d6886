"""A second look at an object that was carried from slice to slice, with all of its slices in sight."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..evolution import Method, Outcome, Status, converge
from ..features.view import Scene
from ..roi.learnt.block import Block, improved
from ..roi.learnt.estimate import PLAIN
from ..shapes.components import sizeable
from ..shapes.prompt import Prompt
from ..shapes.region import Region, stacked
from .propagate import Track

AGREED = 0.95  # an outline that has this Dice with the new prediction stays
SAME = 0.6  # with a lower one, the prediction is of something else, as after a slice that has shifted


def reviewed(
    volume: Scene, method: Method, found: Mapping[int, Outcome], given: Mapping[int, Region], track: Track
) -> Iterator[tuple[int, Outcome]]:
    """The slices of `found` that change. Those that the object turns out not to reach have `ended`.

    An outline that the refiner found plain stays. The network has seen neither objects in several pieces,
    nor slices that show nothing.
    """
    regions = {z: outcome.region for z, outcome in found.items()} | dict(given)
    if not (open_ := sorted(found.keys() - given.keys())) or not (solid := stacked(regions)).size:
        return
    block = Block.around(volume, 0, solid)
    if not block.shows(solid) or any(len(sizeable(region)) > 1 for region in given.values()):
        return
    if any(outcome.status is Status.INTERPOLATED for outcome in found.values()) and not track.exact:
        return
    first, last = track.extent or (0, volume.shape[0] - 1)
    places = np.arange(max(block.places[0], first), min(block.places[-1], last) + 1)
    seen = improved(replace(block, places=places), solid, given, track.exact)
    kept = [*given, *(z for z, plane in seen.items() if plane.odds.max() > 0)]
    for z in (z for z in open_ if z in seen and found[z].status is not Status.INTERPOLATED):
        old, region = found[z], seen[z].region(volume.shape[1:])
        if not (track.exact or min(kept) <= z <= max(kept)):
            yield z, Outcome(Region.empty(), Status.CONVERGED)
        elif SAME < region.dice(old.region) < AGREED and getattr(old.ranking, "dice", 0) < PLAIN:
            prompt = Prompt(region, found=True, seen=seen[z])
            new = converge(volume.section(0, z), {"": [prompt]}, method)[""]
            if new.region.size:  # only the old confidence knows how the outline came here
                yield z, replace(new, confidence=old.confidence).judged()
