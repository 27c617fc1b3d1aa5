"""Find card numbers, IBANs and phone numbers. Digits alone prove little, so each needs a check or a cue."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import accumulate, islice

_GAP = r" \xa0\u2009\u202f\u2010-\u2013\-"
_NUMBER = re.compile(
    rf"(?=[+(\d])[+(]{{0,2}}\d(?:[{_GAP}./()]{{0,3}}+\d){{6,}}+(?: ?(?:x|ext\.?) ?\d{{1,6}})?"
)
_SEVEN_DIGITS = re.compile(rb"0(?:[ ./()?-]{0,3}+0){6,}+")  # in the shape
_SERIES = re.compile(  # six or more numbers of one width
    r"\d(?<!\d\d)(?:"
    + "|".join(rf"\d{{{n - 1}}}(?:\s{{1,3}}\d{{{n}}}(?!\d)){{5,}}+" for n in range(3, 7))
    + ")"
)
_THREE_NUMBERS = re.compile(rb"000[\s?]{1,3}0{3,6}[\s?]{1,3}000")  # in the shape
_LONGEST_EXTENSION = len(" ext. 123456")
_FOUR_IN_LINE = re.compile(r"\d+(?:[^\S\n]+\d+){3}")
_GROUP = re.compile(r"\d+")
REACH = 48  # how far before a number its cue may start
_LINKING = (
    r"(?:[\W_]{1,4}(?:me|us|him|her|them|on|at|to|is|my|our|no|nr|num|number|registered|unter|au|al"
    r"|was|ist|lautet|nummer|es|est))"
    r"{0,4}[\W_]{0,6}\Z"
)


def cue(words: str) -> re.Pattern[str]:
    """Compile a pattern for one of these words standing just before a number.

    A bracket marks a placeholder of ours, which is no cue.
    """
    return re.compile(rf"(?<![a-z\[])(?:{words}){_LINKING}", re.IGNORECASE)


PHONE_CUE = cue(
    r"(?:tele|cell)?phone|t[eé]l(?:[eé](?:fon[eo]?|phone)(?:nummer)?)?|mobile?|móvil|cell|(?:tele)?fax|desk"
    r"|call|dial|(?:text|ring|reach) (?:us|me)|(?:reached|answering) (?:at|on)|messages? (?:to|on)"
    r"|whatsapp|sms|hotline|helpline|handy|rufnummer|тел|телефон|(?:电话|手机)(?:号码?)?|(?:電話|携帯)(?:番号|號碼)?"
    r"|전화(?:번호)?|wa\.me|callto|facetime|viber|contact(?= ?(?:no|nr|number))"
)
_PHONE_CUE_AFTER = re.compile(r"[ (-]{1,2}(?:office|fax|mobile|cell)(?! ?[a-z])", re.IGNORECASE)
CODE_CUE = cue(r"sku|isbn(?:-1[03])?|issn|ean|gtin\d*|upc|mpn|doi|imei|order|item|art|artikelnummer")
CARD_CUE = re.compile(
    r"(?<![a-z\[])(?:cc|visa|amex|maestro)\b|(?<!\[)card|karte|carte|tarjeta", re.IGNORECASE
)

_ISSUER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35|6\d)\d{14}|(?:35|62)\d{17}|(?:3[47]\d\d|1800|2131)\d{11}"
    r"|3[0689]\d{12}"
)
_CARD_LAYOUT = re.compile(rf"\d{{12,19}}|\d{{4}}(?:[{_GAP}.]{{1,3}}\d{{4,6}}){{2,3}}(?:[{_GAP}.]\d{{1,3}})?")
_AMERICAN = re.compile(
    rf"(?:(?:00)?1[{_GAP}.]?)?(?:\([2-9]\d\d\)[{_GAP}]?\d{{3}}[{_GAP}.]|[2-9]\d\d([-.\u2010-\u2013])\d{{3}}\1)\d{{4}}"
)
_DATE = re.compile(
    r"(?:\d\d?([./-])\d\d?\1(?:19|20)?\d\d|(?:19|20)\d\d([./-])\d\d?\2\d\d?)(?![./-]?\d)(?! \d{3}).*"
    r"|(?:19|20)\d\d ?[-–/] ?(?:19|20)\d\d"
)
# A decimal, an IP address, a round sum, or opening hours.
_NOT_A_PHONE = re.compile(
    rf"{_DATE.pattern}"
    r"|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}"
    r"|[1-9]\d{0,2}(?:[ .\xa0]\d{3})*[ .\xa0]000"
    r"|\d\d?\.[0-5]\d ?[-–] ?\d\d?\.[0-5]\d"
)
_TRUNK_REGIONS = ("GB", "DE", "FR", "NL", "CH", "AU", "JP", "IN")  # national numbers start with 0 there
_MOST_GROUPS = 7
_LEADS_TO_NUMBER = re.compile(
    r"(?:\b(?:on|at|or|try|use|unter|au|al|(?:my|our|his|her|their) (?:new )?number(?: is|:)?)|[A-Z][a-z]+,)"
    r" \Z",
)
_ENDS_NUMBER = re.compile(r"[.,;!?)]?(?:\s|\Z)")

_IBAN_START = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=IBAN))(?:[A-Za-z]{{2}}|[A-Z]{{2}} )[0-9]{{2}}"
    rf"(?=[{_GAP}]{{0,2}}[A-Za-z0-9]{{4}})"
)
_CHECK_DIGITS = re.compile(rb"00(?:(?<=[Aa]{2}00)|(?<=AA( )00))")  # in the shape
_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV", 22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC",
    32: "LC", 33: "RU",
}  # fmt: skip
_IBAN_REST = {
    country: re.compile(rf"(?:[{_GAP}]{{0,2}}[A-Za-z0-9]){{{length - 4}}}(?![A-Za-z0-9])")
    for length, countries in _IBAN_COUNTRIES.items()
    for country in countries.split()
}
_SHAPES = bytes(
    ord("0" if "0" <= c <= "9" else "A" if c.isupper() else "a" if c.islower() else " " if c == "\xa0" else c)
    for c in map(chr, range(256))
)


def shape_of(text: str) -> bytes:
    """Return a text's shape: `0` for each digit, `A` and `a` for letters, and `?` beyond Latin-1.

    `re` skips quickly to a fixed first character, and to nothing else. So the detectors find their
    candidates in the shape, by patterns that start with `0`, and look at the text only there.
    """
    return text.encode("latin-1", "replace").translate(_SHAPES)


def is_date(number: str) -> bool:
    return bool(_DATE.fullmatch(number))


def find_ibans(text: str, shape: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each IBAN whose check digits are right."""
    for check in _CHECK_DIGITS.finditer(shape):
        head = _IBAN_START.match(text, check.start() - 2 - bool(check[1]))
        pattern = head and _IBAN_REST.get(head[0][:2].upper())
        if head and pattern and (rest := pattern.match(text, head.end())):
            digits = "".join(str(int(each, 36)) for each in rest[0] + head[0] if each.isalnum())
            if int(digits) % 97 == 1:
                yield head.start(), rest.end()


