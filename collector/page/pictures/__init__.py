"""Pictures: their files, their pixels, and the pages that show them.

Only `pixels` and `likeness` need the `images` extra, so the gate and the audit read opt-outs without it.
"""

from __future__ import annotations

import re
from importlib.util import find_spec

from collector.errors import MissingExtra

MOST_PIXELS = 100_000_000

_PICTURE_NAME = re.compile(
    r"[^?#]*//[^?#]*/[^/?#]*\.(?:jpe?g|jfif|png|gif|webp|avif|bmp|tiff?)(?:[?#]|$)", re.I
)


def is_named_picture(url: str) -> bool:
    """Return whether a URL's path ends as a picture file's name does."""
    return _PICTURE_NAME.match(url) is not None


def require_pillow() -> None:
    """Raise `MissingExtra` unless pictures can be decoded."""
    if not find_spec("PIL"):
        raise MissingExtra("images", "A dataset of pictures")
