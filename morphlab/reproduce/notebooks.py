"""Finding notebooks, and reading and checking their parameters."""

import ast
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..data.registry import shipped
from ..errors import InputError
from ..io.atomic import atomic

DEFAULT_SET = ("avm-fig", "metamorphs-fig", "validation-")
RESERVED = ("data", "out")  # the runner sets these


@dataclass(frozen=True)
class Notebook:
    path: Path
    title: str
    defaults: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path.stem

    @classmethod
    def open(cls, path: Path) -> Self:
        """papermill's own reader of the parameters cell drops some lines, so we parse it ourselves."""
        try:
            cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
            tagged = ["".join(c["source"]) for c in cells if "parameters" in c["metadata"].get("tags", [])]
            first = "".join(cells[0]["source"])
        except ValueError, LookupError, TypeError:
            raise InputError(
                f"{path} is not a Jupyter notebook with cells; save it again from JupyterLab"
            ) from None
        defaults = {}
        try:
            for statement in ast.parse("\n".join(tagged)).body:
                match statement:
                    case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                        value
                    ):
                        defaults[name] = ast.literal_eval(value)
                    case _:
                        raise ValueError(ast.unparse(statement))
        except ValueError, SyntaxError:
            raise InputError(f"the parameters cell of {path} may hold only lines like name = 1.5") from None
        return cls(path, first.splitlines()[0][2:] if first.startswith("# ") else path.stem, defaults)


def available() -> dict[str, Path]:
    """Those in a folder come last, so that they replace a link to them at the top."""
    paths = (
        path
        for pattern in ("*.ipynb", "[!.]*/*.ipynb")
        for path in sorted(shipped("notebooks").glob(pattern))
    )
    return dict(sorted({path.stem: path for path in paths}.items()))


def select(names: Sequence[str]) -> list[Notebook]:
    """Our notebooks by name and the user's by path. No name means the figure and validation notebooks."""
    ours, chosen = available(), dict[str, Path]()
    for name in names or [name for name in ours if name.startswith(DEFAULT_SET)]:
        path = Path(name).expanduser()
        if path.suffix != ".ipynb" or not path.is_file():
            name = name.removesuffix(".ipynb").removeprefix("notebooks/")
            if name not in ours:
                raise InputError(f"there is no notebook {name!r}; give a file, or one of {', '.join(ours)}")
            path = ours[name]
        if not chosen.setdefault(path.stem, path).samefile(path):
            raise InputError(f"{path} and {chosen[path.stem]} would share a folder of results; rename one")
    return [Notebook.open(path) for path in chosen.values()]


def assign(notebooks: Sequence[Notebook], typed: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """For each notebook, the values of those `typed` parameters that it has."""
    known = sorted({name for notebook in notebooks for name in notebook.defaults} - set(RESERVED))
    for name in typed:
        if name in RESERVED:
            raise InputError(f"set {name} with --{name}, not with -p")
        if name not in known:
            raise InputError(
                f"unknown parameter {name!r}; the chosen notebooks take {', '.join(known) or 'none'}"
            )
    return {
        notebook.name: {
            n: _value(n, text, notebook.defaults[n]) for n, text in typed.items() if n in notebook.defaults
        }
        for notebook in notebooks
    }


def _value(name: str, text: str, default: Any) -> Any:
    """`text` as a value of the default's kind. A list may be typed as 1,2 or [1, 2], or as one item."""
    if isinstance(default, str):
        return text
    if isinstance(default, list | tuple):
        if not text.lstrip().startswith(("[", "(")):
            return [_value(name, item.strip(), default[0] if default else None) for item in text.split(",")]
        default = []
    try:
        value = ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text.lower(), text))
        value = json.loads(json.dumps(value, allow_nan=False))  # papermill turns other types into text
    except ValueError, SyntaxError, TypeError:
        value = text
    if (
        default is not None
        and type(value) is not type(default)
        and {type(value), type(default)} != {int, float}
    ):
        kind = {bool: "true or false", list: "a list such as 1,2", dict: "a dict"}.get(
            type(default), "a number"
        )
        raise InputError(f"the parameter {name} must be {kind}, not {text!r}")
    return value


def copy_absent(folder: Path) -> list[str]:
    """Copy in those of our notebooks that `folder` lacks. One that is there may hold the user's work."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the notebooks")
    folder.mkdir(parents=True, exist_ok=True)
    places = {path: folder / path.relative_to(shipped("notebooks")) for path in available().values()}
    absent = [path for path, place in places.items() if not (place.exists() or (folder / path.name).exists())]
    for path in absent:
        places[path].parent.mkdir(exist_ok=True)
        with atomic(places[path]) as temporary:
            shutil.copyfile(path, temporary)
    return [path.stem for path in absent]
