"""Decide which of the places that like units share hold the body, the name and the time.

A *unit* is the stretch of a page that may be one post. A *slot* is a place in the template that wrote it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from math import sqrt
from statistics import fmean
from typing import NamedTuple
from urllib.parse import unquote

from lxml.html import HtmlElement

from collector.page.locales.conventions import Conventions
from collector.page.posts.hints import PROFILE, is_beside_name
from collector.page.posts.model import WITHDRAWN_POST, Piece, Stamp
from collector.page.posts.names import LEAD, LONGEST_NAME, name_in
from collector.page.posts.times import CLOCK, ISO, looks_like_time, read_time
from collector.page.posts.tree import Tree, kind_of, upwards

_CONTAINERS = frozenset({"div", "td", "dd", "article", "section", "main", "body", "form", "header", "footer"})
_INLINE = frozenset({"a", "span", "b", "strong", "i", "em", "font", "bdi"})
_CONTROLS = frozenset({"button", "select", "label", "nav", "textarea"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_ANOTHER_TIME = re.compile(
    r"(?i)join|regist|since|\bseit\b|member|mitglied|dabei|inscri|founded|edit|modif|updated|geändert"
    r"|bearbeitet|last (?:seen|visit|active|online)"
)
_ENDS_WITH_LEAD = re.compile(r"(?i)(?:\b(?:by|von|par|por|from|author|autor|reporter)|\bот):?\s*\Z")
_SAYS = re.compile(r"(?i)\s*(?:says|said|wrote|writes|replied|commented|sagt|schrieb|dit|dice)\b")
_CONTROL = re.compile(
    r"(?i)(?:reply|quote|report|share|like|edit|top|permalink|link|antworten|zitieren|follow|post(?:ed|s)?"
    r"|mon|tue|wed|thu|fri|sat|sun|today|yesterday|heute|gestern"
    r"|comments?|log in|sign up"
    r"|read more|answered|asked|opened|at|on|in|\w+ this (?:post|answer|question|comment))\W*\d*"
)
_RANK = re.compile(r"(?i)\b(?:members?|moderator|administrator|newbie|registered|offline|online|mitglied)\Z")
_TIME_ATTRIBUTES = ("datetime", "content", "title", "data-date", "data-datetime", "data-original-title")
_MOST_NAMES = 40  # that are weighed in one unit


class Name(NamedTuple):
    """A short text that may be the poster's name."""

    part: int
    text: str
    evidence: float  # from its own markup
    slots: tuple[str, str]  # of its own element, and of its block
    link: str


@dataclass
class Unit:
    """Some adjacent siblings, and what has been found in them."""

    elements: list[HtmlElement]
    parts: range
    anchor: int
    body: list[HtmlElement] = field(default_factory=list)
    weight: float = 0  # about how many characters of the body are prose
    name: Name | None = None
    time: int | None = None

    def around(self, element: HtmlElement) -> Iterator[HtmlElement]:
        """Yield an element and those of its ancestors that lie in the unit."""
        outside = self.elements[0].getparent()
        return takewhile(lambda each: each is not outside, upwards(element))


def is_quotation(tree: Tree, element: HtmlElement) -> bool:
    """Return whether an element quotes. Some templates put every post's body in a `<blockquote>`."""
    said = tree.hints(element)
    if element.tag == "blockquote":
        return said.quote or not (said.body or said.signature or said.furniture)
    return said.quote and element.tag in ("div", "aside", "table", "fieldset", "figure", "dl")


def is_signature(tree: Tree, unit: Unit, element: HtmlElement) -> bool:
    """Return whether an element is a signature. Some templates give that name to the byline."""
    return tree.hints(element).signature and unit.anchor not in tree.span(element)


def is_another_time(tree: Tree, part: int) -> bool:
    """Return whether a time is labelled as that of an edit, or of the day on which someone joined."""
    before = "".join(tree.parts[max(0, part - 3) : part]).strip()
    label = before[-25:] if not looks_like_time(before[-25:]) else ""
    words = re.split(r"\d", tree.parts[part], maxsplit=1)[0]
    is_one_line = tree.layout.block_at(part - 1) == tree.layout.block_at(part)
    near = label if label.endswith(":") or is_one_line or tree.owners[part].tag == "dd" else ""
    classes = " ".join(each.get("class", "") for each in upwards(tree.owners[part], 2))
    return bool(_ANOTHER_TIME.search(f"{near} {words}") or re.search(r"(?i)join|edit|regist", classes))


