"""Events to bytes and back. An event is serialised once; those bytes are stored, hashed and audited."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import msgspec

from collector import urls
from collector.errors import DamagedEvidence
from collector.ledger.events import Conclusion, Event
from collector.values import Json


class Columns(NamedTuple):
    """What is copied out of an event for queries. The audit derives these again."""

    kind: str
    job: str
    ref: str
    at: float
    host: str | None
    url_key: int | None


def encode(event: Event) -> bytes:
    return msgspec.json.encode(event)


def decode(body: bytes) -> Event:
    try:
        return _decoder().decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedEvidence(f"an event in the ledger cannot be read: {error}") from None


def columns(event: Event) -> Columns:
    """Return the query columns of an event."""
    url: str | None = getattr(event, "url", None)
    key = None
    if isinstance(event, Conclusion):
        # A rule file is looked up by the address that was asked for, wherever that led.
        key = url_key(event.asked or event.url if event.role.is_rule_file else event.url)
    return Columns(event.kind(), event.job, event.id, event.at, urls.split(url).host if url else None, key)


def url_key(url: str) -> int:
    """Return a URL's 64-bit stand-in for indexes. Whoever looks one up must still compare the URL."""
    digest = hashlib.blake2b(urls.comparable(url).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@cache
def kinds_of(family: type[Event]) -> list[type[Event]]:
    """Return the kinds of event that are `family` or derive from it."""
    return [kind for kind in _descendants(family) if kind.kind() != kind.__name__]


def _descendants(family: type[Event]) -> Iterator[type[Event]]:
    yield family
    for child in family.__subclasses__():
        yield from _descendants(child)


@cache
def _decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(reduce(operator.or_, kinds_of(Event)))


def digest(*values: Json) -> str:
    """Return a short hash of some values, whatever the order of their keys."""
    return hashlib.blake2b(msgspec.json.encode(values, order="sorted"), digest_size=10).hexdigest()