def find_cards_and_phones(text: str, shape: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of each card or phone number."""
    return _stretches(text, shape, partial(_kind, text))


def find_known_numbers(text: str, kinds: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    """Yield the repeats, however spaced, of the numbers whose `digits_of` are in `kinds`."""

    def kind(start: int, end: int) -> str | None:
        return None if _is_embedded(text, start, end) else kinds.get(digits_of(text[start:end]))

    return _stretches(text, shape_of(text), kind)


def digits_of(number: str) -> str:
    return "".join(_GROUP.findall(number))


def _stretches(
    text: str, shape: bytes, kind_of: Callable[[int, int], str | None]
) -> Iterator[tuple[str, int, int]]:
    """Yield the longest stretches of digits that `kind_of` recognises.

    Numbers often stand side by side, so one run of digits may hold several.
    """
    for run in _runs(text, shape):
        groups = [found.span() for found in _GROUP.finditer(text, *run.span())]
        digits_before = [0, *accumulate(end - start for start, end in groups)]
        first = 0
        while first < len(groups):
            start = groups[first][0] if first else run.start()
            start -= text[start - 1 : start] == "(" and first > 0
            lasts = range(min(first + _MOST_GROUPS, len(groups)) - 1, first - 1, -1)
            for last in lasts if first == 0 or _breaks(text, start - 1) else ():
                end, digits = groups[last][1], digits_before[last + 1] - digits_before[first]
                ends_well = last == len(groups) - 1 or _breaks(text, end)
                if ends_well and 7 <= digits <= 21 and (kind := kind_of(start, end)):
                    yield kind, start + (text[start] == "(" and ")" not in text[start:end]), end
                    first = last
                    break
            first += 1


def _runs(text: str, shape: bytes) -> Iterator[re.Match[str]]:
    candidates = [found.span() for found in _SEVEN_DIGITS.finditer(shape)]
    if candidates and _THREE_NUMBERS.search(shape):
        text = _SERIES.sub(_blanked, text)
    position = 0
    for start, end in candidates:
        for run in _NUMBER.finditer(text, max(position, start - 2), end + _LONGEST_EXTENSION):
            if run.start() < end:
                position = run.end()
                yield run


def _blanked(series: re.Match[str]) -> str:
    """Blank out a table's row of numbers, some of which would pass any check by chance.

    A list of cards stays, as does a labelled start.
    """
    firsts = [each[0] for each in islice(_FOUR_IN_LINE.finditer(series[0]), 16)]
    if 3 * sum(_is_card(number, "") for number in firsts) > len(firsts):
        return series[0]
    before = series.string[max(0, series.start() - REACH) : series.start()]
    is_labelled = before.endswith("+") or PHONE_CUE.search(before) or CARD_CUE.search(before)
    start = re.match(r"\d+(?:\s+\d+){3}", series[0]) if is_labelled else None
    return (start[0] if start else "").ljust(len(series[0]), "\n")


def _breaks(text: str, position: int) -> bool:
    return text[position].isspace() or text[position] == "/" or text[position : position + 2] == ". "


def _kind(text: str, start: int, end: int) -> str | None:
    number, before = text[start:end], text[max(0, start - REACH) : start]
    number = number if ")" in number else number.lstrip("(")
    if _is_card(number, before) and not _is_embedded(text, start, end):
        return "card"
    return "phone" if _is_phone(number, before, text, start, end) else None


def _is_embedded(text: str, start: int, end: int) -> bool:
    """Return whether digits are part of a hash, an id or a decimal fraction."""
    sides = text[start - 1 : start] + text[end : end + 1]
    is_fraction = start > 1 and text[start - 1] == "." and text[start - 2].isdigit()
    return is_fraction or any(each.isascii() and each.isalpha() for each in sides)


def _is_card(number: str, before: str) -> bool:
    if not _CARD_LAYOUT.fullmatch(number):
        return False
    digits = [int(each) for each in reversed(number) if each.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    if luhn % 10 or len(digits) > 19 or not any(digits) or (" " not in number and CODE_CUE.search(before)):
        return False
    is_barcode = len(digits) <= 14 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0
    is_issued = _ISSUER.fullmatch("".join(map(str, reversed(digits))))
    return bool(CARD_CUE.search(before) or (is_issued and not is_barcode))


def _is_phone(written: str, before: str, text: str, start: int, end: int) -> bool:
    number = re.split(" ?[xe]", written)[0]
    digits = sum(map(str.isdigit, number))
    if not 7 <= digits <= 15 or _NOT_A_PHONE.fullmatch(number.lstrip("+")):
        return False
    follows_number = before.rstrip()[-1:].isdigit()  # so no label stands before it
    if (not follows_number and PHONE_CUE.search(before)) or _PHONE_CUE_AFTER.match(text, end):
        return not text[end : end + 1].isascii() or not text[end : end + 1].isalpha()
    if _is_embedded(text, start, end) or (not follows_number and CODE_CUE.search(before)):
        return False
    if number.lstrip("(").startswith("+"):
        return _can_be_dialled(number, ("",))
    if before.endswith(("-", "_", "/")) or number.count("/") > 1:  # a path or a file number
        return False
    if re.fullmatch(r":\d\d:", before[-4:]):  # a time's seconds
        return False
    if re.fullmatch(r"(?:\d\d )+\d\d", number) and re.search(
        r"\d \0|\0 \d", f"{before}\0{text[end : end + 2]}"
    ):
        return False  # part of a longer row of pairs, such as a calendar's
    if re.match(r"0(?:[.-]| +(?!\d\d[ /]|800))", number):  # a fraction, a book's number, or a column's zero
        return False
    if number.isdigit():
        return _is_unspaced_phone(number, before, text[end : end + 2])
    has_trunk = number.lstrip("(").startswith("0") and digits >= 9
    return bool(_AMERICAN.fullmatch(number)) or (has_trunk and _can_be_dialled(number, _TRUNK_REGIONS))


def _is_unspaced_phone(number: str, before: str, after: str) -> bool:
    """Return whether bare digits stand in a sentence as a phone number does, and are one that is in use."""
    if not (_LEADS_TO_NUMBER.search(before) and _ENDS_NUMBER.match(after)):
        return False
    if number.startswith("0"):
        return len(number) >= 10 and _can_be_dialled(number, _TRUNK_REGIONS)
    is_round = number.endswith("0000") or abs(int(number) - 2**31) < 1000  # a limit in a manual
    return len(number) >= 10 and not is_round and _can_be_dialled(number, ("US",))


def _can_be_dialled(number: str, regions: tuple[str, ...]) -> bool:
    """Return whether this could be a real phone number.

    With a country code the right length will do. Without one the number must be in use somewhere.
    """
    import phonenumbers  # slow to import, and most texts never get here

    for region in regions:
        try:
            parsed = phonenumbers.parse(number, region or None)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_valid_number(parsed) if region else phonenumbers.is_possible_number(parsed):
            return True
    return False
