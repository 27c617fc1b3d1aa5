"""Tell what a small picture stands for: an emoji, an icon that a font draws, or a tick in a table's cell."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from collector.page.characters import tidy

_EMOJI = re.compile(
    r"(?:[\u203c\u2049\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
    r"[\u200d\ufe0f\U000e0020-\U000e007f]*|[\d#*]\ufe0f?\u20e3){1,12}"
    r"|:[\w+-]{1,40}:(?:t\d:)?|[:;]-?[()DPpo|/]"  # forums write :smile: or :-)
)
# An icon font draws a whole name, such as `arrow_back`, as one glyph, or uses the private area.
ICON_NAME = re.compile(r"\s*(?:[a-z\d]{0,20}[a-z][a-z\d_]{1,40}|[\ue000-\uf8ff])\s*")
_PICTURES = ("img", "svg", "i", "span")
_MOST_WORDS, _LONGEST = 4, 40  # more than that describes a picture, and is no cell's value
_DRAWN = {
    "✓": re.compile(r"[a-z]-(?:circle-|square-)?(?:check|checkmark|tick|ok|yes)(?![a-z])"),
    "✗": re.compile(r"[a-z]-(?:circle-|square-)?(?:times|xmark|cross|close|remove|x)(?![a-z]|-\d)"),
}


def emoji(image: dict[str, str]) -> str:
    """Return the emoji that an image with these attributes draws, or an empty string."""
    said = image.get("alt", "").strip()
    return said if _EMOJI.fullmatch(said) else ""


def pictured_value(cell: HtmlElement, shown: dict[HtmlElement, tuple[int, int]]) -> str:
    """Return what the pictures in a cell with no text say, such as "Yes" or a tick."""
    values = (_value(picture) for picture in cell.iter(*_PICTURES) if picture in shown)
    return " ".join(dict.fromkeys(filter(None, values)))


def _value(picture: HtmlElement) -> str:
    names = (picture.get("alt"), picture.get("aria-label"), picture.get("title"), picture.findtext("title"))
    name = tidy(next(filter(None, names), ""))
    if name:
        return name if len(name) <= _LONGEST and len(name.split()) <= _MOST_WORDS else ""
    classes = picture.get("class", "")[:200]
    return next((sign for sign, pattern in _DRAWN.items() if pattern.search(classes)), "")
