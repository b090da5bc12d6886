"""Users' own code: loading it by name, and telling when it has been edited."""

import hashlib
import inspect
import logging
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from .errors import InputError

_INSTALLED = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent),
)


def imported(name: str) -> Any:
    """What ``FILE.py:NAME`` or ``MODULE:NAME`` stands for. Only text that the user typed comes here."""
    place, _, attribute = name.strip().rpartition(":")
    try:
        module = _from_file(Path(place).expanduser()) if place.endswith(".py") else import_module(place)
    except Exception as error:
        raise InputError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not hasattr(module, attribute):
        raise InputError(f"{place} has nothing named {attribute!r}")
    return getattr(module, attribute)


def _from_file(path: Path) -> ModuleType:
    import cloudpickle

    spec = spec_from_file_location(f"morphlab_user_{path.stem}", path.absolute())
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    if str(path.absolute().parent) not in sys.path:
        sys.path.append(str(path.absolute().parent))  # as for a script, so that it finds its neighbours
    # Not through Python's cache, which overlooks an edit within a second of the last.
    exec(compile(path.read_bytes(), spec.origin or "", "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it
    return module


def digest(code: Any) -> str:
    """A hash of a function or a class, and of the user's own code and constants that it reads."""
    return hashlib.sha256("\n".join(_parts(code, {})).encode()).hexdigest()[:16]


def _parts(thing: Any, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(thing, np.ndarray):
        yield hashlib.sha256(np.ascontiguousarray(thing).data).hexdigest()
    elif isinstance(thing, bool | int | float | complex | str | bytes | np.generic | None):
        yield repr(thing)
    elif isinstance(thing, frozenset | set):
        yield from sorted(map(repr, thing))
    elif isinstance(thing, tuple | list | dict):
        for item in thing.items() if isinstance(thing, dict) else thing:
            yield from _parts(item, seen)
    elif id(thing) not in seen:
        seen[id(thing)] = thing
        yield from _parts(_contents(thing), seen)


def _contents(thing: Any) -> list[Any]:
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, property | classmethod | staticmethod):
        return [getattr(thing, "fget", None), getattr(thing, "__func__", None)]
    if isinstance(thing, os.PathLike):
        return [os.fspath(thing)]
    if not inspect.isfunction(thing) and inspect.isfunction(wrapped := getattr(thing, "__wrapped__", None)):
        return [wrapped]
    home = (
        thing
        if isinstance(thing, ModuleType)
        else sys.modules.get(getattr(thing, "__module__", None) or type(thing).__module__)
    )
    file = getattr(home, "__file__", None) or ""
    if file.startswith(_INSTALLED) or getattr(home, "__name__", "") in sys.stdlib_module_names:
        return [getattr(thing, "__name__", type(thing).__name__), _given(thing)]
    if isinstance(thing, ModuleType):
        return [Path(file).read_bytes() if file else ""]
    if inspect.isfunction(thing):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        read = [thing.__globals__.get(name) for name in sorted(names_in(thing.__code__))]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, read]
    own = {n: v for n, v in getattr(thing, "__dict__", {}).items() if _is_written(n, v)}
    return [own, *(thing.__bases__ if isinstance(thing, type) else [type(thing)])]


def _given(thing: Any) -> dict[str, Any]:
    """What a library's object was made with, such as a distribution's numbers. Its inner state may vary."""
    if isinstance(thing, type | ModuleType | logging.Logger):
        return {}
    return {name: value for name, value in getattr(thing, "__dict__", {}).items() if name[0] != "_"}


def _is_written(name: str, value: Any) -> bool:
    """Whether the user wrote this attribute, and not `dataclass` or Python."""
    return not name.startswith(("__", "_abc")) or (
        inspect.isfunction(value)
        and not name.startswith("__annotate")
        and value.__code__.co_filename != "<string>"
    )


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))
