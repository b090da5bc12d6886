"""Writing triangle meshes."""

import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from .atomic import atomic
from .checks import note

SUFFIXES = (".stl", ".ply", ".obj")


def is_mesh(thing: Any) -> bool:
    """Whether it is a mesh or a scene, without importing trimesh."""
    return type(thing).__module__.startswith("trimesh.")


def write_mesh(surface: Any, path: Path) -> None:
    """Save a mesh or a scene. Only OBJ keeps the objects' names."""
    import trimesh

    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} names no format for meshes; end it with {', '.join(SUFFIXES)}")
    shells = surface.dump() if isinstance(surface, trimesh.Scene) else [surface.copy()]
    for shell in shells:
        # A name is one word on one line of the file.
        shell.metadata["name"] = re.sub(r"[\s#\\]+", "_", str(shell.metadata.get("name", "object")))
    if any(shell.units == "pixels" for shell in shells):
        note(f"{path.name} is in pixels, because the image's spacing is unknown")
    with atomic(path) as temporary:
        if suffix == ".obj":
            text = trimesh.exchange.obj.export_obj(trimesh.Scene(shells), include_texture=False)
            temporary.write_text(text, encoding="utf-8")
        else:
            trimesh.util.concatenate(shells).export(temporary)
