"""Which blocks are the page's content, and which of those its main text.

The content is a region of the page, less what is plainly furniture. In documentation it is all main text.
An article's body is the element in which running text most outweighs links and clutter. A page with no
such body, say a listing or a forum thread, has for its main text all that is not the site's chrome.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice, starmap, takewhile
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.page.blocks import Metadatum
from collector.page.boilerplate import (
    Part,
    RunningSum,
    around_blocks,
    is_note,
    may_be_content,
    sort_into_parts,
)
from collector.page.empty_pages import is_consent_notice
from collector.page.layout import Layout, Run
from collector.urls import resolve

_SENTENCE_END = re.compile(r"[.!?:。！？…][\"'”’»“)\]]*$")
_DENSE_SCRIPT = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_BODY_NAME = re.compile(r"(?:article|entry|post|story)[-_]*(?:body|content|text)", re.I)
_POINTER = re.compile(
    r"\W*(?:read (?:more|also|next)|also read|see also|related(?: \w+)?|more|watch|lesen sie auch"
    r"|auch interessant|mehr zum thema|[àa] lire aussi|lire aussi|lee también|leia também|leggi anche"
    r"|baca juga|читайте также)\s*[:|>»]|\W*(?:click here|sign up|subscribe|follow (?:us|me|@"
    r"|.{3,40} on twitter))|©|copyright (?:©|\d{4})",
    re.I,
)
_KINDS = {
    "forum": re.compile(r"(?:json-ld|itemprop)\.(?:DiscussionForumPosting|QAPage)\."),
    "article": re.compile(r"(?:json-ld|itemprop)\.\w*(?:Article|BlogPosting)\.|article:published_time"),
    "product": re.compile(r"(?:json-ld|itemprop)\.Product(?:Group)?\."),
}
_ENTRY_TITLE = re.compile(r"itemprop\.\w*(?:Article|BlogPosting)\.headline")
_PERSON = re.compile(r"author|user|member|profile|poster|avatar|people", re.I)
_LANDMARKS = ("nav", "footer", "aside", "header", "dialog", "select")
_MOSTLY = 0.6
_SHORTEST_STORY = 120  # a news flash, or what a paywall leaves
_SHORTEST_LEAD = 145  # characters: anything shorter is a second headline
_LEAST_BODY = 300  # characters of prose


def _ends_sentence(run: Run) -> bool:
    return bool(_SENTENCE_END.search(run.text[-6:]))


def _only_leads_in(run: Run) -> bool:
    return len(run.text) < 80 and run.text.endswith((":", "："))


def _is_notice(run: Run) -> bool:
    return len(run.text) < 1000 and is_consent_notice(run.text)


def _prose(run: Run) -> float:
    """How many characters of running text a block holds."""
    if run.linked > _MOSTLY:
        return 0
    size = len(run.text) * (2 if not run.text.isascii() and _DENSE_SCRIPT.search(run.text, 0, 20) else 1)
    is_running = run.kind in ("row", "code") or size >= 80 or (size >= 30 and _ends_sentence(run))
    if not is_running or (run.level and size < 140) or _is_notice(run):
        return 0
    return size * (1 - run.linked)


class MainText(NamedTuple):
    numbers: set[int]
    content: set[int]
    partial: bool = False  # it leaves out more running text than it keeps, chrome and comments aside
    hidden: bool = False
    is_listing: bool = False

    @classmethod
    def whole(cls, blocks: int) -> MainText:
        return cls(set(range(blocks)), set(range(blocks)))


def find_main(layout: Layout, metadata: Sequence[Metadatum], url: str) -> MainText:
    if not layout.runs:
        return MainText.whole(0)
    # Microdata on several articles describes a page's entries, and not the page.
    if sum(bool(_ENTRY_TITLE.fullmatch(fact.key)) for fact in metadata) > 1:
        metadata = [fact for fact in metadata if not fact.key.startswith("itemprop.")]
    kinds = (kind for kind, key in _KINDS.items() if any(key.match(fact.key) for fact in metadata))
    summaries = [fact.text for fact in metadata if fact.key in ("description", "og:description")]
    return _Picker(layout, next(kinds, None), url).pick(summaries)


class _Picker:
    def __init__(self, layout: Layout, kind: str | None, url: str) -> None:
        self._layout, self._runs, self._boxes, self._url = layout, layout.runs, layout.boxes, url
        self._sizes = [_prose(run) for run in self._runs]
        self._parts, self._plain, self._cards, is_reference = sort_into_parts(layout, self._sizes)
        self._prose = RunningSum(
            0 if part else size for size, part in zip(self._sizes, self._parts, strict=True)
        )
        self._forum = kind == "forum" or (kind is None and self._opens_with_comments())
        self._wanted = Part.COMMENTS if self._forum else Part.TRIMMING
        self._text = RunningSum(
            len(run.text) if part <= self._wanted else 0
            for run, part in zip(self._runs, self._parts, strict=True)
        )
        self._kind = kind
        self._is_reference = is_reference and not self._forum and kind != "product"

    def pick(self, summaries: list[str]) -> MainText:
        region, body = self._region(), self._boxes[self._narrowed(self._densest())]
        stands_alone = self._stands_alone(body, region)
        main = self._story(body) if stands_alone else self._all_but_chrome(region, body)
        if self._kind and stands_alone and not self._is_reference:
            main |= self._like_the_body(main, range(self._layout.headline or body.start, body.stop))
            main |= self._lead(min(main, default=0), summaries)
            content = main | self._around_story(body, region)
        else:
            content = set(self._content(self._without_margins(region)))
            content |= self._introduction(region)
            if self._is_reference:
                main = content
            is_bare = content <= {self._layout.headline}
            content |= {number for number in main if is_bare or not self._plain[number]}
        kept = sum(self._sizes[number] for number in main)
        partial = self._prose.total - kept > max(kept, _LEAST_BODY)
        is_one_thing = self._forum or self._kind == "product" or (self._kind and stands_alone and not partial)
        is_listing = not is_one_thing and self._lists_pages(content)
        return MainText(main, content, partial, self._hides_much(content), is_listing)

    def _introduction(self, region: range) -> set[int]:
        """Running text under a headline that stands above the element that is marked as the content."""
        above = range(region.start if self._layout.headline is None else self._layout.headline, region.start)
        running = (n for n in self._content(above) if self._sizes[n] or _ends_sentence(self._runs[n]))
        return {n for n in running if not self._parts[n]}

    def _around_story(self, body: range, region: range) -> set[int]:
        """An article as a document: what heads it, all of its body, and running text that closes it."""
        above = range(min(self._layout.headline or body.start, body.start), body.start)
        below = range(body.stop, region.stop if region.stop < len(self._runs) else body.stop)
        cards = {number for card in self._cards for number in self._boxes[card]}
        numbers = [
            *(number for number in self._content(above) if self._parts[number] <= Part.TRIMMING),
            *(number for number in self._content(body) if number not in cards),
            *(number for number in below if self._sizes[number] and not self._parts[number]),
        ]
        return self._said_once([n for n in numbers if self._runs[n].within or not _leads_away(self._runs[n])])

    def _like_the_body(self, main: set[int], stretch: range) -> set[int]:
        """Paragraphs of the body's own make that a wrapper set apart, such as the free ones above a meter."""

        def make(number: int) -> tuple[str, str | None, str | None]:
            element = self._runs[number].element
            return element.tag, element.get("class"), element.getparent().get("class")

        makes = Counter(make(number) for number in main if self._sizes[number])
        usual = {each for each, count in makes.items() if count >= 3 and each[1] and each[2]}
        return {n for n in stretch if self._sizes[n] and self._parts[n] <= Part.TRIMMING and make(n) in usual}

    def _lead(self, opening: int, summaries: list[str]) -> set[int]:
        """A first paragraph that is set apart above the body, known by being the page's description too."""
        said = " ".join(run.text for run in self._runs[opening : opening + 3])
        for number in range(opening if self._layout.headline is None else self._layout.headline + 1, opening):
            run = self._runs[number]
            is_paragraph = len(run.text) >= _SHORTEST_LEAD and run.linked < 0.5 and run.text[:50] not in said
            is_summary = any(summary[:50] in run.text for summary in summaries if len(summary) > 40)
            if is_paragraph and is_summary and self._parts[number] <= Part.TRIMMING:
                return {number}
        return set()

    def _story(self, body: range) -> set[int]:
        # Shops print a description twice, once for small screens. An author who repeats a line means it.
        return self._said_once(self._body(body)) if self._kind == "product" else set(self._body(body))

    def _all_but_chrome(self, region: range, body: range) -> set[int]:
        through_body = range(region.start, max(region.start, min(region.stop, body.stop)))
        if not self._forum and self._text(through_body) > _MOSTLY * self._text(region):
            region = through_body
        content = [number for number in region if self._parts[number] <= self._wanted]
        if self._text(region) < min(_LEAST_BODY, sum(len(self._runs[number].text) for number in region) / 3):
            content = [number for number in region if not self._is_landmark(number)]  # a page of links
        return self._said_once([number for number in content if not _is_notice(self._runs[number])])

    def _content(self, region: range) -> list[int]:
        def is_notice(number: int) -> bool:
            return self._parts[number] is Part.CHROME and _is_notice(self._runs[number])

        return [number for number in region if self._plain[number] <= self._wanted and not is_notice(number)]

    def _without_margins(self, region: range) -> range:
        """A page that marks no content element ends where the element around its running text does."""
        own = [number for number in region if self._sizes[number] and not self._plain[number]]
        if region.stop < len(self._runs) or not own:
            return region
        if region.start == 0 and self._layout.headline is None:
            region = range(
                next(n for n in region if self._runs[n].linked < _MOSTLY or n == own[0]), region.stop
            )
        # A last short paragraph by itself, outside all the rest, is a footer that does not say so.
        for last in own[:-3:-1]:
            rest = range(around_blocks(self._layout, own[0], last).stop, region.stop)
            if rest and self._text(rest) < 0.1 * self._text(region) and not any(map(self._goes_on, rest)):
                return range(region.start, rest.start)
        return region

    def _goes_on(self, number: int) -> bool:
        """Whether a block after the running text is more of the document: a section, code or a footnote."""
        run = self._runs[number]
        around = (run.element, *islice(run.element.iterancestors(), 4))
        is_own = run.kind in ("heading", "code", "term") or any(is_note(self._layout, e) for e in around)
        return is_own and not self._plain[number]

    def _lists_pages(self, content: set[int]) -> bool:
        """Whether nearly all its text is links to other pages, or cards that such a link heads."""
        runs, layout = self._runs, self._layout
        leading = {
            number
            for kind, link in layout.marked
            if kind == "link"
            for number in layout.numbers(link)
            if number in content and runs[number].linked > _MOSTLY and self._leads_elsewhere(link)
        }
        posts = [
            numbers
            for element, numbers in self._boxes.items()
            if element.tag == "article" or "hentry" in layout.names.get(element, "")
            if self._kind is None
            and next((n for n in numbers if 0 < runs[n].level < 4 or self._sizes[n]), None) in leading
        ]
        if len(posts) == 1 and layout.headline in posts[0]:
            posts = []
        posts += self._dated_entries() if self._kind is None else []
        if len(leading) < 3 and not posts:
            return False
        cards = [self._boxes[card] for card in self._cards]
        listed = leading.union(*posts, *(card for card in cards if not leading.isdisjoint(card))) & content
        own = [n for n in content - listed if n != layout.headline]
        size, prose = sum(len(runs[n].text) for n in listed), sum(self._sizes[n] for n in own)
        return prose < min(size / 4, 1000) and sum(len(runs[n].text) for n in own) < size

    def _dated_entries(self) -> list[range]:
        """Like siblings, each with a date and headed by a link that is no person's: a blog's archive."""
        layout, alike = self._layout, defaultdict(list)
        for element, numbers in self._boxes.items():
            if element.tag == "div" and (name := element.get("class")):
                alike[element.getparent(), name].append((element, numbers))

        def title_of(entry: HtmlElement, numbers: range) -> str | None:
            link = next((each for each in entry.iter("a") if layout.size(each)), None)
            if link is None or self._parts[numbers[0]] is Part.COMMENTS or not self._leads_elsewhere(link):
                return None
            around = (link, *takewhile(lambda each: each is not entry, link.iterancestors()))
            if any(_PERSON.search(f"{layout.names.get(each, '')} {each.get('href', '')}") for each in around):
                return None
            is_dated = any(e.tag == "time" or "date" in layout.names.get(e, "") for e in entry.iter("*"))
            title, opening = layout.text(link), self._runs[numbers[0]].text
            is_headed = opening.startswith(title) or (
                opening.endswith(title) and len(opening) < len(title) + 40
            )
            return title if is_dated and is_headed else None

        def are_entries(some: list[tuple[HtmlElement, range]]) -> bool:
            titles = list(takewhile(bool, starmap(title_of, some)))
            return len(set(titles)) == len(some) and any(" " in str(title) for title in titles)

        return [
            numbers for some in alike.values() if len(some) > 2 and are_entries(some) for _, numbers in some
        ]

    def _leads_elsewhere(self, link: HtmlElement) -> bool:
        target = link.get("href", "#")
        return not target.startswith("#") and resolve(self._url, target) != self._url

    def _hides_much(self, content: set[int]) -> bool:
        """Whether running text that no reader is shown lies in the content, and is a third of it or more."""
        shown = " ".join(self._runs[number].text for number in content)
        first, last, hidden = min(content, default=0), max(content, default=0), {}
        for element, (part, text) in self._layout.undisplayed.items():
            is_within = first < self._layout.block_at(part) <= last + 1
            if len(text) >= 80 and is_within and may_be_content(self._layout, element):
                hidden[text[:60]] = len(text)
        if sum(hidden.values()) < (enough := max(_LEAST_BODY, len(shown) / 2)):
            return False
        return sum(size for opening, size in list(hidden.items())[:200] if opening not in shown) >= enough

    def _is_landmark(self, number: int) -> bool:
        element = self._runs[number].element
        return element.tag in _LANDMARKS or next(element.iterancestors(*_LANDMARKS), None) is not None

    def _opens_with_comments(self) -> bool:
        """A thread has its posts where an article has its body."""
        following = range(self._layout.headline or 0, len(self._runs))
        first = next(
            (
                number
                for number in following
                if self._sizes[number] and self._parts[number] in (Part.CONTENT, Part.COMMENTS)
                if not _only_leads_in(self._runs[number])
            ),
            None,
        )
        talk = sum(self._sizes[number] for number in following if self._parts[number] is Part.COMMENTS)
        return first is not None and self._parts[first] is Part.COMMENTS and talk > self._prose(following)

    def _stands_alone(self, body: range, region: range) -> bool:
        """Whether the body is all that the page is about."""
        prose, text = self._prose(body), self._text(body)
        share = text / (self._text(region) or 1)
        if self._forum or not prose:
            return False
        if self._kind == "article" and prose > _SHORTEST_STORY and self._follows_headline(body):
            return True
        if self._kind:
            return prose > _LEAST_BODY or share > (0.2 if self._kind == "article" else 0.7)
        return (share > 0.7 and prose > 0.55 * text) or (share > 0.4 and prose > max(0.85 * text, 1500))

    def _follows_headline(self, body: range) -> bool:
        headline = self._layout.headline
        if headline is None or headline >= body.stop:
            return False
        return self._prose(range(headline, max(headline, body.start))) < self._prose(body)

    def _clutter(self, number: int) -> float:
        run = self._runs[number]
        if self._parts[number]:
            return min(len(run.text), 200) / 10
        if self._sizes[number] or (run.level and run.linked < _MOSTLY):
            return 0
        if run.element.tag == "p" and not run.linked:
            return 0
        return 20 + min(len(run.text), 60) if run.linked > _MOSTLY else 5

    def _densest(self) -> HtmlElement:
        clutter, headline = RunningSum(map(self._clutter, range(len(self._runs)))), self._layout.headline

        def worth(numbers: range) -> float:
            gain = self._prose(numbers) - clutter(numbers)
            return gain / 3 if headline is not None and numbers.stop <= headline else gain

        # Many elements hold just the same blocks, and the innermost stands for them.
        densest = max(dict.fromkeys(self._boxes.values()), key=worth)
        best = next(element for element, numbers in self._boxes.items() if numbers == densest)
        # A paragraph is never the whole body: its neighbours may just be too short to count as prose.
        if best.tag != "p":
            return best
        outer = best.getparent()
        while len(self._boxes[outer]) == 1 and (parent := outer.getparent()) is not None:
            if not any(
                _is_twin(outer, other) for other in parent if other is not outer and other in self._boxes
            ):
                break
            outer = parent
        return outer

    def _narrowed(self, outer: HtmlElement) -> HtmlElement:
        """The innermost element that holds nearly all the prose. This sheds a standfirst or a footnote."""
        whole = self._prose(self._boxes[outer])
        while True:
            children = [child for child in outer if child in self._boxes]
            inner = max(children, key=lambda child: self._prose(self._boxes[child]), default=None)
            if inner is None or inner.tag not in ("div", "section", "article", "main", "body", "td", "span"):
                return outer
            named = _BODY_NAME.search(self._layout.names.get(inner, ""))
            if self._prose(self._boxes[inner]) < (0.6 if named else 0.85) * whole:
                return outer
            others = (child for child in children if child is not inner and self._prose(self._boxes[child]))
            if any(_is_twin(other, inner) or (other.tag == "p" and not named) for other in others):
                return outer
            outer = inner

    def _region(self) -> range:
        """The page's <main> or <article>, or else the whole page, from the headline on."""
        start, region = self._layout.headline or 0, range(len(self._runs))
        for element, numbers in self._boxes.items():
            is_main = element.tag == "main" or element.get("role") == "main"
            is_marked = is_main or (element.tag == "article" and self._layout.headline in numbers)
            if is_marked and self._text(numbers) > (0.3 if is_main else 0.5) * self._text.total:
                region = numbers
                break
        # In an element that is marked as the content, code or an h1 above the headline is no menu.
        above = range(region.start, start) if len(region) < len(self._runs) else ()
        if any(
            (self._runs[n].level == 1 or self._runs[n].kind == "code") and not self._parts[n] for n in above
        ):
            return region
        if start in region and self._prose(range(region.start, start)) <= max(
            self._prose(region) / 3, _SHORTEST_LEAD
        ):
            return range(start, region.stop)
        return region

    def _said_once(self, numbers: list[int]) -> set[int]:
        """Without repeated links and passages. Short facts, such as equal prices, may rightly recur."""
        first = {self._runs[number].text: number for number in reversed(numbers)}

        def may_recur(run: Run) -> bool:
            return run.kind in ("code", "row", "quote") or (len(run.text) < 40 and run.linked < _MOSTLY)

        return {n for n in numbers if first[self._runs[n].text] == n or may_recur(self._runs[n])}

    def _is_listed(self, number: int) -> bool:
        """Whether a link is an item of a list that the text itself has led up to."""
        run, before = self._runs[number], self._runs[number - 1]
        if run.kind != "item" or _POINTER.match(before.text):
            return False
        return (
            before.kind == "item"
            or self._kind is None
            or (before.text[-1] in ":：" and len(before.text) > 30)
        )

    def _body(self, numbers: range) -> list[int]:
        runs = self._runs
        kept: list[int] = []
        for n in numbers:
            if not self._parts[n] and (
                not _leads_away(runs[n]) or (kept[-1:] == [n - 1] and self._is_listed(n))
            ):
                kept.append(n)
        solid = [n for n in kept if self._sizes[n]] or kept
        if not solid:
            return []
        while (
            len(solid) > 3 and runs[solid[-1]].kind == "item" and runs[solid[-1]].linked > 0.35 and self._kind
        ):
            solid.pop()  # a closing list of other stories
        first, last, headline = solid[0], solid[-1], self._layout.headline or 0
        if first < headline < last and self._prose(range(headline)) - self._prose(range(first)) < _LEAST_BODY:
            first = next(n for n in solid if n > headline)

        def belongs(number: int) -> bool:
            run = runs[number]
            if number < first:
                return number > headline and (
                    run.kind != "paragraph" or run.element.tag == "p" or _ends_sentence(run)
                )
            is_listed = run.kind == "item" and (
                run.linked < 0.35 or (self._is_listed(number) and not self._kind)
            )
            return number <= last or is_listed or run.kind == "quote" or run.element.tag == "p"

        return list(filter(belongs, kept))


def _is_twin(one: HtmlElement, other: HtmlElement) -> bool:
    """Whether two siblings are sections of the same text."""
    first, second = (element.get("class", "").split()[:1] for element in (one, other))
    return bool(one.tag == other.tag and (one.tag == "section" or first == second))


def _leads_away(run: Run) -> bool:
    if len(run.text) < 200 and _POINTER.match(run.text) and (run.linked or not _ends_sentence(run)):
        return True
    return run.linked > 0.8 and run.kind != "row" and not (run.linked < 1 and _ends_sentence(run))
