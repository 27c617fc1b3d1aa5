"""Identifying a text's language."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from collector.dataset.rights import UNKNOWN
from collector.errors import MissingExtra, UsageError

_CHARACTERS_READ = 400
_FEWEST_BYTES = 40  # of letters; a shorter text gives little more than a guess
_NO_LANGUAGE = "zxx"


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
    """Load a model of our own, since the user's program may narrow py3langid's shared one."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to import

    return LanguageIdentifier.from_model_file(MODEL_FILE)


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