def choose_bodies(tree: Tree, units: Sequence[Unit]) -> None:
    """Give each unit the elements of the slot that holds the most prose, and the least that repeats."""
    texts = [[(n, text) for n in unit.parts if (text := tree.parts[n].strip())] for unit in units]
    seen = Counter(key for some in texts for key in {(tree.slot(tree.owners[n]), text) for n, text in some})
    held: list[defaultdict[HtmlElement, float]] = []
    for unit, some in zip(units, texts, strict=True):
        weights = defaultdict[HtmlElement, float](float)
        known: dict[HtmlElement, tuple[HtmlElement, float]] = {}
        for part, text in some:
            owner = tree.owners[part]
            holder, worth = known.get(owner) or known.setdefault(owner, _holder(tree, unit, owner))
            is_label = seen[tree.slot(owner), text] > 1 or (len(text) < 50 and looks_like_time(text))
            is_label = (is_label or not any(map(str.isalpha, text))) and text != WITHDRAWN_POST
            weights[holder] += worth * len(text) * (0.05 if is_label else 1 if len(text) > 20 else 0.4)
        held.append(weights)
    votes = defaultdict[str, float](float)
    for weights in held:
        by_kind = defaultdict[str, float](float)
        for holder, weight in weights.items():
            by_kind[_body_slot(holder)] += weight
        for slot, weight in by_kind.items():
            votes[slot] += sqrt(weight)
    best = max(votes, key=votes.__getitem__, default="")
    for unit, weights in zip(units, held, strict=True):
        body = [holder for holder in weights if _body_slot(holder) == best]
        if any(not _is_furniture(tree, each) for each in body):
            body = [each for each in body if not _is_furniture(tree, each)]
        if not body:  # it may hold only a list, a quotation or a picture
            inside = (each for top in unit.elements for each in top.iter(best.split(".")[0].split(" ")[0]))
            body = [each for each in inside if _body_slot(each) == best and each in tree.layout.spans]
        worded = [each for each in body if any(is_prose(tree, part) for part in tree.span(each))]
        body = worded or body  # the post's number and time may stand in a box like the body's
        unit.weight = sum(weights.get(each, 0) for each in body)
        unit.body = [each for each in body if set(body).isdisjoint(each.iterancestors())]


def _is_furniture(tree: Tree, element: HtmlElement) -> bool:
    return tree.hints(element).furniture and tree.layout.size(element) < 200 and element.tag != "li"


def is_prose(tree: Tree, part: int, at_least: int = 1) -> bool:
    """Return whether a part has so many letters, and is neither a link nor a time."""
    text = tree.parts[part].strip()
    is_time = len(text) < 50 and looks_like_time(text)
    return tree.owners[part].tag != "a" and not is_time and sum(map(str.isalpha, text[:200])) >= at_least


def _body_slot(element: HtmlElement) -> str:
    kind, parent = kind_of(element), element.getparent()
    return kind if "." in kind or parent is None else f"{kind} {kind_of(parent)}"


def _holder(tree: Tree, unit: Unit, owner: HtmlElement) -> tuple[HtmlElement, float]:
    """Return the box in which a text stands as prose, and how much that speaks for the box being the body."""
    around, worth = list(unit.around(owner)) or [owner], 1.0
    quotes = [at for at, each in enumerate(around[:-1]) if is_quotation(tree, each)]
    if quotes:
        around, worth = around[quotes[-1] + 1 :], 0.2
    for each in around:
        tag = each.tag
        if tag in _CONTROLS or tree.hints(each).signature or _is_furniture(tree, each):
            worth *= 0.02
        elif tag == "a" or tag in _HEADINGS:
            worth *= 0.2
    for at, each in enumerate(around):
        said = tree.hints(each)
        if not (each.tag in _CONTAINERS or (said.body and each.tag not in ("a", "p"))):
            continue
        parent = each.getparent()
        # A bare <div> is a paragraph, if the box around it holds no more of the post than its body.
        is_bare = each.tag == "div" and not each.get("class") and at + 1 < len(around)
        is_wrapper = at + 1 < len(around) and tree.hints(parent).body and not said.body
        is_wrapper = is_wrapper and tree.layout.size(parent) == tree.layout.size(each)
        if not is_wrapper and not (is_bare and unit.anchor not in tree.span(parent)):
            is_about = (said.person or said.furniture) and not said.body
            worth *= 0.5 if unit.anchor in tree.span(each) else 1
            return each, worth * (0.2 if is_about else 1.5 if said.body else 1)
    return around[-1], worth


