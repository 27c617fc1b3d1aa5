"""The named tokens that let people into the service. Only their hashes are kept."""

from __future__ import annotations

import hashlib
import re
import secrets
from datetime import UTC, datetime
from typing import Literal, get_args

import msgspec

from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.workspace.core import Workspace

Right = Literal["read", "run"]
OPERATOR = "operator"  # the name of the token that the service starts with

_FILE = "private/tokens.json"
_NAME = re.compile(r"\w(?:[\w .'@-]{0,62}[\w.])?")


class NamedToken(msgspec.Struct, frozen=True):
    """What is kept of a token: its name, its right, and the hash of its secret."""

    name: str
    may: Right
    issued_at: datetime
    sha256: str


def list_tokens(workspace: Workspace) -> list[NamedToken]:
    try:
        return msgspec.json.decode(workspace.side_files.read(_FILE) or b"[]", type=list[NamedToken])
    except (msgspec.DecodeError, UnicodeError) as error:
        where = workspace.side_files.where(_FILE)
        raise DamagedEvidence(f"{where} cannot be read ({error}): delete it, and issue tokens anew") from None


def issue_token(workspace: Workspace, name: str, may: Right) -> str:
    """Make a token, and return its secret. Only the hash is kept, so the secret cannot be had again."""
    name, secret = name.strip(), secrets.token_urlsafe(32)
    if not _NAME.fullmatch(name):
        raise UsageError("a token's name is up to 64 letters, digits, spaces and the marks . ' @ -")
    if may not in get_args(Right):
        raise UsageError(f"a token may read or run, and not {may!r}")
    with workspace.wait_and_lock("tokens"):
        issued = list_tokens(workspace)
        if name.casefold() in (OPERATOR, *(each.name.casefold() for each in issued)):
            raise UsageError(f"there is a token called {name} already")
        new = NamedToken(
            name, may, datetime.now(UTC).replace(microsecond=0), hashlib.sha256(secret.encode()).hexdigest()
        )
        workspace.side_files.write(_FILE, msgspec.json.encode([*issued, new]))
    return secret


def revoke_token(workspace: Workspace, name: str) -> None:
    with workspace.wait_and_lock("tokens"):
        issued = list_tokens(workspace)
        kept = [each for each in issued if each.name.casefold() != name.strip().casefold()]
        if kept == issued:
            raise NotFound(f"there is no token called {name[:80]!r}", "`collector tokens list` lists them")
        workspace.side_files.write(_FILE, msgspec.json.encode(kept))
