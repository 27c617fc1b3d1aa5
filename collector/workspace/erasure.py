"""Erasing pages: their bodies, conversions, records and model calls. The ledger keeps only their hashes.

One commit moves the archive's index to copies of the WARC files that lack those records. Before it the
copies belong to a listed writer, and after it the old files do. So whenever this process dies, the
workspace is whole, and the next writer's recovery deletes whichever files the index does not name.
"""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import closing

import sqlalchemy as sa

from collector.errors import CollectorError, StorageError
from collector.ledger.events import Erased, JobStarted
from collector.policy.scope import SiteList
from collector.spool import Spool
from collector.values import OnProgress, Progress, Span
from collector.workspace import private_lists, spans, writers
from collector.workspace.core import Workspace
from collector.workspace.erasure_targets import ErasureTargets, erasure_targets
from collector.workspace.labels import erase_labels
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.picture_links import erase_cells
from collector.workspace.records import PageResult, keep_pages
from collector.workspace.sql.database import Database
from collector.workspace.sql.tables import model_calls, records
from collector.workspace.warc.base import ArchiveWriter

NAMES_IN_AN_EVENT = 5000
_PIECE_BYTES = 4 * 1024 * 1024


def erase(
    workspace: Workspace,
    entries: Mapping[str, str],
    report: OnProgress,
    requests: Mapping[str, str] = {},
    reissued: Callable[[Snapshot], Iterable[PageResult]] = lambda _: (),
) -> None:
    """Erase whatever `entries` cover, and single `requests`. Each maps to the id of its withdrawal.

    `reissued` gives the records that take the place of erased ones.
    To do it again does no harm, and finishes an erasure that was cut short.
    """
    writer = secrets.token_hex(6)
    with workspace.lock(writer):
        with workspace.write() as transaction:
            _be_alone(workspace, transaction, writer)
            writers.add(transaction, writer)
        try:
            with workspace.write() as transaction:  # while it is open, no writer can start
                _be_alone(workspace, transaction, writer)
                found = erasure_targets(transaction, SiteList(entries), requests)
                staying = list(reissued(transaction))
                old_files = _remove(workspace, transaction, found, writer, report)
                erase_cells(transaction, SiteList(entries).covering, found.requests)
                transaction.log(*_erased(entries, requests.values(), found))
                if staying:
                    keep_pages(transaction, staying)
            workspace.archive.delete(old_files)
        except OSError as error:
            raise StorageError(
                f"the erasure is not finished ({error.strerror}): run the command again"
            ) from None
        finally:
            with workspace.write() as transaction:
                writers.retire(workspace, transaction, writer)
                writers.recover_dead_writers(workspace, transaction)
    scrub(workspace.db)


def _be_alone(workspace: Workspace, transaction: Transaction, writer: str) -> None:
    """Raise if a job is running or another process is writing."""
    writers.recover_dead_writers(workspace, transaction)
    running = [e.job for e in transaction.stream(JobStarted) if workspace.is_locked(e.job)]
    if running or set(writers.listed(transaction)) - {writer}:
        who = f"job {running[0]} is running" if running else "another process is writing to the workspace"
        raise CollectorError(
            f"the withdrawal holds, but nothing was erased, because {who}: stop it and run the command again"
        )


def _remove(
    workspace: Workspace, transaction: Transaction, found: ErasureTargets, writer: str, report: OnProgress
) -> list[str]:
    """Delete the targets' rows, and copy the WARC files without them. Return the old files' names."""
    ledger = transaction
    files = sorted({each.span.file for each in found.archived.values()})
    with closing(workspace.archive.writer(writer)) as copies:
        for done, file in enumerate(files):
            report(Progress("Rewriting archives", done, len(files)))
            moved = _copy_without(workspace, file, spans.in_file(ledger, file), found.archived, copies)
            spans.forget_file(ledger, file)
            spans.add(ledger, moved)
        copies.sync()
    for dead_writer in {file.split("-")[1] for file in files}:
        writers.add(ledger, dead_writer)
    delete_records(ledger, found.records)
    erase_labels(ledger, found.requests)
    _forget_replies(ledger, found.calls)
    private_lists.erase_lines(workspace, found.requests)
    return files


def _copy_without(
    workspace: Workspace, file: str, held: dict[str, Span], unwanted: Container[str], copies: ArchiveWriter
) -> dict[str, Span]:
    """Copy a WARC file without the unwanted records, and return where the others now lie.

    Everything else is copied unread, even between records, so damage stays there for the audit to find.
    """
    name, moved = copies.start_file(), {}
    copied_to = left_out = 0

    def copy(start: int, end: int) -> None:
        for piece in range(start, end, _PIECE_BYTES):
            copies.append(Spool(workspace.archive.read(Span(file, piece, min(_PIECE_BYTES, end - piece)))))

    for record, span in held.items():
        if record in unwanted:
            copy(copied_to, span.start)
            copied_to, left_out = span.start + span.length, left_out + span.length
        else:
            moved[record] = Span(name, span.start - left_out, span.length)
    copy(copied_to, workspace.archive.size(file))
    return moved


def _erased(pages: Mapping[str, str], people: Iterable[str], found: ErasureTargets) -> Iterator[Erased]:
    """Yield the events of an erasure. `pages` maps entries to their withdrawals, and `people` are those."""
    archived, requests = defaultdict(list), defaultdict(list)
    for record, each in found.archived.items():
        archived[each.entry].append(record)
    for request in sorted({*found.bodies, *found.records.values()}):
        requests[found.requests[request]].append(request)
    for entry, withdrawal in {**pages, **{each: each for each in people}}.items():
        records, captures = archived[entry], requests[entry]
        for start in range(0, max(len(records), len(captures)), NAMES_IN_AN_EVENT):
            part = slice(start, start + NAMES_IN_AN_EVENT)
            yield Erased(
                id=withdrawal,
                archived=tuple(records[part]),
                requests=tuple(captures[part]),
                passages_kept=entry in pages and "/" in entry,
            )


def delete_records(ledger: Snapshot, ids: Iterable[str]) -> None:
    _for_each(ledger, records.delete().where(records.c.id == sa.bindparam("each")), ids)


def _forget_replies(ledger: Snapshot, calls: Iterable[str]) -> None:
    """Keep later questions from finding these calls' replies. Their cost still counts."""
    _for_each(
        ledger, model_calls.update().where(model_calls.c.id == sa.bindparam("each")).values(key=""), calls
    )


def scrub(db: Database) -> None:
    """Leave no copy of a deleted row in the database's files."""
    try:
        with db.connect() as ledger:
            is_rebuilt = db.rebuild(ledger)
    except StorageError as error:
        raise StorageError(f"the erasure is not finished ({error}): run the command again") from error
    if not is_rebuilt:
        raise StorageError(
            "the erasure is not finished, because another process is reading the ledger: "
            "stop it and run the command again"
        )


def _for_each(ledger: Snapshot, statement: sa.Executable, values: Iterable[str]) -> None:
    if rows := [{"each": value} for value in values]:
        ledger.sql.execute(statement, rows)
