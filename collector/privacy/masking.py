"""Find personal details and keys in text, and put typed placeholders in their place.

People's names need a model, which is in `llm/pretrained`.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from collector.privacy.addresses import find_named_streets, find_postal_codes, find_streets
from collector.privacy.context import Span, code_in, labelled_cells, links_in
from collector.privacy.emails import find_emails, is_email_in_code
from collector.privacy.identity import find_identity_numbers
from collector.privacy.numbers import find_cards_and_phones, find_ibans, shape_of
from collector.privacy.plain import narrowed, plain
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
_IN_LINKS = ("address", "phone", "email")  # kinds that a link's target may give away in any form
_SAYS_ITS_KIND = ("mailto:", "tel:", "sms:")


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

    `label`, such as a field's name, counts as standing before the text. A column's heading is the label of
    the cells under it, a link's target goes with a detail in its words, and code is read as code.
    """
    found = list(_labelled(text, personal, label))
    if not personal:
        return merged(found)
    for heading, (start, end) in labelled_cells(text):
        found += shifted(_labelled(text[start:end], personal, heading), start)
    if "`" in text and any(each.kind == "email" for each in found):
        found = outside_code(text, found, code_in(text))
    found = merged(found)
    for words, (start, end) in links_in(text) if found else ():
        if (kind := kind_of_link(found, *words)) and not text.startswith(_SAYS_ITS_KIND, start):
            found = merged([*found, Detail(kind, start, end)])
    return found


def outside_code(text: str, details: list[Detail], code: Sequence[Span]) -> list[Detail]:
    """Leave out what only looks like an email address in code, such as `x@self.weights`."""
    return [
        each
        for each in details
        if each.kind != "email"
        or is_email_in_code(text, each.start, each.end)
        or not any(start <= each.start < end for start, end in code)
    ]


def kind_of_link(details: Sequence[Detail], start: int, end: int) -> str | None:
    """Return the kind of detail that makes up much of a link's words. The details must be in order.

    Such a link leads to a map, a chat or a form, whose address may hold the detail in any spelling.
    """
    first, last = (bisect_left(details, edge, key=lambda each: each.start) for edge in (start, end))
    inside = [each for each in details[first:last] if each.kind in _IN_LINKS]
    return inside[0].kind if inside and 3 * sum(d.end - d.start for d in inside) >= end - start else None


def shifted(details: Iterable[Detail], by: int) -> Iterator[Detail]:
    """Yield the details at their places in a text that has so many more characters before them."""
    return (d._replace(start=max(0, d.start + by), end=d.end + by) for d in details if d.end + by > 0)


def _labelled(text: str, personal: bool, label: str) -> Iterator[Detail]:
    lead = f"{label}: " if label else ""
    labelled = lead + narrowed(text)
    if len(labelled) <= _SHORT and _is_clean(labelled, personal):
        return iter(())
    return shifted(_search_plainly(labelled, personal), -len(lead))


@lru_cache(maxsize=4096)
def _is_clean(text: str, personal: bool) -> bool:
    """Return whether a short text holds no detail.

    Short values come again and again: as their own quotes, and as a site's authors and dates.
    """
    return not any(_search_plainly(text, personal))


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
        yield from (Detail("address", *span) for span in find_named_streets(text))
    if personal and b"0" in (shape := shape_of(text)):
        streets = list(find_streets(text, shape))
        yield from (Detail("address", *span) for span in streets)
        street_ends = {end for _, end in streets}
        yield from (Detail("postal-code", *span) for span in find_postal_codes(text, shape, street_ends))
        yield from (Detail("iban", *span) for span in find_ibans(text, shape))
        yield from (Detail("id-number", *span) for span in find_identity_numbers(text, shape))
        yield from (Detail(*found) for found in find_cards_and_phones(text, shape))


def _search_plainly(text: str, personal: bool) -> Iterator[Detail]:
    """Search a text's plain form, and give the offsets of the text as it was written."""
    read = plain(text)
    for detail in _search(read.text, personal):
        start, end = read.as_written(detail.start, detail.end)
        yield detail._replace(start=start, end=end)
    if read.text != text:  # in a key, `+` and `%2F` may be meant as they stand
        yield from _search(text, personal=False)
