"""Proposes candidate rules from one value of one example: every way to it that might hold on other pages."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from lxml.html import HtmlElement
from msgspec.structs import replace

from collector.config.learned_rules import Locator
from collector.extract.fields import Field
from collector.extract.learning.facts import ENTRY
from collector.extract.learning.locating import HEADINGS, LONGEST_LABEL, Finder, Snippet, Stretch, letters
from collector.extract.learning.places import ExampleValue, ValueSearch, selectors, simple_selectors, span_of
from collector.extract.learning.ranking import is_labelled, prior, rule_kind
from collector.extract.learning.struck import asks_for_former
from collector.extract.learning.voting import values_by_key
from collector.page.characters import tidy

_MOST_PLACES = 5
_MOST_OF_A_KIND = 14
_MOST_SPARE = 600  # letters that a rule may cut away from what its selector finds
_SEPARATORS = ("\n", ",", ";", "|", "/", "·", "•")
_LEAD = re.compile(r"(?:[^\W\d_]+ ){0,2}[^\W\d_]+[^\w]*\Z")
_WORD_AFTER = re.compile(r"\W*[^\W\d_]+")
_ASIDE = r"(?: ?[;(\[|]|$)"  # whatever may follow a value
_TOKEN = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Za-z]+|\s+|.", re.S)


class Proposer:
    """Proposes the rules that give one example's value for one field."""

    def __init__(self, places: ValueSearch, field: Field, wanted: ExampleValue, record: int) -> None:
        self._places, self._finder = places, places.finder
        self._field, self._wanted, self._record = field, wanted, record

    def locators(self) -> list[Locator]:
        """Return the rules that give the value, keeping the likeliest of each kind."""
        if self._places.no_longer_holds(self._wanted, self._field):
            return []  # not even from the markup, which may state the same former price
        bases = dict.fromkeys(self._bases(self._wanted))
        shown = self._places.stretches(self._wanted)
        if asks_for_former(self._field) and any(map(self._finder.is_struck, shown)):
            bases = dict.fromkeys(replace(base, struck=not base.metadata) for base in bases)
        narrowed = dict.fromkeys(each for base in bases for each in self._narrowed(base))
        kept: dict[tuple[str, bool, bool], list[Locator]] = defaultdict(list)
        for locator in sorted(narrowed, key=prior, reverse=True):
            alike = kept[rule_kind(locator), bool(locator.pattern), locator.above]
            if len(alike) < _MOST_OF_A_KIND and self._gives_it(locator):
                alike.append(locator)
        return [locator for alike in kept.values() for locator in alike]

    def _gives_it(self, locator: Locator) -> bool:
        offered = values_by_key(self._finder.find(locator, self._field, self._record), self._field)
        return len(offered) == 1 and not self._wanted.keys.isdisjoint(offered)

    def _bases(self, wanted: ExampleValue) -> Iterator[Locator]:
        """Yield rules that find some text which holds the value, before anything is cut from it."""
        places, finder, record = self._places, self._finder, self._finder.records[self._record]
        everywhere = places.stretches(wanted)
        inside = [each for each in everywhere if record.start <= each.start < record.end]
        text = wanted.spellings[0].strip()
        if not (inside or wanted.items) and "\n" in text:  # some paragraphs of several
            opening = places.wanted(text.partition("\n")[0], self._field)
            yield from (replace(each, join=True) for each in self._bases(opening) if each.css)
        for stretch in inside[:_MOST_PLACES]:
            yield from self._around(stretch)
        marked = [each for each in places.in_attributes(wanted) if finder.owner(each[0]) == self._record]
        for element, name in marked[:_MOST_PLACES]:
            yield from self._to(element, f"::attr({name})")
        if finder.rows is None or not (inside or marked):
            yield from self._stated(wanted)
        earlier = [each for each in everywhere if each.start < record.start]
        if inside:  # a record may repeat its heading, as a reply does its thread's title
            earlier = [each for each in earlier if _is_heading(finder, each)]
        if earlier:
            yield from (
                Locator(css=css, above=True) for css in selectors(finder.layout.holder(*max(earlier)))
            )

    def _stated(self, wanted: ExampleValue) -> Iterator[Locator]:
        """Yield rules that read the value from the page's metadata or JSON."""
        for key in self._places.in_facts(wanted)[:20]:
            yield Locator(metadata=key)
            if key.startswith("json-ld") and wanted.items and (stem := ENTRY.sub("", key)) != key:
                yield Locator(metadata=stem, outline=True)
            # A property's values may be one text, but several names are of several things.
            elif key.startswith("json-ld") and self._field.kind == "string" and not key.endswith(".name"):
                yield Locator(metadata=key, join=True)

    def _around(self, stretch: Stretch) -> Iterator[Locator]:
        """Yield rules that reach a stretch of text by a label before it or an element around it."""
        holder = self._finder.layout.holder(*stretch)
        if self._finder.rows:
            yield Locator()
        yield from self._after_labels(self._finder.layout.holder(stretch.start, stretch.start + 1), holder)
        for at in self._finder.text_nodes(Stretch(0, stretch.start))[-1:]:
            if _may_label(text := tidy(self._finder.layout.parts[at])):
                yield Locator(label=text)
        for element in islice([holder, *holder.iterancestors()], 3):
            if self._finder.owner(element) == self._record:
                ways = list(self._to(element))
                yield from ways
                nodes = self._finder.text_nodes(self._finder.stretch(element))
                if element is holder and len(nodes) > 1 and stretch.start in nodes[:12]:
                    yield from (replace(each, node=nodes.index(stretch.start) + 1) for each in ways)
                    yield from (replace(each, node=-1) for each in ways if stretch.start == nodes[-1])
                if element is holder and len(self._finder.layout.numbers(holder)) > 1:
                    yield from self._paragraphs(holder, stretch, ways)

    def _paragraphs(self, holder: HtmlElement, stretch: Stretch, ways: list[Locator]) -> Iterator[Locator]:
        """Yield rules that join an element's paragraphs and leave out whatever else it holds."""
        first = next((child for child in holder if self._finder.stretch(child).end > stretch.start), None)
        if first is not None and self._field.kind == "string":
            yield from (
                replace(each, css=f"{each.css} > {simple_selectors(first)[-1]}", join=True) for each in ways
            )

    def _to(self, element: HtmlElement, attribute: str = "") -> Iterator[Locator]:
        """Yield rules that select this element, or one of its attributes."""
        lineage = [
            each for each in (element, *element.iterancestors()) if self._finder.owner(each) == self._record
        ]
        top = lineage[-1] if self._finder.rows else None
        if top is not None and self._finder.rows and self._finder.rows.by != "element":
            top = top.getparent()
        paths = selectors(element, top)
        # Its place among the siblings of all records is no guide.
        if top is not None and top is not lineage[-1]:
            paths = [css for css in paths if ":nth" not in css]
        yield from (Locator(css=css + attribute) for css in paths)
        if 0 < len(heading := self._finder.column(element)) <= LONGEST_LABEL and letters(heading):
            yield Locator(css=simple_selectors(element)[-1] + attribute, column=heading)
        if attribute:
            yield from (
                replace(each, css=simple_selectors(element)[-1] + attribute) for each in self._labels(element)
            )

    def _after_labels(self, first: HtmlElement, holder: HtmlElement) -> Iterator[Locator]:
        inner = [
            css for each in islice([holder, *holder.iterancestors()], 2) for css in simple_selectors(each)
        ]
        for label in self._labels(first):
            yield label
            if is_labelled(label):
                yield from (replace(label, css=css) for css in dict.fromkeys(inner))

    def _labels(self, element: HtmlElement) -> Iterator[Locator]:
        """Yield a rule for each short text that opens the element, or stands before it or its parents."""
        layout = self._finder.layout
        near = [child for child in element if layout.size(child)][:6]
        for each in islice([element, *element.iterancestors()], 6):
            earlier = [one for one in islice(each.itersiblings(preceding=True), 40) if layout.size(one)]
            near += earlier[:1] + [one for one in earlier if one.tag in (*HEADINGS, "dt", "b", "strong")][:1]
        labels = (each for each in dict.fromkeys(near) if layout.size(each) <= LONGEST_LABEL)
        for label in islice(labels, 8):
            if len(layout.numbers(label)) == 1 and _may_label(text := tidy(layout.text(label))):
                colon = ":" if (label.tail or "").lstrip().startswith(":") else ""
                yield Locator(label=text + colon, label_css=simple_selectors(label)[0])

    def _narrowed(self, base: Locator) -> Iterator[Locator]:
        """Yield variants of a rule that pick one of its matches, or cut the value out of one."""
        snippets = self._finder.snippets(base, self._record)
        for spelling in self._wanted.spellings:
            wanted = letters(spelling)
            offering = (n for n, each in enumerate(snippets[:200]) if _offers(each, wanted, self._field))
            for index in islice(offering, 1 if self._wanted.items else 3):
                bases = [base]
                if len(snippets) > 1 and index < 12:
                    bases += [replace(base, nth=index + 1)]
                    bases += [replace(base, nth=-1)] if index == len(snippets) - 1 else []
                for one in bases:
                    yield from self._cuts(one, snippets[index], spelling)
                # Among its neighbours a value may be known by its shape, wherever it stands.
                text = snippets[index].text
                line = next((each for each in text.split("\n") if letters(each) == wanted), "")
                if line != text or len(snippets) > 1:
                    yield from (replace(base, pattern=each) for each in _whole_shapes(line))

    def _cuts(self, base: Locator, snippet: Snippet, spelling: str) -> Iterator[Locator]:
        """Yield the rule, and variants that cut the value out by a separator, a pattern or a line."""
        yield base
        second = [each.spellings[0] for each in self._wanted.items[1:2]]
        signs = [
            sign
            for sign in _SEPARATORS
            if sign in snippet.text and second and span_of(snippet.text, second[0])
        ]
        yield from (replace(base, split=sign) for sign in signs)
        if self._field.kind == "array" and not signs and len(snippet.text) > len(spelling) + LONGEST_LABEL:
            return
        if signs:  # what is to be cut out is the whole list
            spelling = " ".join(each.spellings[0] for each in self._wanted.items)
        elif _is_incidental(snippet, spelling):
            return
        lines = [line.text for line in snippet.split("\n")]
        for pattern in patterns(snippet.text, spelling, by_place=len(lines) == 1):
            yield replace(base, pattern=pattern)
            yield from (replace(base, pattern=pattern, split=sign) for sign in signs)
        index = next((n for n, line in enumerate(lines[:12]) if span_of(line, spelling)), None)
        if len(lines) > 1 and index is not None:
            for line in [index + 1, *([-1] if index == len(lines) - 1 else [])]:
                yield replace(base, line=line)
                yield from (
                    replace(base, line=line, pattern=each) for each in patterns(lines[index], spelling)
                )


