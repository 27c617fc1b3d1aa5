"""The names in a byline, without its "by", job titles, places and dates."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from babel import Locale
from babel.lists import format_list

from collector.page.locales.conventions import Conventions, word_key
from collector.page.locales.dates import dates_in

_MADE = (
    r"written|posted|published|reported|reporting|story|words|text|article|geschrieben|verfasst|veröffentlicht"
    r"|erstellt|gepostet|eingestellt|(?:ein |blog[ -]?)?(?:beitrag|artikel|kommentar|gastbeitrag)|écrit"
    r"|publié|escrito|publicado|scritto|geschreven|skrevet|skrivet|ditulis"
)
_BY = "by|von|par|por|door|przez|oleh|بقلم"
_WEAK_BY = "di|av|af"  # these open many a line that is no byline
_LABEL = (
    r"authors?|autor(?:in|en|a|es|zy|ka)?|auteure?|autore|te(?:x|ks)to?(?: (?:und|and|&) (?:f|ph)otos?)?"
    r"|autor[/*:]in|verfasser(?:in)?|yazar|penulis|szerző|автор|текст"
)
_REPORTER = r"[記记]者|作者|撰文|撰稿|著者|筆者|執筆"
_CREDIT = rf"(?P<plainly>(?:{_MADE}) (?:{_BY}|{_WEAK_BY})\b:?|(?:{_LABEL}) ?(?:[:：|]|$))|(?:{_BY})\b(?!-):?"
_OPENS = re.compile(rf"\W*(?:{_CREDIT}|(?:author|autor(?:in)?|{_WEAK_BY})\b) *", re.I)
BYLINE = re.compile(rf"(?:^\W*|[\d|•·–—,] ?|[/-] |(?:uhr|[ap]m) )(?:{_CREDIT}) *", re.I | re.M)
# Chinese and Japanese put the role before a name of two to four characters, and Korean after it.
_HAN_NAME = r"(?:(?!報導|报道|攝影|摄影|編輯|编辑|[來来]源)[一-鿿]){2,4}"
_UNSPACED_BYLINE = (
    rf"(?:(?:^|[\s（(【〔／/|｜])(?:\w{{0,6}}(?:{_REPORTER})|文(?= ?[／/：:｜|]))[ ／/：:｜|]{{0,4}}){{1,3}}"
    rf"(?P<han>{_HAN_NAME}(?:[、 ]{_HAN_NAME}(?![一-鿿／/：:]))*)(?=$|\W|報導|报道)"
    r"|(?<![가-힣])(?P<hangul>[가-힣]{2,4}(?:[·,] ?[가-힣]{2,4})*) (?:[가-힣]{0,3}기자|특파원)(?![가-힣])"
)
_ENDS = re.compile(
    r"\n| ?[|•·/／｜(\[@»]| [—–-] ?|,? (?:on|am|at|in|le|el|for|für|vom|from|posted|published|updated"
    r"|veröffentlicht|aktualisiert|last|follow|illustration\w*|(?:f|ph)otos?)\b(?![-'])|,? \d",
    re.I,
)
_ROLE = re.compile(
    r"\b(?:editor|reporter|correspondent|writer|contributor|columnist|staff|senior|redakteur\w*"
    r"|korrespondent\w*|phd|director|founder|ceo)\b",
    re.I,
)
_ROLES_AFTER = re.compile(rf"(?: {_ROLE.pattern}){{2,3}}$", re.I)
_NOT_A_NAME = re.compile(
    r"https?:|www\.|[@{}<>=?!:¶]|^\W*$|^\d+$|^(?:admin\w*|authors?|autor\w*|by|von|unknown|publisher|null"
    r"|none|user|super user)$|\b(?:about|über|posts?|articles?|beiträge|artikel|comments?|kommentare?|share"
    r"|teilen|more|mehr|profile?|the author)\b| (?:by|von)$",
    re.I,
)
_PARTICLES = frozenset(
    {"von", "van", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al", "zu", "of", "dos", "do"}
)


def names_in(
    byline: str, conventions: Conventions, *, cased: bool = False, inverted: bool = False
) -> list[str]:
    """Return the names at the start of a byline. With `cased`, only what is capitalised like one counts."""
    if "://" in byline or byline.startswith(("www.", "/")):
        return []
    if unspaced := unspaced_names(byline):
        return unspaced
    if opening := _OPENS.match(byline) or BYLINE.search(byline):
        byline = byline[opening.end() :]
    byline = byline[: next((day.start for day in dates_in(byline, conventions, widely=False)), len(byline))]
    byline = _ENDS.split(byline.lstrip())[0].strip(" ,;:-–")
    names: list[str] = []
    may_be_joined = re.search(r" [^\W\dA-Z]{1,4} ", byline)  # or the locale need not be loaded
    between = joins(conventions if may_be_joined else Conventions())
    for name in [byline] if inverted else between.split(byline):
        name = _ROLES_AFTER.sub("", name)
        parts = name.split()
        if cased and len(parts) > 2 and _is_weekday(parts[-1], conventions):
            name = " ".join(parts := parts[:-1])
        lower = [part for part in parts if part[0].islower() and part not in _PARTICLES]
        if (
            _NOT_A_NAME.search(name)
            or len(parts) > 5
            or len(name) > 60
            or (lower and (cased or len(parts) > 3))
        ):
            break
        is_place = len(parts) == 1 and not lower and bool(names) and " " in names[0]
        is_role = _ROLE.search(name) and (names or (len(parts) > 1 and not _ROLE.sub("", name).strip()))
        if is_role or is_place or (cased and _is_weekday(name, conventions)):
            break
        names.append(name.rstrip(".") if len(parts[-1]) > 3 else name)
    return names


def unspaced_names(byline: str) -> list[str]:
    """Return the names in a Chinese, Japanese or Korean byline.

    Its pattern is slow to compile, so it is used only on text in those scripts.
    """
    found = re.search(_UNSPACED_BYLINE, byline) if max(byline, default="") >= "一" else None
    return re.split("[、·, ]+", found["han"] or found["hangul"]) if found else []


@cache
def _and(locale: Locale) -> str:
    return format_list(["1", "2"], locale=locale).strip("12 ")


@lru_cache(maxsize=64)
def joins(conventions: Conventions) -> re.Pattern[str]:
    """Return a pattern for what stands between two names, such as a comma or "and"."""
    declared = [_and(conventions.declared)] if conventions.declared and not conventions.speaks("en") else []
    words = "|".join(map(re.escape, filter(str.isalpha, ["and", "und", "et", "y", *declared])))
    return re.compile(rf"(?: ?[,;&]| (?:{words}))+ |、", re.I)


def _is_weekday(word: str, conventions: Conventions) -> bool:
    return bool(conventions.look_up(_weekdays, word_key(word), widely=False))


@cache
def _weekdays(locale: Locale) -> dict[str, int]:
    return {word_key(name): day for day, name in locale.days["format"]["wide"].items()}
