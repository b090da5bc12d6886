"""`learn`: adapt the shipped prediction module to a user's labelled images."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .errors import InputError
from .io.atomic import FilePath, save
from .roi.learnt import Candidates
from .roi.learnt.weights import cached, check_weights


def learn(
    images: Sequence[Any],
    masks: Sequence[Any],
    path: FilePath | None = None,
    *,
    overwrite: bool = False,
    progress: bool | Callable[[float], None] = True,
) -> Candidates:
    """Adapt the default ROI prediction to your kind of object. Pass the result as ``roi=``.

    It takes about a minute, and needs the ``train`` extra. Each image is scored by networks that did not
    learn from it; `check` and `gain` of the result say how that went. Without a clear gain, the result
    is the default.

    Parameters
    ----------
    images, masks
        Slices, volumes or cines, or their paths; and for each a mask, a label image or a result. Slices
        without a label are not used.
    path
        An .npz file to save the weights in. Without one they go to the user's cache.
    progress
        Show a bar and the gain; or a function to call with the share that is done.
    """
    if not all(isinstance(given, list | tuple) for given in (images, masks)) or len(images) != len(masks):
        raise InputError("give two lists of the same length: the images, and a mask for each")
    if path is not None:
        check_weights(path, overwrite)
    if find_spec("torch") is None:
        raise InputError('learning needs PyTorch; in morphlab\'s folder, run pip install ".[train]"')
    from tqdm import tqdm

    from .training.adaptation import adapted, halves_of

    halves = halves_of(images, masks)
    with tqdm(total=100, desc="Learning", unit="%", disable=progress is not True, leave=False) as bar:
        weights, check = adapted(
            halves, progress if callable(progress) else lambda f: bar.update(int(100 * f) - bar.n)
        )
    roi = Candidates(check=check)
    if weights is not None and path is not None:
        weights.save(path)
        roi = roi.replace(weights=path)
    elif weights is not None:
        with TemporaryDirectory() as folder:
            weights.save(file := Path(folder, "weights.npz"))
            digest = hashlib.sha256(content := file.read_bytes()).hexdigest()
        cached(digest).parent.mkdir(parents=True, exist_ok=True)
        save(cached(digest), content)
        roi = roi.replace(weights=digest)
    elif path is not None:
        roi = roi.save(path, overwrite=overwrite)
    if progress is True:
        print(verdict(roi), file=sys.stderr)
    return roi


def verdict(roi: Candidates) -> str:
    before, after = roi.check
    if not roi.gain:
        return f"Learning gave no clear gain on the held-aside Dice of {before:.3f}, so this is the default."
    return f"On held-aside images, Dice rose from {before:.3f} to {after:.3f}."
