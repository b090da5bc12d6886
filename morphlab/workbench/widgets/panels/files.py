"""Saving the result, and going on to another image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from ....io.atomic import as_path
from ..controller import Controller
from ..opener import Opener
from .panel import Outdated, Panel, Sight

NAMES = {"mask": "mask.nii.gz", "mesh": "mesh.stl", "table": "measurements.csv"}
FORMATS = (
    '<div style="line-height: 1.4">Names are kept in mask.seg.nrrd (3D Slicer), mask.seg.dcm and '
    "mask.rtstruct.dcm. The two DICOM files carry the patient's identity.</div>"
)


class Files(Panel):
    def __init__(self, controller: Controller, open_image: Callable[..., None]) -> None:
        super().__init__(controller)
        self._open = open_image
        self.names: dict[str, w.Text] = {}
        self.buttons: dict[str, w.Button] = {}
        self._asked: Any = None  # the file that the user was just warned of

    def depends_on(self, sight: Sight) -> Any:
        return self.session.log

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        self._asked = None
        if not self.names:
            for kind in (kind for kind in NAMES if kind != "mesh" or "z" in self.session.leading):
                self.names[kind] = w.Text(NAMES[kind], layout={"flex": "1", "width": "auto"})
                self.buttons[kind] = w.Button(description=f"Save {kind}", layout={"width": "100px"})
                self.buttons[kind].on_click(partial(self._save, kind))
            rows = [w.HBox([self.names[kind], self.buttons[kind]]) for kind in self.names]
            self.body.children = [w.HTML("<b>Export</b>"), *rows, w.HTML(FORMATS), Opener(self._open).widget]
        log = self.session.log
        self.hint(f"Each action is saved in {log}" if log else "Actions are not being saved.")

    def _save(self, kind: str, _: Any) -> None:
        with self.controller.guarded():
            path, asked, self._asked = as_path(self.names[kind].value.strip()), self._asked, None
            if self.controller.carried is not None:
                self.controller.say(
                    "A propagation is still running. Wait for it or stop it, then save.", "note"
                )
            elif path.exists() and asked != (path, self.session.state):
                self._asked = (path, self.session.state)
                self.controller.say(f"{path} exists. Press again to replace it, or change the name.", "note")
            else:
                self.session.export(path, t=Sight.of(self.controller).t, overwrite=path.exists())
                labels = ", ".join(f"{label} = {name}" for name, label in self.session.result.names.items())
                self.controller.say(f"Saved {path}" + (f" ({labels})." if kind == "mask" else "."))