def outside_body(tree: Tree, unit: Unit) -> list[int]:
    """Return a unit's parts that may be its header. A body without a box of its own shares one with that."""
    body = [span for span in map(tree.span, unit.body) if unit.anchor not in span]
    return [
        part
        for part in unit.parts
        if not tree.parts[part].isspace() and not any(part in span for span in body)
    ]


def choose_names(tree: Tree, units: Sequence[Unit], title: str) -> float:
    """Give each unit its poster's name, and return how strongly the markup says that these are names."""
    found = [list(_names(tree, unit, title)) for unit in units]
    by_slot = defaultdict(list)
    for name in (name for names in found for name in names):
        for slot in name.slots:
            by_slot[slot].append(name)
    merit = {}
    for slot, names in by_slot.items():
        share, different = len(names) / len(units), len({name.text for name in names})
        is_fixed = different == 1 and len(names) > 1
        merit[slot] = (
            3 * share + fmean(name.evidence for name in names) - (2.5 if names[0].link else 4.5) * is_fixed
        )
        merit[slot] += -6 if _are_serial_numbers(names) else different / len(units)

    def score(name: Name) -> float:
        return max(merit[slot] for slot in name.slots) + name.evidence

    for unit, names in zip(units, found, strict=True):
        unit.name = max((name for name in names if score(name) >= 3), key=score, default=None)
    return fmean(unit.name.evidence if unit.name else 0 for unit in units)


def _are_serial_numbers(names: Sequence[Name]) -> bool:
    """Return whether texts are links that only number the posts, such as "msg4" and "msg5"."""
    are_links = all(name.link and not PROFILE.search(name.link) for name in names)
    stems = {_letters(name.text) for name in names}
    return are_links and len(stems) == 1 < len({name.text for name in names})


def _names(tree: Tree, unit: Unit, title: str) -> Iterator[Name]:
    parts = [part for part in outside_body(tree, unit) if len(tree.parts[part].strip()) < 2 * LONGEST_NAME]
    parts = sorted(sorted(parts, key=lambda part: abs(part - unit.anchor))[:_MOST_NAMES])
    inner = [each for top in unit.elements for each in top.iter("img", top.tag)]
    echoes = " ".join(each.get("alt") or each.get("data-author") or "" for each in inner).casefold()
    counts, stamp_block = Counter[str](), tree.layout.block_at(unit.anchor)
    opened = set[HtmlElement]()
    for at, part in enumerate(parts):
        written, owner = tree.parts[part].strip(), tree.owners[part]
        text = name_in(written)
        is_control = owner.tag in ("button", "label") and not _is_of_person(tree, owner)
        if not text or is_control or _CONTROL.fullmatch(text) or (looks_like_time(text) and " " in text):
            continue
        around = list(unit.around(owner))
        if any(is_quotation(tree, each) or is_signature(tree, unit, each) for each in around[:-1]):
            continue
        link = next((each.get("href", "") for each in around[:4] if each.tag == "a"), "")
        said = [tree.hints(each) for each in around[:4]]
        before = tree.parts[parts[at - 1]] if at else ""
        after = tree.parts[parts[at + 1]] if at + 1 < len(parts) else ""
        words, boxes = text.split(), {each for each in around[:6] if _is_of_person(tree, each)}
        nearest = takewhile(lambda each: not _is_of_person(tree, each), around[:2])
        wrappers = (each for each in nearest if each.tag != "a" and unit.anchor not in tree.span(each))
        is_beside = any(is_beside_name(each.get("class", "")) for each in wrappers)
        opens = not is_beside and bool(boxes - opened)  # it is the first text of what is marked as a person
        opened.update(boxes if opens else ())
        signs = (
            (3, PROFILE.search(link) and not link.startswith("mailto")),
            (2, opens),
            (0.5, any(each.person and not each.no_name for each in said[:2])),
            (0.5, not counts),
            (-2, not link and _RANK.search(text)),
            (2, LEAD.match(written) or _ENDS_WITH_LEAD.search(before)),
            (2, _SAYS.match(after) or _SAYS.match(written.partition(text)[2])),
            (
                1,
                text.casefold() in echoes
                or _letters(text) == _letters(unquote(link).rstrip("/").split("/")[-1]),
            ),
            (0.5, link or owner.tag in ("b", "strong", "cite")),
            (0.5, abs(tree.layout.block_at(part) - stamp_block) <= 1),
            (-3, is_beside),
            (-3, written.endswith(":") and text == written[:-1].strip() and after[:1].isdecimal()),
            (-3, before.strip().endswith(":") and not _ENDS_WITH_LEAD.search(before) and len(before) < 20),
            (
                -4,
                len(text) > 10
                and not PROFILE.search(link)
                and text.casefold().removeprefix("re: ")[:30] in title,
            ),
            (-2, words[0][0].isdecimal() and len(words) > 1),
            (-1, len(words) > 3),
            (-1, text.startswith(("[", "("))),
            (-2, text.endswith((".", "?", "!")) and len(words) > 2),
        )
        # A name's colour, weight and link vary with its owner's rank, so its block is a slot too.
        box = next((each for each in around if each.tag == "a" or each.get("class")), owner)
        block = next((each for each in around if each.tag not in _INLINE), owner)
        own, shared = tree.slot(box), f"in {tree.slot(block)}"
        counts.update((own, shared))
        evidence = sum(worth for worth, holds in signs if holds) - 0.02 * at
        yield Name(part, text, evidence, (f"{own} {counts[own]}", f"{shared} {counts[shared]}"), link)


