"""The tabs beside the canvas. Only the open one is kept up to date, off the thread that answers clicks."""

import threading
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as w

from ..controller import Controller, explained
from .compare import Compare
from .files import Files
from .inside import Inside
from .learn import Learner
from .measure import Measure
from .panel import Panel, Sight
from .settings import SettingsPanel
from .surface import Surface

PAUSE = 0.2  # seconds of quiet before a panel is redrawn


class Panels:
    def __init__(self, controller: Controller, open_image: Callable[..., None], learner: Learner) -> None:
        self._controller = controller
        self.panels: dict[str, Panel] = {
            "Measure": Measure(controller),
            **({"3D": Surface(controller)} if "z" in controller.session.leading else {}),
            "Inside": Inside(controller),
            "Settings": SettingsPanel(controller, learner),
            "Compare": Compare(controller),
            "Files": Files(controller, open_image),
        }
        self.widget = w.Tab([panel.widget for panel in self.panels.values()], titles=list(self.panels))
        self.widget.add_class("ml-side").observe(self._switched, "selected_index")
        self._shown: Any = None
        self._timer: threading.Timer | None = None
        self._drawing = threading.Lock()
        controller.listeners.append(self._schedule)
        self._schedule()

    def _switched(self, change: Any) -> None:
        with self._controller.guarded():
            [*self.panels.values()][change.old or 0].leave()

    def _schedule(self) -> None:
        panel, sight = [*self.panels.values()][self.widget.selected_index or 0], Sight.of(self._controller)
        key = (panel, panel.depends_on(sight))
        if key == self._shown:
            return
        pause = PAUSE if self._shown and self._shown[0] is panel else 0
        self._shown = key
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(pause, self._draw, (panel, sight, lambda: self._shown is not key))
        self._timer.daemon = True
        self._timer.start()

    def _draw(self, panel: Panel, sight: Sight, outdated: Callable[[], bool]) -> None:
        with self._drawing:
            try:
                if not outdated():
                    panel.draw(sight, outdated)
            except Exception as error:
                panel.note.value = f'<p class="ml-error" role="alert">{escape(explained(error))}</p>'

    def close(self) -> None:
        self._shown = None
        for panel in self.panels.values():
            panel.close()

    def wait(self) -> None:
        """Until the open panel is up to date."""
        while self._timer and self._timer.is_alive():
            self._timer.join()
