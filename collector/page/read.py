"""Read a document's bytes into a page: numbered blocks, metadata, and what was set aside."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from collector.errors import UnreadablePage
from collector.page.agents import addresses_agents, find_addresses
from collector.page.blocks import Block, HiddenText, MainText, Page
from collector.page.empty_pages import is_consent_only, is_shell, says_not_found
from collector.page.headline import find_headline
from collector.page.layout import Layout
from collector.page.marks import code_language, find_marks, is_header
from collector.page.metadata import MetadataReader, inline_facts, page_facts
from collector.page.parse import Parsed
from collector.page.posts import find_posts
from collector.page.sponsored import find_sponsored
from collector.page.walk import lay_out
from collector.values import Document

if TYPE_CHECKING:
    from collector.page.reader.model import TextModel

# Raise the number whenever the same bytes would give other blocks.
CONVERTER = "collector-blocks/3"
# Records of 0.2.0 cite the blocks of this one, which can still be made.
LITERAL_CONVERTER = "collector-blocks/2"

Marks = Literal["all", "content", "none"]

_UNKNOWN = "\ufffd"  # what a decoder puts for bytes that it cannot read


@dataclass(frozen=True, slots=True)
class Reading:
    """A page, with the tree that selectors run on. `layout.runs` and `page.blocks` correspond."""

    page: Page
    layout: Layout
    format: str  # html, markdown, text, json or pdf
    confidence: float = 1.0  # the chance that the main text is right
    content_confidence: float = 1.0


class Outline(NamedTuple):
    """All that a page says, before its main text is told from the rest."""

    layout: Layout
    facts: MetadataReader
    sponsored: dict[int, str]
    speaking: set[int]  # the runs that address agents
    hidden: list[HiddenText]
    format: str


def read_page(document: Document, converter: str = CONVERTER) -> Page:
    """Read a document of any supported format. Raises UnreadablePage."""
    return read_document(Parsed(document), converter=converter).page


def read_outline(parsed: Parsed, converter: str = CONVERTER) -> Outline:
    """Read a page's text and metadata, without picking its main text."""
    document, format_ = parsed.document, parsed.format
    if format_ is None:
        raise UnreadablePage("unsupported-type", document.media_type or "no Content-Type was sent")
    root, is_site = parsed.root, format_ == "html"
    parsed.layout = layout = lay_out(
        parsed.attributes, parsed.html, rendered=document.rendered, literal=converter == LITERAL_CONVERTER
    )
    facts = MetadataReader()
    facts.add(page_facts(root))
    layout.headline = find_headline(layout.runs, facts.kept, document.url)
    if layout.headline is not None and (headline := layout.runs[layout.headline]).kind == "paragraph":
        headline.kind, headline.level = "heading", 1
    speaking = find_addresses(layout.runs)
    sponsored = find_sponsored(layout) if format_ != "json" else {}
    facts.add(inline_facts(layout, parsed.attributes, speaking | sponsored.keys()))
    if not layout.runs and not (is_site and (facts.kept or layout.hidden)):
        raise UnreadablePage("no-text", "the page is empty")
    hidden = [HiddenText(how, text, addresses_agents(text)) for how, text in dict.fromkeys(layout.hidden)]
    return Outline(layout, facts, sponsored, speaking, hidden, format_)


def read_document(
    parsed: Parsed, *, marks: Marks = "all", converter: str = CONVERTER, model: TextModel | None = None
) -> Reading:
    """Read a page in full, keeping its layout.

    `marks` says which blocks get links and emphasis, which are costly. Only training gives a `model`.
    """
    if converter != CONVERTER or model:
        reading = _read_afresh(parsed, converter, model)
    else:
        reading = parsed.reading = parsed.reading or _read_afresh(parsed, converter, model)
    if marks == "none":
        return reading
    page = reading.page
    wanted = {block.number for block in page.blocks if marks == "all" or block.content}
    marked = find_marks(reading.layout, page.url, wanted)
    blocks = tuple(
        replace(block, marks=tuple(marked[block.number])) if block.number in marked else block
        for block in page.blocks
    )
    return replace(reading, page=replace(page, blocks=blocks))


