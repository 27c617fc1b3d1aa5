"""Work out what CSS declarations do to the text of an element."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from collector.page.css import Declarations

# Each branch starts with a rare character, which lets `re` skip ahead, and looks back for the property.
_MAY_HIDE = re.compile(
    r":(?:(?<=\s:)|(?<=display:)\s*none|(?<=visibility:)\s*[hc]|(?<=clip:)|(?<=clip-path:)|(?<=indent:)\s*100%"
    r"|(?<=opacity:)\s*(?:0?\.0|0(?![.\d])|[0-4]%)|(?:(?<=left:)|(?<=right:)|(?<=bottom:))\s*\d{3}"
    r"|(?:(?<=font:)|(?<=font-size:))\s*(?:0(?![.\d])|0?\.[01]|[012]?\.\d+p|[012]p|1?\d%)"
    r"|(?<=scale:)\s*0(?!\.[1-9]))|\((?:(?<=opacity\()|(?<=scale\()|(?<=scale\w\())\s*(?:0?\.0|0(?!\.[1-9])|[0-4]%)"
    r"|-(?<=[:(, ]-)(?:\d{3}|\d\d[rev])|/\*|\\(?!\w{4}['\"])"
)
_FLAT = re.compile(r"(?:height|width)\s*:\s*(?:0|1p|\.)")
_INK = re.compile(r"color(?<![\w-]color)\s*:\s*([^;!]*)")
_PAPER = re.compile(r"background(?:-color)?\s*:\s*([^;!]*)")
_LENGTH = re.compile(r"(-?\d*\.?\d+(?:e\d)?)([a-z%]*)")
# A length in any other unit is not known, and so hides nothing.
_PIXELS = {"": 1, "px": 1, "pt": 1, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78}
_PIXELS |= {"em": 16, "rem": 16, "ex": 8, "ch": 8, "%": 0.16, "vw": 12.8, "vh": 8, "vmax": 12.8, "vmin": 8}
_CLIPPED = re.compile(
    r"rect\((?:\s*[01](?:px)?\s*,?){4}\)|inset\((?:50|100)%\)|circle\(0|polygon\([0px ,]+\)"
)
_SHRUNK = re.compile(r"\b(?:scale[xy]?|opacity)\(0[,)]")
_NUMBER = re.compile(r"(\d*\.?\d+)(%?)")
WHITE = "#ffffff"
_LEAST_CONTRAST = 6  # of 255, in some channel
_FAR = 900  # pixels


class Appearance(NamedTuple):
    """How an element's text looks to a reader, as far as that decides whether it is seen.

    `gone` takes the element's whole subtree. A descendant can undo the rest.
    """

    gone: str = ""  # how: css or off-screen
    invisible: bool = False
    tiny: bool = False
    camouflaged: bool = False
    background: str = ""  # empty when unknown
    apart: bool = False  # laid out as a box of its own, whatever its tag
    mutes_text: bool = False  # invisible, tiny or camouflaged
    at_risk: frozenset[str] = frozenset()  # the tags that a rule may hide in here, or `*`
    reaches_in: bool = False  # any of the last three, by which each child needs a look of its own


def may_hide(body: str, background: str = "") -> bool:
    """Return whether these declarations could hide text.

    This quick test spares most of them the parser.
    """
    body = body.lower()
    if _MAY_HIDE.search(body) or ("overflow" in body and _FLAT.search(body)):
        return True
    if not (inks := _INK.findall(body)):
        return False
    papers = [background, *(_colour(paper.strip()) for paper in _PAPER.findall(body)[-2:])]
    return any(_blends(_colour(ink.strip()), paper) for ink in inks for paper in papers)


def _pixels(value: str | None) -> float | None:
    length = _LENGTH.match(value) if value else None
    if not length or (length[2] not in _PIXELS and float(length[1])):
        return None
    return float(length[1]) * _PIXELS.get(length[2], 0)


def _under(value: str | None, bound: float) -> bool:
    pixels = _pixels(value)
    return pixels is not None and pixels < bound


@lru_cache(maxsize=1024)
def _colour(value: str) -> str:
    """Return a CSS colour as #rrggbb or `transparent`, or unchanged if it cannot be read."""
    if re.fullmatch(r"#[0-9a-f]{3,4}", value):
        value = "#" + "".join(digit * 2 for digit in value[1:])
    if re.fullmatch(r"#[0-9a-f]{8}", value):
        return "transparent" if value[7] == "0" else value.removesuffix("ff")
    if re.fullmatch(r"(?:rgb|hsl)a?\([\d\s.,%/deg]+\)", value) and len(parts := _NUMBER.findall(value)) > 2:
        opacity = _fraction("".join(parts[3])) if len(parts) > 3 else 1
        if opacity < 0.05:
            return "transparent"
        if opacity == 1 and value.startswith("rgb"):
            return "#" + "".join(
                f"{int(min(255, float(n) * (2.55 if part else 1))):02x}" for n, part in parts[:3]
            )
        if opacity == 1 and float(parts[2][0]) >= 99:
            return WHITE
    return {"white": WHITE, "black": "#000000"}.get(value, value)


