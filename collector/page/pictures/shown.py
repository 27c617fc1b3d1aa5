"""Find the pictures that a page shows: all of them for its opt-outs, and those of its content to collect."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.page.agents import addresses_agents
from collector.page.characters import tidy
from collector.page.marks import base_url
from collector.page.parse import Parsed
from collector.page.pictures import is_named_picture
from collector.urls import resolve, split

ICON_PIXELS = 48  # on the longer side

_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")  # a lazy picture's `src` is a placeholder
_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_IN_SET = re.compile(r"[\s,]*+(\S*[^\s,])(?:,+(?!\S)|\s++(?:(\d+(?:\.\d+)?)([wx]))?[^,]*+|$)")
_USUAL_WIDTH = 600  # what `1x` stands for when it must be ranked against a width
_NOT_RASTER = re.compile(r"\.(?:svgz?|ico)(?:\?|$)", re.I)
_PAGE_ABOUT_FILE = re.compile(r"/[^/?]*(?::|%3A)[^/]*$|/blob/", re.I)  # a wiki's or a code host's
_FURNITURE_TAGS = frozenset({"nav", "aside", "header", "footer"})
_FURNITURE_ROLES = frozenset({"banner", "navigation", "contentinfo", "complementary"})
_FURNITURE_NAMES = re.compile(
    r"(?<![a-z])(?:logos?|brand|icons?|avatar|gravatar|emoji|smiley|badge|sidebar|menu|nav|navbar|masthead"
    r"|footer|ads?|advert\w*|sponsor\w*|share|social|related|comments?|breadcrumbs?)(?![a-z])"
)
_FURNITURE_FILES = re.compile(r"(?<![a-z])(?:logo|favicon|icons?|avatars?|emoji|spacer)(?![a-z])", re.I)
_WORD = re.compile(r"[^\W_]+")
_NUMBERED = re.compile(r"[a-z][-_]?\d{4}", re.I)  # as in IMG_1234
_INSTRUCTION = re.compile(r"\W*click (?:here|to|for|on)\b", re.I)


class ShownPicture(NamedTuple):
    """A picture in a page's content, by its addresses from the largest size down."""

    urls: tuple[str, ...]
    is_linked: bool  # the first is where a link round it leads
    caption: str = ""
    method: str = ""  # figcaption, caption, alt or title


def every_picture(page: Parsed) -> tuple[str, ...]:
    """Return every address of every picture on a page, and of the picture files that it links to."""
    root = page.root
    base = base_url(root, page.document.url)
    written = chain(
        (source for image in root.iter("img") for source in _sizes(image)),
        (meta.get("content", "") for meta in root.iterfind(".//meta[@property='og:image']")),
    )
    links = (resolve(base, link.get("href", "")) for link in root.iter("a"))
    files = (link for link in links if link and is_named_picture(link))
    return tuple(dict.fromkeys(chain(filter(None, (resolve(base, each) for each in written)), files)))


def content_pictures(page: Parsed, *, captions: bool = False) -> list[ShownPicture]:
    """Return the pictures of a page's content, without logos, icons and the like.

    They are told by their place in the markup, since a gallery has no main text to go by.
    """
    root = page.root
    base, landmarks = base_url(root, page.document.url), _round_the_content(root)
    found = []
    for image in root.iter("img"):
        resolved = (resolve(base, source) for source in _sizes(image))
        sizes = [url for url in resolved if url and not _NOT_RASTER.search(url)]
        anchors = (each for each in image.iterancestors("a") if "nofollow" not in each.get("rel", "").lower())
        link = next((resolve(base, each.get("href", "")) for each in anchors), None)
        if not sizes or _is_furniture(image, landmarks):
            continue
        larger = [link] if link and is_named_picture(link) and not _PAGE_ABOUT_FILE.search(link) else []
        if not larger and _figcaption(image) is None and _is_decoration(image, sizes[0], link):
            continue
        urls = (*larger, *sizes)
        found.append(ShownPicture(urls, bool(larger), *(_caption(page, image, urls) if captions else ())))
    return found


def _sizes(image: HtmlElement) -> Iterator[str]:
    """Yield a picture's addresses as they are written, the largest first."""
    stated = image.get("width", "")
    unit = int(stated) if stated.isdecimal() and len(stated) < 6 else _USUAL_WIDTH
    others = (each for picture in image.iterancestors("picture") for each in picture.iter("source"))
    sets = (holder.get(name, "") for holder in (image, *others) for name in _SETS)
    ranked = [
        (float(number or 1) * (1 if kind == "w" else unit), address)
        for written in sets
        for address, number, kind in _IN_SET.findall(written)
    ]
    plain = [address for name in _SOURCES if (address := image.get(name, "").strip())]
    if plain and stated.isdecimal():  # a set may offer only smaller sizes
        ranked.append((unit, plain[0]))
    yield from (address for _, address in sorted(ranked, key=lambda each: -each[0]))
    yield from plain


