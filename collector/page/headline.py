"""Find the page's headline: the block that its markup's titles repeat, or else its first heading."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from lxml import etree
from lxml.html import HtmlElement

from collector.page.blocks import Metadatum
from collector.page.layout import Run

TITLE_KEYS = (
    r"citation_title",
    r"json-ld\.\w+\.headline",
    r"og:title",
    r"twitter:title|dc\.title",
    r"title|pdf\.title",
)
_TITLE_KEY = re.compile("|".join([*TITLE_KEYS, r"json-ld\.Product\.name"]), re.I)
SEPARATOR = re.compile(r" (?:[|»«›·•/~–—-]|::) |[|｜]")
_BRACKETED_END = re.compile(r"(?<=\S) \[[^\[\]]{1,60}\]$")  # as wikis write it
_WORD = re.compile(r"[^\W\u3040-\u30ff\u4e00-\u9fff]+|[\u3040-\u30ff\u4e00-\u9fff]")
_IN_CONTENT = etree.XPath("ancestor::*[self::main or self::article or @role='main']")
_LONGEST = 300


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _names_site(text: str, sites: Sequence[str], url: str) -> bool:
    squeezed = "".join(_words(text))
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    known = [*sites, host, host.rpartition(".")[0], *host.split(".")[:-1]]
    return any(squeezed == "".join(_words(name)) for name in known)


def without_site(title: str, sites: Sequence[str], url: str) -> str:
    """Return a title without the site's name, which is what a short last part usually is."""
    cuts = list(SEPARATOR.finditer(title))
    if not cuts:
        return title if sites else _BRACKETED_END.sub("", title)
    if _names_site(title[: cuts[0].start()], sites, url):
        return title[cuts[0].end() :].strip() or title
    for cut in cuts:
        head, tail = title[: cut.start()].strip(), title[cut.end() :]
        last = cut is cuts[-1] and not sites and len(tail) < len(head) and len(tail.split()) <= 4
        if head and (_names_site(tail, sites, url) or last or ("|" in cut[0] and len(head) > len(tail) / 2)):
            return head
    return title


def _masthead(runs: Sequence[Run], titles: Sequence[str]) -> int | None:
    """Return the number of the heading that is the site's name, if there is one.

    A first heading that is one part of the title is the site's name, if it is a link or another is too.
    """
    parts = [_words(part) for title in titles for part in SEPARATOR.split(title) if part != title]
    headings = [number for number, run in enumerate(runs) if 0 < run.level < 3]
    named = [number for number in headings if _words(runs[number].text) in parts]
    if not named or _IN_CONTENT(runs[named[0]].element):
        return None
    first, others = runs[named[0]], [runs[number] for number in headings if number > named[0]]
    has_rival = len(named) > 1 and runs[named[1]].text != first.text
    if has_rival and any(len(run.text) > 80 and run.linked < 0.5 for run in runs[named[0] : named[1]]):
        return None
    is_logo = first.linked and _words(first.text) == parts[-1] and any(run.level == 1 for run in others)
    return named[0] if has_rival or is_logo else None


def _is_logo(run: Run, stated: Sequence[str]) -> bool:
    """Return whether a block is a link in the site's header, with whose words the title ends."""
    if (
        run.linked < 0.9
        or next(run.element.iterancestors("header"), None) is None
        or _IN_CONTENT(run.element)
    ):
        return False
    own = _words(run.text)
    return any(len(title) > len(own) and title[-len(own) :] == own for title in map(_words, stated))


def find_headline(runs: Sequence[Run], metadata: Sequence[Metadatum], url: str) -> int | None:
    """Return the number of the block that is the headline, or None if there is none."""
    sites = [fact.text for fact in metadata if fact.key == "og:site_name"]
    stated = [fact.text for fact in metadata if _TITLE_KEY.fullmatch(fact.key)][:8]
    titles = [set(_words(text)) for title in stated for text in (title, without_site(title, sites, url))]
    masthead = None if sites else _masthead(runs, stated)
    if masthead is not None:
        parts = (set(_words(part)) for title in stated for part in SEPARATOR.split(title))
        titles = [part for part in parts if part != set(_words(runs[masthead].text))]
    shortest = min((sum(map(len, title)) for title in titles), default=_LONGEST)
    longest = max(map(len, stated), default=0)
    in_titles = set().union(*titles)
    sectioned: set[tuple[HtmlElement, int]] = set()
    best, best_score = None, 0.0
    for number, run in enumerate(runs):
        if len(run.text) > _LONGEST or run.kind == "row" or (run.kind == "item" and run.linked > 0.9):
            continue
        is_section = False
        if run.level:
            place = (run.element.getparent(), run.level)
            is_section = place in sectioned and not runs[number - 1].level
            sectioned.add(place)
        is_titled = run.level or run.element.get("class", "").endswith("title")
        if not is_titled and not shortest / 2 <= len(run.text) <= 3 * longest:
            continue
        own = set(_words(run.text))
        least = 0 if run.level == 1 else 0.5 if is_titled else 0.8
        if not own or 2 * len(own & in_titles) < least * len(own):
            continue
        likeness = max((2 * len(own & title) / (len(own) + len(title)) for title in titles), default=0)
        ends_trail = not is_titled and run.linked and likeness < 1 and run.text.endswith(tuple(stated))
        if likeness < least or ends_trail:  # of breadcrumbs, which are no headline
            continue
        score = likeness + {0: 0, 1: 0.45, 2: 0.2}.get(run.level, 0.1) - 0.15 * run.linked
        if number == masthead or _names_site(run.text, sites, url):
            score -= 1
        if run.level and _is_logo(run, stated):
            continue
        if run.level == 1 and titles and not likeness and len(run.element.getparent().findall("h1")) > 2:
            continue  # the first of several sections
        if is_section:
            score -= 0.4
        if score > best_score:
            best, best_score = number, score
    if best is None and not stated:
        return next((number for number, run in enumerate(runs[:3]) if run.level), None)
    return best
