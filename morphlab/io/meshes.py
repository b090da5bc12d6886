"""Writing triangle meshes."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from .atomic import save
from .checks import note
from .marks import MESH, check_replaceable, mark, objection, sealed

SUFFIXES = (".stl", ".ply", ".obj")


def is_mesh(thing: Any) -> bool:
    """Whether it is a mesh or a scene, without importing trimesh."""
    return type(thing).__module__.startswith("trimesh.")


def check_mesh(path: Path, overwrite: bool) -> None:
    """Raise the InputError that `write_mesh` would for this name."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} names no format for meshes; end it with {', '.join(SUFFIXES)}")
    check_replaceable(path, overwrite, partial(objection, content=MESH))


def write_mesh(surface: Any, path: Path, overwrite: bool) -> None:
    """Save a mesh or a scene. Only OBJ keeps the objects' names."""
    import trimesh

    check_mesh(path, overwrite)
    shells = surface.dump() if isinstance(surface, trimesh.Scene) else [surface.copy()]
    for shell in shells:
        # A name is one word on one line of the file.
        shell.metadata["name"] = re.sub(r"[\s#\\]+", "_", str(shell.metadata.get("name", "object")))
    if any(shell.units == "pixels" for shell in shells):
        note(f"{path.name} is in pixels, because the image's spacing is unknown")
    kind, stamp = path.suffix.lower()[1:], mark(MESH)
    if kind == "obj":
        text = trimesh.exchange.obj.export_obj(trimesh.Scene(shells), include_texture=False)
        data = f"# {stamp}\n{text}".encode()
    elif kind == "ply":
        data = trimesh.util.concatenate(shells).export(None, kind)
        data = data.replace(b"\nelement ", f"\ncomment {stamp}\nelement ".encode(), 1)
    else:  # STL begins with 80 free bytes
        data = stamp.encode().ljust(80) + trimesh.util.concatenate(shells).export(None, kind)[80:]
    save(path, sealed(data))
