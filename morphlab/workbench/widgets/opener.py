"""Choosing a built-in example or a file."""

import os
import re
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as w

from ...data import example, examples
from ...io.atomic import as_path
from .controller import explained

LISTED = 500
FIRST = "heart-mr-stack"


class Opener:
    """`open_image` is `Workbench.open`."""

    def __init__(self, open_image: Callable[..., None]) -> None:
        wide, narrow = {"flex": "1", "min_width": "0", "width": "auto"}, {"width": "72px"}
        self._open = open_image
        self.example = w.Dropdown(options=examples(), value=FIRST, layout=wide)
        self.path = w.Text(placeholder="A file, or a DICOM folder", continuous_update=False, layout=wide)
        self.series = w.Text(placeholder="Series", layout=narrow)
        self.truth = w.Text(placeholder="Its truth, if it has one", layout=wide)
        self.resample = w.Checkbox(
            description="Resample uneven slices", indent=False, layout={"width": "auto"}
        )
        self.entries = w.Select(rows=6, layout={"width": "auto"})
        self.message = w.HTML()
        self.buttons = [w.Button(description="Open", layout=narrow) for _ in range(2)]
        self.buttons[0].on_click(lambda _: self._try(self._open_example))
        self.buttons[1].on_click(lambda _: self._try(self._open_path))
        self.path.observe(self._list, "value")
        self.entries.observe(self._pick, "value")
        self._list()
        rows = [
            w.HTML("<b>Open an example</b>"),
            w.HBox([self.example, self.buttons[0]]),
            w.HTML("<b>Open a scan</b>"),
            w.HBox([self.path, self.series, self.buttons[1]]),
            w.HBox([self.truth, self.resample]),
            self.entries,
            self.message,
        ]
        self.widget = w.VBox(rows, layout={"width": "100%", "max_width": "560px"}).add_class("ml-opener")

    def _open_example(self) -> None:
        case = example(self.example.value)
        self._open(case, **({} if case.truth is None else {"truth": case.truth}))

    def _open_path(self) -> None:
        options = {"truth": _unquoted(self.truth.value) or None, "resample": self.resample.value}
        self._open(self._typed(), series=self.series.value.strip() or None, **options)

    def _typed(self) -> str:
        return _unquoted(self.path.value)

    def _try(self, opening: Callable[[], None]) -> None:
        self.message.value = "Opening…"
        try:
            opening()
            self.message.value = ""
        except Exception as error:
            text = re.sub(r"resample=True \(or --resample\)", "the box Resample", explained(error))
            style = "white-space: pre-wrap; line-height: 1.4; color: var(--jp-error-color1)"
            self.message.value = f'<div role="alert" style="{style}">{escape(text)}</div>'

    def _list(self, *_: Any) -> None:
        folder = as_path(self._typed() or ".")
        try:
            found = [(not entry.is_dir(), entry.name) for entry in os.scandir(folder)]
        except OSError, ValueError:  # a file, or not a folder yet: the list stays
            return
        names = [name + "/" * (not file) for file, name in sorted(found) if not name.startswith(".")]
        self.entries.value = None
        self.entries.options = [
            (name, os.path.normpath(Path(folder, name))) for name in ["../", *names[:LISTED]]
        ]
        self.entries.value = None

    def _pick(self, change: Any) -> None:
        if change.new is not None:
            self.path.value = change.new


def _unquoted(text: str) -> str:
    return text.strip().strip("\"'")  # file managers copy paths in quotes
