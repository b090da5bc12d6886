"""Keeping paths out of a cohort's tables and report: scans are often filed under the patient's name."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..io.folders import files_under, pattern_of


def without_paths(message: str, roles: Mapping[Path, str]) -> str:
    """The message, with what each path stands for in place of it and of the files under it."""
    words: dict[str, str] = {}
    for path, role in roles.items():
        with suppress(OSError, ValueError, InputError):
            words |= _files(path, role)
    for path, role in roles.items():
        for form in {path, Path(os.path.realpath(path))}:
            words |= {str(folder): "..." for folder in form.parents[:-1] if str(folder) not in words}
            words[str(form)] = role
        # A reader's note begins with the bare name, which elsewhere may be an ordinary word.
        name = path.parent.name if path.name.upper() == "DICOMDIR" else path.name
        if message.startswith((f"{name} ", f"{name}:")) and not message.startswith("the "):
            message = role + message.removeprefix(name)
    found = sorted((word for word in words if word in message), key=len, reverse=True)
    if not found:
        return message
    return re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, found))})(?!\w)", lambda m: words[m[0]], message)


def _files(path: Path, role: str) -> dict[str, str]:
    """Each way in which a reader may name the file `path`, or a file under it."""
    if path.name.upper() == "DICOMDIR":
        path = path.parent
    words = {path.name: role} if path.is_file() else {}
    for file in files_under(path):
        names = {str(file), str(file.relative_to(path)), file.name, pattern_of(file)}
        words |= dict.fromkeys(names, f"a file in {role}")
    # A short number names no one, and in a message it may as well be a count.
    return {name: text for name, text in words.items() if not re.fullmatch(r"[\d#]{1,5}(\.\w{3})?", name)}
