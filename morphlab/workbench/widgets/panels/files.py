"""Saving the result, and going on to another image."""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as w

from ....errors import InputError
from ....io.atomic import as_path
from ....io.meshes import SUFFIXES
from ....measurements.cardiac import HEART
from ...export import FIGURES, export_wall
from ..controller import Controller, explained
from ..opener import Opener
from .panel import Outdated, Panel, Sight

NAMES = {
    "mask": "mask-{}.nii.gz",
    "mesh": "mesh-{}.stl",
    "table": "measurements-{}.csv",
    "wall": "wall-{}.csv",
    "figure": "heart-{}.png",
}
ENDINGS = {"mesh": SUFFIXES, "table": (".csv",), "wall": (".csv",), "figure": FIGURES}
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
        self.rows: dict[str, w.HBox] = {}
        self.message = w.HTML()
        # A button of its own, so that a double click on Save cannot answer its own question.
        self.replace = w.Button(button_style="warning", layout={"width": "auto", "display": "none"})
        self.replace.on_click(self._replaced)
        self._asked: tuple[str, Path] | None = None

    def depends_on(self, sight: Sight) -> Any:
        return self.session.log, set(HEART) <= sight.state.structures.keys()

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        if not self.names:
            for kind in (kind for kind in NAMES if kind in ("mask", "table") or "z" in self.session.leading):
                self.names[kind] = w.Text(
                    NAMES[kind].format(self.session.code), layout={"flex": "1", "width": "auto"}
                )
                self.buttons[kind] = w.Button(description=f"Save {kind}", layout={"width": "100px"})
                self.buttons[kind].on_click(partial(self._pressed, kind))
                self.rows[kind] = w.HBox([self.names[kind], self.buttons[kind]])
            rest = [self.message, self.replace, w.HTML(FORMATS), Opener(self._open).widget]
            self.body.children = [w.HTML("<b>Export</b>"), *self.rows.values(), *rest]
        for kind in self.rows.keys() & {"wall", "figure"}:
            self.rows[kind].layout.display = None if self.depends_on(sight)[1] else "none"
        log = self.session.log
        self.hint(f"Each action is saved in {log}" if log else "Actions are not being saved.")

    def _pressed(self, kind: str, _: Any) -> None:
        self._save(kind, as_path(self.names[kind].value.strip()))

    def _replaced(self, _: Any) -> None:
        if self._asked:
            self._save(*self._asked, overwrite=True)

    def _save(self, kind: str, path: Path, overwrite: bool = False) -> None:
        with self.controller.guarded():
            self._asked, style = None, ""
            try:
                text = self._saved(kind, path, overwrite)
            except Exception as error:
                text, style = explained(error), ' class="ml-error"'
            self.message.value = f'<div role="alert"{style} style="line-height: 1.4">{escape(text)}</div>'
            self.replace.description, self.replace.layout.display = (
                f"Replace {path.name}",
                None if self._asked else "none",
            )

    def _saved(self, kind: str, path: Path, overwrite: bool) -> str:
        ending, session = path.suffix.lower(), self.session
        if self.controller.carried is not None:
            raise InputError("a propagation is still running; wait for it or stop it, then save")
        if kind in ENDINGS and ending not in ENDINGS[kind]:
            raise InputError(f"the name of a {kind} file must end with {' or '.join(ENDINGS[kind])}")
        if kind == "mask" and ending in (".csv", *SUFFIXES):
            raise InputError("the name of a mask must end with .nii.gz, .nrrd, .mha, .tif, .png or .dcm")
        if path.exists() and not overwrite:
            self._asked = (kind, path)
            return f"{path} exists. Change the name, or replace it."
        if kind in ("wall", "figure"):
            export_wall(session.result, path, overwrite=overwrite)
        else:
            session.export(
                path, t=Sight.of(self.controller).t, truth=self.controller.truth, overwrite=overwrite
            )
        labels = ", ".join(f"{label} = {name}" for name, label in list(session.result.names.items())[:8])
        return f"Saved {path}" + (f" ({labels})." if kind == "mask" and ending != ".png" else ".")
