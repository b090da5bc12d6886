import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    if not os.environ.get("MORPHLAB_DATA"):
        pytest.skip("needs the public data sets: set MORPHLAB_DATA to their folder")
    return Path(os.environ["MORPHLAB_DATA"])
