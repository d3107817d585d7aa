import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets; tests that use it skip without it."""
    folder = os.environ.get("SKYLEAF_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data: set SKYLEAF_DATA")
    return Path(folder)
