"""Writing a file whole or not at all, and never over an input."""

import itertools
import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

FilePath = str | os.PathLike[str]

# By lower-case name, because some file systems ignore case.
_inputs: defaultdict[str, set[Path]] = defaultdict(set)


def as_path(path: FilePath) -> Path:
    """The path as the user meant it, with ``~`` expanded."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        found = "an empty one" if isinstance(path, str) else type(path).__name__
        raise InputError(f"expected the name of a file, not {found}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as "~scan.nii")


def protect(paths: Iterable[FilePath]) -> None:
    """Record that these files are inputs, which this process must not replace."""
    for path in paths:
        real = as_path(path).resolve()
        _inputs[real.name.lower()].add(real)


def check_target(path: FilePath) -> Path:
    """The real place of an output file, after refusing one that cannot or must not be written."""
    path = as_path(path)
    try:
        real = path.resolve()
        exists = real.exists()
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None
    if not real.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist; create it first")
    if exists and not real.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; give the name of a file")
    if exists and any(read.exists() and real.samefile(read) for read in _inputs[real.name.lower()]):
        raise InputError(
            f"{path} was read as an input, and inputs are never replaced; write to a new name such as "
            f"{free_name(path)}, or delete the old file first"
        )
    if not os.access(real.parent, os.W_OK) or (exists and not os.access(real, os.W_OK)):
        raise InputError(f"cannot write {path}: it or its folder is read-only; choose another place")
    return real


def _suffix(path: Path) -> str:
    double = re.search(r"\.(\w+\.gz|seg\.\w+|rtstruct\.dcm)$", path.name, re.IGNORECASE)
    return double[0] if double else path.suffix


def free_name(path: Path) -> Path:
    """A name beside `path` that no file has."""
    stem = path.name.removesuffix(_suffix(path))
    names = (path.with_name(f"{stem}-{number}{_suffix(path)}") for number in itertools.count(2))
    return next(name for name in names if not name.exists())


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it there if the block succeeds.

    The temporary name ends like `path`, in lower case, because libraries choose a format by it.
    """
    real = check_target(path)
    temporary = real.with_name(f".{secrets.token_hex(6)}{''.join(as_path(path).suffixes).lower()}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, temporary)
        temporary.replace(real)
        _inputs[real.name.lower()].discard(real)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)


def save(path: FilePath, data: bytes | bytearray) -> None:
    """Write a whole file. Python writes it, since some libraries overlook a full disk."""
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def hide_from_git(folder: Path) -> None:
    """Create a folder that git ignores, because what it holds must not be passed on."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        save(folder / ".gitignore", b"# Written by morphlab. Licensed or patient data is not for git.\n*\n")


def relative(path: Path, folder: Path) -> str:
    """The way to `path` from `folder`, so that the two can move together. On another drive there is none."""
    real = path.resolve()  # first, because it turns a mapped drive into its network path
    try:
        return Path(os.path.relpath(real, folder.resolve())).as_posix()
    except ValueError:
        return str(path)