def _is_of_person(tree: Tree, element: HtmlElement) -> bool:
    return bool(tree.hints(element).person) and not tree.hints(element).no_name


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))


def choose_times(tree: Tree, units: Sequence[Unit], stamps: set[int], conventions: Conventions) -> None:
    """Give each unit the time of its writing, as against that of an edit or of its poster's joining."""
    by_slot = defaultdict[str, dict[int, int]](dict)
    for number, unit in enumerate(units):
        counts = Counter[str]()
        for part in filter(stamps.__contains__, outside_body(tree, unit)):
            if not any(is_quotation(tree, each) for each in list(unit.around(tree.owners[part]))[:-1]):
                slot = tree.slot(tree.owners[part])
                counts[slot] += 1
                by_slot[f"{slot} {counts[slot]}"][number] = part

    def merit(parts: dict[int, int]) -> float:
        found = [stamp_at(tree, part) for part in list(parts.values())[:8]]
        days = [moment.value[:10] for stamp in found if (moment := read_time(stamp, conventions))]
        steps = {earlier < later for earlier, later in pairwise(days[1:]) if earlier != later}
        return (
            3 * len(parts) / len(units)
            + fmean(bool(CLOCK.search(" ".join([each.shown.text, *each.stated]))) for each in found)
            + len(days) / len(found) / 2
            - 2 * (len(steps) > 1)
            - 4 * fmean(is_another_time(tree, part) for part in parts.values())
        )

    slots = list(by_slot.values())[::-1]
    for parts in sorted(slots, key=merit) if len(slots) > 1 else slots:  # the best, or first, comes last
        for number, part in parts.items():
            units[number].time = part


def unwritten_stamp(tree: Tree, unit: Unit) -> Stamp | None:
    """Return a time that stands only in the markup, for the page's scripts to write out."""
    inner = (each for top in unit.elements for each in top.iter("time", "span", "abbr", "meta"))
    for element in (each for each in inner if set(unit.body).isdisjoint(each.iterancestors())):
        stated = tuple(text for key in _TIME_ATTRIBUTES if ISO.match(text := element.get(key, "")))
        if stated and not _ANOTHER_TIME.search(f"{element.get('class')} {element.get('itemprop')}"):
            return Stamp(Piece(tree.layout.block_at(unit.anchor), ""), stated)
    return None


def stamp_at(tree: Tree, part: int) -> Stamp:
    """Return the time at a part: its line, since a day and an hour often stand in two elements."""
    owner, block = tree.owners[part], tree.layout.block_at(part)
    near = [*upwards(owner, 2), *owner.iterchildren("time", "meta")]
    stated = [
        text.strip()
        for each in near
        for key in _TIME_ATTRIBUTES
        if len(text := each.get(key, "")) < 100 and looks_like_time(text)
    ]
    run = tree.layout.runs[block]
    end = part + 1
    while end < min(run.end, part + 5) and len(tree.parts[end]) < 25:
        end += 1
    shown = tree.pieces(range(part, end))
    return Stamp(shown[0] if shown else Piece(block, ""), tuple(stated))
