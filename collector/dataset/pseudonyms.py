"""Pseudonyms for the people whom `x-personal` fields name, and for those whom the markup gives as posters."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby
from operator import itemgetter

import msgspec

from collector import urls
from collector.dataset.columns import Column
from collector.dataset.source import JobSelection
from collector.ledger.events import Answer
from collector.ledger.records import Record
from collector.page.parse import Parsed
from collector.policy.declared import Limits
from collector.privacy.masking import PLACEHOLDER, Detail
from collector.privacy.people.matching import Match, NameIndex, NameMatcher, replace_matches
from collector.privacy.people.ownership import PSEUDONYM, URL, WITHDRAWN_PERSON, addresses_above
from collector.privacy.people.posters import people_in
from collector.privacy.people.spelling import folded, spellings, words_in
from collector.privacy.people.vocabulary import NOBODY, ORDINARY
from collector.privacy.urls import with_shown_urls
from collector.values import Json, OnProgress, People
from collector.workspace.captures import read_captures
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.people import WithdrawnPeople, people_key, pseudonym
from collector.workspace.scratch import Shelf
from collector.workspace.sealed import SealedCapture
from collector.workspace.stored_records import bodies, decoded

KIND = "pseudonym"
_STANDS_IN = re.compile(rf"{PSEUDONYM}|{WITHDRAWN_PERSON}|{PLACEHOLDER}")
# A name's link leads to a profile or a home page, and an avatar's address is a hash of an email address.
_LINKED = re.compile(
    rf"(?<!!)\[(@?[*_]*(?:{PSEUDONYM}|{WITHDRAWN_PERSON})[*_]*)\]\((?:[^()\s]|\([^()\s]*\))*\)"
)
_AS_BYLINE = re.compile(
    r"(?m)(?:^|[,:|\[>][*_]* ?|\b[Bb]y )[*_\[]*([^\W\d_]{3,})"
    r"(?=[*_]*(?:\]\(| wrote:| ?(?:$|[|,]|\\?<|\\?\[EMAIL)))"
)
_NOBODY = People()
_AVATAR = re.compile(r"(?<=avatar/)[0-9a-f]{32,64}")


class _Outline(msgspec.Struct):
    url: str
    status: str
    data: msgspec.Raw = msgspec.Raw(b"{}")
    people: People | None = None


_OUTLINE, _VALUES = msgspec.json.Decoder(_Outline), msgspec.json.Decoder(dict[str, Json])


class Pseudonyms:
    """Gives each poster a pseudonym. A reply may name someone from another page, so `gather` comes first."""

    def __init__(
        self, workspace: Workspace, data: Column, withdrawn: WithdrawnPeople, many_a_page: bool
    ) -> None:
        self._workspace, self._data, self._withdrawn = workspace, data, withdrawn
        is_of_posts = many_a_page or data.holds_people
        self._of_article = () if is_of_posts else tuple(part.name for part in data.parts)
        self._pages = Shelf[People]()  # by request
        self._sites: dict[str, NameIndex] = defaultdict(NameIndex)
        self._members: dict[str, list[tuple[str, str, tuple[str, ...]]]] = defaultdict(list)  # by host
        self._profiles: dict[str, str] = {}  # each with its owner's name
        self._forums: set[str] = set()  # the hosts that have threads
        self._known: set[tuple[str, str]] = set()
        self.people_of = lru_cache(maxsize=4)(self._gathered)  # by request, once `gather` is over
        self._page = lru_cache(maxsize=1)(self._index)

    def gather(
        self, ledger: Snapshot, source: JobSelection, report: OnProgress, *, names: bool = True
    ) -> None:
        """Learn every page's people. Without `names`, nobody gets a pseudonym, and only threads are noted."""
        workspace, data, unread = self._workspace, self._data, set()
        note, has_named_fields = partial(self._note_page, names=names), names and data.holds_people
        for part in source.parts:
            for request, rows in groupby(bodies(ledger, part.extraction.id), itemgetter(0)):
                page = [decoded(body, _OUTLINE) for _, body in rows]
                first = page[0]
                if (first.people is None or first.people.thread is None) and first.status != "failed":
                    unread.add(request)  # an earlier release made it
                for found in filter(None, (record.people for record in page)):
                    note(request, first.url, found)
                if has_named_fields:
                    values = (decoded(bytes(record.data), _VALUES) for record in page)
                    named = tuple(name for each in values for name in _named(data, each))
                    self._note_posters(request, first.url, named)
        captures = (
            [each for each in ledger.stream(Answer) if each.id in unread and each.stored] if unread else []
        )
        for capture, people in read_captures(workspace, ledger, captures, _read, "Finding posters", report):
            note(capture.id, capture.url, people or People())
        for host in self._forums:  # elsewhere, a profile may be that of an author or an institution
            for request, url, members in self._members.pop(host, ()):
                self._note_posters(request, url, members)
        self._members.clear()

    def of(self, record: Record, unmasked: Json = None) -> RowNames:
        """Return the mask for the names in one record.

        Its `x-personal` fields get pseudonyms only if its `unmasked` data is given, since all masked email
        addresses are alike.
        """
        host, personal = urls.split(record.url).host, dict[str, str]()
        corrections = {name: record.data[name] for name in record.corrected}
        corrected = tuple(_named(self._data, corrections)) if unmasked else ()
        owner = (self._profiles[each] for each in addresses_above(record.url) if each in self._profiles)
        near, credited = self._page(record.request, host, (*corrected, *(owner if self._profiles else ())))

        def note(column: Column, path: str, text: str) -> str:
            if column.personal:
                is_nobody = not text.strip() or _STANDS_IN.fullmatch(text)
                personal[path] = text if is_nobody else self._stand_in(text)
            return text

        if self._data.holds_people:
            self._data.mapped(unmasked, note)
        posters = NameMatcher(near, self._sites.get(host))
        withdrawn = self._withdrawn.on(record)
        return RowNames(host, posters, withdrawn, credited, personal, self._of_article, self._on_forum(host))

    def _gathered(self, request: str) -> People:
        return self._pages.get(request) or _NOBODY

    def in_note(self, text: str) -> str:
        for host, index in self._sites.items():
            names = RowNames(host, NameMatcher(NameIndex(), index), first=self._on_forum(host))
            text = names.text(text) if host in text else text
        return text

    def _on_forum(self, host: str) -> Callable[[str], list[Match]]:
        return partial(self._profiles_and_bylines, self._sites.get(host) if host in self._forums else None)

    def _profiles_and_bylines(self, posters: NameIndex | None, text: str) -> list[Match]:
        """Find the addresses of posters' profiles, and on a forum a known name in a byline or a list.

        A list of threads gives a name of one word no other sign.
        """
        found = []
        for link in URL.finditer(text) if self._profiles else ():
            if profile := next(filter(self._profiles.__contains__, addresses_above(link[0])), None):
                start = link.start() + len(urls.split(profile).origin)
                found.append(
                    Match(start, link.start() + len(profile), f"/{self._stand_in(self._profiles[profile])}")
                )
        for word in _AS_BYLINE.finditer(text) if posters else ():
            spelling = posters and posters.spellings.get(folded(word[1]))
            if spelling and spelling.kind != "part" and folded(word[1]) not in ORDINARY:
                found.append(Match(*word.span(1), spelling.stand_in))
        return sorted(found)

    def _stand_in(self, name: str) -> str:
        return (
            WITHDRAWN_PERSON
            if self._withdrawn.text(name) == WITHDRAWN_PERSON
            else pseudonym(self._key, " ".join(words_in(name)) or name.strip())
        )

    @cached_property
    def _key(self) -> bytes:
        return people_key(self._workspace)

    def _note_page(self, request: str, url: str, people: People, *, names: bool) -> None:
        if not names:
            people = People(thread=people.thread, is_digest=people.is_digest)
        host = urls.split(url).host
        if people.thread:
            self._forums.add(host)
        if people.members:
            self._members[host].append((request, url, people.members))
        self._profiles.update((link.rstrip("/"), name) for link, name in people.profiles)
        if replace(people, thread=people.thread or None) != _NOBODY:
            earlier = self._gathered(request)
            self._pages[request] = replace(
                people, posters=earlier.posters, places=people.places or earlier.places
            )
            self._note_posters(request, url, people.posters)

    def _note_posters(self, request: str, url: str, posters: tuple[str, ...]) -> None:
        if not posters:
            return
        host, people = urls.split(url).host, self._gathered(request)
        self._pages[request] = replace(people, posters=tuple(dict.fromkeys(people.posters + posters)))
        for name in posters:
            if (host, name) not in self._known and _is_someone(name):
                self._known.add((host, name))
                self._sites[host].add(spellings(name), self._stand_in(name))

    def _index(self, request: str, host: str, corrected: tuple[str, ...]) -> tuple[NameIndex, set[str]]:
        """Return an index of a page's people, and the pseudonyms of those whom it only credits."""
        index, people = NameIndex(), self.people_of(request)
        names = dict.fromkeys((*people.posters, *corrected))
        index.places.update(people.places)
        for name in filter(_is_someone, names):
            index.add(spellings(name), self._stand_in(name))
        bylines = people.credited if host in self._sites else ()
        credited = {self._stand_in(name): name for name in bylines}
        for stand_in in map(self._stand_in, names if credited else ()):
            credited.pop(stand_in, None)
        for stand_in, name in credited.items():  # or a poster's name could be found inside one
            index.add({words: kind for words, kind in spellings(name).items() if kind == "full"}, stand_in)
        return index, set(credited)