def _fraction(value: str) -> float:
    number = _NUMBER.fullmatch(value)
    return float(number[1]) / (100 if number[2] else 1) if number else 1


@lru_cache(maxsize=1024)
def _blends(colour: str, background: str) -> bool:
    """Return whether text of this colour cannot be seen on this background."""
    if not re.fullmatch(r"(?:#[0-9a-f]{6}){2}", colour + background):
        return colour in ("transparent", background)
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(background[1:]), strict=True)
    return all(abs(one - other) < _LEAST_CONTRAST for one, other in channels)


def _is_collapsed(style: Declarations) -> bool:
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return True
    faded = min(_fraction(style.get(key, "")) for key in ("opacity", "scale")) < 0.05
    animated = style.get("animation-name", style.get("animation", "none")) != "none"
    if (faded or _SHRUNK.search(style.get("transform", "") + style.get("filter", ""))) and not animated:
        return True
    # A box of no height with padding is the usual way to keep a picture's proportions.
    padded = any(key.startswith("padding-") and _pixels(value) != 0 for key, value in style.items())
    overflow = style.get("overflow", "") + style.get("overflow-y", "")
    cropped = ("hidden" in overflow or "clip" in overflow) and not padded
    sizes = (style.get(key, "") for key in ("height", "max-height", "width", "max-width"))
    return cropped and any(_under(size.replace("%", ""), 1.5) for size in sizes)


def _is_off_screen(style: Declarations) -> bool:
    if _CLIPPED.match(style.get("clip", "")) or _CLIPPED.match(style.get("clip-path", "")):
        return True
    if style.get("text-indent") == "100%" and style.get("overflow") == "hidden":
        return True
    shifts = [style.get(key) for key in ("text-indent", "margin", "margin-left", "margin-top")]
    if style.get("transform", "").startswith("translate"):
        shifts += map(str.strip, style["transform"].partition("(")[2].split(","))
    if style.get("position") in ("absolute", "fixed", "relative"):
        shifts += [style.get("left"), style.get("top"), style.get("right")]
        if any((_pixels(style.get(side)) or 0) > 10 * _FAR for side in ("left", "right", "bottom")):
            return True
    return any(_under(shift, -_FAR) for shift in shifts)


def compute_appearance(declared: Declarations, parent: Appearance) -> Appearance:
    """Return an element's appearance, from its declarations and its parent's appearance."""
    style = {key: value.partition("!")[0].strip() for key, value in declared.items()}
    if _is_off_screen(style):
        return Appearance(gone="off-screen")
    if _is_collapsed(style):
        return Appearance(gone="css")
    _, invisible, tiny, camouflaged, background, _, _, at_risk, _ = parent
    if "visibility" in style:
        invisible = style["visibility"] in ("hidden", "collapse")
    if size := style.get("font-size") or style.get("font", "").partition("/")[0]:
        tiny = _under(size, 2.5)
    painted = style.get("background-color") or style.get("background")
    if painted and _colour(painted) not in ("transparent", "none", "inherit"):
        background, camouflaged = _colour(painted), False
    if ink := style.get("color"):
        gradient = "background-clip" in style or "-webkit-background-clip" in style
        camouflaged = _blends(_colour(ink), background) and not gradient
    apart = style.get("display", "").startswith(("block", "flex", "grid", "table", "list"))
    mutes_text = invisible or tiny or camouflaged
    reaches_in = apart or mutes_text or bool(at_risk)
    return Appearance("", invisible, tiny, camouflaged, background, apart, mutes_text, at_risk, reaches_in)
