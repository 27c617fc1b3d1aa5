"""Path patterns as robots.txt writes them, which TDMRep, ai.txt and RSL have borrowed.

`*` stands for any characters, and a final `$` for the end of the URL. The rest is literal.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar
from urllib.parse import quote, unquote_to_bytes

from collector.urls import comparable

T = TypeVar("T")

_START, _END = "^", "#"  # stand round every path, so that anchors are literals too; others are escaped
_FEW = 8  # pieces; so many are quicker to search for one by one
_TARGET = re.compile(r"(?:[A-Za-z][\w+.-]*://[^/?#]*)?/?([^#]*)")
_PLAIN = re.compile(r"[\w.~/=-]*", re.ASCII)
_STAYS_ESCAPED = re.compile("%(2[5Ff])")  # to undo these would change the path's meaning


def specificity(pattern: str) -> int:
    """Return a pattern's rank under RFC 9309: its length in octets, once escapes are evened out."""
    return len(comparable(quote(pattern, safe=string.punctuation)))


class PatternTable(Generic[T]):
    """Entries of (pattern, rank, value), in a tree of the literal pieces between their wildcards.

    A lookup enters only the branches whose pieces the URL holds, however many others there are.
    """

    def __init__(self, entries: Iterable[tuple[str, int, T]]) -> None:
        self._root = _Node[T]()
        for pattern, rank, value in entries:
            node = self._root
            for piece in _pieces(pattern):
                node = node.branch(piece)
            node.entries.append((rank, value))

    def __bool__(self) -> bool:
        return bool(self._root.branches)

    def best(self, url: str) -> list[T]:
        """Return the values of the matching entries that share the highest rank."""
        if not self:
            return []
        target = _TARGET.match(url)
        assert target is not None
        path = f"{_START}/{_evened(target[1])}{_END}"
        matches: list[tuple[int, T]] = []
        reached = list(self._root.starting_at(path, 0))
        while reached:
            node, end = reached.pop()
            matches += node.entries
            reached += node.found_from(path, end)
        highest = max((rank for rank, _ in matches), default=0)
        return [value for rank, value in matches if rank == highest]


class _Node(Generic[T]):
    """A node of the tree of pieces.

    Its searches return each branch with the place where its piece first ends, which leaves most room for
    the rest.
    """

    __slots__ = ("branches", "entries", "lengths")

    def __init__(self) -> None:
        self.entries: list[tuple[int, T]] = []
        self.branches: dict[str, _Node[T]] = {}
        self.lengths: dict[str, set[int]] = {}  # of the branches' pieces, by first character

    def branch(self, piece: str) -> _Node[T]:
        if piece not in self.branches:
            self.branches[piece] = _Node()
            self.lengths.setdefault(piece[0], set()).add(len(piece))
        return self.branches[piece]

    def starting_at(self, path: str, start: int) -> Iterator[tuple[_Node[T], int]]:
        for length in self.lengths.get(path[start], ()):
            if (end := start + length) <= len(path) and (node := self.branches.get(path[start:end])):
                yield node, end

    def found_from(self, path: str, start: int) -> Iterable[tuple[_Node[T], int]]:
        if len(self.branches) <= _FEW:
            places = ((node, path.find(piece, start), piece) for piece, node in self.branches.items())
            return [(node, place + len(piece)) for node, place, piece in places if place >= 0]
        backwards = (at for at in reversed(range(start, len(path))) if path[at] in self.lengths)
        return {node: end for at in backwards for node, end in self.starting_at(path, at)}.items()


def _pieces(pattern: str) -> list[str]:
    """Split a pattern into the literal pieces between its wildcards. The first must start the path.

    A rule that is written as a whole URL is read as a path too.
    """
    if pattern.startswith(("http://", "https://")):
        pattern = f"/{pattern}"
    pieces = [_evened(piece) for piece in pattern.removesuffix("$").split("*")]
    if pattern.endswith("$"):
        pieces[-1] += _END
    return [f"{_START}{pieces[0]}", *filter(None, pieces[1:])]


def _evened(text: str) -> str:
    """Return one spelling for each byte, in patterns and in paths. Not every site's paths are UTF-8."""
    if _PLAIN.fullmatch(text):
        return text
    kept_escaped = _STAYS_ESCAPED.sub(lambda found: f"%25{found[1].upper()}", text)
    return quote(unquote_to_bytes(kept_escaped), safe="/%=")
