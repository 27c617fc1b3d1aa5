"""The types that hold one reading of a page: numbered blocks that keep their structure, and metadata.

Plain text, Markdown, a model's prompt and evidence are all views of it. It is also archived as JSON, so a
new field needs a default.
"""

from __future__ import annotations

from dataclasses import dataclass

BETWEEN_CELLS = " | "
NO_CONTENT = frozenset({"consent-only", "needs-scripts"})  # flags of a page that stands in for its content


@dataclass(frozen=True, slots=True)
class Mark:
    """A stretch of a block's text that is a link, code, emphasis or an image.

    In a table's row it lies in one cell, and its offsets count from that cell's start.
    """

    kind: str  # link, code, strong, emphasis, struck, math, image, or figure for an image outside the text
    start: int
    end: int  # an image takes no room
    address: str = ""  # absolute
    description: str = ""  # of an image
    cell: int = 0


@dataclass(frozen=True, slots=True)
class Container:
    """A list's item or a quotation. The blocks that lie in the same one have equal containers."""

    kind: str  # item or quote
    number: int  # among the page's containers
    label: str = ""  # of an item in a numbered list, such as "7" or "b"


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one is four times as slow to make
class Block:
    """One paragraph, heading, list item, table row or piece of code. Evidence cites it by its number."""

    number: int  # its index in `Page.blocks`
    text: str  # with "\n" where the page breaks a line
    kind: str = "paragraph"  # or heading, item, term, row, code, quote
    level: int = 0  # of a heading
    main: bool = False  # in the body: the content, less an article's byline, captions and pointers elsewhere
    sponsored: str | None = None  # the disclosure that marks it, such as "Anzeige"
    addresses_agents: bool = False
    table: int | None = None  # for a row: which table of the page, from 1
    row: int | None = None  # from 1
    cells: tuple[str, ...] = ()  # blank ones too; `text` joins them with " | "
    pdf_page: int | None = None
    content: bool = False  # in what the page presents, as against the site's furniture
    within: tuple[Container, ...] = ()  # outermost first
    marks: tuple[Mark, ...] = ()
    language: str = ""  # of code
    is_header: bool = False  # a row that names its table's columns
    ocr: bool = False  # recognised in a picture of the page


@dataclass(frozen=True, slots=True)
class Metadatum:
    """A fact from the markup, such as `og:title` or `json-ld.Product.offers.price`."""

    key: str
    text: str


@dataclass(frozen=True, slots=True)
class HiddenText:
    """Text that is in the page, but that a reader does not see."""

    how: str  # css, off-screen, comment, invisible-unicode, or metadata that addresses agents
    text: str
    addresses_agents: bool = False


@dataclass(frozen=True, slots=True)
class MainText:
    """The blocks that were picked as a page's main text and as its content."""

    numbers: set[int]
    content: set[int]
    flags: tuple[str, ...] = ()
    confidence: float = 1.0  # the chance that the main text is right
    content_confidence: float = 1.0

    @classmethod
    def whole(cls, blocks: int) -> MainText:
        return cls(set(range(blocks)), set(range(blocks)))


@dataclass(frozen=True, slots=True)
class Page:
    """A page as it was read: its visible blocks, its metadata and its hidden text."""

    url: str
    blocks: tuple[Block, ...]  # all visible text, in order
    metadata: tuple[Metadatum, ...] = ()
    hidden: tuple[HiddenText, ...] = ()
    flags: tuple[str, ...] = ()  # what kind of page it is, and how it could not be read in full
    language: str = ""  # as the page states it, in lower case: en-gb

    @property
    def addresses_agents(self) -> bool:
        return any(b.addresses_agents for b in self.blocks) or any(h.addresses_agents for h in self.hidden)
