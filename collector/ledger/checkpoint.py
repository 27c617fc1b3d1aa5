"""Checkpoints: the Merkle tree over the ledger's events, and the C2SP signed note that states its root."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

KEY_NAME = "collector"
_ED25519 = b"\x01"
MOST_BYTES = 100_000  # of a text that holds a note or a key
# Mail and chat fold lines, and turn the dash before a signature into up to three other characters.
_SIGNATURE = re.compile(r"\s+\S{1,3}\s+(\S+)\s+([A-Za-z0-9+/]{91}=)")  # a key's id and 64 bytes
_NOTE = re.compile(
    r"(?P<origin>collector/[0-9a-f]{24})\s+(?P<size>[1-9][0-9]{0,18})\s+(?P<root>[A-Za-z0-9+/]{43}=)"
    rf"(?P<signatures>(?:{_SIGNATURE.pattern})+)"
)
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(A[A-Za-z0-9+/]{43})")


def leaf_hash(body: bytes) -> bytes:
    """Return the hash of one event's bytes, as a leaf of the tree."""
    return sha256(b"\x00" + body).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """An RFC 6962 Merkle tree, built a leaf at a time.

    It keeps only its frontier: the root of one full subtree for each bit set in its size.
    """

    def __init__(self, size: int = 0, frontier: Iterable[bytes] = ()) -> None:
        self.size, self.frontier = size, list(frontier)
        if len(self.frontier) != size.bit_count():
            raise ValueError(f"a tree of {size} leaves has no such frontier")

    def add(self, leaf: bytes) -> None:
        merges = self.size
        while merges & 1:
            leaf = _node_hash(self.frontier.pop(), leaf)
            merges >>= 1
        self.frontier.append(leaf)
        self.size += 1

    def root(self) -> bytes:
        if not self.frontier:
            return sha256().digest()
        *larger, root = self.frontier
        for left in reversed(larger):
            root = _node_hash(left, root)
        return root


@dataclass(frozen=True)
class PublicKey:
    """An Ed25519 public key, written as signed notes write it."""

    name: str
    raw: bytes

    @classmethod
    def of(cls, private: Ed25519PrivateKey) -> Self:
        return cls(KEY_NAME, private.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := _KEY.fullmatch(text.strip()):
            typed = b64decode(found[3])
            key = cls(found[1], typed[1:])
            if typed[:1] == _ED25519 and key.id.hex() == found[2]:
                return key
        raise ValueError("not a public key, as `collector checkpoint --public-key` prints it")

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.raw).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.raw).decode()}"


@dataclass(frozen=True)
class Checkpoint:
    """A signed statement of a ledger's size and Merkle root."""

    origin: str
    size: int
    root: bytes
    signatures: tuple[tuple[str, bytes], ...] = ()  # a key's name; its id followed by the signature

    @classmethod
    def sign(cls, first_leaf: bytes, tree: Tree, key: Ed25519PrivateKey) -> Self:
        unsigned = cls(origin_of(first_leaf), tree.size, tree.root())
        signature = PublicKey.of(key).id + key.sign(unsigned._body().encode())
        return replace(unsigned, signatures=((KEY_NAME, signature),))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the one note in a text, which may have been through an editor or an email."""
        if len(text) > MOST_BYTES:
            raise ValueError("it is too long to be a checkpoint")
        notes = list(_NOTE.finditer("\n".join(line.lstrip("> ") for line in text.splitlines())))
        if len(notes) > 1:
            raise ValueError(f"it holds {len(notes)} checkpoints: keep one to a file")
        if not notes:
            raise ValueError("not a whole signed checkpoint, as `collector checkpoint` prints it")
        note = notes[0]
        signatures = tuple((name, b64decode(each)) for name, each in _SIGNATURE.findall(note["signatures"]))
        return cls(note["origin"], int(note["size"]), b64decode(note["root"]), signatures)

    def is_signed_by(self, key: PublicKey) -> bool:
        for name, signature in self.signatures:
            if (name, signature[:4]) == (key.name, key.id):
                with suppress(InvalidSignature):
                    Ed25519PublicKey.from_public_bytes(key.raw).verify(signature[4:], self._body().encode())
                    return True
        return False

    def _body(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"

    def __str__(self) -> str:
        lines = (f"— {name} {b64encode(signature).decode()}\n" for name, signature in self.signatures)
        return f"{self._body()}\n{''.join(lines)}"


def origin_of(first_leaf: bytes) -> str:
    """Return a ledger's name.

    A ledger is named after its first event, which holds a time and a random id.
    """
    return f"collector/{first_leaf[:12].hex()}"
