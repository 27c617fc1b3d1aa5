"""Find a web page's link to its next page, or the signs that it goes on without one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, takewhile
from operator import is_not
from typing import Any, Literal, cast

from lxml import etree

from collector.urls import split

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
_MOST_WRAPPERS = 3  # between a page's number and its row
_NUMBER = re.compile(r"\W*(?:page )?([0-9]{1,6})\W*", re.IGNORECASE)
_TEXTS = cast(
    Callable[[etree._Element], list[Any]], etree.XPath(".//text()[not(parent::script or parent::style)]")
)
_CALENDAR = etree.XPath(
    "ancestor-or-self::*[contains(@class, 'calendar') or contains(@id, 'calendar')][not(self::body)]"
)
_NO_ADDRESS = re.compile(r"\s*(?:$|#(?![/!].)|javascript:)", re.IGNORECASE)
_CURRENT = re.compile(r"(?<![a-z])(?:current|active|selected)", re.IGNORECASE)
_OFF = re.compile(r"disabled|inactive|(?<!\S)(?:hidden|hide|d-none)(?!\S)|display: ?none", re.IGNORECASE)
_PAGER = re.compile(r"pag(?:inat|ing|er|e-?(?:nav|numbers|links))", re.IGNORECASE)
_SLIDES = re.compile(r"carousel|slide|swiper|slick|gallery", re.IGNORECASE)
_SAYS_LOAD = re.compile(
    r"load (?:more|older)(?: (?!comments|replies|reviews)\w+)?|mehr laden|charger plus|cargar más"
)
# "Page 1 of 5", or "Showing 1-20 of 95"
_PLACE = re.compile(
    r"(?:^\W*(?:showing |displaying )?page|(?:showing|displaying|results|items)\D{0,12}\d[\d,]* ?(?:[-–]|to))"
    r" ?(\d[\d,]{0,9}) of (\d[\d,]{0,9})",
    re.IGNORECASE,
)


def next_links(root: etree._Element, url: str) -> Iterator[str]:
    """Yield the targets of the links to a next page, as written.

    A word that leads to many places is a teaser's "read on" instead.
    """
    by_label: dict[str, dict[str, None]] = defaultdict(dict)
    for element in root.iter("a", "link"):
        target, relations = element.get("href"), element.get("rel", "").lower().replace(",", " ").split()
        if (
            not target
            or not _has_address(element)
            or "nofollow" in relations
            or {"prev", "previous"} & {*relations}
        ):
            continue
        labels = _labels(element)
        if "next" in relations and not any(map(_SAYS_ANOTHER.match, labels)):
            yield target
        elif element.tag == "a" and (label := next(filter(_SAYS_NEXT.fullmatch, labels), None)):
            by_label[label][target] = None
    for targets in by_label.values():
        yield from targets if len(targets) <= _MOST_LISTS else ()
    for control, _ in _by_number(root, url):
        if _has_address(control) and "nofollow" not in control.get("rel", "").lower():
            yield control.get("href", "")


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
    labels = filter(
        None, (text.strip(), link.get("aria-label"), link.get("title"), link.get("value"), *pictures)
    )
    return [" ".join(_WORD.findall(_ASIDE.sub("", label[:_LONGEST_LABEL].lower()))) for label in labels]


def _by_number(root: etree._Element, url: str) -> Iterator[tuple[etree._Element, bool]]:
    """Yield the control for the next page in each row of page numbers, and whether that row is named a pager.

    The numbers shown count pages, whatever their addresses count.
    """
    rows: dict[etree._Element, None] = {}
    for control in root.iter("a", "button"):
        if _NUMBER.fullmatch(_text(control)):
            rows |= dict.fromkeys(islice(control.iterancestors(), _MOST_WRAPPERS))
    for row in rows:
        if len(row) > _LONGEST_LABEL or len(_text(row)) > _LONGEST_LABEL or _CALENDAR(row):
            continue
        controls, current = {}, set()
        for text in _TEXTS(row):
            if number := _NUMBER.fullmatch(text):
                holder = text.getparent().getparent() if text.is_tail else text.getparent()
                around = list(takewhile(partial(is_not, row), (holder, *holder.iterancestors())))
                link = next((each for each in around if each.tag in ("a", "button")), None)
                if link is None or any(map(_is_current, around)):
                    current.add(int(number[1]))
                else:
                    controls[int(number[1])] = link
        is_named = _is_in_pager(row)
        if len(current) == 1 and min(current) + 1 in controls and (is_named or 1 in {*current, *controls}):
            control = controls[min(current) + 1]
            # A thread may show where it stands among its forum's pages, whose addresses have other words.
            path = re.split("[?#]", control.get("href", ""))[0] if _has_address(control) else ""
            if min(current) == 1 or {*_WORD.findall(path.rstrip("/").rpartition("/")[2])} <= {
                *_WORD.findall(url)
            }:
                yield control, is_named


def obstacle(root: etree._Element, url: str) -> Literal["no-address", "script", "nofollow"] | None:
    """Return what keeps us from the rest of a list that has no link to follow, or None if it ends here."""
    controls = [control for control, is_named in _by_number(root, url) if is_named or _has_address(control)]
    for control in root.iter("a", "button", "input"):
        labels = _labels(control)
        if any(map(_SAYS_LOAD.fullmatch, labels)) or (
            any(map(_SAYS_NEXT.fullmatch, labels)) and _is_in_pager(control)
        ):
            controls.append(control)
    for control in controls:
        if _has_address(control):
            if "nofollow" in control.get("rel", "").lower():
                return "nofollow"
        elif not any(map(_is_off, (control, *control.iterancestors()))):
            return "script"
    for text in _TEXTS(root):
        if len(text) < _LONGEST_LABEL and (place := _PLACE.search(text)):
            reached, whole = (int(each.replace(",", "")) for each in place.groups())
            if reached < whole and not _SLIDES.search(_names_around(text.getparent())):
                return "no-address"
    return None


def _text(element: etree._Element) -> str:
    return " ".join("".join(islice(map(str, element.itertext()), _LONGEST_LABEL)).split())


def _has_address(control: etree._Element) -> bool:
    return not _NO_ADDRESS.match(control.get("href", ""))


def _is_current(element: etree._Element) -> bool:
    return element.get("aria-current", "false") != "false" or bool(_CURRENT.search(element.get("class", "")))


def _is_off(element: etree._Element) -> bool:
    """Return whether an element is marked as disabled or hidden, as a last page's "next" is."""
    is_marked = {"disabled", "hidden"} & {*element.attrib} or element.get("aria-disabled") == "true"
    return bool(is_marked or _OFF.search(f"{element.get('class', '')} {element.get('style', '')}"))


def _is_in_pager(element: etree._Element) -> bool:
    names = _names_around(element)
    return bool(_PAGER.search(names)) and not _SLIDES.search(names)


def _names_around(element: etree._Element) -> str:
    around = (element, *islice(element.iterancestors(), _MOST_WRAPPERS))
    return " ".join(each.get(name, "") for each in around for name in ("class", "id", "aria-label"))
