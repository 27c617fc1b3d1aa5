"""A text's shape: `0` for each digit, `A` and `a` for letters, and `?` beyond Latin-1.

`re` skips quickly to a fixed first character, and to nothing else. So the detectors find their
candidates in the shape, by patterns that start with `0`, and look at the text only there.
"""

from __future__ import annotations

_CLASSES = bytes(
    ord("0" if "0" <= c <= "9" else "A" if c.isupper() else "a" if c.islower() else " " if c == "\xa0" else c)
    for c in map(chr, range(256))
)


def shape_of(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(_CLASSES)
