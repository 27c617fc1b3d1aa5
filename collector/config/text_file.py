"""A user's file as text, whichever editor or spreadsheet saved it."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from collector.errors import ConfigError

MAX_BYTES = 500_000_000


class Decoded(NamedTuple):
    """A file's text, and whether its encoding was a guess."""

    text: str
    guessed: bool  # the file is not Unicode, so its non-ASCII letters may be wrong


class TextLines:
    """A file's lines, from the first each time that they are asked for. UTF-8 is never held whole."""

    def __init__(self, path: Path | str) -> None:
        self._file = Path(path).expanduser()
        whole = None if _is_utf8_file(self._file) else read_decoded(path)
        self._text, self.guessed = whole.text if whole else None, bool(whole and whole.guessed)

    def __iter__(self) -> Iterator[str]:
        with (
            self._file.open(encoding="utf-8-sig", errors="replace")
            if self._text is None
            else io.StringIO(self._text, newline=None)
        ) as lines:
            for line in lines:
                yield line.removesuffix("\n")


def _is_utf8_file(path: Path) -> bool:
    """Return whether the path is a regular file of UTF-8. A pipe is not, since it can be read only once."""
    with suppress(OSError, UnicodeDecodeError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            with path.open(encoding="utf-8") as file:
                return not any("\0" in piece for piece in iter(lambda: file.read(1_000_000), ""))
    return False


def read_text(path: Path | str, max_bytes: int = MAX_BYTES) -> str:
    return read_decoded(path, max_bytes).text


def read_decoded(path: Path | str, max_bytes: int = MAX_BYTES) -> Decoded:
    """Read a text file in any encoding. Raises `ConfigError` if it is unreadable, too large or no text."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(path, None, f"cannot be read: {error.strerror or error}") from None
    if len(data) > max_bytes:
        raise ConfigError(path, None, f"the file is larger than {max_bytes:,} bytes")
    # The detector takes short UTF-8 with emoji for a legacy code page, so it is not asked about UTF-8.
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return Decoded(data.decode("utf-8-sig"), guessed=False)
    match = charset_normalizer.from_bytes(data, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise ConfigError(path, None, "this is not a text file; save it as UTF-8 text or CSV")
    return Decoded(str(match), not match.encoding.startswith(("utf", "ascii")))
