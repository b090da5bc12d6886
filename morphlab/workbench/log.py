"""The log as a file: a header, then a numbered JSON line for each action. It is only ever added to.

The numbers do the work of a lock. A line that was cut short, or that lost a race, is passed over, because
another line has its number. A number that is missing means damage. docs/workbench.md has the format.
"""

import json
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from .. import __version__
from ..errors import InputError
from ..io import FileNote
from ..io.atomic import FilePath, as_path, hide_from_git, save
from .codec import Json

FORMAT, VERSION = "morphlab actions", 2
MAX_BYTES = 2**30
FOLDER = "morphlab-logs"  # of the logs that the user does not name

# A written line already survives the kernel. Only a power cut needs the disk, so no click waits for that.
_syncing = ThreadPoolExecutor(1)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


class LogFile:
    """One reader's or writer's hold on a log. It never replaces what another has written."""

    def __init__(self, path: FilePath) -> None:
        self.shown = as_path(path)  # as the user gave it
        self.path = self.shown.absolute()  # the notebook may change its folder
        self.header: Json | None = None
        self._text = bytearray()  # what the file should hold
        self._saved = 0  # how many bytes of that it does hold
        self._count = 0
        self._stamp: tuple[int, ...] | None = None
        self._outdated = False  # the file's header names an earlier version

    @property
    def unsaved(self) -> bool:
        return self._saved < len(self._text)

    @contextmanager
    def reading(self, what: str = "its header") -> Iterator[None]:
        """Turn whatever a damaged log raises into a refusal."""
        try:
            yield
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read the log {self.shown}: {error.strerror}") from None
        except ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError:
            raise InputError(
                f"{self.shown} is not a morphlab log, or {what} is damaged; restore it from a copy, or name "
                "another log"
            ) from None

    def news(self) -> list[Json]:
        """The actions that the file has gained: at first, all of them."""
        with self.reading():
            stamp = self._stamped()
            if stamp is None or stamp == self._stamp or self.unsaved:
                return []
            if stamp[0] > MAX_BYTES:
                raise InputError(f"{self.shown} is over {MAX_BYTES // 2**30} GiB, too large to be a log")
            text = self._read()
            if not text or not text.startswith(self._text):
                return []  # `save` sees to a file that was replaced
            first, *lines = text.splitlines()
            header = self._checked(json.loads(first))
        actions = self._numbered(lines)
        fresh = actions[self._count :]
        self.header, self._count = header, len(actions)
        self._text, self._saved, self._stamp = bytearray(text), len(text), stamp
        return fresh

    def _read(self) -> bytes:
        """Version 1 is version 2 without its new actions, so only the number in its header changes."""
        text = self.path.read_bytes()
        start, self._outdated = (
            text[:64].replace(b'"version": 1,', b'"version": 2,'),
            b'"version": 1,' in text[:64],
        )
        return start + text[64:]

    def _checked(self, header: Json) -> Json:
        if header["format"] != FORMAT:
            raise ValueError
        if header["version"] > VERSION:
            raise InputError(
                f"{self.shown} is a version {header['version']} log, and this morphlab reads up to version "
                f"{VERSION}; upgrade morphlab"
            )
        return header

    def _numbered(self, lines: list[bytes]) -> list[Json]:
        actions: list[Json] = []
        broken = None
        for place, line in enumerate(lines, 2):
            if not line.strip():
                continue
            try:
                action = json.loads(line)
                number = int(action["n"])
            except ValueError, LookupError, TypeError, ArithmeticError, RecursionError:
                broken = broken or place
                continue
            if number > len(actions) + 1:
                raise InputError(
                    f"line {broken or place} of {self.shown} is damaged, or a line is missing there; restore "
                    f"the log, or copy its first {(broken or place) - 1} lines to a new file and open that"
                )
            if number == len(actions) + 1:
                actions.append(action)
                broken = None
        if broken:
            message = f"the last line of {self.shown} was cut short; the {len(actions)} before it are whole"
            warnings.warn(message, FileNote, stacklevel=1)
        return actions

    def start(self, header: Json) -> None:
        """Give a new log its header. Nothing is written before `save`."""
        self.header = {"format": FORMAT, "version": VERSION, "morphlab": __version__, **header}
        self._text += json.dumps(self.header).encode() + b"\n"

    def add(self, action: Json) -> None:
        line = json.dumps({"n": self._count + 1, **action}, separators=(",", ":")).encode()
        self._text += (b"" if self._text.endswith(b"\n") else b"\n") + line + b"\n"
        self._count += 1

    def save(self) -> None:
        """Write what is new. If the file has gone its own way, all of ours goes to a new name beside it."""
        before = self.shown
        names = (self.path.with_stem(f"{before.stem}-{number}") for number in count(2))
        try:
            while not self._written():
                self.path, self._stamp = next(name for name in names if not name.exists()), None
                self.shown = before.with_name(self.path.name)
        except (OSError, InputError) as error:
            reason = f"cannot write {self.shown}: {error.strerror}" if isinstance(error, OSError) else error
            raise InputError(
                f"{reason}. The work is still here: the next action tries again, or use session.save_as(path)"
            ) from None
        self._saved = len(self._text)
        if self.shown != before:
            message = f"{before} was changed meanwhile, so this work goes on in {self.shown}; both are whole"
            warnings.warn(message, FileNote, stacklevel=1)

    def _written(self) -> bool:
        stamp, start = self._stamped(), self._saved
        # A log names its scan. Only a folder that is there for logs is hidden, never one of the user's own.
        if (folder := self.path.parent).name == FOLDER or not folder.exists():
            hide_from_git(folder)
        if stamp is None:
            try:
                self.path.touch(exist_ok=False)
            except FileExistsError:
                return False
            start = 0
        elif stamp != self._stamp:
            text = self._read()
            if not self._text.startswith(text):
                return False
            start = len(text)
        new = self._text[start:]
        if start == 0 or self._outdated:
            save(self.path, self._text)
            self._outdated = False
        else:
            with self.path.open("a+b") as file:
                file.write(new)
                file.seek(start)
                if file.read(len(new)) != new:
                    return False
            _syncing.submit(_sync, self.path)
        # With our own size, a line that followed ours at once still counts as news.
        self._stamp = (len(self._text), *(self._stamped() or ())[1:])
        return True

    def _stamped(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        facts = self.path.stat()
        return facts.st_size, facts.st_mtime_ns, facts.st_ino
