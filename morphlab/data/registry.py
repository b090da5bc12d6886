"""The public data sets: their manifests, and getting their files."""

import gzip
import hashlib
import json
import os
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError
from ..io.atomic import atomic

MANIFEST_VERSION = 1
GITHUB = "https://raw.githubusercontent.com"


def shipped(name: str) -> Path:
    """A folder of the repository, such as "notebooks", whether we run from a checkout or from the wheel."""
    package = Path(__file__).parents[1]
    return (package / "shipped" if (package / "shipped").is_dir() else package.parent) / name


@dataclass(frozen=True, eq=False)
class Dataset:
    """A manifest of datasets/. `files` gives each file's path in the `github` repository, and its SHA-256."""

    name: str
    title: str
    licence: str
    licence_evidence: str
    citation: str
    labelled_by: str
    labels: dict[str, str]
    github: str
    commit: str
    files: dict[str, dict[str, str]] = field(repr=False)

    @property
    def terms(self) -> str:
        return (
            f"{self.title}. Licence: {self.licence} ({self.licence_evidence}). "
            f"Labels: {self.labelled_by}. Cite: {self.citation}"
        )


@cache
def datasets(training: bool = False) -> dict[str, Dataset]:
    """Every public data set, by name: those for scoring, or those that the shipped weights learnt from."""
    found = {}
    for path in sorted(shipped("datasets/training" if training else "datasets").glob("*.json")):
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if manifest.pop("version") != MANIFEST_VERSION:
            raise InputError(f"{path} is not a manifest of version {MANIFEST_VERSION}; upgrade morphlab")
        found[path.stem] = Dataset(path.stem, **manifest)
    return found


def fetch(dataset: str, path: str = "", *, training: bool = False) -> Path:
    """The place of a data set, or of one file or folder of it, after checking each file's hash.

    If MORPHLAB_DATA names a folder, the files are read there and nothing is downloaded or changed.
    Otherwise missing files are downloaded to the user's cache, from MORPHLAB_MIRROR if that is set.
    For `training` sets, the folder is MORPHLAB_TRAINING's.
    """
    import pooch

    if dataset not in datasets(training):
        raise InputError(f"there is no data set {dataset!r}; choose from {', '.join(datasets(training))}")
    source = datasets(training)[dataset]
    names = [name for name in source.files if Path(name).is_relative_to(path)]
    if not names:
        raise InputError(
            f"{dataset} has no file or folder {path!r}; see ml.data.datasets()[{dataset!r}].files"
        )
    local = os.environ.get(variable := "MORPHLAB_TRAINING" if training else "MORPHLAB_DATA")
    folder = (
        Path(local or pooch.os_cache("morphlab/training" if training else "morphlab")).expanduser() / dataset
    )
    for name in names:
        file = folder / name
        if file.is_file() and _digest(source, name, file) == source.files[name]["sha256"]:
            continue
        if local:
            fault = "differs from the published file" if file.exists() else "does not exist"
            raise InputError(f"{file} {fault}; restore it, or unset {variable} to download the data")
        _download(source, name, file)
    return folder / path


def _packed(source: Dataset, name: str) -> bool:
    """Whether we keep the file gzipped, though it is published plain."""
    return name.endswith(".gz") and not source.files[name]["upstream"].endswith(".gz")


def _digest(source: Dataset, name: str, file: Path) -> str:
    stored = file.read_bytes()
    with suppress(OSError, EOFError, zlib.error):  # a damaged file then has the wrong hash
        stored = gzip.decompress(stored) if _packed(source, name) else stored
    return hashlib.sha256(stored).hexdigest()


@cache
def _announce(source: Dataset) -> None:
    print(f"Downloading {source.terms}", file=sys.stderr)


def _download(source: Dataset, name: str, file: Path) -> None:
    import pooch

    _announce(source)
    host, entry = os.environ.get("MORPHLAB_MIRROR", GITHUB).rstrip("/"), source.files[name]
    url = f"{host}/{source.github}/{source.commit}/{quote(entry['upstream'])}"
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        pooch.retrieve(url, entry["sha256"], file.name, file.parent)
    except OSError as error:
        raise InputError(
            f"cannot download {url} ({type(error).__name__}); check the network, or set MORPHLAB_DATA to a "
            "folder that holds the data sets"
        ) from error
    except ValueError as error:
        raise InputError(f"{url} is not the published file: its SHA-256 differs; try again later") from error
    if _packed(source, name):
        with atomic(file) as temporary:
            temporary.write_bytes(gzip.compress(file.read_bytes()))
