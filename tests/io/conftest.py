import pytest

from morphlab.io.checks import note


@pytest.fixture(autouse=True)
def nothing_said_yet():
    note.cache_clear()
