"""Find posts as like siblings, each with a name, a time and a body.

Every time on the page, and every marked name, is an *anchor*. Anchors that stand in the same place of a
template cut the page into units, and `slots.py` looks for the parts of a post in those.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby, takewhile
from math import sqrt
from statistics import fmean, median
from urllib.parse import urlsplit

from lxml.html import HtmlElement

from collector.html_tree import Attributes
from collector.page.layout import Layout
from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import dates_in
from collector.page.posts import slots
from collector.page.posts.body import Stretch, read_body
from collector.page.posts.hints import PROFILE, hints, is_profile, may_mark_person
from collector.page.posts.model import Conversation, Piece, Post
from collector.page.posts.names import thread_key
from collector.page.posts.slots import Unit
from collector.page.posts.times import CLOCK, RELATIVE, is_whole_time, looks_like_time, read_time
from collector.page.posts.tree import Tree, kind_of, upwards

_LONGEST_STAMP = 120
_LONGEST_AGE = 12
_MOST_GROUPS = 8  # of anchors, that are tried on one page
_MOST_SIBLINGS = 60  # in one unit
_MAY_BE_TIME = re.compile(r"\d| ago|day|estern|eute|vor e|чера|егодня")
_THREAD_URL = re.compile(
    r"(?i)//[^/]*(?:forum|discuss)|(?:forums?|boards?)/|(?:show|view)_?(?:thread|topic|bug)"
    r"|/(?:threads?|topics?|discussions?|t|tickets?|issues?|questions?)[/-][^?]*\d|[?&](?:topic|thread)=\d"
)
_THREAD_TYPE = re.compile(r"DiscussionForumPosting|QAPage")
_ASIDE = re.compile(r"(?i)(?<![a-z])(?:widget|recent|latest|related|similar|sidebar)")
_TO_A_POST = re.compile(r"(?i)#\D{0,20}\d|[/?&](?:posts?|p|comments?|pid|msg)[-/=_]\d")
_ANY_DAY = datetime(2000, 12, 31, tzinfo=UTC)  # to count back from, where it only matters that one can
_NAMED, _WELL_NAMED = 1.9, 2.9  # evidence: one sign that a text is a name, and more than one


@dataclass
class _Group:
    """Units that were read as posts."""

    units: list[Unit]
    evidence: float

    @property
    def merit(self) -> float:
        return sum(sqrt(unit.weight) + 1 for unit in self.units) * (1 + min(max(self.evidence, 0), 3))


def find_by_shape(layout: Layout, attributes: Attributes, url: str) -> Conversation:
    """Return the posts that a page's template repeats, with an opening post or a lone one."""
    return _Finder(Tree(layout), attributes, url).conversation()


def is_typed_as_thread(attributes: Attributes) -> bool:
    """Return whether a page's schema.org markup calls it a forum's thread or a question."""
    root = attributes.root
    scripts = (each.text or "" for each in root.iter("script") if "ld+json" in each.get("type", ""))
    types = (each.get("itemtype", "") for each in attributes.having("itemtype"))
    return any(map(_THREAD_TYPE.search, (*scripts, *types)))


def _marks_name(classes: str) -> bool:
    return bool(hints(classes).person) and not hints(classes).no_name


def _closes_posts(befores: list[list[HtmlElement]], after_last: list[HtmlElement]) -> bool:
    """Return whether what stands between anchors ends each post, though its like precedes the first.

    That element is then a heading, and it shows by what it holds: the rest resemble what follows the last.
    """

    def inside(siblings: list[HtmlElement]) -> list[str]:
        return [kind_of(each) for element in siblings[:1] for each in element.iterchildren("*")]

    first, last = inside(befores[0]), inside(after_last)
    return bool(last) and first != last and all(inside(each[::-1]) == last for each in befores[1:])


