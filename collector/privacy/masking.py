"""Find personal details and keys in text, and put typed placeholders in their place.

People's names need a model, which is in `llm/pretrained`.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from collector.privacy.addresses import find_postal_codes, find_streets
from collector.privacy.emails import find_emails
from collector.privacy.identity import find_identity_numbers
from collector.privacy.numbers import find_cards_and_phones, find_ibans, shape_of
from collector.privacy.secrets import find_keys

KEY, NAME = "key", "name"
KEY_FLAG = "masked-key:"  # with the issuer, on the record of a page that showed one
# Where finds overlap, the kind that comes first here names them all.
PLACEHOLDERS = {
    KEY: "[API_KEY]",
    "email": "[EMAIL]",
    "iban": "[IBAN]",
    "id-number": "[ID_NUMBER]",
    "card": "[CARD]",
    "phone": "[PHONE]",
    "address": "[ADDRESS]",
    "postal-code": "[POSTAL_CODE]",
    NAME: "[NAME]",
}
PLACEHOLDER = "|".join(map(re.escape, PLACEHOLDERS.values()))  # as a pattern
_SHORT = 200
_RANK = {kind: rank for rank, kind in enumerate(PLACEHOLDERS)}
# A URL's escapes (twice over in a URL within a URL), a form's spaces, Markdown's escapes, and characters
# that show nothing. Each branch starts with its own character, which lets `re` skip ahead.
_DISGUISE = re.compile(
    r"%(?:25)?([2-7][0-9A-Fa-f])|\+(?<=[\d)]\+)(?=\d)()|\\(?=[-_.+()\[\]~@&#])"
    r"|\xad|\u200b|\u200c|\u200d|\u2060|\ufeff"
)
_WIDE = re.compile("[\uff01-\uff5e\u3000]+")
_NARROW = {0x3000: " "} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_TO_NARROW = re.compile("[\uff01-\uff5e\u3000ーｰ−―]|\\d")
_ASCII = bytes(range(128))
_WIDE_DASH = re.compile(r"[ーｰ−―](?<=\d.)(?=\d)")  # what East Asian keyboards give for a hyphen


class Detail(NamedTuple):
    """A personal detail or a key, and where it lies in a text."""

    kind: str
    start: int
    end: int
    issuer: str | None = None  # of a key


def mask(text: str, *, personal: bool = True) -> str:
    """Replace each key, and with `personal` each personal detail, by a placeholder such as `[EMAIL]`."""
    return replace_details(text, find_details(text, personal=personal))


def find_details(text: str, *, personal: bool = True, label: str = "") -> list[Detail]:
    """Return the keys and personal details in a text, in order and with no overlaps.

    `label`, such as a field's name, counts as standing before the text.
    """
    lead = f"{label}: " if label else ""
    labelled = lead + narrowed(text)
    if len(labelled) <= _SHORT and _is_clean(labelled, personal):
        return []
    found = [*_search(labelled, personal), *_search_undisguised(labelled, personal)]
    return merged(
        detail._replace(start=max(0, detail.start - len(lead)), end=detail.end - len(lead))
        for detail in found
        if detail.end > len(lead)
    )


@lru_cache(maxsize=4096)
def _is_clean(text: str, personal: bool) -> bool:
    """Return whether a short text holds no detail.

    Short values come again and again: as their own quotes, and as a site's authors and dates.
    """
    return not any(chain(_search(text, personal), _search_undisguised(text, personal)))


def narrowed(text: str) -> str:
    """Turn full-width characters and every script's digits into ASCII, keeping all offsets."""
    if text.isascii():
        return text
    others = text.encode(errors="ignore").translate(None, _ASCII).decode()  # mostly few, so quick to search
    if not _TO_NARROW.search(others):
        return text
    text = _WIDE.sub(lambda found: found[0].translate(_NARROW), text)
    return _WIDE_DASH.sub("-", _OTHER_DIGIT.sub(lambda found: str(int(found[0])), text))


def merged(details: Iterable[Detail]) -> list[Detail]:
    """Sort details, and join those that overlap."""
    kept: list[Detail] = []
    for detail in sorted(details, key=lambda detail: detail.start):
        if kept and detail.start < kept[-1].end:
            last = kept[-1]
            naming = min(last, detail, key=lambda each: (_RANK[each.kind], each.issuer == "unknown"))
            kept[-1] = naming._replace(start=last.start, end=max(last.end, detail.end))
        else:
            kept.append(detail)
    return kept


def replace_details(text: str, details: Iterable[Detail]) -> str:
    """Put a placeholder in the place of each detail. They must be in order, and not overlap."""
    pieces: list[str] = []
    position = 0
    for detail in details:
        pieces += text[position : detail.start], PLACEHOLDERS[detail.kind]
        position = detail.end
    return "".join(pieces) + text[position:]


def _search(text: str, personal: bool) -> Iterator[Detail]:
    yield from (Detail(KEY, start, end, issuer) for issuer, start, end in find_keys(text))
    if personal:
        yield from (Detail("email", *span) for span in find_emails(text))
    if personal and b"0" in (shape := shape_of(text)):
        streets = list(find_streets(text, shape))
        yield from (Detail("address", *span) for span in streets)
        street_ends = {end for _, end in streets}
        yield from (Detail("postal-code", *span) for span in find_postal_codes(text, shape, street_ends))
        yield from (Detail("iban", *span) for span in find_ibans(text, shape))
        yield from (Detail("id-number", *span) for span in find_identity_numbers(text, shape))
        yield from (Detail(*found) for found in find_cards_and_phones(text, shape))


def _search_undisguised(text: str, personal: bool) -> Iterator[Detail]:
    """Search again with escapes and invisible characters undone, giving the original offsets."""
    places: list[int] = []  # of each disguise, in the plain text
    lost = [0]  # how many characters the plain text lacks, after each

    def plain(found: re.Match[str]) -> str:
        shown = chr(int(found[1], 16)) if found[1] else "" if found[2] is None else " "
        places.append(found.start() - lost[-1])
        lost.append(lost[-1] + len(found[0]) - len(shown))
        return shown

    undisguised = _DISGUISE.sub(plain, text)
    for detail in _search(undisguised, personal) if places else ():
        start, end = (place + lost[bisect_left(places, place)] for place in (detail.start, detail.end))
        yield detail._replace(start=start, end=end)