@dataclass
class RowNames:
    """Takes known people's names out of one row, whose other details are masked already."""

    host: str
    posters: NameMatcher
    withdrawn: WithdrawnPeople = field(default_factory=WithdrawnPeople)
    credited: Container[str] = ()  # the pseudonyms that the page's bylines would have
    personal: Mapping[str, str] = field(default_factory=dict)  # the pseudonym for each `x-personal` path
    of_article: Container[str] = ()  # paths whose text may be about a namesake of one of its commenters
    first: Callable[[str], list[Match]] = lambda _: []  # finds what `posters` cannot
    found: list[tuple[str, Detail]] = field(default_factory=list)  # each replacement, with its path

    def value(self, _column: Column, path: str, text: str) -> str:
        if path in self.personal:
            self.found.append((path, Detail(KIND, 0, len(text))))
            return self.personal[path]
        return self.text(with_shown_urls(text), path)

    def quote(self, quote: str, path: str) -> str:
        """Mask a quote. That for a name may spell it in any way, so all of it is replaced."""
        return quote and (self.personal.get(path) or self.text(with_shown_urls(quote), path, count=False))

    def text(self, text: str, path: str = "", *, count: bool = True) -> str:
        found = self.posters.find(text, lone_parts="addressed" if path in self.of_article else "all")
        others = self.first(text)
        taken = {at for each in others if each.stand_in[0] == "/" for at in range(each.start, each.end)}
        found = [each for each in found if taken.isdisjoint((each.start, each.end - 1))]
        taken = {at for each in found for at in range(each.start, each.end)}
        found += (each for each in others if each.start not in taken)
        if matches := sorted(each for each in found if not self._stays(text, each)):
            self.found += ((path, Detail(KIND, each.start, each.end)) for each in matches if count)
            text = replace_matches(text, matches)
        text = self.withdrawn.text(text)
        return _AVATAR.sub("", _LINKED.sub(r"\1", text)) if matches or WITHDRAWN_PERSON in text else text

    def _stays(self, text: str, match: Match) -> bool:
        """Return whether a match is a byline or a part of the site's own name, and so is kept."""
        around = text.find(self.host, max(0, match.end - len(self.host)), match.start + len(self.host))
        return match.stand_in in self.credited or (around >= 0 and not match.stand_in.startswith("/"))


def _is_someone(name: str) -> bool:
    """Return whether a name singles someone out. A short number would be found in any text."""
    words = words_in(name)
    return not (
        NOBODY.issuperset(words) or _STANDS_IN.fullmatch(name) or (name.isdecimal() and len(name) < 6)
    )


def _named(data: Column, values: Mapping[str, Json]) -> Iterator[str]:
    for _, column, value in data.leaves(values) if values else ():
        if column.personal:
            yield str(value)


def _read(sealed: SealedCapture, _url: str) -> People:
    return people_in(Parsed(sealed.open().document(Limits().response_bytes)), with_data=True)
