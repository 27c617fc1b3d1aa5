"""Find one message with its headers, as a mailing list's archive shows it."""

from __future__ import annotations

import re
from itertools import takewhile

from collector.page.layout import Layout
from collector.page.posts.body import Stretch, read_body
from collector.page.posts.model import Piece, Post, Stamp
from collector.page.posts.names import name_in
from collector.page.posts.times import CLOCK

_OPENING = 60  # blocks, among which the headers stand
_MOST_HEADERS = 14
_HEADER = re.compile(r"([A-Z][\w-]{1,20}) ?(?::(?: \|)?| \|)\s*(.*)")
_MAIL_TIME = re.compile(r"(?=.*\b\d{4}\b).*\d:\d\d(?::\d\d)?\b")
_BARE_TIME = re.compile(r"[A-Z][a-z]{2},? .*\d\d:\d\d:\d\d.{0,20}")
_ADDRESS = re.compile(r"\s*<?\S+(?:@| at )\S+\.\S+\Z")
_IN_BRACKETS = re.compile(r"\S+(?:@| at )\S+ \((.+)\)")
_ADDRESSING = re.compile(r"(?i)(?:to|cc|from|subject|message-id|in-reply-to):")
_TO_OTHERS = re.compile(r"(?i)\W*(?:prev(?:ious)?|next|follow-ups?|references|messages sorted by)\b.{0,24}:")


def find_message(layout: Layout) -> Post | None:
    """Return the page's message, if the page is one.

    Its subject must be the page's title, so that a manual's example of a mail is not taken for one.
    """
    runs = layout.runs[:_OPENING]
    if not any(":" in run.text and CLOCK.search(run.text, 0, 1000) for run in runs):
        return None
    lines = [Piece(number, line) for number, run in enumerate(runs) for line in run.text.split("\n")[:30]]
    title = " ".join((layout.root.findtext(".//title") or "").split())
    for at, (block, line) in enumerate(lines):
        header = _HEADER.fullmatch(line)
        if header and header[1].lower() in ("date", "sent") and _MAIL_TIME.match(header[2]):
            near = lines[max(0, at - _MOST_HEADERS // 2) : at + _MOST_HEADERS // 2]
            found = [(each, _HEADER.fullmatch(each.text)) for each in reversed(near)]
            headers = {pair[1].lower(): Piece(each.block, pair[2]) for each, pair in found if pair}
            after = _headers_from(layout, lines[at:])
            sender, time, last = headers.get("from"), Piece(block, header[2]), after[-1]
            subject = headers.get("subject") or _heading(layout, block)
        elif at and _BARE_TIME.fullmatch(line) and _ADDRESS.search(lines[at - 1].text):
            sender, time, last, subject = lines[at - 1], lines[at], lines[at], _heading(layout, block)
        else:
            continue
        if sender and subject and subject.text and subject.text[:40] in title:
            return _message(layout, sender, time, subject, last)
    return None


def sender_in(text: str) -> str:
    """Return the name in a `From` header, or else its address."""
    named = _IN_BRACKETS.fullmatch(text)
    return name_in(named[1] if named else _ADDRESS.sub("", text)) or text.strip("<> ")


def _headers_from(layout: Layout, lines: list[Piece]) -> list[Piece]:
    """Return the headers with which some lines open. A body may open with what looks like one."""
    first = lines[0].block
    is_listed = layout.runs[first].kind in ("item", "row")

    def is_header(line: Piece) -> bool:
        is_near = line.block == first or (is_listed and layout.runs[line.block].kind in ("item", "row"))
        return is_near and bool(_HEADER.fullmatch(line.text))

    return list(takewhile(is_header, lines))


def _heading(layout: Layout, before: int) -> Piece | None:
    headings = [Piece(number, run.text) for number, run in enumerate(layout.runs[:before]) if run.level]
    return headings[-1] if headings else None


def _message(layout: Layout, sender: Piece, time: Piece, subject: Piece, last_header: Piece) -> Post:
    rest = layout.runs[last_header.block].text.partition(last_header.text)[2].strip()
    stretches, elements = [Stretch(Piece(last_header.block, rest))] if rest else [], []
    rules = {layout.spans[rule][0] for rule in layout.root.iter("hr") if rule in layout.spans}
    for number, run in enumerate(layout.runs[last_header.block + 1 :], last_header.block + 1):
        leads_away = run.kind != "code" and (_TO_OTHERS.match(run.text) or run.linked > 0.6)
        if not stretches and (leads_away or _ADDRESSING.match(run.text)):
            continue
        follows_rule = not rules.isdisjoint(range(layout.runs[number - 1].end, run.start + 1))
        if stretches and run.kind != "code" and (_TO_OTHERS.match(run.text) or (follows_rule and leads_away)):
            break
        if stretches and follows_rule and run.kind in ("item", "heading"):
            break
        quotes = [each.number for each in run.within if each.kind == "quote"]
        piece = Piece(number, run.text)
        stretches.append(Stretch(piece, "quoted", quotes[0]) if quotes else Stretch(piece))
        elements.append(run.element)
    end = stretches[-1].piece.block if stretches else last_header.block
    author = Piece(sender.block, sender_in(sender.text))
    blocks = range(min(sender.block, time.block), end + 1)
    return Post(author, Stamp(time), *read_body(stretches), blocks, subject=subject, elements=tuple(elements))
