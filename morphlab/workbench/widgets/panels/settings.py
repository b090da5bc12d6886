"""The method and its settings, as a form that is made from the settings' own fields."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, get_args, get_origin

import ipywidgets as w

from ....errors import InputError
from ....evolution import Method
from ....methods import METHODS
from ....settings import Settings
from ...codec import decode_method, name_of
from ..controller import Controller
from .learn import Learner
from .panel import Outdated, Panel, Sight, close_all

Route = tuple[str, ...]  # a setting's name, after those of the settings that hold it
LOOK = {"style": {"description_width": "150px"}, "layout": {"width": "auto"}}


class SettingsPanel(Panel):
    def __init__(self, controller: Controller, learner: Learner) -> None:
        super().__init__(controller)
        self.learner = learner
        self.fields: dict[Route, Any] = {}
        self._kinds: list[Any] = []
        self._filling = False
        self.method = w.Dropdown(options=list(METHODS), value=None, description="Method", **LOOK)
        self.method.observe(partial(self._edited, ()), "value")

    def depends_on(self, sight: Sight) -> Any:
        return sight.state.method

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        with self.controller.lock:
            self._fill()
        self.hint("A change redoes this slice if it has a seed, and holds for later seeds and propagation.")

    def close(self) -> None:
        super().close()
        close_all(self.learner.widget)

    def _fill(self) -> None:
        method = decode_method(self.session.state.method)
        settings = list(_settings(method))
        if (kinds := [(route, kind) for route, kind, _ in settings]) != self._kinds:
            old, self._kinds = self.fields, kinds
            self.fields = {route: self._field(route, kind, value) for route, kind, value in settings}
            self.body.children = [self.learner.widget, self.method, *self.fields.values()]
            for field in old.values():
                field.close()
        self._filling = True
        try:
            self.method.options = dict.fromkeys([*METHODS, name := name_of(method)]).keys()
            self.method.value = name
            for route, kind, value in settings:
                self.fields[route].value = (
                    value if kind != float | None else "" if value is None else f"{value:g}"
                )
        finally:
            self._filling = False

    def _field(self, route: Route, kind: Any, value: Any) -> Any:
        look = {**LOOK, "description": ": ".join(route).replace("_", " "), "tooltip": ".".join(route)}
        if get_origin(kind) is Literal:
            field = w.Dropdown(options=get_args(kind), value=value, **look)
        elif kind is bool:
            field = w.Checkbox(value, **look)
        elif kind is int:
            field = w.IntText(value, **look)
        elif kind is float:
            field = w.FloatText(value, step=float(f"{abs(value) / 5 or 0.1:.1g}"), **look)
        else:
            field = w.Text(placeholder="automatic", continuous_update=False, **look)
        field.observe(partial(self._edited, route), "value")
        return field

    def _edited(self, route: Route, change: Any) -> None:
        with self.controller.lock:
            if self._filling or change.new is None or not (route or change.new in METHODS):
                return
            with self.controller.guarded():
                self.controller.say("")
                try:
                    value: Any = _number(change.new) if isinstance(change.owner, w.Text) else change.new
                    self.controller.use(
                        self.session.method.replace({".".join(route): value}) if route else value
                    )
                finally:
                    self._fill()  # a value that was refused goes back


def _settings(settings: Settings, route: Route = ()) -> Iterator[tuple[Route, Any, Any]]:
    """Those that a form can hold, with the method's own before the common ones."""
    common = {field.name for field in dataclasses.fields(Method)}
    for field in sorted(dataclasses.fields(settings), key=lambda field: field.name in common):
        value = getattr(settings, field.name)
        if isinstance(value, Settings):
            yield from _settings(value, (*route, field.name))
        elif field.type in (bool, int, float, float | None) or get_origin(field.type) is Literal:
            yield (*route, field.name), field.type, value


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".")) if text.strip() else None
    except ValueError:
        raise InputError(f"give a number, or nothing for automatic, not {text!r}") from None
