"""One step of a row's work in an archive, and the commit that keeps it whole or not at all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.attempt import Denied
from collector.crawl.gate import Gate
from collector.ledger.events import Conclusion, Denial, Event, new_id
from collector.policy import reasons
from collector.policy.archives import names_that_bar, spellings
from collector.urls.pages import loose_name
from collector.values import Role
from collector.workspace import frontier, origins, traffic, withdrawals
from collector.workspace.archive_rows import ArchiveWork
from collector.workspace.frontier import NewRow, QueueRow, Rank, State, Target, Update, row_key
from collector.workspace.importing import IDENTITY, Copy
from collector.workspace.ledger import Transaction
from collector.workspace.origins import Lease
from collector.workspace.traffic import WHOLE_JOB, Traffic

LANES = 8  # files are dealt into this many queues, so that many are read at once


def is_listing(url: str) -> bool:
    """Tell whether a seed means every page under it."""
    return url.endswith("/*")


def lane(number: int = 0) -> ArchiveWork:
    return ArchiveWork(f"archive-{number % LANES}")


def new_row(target: Target, depth: int = 0) -> NewRow:
    """Return the row for a page, a listing or a file. A listing waits for the pages that it has given."""
    name = loose_name(target.url) if target.role is Role.PAGE else target.url
    rank = Rank.LINKED if depth else Rank.SITEMAP if target.role is Role.SITEMAP else Rank.IN_TURN
    return NewRow(row_key(target.role, name), rank, depth, target)


@dataclass
class Step:
    """What one step has brought, and where it leaves its row."""

    lease: Lease
    row: QueueRow
    copies: list[Copy] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    rows: list[NewRow] = field(default_factory=list)
    work: ArchiveWork | None = None  # if the row has got further
    ending: Conclusion | None = None  # without one, the row goes on
    page: str | None = None  # to count against the budgets
    scope_host: str | None = None  # a seed redirected there

    def end_with(self, gate: Gate, denied: Denied) -> None:
        """End the row with a denial or a failure, which is logged under the row's own URL."""
        target = self.row.target
        self.ending = denial(gate, target.address, denied, target.role)
        self.ending = replace(self.ending, parent=target.parent, depth=self.row.depth)
        self.events.append(self.ending)

    async def commit(self, gate: Gate) -> None:
        await gate.recorder.submit(_keep, self, [copy.packed for copy in self.copies])


def denial(gate: Gate, url: str, denied: Denied, role: Role = Role.PAGE) -> Denial:
    return Denial(
        job=gate.job.id,
        id=new_id(),
        url=gate.scope.people.link(url),
        identity=IDENTITY,
        role=role,
        outcome=denied.outcome,
        reason=denied.reason,
        detail=denied.detail,
        signals=denied.signals,
    )


def barred(gate: Gate, pages: Sequence[str]) -> list[Denied | None]:
    """Return, for each page, what rules its captures out: the policy, a withdrawal, or the site's refusal.

    Unlike a request, a capture cannot find out that a site has relented, so any standing refusal binds.
    """
    policy, scope = gate.policy, gate.scope
    with gate.workspace.read() as ledger:
        withdrawn = withdrawals.withdrawn(ledger)
        refusals = traffic.refusals_in_force(ledger, {url: names_that_bar(policy, url) for url in pages})

    def against(url: str) -> Denied | None:
        if scope.people.link(url) != url:
            return Denied("private-detail", "the URL names someone who has withdrawn")
        for spelling in spellings(url) if scope.deny or withdrawn else ():
            if entry := withdrawn.covering(spelling, policy.ignored_parameters):
                return Denied("withdrawn", f"{entry} was withdrawn")
            if entry := scope.deny.covering(spelling):
                return Denied("scope", f"scope.deny lists {entry}")
        if refusals[url]:
            return Denied("refused-before", f"its site refused request {refusals[url][0].request}")
        return None

    return list(map(against, pages))


def _keep(transaction: Transaction, steps: list[Step]) -> list[None]:
    for step in steps:
        job = step.lease.job
        transaction.log(*(copy.event for copy in step.copies), *step.events)
        if step.page:
            site = urls.split(step.page).host
            usage = Traffic.of(transaction, job, [site]).usage
            usage[job, WHOLE_JOB].pages += 1
            usage[job, site].pages += 1
        if step.work:
            frontier.retarget(transaction, step.row.id, replace(step.row.target, work=step.work))
        if step.ending:
            frontier.change(transaction, [_update(step, step.ending)])
        origins.add_to_scope(transaction, job, filter(None, [step.scope_host]))
        if rows := frontier.encoded(job, step.rows):
            frontier.add_new(transaction, rows)
            origins.wake(transaction, job, frontier.origins_of(rows), clock.now())
    return [None] * len(steps)


def _update(step: Step, ending: Conclusion) -> Update:
    reason = reasons.of(ending.outcome, ending.reason)
    # Whatever an archived answer says, asking the archive again would only bring the same.
    is_final = not isinstance(ending, Denial) or reason.retry is reasons.Retry.NEVER
    state = State.DONE if is_final else State.DEFERRED if reason.deferred else State.FAILED
    return Update(step.lease, step.row, state, step.row.rank, 0, ending.outcome, ending.reason, ending.id)