class _Finder:
    def __init__(self, tree: Tree, attributes: Attributes, url: str) -> None:
        self._attributes = attributes
        self._tree, self._url, self._root = tree, url, tree.layout.root
        self._title = " ".join((self._root.findtext(".//title") or "").casefold().split())
        self._stamps = self._find_stamps()

    def conversation(self) -> Conversation:
        groups = filter(None, map(self._read, self._anchor_groups()))
        units: list[Unit] = []
        for group in sorted(groups, key=lambda group: -group.merit):
            if not units or group.evidence >= _WELL_NAMED:
                self._add(units, group.units)
        is_thread = bool(units) and (self._says_thread or self._fill_page(units))
        for group in self._lone_posts(units):
            self._add(units, group.units)
        posts = tuple(self._post(unit) for unit in sorted(units, key=lambda unit: unit.anchor))
        if all(len(post.quoted) == 1 and not post.own for post in posts):  # the template quotes every body
            posts = tuple(replace(post, own=post.quoted[0].pieces, quoted=()) for post in posts)
        is_of_member = PROFILE.search(self._url) and len({post.profile for post in posts}) == 1
        threads = {thread_key(post.subject.text) for post in posts if post.subject}
        is_digest = bool(is_of_member) or 2 * len(threads) > max(len(posts), 2)
        return Conversation(posts, bool(posts) and (is_thread or self._says_thread), is_digest)

    def _add(self, units: list[Unit], more: list[Unit]) -> None:
        """Add the units of another group, unless it is one that has been read already by other anchors."""
        taken = {part for unit in units for part in self._claims(unit)}
        new = [unit for unit in more if taken.isdisjoint(self._claims(unit))]
        if 2 * len(new) > len(more):
            slots.choose_times(self._tree, new, self._stamps, self._conventions)
            units += new

    def _claims(self, unit: Unit) -> range:
        """Return the parts from the first to the last of a unit's anchor, name and body."""
        ends = [end for each in unit.body if (span := self._tree.span(each)) for end in (span[0], span[-1])]
        ends += unit.anchor, unit.name.part if unit.name else unit.anchor
        return range(max(min(ends), unit.parts.start), min(max(ends) + 1, unit.parts.stop))

    def _find_stamps(self) -> set[int]:
        tree = self._tree
        stamps = {
            part
            for part, text in enumerate(tree.parts)
            if 0 < len(text.strip()) <= _LONGEST_STAMP and _MAY_BE_TIME.search(text) and looks_like_time(text)
        }
        # An age may be as short as "5h" or "now", with the whole time in a tooltip.
        brief = (each for each in self._attributes.having("title") if tree.layout.size(each) <= _LONGEST_AGE)
        explained = (each for each in brief if is_whole_time(each.get("title", "")))
        for element in (*self._root.iter("time", "relative-time"), *explained):
            stamps.update(self._first_part(element))
        return {part for part in stamps if tree.layout.block_at(part) < len(tree.layout.runs)}

    def _first_part(self, element: HtmlElement) -> list[int]:
        span = self._tree.span(element)
        return [part for part in span[:6] if len(self._tree.parts[part].strip()) > 1][:1]

    @cached_property
    def _marked_names(self) -> list[int]:
        named = self._tree.layout.named(may_mark_person, _marks_name)
        linked = (each for kind, each in self._tree.layout.marked if kind == "link" and self._stamps)
        links = (each for each in linked if is_profile(each.get("href", "")[:300]))
        small = (each for each in (*named, *links) if self._tree.layout.size(each) <= _LONGEST_STAMP)
        return sorted({part for each in small for part in self._first_part(each)})

    def _anchor_groups(self) -> list[list[int]]:
        tree, groups = self._tree, defaultdict[tuple[bool, str], dict[int, int]](dict)
        for part in sorted({*self._stamps, *self._marked_names}):
            block = tree.layout.block_at(part)
            if block < len(tree.layout.runs) and tree.layout.runs[block].kind != "code":
                groups[part in self._stamps, tree.slot(tree.owners[part])].setdefault(block, part)
        repeated = [list(group.values()) for group in groups.values() if len(group) > 1]
        return sorted(repeated, key=lambda parts: parts[0] - parts[-1])[:_MOST_GROUPS]

    def _units(self, anchors: list[int]) -> list[Unit]:
        """Cut the page into units: the largest element around just one anchor, and its free siblings."""
        tree = self._tree
        holding = Counter(each for part in anchors for each in upwards(tree.owners[part]))
        tops = {}
        for part in anchors:
            if alone := list(takewhile(lambda each: holding[each] == 1, upwards(tree.owners[part]))):
                tops[part] = alone[-1]

        def free(top: HtmlElement, *, before: bool) -> list[HtmlElement]:
            siblings = top.itersiblings("*", preceding=before)
            shown = (
                each for each in takewhile(lambda each: each not in holding, siblings) if tree.span(each)
            )
            return [each for each, _ in zip(shown, range(_MOST_SIBLINGS), strict=False)]

        # What stands before each anchor, the first one too, opens its post. The rest closes the one before.
        befores = [free(top, before=True) for top in tops.values()]
        lead = sum(
            1 for _ in takewhile(lambda row: len({*map(kind_of, row)}) == 1, zip(*befores, strict=False))
        )
        if lead and _closes_posts(befores, free(next(reversed(tops.values())), before=False)):
            lead = 0
        units, claimed = [], {each for before in befores for each in before[:lead]}
        for (part, top), before in zip(tops.items(), befores, strict=True):
            after = takewhile(lambda each: each not in claimed, free(top, before=False))
            elements = [*reversed(before[:lead]), top, *after]
            units.append(
                Unit(elements, range(tree.span(elements[0]).start, tree.span(elements[-1]).stop), part)
            )
        return units

    def _read(self, anchors: list[int]) -> _Group | None:
        """Read the units around some anchors, and return them if they are posts."""
        tree, units = self._tree, self._units(anchors)
        if len(units) < 2 or all(self._is_aside(unit) for unit in units[:3]):
            return None
        if not self._may_be_posts(units):
            return None
        are_teasers = 2 * sum(self._headline(unit) is not None for unit in units) > len(units)
        if are_teasers and all(map(self._is_teaser, units[:2])):
            return None
        slots.choose_bodies(tree, units)
        units = [unit for unit in units if unit.body]
        if len(units) < 2 or max(unit.weight for unit in units) < 15 or median(u.weight for u in units) < 4:
            return None
        held = (part for unit in units for each in unit.body for part in tree.span(each))
        if not any(slots.is_prose(tree, part, 12) for part in held):  # a list of threads has only bylines
            return None
        evidence = slots.choose_names(tree, units, self._title)
        named = [unit for unit in units if unit.name]
        in_comments = 2 * sum(map(self._in_comments, units)) > len(units)
        times = [[tree.parts[part] for part in unit.parts if part in self._stamps] for unit in units]
        are_timed = fmean(map(bool, times)) > 0.6
        are_exact = fmean(any(CLOCK.search(t) or RELATIVE.search(t) for t in some) for some in times) > 0.6
        is_expected = in_comments or self._says_thread
        if are_teasers:  # as a member's list of posts has them
            bodies = [tree.span(unit.body[0]) for unit in units]
            are_bylines = 2 * sum(not self._stamps.isdisjoint(span) for span in bodies) > len(units)
            are_posts = (
                are_timed and evidence >= _NAMED and not (are_bylines or any(map(self._is_teaser, units)))
            )
        elif evidence >= _NAMED:
            have_profiles = 2 * sum(bool(u.name and PROFILE.search(u.name.link)) for u in units) > len(units)
            differ = len({unit.name.text for unit in units if unit.name}) > 1
            is_one_member = have_profiles and (len(units) > 2 or bool(PROFILE.search(self._url)))
            are_people = (
                (differ and (are_exact or have_profiles)) or is_one_member or self._are_bare_names(named)
            )
            are_posts = is_expected or (are_timed and are_people)
        elif len(named) > 0.6 * len(units) and evidence > 0:
            are_posts = are_timed and (is_expected or self._are_bare_names(named))
        else:
            are_posts = is_expected and are_exact and median(unit.weight for unit in units) > 40
            for unit in units:
                unit.name = unit.name if unit.name and unit.name.evidence >= _NAMED else None
        if are_posts and not is_expected and not any(map(self._is_dated, units[:5])):
            return None  # opening hours and telephone numbers only look like times
        # An advert that is dressed as a post has neither a name nor a time.
        kept = [unit for unit, some in zip(units, times, strict=True) if unit.name or some]
        return _Group(kept, evidence) if are_posts else None

    def _may_be_posts(self, units: list[Unit]) -> bool:
        """Return whether units are worth reading: posts are expected there, or most of them have a time."""
        if self._says_thread or any(map(self._in_comments, units)):
            return True
        timed = [unit for unit in units if not self._stamps.isdisjoint(unit.parts)]
        return 2 * len(timed) > len(units)

    def _is_dated(self, unit: Unit) -> bool:
        stamps = [slots.stamp_at(self._tree, part) for part in unit.parts if part in self._stamps][:5]
        return any(
            RELATIVE.search(each.shown.text) or read_time(each, self._conventions, _ANY_DAY)
            for each in stamps
        ) or any(dates_in(each.shown.text, self._conventions) for each in stamps)

    def _are_bare_names(self, units: list[Unit]) -> bool:
        """Return whether unmarked texts are people's names, and not the titles of events or releases."""
        tree, names = self._tree, [unit.name for unit in units if unit.name]
        is_short = fmean(len(name.text.split()) <= 3 for name in names) > 0.6
        is_near = all(
            abs(tree.layout.block_at(name.part) - tree.layout.block_at(unit.anchor)) <= 1
            and len(tree.layout.runs[tree.layout.block_at(unit.anchor)].text) < 100
            for unit, name in zip(units, names, strict=True)
        )
        blocks = {tree.layout.block_at(part) for unit in units for part in self._claims(unit)}
        is_plain = not any(run.level or run.cells for run in tree.layout.runs[min(blocks) : max(blocks)])
        is_prose = 2 * sum(unit.weight > 20 for unit in units) >= len(units)
        are_links = all(name.link for name in names)
        return (
            is_short
            and is_near
            and is_plain
            and is_prose
            and not are_links
            and len({name.text for name in names}) > 1
        )

    def _lone_posts(self, units: list[Unit]) -> Iterator[_Group]:
        """Yield the posts that have no like sibling: a thread's first, or a page's only comment."""
        tree = self._tree
        taken = {part for unit in units for part in self._claims(unit)}
        if len(units) > 1:  # but the first unit can reach back over the thread's opening post
            usual = 2 * median(len(unit.parts) - len(self._claims(unit)) for unit in units) + 5
            taken.update(*(each.parts for each in units if len(each.parts) - len(self._claims(each)) < usual))
        first = min(taken, default=len(tree.parts))
        kinds = {kind_of(tree.owners[unit.name.part]) for unit in units if unit.name}
        for part in reversed(self._marked_names[:60]) if self._stamps else ():
            if part in taken or (part > first and len(units) > 1):
                continue
            lone = Unit([tree.owners[part]], range(0), part)
            link = next(
                (each.get("href", "") for each in upwards(tree.owners[part], 3) if each.tag == "a"), ""
            )
            is_like = bool(units) and kind_of(tree.owners[part]) in kinds and PROFILE.search(link)
            if not (is_like or self._says_thread or self._in_comments(lone)):
                continue
            if unit := self._grow(part, taken):
                unit.anchor = next(each for each in self._marked_names if each in unit.parts)
                is_header = units and not self._has_prose(
                    unit, like=units[0]
                )  # it names the thread's starter
                if is_header or slots.choose_names(tree, [unit], self._title) < _NAMED:
                    continue
                taken.update(unit.parts)
                yield _Group([unit], _NAMED)

    def _has_prose(self, unit: Unit, like: Unit) -> bool:
        """Return whether a unit's body stands where another's does, or else holds a sentence of its own."""
        tree = self._tree
        parts = (part for each in unit.body for part in tree.span(each) if tree.owners[part].tag != "a")
        texts = (" ".join(tree.parts[part].casefold().split()) for part in parts)
        sentences = (text for text in texts if len(text) > 25 and " " in text and text not in self._title)
        return kind_of(unit.body[0]) == kind_of(like.body[0]) or not all(map(looks_like_time, sentences))

    def _grow(self, name: int, taken: set[int]) -> Unit | None:
        """Return the smallest element around a name that also holds a time and a body."""
        tree, best = self._tree, None
        for element in upwards(tree.owners[name], 10):
            span = tree.span(element)
            if element.tag in ("body", "html") or not taken.isdisjoint(span):
                break
            if self._stamps.isdisjoint(span):
                continue
            unit = Unit([element], span, name)
            is_article = not self._says_thread and element.find(".//h1") is not None
            if is_article or self._is_aside(unit) or self._is_teaser(unit):
                break
            slots.choose_bodies(tree, [unit])
            if any(next(each.iter("input", "select", "textarea"), None) is not None for each in unit.body):
                continue
            if self._holds_other_bylines(unit):
                break
            is_apart = unit.body and name not in tree.span(unit.body[0])
            is_marked = is_apart and tree.hints(unit.body[0]).body and not tree.hints(unit.body[0]).person
            if not any(slots.is_prose(tree, part, 4) for each in unit.body for part in tree.span(each)):
                continue
            is_comment = tree.hints(element).comment
            if unit.weight > (3 * best.weight if best else 4 if is_marked or is_comment else 12):
                best = unit
                if (is_marked and unit.weight > 20) or unit.weight > 150 or is_comment:
                    break
        return best

    def _holds_other_bylines(self, unit: Unit) -> bool:
        """Return whether a unit is a whole list of threads or of posts, with a byline for each."""
        tree = self._tree
        timed = {tree.layout.block_at(part) for part in self._stamps if part in unit.parts}
        named = {tree.layout.block_at(tree.span(link).start) for link in self._links(unit, PROFILE)}
        return len(timed & named) > 2

    def _is_teaser(self, unit: Unit) -> bool:
        """Return whether a unit leads to another page, and is no post in a list of a member's posts."""
        if self._headline(unit) is None:
            return False
        is_by_member = PROFILE.search(self._url) or (self._says_thread and self._links(unit, PROFILE))
        return not (is_by_member and (PROFILE.search(self._url) or self._links(unit, _TO_A_POST)))

    def _headline(self, unit: Unit) -> HtmlElement | None:
        """Return a unit's title, if that links to another page."""
        tree, here = self._tree, urlsplit(self._url)
        for link in (each for top in unit.elements for each in top.iter("a")):
            span, target = tree.span(link), link.get("href", "")
            if not span or tree.layout.size(link) < 12 or target.startswith("#") or PROFILE.search(target):
                continue
            block = tree.layout.block_at(span.start)
            text, run = tree.layout.text(link), tree.layout.runs[min(block, len(tree.layout.runs) - 1)]
            is_title = run.level or (span.start <= unit.anchor and run.linked > 0.7 and text.count(" ") > 2)
            if not is_title:
                continue
            is_other = text.casefold().removeprefix("re: ")[:25] not in self._title
            is_person = any(tree.hints(each).person for each in upwards(link, 3))
            is_time = len(text) < 35 and looks_like_time(text)
            is_here = target.partition("#")[0] in (self._url, here.path)
            if is_other and not (is_person or is_time or is_here):
                return link
        return None

    def _links(self, unit: Unit, pattern: re.Pattern[str]) -> list[HtmlElement]:
        links = (each for top in unit.elements for each in top.iter("a"))
        return [each for each in links if pattern.search(each.get("href", "")[:500])]

    def _in_comments(self, unit: Unit) -> bool:
        """Return whether a unit lies in what is marked as comments, and does not hold the page's headline."""
        for each in upwards(self._tree.owners[unit.anchor], 12):
            kind = each.get("itemtype", "")
            if self._tree.hints(each).comment or kind.endswith(("/Comment", "/Answer")):
                return each.tag != "body" and each.find(".//h1") is None
        return False

    def _is_aside(self, unit: Unit) -> bool:
        names, half = self._tree.layout.names, self._tree.layout.size(self._root) / 3
        small = takewhile(lambda each: self._tree.layout.size(each) < half, upwards(unit.elements[0]))
        return any(each.tag in ("aside", "nav") or _ASIDE.search(names.get(each, "")) for each in small)

    def _fill_page(self, units: list[Unit]) -> bool:
        """Return whether no article stands before the posts."""
        first = self._tree.layout.block_at(min(unit.anchor for unit in units))
        before = sum(len(run.text) for run in self._tree.layout.runs[:first] if run.linked < 0.3)
        return before < 600 and not self._in_comments(units[0])

    @cached_property
    def _says_thread(self) -> bool:
        """Whether the page's address or its schema.org type says that it is a thread."""
        return bool(_THREAD_URL.search(self._url)) or is_typed_as_thread(self._attributes)

    @cached_property
    def _conventions(self) -> Conventions:
        return Conventions.of(self._root.get("lang", ""), self._url)

    def _post(self, unit: Unit) -> Post:
        tree, name = self._tree, unit.name
        header = [part for part in (name and name.part, unit.time) if part is not None]
        inner = (
            each for top in unit.elements for each in top.iter("div", "aside", "p", "td", "span", "section")
        )
        signatures = [each for each in inner if tree.span(each) and slots.is_signature(tree, unit, each)]
        held = sorted(
            {part for each in (*unit.body, *signatures) for part in tree.span(each)} & {*unit.parts}
        )
        title = self._headline(unit)
        is_titled = title is not None and tree.span(title).start < min(held, default=0)
        roles = dict(self._roles(unit, held, header))
        stretches = [
            Stretch(piece, "code" if role == "own" and self._is_code(piece) else role, number)
            for (role, number), parts in groupby(held, roles.__getitem__)
            if role
            for piece in tree.pieces(parts)
        ]
        blocks = [
            *map(tree.layout.block_at, (unit.anchor, *header)),
            *(each.piece.block for each in stretches),
        ]
        return Post(
            Piece(tree.layout.block_at(name.part), name.text) if name else None,
            slots.unwritten_stamp(tree, unit) if unit.time is None else slots.stamp_at(tree, unit.time),
            *read_body(stretches),
            range(min(blocks), max(blocks) + 1),
            self._permalink(unit, set(held) - set(header)),
            name.link if name else "",
            subject=next(iter(tree.pieces(tree.span(title))), None) if is_titled else None,
            elements=(*unit.body, *signatures),
        )

    def _is_code(self, piece: Piece) -> bool:
        return self._tree.layout.runs[piece.block].kind == "code"

    def _roles(self, unit: Unit, held: list[int], header: list[int]) -> Iterator[tuple[int, tuple[str, int]]]:
        """Yield what each part of a body is, or "" for the template's words, and which quotation it is in."""
        tree, lines = self._tree, set[int]()
        for part in header:  # its line, where the body has no box of its own
            run = tree.layout.runs[tree.layout.block_at(part)]
            is_line = len(run.text) < 2 * _LONGEST_STAMP and "\n" not in run.text and not run.cells
            lines.update(range(run.start, run.end) if is_line else [part])
        known: dict[HtmlElement, tuple[str, int]] = {}
        for part in held:
            if (owner := tree.owners[part]) not in known:
                known[owner] = "own", 0
                for each in takewhile(lambda each: each not in unit.body, unit.around(owner)):
                    said = tree.hints(each)
                    if said.signature:
                        known[owner] = "signature", 0
                    elif said.furniture or each.tag == "button":
                        known[owner] = "", 0
                    elif known[owner][0] and slots.is_quotation(tree, each):
                        known[owner] = "quoted", tree.span(each).start
            yield part, ("", 0) if part in lines else known[owner]

    def _permalink(self, unit: Unit, body: set[int]) -> str:
        """Return the link that leads to the post itself, or else a fragment made of its id."""
        tree = self._tree
        own = (
            each for each in upwards(tree.owners[unit.anchor], 8) if tree.span(each).start >= unit.parts.start
        )
        ids = [name for each in own if re.search(r"\d", name := each.get("id", ""))]
        links = [each for each in self._links(unit, _TO_A_POST) if tree.span(each).start not in body]
        for link in links:
            target, text = link.get("href", "").strip(), tree.layout.text(link)
            is_on_time = unit.time is not None and unit.time in tree.span(link)
            is_own = is_on_time or target.partition("#")[2] in ids or re.fullmatch(r"#\s?\d+|[¶#]", text)
            if is_own and not target.lower().startswith("javascript:"):
                return str(target)
        return f"#{ids[-1]}" if ids else ""
