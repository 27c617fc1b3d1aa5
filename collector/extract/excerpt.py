"""Picks the lines of a page that a schema could need. A model is shown these, and pays for no others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from collector.extract.addresses import IMAGE, LINK, WEB_ADDRESS, address_kind, field_words
from collector.extract.fields import Field, Rule
from collector.extract.parts import PromptLine
from collector.page.blocks import Block, Mark, Metadatum, Page
from collector.privacy.urls import shown_url

_IN_MENUS = re.compile(
    r"\b(?:menu|nav|footer|header|sidebar|link|categor|kategor|section|topic|tag|breadcrumb|social|contact)"
)
_IN_REVIEWS = re.compile(r"\b(?:review|comment|rating|opinion|testimon|feedback)")
_REVIEW_KEY = re.compile(r"\.(?:reviews?|comments?)\.", re.IGNORECASE)
_PLUMBING_KEY = re.compile(
    r"robots$|bot$|msvalidate|token$|^(?:generator|shopify-|twitter:card)|potentialAction|(?:itemListElement|Instructions)\.position$"
    r"|(?:image|logo|video|thumbnail|player)\w*[:.](?:\w+\.)?(?:width|height|type)",
    re.IGNORECASE,
)
_PICTURE_KEY = re.compile(r"image|thumbnail|logo|photo", re.IGNORECASE)
_TELLING_ADDRESSES = ("og:url", "og:image")  # an article number or a date is sometimes nowhere else
_TELLING_LENGTH = 30  # a shorter text needs its key to say what it is
_SHORTEST_MENU = 5  # links in a row
_NEAR = 8  # blocks on each side of the content, where breadcrumbs, bylines and tags stand
_LEAST_CONTENT = 500  # characters; with fewer, the content was probably mistaken for furniture


@dataclass(frozen=True)
class Needs:
    """What a schema's fields could want of a page, beyond the text of its content."""

    addresses: frozenset[str]  # LINK, IMAGE
    menus: bool
    reviews: bool
    sponsored: bool
    copied: tuple[Field, ...]

    @classmethod
    def of(cls, record: Field, rule: Rule) -> Needs:
        fields = record.descendants
        words = " ".join(part for field in fields if not field.copied for part in field_words(field))
        addresses = frozenset(filter(None, map(address_kind, fields)))
        items = [field.item for field in fields if field.kind == "array"]
        return cls(
            addresses,
            menus=bool(rule.many or items or LINK in addresses or _IN_MENUS.search(words)),
            reviews=bool(rule.many or any(item.children for item in items) or _IN_REVIEWS.search(words)),
            sponsored=rule.sponsored != "omit",
            copied=tuple(field for field in fields if field.copied),
        )

    def is_main(self, block: Block) -> bool:
        return block.content if any(field.is_markdown for field in self.copied) else block.main


def excerpt(page: Page, needs: Needs) -> list[PromptLine]:
    """Return the lines to show a model. Hidden text and blocks that address agents are never among them."""
    left_out = set() if needs.menus else _menus(page, peripheral_blocks(page))
    blocks = [
        block
        for block in page.blocks
        if block.number not in left_out and not block.addresses_agents
        if needs.sponsored or not block.sponsored
    ]
    lines = [PromptLine("meta", f"url: {shown_url(page.url)}")] if LINK in needs.addresses else []
    lines += [PromptLine("meta", f"{datum.key}: {datum.text}") for datum in _metadata(page, blocks, needs)]
    for block in blocks:
        label = _label(block, needs)
        lines.append(
            PromptLine(label, block.text, block, needs_label=bool(needs.copied) or not label.isdecimal())
        )
        lines += dict.fromkeys(_addresses(block, needs))
    return lines


def peripheral_blocks(page: Page) -> set[int]:
    """Return the numbers of the blocks that lie well away from the page's content and headline."""
    if sum(len(block.text) for block in page.blocks if block.content) < _LEAST_CONTENT:
        return set()
    far = set(range(len(page.blocks)))
    for block in page.blocks:
        if block.content or block.level == 1:
            far.difference_update(range(block.number - _NEAR, block.number + _NEAR + 1))
    return far


def _menus(page: Page, far: set[int]) -> set[int]:
    runs = (list(run) for is_link, run in groupby(page.blocks, _is_only_links) if is_link)
    return far & {block.number for run in runs if len(run) >= _SHORTEST_MENU for block in run}


def _is_only_links(block: Block) -> bool:
    linked = sum(m.end - m.start for m in block.marks if m.kind == "link" and WEB_ADDRESS.match(m.address))
    return linked > 0.8 * len(block.text) and "©" not in block.text


def _metadata(page: Page, blocks: list[Block], needs: Needs) -> list[Metadatum]:
    """Return the wanted metadata that says something which the visible text does not.

    A key's values are kept or dropped together, since part of a list would pass for all of it.
    """
    by_key: dict[str, list[str]] = defaultdict(list)
    for datum in page.metadata:
        if _is_wanted(datum, needs):
            by_key[datum.key].append(" ".join(datum.text.split()))
    visible = " ".join(word for block in blocks for word in block.text.split())
    long_texts: set[str] = set()
    facts: set[tuple[str, str]] = set()
    kept = set()
    for key, texts in sorted(by_key.items(), key=lambda each: not each[0].startswith("json-ld")):
        meaning = (
            re.split("[.:]", key.casefold())[-1] if key.startswith(("og:", "twitter:")) else key.casefold()
        )
        is_telling = sum(map(len, texts)) >= _TELLING_LENGTH and key != "title"
        if not all(
            (meaning, text) in facts or (is_telling and (text in long_texts or text in visible))
            for text in texts
        ):
            kept.add(key)
            facts.update((meaning, text) for text in texts)
            long_texts.update(text for text in texts if len(text) >= _TELLING_LENGTH)
    return [datum for datum in page.metadata if datum.key in kept and _is_wanted(datum, needs)]


def _is_wanted(datum: Metadatum, needs: Needs) -> bool:
    if _PLUMBING_KEY.search(datum.key) or (_REVIEW_KEY.search(datum.key) and not needs.reviews):
        return False
    if (
        not WEB_ADDRESS.fullmatch(datum.text)
        or "schema.org/" in datum.text
        or datum.key in _TELLING_ADDRESSES
    ):
        return True
    return (IMAGE if _PICTURE_KEY.search(datum.key) else LINK) in needs.addresses


def _label(block: Block, needs: Needs) -> str:
    marks = {
        "heading": block.kind == "heading",
        "main": needs.copied and needs.is_main(block),
        "struck": any(mark.kind == "struck" for mark in block.marks),
        "sponsored": block.sponsored,
        f"page {block.pdf_page}": block.pdf_page,
    }
    return " ".join([str(block.number), *(mark for mark, holds in marks.items() if holds)])


def _addresses(block: Block, needs: Needs) -> Iterator[PromptLine]:
    """Yield a line for each of a block's links and images.

    They have lines of their own, so that the block's text can still be quoted as the page has it.
    """
    for mark in block.marks:
        kind = LINK if mark.kind == "link" else IMAGE
        if kind in needs.addresses and WEB_ADDRESS.match(mark.address):
            words = _words(block, mark)
            yield PromptLine(
                f"{block.number} {kind}", f"{words}: {mark.address}" if words else mark.address, block
            )


def _words(block: Block, mark: Mark) -> str:
    """Return the words that tell this address from the block's others."""
    words = mark.description or (block.cells[mark.cell] if block.cells else block.text)[mark.start : mark.end]
    return "" if words == block.text else words[:80]
