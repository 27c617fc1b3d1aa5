"""The tools that people open bundles and corpora with. `make readers` installs them."""

import os
from pathlib import Path

import pytest

READERS = Path(os.environ.get("COLLECTOR_TEST_READERS") or Path(__file__).parents[2] / ".venv" / "readers")


def reader_file(path):
    """Without the tool the test is skipped, except in CI, where none may be."""
    if not (READERS / path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {path}: run `make readers`")
    return READERS / path
