"""Setting a job's frontier up, opening it again, and finishing what only the whole of it shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.planning import Planner
from collector.crawl.screening import JobScope
from collector.ledger.events import Denial, Reply, SeedHosts, new_id
from collector.page.pictures import is_named_picture
from collector.policy.outcomes import RefusalInForce, presented_as, refusal_names
from collector.urls.traps import MOST_REDIRECTS
from collector.values import OnProgress, Outcome, PictureSeed, Progress, Role, Seed
from collector.workspace import frontier, origins, traffic
from collector.workspace.core import Workspace
from collector.workspace.frontier import NewRow, QueueRow, Rank, State, Update, row_key
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.origins import Lease
from collector.workspace.picture_links import wants_pictures

SEEDS_AT_A_TIME = 4096


def queue_seeds(
    workspace: Workspace, transaction: Transaction, job: Job, seeds: Iterable[Seed], report: OnProgress
) -> int:
    """Queue the seeds, and return how many were merged into another spelling of the same page."""
    planner, remaining = Planner(workspace, job, JobScope(workspace, job)), iter(seeds)
    if wants_pictures(job):
        remaining = map(_perhaps_picture, remaining)
    entries = added = 0
    while batch := list(islice(remaining, SEEDS_AT_A_TIME)):
        rows = frontier.encoded(job.id, chain.from_iterable(map(planner.seed_rows, batch)))
        added += _store_seeds(transaction, job.id, rows)
        entries += len(rows)
        report(Progress("Reading seeds", entries))
    return entries - added


def _perhaps_picture(seed: Seed) -> Seed:
    """Take a seed for a picture if its bytes are pinned, or if it has a picture's name."""
    if not isinstance(seed, PictureSeed) and (seed.sha256 or is_named_picture(seed.url)):
        return PictureSeed(seed.url, seed.sha256)
    return seed


def _store_seeds(transaction: Transaction, job: str, rows: list[frontier.Encoded]) -> int:
    """Add a batch of seeds and bring their hosts into scope. Return how many rows were new."""
    added, with_work = frontier.add_new(transaction, rows), frontier.origins_of(rows)
    origins.wake(transaction, job, with_work, clock.now())
    hosts = {urls.split(f"{origin}/").host for origin in with_work}
    if fresh := sorted(hosts - origins.in_scope(transaction, job, list(hosts))):
        origins.add_to_scope(transaction, job, fresh)
        transaction.log(SeedHosts(job=job, hosts=tuple(fresh)))
    return added


def reopen(transaction: Transaction, job: Job, *, retry_failed: bool) -> None:
    """Make a stopped job's unfinished rows wait again."""
    frontier.reopen(transaction, job.id, [State.DEFERRED, State.FAILED] if retry_failed else [State.DEFERRED])
    frontier.upgrade_rows(transaction, job.id)
    origins.wake_all(transaction, job.id, clock.now())


def next_round(workspace: Workspace, job: Job) -> bool:
    """Settle what had to wait for every redirect to end, and return whether there is more to do.

    Call it when no origin has work.
    """
    _pass_refusals_back(workspace, job)
    with workspace.write() as transaction:
        if _repeat_detours(transaction, job) or frontier.reopen(transaction, job.id, [State.BEHIND]):
            origins.wake_all(transaction, job.id, clock.now())
            return True
        _fail_redirect_cycles(transaction, job)
    return False


def _pass_refusals_back(workspace: Workspace, job: Job) -> None:
    """File a wall's refusal under every page that redirects to it, since it is asked for only once."""
    while True:
        with workspace.read() as ledger:
            walled = list(_led_to_refusal(ledger, job))
        if not walled:
            return
        with workspace.write() as transaction:
            for url, refusal in walled:
                traffic.add_refusal(transaction, refusal_names(job.policy, [url]), refusal)


def _led_to_refusal(ledger: Snapshot, job: Job) -> Iterator[tuple[str, RefusalInForce]]:
    """Yield the pages that do not yet count as refused, although their redirect's target was."""
    if not frontier.has_refusals(ledger, job.id):
        return
    for hop in ledger.stream(Reply, job.id):
        if hop.location is None or hop.role is not Role.PAGE:
            continue
        in_force = traffic.refusals_in_force(
            ledger, {url: refusal_names(job.policy, [url]) for url in (hop.url, hop.location)}
        )
        ours = (presented_as(job.policy.identities[hop.identity]), job.id)
        at_start, at_end = (
            [refusal for refusal in in_force[url] if (refusal.presented, refusal.job) == ours]
            for url in (hop.url, hop.location)
        )
        if at_end and not at_start:
            yield hop.url, at_end[0]


def _repeat_detours(transaction: Transaction, job: Job) -> bool:
    """Queue a detour again for each page that shares it, and return whether there were any.

    A detour sets a cookie and sends its visitor back, so each page that leads there must pass it itself.
    """
    updates = []
    for row, stop, onward in frontier.shared_redirects(transaction, job.id):
        end = frontier.chain_end(transaction, job.id, onward, MOST_REDIRECTS)
        if end is None or end.target.address not in stop.target.chain:
            continue
        is_seed = row.target.parent is None or row.target.redirected_seed
        hop = replace(row.target, url=stop.target.url, parent=row.request, redirected_seed=is_seed)
        hop = replace(hop, chain=(*row.target.chain, row.target.address))
        new = NewRow(row_key(hop.identity, f"{hop.url} after {row.request}"), Rank.NEXT, row.depth, hop)
        frontier.add(transaction, job.id, [new])
        ending = (State.DONE, row.rank, row.attempts, Outcome.REDIRECTED, None, row.request, new.key)
        updates.append(Update(_unheld(job, row), row, *ending))
    frontier.change(transaction, updates)
    return bool(updates)


def _fail_redirect_cycles(transaction: Transaction, job: Job) -> None:
    """Fail the rows that redirect to one another, and so never reach a page."""
    for row in frontier.redirect_cycles(transaction, job.id):
        denial = Denial(
            job=job.id,
            id=new_id(),
            url=row.target.address,
            identity=row.target.identity,
            role=row.target.role,
            parent=row.request,
            depth=row.depth,
            outcome=Outcome.FAILED,
            reason="redirect-loop",
            detail="its redirects lead back to it",
        )
        transaction.log(denial)
        ending = (State.DONE, Rank.LAST, row.attempts, denial.outcome, denial.reason, denial.id)
        frontier.change(transaction, [Update(_unheld(job, row), row, *ending)])


def _unheld(job: Job, row: QueueRow) -> Lease:
    """Return a stand-in lease for a row. Between rounds no origin has work, so none needs holding."""
    return Lease(job.id, urls.split(row.target.url).origin, 0)
