"""The steps of a picture's extraction that read bytes. They run in worker processes, and decode no pixels."""

from __future__ import annotations

from typing import NamedTuple

from collector.errors import UnreadablePage
from collector.extract.masking import masked_content
from collector.extract.page_work import Extracted
from collector.ledger.records import PICTURE, Content, Evidence
from collector.page.parse import Parsed
from collector.page.pictures.pixels import read_header
from collector.page.pictures.shown import ICON_PIXELS, ShownPicture, content_pictures, every_picture
from collector.privacy.values import Masker
from collector.values import Head, Json, Markup
from collector.workspace.sealed import SealedCapture


class PagePictures(NamedTuple):
    """What a page says of its use, and the pictures that it shows."""

    head: Head
    markup: Markup
    every: tuple[str, ...]
    content: list[ShownPicture]


class Context(NamedTuple):
    """What is known of a picture from outside its file."""

    cells: dict[str, Json]  # from a list
    page: str | None = None
    caption: str = ""
    method: str = ""
    source: str | None = None  # the page without its route


def pictures_on(sealed: SealedCapture, limit: int) -> PagePictures | None:
    """Return the pictures of an archived web page, or None if the capture is something else."""
    capture = sealed.open()
    page = Parsed(capture.document(limit))
    if page.format != "html":
        return None
    markup = capture.markup(limit, page)
    return PagePictures(capture.head, markup, every_picture(page), content_pictures(page, captions=True))


def picture_record(fields: tuple[str, ...], context: Context, personal: bool, parsed: Parsed) -> Extracted:
    """Return a picture's record, masked. Raises `UnreadablePage` if the file cannot be used."""
    header = read_header(parsed.document.data)
    if context.page and context.method != "figcaption" and max(header.width, header.height) <= ICON_PIXELS:
        raise UnreadablePage("icon")
    found = {name: (value, "header") for name, value in header._asdict().items()}
    found |= {"page": (context.page, "page"), "caption": (context.caption or None, context.method)}
    found |= {name: (value, "list") for name, value in context.cells.items() if value is not None}
    data = {name: found[name][0] if name in found else None for name in fields}
    content = Content(
        status="complete",
        data=data,
        evidence={
            name: Evidence(str(data[name]) if name == "caption" else "", found[name][1])
            for name in fields
            if data[name] is not None
        },
        fields={name: "absent" if value is None else "found" for name, value in data.items()},
        flags=(PICTURE,),
    )
    return Extracted(
        [masked_content(content, Masker(personal=personal))], json_in=frozenset([context.source])
    )
