"""Read the numbers and sums of money that a text states, each as a whole."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from math import gcd

from babel import Locale
from babel.numbers import get_currency_precision, get_decimal_symbol

from collector.page.locales.conventions import LETTER, Conventions, plain, word_key
from collector.page.locales.currencies import CurrencyMark, home_currencies, is_currency_word, mark_beside

_MOST_DIGITS = 28  # `Decimal` would round more
_HUGE_POWER = re.compile(r"[eE][+-]?\d{3}")
_DIGITS = r"[1-9]\d{0,2}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*(?:[eE][+-]?\d+\b)?|\B(?<!\.)\.\d+"
_FORMS = [
    (
        re.compile(rf"(\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{point}](\d+))?(e.+)?"),
        group,
    )
    for group, point in ((",", "."), (".", ","), (" '", ".,"))
]
_WHOLE, _RAISED = r"(?:\d{1,3}(?:[ ,.']\d{3}){1,5}|\d{1,18})", "[⁰¹²³⁴-⁹]{2}"
# Shops write 19.99 as 19€99 or $19⁹⁹. Away from a currency sign, raised digits are a note or a power.
_WITH_CENTS = (
    rf"(?<![€\d.,])(?<!€ ){_WHOLE}€(?:\d\d(?![.,]?\d| ?€)|{_RAISED})"
    rf"|(?:(?<=[$€£])|(?<=[$€£] )){_WHOLE}[.,]?{_RAISED}"
    rf"|{_WHOLE}[.,]?{_RAISED}(?= ?(?:[$€£]|zł|kr|lei))"
)
_FRACTION = r"(?:\d{1,9} ?)?[¼-¾⅐-⅞]|(?<![\d/])(?:\d{1,3}[ -])?\d\d?/(?:[2348]|16|32|64)(?![\d/]|[.,]\d)"

# Babel has no numbers in words.
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(_UNITS.split())} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS.split())
}
_ENGLISH_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL = rf"(?:(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_UNITS.split()[1:10])})|{'|'.join(_ENGLISH)})\b"
_LARGE = rf"[ -](?:{'|'.join(_ENGLISH_SCALES)})\b"
_HAN_DIGITS = {digit: int(unicodedata.numeric(digit)) for digit in "零〇一二三四五六七八九"} | {
    "两": 2,
    "兩": 2,
}
_HAN_POWERS = {1: "十", 2: "百백", 3: "千천", 4: "万萬만", 8: "亿億억", 12: "兆조"}
_HAN_UNITS = {character: power for power, characters in _HAN_POWERS.items() for character in characters}
_HAN_DIGIT, _HAN_UNIT = f"[{''.join(_HAN_DIGITS)}]", f"[{''.join(_HAN_UNITS)}]"
_IN_DIGITS = (
    rf"(?P<han>(?:\d[\d,]{{0,9}}{_HAN_UNIT}{{1,3}}(?:(?<=[만억조]) )?){{1,6}}"
    rf"\d[\d,]{{0,9}}{_HAN_UNIT}{{0,3}})"
    rf"|(?P<cents>{_WITH_CENTS})|(?P<fraction>{_FRACTION})|(?P<digits>{_DIGITS})"
)
_IN_WORDS = (
    rf"(?P<hanzi>(?=十|{_HAN_DIGIT})(?:{_HAN_DIGIT}|{_HAN_UNIT}){{1,30}}"
    rf"(?:点{_HAN_DIGIT}+(?![十分]|{_HAN_DIGIT}))?)"
    rf"|(?P<english>(?i:\b(?:{_SMALL}|a(?={_LARGE}))(?:(?:{_LARGE})+(?:(?: and)? {_SMALL})?)*))"
)

# What the English press writes, beside the locale's own words.
_PRESS_SCALES = {"hundred": 2, "lakh": 5, "mn": 6, "crore": 7, "bn": 9, "tn": 12}
_LETTER_SCALES = {"k": 3, "m": 6, "b": 9}  # or units: 5m is five metres or five million
_WORD = rf"{LETTER}{{1,20}}"
_SCALE_WORDS = re.compile(rf"[ -]?(?:(?P<han>{_HAN_UNIT}{{1,3}})|(?P<word>{_WORD})( {_WORD})?( {_WORD})?)")
_LIKE_A_SCALE = re.compile("mil[^e]|mio|ml[nd]|mrd|bil")
_REST_OF_RANGE = re.compile(r"(?: ?- ?| to )[$€£]?\d[\d.,]*")
_LONE_MARK = re.compile(r"\d+([.,])\d{3}")
# What is sold by these is often priced to a tenth of a cent.
_BY_MEASURE = re.compile(r"(?i)\b(?:gal(?:lons?)?|lit(?:er|re|ro)s?|kwh|therm)\b|/ ?l\b")
_PER_CENT = re.compile(r" ?(?:%|percent|per cent|prozent)", re.I)
_LETTERS_BEFORE = re.compile(r"[A-Za-z\u00c0-\u024f\u0370-\u052f]+$")
_MINUS_BEFORE = re.compile(r"(?:^|[^\w%-])(?<!\d )(?<!\d[$€£])(?<!\d [$€£])-$")

Readings = dict[Decimal, str | None]  # each possible value, with how it was worked out if it had to be


@dataclass(frozen=True, slots=True)
class WrittenNumber:
    """A number in a text, with each value that it could mean."""

    start: int  # of its digits or words, without a sign, scale or currency
    end: int
    readings: Readings  # 1.234 has two, unless the page's language and country agree on one
    value: Decimal | None  # the one that is meant, as far as the page's conventions tell
    currency: CurrencyMark | None = None
    scaled: bool = False
    in_words: bool = False
    may_be_rounded: bool = False  # a third, or inches as centimetres
    rival: Decimal | None = None  # the other reading of a sum, if `value` is only a guess


def numbers_in(text: str, conventions: Conventions) -> Iterator[WrittenNumber]:
    """Yield the numbers in a text, in digits or in words."""
    return _read(text, conventions, only_sums=False, widely=False)


def sums_in(text: str, conventions: Conventions, *, widely: bool = False) -> Iterator[WrittenNumber]:
    """Yield the sums of money in a text: digits beside a currency.

    With `widely`, a sign in plain letters may be another country's.
    """
    return _read(text, conventions, only_sums=True, widely=widely)


def _read(
    original: str, conventions: Conventions, *, only_sums: bool, widely: bool
) -> Iterator[WrittenNumber]:
    text = plain(original)
    for found in _pattern(in_words=not only_sums).finditer(text):
        start, end = found.span()
        if (len(found[0]) > _MOST_DIGITS and found.lastgroup != "english") or _HUGE_POWER.search(found[0]):
            continue
        power, sure, stop = scale_at(text, end, conventions)
        currency = mark_beside(text, start, stop if sure else end, conventions, widely=widely)
        if found.lastgroup == "cents" and "€" in found[0]:
            currency = CurrencyMark(start, end, frozenset({"EUR"}), sure=True)
        if only_sums and not currency:
            continue
        if not power and (power := _scale_before(text, start, conventions)):
            sure = True
        word = _LETTERS_BEFORE.search(text, max(0, start - 6), start)
        if word and not (currency and currency.start < start) and not is_currency_word(word[0], conventions):
            continue  # part of a code, such as AB123
        readings = list(_READERS[found.lastgroup or ""](found[0]))
        value = _meant(readings, original[start:end], currency, conventions)
        if value is not None and _is_settled(value, readings, found[0], conventions):
            readings = [value]
        front = min(start, currency.start) if currency else start
        signed = (_MINUS_BEFORE.search(text[max(0, at - 5) : at]) for at in (start, front))
        sign = -1 if found.lastgroup in ("digits", "fraction") and any(signed) else 1
        meant: int | None
        if power and (sure or (currency and currency.sure)):
            powers, meant = [power] if sure else [power, 0], power
        elif power:  # "5m" is most often a length, but "5k" and "5 mil" could be anything
            powers, meant = [0, power], 0 if text[end:stop] in ("m", "b", "千", "조") else None
        else:
            rest = _REST_OF_RANGE.match(text, end)  # "1.5-2 million"
            shared, certain, _ = scale_at(text, rest.end(), conventions) if rest else (0, False, 0)
            powers, meant = [0, shared, -2 if _PER_CENT.match(text, end) else 0], shared if certain else 0
        how = "from a fraction" if found.lastgroup == "fraction" else None
        is_guess = currency and not power and _may_be_fraction(value, readings, found, currency, conventions)
        yield WrittenNumber(
            start,
            end,
            {sign * number.scaleb(p): multiplied(p) or how for p in powers for number in readings},
            None if value is None or meant is None else sign * value.scaleb(meant),
            currency,
            scaled=bool(meant),
            in_words=found.lastgroup in ("english", "hanzi"),
            may_be_rounded=found.lastgroup == "fraction",
            rival=sign * min(readings) if is_guess else None,
        )


def as_json(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def multiplied(power: int) -> str | None:
    """Say in words that a number was scaled by this power of ten."""
    return f"{'multiplied' if power > 0 else 'divided'} by {10 ** abs(power):,}" if power else None


@cache
def _pattern(in_words: bool) -> re.Pattern[str]:
    """Compile one pattern for all forms, so that a part of a longer number is never read by itself."""
    return re.compile(f"{_IN_DIGITS}|{_IN_WORDS}" if in_words else rf"(?=[\d.¼-¾⅐-⅞])(?:{_IN_DIGITS})")


def scale_at(text: str, at: int, conventions: Conventions) -> tuple[int, bool, int]:
    """Read a word such as "million" at this offset.

    Returns its power of ten, whether it must be a scale and not a unit, and where it ends.
    """
    found = _SCALE_WORDS.match(text, at)
    if not found:
        return 0, False, at
    if han := found["han"]:  # 千克 is a kilogram, and 3조 an article of a law
        is_money = text[found.end() : found.end() + 1] in ("円", "元", "원")
        return sum(map(_HAN_UNITS.__getitem__, han)), is_money or han not in "十百千백천조", found.end()
    word = found["word"]
    if len(word) == 1 and word.isascii():
        power = _LETTER_SCALES.get(word.lower(), 0) if found.start("word") == at else 0
        return power, False, found.end("word")
    ends = sorted({found.end(), max(found.end(3), found.end("word")), found.end("word")}, reverse=True)
    if "ก" <= word[0] <= "๎":  # Thai runs on into the next word
        ends = list(range(min(found.end("word"), at + 12), at + 2, -1))
    for end in ends:
        if scale := _scale_named(word_key(text[found.start("word") : end]), conventions):
            return *scale, end + text.startswith(". ", end)
    return 0, False, at


def _scale_before(text: str, at: int, conventions: Conventions) -> int:
    """Return the power of ten of a scale word in front of a number.

    Swahili and Sinhala put the word first, as in "elfu 2.5".
    """
    if not any(map(_leading_scales, conventions.own)):
        return 0
    word = word_key(next(reversed(text[max(0, at - 24) : at].split()), ""))
    return max(conventions.look_up(_leading_scales, word, widely=False), default=0)


@cache
def _leading_scales(locale: Locale) -> dict[str, int]:
    return _scales(locale, leading=True)


@lru_cache(maxsize=4096)
def _scale_named(word: str, conventions: Conventions) -> tuple[int, bool] | None:
    for form in (word, word.removesuffix("s")):
        if powers := conventions.look_up(_scales, form, widely=False):
            return powers.pop(), True
        if form in _PRESS_SCALES:
            return _PRESS_SCALES[form], True
    widely = not conventions.language or word[:1] > "\u036f" or bool(_LIKE_A_SCALE.match(word))
    if len(word) > 2 and len(powers := conventions.look_up(_scales, word, widely=widely)) == 1:
        return powers.pop(), len(word) > 3 or not word.isascii()
    return None


@cache
def _scales(locale: Locale, *, leading: bool = False) -> dict[str, int]:
    scales = {}
    for width in ("short", "long"):
        for formats in locale.compact_decimal_formats.get(width, {}).values():
            for magnitude, form in formats.items():
                pattern = form.pattern.partition(";")[0]  # the rest is for negative numbers
                word = word_key(re.sub("[0']", "", pattern))
                is_named = "0" in pattern and len(word) > (2 if width == "short" else 0)
                if is_named and pattern.endswith("0") == leading:
                    scales[word] = len(magnitude) - pattern.count("0")
    return scales


def _meant(
    readings: list[Decimal], written: str, currency: CurrencyMark | None, conventions: Conventions
) -> Decimal | None:
    """Choose the reading that the page means.

    Only a lone mark before three digits can be read in two ways.
    """
    if len(set(readings)) != 2 or not (mark := _LONE_MARK.fullmatch(plain(written))):
        return next(iter(readings), None)  # of a list, or of a score out of so many, the first
    return min(readings) if "٫" in written or _is_decimal(mark, currency, conventions) else max(readings)


def _is_settled(value: Decimal, readings: list[Decimal], written: str, conventions: Conventions) -> bool:
    """Return whether the page's language and country all read a number such as 1.234 as `value`."""
    declared = conventions.declared
    if len(set(readings)) != 2 or not declared or not (mark := _LONE_MARK.fullmatch(written)):
        return False
    locales = (*conventions.local, Locale(declared.language))
    return all((get_decimal_symbol(locale) == mark[1]) == (value == min(readings)) for locale in locales)


