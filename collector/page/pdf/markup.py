"""Write a PDF's passages as HTML."""

from __future__ import annotations

import re
from collections import Counter
from html import escape

from collector.page.pdf.passages import MARKER, BodyText, Passage

_WORD = re.compile(r"\w+(?:-\n?\w+)*")
_BROKEN = re.compile(r"\b(\w+)[-\u2010]\n(?=(\w+))")
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Thai, Lao, Chinese and Japanese
_JOINED = re.compile(rf"\xad\n|(?<=[{_UNSPACED}])\n(?=[{_UNSPACED}])|(?<=\w[-–—/])\n")
_LEADER = re.compile(r"(?: ?\.){8,}")  # in a table of contents
_TAGS = str.maketrans({"\x01": "<sup>", "\x02": "</sup>", "\x03": "<sub>", "\x04": "</sub>", "\n": " "})
_LONGEST_HEADING = 200


class Writer:
    """Writes passages as HTML. It judges headings and broken words by the whole document."""

    def __init__(self, passages: list[Passage], body: BodyText) -> None:
        self._size, self._bold = body.size, body.bold
        self._words: Counter[str] = Counter()
        for passage in passages:
            self._words.update(_WORD.findall(passage.text.lower()))
        headings = [passage for passage in passages if self._is_heading(passage)]
        sizes = Counter(round(heading.size) for heading in headings)
        first = max((round(heading.size) for heading in headings[:3]), default=0)
        # Sizes that only a title page uses would push every other heading down.
        self._ranks = [size for size, count in sizes.items() if count > 1 or size == first or len(sizes) < 4]

    def html(self, passages: list[Passage]) -> str:
        parts: list[str] = []
        lists: list[tuple[float, str]] = []  # those that are open: indent and tag
        for passage in passages:
            heading = self._is_heading(passage)
            marker = MARKER.match(passage.text) if passage.kind == "text" and not heading else None
            tag = marker and ("ol" if marker[1] else "ul")
            slack = passage.size * 0.7
            while lists and (
                not marker
                or passage.indent < lists[-1][0] - slack
                or (passage.indent < lists[-1][0] + slack and tag != lists[-1][1])
            ):
                parts.append(f"</li></{lists.pop()[1]}>")
            if marker and tag:
                number = int(marker[1] or 0)
                if lists and not slack < passage.indent - lists[-1][0] < 8 * slack:
                    parts.append("</li>")
                else:
                    lists.append((passage.indent, tag))
                    parts.append(f'<ol start="{number}">' if marker[1] else "<ul>")
                parts += [
                    f'<li value="{number}">' if marker[1] else "<li>",
                    self.inline(passage.text[marker.end() :]),
                ]
            elif passage.rows:
                rows = ("".join(f"<th>{self.inline(cell)}</th>" for cell in row) for row in passage.rows)
                parts += ["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"]
            elif passage.kind == "code":
                parts.append(f"<pre>{escape(passage.text)}</pre>")
            else:
                tag = f"h{self._level(passage)}" if heading else "p"
                parts.append(f"<{tag}>{self.inline(passage.text)}</{tag}>")
        return "".join([*parts, *(f"</li></{tag}>" for _, tag in reversed(lists))])

    def inline(self, text: str) -> str:
        """Return a passage's text as one line of HTML, with its broken words joined."""
        text = _JOINED.sub("", _BROKEN.sub(self._mended, text))
        return escape(_LEADER.sub(" …", text)).translate(_TAGS)

    def _mended(self, broken: re.Match[str]) -> str:
        """Return the first half of a broken word, with its hyphen only if the word has one of its own."""
        first, second = broken[1], broken[2]
        start, end = first.lower(), second.lower()
        whole, hyphenated = self._words[start + end], self._words[f"{start}-{end}"]
        if not (first[-1].isalpha() and second[0].isalpha()):
            keep = True
        elif whole or hyphenated:
            keep = hyphenated > whole
        else:
            both_are_words = len(start) > 3 and len(end) > 3 and self._words[start] and self._words[end]
            keep = bool(both_are_words) or first[-1].isupper() != second[0].isupper() or len(first) == 1
        return f"{first}-" if keep else first

    def _is_heading(self, passage: Passage) -> bool:
        text = passage.text
        if passage.kind != "text" or len(text) > _LONGEST_HEADING or sum(map(str.isalpha, text)) < 2:
            return False
        if _LEADER.search(text) or ((marker := MARKER.match(text)) and not marker[1]):
            return False
        if passage.size > 1.15 * self._size:
            return passage.bold or passage.size > 1.35 * self._size or not text.endswith((".", ",", ":"))
        stands_out = passage.bold and not self._bold and passage.size > 0.95 * self._size
        return stands_out and len(text) < 100 and not text.endswith((".", ",", ":"))

    def _level(self, heading: Passage) -> int:
        return min(6, 1 + sum(size > round(heading.size) for size in self._ranks))
