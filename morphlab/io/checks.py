"""What every reader shares: the size limit, refusals that name the file, and notes to the user."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ..errors import InputError

MAX_BYTES = 8 * 2**30
DEFLATE_RATIO = 1032  # the most that zlib can shrink anything


class FileNote(UserWarning):
    """A choice that morphlab made about a file, which its user should know of."""


@cache
def note(message: str) -> None:
    """Tell the user, once. Python's own record of warnings is reset whenever a library touches a filter."""
    warnings.warn(message, FileNote, stacklevel=1)


def check_size(path: Path, shape: Sequence[int], itemsize: float, room: float = math.inf) -> None:
    """Refuse, before allocating, a header that claims more than `room` bytes or than the limit."""
    claimed = math.prod(map(int, shape)) * itemsize
    size = " x ".join(map(str, shape))
    if min(shape, default=0) < 1:
        raise InputError(f"{path} is empty or damaged: its header gives a size of {size or 0}")
    if claimed > MAX_BYTES:
        raise InputError(
            f"{path} claims {size} voxels ({claimed / 2**30:,.1f} GiB), over the limit of "
            f"{MAX_BYTES // 2**30} GiB; if the header is right, crop or split the image first"
        )
    if claimed > room:
        raise InputError(
            f"{path} is truncated: its header claims {size} voxels, more than the file holds; copy it again"
        )


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn a library's failure into a refusal. Its text is left out, because it may quote the header."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} does not fit in the free memory; close other work, or crop it") from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Warning:
        raise
    except Exception as error:
        kind = type(error).__name__
        raise InputError(f"{path} is truncated or damaged ({kind}); copy or export it again") from None
