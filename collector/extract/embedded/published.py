"""Finds the day on which a page says that it was first published."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import islice, takewhile
from typing import NamedTuple

from collector.extract.claims import Found
from collector.extract.embedded.credits import (
    is_at_an_end,
    is_at_the_top,
    is_example,
    is_of_another,
    is_one_piece,
    paragraphs_before,
)
from collector.extract.embedded.names import BYLINE
from collector.extract.embedded.source import DIGIT, Source, found_in_markup, found_in_text
from collector.page.blocks import Metadatum
from collector.page.locales.dates import LAST_YEAR, WrittenDate, dates_in, first_date
from collector.page.metadata import PUBLISHED_KEYS, stated_dates

_DATED = (r"date|dc(?:terms)?\.date|sailthru\.date|created",)
_SAYS_PUBLISHED = re.compile(
    r"publi|posted|written|veröffentlicht|erschienen|erstellt|geschrieben|verfasst|опублик|发布|發[布佈]|公開"
    r"|(?:^|[|•·] )(?:datum|date|created)\b",
    re.I,
)
_SAYS_CHANGED = re.compile(
    r"updat|modif|edited|generated|aktualis|geändert|änderung|bearbeitet|mis à jour|actualiz|更新", re.I
)
_DATE_NAME = re.compile(r"(?<!up)(?<!vali)(?<!candi)date|datum|time|publish|posted|meta|byline", re.I)
_LONGEST_DATELINE = 200
_NEAR = 8  # blocks from the headline
_SURE = 2  # a score that beats markup which says only "date"


def find_date(source: Source) -> Found | None:
    if stated := _stated(source, PUBLISHED_KEYS):
        return stated
    visible = _shown(source) if is_one_piece(source) else ()
    score, shown = max(visible, key=lambda scored: scored[0], default=(0, None))
    return shown if score >= _SURE else _stated(source, _DATED) or shown


def _stated(source: Source, keys: tuple[str, ...]) -> Found | None:
    for fact, written in stated_dates(source.page.metadata, keys, source.conventions):
        return replace(found_in_markup(fact, str(written.day)), conversion=written.conversion)
    return None


def _shown(source: Source) -> Iterator[tuple[float, Found]]:
    """Yield each visible date that may be the page's own, scored by how strong the reasons are."""
    layout, conventions = source.layout, source.conventions
    listed = set(source.facts("time"))
    for time in layout.root.iter("time"):
        fact = Metadatum("time", time.get("datetime", "").strip())
        if fact in listed and (pieces := source.pieces(time)) and (day := first_date(fact.text, conventions)):
            number, text = pieces[0]
            before = source.blocks[number].text.partition(text)[0]
            score = _score(source, number, day, before, text, layout.names.get(time, "time"))
            if score is not None:
                yield score + 0.5, found_in_markup(fact, str(day.day))
    for number, block in source.blocks.items():
        text = block.text if len(block.text) <= _LONGEST_DATELINE else block.text[:40]
        if not DIGIT.search(text):
            continue
        for day in dates_in(text, conventions, widely=is_at_the_top(source, number, _NEAR)):
            quote = text[day.start : day.end]
            if (score := _score(source, number, day, text[: day.start], quote)) is not None:
                yield score, replace(found_in_text(number, quote, str(day.day)), conversion=day.conversion)


class _Cues(NamedTuple):
    """What the page shows of a visible date's purpose."""

    marked: bool  # by a class, or as <time>
    said: bool  # to be that of publication
    changed: bool  # said to be that of a change
    confirmed: bool  # by the page's address, or by a list of stories that gives it beside this headline


def _cues(source: Source, number: int, day: date, before: str, quote: str, tagged: str) -> _Cues:
    layout, text = source.layout, source.blocks[number].text
    element = layout.runs[number].element
    holders = [element, *(inner for inner in islice(element.iter(), 50) if quote in layout.text(inner))]
    holders += takewhile(lambda box: len(layout.numbers(box)) <= 2, element.iterancestors())
    above = source.blocks.get(number - 1)
    if not before and above and len(above.text) <= 30 and (above.text.endswith(":") or above.kind == "term"):
        before = above.text
    changed = bool(_SAYS_CHANGED.search(f"{before[-30:]} {tagged}"))
    headline = layout.runs[source.anchor].text if layout.headline is not None else ""
    is_in_url = bool(re.search(f"{day:%Y[-/]?%m[-/]?%d}", source.page.url))
    is_beside_headline = len(headline) > 20 and text.replace(quote, "").strip() == headline
    return _Cues(
        marked=bool(tagged) or any(_DATE_NAME.search(layout.names.get(holder, "")) for holder in holders),
        said=not changed and bool(_SAYS_PUBLISHED.search(f"{before[-30:]} {tagged}") or BYLINE.match(before)),
        changed=changed,
        confirmed=is_in_url or is_beside_headline,
    )


def _score(
    source: Source, number: int, written: WrittenDate, before: str, quote: str, tagged: str = ""
) -> float | None:
    """Score a date as the page's own. Return None for one in a sentence, a table or an example."""
    if not written.day or written.day.year > LAST_YEAR or is_example(source, number, quote):
        return None
    block, story = source.blocks[number], source.story
    marked, said, changed, confirmed = _cues(source, number, written.day, before, quote, tagged)
    away, end = abs(number - source.anchor), is_at_an_end(source, number)
    top = is_at_the_top(source, number, _NEAR) or (said and marked and away <= _NEAR)
    above_story = number <= story.start + 3 and number < story.stop - 1
    in_sentence = len(before.split()) > 3 and block.text.endswith((".", ":")) and not marked
    in_list = block.main and block.kind != "paragraph" and number > story.start + 1
    # A story may open with its date, as in "Hull, 3 May 2021 - ".
    # Under a summary, that holds only for a date that is no part of the first sentence.
    summaries = 0 if before or block.text[len(quote) :].lstrip(" ,")[:1].islower() else 1
    opens = top and len(before.split()) <= 3 and paragraphs_before(source, number) <= summaries
    is_line = (len(block.text) <= 100 or opens) and not (in_sentence or in_list or block.cells)
    if changed:  # in a footer, it is when the site was last built
        has_reason = (top or end) and above_story and (marked or is_line)
    else:
        has_reason = (
            (top and (marked or said or is_line))
            or (end and is_line and len(block.text) <= len(quote) + 30)
            or ((said or marked) and not in_sentence and (end or not block.main))
        )
    if not (has_reason or confirmed):
        return None
    elsewhere = is_of_another(source, source.layout.runs[number].element)
    if elsewhere and not (confirmed or top):
        return None
    weights = (
        (4, confirmed),
        (1, marked),
        (1, said),
        (-1.5, changed),
        (-3, elsewhere),
        (-3, written.day.year < 1991),  # older than the web
        (-1, block.kind == "heading"),
        (-2, len(block.text) > 60 and not (marked or said)),
    )
    nearness = 3 - away / 5 if top else 1 if end else -1 - away / 100
    score = nearness + sum(weight for weight, holds in weights if holds)
    return score if score > -1 else None
