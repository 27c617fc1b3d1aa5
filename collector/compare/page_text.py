"""Read a page into what is compared: blocks of words, and the signs among them, such as links and ticks."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from lxml import etree
from lxml.html import HtmlElement

from collector import urls
from collector.errors import UnreadablePage
from collector.page.agents import addresses_agents
from collector.page.blocks import HiddenText
from collector.page.kept import restore_reading
from collector.page.layout import Layout
from collector.page.parse import Parsed
from collector.page.read import read_outline
from collector.privacy.masking import find_details
from collector.privacy.people.ownership import WITHDRAWN_PERSON
from collector.privacy.redaction import link_replacements

_WORD = re.compile(
    r"(?=[A-Za-z_+/=-]{0,63}[0-9])[0-9A-Za-z_+/=-]{20,}"  # a long code, such as a UUID, is one word
    r"|[^\W\u3040-\u9fff]+(?:(?:[.,:'’]|(?<=\d)-(?=\d))[^\W\u3040-\u9fff]+)*"  # so is a date
    r"|\S"  # each ideograph or sign by itself
)
_TYPOGRAPHY = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"'})
_CONTROLS = frozenset({"a", "button", "input", "select", "textarea"})
_SIGN_TAGS = frozenset({"a", "area", "input", "del", "s", "strike", "meter", "progress", "img"})
_CODE_TYPE = re.compile(r"\s*(?:module|.*javascript.*)?\s*", re.IGNORECASE)
LINK = "link"


@dataclass(frozen=True, slots=True)
class DifferingPassage:
    """A block of a page, with the words and signs in it that not every identity got."""

    text: str
    sponsored: str | None = None  # its disclosure
    addresses_agents: bool = False
    hidden: bool = False
    changed: tuple[tuple[int, int], ...] = ()  # where the words that differ start and end in `text`
    words: tuple[str, ...] = ()  # those words
    links: tuple[str, ...] = ()  # the targets that differ
    signs: tuple[str, ...] = ()  # what else differs, such as `picture: Two stars` or `ticked`
    varies: bool = False  # those words also differ between the first identity's own two captures

    @property
    def marks(self) -> list[str]:
        """The tags that are shown in front of the passage."""
        marks = {
            "sponsored": self.sponsored,
            "to AI agents": self.addresses_agents,
            "hidden": self.hidden,
            "varies": self.varies,
        }
        return [mark for mark, holds in marks.items() if holds]

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """The text in runs, each with whether it differs."""
        edges = [0, *(edge for span in self.changed for edge in span), len(self.text)]
        runs = (self.text[start:end] for start, end in pairwise(edges))
        return [(run, number % 2 == 1) for number, run in enumerate(runs) if run]

    @property
    def notes(self) -> list[str]:
        """The links and signs that differ, in words."""
        return [*(f"links to {link}" for link in self.links), *self.signs]


class Sign(NamedTuple):
    """What a page says without words: a link's target, a picture's description, a tick."""

    start: int  # in its block, counted in characters that are not spaces
    end: int
    kind: str
    value: str


class Token(NamedTuple):
    """One word or sign, and where it lies in its block."""

    key: str  # equal for tokens that say the same
    block: ComparedBlock
    start: int
    end: int
    sign: Sign | None = None


@dataclass(eq=False, slots=True)
class ComparedBlock:
    """A block of a page, on which the comparison marks what it finds."""

    passage: DifferingPassage
    before: str = ""  # the block in front, which may be its label
    signs: list[Sign] = field(default_factory=list)
    changed: set[Token] = field(default_factory=set)
    set_aside: set[Token] = field(default_factory=set)
    varying: set[Token] = field(default_factory=set)  # those that the control lacks
    is_shown: bool = False  # without a changed word too, if the other page adds one to it


def read_alike(one: Parsed, other: Parsed) -> bool:
    """Tell whether two pages differ at most in what no reading shows, such as scripts and their nonces.

    Most sites vary those with each request, and this is several times as quick as reading the pages.
    Call it before they are read, which changes their trees.
    """
    if one.document == other.document:
        return True
    if (one.format, other.format, one.document.url) != ("html", "html", other.document.url):
        return False
    try:
        nodes = zip(one.root.iter(), other.root.iter(), strict=False)
    except UnreadablePage:
        return False
    return all(
        (a.tag, len(a), a.tail) == (b.tag, len(b), b.tail)
        and ((a.text, a.items()) == (b.text, b.items()) or _readable(a) == _readable(b))
        for a, b in nodes
    )


def _readable(node: HtmlElement) -> tuple[str | None, dict[str, str]]:
    """Return those of a node's text and attributes that a reading could show."""
    text, attributes = node.text, {name: value for name, value in node.items() if name != "nonce"}
    if node.tag == "script" and _CODE_TYPE.fullmatch(node.get("type", "")):
        text = None
    elif node.tag is etree.Comment and text and text.isascii() and "<" not in text:  # these could hide words
        text = text if addresses_agents(" ".join(text.split())) else None
    elif node.tag == "input" and node.get("type") == "hidden":
        attributes.pop("value", None)
    return text, attributes


