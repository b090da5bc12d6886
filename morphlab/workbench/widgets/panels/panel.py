"""What the panels share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import ipywidgets as w

from ....result import Result
from ....shapes.seeds import Index
from ...codec import decode_method
from ...state import Plane, State
from ..controller import Controller

Outdated = Callable[[], bool]


def close_all(thing: Any) -> None:
    """ipywidgets keeps each widget until it is closed, and through its handlers the whole image."""
    if isinstance(thing, dict | list | tuple):
        for item in thing.values() if isinstance(thing, dict) else thing:
            close_all(item)
    elif isinstance(thing, w.Widget):
        close_all([getattr(thing, name, None) for name in ("children", "layout", "style")])
        thing.close()


@dataclass(frozen=True)
class Sight:
    """What was in sight at one moment. The user may have gone on by the time that a panel draws it."""

    state: State
    active: str
    index: Index
    t: int | None
    colours: dict[str, str]

    @classmethod
    def of(cls, controller: Controller) -> Self:
        session, index = controller.session, controller.index
        t = index[0] if "t" in session.leading else None
        return cls(session.state, session.active, index, t, session.colours)

    @property
    def plane(self) -> Plane | None:
        return self.state.structures[self.active].planes.get(self.index)

    def colour(self, name: str | None = None) -> str:
        return self.colours[name or self.active]


class Panel(ABC):
    """`widget` is filled when the tab is first opened."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self.session = controller, controller.session
        self.note, self.body = w.HTML(), w.VBox()
        self.widget = w.VBox([self.body, self.note])

    @abstractmethod
    def depends_on(self, sight: Sight) -> Any:
        """The panel is drawn again when this changes."""

    @abstractmethod
    def draw(self, sight: Sight, outdated: Outdated) -> None:
        """Slow work should give up once it is `outdated`."""

    def leave(self) -> None:  # noqa: B027
        """The user has opened another tab."""

    def close(self) -> None:
        for value in vars(self).values():
            close_all(value)

    def hint(self, text: str) -> None:
        self.note.value = f'<p class="ml-hint">{escape(text)}</p>'

    def result(self, sight: Sight) -> Result:
        return sight.state.result(self.session.image, decode_method(sight.state.method))
