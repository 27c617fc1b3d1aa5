"""Signing the ledger. The notes stay in the workspace, and the key stays out of it."""

from __future__ import annotations

import fcntl
import fnmatch
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collector.errors import DamagedEvidence, StorageError, UsageError
from collector.ledger.checkpoint import Checkpoint, PublicKey, Tree, leaf_hash
from collector.workspace import scans
from collector.workspace.core import Workspace
from collector.workspace.warc.folder import FolderSideFiles

FOLDER = "checkpoints"
_PROGRESS = f"{FOLDER}/frontier.json"


class _Progress(msgspec.Struct):
    """How far the last signing got, so that the next reads only new events. The audit never uses it."""

    first_leaf: bytes = b""
    last_leaf: bytes = b""
    size: int = 0
    frontier: list[bytes] = []


def sign_checkpoint(workspace: Workspace, *, from_start: bool = False) -> str:
    """Sign the ledger as it stands, keep the note, and return it. It extends the last note kept.

    Without `from_start`, the events under that note are not read again.
    """
    key = signing_key(workspace)
    with workspace.wait_and_lock(FOLDER):
        names = kept_notes(workspace)
        last = read_note(workspace, names[-1]) if names else None
        start = _Progress() if from_start or last is None else _progress_at(workspace, last)
        progress = _extend(workspace, start, last)
        note = str(Checkpoint.sign(progress.first_leaf, Tree(progress.size, progress.frontier), key))
        workspace.side_files.write(f"{FOLDER}/{progress.size:012}.txt", note.encode())
        workspace.side_files.write(_PROGRESS, msgspec.json.encode(progress))
    return note


def kept_notes(workspace: Workspace) -> list[str]:
    """Return the names of the signed checkpoints, oldest first."""
    return fnmatch.filter(workspace.side_files.names(FOLDER), f"{FOLDER}/[0-9]*.txt")


def events_signed(workspace: Workspace) -> int:
    """Return how many events the last note says that it covers. The audit checks that."""
    sizes = (Path(name).stem for name in kept_notes(workspace))
    return max((int(size) for size in sizes if size.isdecimal()), default=0)


def read_note(workspace: Workspace, name: str) -> Checkpoint:
    try:
        return Checkpoint.parse((workspace.side_files.read(name) or b"").decode())
    except ValueError as error:
        raise DamagedEvidence(f"{name} cannot be read: {error}") from None


def public_key() -> str:
    return str(PublicKey.of(signing_key()))


def key_file(name: str) -> Path:
    """Return the path of one of this user's keys."""
    named = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (named if named.is_absolute() else Path("~/.config").expanduser()) / "collector" / name


def signing_key(workspace: Workspace | None = None, name: str = "signing-key.pem") -> Ed25519PrivateKey:
    """Return this user's key, made on first use. It must not lie in the workspace, which others get."""
    file = key_file(name)
    if workspace is not None and file.resolve().is_relative_to(workspace.path.resolve()):
        raise StorageError(
            f"the signing key {file} would be shared with the workspace: "
            "use another workspace folder, or set XDG_CONFIG_HOME to a folder outside it"
        )
    try:
        if not file.exists():
            _make_key(file)
        key = serialization.load_pem_private_key(file.read_bytes(), password=None)
    except OSError as error:
        raise StorageError(
            f"cannot keep the signing key at {file}: {error.strerror}. "
            "Set XDG_CONFIG_HOME to a folder that you can write to"
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise StorageError(f"{file} is not an Ed25519 key: restore it, or move it away to start a new one")
    return key


def _make_key(file: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if not file.exists():  # another process may have come first
            FolderSideFiles(file.parent).write(file.name, pem)
    finally:
        os.close(folder)


def _progress_at(workspace: Workspace, last: Checkpoint) -> _Progress:
    """Return the saved progress if it leads to the last note's root, and otherwise an empty one."""
    with suppress(DamagedEvidence, ValueError, msgspec.DecodeError):
        saved = msgspec.json.decode(workspace.side_files.read(_PROGRESS) or b"", type=_Progress)
        if (saved.size, Tree(saved.size, saved.frontier).root()) == (last.size, last.root):
            return saved
    return _Progress()


def _extend(workspace: Workspace, start: _Progress, last: Checkpoint | None) -> _Progress:
    """Add the new events to the Merkle tree. Raise if the ledger no longer extends the last note."""
    tree, first_leaf, leaf = Tree(start.size, start.frontier), start.first_leaf, b""
    extends = last is None
    with workspace.read() as ledger:
        for seq, body in scans.event_bodies(ledger, start.size):
            leaf = leaf_hash(body)
            if seq == tree.size + 1:
                tree.add(leaf)
                first_leaf = first_leaf or leaf
            elif (seq, leaf) != (start.size, start.last_leaf):
                extends = False
                break
            if last is not None and seq == last.size:
                extends = tree.root() == last.root
        if not extends or tree.size != ledger.size():
            raise DamagedEvidence(
                "the ledger has lost or changed events since they were written, so it is not signed: "
                "run `collector audit`"
            )
    if not tree.size:
        raise UsageError(f"{workspace.path} holds no job yet, so there is nothing to sign")
    return _Progress(first_leaf, leaf, tree.size, tree.frontier)
