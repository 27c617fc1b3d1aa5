"""Postal codes that a label or the rest of an address gives away."""

from __future__ import annotations

import re
from collections.abc import Iterator

_MAY_BE_CODE = re.compile(rb"0(?<!00)(?:0[0-]|(?<=A0)[A0]? ?0A)")  # in the shape
_CODE = re.compile(
    r"(?=[A-Z\d])(?<![A-Za-z0-9])(?:"
    r"(?P<lettered>[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d)"
    r"|\d{5}-\d{3,4}|\d{2,4}-\d{3,4}|\d{3} \d\d|\d{4} ?[A-Z]{2}|\d{3,6}"
    r")(?![A-Za-z0-9]|[.,/-]\d)"
)
_LABEL = re.compile(
    r"(?:(?<![a-z\[])(?:zip(?:[ _-]?code)?|post(?:al)?[ _-]?code|plz|postleitzahl|cep|pin ?code"
    r"|c[oó]d(?:e|igo|ice) postale?)(?: is)?|〒|邮编|郵便番号)[\W_]{0,4}\Z",
    re.IGNORECASE,
)
_STATES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM NY "
    "NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY"
)
_AFTER_STATE = re.compile(
    rf"(?:[a-z.], ?(?:{'|'.join(_STATES.split())})|[a-z] (?!ID|IN|OR|OK)(?:{'|'.join(_STATES.split())})"
    r"|[AFD]PO A[AEP]),? \Z"
)
_AFTER_AUSTRALIAN_STATE = re.compile(r"[A-Za-z],? (?:NSW|VIC|QLD|TAS),? \Z")
_AFTER_PLACE = re.compile(r"(?:[A-Z][A-Za-z]+,?\s+|[a-z],\s*)\Z")
_AFTER_STREET = re.compile(r"(?: ?[,|·•–-]\s*|\s+)(?:in |[A-Z]{1,2}-)?\Z")
_TOWN = re.compile(r"\s+[A-ZÀ-Þ]")
_AFTER_WORD = re.compile(r"[^\W\d]|〒")
_REACH = 70


def find_postal_codes(text: str, shape: bytes, street_ends: set[int]) -> Iterator[tuple[int, int]]:
    end = 0
    for candidate in _MAY_BE_CODE.finditer(shape):
        start = candidate.start()
        start -= len(letters := shape[max(0, start - 2) : start]) - len(letters.rstrip(b"A"))
        if start < end or not (found := _CODE.match(text, start)):
            continue
        end = found.end()
        if not (found["lettered"] or _AFTER_WORD.search(text, start - 5, start) or _TOWN.match(text, end)):
            continue  # one of a table's numbers
        before, length = text[max(0, start - _REACH) : start], end - start
        near = before[-24:]
        if (
            _LABEL.search(near)
            or (found["lettered"] and " " in found[0] and _AFTER_PLACE.search(near))
            or (length in (5, 10) and _AFTER_STATE.search(near))
            or (length == 4 and _AFTER_AUSTRALIAN_STATE.search(near))
            or (length >= 4 and _TOWN.match(text, end) and _follows_street(before, start, street_ends))
        ):
            yield start, end


def _follows_street(before: str, start: int, street_ends: set[int]) -> bool:
    gap = _AFTER_STREET.search(before) if street_ends else None
    return gap is not None and start - len(gap[0]) in street_ends
