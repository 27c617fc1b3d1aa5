"""Find a page's link to its next page."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from lxml import etree

from collector.urls import split
from collector.values import Json

_LONGEST_LABEL = 200
_MOST_LISTS = 2  # on one page
_WORD = re.compile(r"[^\W\d_]+")
_ASIDE = re.compile(r"(?<=\w) \(.*")  # "Next page (Harbour)"
_SAYS_NEXT = re.compile(
    r"(?:go to )?(?:the )?next(?: page| results)?|older(?: posts| entries| articles| stories| comments)?"
    r"|(?:load|show) more|more results"
    r"|weiter|(?:zur )?nächsten?(?: seite)?|ältere (?:beiträge|einträge|artikel)"
    r"|(?:page )?suivante?|articles plus anciens"
    r"|(?:página )?(?:siguiente|seguinte)|entradas (?:antiguas|anteriores)"
    r"|próxim[ao](?: página)?|(?:pagina )?successiv[ao]|avanti|volgende(?: pagina)?|oudere berichten"
    r"|nästa(?: sida)?|n[eæ]ste(?: side)?|seuraava(?: sivu)?|następna(?: strona)?|další(?: stránka)?"
    r"|következő(?: oldal)?|sonraki(?: sayfa)?|(?:halaman )?(?:berikutnya|selanjutnya)|trang (?:sau|tiếp)"
    r"|следующая(?: страница)?|далее|дальше|впер[её]д|наступна(?: сторінка)?|далі|επόμενη(?: σελίδα)?"
    r"|下一?[页頁]|次へ|次のページへ?|다음(?: 페이지)?|التالي|الصفحة التالية|הבא"
)
# Blogs and calendars mark these `rel=next` too, but they start something else.
_SAYS_ANOTHER = re.compile(r"next (?:post|article|story|entry|day|week|month|year)(?!s\b)")
_DATED_POST = re.compile(r"/\d{4}/\d\d/(?:\d\d/)?(?!page\b)[^\W\d]")
_POST_MARKS = etree.XPath(
    "/html/head/meta[@property='article:published_time'] | /html/body[contains(@class, 'single-post')]"
)
_ENDING = re.compile(r"(?:[-/_](?:page-?)?\d{1,2})?(?:\.\w{3,4}|/)?$")
_JSON_PLACES = (("next",), ("next_url",), ("links", "next"), ("_links", "next", "href"), ("paging", "next"))


def next_links(root: etree._Element) -> Iterator[str]:
    """Yield the targets of the links to a next page, as written.

    A word that leads to many places is a teaser's "read on" instead.
    """
    by_label: dict[str, dict[str, None]] = defaultdict(dict)
    for element in root.iter("a", "link"):
        target, relations = element.get("href"), element.get("rel", "").lower().replace(",", " ").split()
        if not target or "nofollow" in relations or {"prev", "previous"} & {*relations}:
            continue
        labels = _labels(element)
        if "next" in relations and not any(map(_SAYS_ANOTHER.match, labels)):
            yield target
        elif element.tag == "a" and (label := next(filter(_SAYS_NEXT.fullmatch, labels), None)):
            by_label[label][target] = None
    for targets in by_label.values():
        yield from targets if len(targets) <= _MOST_LISTS else ()


def is_sequel(root: etree._Element, page: str, link: str) -> bool:
    """Return whether a "next" link continues this page, and does not lead to another post.

    A blog's post names the next post as it would its own second page, whose address extends its own.
    """
    if link.endswith(("/next", "/next/")):  # a section of that name
        return False
    path = split(page).target.partition("?")[0]
    is_post = _DATED_POST.search(path) or _POST_MARKS(root)
    return not is_post or split(link).target.startswith(_ENDING.sub("", path))


def _labels(link: etree._Element) -> list[str]:
    """Return what a link is called, without arrows and numbers."""
    text = " ".join(map(str, link.itertext()))
    pictures = (picture.get("alt") for picture in link.iterfind("img"))
    labels = filter(None, (text.strip(), link.get("aria-label"), link.get("title"), *pictures))
    return [" ".join(_WORD.findall(_ASIDE.sub("", label[:_LONGEST_LABEL].lower()))) for label in labels]


def next_in_json(data: bytes) -> Iterator[str]:
    """Yield the address that a JSON answer gives for its next page. A bare cursor is none."""
    try:
        answer: Json = json.loads(data)
    except (ValueError, RecursionError):
        return
    for place in _JSON_PLACES:
        value = answer
        for key in place:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str) and value.startswith(("http://", "https://", "/", "?")):
            yield value
