"""A progress bar that costs nothing, and shows nothing, unless the work takes a while."""

import time
from typing import Any

PATIENCE = 1.0  # seconds


class Progress:
    """Counts planes, out of at most `total`: how far an object reaches is not known beforehand."""

    def __init__(self, total: int, *, shown: bool) -> None:
        self._total, self._done = total, 0
        self._due = time.monotonic() + PATIENCE if shown else float("inf")
        self._bar: Any = None

    def tick(self, planes: int = 1) -> None:
        self._done += planes
        if self._bar is not None:
            self._bar.update(planes)
        elif time.monotonic() > self._due:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                total=self._total, initial=self._done, unit="slice", desc="Segmenting", leave=False
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
