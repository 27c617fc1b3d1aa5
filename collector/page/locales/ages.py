"""Find ages, such as "3 hours ago", in any widely used language."""

from __future__ import annotations

import re
from functools import cache

from babel.localedata import get_locale_data

from collector.page.locales.conventions import locales_writing

_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
# What sites write beside the forms that Babel has.
_ENGLISH = (
    r"(?:(?:about|over|almost|less than) )?(?:an?|one|a few|\d+) ?"
    r"(?:s|m|h|d|w|y|(?:sec|second|moment|min|minute|hr|hour|day|week|month|year)s?) ago|just now|moments ago"
)


def without_ages(text: str) -> str:
    """Put one mark in the place of each age, so that a text does not change as time passes."""
    return _ages().sub("\N{HOURGLASS}", text)


@cache
def _ages() -> re.Pattern[str]:
    forms: set[str] = set()
    for locale in locales_writing("0"):
        fields = get_locale_data(str(locale))["date_fields"]
        forms.update(name for away, name in fields["day"].get("relative", {}).items() if int(away) <= 0)
        for name in (f"{unit}{width}" for unit in _UNITS for width in ("", "-short")):
            forms.update(fields.get(name, {}).get("past", {}).values())
    # A form such as "-3 h" is also a plain quantity.
    worded = sorted((form for form in forms if form[0] not in "-−"), key=len, reverse=True)
    patterns = (re.escape(form).replace(r"\{0\}", r"\d{1,3}").replace(r"\ ", r"\s?") for form in worded)
    return re.compile(rf"(?<![\da-zа-я])(?:{_ENGLISH}|{'|'.join(patterns)})(?![a-zа-я])", re.I)
