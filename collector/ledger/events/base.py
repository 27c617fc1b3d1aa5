"""What every event has."""

from __future__ import annotations

import os
import random
import time

import msgspec
from msgspec import Struct

from collector import clock

# Ids need only be unique. This is seeded by the system, out of reach of a caller's `random.seed`.
_RANDOM = random.Random()
os.register_at_fork(after_in_child=_RANDOM.seed)
random_bits = _RANDOM.getrandbits


def new_id() -> str:
    """Return a unique id that sorts in order of creation, which keeps index writes together."""
    milliseconds, microseconds = divmod(time.time_ns() // 1000, 1000)
    return f"{milliseconds:011x}{microseconds:03x}{random_bits(28):07x}"


class Stored(Struct, frozen=True):
    """One WARC record. The hash covers its header and block, uncompressed."""

    id: str
    type: str
    sha256: str


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    """One entry of the ledger. A subclass with a tag is a kind of event."""

    job: str = ""
    id: str = ""  # of the thing that the event is about: an intent and its outcome share one
    at: float = msgspec.field(default_factory=clock.now)
    stored: tuple[Stored, ...] = ()  # lie side by side in one WARC file

    @classmethod
    def kind(cls) -> str:
        return str(cls.__struct_config__.tag)
