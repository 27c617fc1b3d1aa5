"""The workspace's key for people's names: their pseudonyms, and the hashes of those who have withdrawn."""

from __future__ import annotations

import dataclasses
import hashlib
import re
import secrets
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from collector import urls
from collector.errors import DamagedEvidence
from collector.ledger import codec
from collector.ledger.events import PersonWithdrawn, RecordsWithdrawn, new_id
from collector.ledger.records import Record, redacted
from collector.privacy.people.ownership import URL, WITHDRAWN_PERSON, addresses_above, is_their_page
from collector.privacy.results import masked
from collector.values import Document, Json, leaves
from collector.workspace import private_lists
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot

if TYPE_CHECKING:  # its patterns are slow to compile, and most workspaces never need them
    from collector.privacy.people.matching import LoneParts, NameMatcher

T = TypeVar("T")

_KEY_BYTES = 32
_EMPTY_LINES = re.compile(r"\n(?:[> ]*\n){2,}")


def people_key(workspace: Workspace) -> bytes:
    """Return the workspace's key for names, and make it on first use.

    It lies beside the archive, which holds the names themselves.
    """
    if (key := _stored_key(workspace)) is None:
        with workspace.wait_and_lock("people-key"):
            if (key := _stored_key(workspace)) is None:
                key = secrets.token_bytes(_KEY_BYTES)
                private_lists.add_lines(workspace, private_lists.PEOPLE_KEY, [key.hex().encode()])
    return key


def pseudonym(key: bytes, spelt: str) -> str:
    return f"person-{_hash(key, b'pseudonym', 6, spelt)}"


def withdrawal_of(key: bytes, name: str, reason: str) -> PersonWithdrawn:
    """Return the event that withdraws a name. It is typed in any case, so it is looked for in any."""
    from collector.privacy.people.matching import openings
    from collector.privacy.people.spelling import spellings, with_initial

    mark, spelt = _marker(key), with_initial(name.lower()) | spellings(name.lower())
    unlogged = PersonWithdrawn(
        id=new_id(),
        reason="",
        key=mark(""),
        spellings=dict(sorted((mark(words), kind) for words, kind in spelt.items())),
        openings=tuple(sorted({mark(each) for words in spelt for each in openings(words)})),
    )
    return msgspec.structs.replace(unlogged, reason=WithdrawnPeople.of(key, unlogged, "all").text(reason))


@dataclasses.dataclass(frozen=True)
class WithdrawnPeople:
    """The mask for withdrawn people's names. It is false if there are none, and can go to a worker."""

    key: bytes = b""
    withdrawals: tuple[bytes, ...] = ()
    captures: frozenset[str] = frozenset()  # that are known to hold a name
    lone_parts: LoneParts = "addressed-and-rare"
    halves: tuple[str, ...] = ()  # of a name that one record holds in two fields
    lines: frozenset[str] = frozenset()  # the `mark` of each line of theirs in a record, with its request
    profiles: frozenset[str] = frozenset()  # the `mark` of each of their profiles' addresses

    @classmethod
    def of(cls, key: bytes, withdrawal: PersonWithdrawn, lone_parts: LoneParts = "none") -> WithdrawnPeople:
        """Return the mask for one person. By default it is strict, so a search passes over namesakes."""
        return cls(key, (codec.encode(withdrawal),), lone_parts=lone_parts)

    def __bool__(self) -> bool:
        return bool(self.withdrawals)

    def on(self, record: Record) -> WithdrawnPeople:
        """Return the mask for one record, which knows whether its page or its fields hold a whole name."""
        if not self:
            return self
        values = "\n".join(
            each for _, each in leaves(record.data) if isinstance(each, str) and len(each) < 99
        )
        halves = {values[start:end] for start, end, _ in self._matcher.in_two_values(values)}
        lone_parts = "all" if record.request in self.captures else self.lone_parts
        return dataclasses.replace(self, lone_parts=lone_parts, halves=tuple(halves))

    @property
    def _matcher(self) -> NameMatcher:
        return _names(self.key, self.withdrawals)

    def entering(self, value: T) -> tuple[T, WithdrawnPeople]:
        return value, self.on(value) if isinstance(value, Record) else self

    def text(self, text: str) -> str:
        if not self:
            return text
        text = self._matcher.replaced(text, lone_parts=self.lone_parts)
        for half in self.halves:
            text = re.sub(rf"\b{re.escape(half)}\b", WITHDRAWN_PERSON, text)
        return text

    def are_in(self, text: str) -> bool:
        return self.text(text) != text

    def url(self, url: str, stand_in: str = WITHDRAWN_PERSON) -> str:
        """Mask the names in a URL's path and query. The host stays, so that the URL can still be parsed."""
        if not self:
            return url
        target = url.removeprefix(urls.split(url).origin)
        return url.removesuffix(target) + self.text(target).replace(WITHDRAWN_PERSON, stand_in)

    def mark(self, *texts: str) -> str:
        """Return the keyed hash by which the ledger knows a line or an address without holding it."""
        return _hash(self.key, b"theirs", 8, "\n".join(texts))

    def own(self, url: str) -> bool:
        """Return whether a URL is their profile, or lies under it as the list of their posts does."""
        if not self:
            return False
        return is_their_page(self.url(url)) or self.is_profile(url)

    def is_profile(self, url: str) -> bool:
        """Return whether a URL is, or lies under, the address to which the name on their posts led."""
        return bool(self.profiles) and any(self.mark(each) in self.profiles for each in addresses_above(url))

    def without_words(self, record: Record) -> Record:
        """Return a record without the lines that they wrote, and without the addresses of their profiles."""

        def cut(value: Json) -> Json:
            if isinstance(value, dict):
                return {name: cut(part) for name, part in value.items()}
            if isinstance(value, list):
                return [kept for part in value if (kept := cut(part)) is not None or part is None]
            if not isinstance(value, str):
                return value
            lines = value.split("\n")
            if record.request in self.captures:
                lines = [line for line in lines if self.mark(record.request, line) not in self.lines]
            text = URL.sub(lambda link: "" if self.is_profile(link[0]) else link[0], "\n".join(lines))
            return value if text == value else _EMPTY_LINES.sub("\n\n", text).strip("\n") or None

        return redacted(record, cut(record.data)) if self.lines or self.profiles else record

    def link(self, url: str) -> str:
        """Return a link as it may be logged. One that held a name is never followed."""
        return self.url(url, "[PERSON]")

    @property
    def document(self) -> Callable[[Document], Document]:
        """Return a function that masks a document before a rule or a model reads it."""
        return partial(_masked_document, WithdrawnPeople(self.key, self.withdrawals))

    def hidden(self, value: T) -> T:
        """Return a copy of any result without their names, or the same object if it held none."""
        return masked(value, self) if self else value


