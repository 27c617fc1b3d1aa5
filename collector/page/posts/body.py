"""Part a post's own words from its quotations and its signature."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from collector.page.posts.model import Passage, Piece
from collector.page.posts.names import introduction, name_in

_LONGEST_HEADING = 250
_MOST_SIGNATURE_LINES = 12
_BEFORE_SIGNATURE = re.compile(r"--|_{10,}")
_BEFORE_ORIGINAL = re.compile(r"-{3,} ?\w+ \w+ ?-{3,}")  # -----Original Message-----
_QUOTE_MARKS = re.compile(r"(?m)^(?:>[ \t]?)+")
_LABEL = re.compile(r"(?i)(?:quote|zitat|citation|cita|цитата):?")
_NAME_ALONE = re.compile(r"([^:\n]{2,40}):\W*")


class Stretch(NamedTuple):
    """A piece of a body, with what the markup makes it."""

    piece: Piece
    role: str = "own"  # or quoted, signature, code
    quotation: int = 0  # tells one quotation from the next


class Body(NamedTuple):
    own: tuple[Piece, ...]
    quoted: tuple[Passage, ...]
    signature: tuple[Piece, ...]


def read_body(stretches: Iterable[Stretch]) -> Body:
    """Sort a body's text by its markup, and by the customs of plain text: `>` and `-- `."""
    own, quoted, signature = list[Piece](), list[Passage](), list[Piece]()
    for (role, _), run in groupby(_by_lines(list(stretches)), lambda each: each[1:]):
        pieces = [each.piece for each in run]
        if role == "quoted":
            quoted.append(_passage(pieces, own))
        else:
            (signature if role == "signature" else own).extend(pieces)
    return Body(tuple(own), tuple(quoted), tuple(signature))


def without_quote_marks(text: str) -> str:
    return _QUOTE_MARKS.sub("", text).strip()


def _by_lines(stretches: Sequence[Stretch]) -> Iterable[Stretch]:
    left = sum(each.piece.text.count("\n") + 1 for each in stretches if each.role == "own")
    rest = ""  # the role of all that follows
    for stretch in stretches:
        if stretch.role != "own":
            yield stretch
            continue
        lines = []
        for line in stretch.piece.text.split("\n"):
            left -= 1
            if _BEFORE_ORIGINAL.fullmatch(line.strip()):
                rest = "quoted"
            elif not rest and left <= _MOST_SIGNATURE_LINES and _BEFORE_SIGNATURE.fullmatch(line.strip()):
                rest = "signature"
            is_quoted = line.startswith(">")
            lines.append(("quoted" if is_quoted else rest or "own", line))
        for role, some in groupby(lines, lambda each: each[0]):
            if text := "\n".join(line for _, line in some).strip():
                yield Stretch(Piece(stretch.piece.block, text), role)


def _passage(pieces: list[Piece], own: list[Piece]) -> Passage:
    """Make a passage. The line that introduces it is its first, or is taken off the end of `own`."""
    heading = [pieces.pop(0)] if len(pieces) > 1 and _LABEL.fullmatch(pieces[0].text) else []
    block, text = pieces[0]
    name, end = introduction(text)
    if not name and len(pieces) > 1 and (alone := _NAME_ALONE.fullmatch(text)):
        name, end = name_in(alone[1]), len(text)
    if name:
        rest = text[end:].strip()
        heading.append(Piece(block, text[:end]))
        pieces[:1] = [Piece(block, rest)] if any(map(str.isalnum, rest)) else []
    elif own:
        block, lines = own[-1].block, own[-1].text.split("\n")
        for count in (1, 2):  # a mail program may wrap it
            line = "\n".join(lines[-count:])
            name, end = introduction(line.replace("\n", " "))
            if name and end >= len(line.rstrip()) and len(line) <= _LONGEST_HEADING:
                before = "\n".join(lines[:-count]).strip()
                own[-1:] = [Piece(block, before)] if before else []
                return Passage(tuple(pieces), name, (Piece(block, line), *heading))
        name = ""
    return Passage(tuple(pieces), name, tuple(heading))