def _may_be_fraction(
    value: Decimal | None,
    readings: list[Decimal],
    found: re.Match[str],
    currency: CurrencyMark,
    conventions: Conventions,
) -> bool:
    """Return whether a sum such as $2.500 was read as thousands, though the page does not settle that."""
    if len(set(readings)) != 2 or value != max(readings) or not (mark := _LONE_MARK.fullmatch(found[0])):
        return False
    if {get_currency_precision(code) for code in currency.codes} == {0}:
        return False
    is_measured = bool(_BY_MEASURE.search(found.string, max(found.start() - 40, 0), found.end() + 40))
    if not conventions.local:
        return mark[1] == "." or (is_measured and currency.start > found.start())
    return is_measured and any(get_decimal_symbol(locale) == mark[1] for locale in conventions.local)


def _is_decimal(written: re.Match[str], currency: CurrencyMark | None, conventions: Conventions) -> bool:
    mark, declared = written[1], conventions.declared
    if not currency:
        # A country may prescribe a comma that writers of its language do not use, as South Africa does.
        in_use = [declared or conventions.own[-1]]
        if declared and mark == ",":
            in_use.append(Locale(declared.language))
        return all(get_decimal_symbol(locale) == mark for locale in in_use)
    home = home_currencies(conventions)
    precisions = {get_currency_precision(code) for code in currency.codes or home}
    locales = [*conventions.local, *([Locale(declared.language)] if declared else [])]
    if precisions == {3}:
        return mark == "." or all(get_decimal_symbol(locale) == mark for locale in conventions.own[:1])
    # Few prices have three decimals, so all that the page says of itself must agree on it.
    # A language may be only a template's, over prices in pesos. But those are round, and $2.899 is not.
    is_placed = bool(conventions.country or (declared and not written[0].endswith("0")))
    is_home = bool(currency.codes & home) or (not currency.codes and is_placed)
    return is_home and 0 not in precisions and all(get_decimal_symbol(locale) == mark for locale in locales)


