"""Write an export's folder: one writer at a time, whole or not at all, and never over anything else."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from collector.errors import CollectorError, StorageError, UsageError
from collector.ledger.events import Exported
from collector.workspace.core import Workspace

MANIFEST = "manifest.json"
_DRAFT = ".collector-draft"
_LOCK = "dataset"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class _EarlierManifest(msgspec.Struct):
    export: str


@contextmanager
def taking_turn(workspace: Workspace) -> Iterator[None]:
    """Hold the lock that exports, reviews and erasures share.

    With it, none writes out what another is erasing.
    """
    if workspace.is_locked(_LOCK):
        raise CollectorError("an export, review or erasure is running in another process: wait for it to end")
    with workspace.lock(_LOCK):
        yield


def hashes_in(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of every file below a folder, by its path from there."""
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return dict(sorted((path.relative_to(folder).as_posix(), file_hash(path)) for path in files))


def export_in(folder: Path) -> tuple[str, dict[str, str]]:
    """Return the id of the export that a folder says it is, and its hashes as the ledger would hold them."""
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_EarlierManifest)
        return manifest.export, top_level(hashes_in(folder))
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"{folder} is not an exported dataset with its {MANIFEST}: {error}") from None


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def top_level(hashes: Mapping[str, str]) -> dict[str, str]:
    """Reduce hashes to one for each top-level file or folder, for the ledger.

    A folder's hash is that of the list which `sha256sum` prints for its files.
    """
    files, folders = {}, {}
    for path, sha256 in sorted(hashes.items()):
        top, slash, _ = path.partition("/")
        if slash:
            if top not in folders:
                folders[top] = hashlib.sha256()
            folders[top].update(f"{sha256}  {path}\n".encode(errors="replace"))
        else:
            files[path] = sha256
    return files | {top: listing.hexdigest() for top, listing in folders.items()}


def replaceable(folder: Path, earlier: Sequence[Exported]) -> list[Path]:
    """Return what a folder holds. Raises unless all of it is as this workspace's exports left it."""
    try:
        present = sorted(path for path in folder.iterdir() if path.name != _DRAFT) if folder.exists() else []
        names = {name for export in earlier for name in export.files}
        for path in present:
            if path.name not in names and not (path.name == MANIFEST and _is_manifest_of(path, earlier)):
                raise UsageError(f"{folder} already holds {path.name}: name a new or empty folder")
        for path in present:
            if path.name != MANIFEST and _entry_hash(path) not in (e.files.get(path.name) for e in earlier):
                raise UsageError(f"{path} is not as an export left it: name a new or empty folder")
    except OSError as error:
        raise UsageError(f"cannot export to {folder}: {error.strerror}") from None
    return present


def _is_manifest_of(path: Path, earlier: Sequence[Exported]) -> bool:
    with suppress(msgspec.DecodeError, UnicodeError):
        named = msgspec.json.decode(path.read_bytes(), type=_EarlierManifest).export
        return any(export.id == named for export in earlier)
    return False


def _entry_hash(path: Path) -> str:
    if not path.is_dir():
        return file_hash(path)
    below = {f"{path.name}/{name}": sha256 for name, sha256 in hashes_in(path).items()}
    return top_level(below).get(path.name, "")


@contextmanager
def drafting(folder: Path, earlier: Sequence[Exported]) -> Iterator[Path]:
    """Give a place to write, whose files become the folder's when the block ends."""
    real, is_new = folder.resolve(), not folder.exists()
    draft = real / _DRAFT
    beside = real.parent / f"{_DRAFT}-{hashlib.sha256(os.fsencode(real.name)).hexdigest()[:8]}"
    try:
        for left in (draft, beside):  # by an export that was killed
            shutil.rmtree(left, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        old = replaceable(folder, earlier)
        if not _exchanged(draft, beside, real):
            _move_in(draft, old)
    except OSError as error:
        raise StorageError(f"cannot write to {folder}: {error.strerror or error}") from None
    finally:
        for left in (draft, beside):
            shutil.rmtree(left, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                real.rmdir()  # only if it is empty


def _exchanged(draft: Path, beside: Path, folder: Path) -> bool:
    """Swap the whole folder in one step. Only Linux can, and not for a mount point or a folder in use."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None or Path.cwd().is_relative_to(folder):
        return False
    try:
        was = folder.stat()
        os.chown(draft, was.st_uid, was.st_gid)
        shutil.copymode(folder, draft)
        draft.rename(beside)
    except OSError:
        return False
    if rename(_AT_FDCWD, bytes(beside), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0:
        return True
    beside.rename(draft)
    return False


def _move_in(draft: Path, old: list[Path]) -> None:
    """Replace a folder's files one by one.

    The manifest goes first and comes last, so a folder that has one is whole, and none is a mixture.
    """
    new = sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST)
    for path in sorted(old, key=lambda path: path.name != MANIFEST):
        path.rename(draft / f"old-{path.name}")
    for path in new:
        path.rename(draft.parent / path.name)
