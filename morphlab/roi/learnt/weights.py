"""The files that hold the networks and the calibration of their confidence. Loading one runs no code."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...io.atomic import FilePath, as_path, atomic
from ...io.marks import check_replaceable
from .heart import evidence
from .network import Network

VERSION = 1
SHIPPED, SHIPPED_BLOCK, SHIPPED_HEART = (
    Path(__file__).with_name(f"{name}.npz") for name in ("weights", "block", "heart")
)
MOST_BYTES = 2**27  # of a file's arrays, unpacked
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Weights:
    """`calibrations` has logistic weights for a "seeded", a "corrected" and a "carried" boundary."""

    finder: Network
    refiner: Network
    calibrations: Arrays
    digest: str = ""  # the SHA-256 of the file that they came from

    def save(self, path: FilePath) -> None:
        _write(path, finder=self.finder.weights, refiner=self.refiner.weights, calibration=self.calibrations)


@dataclass(frozen=True, eq=False)
class HeartWeights:
    network: Network
    calibration: np.ndarray

    def confidence(self, chances: np.ndarray) -> float:
        return float(1 / (1 + np.exp(-evidence(chances) @ self.calibration)))

    def save(self, path: FilePath) -> None:
        _write(path, heart=self.network.weights, calibration={"heart": self.calibration})


def load(path: str | None = None) -> Weights:
    """The shipped weights, or those of a file that `ml.learn` or `fit-defaults` wrote."""
    if path is None:
        return _weights(SHIPPED, 0)
    try:
        file = cached(path) if re.fullmatch("[0-9a-f]{64}", path) else Path(path).expanduser()
        return _weights(file, file.stat().st_mtime_ns)
    except FileNotFoundError:
        raise InputError(f"the weights {path!r} do not exist") from None
    except (OSError, TypeError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"weights must name a file from ml.learn or fit-defaults, and {path!r} is none"
        ) from None


def cached(digest: str) -> Path:
    """Where weights lie that were learnt but not saved by name. Their hash then stands for their path."""
    import pooch

    return Path(pooch.os_cache("morphlab"), "learnt", f"{digest}.npz")


def check_weights(path: FilePath, overwrite: bool) -> None:
    """Refuse a name that weights cannot be saved under."""
    if as_path(path).suffix.lower() != ".npz":
        raise InputError(f"{path} must end with .npz")

    def objection(file: Path) -> str | None:
        return None if load(str(file)) else "holds no weights"

    check_replaceable(path, overwrite, objection)


@cache
def load_block() -> Network:
    return Network(_read(SHIPPED_BLOCK, "block")[0], cyclic=False)


def save_block(network: Network, path: FilePath) -> None:
    """With eight binary digits to a weight, so that the module's files stay under 5 MB."""
    parts = {name: np.frexp(array) for name, array in network.weights.items()}
    _write(path, block={name: np.ldexp(np.rint(256 * m) / 256, power) for name, (m, power) in parts.items()})


@cache
def load_heart() -> HeartWeights:
    network, calibration = _read(SHIPPED_HEART, "heart", "calibration")
    return HeartWeights(Network(network, cyclic=False), calibration["heart"].astype(float))


@lru_cache(maxsize=8)
def _weights(file: Path, _modified: int) -> Weights:
    finder, refiner, calibrations = _read(file, "finder", "refiner", "calibration")
    if file != SHIPPED:
        for ours, theirs in zip(
            (load().finder.weights, load().refiner.weights, load().calibrations),
            (finder, refiner, calibrations),
            strict=True,
        ):
            if any(theirs[k].shape != a.shape or not np.isfinite(theirs[k]).all() for k, a in ours.items()):
                raise ValueError
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return Weights(Network(finder, cyclic=True), Network(refiner, cyclic=False), calibrations, digest)


def _read(file: Path, *parts: str) -> list[Arrays]:
    with np.load(file, allow_pickle=False) as stored:
        if sum(entry.file_size for entry in stored.zip.infolist()) > MOST_BYTES:
            raise ValueError
        if stored["version"] != VERSION:
            raise InputError(f"{file} holds weights of version {stored['version']}; upgrade morphlab")
        found = [
            {n.partition("/")[2]: stored[n] for n in stored if n.startswith(f"{part}/")} for part in parts
        ]
    if not all(found):
        raise LookupError
    return found


def _write(path: FilePath, **parts: Arrays) -> None:
    """In half precision, which halves the file and moves no boundary visibly."""
    found: dict[str, Any] = {
        f"{p}/{name}": a.astype(np.float16) for p in parts for name, a in parts[p].items()
    }
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, version=VERSION, **found)