def _read_afresh(parsed: Parsed, converter: str, model: TextModel | None) -> Reading:
    from collector.page.main_text import find_main  # it loads numpy, which most commands can do without

    layout, facts, sponsored, speaking, hidden, format_ = read_outline(parsed, converter)
    document, root, is_site = parsed.document, parsed.root, format_ == "html"
    main = MainText.whole(len(layout.runs))
    if is_site:
        # The page's own conversation cites the blocks of today's converter.
        is_current = converter == CONVERTER
        talk = parsed.conversation if is_current else find_posts(layout, parsed.attributes, document.url)
        main = find_main(layout, facts.kept, document.url, talk, model)
    sheets = root.findall("body/section") if format_ == "pdf" else []
    pdf_pages = {number: page for page, sheet in enumerate(sheets, 1) for number in layout.numbers(sheet)}
    sheet_flags = [sheet.get("data-flags", "").split() for sheet in sheets]
    for running_head in (margin for sheet in sheets for margin in sheet.iterchildren("header", "footer")):
        main.numbers.difference_update(layout.numbers(running_head))
        main.content.difference_update(layout.numbers(running_head))
    marked = find_marks(layout, document.url, set(range(len(layout.runs))), only_struck=True)
    blocks = tuple(
        Block(
            number,
            run.text,
            run.kind,
            run.level,
            main=number in main.numbers,
            sponsored=sponsored.get(number),
            addresses_agents=number in speaking,
            table=run.table,
            row=run.row,
            cells=run.cells,
            pdf_page=pdf_pages.get(number),
            within=run.within,
            marks=tuple(marked.get(number, ())),
            language=code_language(run.element) if run.kind == "code" else "",
            is_header=is_header(run),
            content=number in main.content,
            ocr=number in pdf_pages and "ocr" in sheet_flags[pdf_pages[number] - 1],
        )
        for number, run in enumerate(layout.runs)
    )
    not_found = is_site and says_not_found(layout, blocks, facts.kept)
    flags = {
        "not-found": not_found,
        "needs-scripts": is_site and not (not_found or document.rendered) and is_shell(layout, blocks),
        "listing": "listing" in main.flags and not not_found,
        "no-visible-text": not blocks,
        "mostly-hidden": _is_mostly_hidden(blocks, hidden),
        "consent-only": is_consent_only(blocks),
        "main-text-hidden": "main-text-hidden" in main.flags,
        "main-text-partial": "main-text-partial" in main.flags,
        "undecodable-text": format_ != "pdf" and _is_misread(parsed, blocks),
        "metadata-cut": facts.cut,
    } | {flag: True for flags in sheet_flags for flag in flags}
    raised = tuple(flag for flag, holds in flags.items() if holds)
    locale = next((fact.text for fact in facts.kept if fact.key == "og:locale"), "")
    language = (root.get("lang") or locale).strip().lower().replace("_", "-")[:35]
    page = Page(document.url, blocks, tuple(facts.kept), (*hidden, *facts.unseen), raised, language)
    return Reading(page, layout, format_, main.confidence, main.content_confidence)


def _is_misread(parsed: Parsed, blocks: tuple[Block, ...]) -> bool:
    """Return whether the text is garbled: by bytes that its encoding lacks, or by being UTF-8 after all."""
    data, shown = parsed.document.data, [block.text for block in blocks if block.content]
    if all(map(str.isascii, shown)) or data.isascii():
        return False
    if parsed.encoding != "utf-8" and _UNKNOWN not in data.decode(errors="replace"):
        return True
    return any(_UNKNOWN in text for text in shown) and _UNKNOWN.encode() not in data


def _is_mostly_hidden(blocks: tuple[Block, ...], hidden: list[HiddenText]) -> bool:
    """Return whether the page shows next to nothing until its scripts have run."""
    shown = sum(len(block.text) for block in blocks if block.main)
    return shown < 200 and sum(len(text.text) for text in hidden if text.how == "css") > 2000
