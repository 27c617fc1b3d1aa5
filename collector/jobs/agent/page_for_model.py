"""A capture as a model may see it: Markdown, and the links that a reader could click.

This runs in worker processes. Hidden text, and blocks that address agents, are left out with their links.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from lxml.html import HtmlElement

from collector import urls
from collector.extract.markdown import as_markdown
from collector.extract.masking import masked_page
from collector.page.agents import addresses_agents
from collector.page.blocks import Block
from collector.page.marks import base_url
from collector.page.parse import Parsed
from collector.page.read import Reading, read_document
from collector.page.scan import scan
from collector.page.sitemap import is_sitemap, read_sitemap
from collector.privacy.values import Masker
from collector.values import Role
from collector.workspace.sealed import SealedCapture

MOST_LINK_WORDS = 120  # characters
_SPONSORED = "(sponsored) "


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    words: str = ""
    role: Role = Role.PAGE


@dataclass(frozen=True, slots=True)
class PageForModel:
    markdown: str
    links: tuple[Link, ...]


def page_for_model(sealed: SealedCapture, role: Role, limit: int, personal: bool) -> PageForModel:
    """Read a capture for a model. Keys are always masked, and with `personal` so are personal details."""
    document = sealed.open().document(limit)
    if role is Role.SITEMAP or is_sitemap(document.url, document.data):  # an MCP client names no role
        sitemap = read_sitemap(document.url, document.data, limit)
        nested = (Link(url, role=Role.SITEMAP) for url in sitemap.sitemaps)
        return PageForModel("A sitemap.", (*nested, *map(Link, sitemap.pages)))
    parsed = Parsed(document)
    reading, masker = read_document(parsed), Masker(personal=personal)
    blocks = [block for block in masked_page(reading.page, masker).blocks if not block.addresses_agents]
    links = (
        Link(url, " ".join(masker.text(words).split())[:MOST_LINK_WORDS])
        for url, words in _visible_links(parsed, reading).items()
    )
    return PageForModel(as_markdown(list(map(_for_agent, blocks))), tuple(links))


def _visible_links(parsed: Parsed, reading: Reading) -> dict[str, str]:
    """Return the visible links among those that a crawl would follow, each with its longest wording."""
    root = reading.layout.root
    base = base_url(root, parsed.document.url)
    anchored: dict[str | None, list[str]] = {}
    for anchor in root.iter("a"):
        if (target := anchor.get("href")) is not None:
            wordings = anchored.setdefault(urls.resolve(base, target), [])
            if (words := _words(anchor, reading)) is not None:
                wordings.append(words)
    # A link with no anchor, such as a frame or a refresh, has no words.
    followed = ((url, anchored.get(url, [""])) for url in scan(parsed, links=True).links)
    return {url: max(wordings, key=len) for url, wordings in followed if wordings}


def _words(anchor: HtmlElement, reading: Reading) -> str | None:
    """Return a link's words, or None if it is hidden or lies in text which addresses agents."""
    layout = reading.layout
    if anchor not in layout.spans:
        return None
    if any(reading.page.blocks[number].addresses_agents for number in layout.numbers(anchor)):
        return None
    if words := layout.text(anchor):
        return None if addresses_agents(words) else words
    return "" if any(picture in layout.spans for picture in anchor.iter("img", "svg")) else None


def _for_agent(block: Block) -> Block:
    """Mark a sponsored block, and drop its links: those reach the agent only in their checked list."""
    marks = tuple(mark for mark in block.marks if not mark.address)
    if block.sponsored and block.cells:
        return replace(block, cells=(_SPONSORED + block.cells[0], *block.cells[1:]), marks=())
    return (
        replace(block, text=_SPONSORED + block.text, marks=())
        if block.sponsored
        else replace(block, marks=marks)
    )
