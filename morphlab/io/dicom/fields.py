"""Reading values from headers."""

from functools import cache
from typing import Any

import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag

Numbers = tuple[float, ...]


@cache
def tag_of(keyword: str) -> tuple[BaseTag, bool]:
    """The tag, and whether its value is ASCII text in every character set."""
    return Tag(keyword), dictionary_VR(keyword) in ("DS", "IS", "CS", "UI", "DA", "TM", "DT")


class Fields:
    """Header values from the first of some data sets that has them.

    Text is split here, because pydicom's validating conversion would double the time to read a series.
    """

    def __init__(self, *datasets: pydicom.Dataset) -> None:
        self.datasets = datasets

    def values(self, keyword: str) -> list[Any]:
        tag, is_text = tag_of(keyword)
        for dataset in self.datasets:
            if tag not in dataset.keys():  # noqa: SIM118 (the data set's own test is slow)
                continue
            value: Any = dataset.get_item(tag).value
            if not is_text:
                value = dataset[tag].value
            elif isinstance(value, bytes):
                value = value.decode("latin-1").strip("\0 ")
                value = value.split("\\") if value else None
            if value is not None and value != "":
                return [value] if isinstance(value, str | int | float) else list(value)
        return []

    def numbers(self, keyword: str) -> Numbers:
        return tuple(float(str(value).replace(",", ".")) for value in self.values(keyword))

    def number(self, *keywords: str, default: float = 0.0) -> float:
        for keyword in keywords:
            if found := self.values(keyword):
                return float(str(found[0]).replace(",", "."))
        return default

    def text(self, keyword: str) -> str:
        return "".join(map(str, self.values(keyword)))

    def items(self, keyword: str) -> list[Fields]:
        """The items of a sequence."""
        return [Fields(item) for item in self.values(keyword)]