def _round_the_content(root: HtmlElement) -> set[HtmlElement]:
    """Return the elements that hold the page's main part, whose names may only describe its layout."""
    mains = [*root.iter("main"), *root.iterfind(".//*[@role='main']")] or list(root.iter("article"))[:1]
    inner = (each for main in mains for each in main.iter("article") if each.find(".//h1") is not None)
    headlines = () if mains else (each.getparent() for each in root.iter("h1"))
    anchors = (*mains, *inner, *headlines, *root.iter("body"))
    return {holder for each in anchors for holder in (each, *each.iterancestors())}


def _is_furniture(image: HtmlElement, landmarks: set[HtmlElement]) -> bool:
    for holder in (image, *image.iterancestors()):
        if holder.tag == "template" or holder.get("role") in _FURNITURE_ROLES:
            return True
        if holder.tag in _FURNITURE_TAGS:  # an article's own header holds its lead picture
            if holder.tag != "header" or next(holder.iterancestors("article", "main"), None) is None:
                return True
        elif holder not in landmarks and _FURNITURE_NAMES.search(_names(holder)):
            return True
    return False


def _names(element: HtmlElement) -> str:
    """Return an element's id and classes, without those that name a post's tags or what it comes with."""
    words = f"{element.get('id', '')} {element.get('class', '')}".lower().split()
    return " ".join(word for word in words if not word.startswith(("tag-", "category-", "has-", "with-")))


def _is_small(image: HtmlElement) -> bool:
    sides = (image.get(name, "").removesuffix("px") for name in ("width", "height"))
    stated = [int(side) for side in sides if side.isdecimal() and len(side) < 6]
    return bool(stated) and (max(stated) <= ICON_PIXELS or min(stated) <= 1)


def _is_decoration(image: HtmlElement, url: str, link: str | None) -> bool:
    leads_home = link is not None and split(link).target == "/"
    is_named_so = _FURNITURE_FILES.search(split(url).target.partition("?")[0]) is not None
    return _is_small(image) or leads_home or is_named_so or image.get("role") in ("presentation", "none")


def _figcaption(image: HtmlElement) -> HtmlElement | None:
    """Return the caption of a picture's own figure. Several stand all above their pictures, or all below."""
    figure = next(image.iterancestors("figure", "figcaption"), None)
    if figure is None or figure.tag == "figcaption":  # an icon in a caption is not what it describes
        return None
    own = [each for each in figure.iter("img", "figcaption") if next(each.iterancestors("figure")) is figure]
    at = own.index(image)
    before, after = own[:at][::-1], own[at:]
    nearest = before + after if own[0].tag == "figcaption" else after + before
    return next((each for each in nearest if each.tag == "figcaption"), None)


def _named_caption(page: Parsed, image: HtmlElement) -> HtmlElement | None:
    """Return the element straight after a picture, or after its frame, if its class calls it a caption."""
    for frame in (image, *image.iterancestors()):
        if len(list(islice(frame.iter("img"), 2))) > 1 or page.layout.text(frame):
            break
        after = next(frame.itersiblings("*"), None)
        if after is not None and "caption" in _names(after) and after.find(".//img") is None:
            return after
    return None


def _caption(page: Parsed, image: HtmlElement, urls: tuple[str, ...]) -> tuple[str, str]:
    """Return a picture's caption and where it stood. Hidden words and those aimed at AI agents are none."""
    below = {"figcaption": _figcaption(image), "caption": _named_caption(page, image)}
    offered = {
        method: [text for _, text in page.layout.pieces(each)]
        for method, each in below.items()
        if each is not None
    }
    if not _is_small(image):  # an icon's words are about its link
        offered |= {name: [image.get(name, "")] for name in ("alt", "title")}
    for method, blocks in offered.items():
        text = tidy(" ".join(takewhile(lambda block: not _is_about_the_file(block, urls), blocks)))
        if text and not addresses_agents(text):
            return text, method
    return "", ""


def _is_about_the_file(text: str, urls: tuple[str, ...]) -> bool:
    """Return whether a text names the file or says how to open it, as "Thumbnail of a.jpg" does."""
    words = _WORD.findall(text.lower())
    is_cameras_name = _NUMBERED.search(text) and set(words) <= set(_WORD.findall(" ".join(urls).lower()))
    last = tidy(text).rpartition(" ")[2]
    return bool(is_cameras_name or is_named_picture(f"//host/{last}") or _INSTRUCTION.match(text))
