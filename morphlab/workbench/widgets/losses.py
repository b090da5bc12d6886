"""What an action took away, which the user may not have meant."""

from ...shapes.components import pieces_apart
from ..codec import Entry
from ..state import State

MOVED = 0.5  # an outline has been replaced, and not redone, if the new one holds less of it than this


def losses(before: State, after: State, entry: Entry) -> str:
    """A sentence on each outline that gave way to one elsewhere, and on each structure that lost pixels."""
    changed = {name for name, _ in entry.found}
    had, kept = dict.fromkeys(before.structures, 0), dict.fromkeys(before.structures, 0)
    for index in {index for _, index in entry.found}:
        new = after.at(index)
        for name, old in before.at(index).items():
            had[name] += old.region.size
            kept[name] += old.region.overlap(new[name].region) if name in new else 0
    said = []
    for name in (name for name in had if kept[name] < had[name]):
        if name not in changed:
            said.append(f"It took {had[name] - kept[name]:,} pixels from {name}.")
        elif entry.action["do"] == "heart":
            return "It replaced the heart that was there."
        elif kept[name] < MOVED * had[name] and entry.action["do"] in ("seed", "polygon", "section"):
            said.append(
                f"It replaced the outline of {name}. Shift adds a piece, and + starts another structure."
            )
    return " ".join(said[:3])


def dropped(before: State, after: State) -> str:
    """A sentence on the whole pieces that a propagation took away, if it had not made them itself."""
    for name, old in before.structures.items():
        if (new := after.structures[name]) is old:
            continue
        frames = {index[:-1] for index, plane in old.planes.items() if plane.source is None}
        if gone := sum(pieces_apart(old.solid(frame), new.solid(frame)).size for frame in frames):
            return f"It dropped {gone:,} voxels of {name} that lay apart. Shift adds to what is there."
    return ""