def withdrawn_people(workspace: Workspace, ledger: Snapshot) -> WithdrawnPeople:
    """Return the mask for everyone who has withdrawn. Raise `DamagedEvidence` if their key is lost."""
    if not (withdrawals := ledger.bodies(PersonWithdrawn)):
        return WithdrawnPeople()
    if (known := _KNOWN.get(state := (withdrawals, ledger.bodies(RecordsWithdrawn)))) is None:
        key = _stored_key(workspace)
        if key is None or any(_decoded(body).key != _marker(key)("") for body in withdrawals):
            raise DamagedEvidence(
                f"{private_lists.path_of(workspace, private_lists.PEOPLE_KEY)} is not the key under which "
                "people were withdrawn, so their names cannot be masked: restore it"
            )
        _KNOWN.clear()
        events = list(ledger.stream(RecordsWithdrawn))
        known = _KNOWN[state] = WithdrawnPeople(
            key,
            withdrawals,
            frozenset(each for event in events for each in event.requests),
            lines=frozenset(each for event in events for each in event.lines),
            profiles=frozenset(each for event in events for each in event.profiles),
        )
    return known


_KNOWN: dict[object, WithdrawnPeople] = {}  # every page asks, and the key may lie in a bucket


@lru_cache(maxsize=4)
def _names(key: bytes, withdrawals: tuple[bytes, ...]) -> NameMatcher:
    from collector.privacy.people.matching import NameIndex, NameMatcher, Spelling

    index = NameIndex(_marker(key))
    for withdrawal in map(_decoded, withdrawals):
        index.openings.update(withdrawal.openings)
        for mark, kind in withdrawal.spellings.items():
            index.put(mark, Spelling(cast(Any, kind), WITHDRAWN_PERSON))
    return NameMatcher(index, is_cautious=True)


def _masked_document(people: WithdrawnPeople, document: Document) -> Document:
    from collector.page.parse import is_html
    from collector.privacy.people.words import without_their_posts

    url = people.url(document.url)

    def mask(source: str) -> str:
        return without_their_posts(people.text(source), url) if is_html(document) else people.text(source)

    return dataclasses.replace(document, url=url, mask=mask)


def _decoded(body: bytes) -> PersonWithdrawn:
    return cast(PersonWithdrawn, codec.decode(body))


@lru_cache(maxsize=4)
def _marker(key: bytes) -> Callable[[str], str]:
    return lru_cache(maxsize=1 << 16)(lambda words: _hash(key, b"withdrawn", 12, words))


def _hash(key: bytes, purpose: bytes, size: int, text: str) -> str:
    return hashlib.blake2b(
        text.encode(errors="replace"), key=key, person=purpose, digest_size=size
    ).hexdigest()


def _stored_key(workspace: Workspace) -> bytes | None:
    if not (lines := private_lists.read_lines(workspace, private_lists.PEOPLE_KEY)):
        return None
    try:
        if len(key := bytes.fromhex(lines[0].decode())) == _KEY_BYTES:
            return key
    except ValueError:
        pass
    raise DamagedEvidence(
        f"{private_lists.path_of(workspace, private_lists.PEOPLE_KEY)} is no key: restore it"
    )