def _passages(parsed: Parsed, kept: bytes | None) -> tuple[list[DifferingPassage], list[HiddenText]]:
    """Return a page's visible and hidden text, from its kept reading if it has one."""
    if kept and restore_reading(parsed, kept) and parsed.reading:
        page = parsed.reading.page
        shown = [DifferingPassage(each.text, each.sponsored, each.addresses_agents) for each in page.blocks]
        return shown, list(page.hidden)
    outline = read_outline(parsed)  # it spares the search for the main text
    shown = [
        DifferingPassage(run.text, outline.sponsored.get(number), number in outline.speaking)
        for number, run in enumerate(outline.layout.runs)
    ]
    return shown, [*outline.hidden, *outline.facts.unseen]


class PageText:
    """A page's visible and hidden blocks."""

    def __init__(self, parsed: Parsed, kept: bytes | None = None) -> None:
        self.visible: list[ComparedBlock] = []
        self.hidden: list[ComparedBlock] = []
        try:
            shown, hidden = _passages(parsed, kept)
        except UnreadablePage as problem:
            if problem.reason != "no-text" or parsed.format == "pdf":
                raise
            return  # to be sent an empty page is a difference too
        for passage in shown:
            before = self.visible[-1].passage.text if self.visible else ""
            self.visible.append(ComparedBlock(passage, before))
        self.visible = _with_signs(self.visible, parsed.layout, parsed.document.url)
        # Comments carry build numbers and the like, so only those that speak to agents count.
        unseen = (each for each in hidden if each.how != "comment" or each.addresses_agents)
        self.hidden = [
            ComparedBlock(DifferingPassage(each.text, None, each.addresses_agents, hidden=True))
            for each in unseen
        ]

    def has_details(self, *, personal: bool) -> bool:
        """Return whether the page shows something that is masked in output."""
        text = "\n".join(block.passage.text for block in self.visible)
        return bool(
            find_details(text, personal=personal) or link_replacements(text) or WITHDRAWN_PERSON in text
        )


def tokens_in(blocks: list[ComparedBlock]) -> list[Token]:
    """Return the words and signs of these blocks, in order."""
    return [token for block in blocks for token in _block_tokens(block)]


def _block_tokens(block: ComparedBlock) -> list[Token]:
    text = block.passage.text
    tokens = [Token(_key_of(word[0]), block, *word.span()) for word in _WORD.finditer(text)]
    if not block.signs:
        return tokens
    offsets = [offset for offset, character in enumerate(text) if not character.isspace()] + [len(text)]
    for sign in block.signs:
        first, last = (min(each, len(offsets) - 1) for each in (sign.start, sign.end))
        end = offsets[last - 1] + 1 if last > first else offsets[first]
        tokens.append(Token(f"<{sign.kind} {sign.value}>", block, offsets[first], end, sign))
    return sorted(tokens, key=lambda token: token.end)


def _key_of(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_TYPOGRAPHY)


def _with_signs(blocks: list[ComparedBlock], layout: Layout, url: str) -> list[ComparedBlock]:
    """Add each sign to the block in which it ends. One that lies between blocks becomes a block."""
    base = layout.root.find(".//base[@href]")
    base_url = (base is not None and urls.resolve(url, base.get("href", ""))) or url
    letters = [0, *accumulate(len("".join(part.split())) for part in layout.parts)]
    starts = [run.start for run in layout.runs]
    apart: dict[int, ComparedBlock] = {}
    for element, (start, end) in layout.spans.items():
        if not (element.tag in _SIGN_TAGS or element.get("aria-label")):
            continue
        if (said := _sign_of(element, url, base_url, has_text=letters[end] > letters[start])) is None:
            continue
        number = bisect_left(starts, max(end, start + 1)) - 1
        if number >= 0 and start < (run := layout.runs[number]).end:
            origin = letters[run.start]
            blocks[number].signs.append(Sign(max(0, letters[start] - origin), letters[end] - origin, *said))
        else:
            apart.setdefault(number, ComparedBlock(DifferingPassage(""))).signs.append(Sign(0, 0, *said))
    ordered = [apart[-1]] if -1 in apart else []
    for number, block in enumerate(blocks):
        ordered += [block, apart[number]] if number in apart else [block]
    return ordered


def _sign_of(element: HtmlElement, url: str, base: str, *, has_text: bool) -> tuple[str, str] | None:
    """Return the kind and value of the sign that an element gives, if it gives one."""
    tag = element.tag
    if tag in ("a", "area") and (href := element.get("href", "").strip()):
        address, mark, fragment = href.partition("#")
        if address.lower().startswith("javascript:"):
            return None
        target = urls.resolve(base, address) or address
        if target == url and not fragment.startswith(("/", "!")):
            return None  # it leads nowhere, and such anchors' names are often made anew each time
        return LINK, urls.without_certain_session(target) + mark + fragment
    if tag == "input":
        return ("ticked", "") if "checked" in element.attrib else None
    if tag in ("del", "s", "strike"):
        return "struck out", ""
    if tag in ("meter", "progress"):
        return "gauge", f"{element.get('value')} of {element.get('max', 1)}"
    label = element.get("alt") if tag == "img" else None
    if not (label or has_text or tag in _CONTROLS):
        label = element.get("aria-label")
    return ("picture", " ".join(label.split())) if label and label.strip() else None
