"""The types that hold a page's posts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lxml.html import HtmlElement

WITHDRAWN_POST = "[This post was withdrawn.]"  # what is shown in place of its words


class Piece(NamedTuple):
    """Text that stands verbatim in one block."""

    block: int
    text: str


class Passage(NamedTuple):
    """What a post quotes, with the name that its heading gives, as in "Ada wrote:"."""

    pieces: tuple[Piece, ...]
    author: str = ""
    heading: tuple[Piece, ...] = ()


class Stamp(NamedTuple):
    """A post's time as the page shows it, and as its markup gives it to programs and tooltips."""

    shown: Piece
    stated: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Post:
    """One post, comment or message."""

    author: Piece | None
    time: Stamp | None
    own: tuple[Piece, ...]  # the poster's own words
    quoted: tuple[Passage, ...]
    signature: tuple[Piece, ...]
    blocks: range  # from the first to the last block of its name, time, body and signature
    link: str = ""  # to the post itself, as the page writes it
    profile: str = ""  # where the poster's name leads, likewise
    subject: Piece | None = None  # of a mail, or the thread that a copy comes from
    elements: tuple[HtmlElement, ...] = ()  # that hold its body and signature


@dataclass(frozen=True, slots=True)
class Conversation:
    """A page's posts."""

    posts: tuple[Post, ...] = ()
    is_thread: bool = False  # the posts are the page's content, and not comments under it
    is_digest: bool = False  # they are copies from other pages, as in the list of a member's posts
    is_mail: bool = False

    @property
    def lacks_names(self) -> bool:
        """Whether so many posts have no name that the names must stand where we did not look."""
        return 2 * sum(post.author is None for post in self.posts) > len(self.posts)
