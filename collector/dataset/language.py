"""Identify a text's language. Workers do this too, so it imports no SQL."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from collector.errors import MissingExtra, UsageError

UNKNOWN = "unknown"
_CHARACTERS_READ = 400
_FEWEST_BYTES = 40  # of letters; a shorter text gives little more than a guess
_NO_LANGUAGE = "zxx"
_TABLES = ("nb_ptc", "nb_pc", "nb_classes", "tk_nextmove", "tk_output", "tk_row")


@cache
def identifier() -> str | None:
    """Return the identifier's name and version, or None if the `export` extra is not installed."""
    return f"py3langid {version('py3langid')}" if find_spec("py3langid") else None


def language_of(text: str) -> str:
    """Return the code of the text's language, or `unknown` if it is too short or cannot be identified."""
    start = text[:_CHARACTERS_READ]
    if not (identifier() and _has_enough_letters(start)):
        return UNKNOWN
    code: str = _language_model().classify(start)[0]
    return UNKNOWN if code == _NO_LANGUAGE else code


@cache
def _language_model() -> Any:
    """Load a model of our own, since the user's program may narrow py3langid's shared one.

    Unpacking it takes half a second. So its tables are kept in the user's cache, where processes share them.
    """
    import numpy as np
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to import

    home = Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"))  # noqa: PTH111
    folder = home / "collector" / f"py3langid-{version('py3langid')}"
    with suppress(OSError, ValueError, EOFError):
        tables = (np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _TABLES)
        ptc, pc, classes, moves, output, rows = tables
        return LanguageIdentifier(
            ptc, pc, classes.tolist(), moves.data, output.tolist(), tk_row=rows.tolist()
        )
    model = LanguageIdentifier.from_model_file(MODEL_FILE)
    with suppress(OSError):  # it works without a cache
        if folder.is_absolute():
            _keep(model, folder)
    return model


def _keep(model: Any, folder: Path) -> None:
    """Write the model's tables, each whole or not at all."""
    import numpy as np

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        for name in _TABLES:
            with (Path(draft) / name).open("wb") as file:
                np.save(file, np.asarray(getattr(model, name)))
                file.flush()
                os.fsync(file.fileno())
            (Path(draft) / name).replace(folder / f"{name}.npy")


def _has_enough_letters(text: str) -> bool:
    openings = (text[: 2 * _FEWEST_BYTES], text)  # the first nearly always settles it
    return any(len("".join(filter(str.isalpha, each)).encode()) >= _FEWEST_BYTES for each in openings)


def check_languages(codes: tuple[str, ...] = ()) -> None:
    """Raise unless each code can be identified, since a mistyped one would quietly exclude every row."""
    if identifier() is None:
        raise MissingExtra("export", "Identifying languages")
    known = {*_language_model().labels, UNKNOWN}
    for code in codes:
        if code not in known:
            raise UsageError(
                f"{code!r} is not a language that can be identified: use codes such as en, de, zh"
            )
