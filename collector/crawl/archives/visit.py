"""A job that reads an archive: its first rows, and a bounded visit to one lane of them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from itertools import islice

from collector import clock, urls
from collector.crawl.archives.files import FileReader
from collector.crawl.archives.pages import ArchivedRuleFiles, PageFinder
from collector.crawl.archives.steps import Step, is_listing, lane, new_row
from collector.crawl.attempt import Deferred, Denied
from collector.crawl.gate import Gate
from collector.errors import LeaseLost, UsageError
from collector.ledger.events import SeedHosts
from collector.policy.archives import spellings
from collector.values import Role, Seed
from collector.workspace import frontier, origins
from collector.workspace.core import Workspace
from collector.workspace.frontier import Target
from collector.workspace.jobs import Job
from collector.workspace.ledger import Transaction
from collector.workspace.origins import Lease
from collector.workspace.people import withdrawn_people

VISIT_SECONDS = 30.0
SEEDS_AT_A_TIME = 4096


def queue_seeds(workspace: Workspace, transaction: Transaction, job: Job, seeds: Iterable[Seed]) -> int:
    """Queue the seeds or the files, and return how many were another spelling of one before them."""
    assert job.archive is not None
    people, are_files = withdrawn_people(workspace, transaction), job.archive.dialect == "files"
    remaining, merged = enumerate(people.link(_address(seed)) for seed in seeds), 0
    while batch := list(islice(remaining, SEEDS_AT_A_TIME)):
        targets = [
            Target(url, job.identities[0], Role.ARCHIVE, work=lane(number))
            if are_files
            else Target(url, job.identities[0], Role.SITEMAP if is_listing(url) else Role.PAGE, work=lane())
            for number, url in batch
        ]
        rows = frontier.encoded(job.id, map(new_row, targets))
        merged += len(rows) - frontier.add_new(transaction, rows)
        origins.wake(transaction, job.id, frontier.origins_of(rows), clock.now())
        hosts = {
            urls.split(each).host for _, url in batch for each in ([url] if are_files else spellings(url))
        }
        if fresh := sorted(hosts - origins.in_scope(transaction, job.id, list(hosts))):
            origins.add_to_scope(transaction, job.id, fresh)
            transaction.log(SeedHosts(job=job.id, hosts=tuple(fresh)))
    return merged


def _address(seed: Seed) -> str:
    if seed.sha256:
        raise UsageError("a seed's sha256 is not checked against an archive's captures: list the URLs alone")
    return seed.url.partition("#")[0]


class ArchiveVisits:
    """One process's part in a job that reads an archive."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._rule_files = gate, ArchivedRuleFiles()

    async def visit(self, lease: Lease, on_step: Callable[[], None]) -> None:
        """Work through a lane whose lease is held, until it is empty, must wait, or the time is up."""
        gate, deadline, stop = self._gate, time.monotonic() + VISIT_SECONDS, None
        assert gate.job.archive is not None

        def may_go_on() -> bool:
            return time.monotonic() < deadline

        worker = (
            FileReader(gate, lease, may_go_on)
            if gate.job.archive.dialect == "files"
            else PageFinder(gate, lease, gate.job.archive, self._rule_files)
        )
        while may_go_on() and stop is None:
            with gate.workspace.read() as ledger:
                rows = frontier.next_rows(ledger, lease.job, lease.origin, 1)
            if not rows:
                break
            try:
                await worker.work_on(rows[0])
            except (Denied, Deferred) as cause:
                stop, step = cause if isinstance(cause, Deferred) else None, Step(lease, rows[0])
                step.end_with(
                    gate, cause if isinstance(cause, Denied) else Denied(cause.reason, cause.detail)
                )
                await step.commit(gate)
            on_step()

        def release(transaction: Transaction) -> bool:
            if stop and origins.still_held(transaction, [lease]):
                frontier.defer(transaction, lease.job, lease.origin, stop.reason)
            return origins.release(transaction, lease, clock.now(), 0, 0)

        if not await gate.recorder.run(release):
            raise LeaseLost(f"another worker has taken over {lease.origin}")
