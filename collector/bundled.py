"""Folders that ship with the package."""

from __future__ import annotations

from pathlib import Path
from typing import Literal


def bundled(name: Literal["policies", "fixtures"]) -> Path:
    """Return the path of a folder that ships with the package.

    A wheel holds the folder inside the package; a checkout holds it at the top level.
    """
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
