"""URLs that would carry an email address or a secret out, and that the ledger must not hold either."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

from collector.privacy.masking import KEY, Detail, find_details, replace_details
from collector.urls.pages import spelled_out

_WITH_USER = re.compile(r"\s*https?:[/\\]*[^/\\?#]*@", re.IGNORECASE)
_AT_WORD, _DOT_WORD = re.compile(" at ", re.IGNORECASE), re.compile(" dot ", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9_+/-]{12,}")
_HEX = re.compile(r"[0-9A-Fa-f]{16,}")


def carries_detail(url: str) -> bool:
    """Return whether the URL holds an email address, a login or a key.

    It sees through escapes, base64 and hex. A writer who invents a code of their own gets past it.
    """
    return bool(_WITH_USER.match(url)) or any(map(_private_details, _readings(url)))


def without_details(text: str) -> str:
    """Return the text with its email addresses and keys masked."""
    return replace_details(text, _private_details(text))


def _private_details(text: str) -> list[Detail]:
    return [detail for detail in find_details(text) if detail.kind in (KEY, "email")]


def _readings(url: str) -> Iterator[str]:
    plain = spelled_out(url)
    spaced = plain.replace("+", " ")  # as a form sends a space
    in_words = _DOT_WORD.sub(".", _AT_WORD.sub("@", spaced)) if _DOT_WORD.search(spaced) else spaced
    yield from dict.fromkeys((url, plain, in_words, "".join(spaced.split())))
    yield from (data.decode("ascii", errors="replace") for data in _decodings(plain))


def _decodings(text: str) -> Iterator[bytes]:
    """Decode each run of base64 or hex at every alignment, since a path may run into the code."""
    for run in _BASE64.findall(text):
        for rest in (run[start:] for start in range(4)):
            yield base64.urlsafe_b64decode((rest[:-1] if len(rest) % 4 == 1 else rest) + "==")
    for run in _HEX.findall(text):
        for rest in (run, run[1:]):
            yield bytes.fromhex(rest[: len(rest) // 2 * 2])