def _is_heading(finder: Finder, stretch: Stretch) -> bool:
    """Return whether a stretch lies in a heading that belongs to no record."""
    holder = finder.layout.holder(*stretch)
    is_headed = any(each.tag in HEADINGS for each in (holder, *holder.iterancestors()))
    return is_headed and finder.record_at(stretch.start) is None


def _may_label(text: str) -> bool:
    return len(text) <= LONGEST_LABEL and text.count(" ") < 5 and bool(re.search(r"[^\W\d_]{2}", text))


def _offers(snippet: Snippet, wanted: str, field: Field) -> bool:
    """Return whether a snippet holds the wanted letters, and not too much else."""
    has = letters(snippet.text)
    return wanted in has and (field.kind == "array" or len(has) - len(wanted) <= _MOST_SPARE)


def _is_incidental(snippet: Snippet, value: str) -> bool:
    """Return whether the value is only a few words of a sentence or an address.

    Other pages word those otherwise, so a rule that cut them out would give wrong values.
    """
    text, span = snippet.text, span_of(snippet.text, value)
    if span is None or re.search(r"\d", value):
        return False
    before, after = text[: span[0]].rpartition("\n")[2], text[span[1] :].partition("\n")[0]
    runs_in = bool(re.search(r"[^\W\d] \Z", before)) and not re.search(r"(?i)\bby \Z", before)
    runs_on = bool(re.match(r" [^\W\d]", after))
    if snippet.metadata_key and "://" in text:
        return True
    if runs_in:
        return before.count(" ") > (1 if runs_on else 4)
    return runs_on and after.count(" ") > 6


