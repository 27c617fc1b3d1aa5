"""Find a withdrawn person's words on a page: their posts, and other people's quotations of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from lxml import etree
from lxml.html import HtmlElement

from collector.page.parse import Parsed
from collector.page.posts import Post
from collector.page.posts.model import WITHDRAWN_POST, Piece
from collector.page.posts.tree import Tree
from collector.page.words import words_of
from collector.privacy.passages import PASSAGE_BYTES, passage_hashes
from collector.privacy.people.ownership import WITHDRAWN_PERSON, is_them
from collector.privacy.people.posters import profile_of
from collector.values import Document

_NO_WORDS = re.compile(r"!\[[^\]]*\]|\]\([^)\s]*\)|\[[A-Z_]+\]|\A[ >]*\d+\. ")  # Markdown's, and masks
_OF_A_LINE = 0.3  # the share of a line that must be theirs alone for the line to go
_OF_A_QUOTATION = 0.8  # likewise, for a quotation that names nobody

Pair = tuple[str, str]


@dataclass(frozen=True)
class TheirWords:
    """What one person wrote on one page. Texts are held as pairs of words, which survive any formatting."""

    theirs: frozenset[Pair] = frozenset()
    others: frozenset[Pair] = frozenset()
    passages: frozenset[int] = frozenset()  # by which their posts are known on other pages
    profiles: frozenset[str] = frozenset()
    is_whole_page: bool = False  # as a mail of theirs is, or the list of their posts

    def hold(self, line: str) -> bool:
        """Return whether a line of a record is theirs. One that somebody else wrote too is not."""
        pairs = _pairs(_NO_WORDS.sub(" ", line), singly=False)
        return bool(pairs) and len(pairs & self.theirs - self.others) >= _OF_A_LINE * len(pairs)


def their_words(parsed: Parsed, mask: Callable[[str], str]) -> TheirWords:
    """Return the words of the person whose name `mask` replaces."""
    talk = parsed.conversation
    own, quoted = _by_them(talk.posts, lambda name: is_them(mask(name)))
    if not (own or quoted):
        return TheirWords()
    runs, quoting = parsed.layout.runs, {piece.block for post in talk.posts for piece in _quotations(post)}
    others = [post for post in talk.posts if post not in own]
    article = [run.text for run in runs[: talk.posts[0].blocks[0]] if run.level == 1 or not talk.is_thread]
    theirs = [*_framing(own, parsed, quoting), *(piece.text for piece in quoted)]
    rest = [*_framing(others, parsed, quoting), *article]
    passages = set[int]()
    for post in own:  # what stood on the page before their post is not theirs, even if they repeat it
        before = (piece.text for each in others if each.blocks[0] < post.blocks[0] for piece in each.own)
        earlier = "\n".join(chain(article, before))
        is_prose = talk.is_mail or any(runs[piece.block].kind != "code" for piece in post.own)
        texts = [piece.text for piece in post.own if talk.is_mail or runs[piece.block].kind != "code"]
        passages |= passages_of(text for text in texts if is_prose and text not in earlier)
    return TheirWords(
        frozenset().union(*map(_pairs, theirs)),
        frozenset().union(*map(_pairs, rest)),
        frozenset(passages),
        frozenset(filter(None, (profile_of(post, parsed.document.url) for post in own)))
        - {profile_of(post, parsed.document.url) for post in others},
        is_whole_page=talk.is_thread and not others,
    )


def passages_of(texts: Iterable[str]) -> set[int]:
    """Return the hashes by which a post is known elsewhere. A short one could be anybody's, and has none."""
    lines = [" ".join(text.split()) for text in texts]
    is_long = len("".join(words_of(" ".join(lines).replace("_", ""))).encode()) >= PASSAGE_BYTES
    return set(passage_hashes(lines, "")) if is_long else set()


