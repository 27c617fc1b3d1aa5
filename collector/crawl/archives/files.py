"""`replay URL`: reading whole WARC files, and lists of them, from an archive's host."""

from __future__ import annotations

import asyncio
import dataclasses
import gzip
import zlib
from collections.abc import Callable
from contextlib import closing
from io import BytesIO

from msgspec.structs import replace

from collector import urls
from collector.crawl.archives.client import ArchiveAnswer, ArchiveClient, failure
from collector.crawl.archives.steps import Step, barred, denial, lane, new_row
from collector.crawl.attempt import Denied
from collector.crawl.gate import Gate
from collector.policy.archives import crawl_in
from collector.text import counted
from collector.values import Role
from collector.workspace.archive_rows import ArchiveWork
from collector.workspace.frontier import QueueRow, Target
from collector.workspace.importing import Importer, is_loss
from collector.workspace.origins import Lease
from collector.workspace.streaming import ARCHIVE_SUFFIXES, ArchiveStream, Batch, is_archive

RANGE_BYTES = 8 * 1024**2
MOST_LIST_BYTES = 100_000_000


class FileReader:
    """Works on one lane's files. Each batch of captures is committed with the place where it ends."""

    def __init__(self, gate: Gate, lease: Lease, may_go_on: Callable[[], bool]) -> None:
        self._gate, self._lease, self._may_go_on = gate, lease, may_go_on
        self._client, self._limit = ArchiveClient(gate, lease), gate.policy.limits.response_bytes

    async def work_on(self, row: QueueRow) -> None:
        """Read a file from where it was left, to its end or until the visit's time is up."""
        work = row.target.work
        assert work is not None
        with closing(ArchiveStream(self._limit, work.offset, work.records, work.reader)) as stream:
            while True:
                answer, size = await self._range(row, stream.end)
                version = f"{size} {answer.head.get('etag') or ''}"
                if work.version not in ("", version):
                    raise failure("archive-changed", "the file was replaced while it was being read")
                if stream.end == 0 and not is_archive(answer.body):
                    await self._queue_list(row, answer, size)
                    return
                await asyncio.to_thread(stream.add, answer.body)
                work, before, is_whole = replace(work, version=version), work.offset, stream.end >= size
                batches = stream.batches(is_whole=is_whole)
                while batch := await asyncio.to_thread(next, batches, None):
                    step = await self._imported(row, work, batch, answer)
                    if batch.damage or batch.offset >= size:
                        self._end(step, batch, answer)
                    await step.commit(self._gate)
                    if step.ending:
                        return
                    work = step.work or work
                if work.offset > before and not self._may_go_on():
                    return

    async def _range(self, row: QueueRow, start: int) -> tuple[ArchiveAnswer, int]:
        wanted = (start, start + min(RANGE_BYTES, self._limit) - 1)
        answer = await self._client.get(row.target.address, wanted, follow=True)
        return answer, answer.file_size(start)

    async def _imported(self, row: QueueRow, work: ArchiveWork, batch: Batch, answer: ArchiveAnswer) -> Step:
        gate, step, file = self._gate, Step(self._lease, row), row.target.address
        wanted, allow = [], gate.scope.allow
        for found, denied in zip(
            batch.captures, barred(gate, [each.url for each in batch.captures]), strict=True
        ):
            if allow and not denied and not allow.covering(found.url):
                denied = Denied("scope", "not in scope.allow")
            if denied and not found.role.is_rule_file:
                step.events.append(denial(gate, found.url, denied))
            else:
                wanted.append(dataclasses.replace(found, may_be_page=False) if denied else found)
        step.copies = await Importer(gate.workspace, gate.job).copy_batch(
            wanted,
            archive=urls.split(file).host,
            crawl=crawl_in(file),
            address=file.partition("?")[0],
            carried_by=answer.reply.id,
        )
        step.work = replace(
            work,
            offset=batch.offset,
            records=batch.records,
            reader=batch.reader,
            found=work.found + len(batch.captures),
            lost=work.lost + sum(is_loss(copy.event) for copy in step.copies),
        )
        return step

    def _end(self, step: Step, batch: Batch, answer: ArchiveAnswer) -> None:
        assert step.work is not None
        if batch.damage:
            step.end_with(self._gate, failure("archive-damaged", batch.damage))
        elif step.work.lost:
            lost = f"{counted(step.work.lost, 'capture')} in it cannot be read"
            step.end_with(self._gate, failure("captures-lost", lost))
        elif not step.work.found:
            step.end_with(
                self._gate, failure("no-captures", "it holds no responses, as with WET and WAT files")
            )
        else:
            step.ending = answer.reply

    async def _queue_list(self, row: QueueRow, answer: ArchiveAnswer, size: int) -> None:
        """Give each file that a list names a row of its own, dealt over the lanes."""
        if row.target.parent is not None or size > MOST_LIST_BYTES:
            raise failure("no-captures", "it is no WARC or WACZ file")
        data = answer.body
        while len(data) < size:
            data += (await self._range(row, len(data)))[0].body
        listed = enumerate(listed_files(row.target.address, data))
        targets = (
            Target(url, row.target.identity, Role.ARCHIVE, answer.reply.id, work=lane(number))
            for number, url in listed
        )
        await Step(self._lease, row, rows=list(map(new_row, targets)), ending=answer.reply).commit(self._gate)


def listed_files(list_url: str, data: bytes) -> list[str]:
    """Return the URLs of the files in a list, which must all lie on the list's own host."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(MOST_LIST_BYTES + 1)
        lines = [line.strip() for line in data.decode("utf-8-sig").splitlines()]
    except (OSError, EOFError, zlib.error, UnicodeDecodeError):
        lines = []
    lines = [line for line in lines if line and not line.startswith("#")]
    is_list = all(line.partition("?")[0].endswith(ARCHIVE_SUFFIXES) for line in lines)
    if not (lines and is_list) or len(data) > MOST_LIST_BYTES:
        raise failure("no-captures", "it is neither a WARC or WACZ file, nor a list of them")
    files, origin = [], urls.split(list_url).origin
    for number, line in enumerate(lines, 1):
        url = urls.resolve(_base(list_url, line), line)
        if url is None or urls.split(url).origin != origin:
            raise failure("no-captures", f"entry {number} of the list is not on the list's own host")
        files.append(url)
    return files


def _base(list_url: str, line: str) -> str:
    """Return what a list's line is relative to.

    A bare name lies beside the list. A path starts at the host's root, or, on a mirror, at the folder of the
    list's own path that it begins with.
    """
    first, slash, _ = line.partition("/")
    if not slash or first in (".", ".."):
        return list_url
    parts = urls.split(list_url)
    before, found, _ = parts.target.partition("?")[0].partition(f"/{first}/")
    return f"{parts.origin}{before if found else ''}/"