def patterns(text: str, value: str, *, by_place: bool = True) -> list[str]:
    """Return regular expressions that cut the value from the text, by its neighbours or its shape."""
    span = span_of(text, value)
    if span is None or span == (0, len(text)):
        return []
    before, inner, after = text[: span[0]], text[slice(*span)], text[span[1] :].partition("\n")[0]
    lefts = _lefts(before, by_place)
    if "\n" in inner:
        return [] if text[span[1] :] else [rf"(?s){left}(.+)" for left in lefts if before]
    rights = ["$"]
    if after:
        signs = re.split(r"\w", after, maxsplit=1)[0].rstrip()
        word = _WORD_AFTER.match(after)
        stops = [_literal(stop) for stop in (signs, word[0] if word else "") if stop]
        rights = [*stops, *(f"(?:{stop}|$)" for stop in stops[:1])]
        rights += [_ASIDE] if re.match(_ASIDE, after) else []
    found = [f"{left}(.+?){right}" if after else f"{left}(.+)" for left in lefts for right in rights]
    if _has_shape(inner):
        # Words may go on where the example's stop.
        end = "$" if not after and re.search(r" [^\W\d]+$", inner) else r"(?![\w-])"
        found += [f"{left}({_shape(inner)}){end}" for left in (r"(?<![\w-])", *lefts)]
    return list(dict.fromkeys(found))


