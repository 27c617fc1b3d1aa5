"""Tell a document's format, decode it and parse it, for its signals and its text alike."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from lxml.html import HtmlElement
from w3lib.encoding import html_to_unicode

from collector.errors import UnreadablePage
from collector.html_tree import Attributes, html_root
from collector.page.formats import json_as_html, markdown_as_html, text_as_html
from collector.page.pictures.files import picture_format
from collector.values import Document, People

if TYPE_CHECKING:
    from collector.page.layout import Layout
    from collector.page.posts import Conversation
    from collector.page.read import Reading

MAX_MARKDOWN_BYTES = 2_000_000  # its parser is far slower than the one for HTML

_SNIFF_BYTES = 1024
_FORMATS = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/x-markdown": "markdown",
    "text/plain": "text",
    "application/json": "json",
    "text/json": "json",
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
}
_OPENS_AS_PDF = re.compile(rb"[\s\xef\xbb\xbf\x00]*%PDF-")
_OPENS_AS_MARKUP = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff\x00]*<")
_OPENS_AS_HTML = re.compile(rb"[\s\xef\xbb\xbf]*<(?:!doctype html|html|head|body|!--|title|h1|div|p)\b", re.I)


def format_of(document: Document) -> str | None:
    """Return html, markdown, text, json or pdf, or None for a type that is no page."""
    if picture_format(document.data):
        return None
    media_type = document.media_type
    stated = "json" if media_type.endswith("+json") else _FORMATS.get(media_type)
    # Readers look for a PDF's header in its first kilobyte, but a page of text may mention one.
    if _OPENS_AS_PDF.match(document.data) or (not stated and b"%PDF-" in document.data[:_SNIFF_BYTES]):
        return "pdf"
    if stated == "text" and urlsplit(document.url).path.lower().endswith((".md", ".markdown")):
        return "markdown"
    return "html" if not media_type and _OPENS_AS_HTML.match(document.data) else stated


def is_html(document: Document) -> bool:
    return format_of(document) == "html"


class Parsed:
    """A document whose text and tree are each made once, when they are first asked for."""

    def __init__(self, document: Document, fetched: Iterable[Document] = ()) -> None:
        self.document = document
        self.fetched = fetched  # the answers that a rendered page's scripts got: read once, one at a time
        self.format = format_of(document)
        self.captured: datetime | None = None  # from which "yesterday" is counted, where the reader knows it
        # These are set by whoever finds them first, or from the archive: see `kept.py`.
        self.reading: Reading | None = None
        self.people: People | None = None

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        return html_to_unicode(self.document.content_type, self.document.data, url=self.document.url)

    @property
    def encoding(self) -> str:
        """The encoding that a browser would use."""
        return self._decoded[0]

    @cached_property
    def text(self) -> str:
        return self._masked(self._decoded[1])

    @cached_property
    def html(self) -> str:
        """The document as HTML. Every format is converted, so that one reader makes the blocks of all."""
        if self.format == "pdf":
            from collector.page.pdf import pdf_as_html  # slow to import, and no scan needs it

            return self._masked(pdf_as_html(self.document.data))
        if self.format == "markdown" and len(self.document.data) > MAX_MARKDOWN_BYTES:
            raise UnreadablePage("too-large", f"Markdown is read up to {MAX_MARKDOWN_BYTES:,} bytes")
        text = self.text
        if self.encoding.startswith("utf-16") and "<" not in text and self._opens_as_markup:
            raise UnreadablePage("wrong-charset", "the page is sent as UTF-16, which it is not")
        writers = {"markdown": markdown_as_html, "text": text_as_html, "json": json_as_html}
        return writers[self.format](text) if self.format in writers else text

    @cached_property
    def utf8(self) -> bytes:
        """Its `html`, as parsers take it. Most pages are sent so, and need no encoding."""
        is_as_sent = self.format == "html" and self.encoding == "utf-8" and not self.document.mask
        if is_as_sent and "\ufffd" not in self.html:
            return self.document.data.removeprefix(BOM_UTF8)
        return self.html.encode(errors="replace")

    @cached_property
    def root(self) -> HtmlElement:
        return html_root(self.utf8)

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes(self.root)

    @cached_property
    def layout(self) -> Layout:
        """Its visible text. `read_outline` leaves its own here, so that a page is laid out once."""
        from collector.page.walk import lay_out  # no scan needs it

        return lay_out(self.attributes, self.html, rendered=self.document.rendered)

    @cached_property
    def conversation(self) -> Conversation:
        """Its posts, comments or message."""
        from collector.page.posts import Conversation, find_posts

        if self.format != "html":
            return Conversation()
        return find_posts(self.layout, self.attributes, self.document.url)

    @cached_property
    def markup(self) -> HtmlElement | None:
        """The tree in which the author's links and opt-outs lie. These count under a wrong type too."""
        if self.format in ("html", "markdown"):
            return self.root
        if self.format == "pdf" or not self._opens_as_markup:
            return None
        return html_root(self.text.encode(errors="replace"))

    def _masked(self, text: str) -> str:
        """Take out the names of people who have withdrawn. Every reader's text comes through here."""
        return self.document.mask(text) if self.document.mask else text

    @property
    def _opens_as_markup(self) -> bool:
        return bool(_OPENS_AS_MARKUP.match(self.document.data))