def without_their_posts(source: str, url: str) -> str:
    """Return a page's HTML without the words of withdrawn people, whose names are masked already.

    Every tag stays, and so do the stand-in and time of each post, so the page is read as it was before.
    """
    if WITHDRAWN_PERSON not in source:
        return source
    parsed = Parsed(Document(url, "text/html; charset=utf-8", source.encode(errors="replace")))
    own, quoted = _by_them(parsed.conversation.posts, is_them)
    if not (own or quoted):
        return source
    tree, by_block = Tree(parsed.layout), defaultdict[int, str](str)
    for piece in quoted:
        by_block[piece.block] += _letters(piece.text)
    changes: dict[int, str] = {}
    for block, letters in by_block.items():
        for part in _parts(tree, block):
            lines = tree.parts[part].split("\n")
            changes[part] = "\n".join(
                line for line in lines if _letters(line) not in letters or not line.strip()
            )
    for post in own:
        changes |= _emptied(tree, post)
    for part, text in changes.items():
        _rewrite(tree.owners[part], tree.parts[part], text)
    return etree.tostring(parsed.root, method="html", encoding="unicode")


def _by_them(posts: Iterable[Post], is_their_name: Callable[[str], bool]) -> tuple[list[Post], list[Piece]]:
    """Return their posts, and the pieces of other people's posts that quote them."""
    own = [post for post in posts if post.author and is_their_name(post.author.text)]
    said = frozenset[Pair]().union(*(_pairs(piece.text) for post in own for piece in post.own))
    quoted: list[Piece] = []
    for passage in (each for post in posts if post not in own for each in post.quoted):
        if passage.author and is_their_name(passage.author):
            quoted += (*passage.heading, *passage.pieces)
            continue
        for piece in passage.pieces:  # it may name nobody, or lie within a quotation of somebody else
            pairs = _pairs(piece.text, singly=False)
            quoted += [piece] if pairs and len(pairs & said) >= _OF_A_QUOTATION * len(pairs) else []
    return own, quoted


def _quotations(post: Post) -> Iterator[Piece]:
    return (piece for each in post.quoted for piece in (*each.heading, *each.pieces))


def _framing(posts: Iterable[Post], parsed: Parsed, quoting: set[int]) -> Iterator[str]:
    """Yield all the text of some posts but their quotations, with what the template says of each poster."""
    for post in posts:
        yield from (piece.text for piece in (*post.own, *post.signature))
        yield from (parsed.layout.runs[block].text for block in post.blocks if block not in quoting)


def _emptied(tree: Tree, post: Post) -> Iterator[tuple[int, str]]:
    """Yield the new text for each part of a post. The first of its own words gives way to a notice."""
    kept = [
        _letters(each.text) for each in (post.author, post.time and post.time.shown, post.subject) if each
    ]
    said = {piece.block for piece in (*post.own, *post.signature, *_quotations(post))}
    header = {each.block for each in (post.author, post.time and post.time.shown) if each}
    notice = WITHDRAWN_POST
    for block in post.blocks:
        for part in _parts(tree, block):
            letters = _letters(tree.parts[part])
            is_header = any(each in letters or letters in each for each in kept) and len(letters) < 150
            if letters and not (block in header and (is_header or block not in said)):
                is_first = bool(notice) and block in said
                yield part, notice if is_first else ""
                notice = "" if is_first else notice


def _parts(tree: Tree, block: int) -> range:
    return range(tree.layout.runs[block].start, tree.layout.runs[block].end)


def _rewrite(owner: HtmlElement, old: str, new: str) -> None:
    if owner.text == old:
        owner.text = new
    elif (child := next((each for each in owner if each.tail == old), None)) is not None:
        child.tail = new


def _letters(text: str) -> str:
    return "".join(words_of(text))


def _pairs(text: str, *, singly: bool = True) -> set[Pair]:
    """Return each word with the next. A lone word pairs with nothing, as all do with `singly`."""
    words = words_of(text.replace("_", "").replace("\\", ""))
    alone = {(word, "") for word in words} if singly or len(words) == 1 else set()
    return alone.union(pairwise(words))