def _digits(written: str) -> Iterator[Decimal]:
    digits = (
        written.lower() if written.isascii() else re.sub(r"\d", lambda d: str(int(d[0])), written.lower())
    )
    if re.fullmatch(r"\d+(?:,\d+)+,\d\d?", digits):  # a list, since no grouping ends so
        yield from map(Decimal, digits.split(","))
    for form, group in _FORMS:
        if parts := form.fullmatch("0" + digits if digits.startswith(".") else digits):
            whole = re.sub(f"[{group}]", "", parts[1])
            yield Decimal(f"{whole}.{parts[2] or 0}{parts[3] or ''}")
            if digits.isdecimal():
                return


def _english(written: str) -> Iterator[Decimal]:
    words = [
        word for word in re.split("[ -]", word_key(written.replace(" ", "-"))) if word not in ("a", "and")
    ]
    total = group = 0
    for word in words:
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _ENGLISH_SCALES:
            total, group = total + (group or 1) * _ENGLISH_SCALES[word], 0
        else:
            group += _ENGLISH[word]
    if len(words) < _MOST_DIGITS:
        yield Decimal(total + group)


def _han(written: str) -> Iterator[Decimal]:
    whole, _, decimals = re.sub("[ ,]", "", written).partition("点")
    total = section = digits = 0
    for character in whole:
        unit = 10 ** _HAN_UNITS.get(character, 0)
        if unit == 1:
            digits = digits * 10 + (int(character) if character.isdecimal() else _HAN_DIGITS[character])
        elif unit < 10**4:
            section, digits = section + (digits or 1) * unit, 0
        else:
            total = (total + section + digits) * unit if total < unit else total + (section + digits) * unit
            section = digits = 0
    if whole[-2:-1] in _HAN_UNITS and whole[-1] in _HAN_DIGITS:  # 一万五 is short for 一万五千
        digits *= 10 ** (_HAN_UNITS[whole[-2]] - 1)
    yield Decimal(f"{total + section + digits}.{''.join(str(_HAN_DIGITS[c]) for c in decimals)}")


def _with_cents(written: str) -> Iterator[Decimal]:
    cents = "".join(str(unicodedata.digit(digit)) for digit in written[-2:])
    yield Decimal(re.sub(r"\D", "", written[:-2]) + "." + cents)


def _fraction(written: str) -> Iterator[Decimal]:
    """Read a fraction.

    Only halves, thirds, quarters and so on: 4/5 and 8/10 are scores, and are read as two numbers.
    """
    spelt = written if "/" in written else f"{written[:-1]} {unicodedata.normalize('NFKD', written[-1])}"
    *whole, above, below = map(int, re.findall(r"\d+", spelt))
    if above < below and gcd(above, below) == 1:
        yield sum(whole) + Decimal(above) / below
    else:  # such as the score 3/2, or the sizes 6/8
        yield from map(Decimal, (*whole, above, below))


_READERS = {
    "han": _han,
    "hanzi": _han,
    "english": _english,
    "cents": _with_cents,
    "fraction": _fraction,
    "digits": _digits,
}
