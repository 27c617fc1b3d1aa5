"""Make a record of each post on a page, for a schema with `x-records: posts`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from collector import urls
from collector.extract.claims import Finding, Found, Row
from collector.extract.embedded.selectors import copy_blocks
from collector.extract.embedded.source import Source, found_in_markup, found_in_text
from collector.extract.embedded.title import find_title
from collector.page.blocks import Metadatum
from collector.page.locales.conventions import Conventions
from collector.page.parse import Parsed
from collector.page.posts import Post
from collector.page.posts.body import without_quote_marks
from collector.page.posts.model import Piece
from collector.page.posts.times import order_of_digits, read_time

POST_FIELDS = frozenset({"thread", "author", "date", "text", "quoted", "link"})


def post_rows(source: Source, parsed: Parsed) -> Iterator[Row]:
    """Yield the findings for each post."""
    title, talk = find_title(source), parsed.conversation
    order = order_of_digits(block.text for block in source.page.blocks) if talk.posts else None
    for post in talk.posts:
        if source.barred.issuperset(piece.block for piece in post.own) and post.own:
            continue  # an advert that is dressed as a post
        subject = post.subject and found_in_text(*post.subject)
        passages = (_passage(source, each.pieces, is_quoted=True) for each in post.quoted)
        values: dict[str, Finding | None] = {
            "thread": subject if talk.is_digest else title or subject,
            "author": post.author and found_in_text(*post.author),
            "date": _date(source, post, parsed.captured, order),
            "text": _passage(source, post.own),
            "quoted": [*filter(None, passages)],
            "link": _link(source, post, is_alone=len(talk.posts) == 1 and talk.is_thread),
        }
        yield {name: found for name, found in values.items() if found}


def message_row(source: Source, parsed: Parsed) -> dict[str, Found]:
    """Return the author, date and text of a page that is one archived mail, and otherwise nothing."""
    talk = parsed.conversation
    if not talk.is_mail:
        return {}
    post = talk.posts[0]
    pieces = (*post.own, *(piece for each in post.quoted for piece in (*each.heading, *each.pieces)))
    numbers = sorted({piece.block for piece in pieces} & source.blocks.keys())
    shares_block = post.time is not None and post.time.shown.block in numbers  # all in one <pre>
    values = {
        "author": post.author and found_in_text(*post.author),
        "date": _date(source, post, parsed.captured),
        "text": _passage(source, post.own) if shares_block or not numbers else copy_blocks(source, numbers),
    }
    return {name: found for name, found in values.items() if found}


def _passage(source: Source, pieces: Sequence[Piece], *, is_quoted: bool = False) -> Found | None:
    """Return some pieces as one text. Its evidence is their blocks, of which it may be only a part."""
    usable = [piece for piece in pieces if piece.block in source.blocks]
    text = "\n\n".join(without_quote_marks(each.text) if is_quoted else each.text for each in usable).strip()
    return Found(text, "", "post", tuple(dict.fromkeys(piece.block for piece in usable))) if text else None


def _date(
    source: Source, post: Post, captured: datetime | None, order: Conventions | None = None
) -> Found | None:
    if not (post.time and (moment := read_time(post.time, source.conventions, captured, order))):
        return None
    block, shown = post.time.shown
    if moment.quote not in shown:
        return _cited(source, Metadatum("post.time", moment.quote), moment.value)
    flags = ("relative-date",) if moment.is_relative else ()
    return Found(moment.value, moment.quote, "text", (block,), conversion=moment.conversion, flags=flags)


def _link(source: Source, post: Post, *, is_alone: bool) -> Found | None:
    page = source.page.url
    if post.link and (address := urls.resolve(page, post.link.partition("#")[0] or page)):
        fragment = "".join(post.link.partition("#")[1:])
        return _cited(source, Metadatum("post.link", post.link), address + fragment)
    return _cited(source, Metadatum("post.link", page), page) if is_alone else None


def _cited(source: Source, fact: Metadatum, value: str) -> Found:
    source.cited[fact] = None
    return found_in_markup(fact, value)
