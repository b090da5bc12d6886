"""Redo a log's actions without widgets, and check them against what they gave the first time."""

import warnings
from contextlib import closing
from typing import Any, Literal

import xarray as xr

from ..errors import InputError
from ..io import FileNote
from ..io.atomic import FilePath
from ..io.series import Choice
from ..result import Result
from ..shapes.seeds import sizes_of
from .codec import Entry, decode_method, differing
from .compute import computed
from .session import Session
from .state import State, applied


def replay(
    log: FilePath,
    image: Any = None,
    *,
    series: Choice = None,
    if_changed: Literal["keep", "update", "fail"] = "keep",
) -> Result:
    """Run the actions of a workbench's log again.

    Parameters
    ----------
    image
        An image or its path; by default the one that the log names. Any other image is refused.
    if_changed
        What to do if an action no longer gives the mask that the log holds, as after an upgrade: "keep"
        returns the logged result and "update" the new one, both with a warning; "fail" raises InputError.
    """
    if if_changed not in ("keep", "update", "fail"):
        raise InputError(f"if_changed must be 'keep', 'update' or 'fail', not {if_changed!r}")
    session = Session.open(log, image, series=series)
    history, changes = session.history, []
    state = history.states[0]
    for number, entry in enumerate(history.done, 1):
        name = f"action {number} ({entry.action['do']})"
        try:
            redone = _redone(session.image, state, entry)
        except InputError as error:
            if if_changed == "update":
                raise InputError(f"{name} of {session.log} cannot be redone: {error}") from None
            changes.append(f"{name} cannot be redone: {error}")
        else:
            if pixels := differing(entry.found, redone.found):
                changes.append(f"{name} differs in {pixels} pixels")
        state = applied(state, redone) if if_changed == "update" else history.states[number]
    if changes:
        message = f"{len(changes)} of the {len(history.done)} actions in {session.log} do not repeat here"
        if if_changed == "fail":
            raise InputError(f"{message}: {changes[0]}")
        which = "new one" if if_changed == "update" else "saved one; if-changed 'update' gives the new one"
        warnings.warn(f"{message}: {changes[0]}. This result is the {which}", FileNote, stacklevel=2)
    return state.result(session.image, decode_method(state.method))


def _redone(image: xr.DataArray, state: State, entry: Entry) -> Entry:
    action, found = entry.action, {}
    if action["do"] == "adopt":
        return entry
    with closing(computed(image, state, action)) as changes:
        for name, index, outcome in changes:
            key = (name, index)
            # A propagation that was stopped is redone as far as the planes that it had finished.
            if not action.get("stopped") or key in entry.found:
                found[key] = outcome
            if action.get("stopped") and len(found) == len(entry.found):
                break
    return Entry.decode(Entry(action, found).encode(), tuple(sizes_of(image).values()))