def _lefts(before: str, by_place: bool) -> list[str]:
    """Return regular expressions for what stands before a value."""
    lefts = []
    if lead := _LEAD.search(before[-LONGEST_LABEL:]):
        leads = [lead[0], *re.findall(r"[^\W\d_]+\W*\Z", lead[0])]
        # The end of the line above is some other text's, unless a colon makes it a label.
        lefts += [_literal(each) for each in leads if "\n" not in each or ":" in each]
    if before.endswith(("(", "[")):
        lefts.append(_literal(before[-1]))
    if by_place:
        signs = re.split(r"\w", before)[-1]
        if not letters(before):
            lefts.append(r"^\W*" if before else "^")
        elif signs.strip():
            count, sign = before.count(signs), _literal(signs)
            lefts += [f"^.*?{sign}" if count == 1 else f"^(?:.*?{sign}){{{count}}}", f"^.*{sign}"]
    return list(dict.fromkeys(lefts))


def _literal(text: str) -> str:
    return re.sub(r"\s*\n\s*", r"\\s+", re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", text))


def _has_shape(text: str) -> bool:
    return bool(re.search(r"\d", text)) and len(_TOKEN.findall(text)) <= 10


def _whole_shapes(line: str) -> list[str]:
    """Return patterns for a whole line with figures: one strict, one with any words between the figures."""
    if not re.search(r"\d", line) or len(line) > LONGEST_LABEL:
        return []
    runs = re.findall(r"\d+|,|[^\d,]+", line)
    loose = (r"[^\d,\n]+" if re.search(r"[^\W\d]", run) else _shape(run) for run in runs)
    return [f"^{each}$" for each in dict.fromkeys([_shape(line), "".join(loose)])]


def _shape(text: str) -> str:
    """Return a pattern for texts with the same runs of digits, letters and signs as this one."""

    def general(token: str) -> str:
        if token.isdecimal():
            return r"\d+"
        if token.isascii() and token.isalpha():
            return "[A-Z]+" if token.isupper() else "[A-Za-z]+"
        return r"\w" if token.isalpha() else _literal(token)

    return "".join(map(general, _TOKEN.findall(text)))
