"""Finding a job's captures, and reading them back from the archive."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer, Conclusion, Imported, Intent, NotRefetched, PolicySet, Reply
from collector.policy.declared import Policy
from collector.privacy.urls import shown_url
from collector.tasks import together, wait
from collector.urls.pages import loose_name, page_name
from collector.values import SCREENSHOT_TYPE, SERVED, OnProgress, Progress, Role
from collector.workspace import spans
from collector.workspace.core import Workspace
from collector.workspace.detours import NO_SUCH_PAGE, dead_ends
from collector.workspace.jobs import stored_policy
from collector.workspace.ledger import Snapshot
from collector.workspace.people import withdrawn_people
from collector.workspace.sealed import SealedCapture, derived

T = TypeVar("T")

ORIGINAL_DAMAGED = "original-damaged"  # a 304 pointed to a capture that can no longer be read
_AT_A_TIME = 16
_READ_AHEAD = 16 * _AT_A_TIME


class PolicyBook:
    """Looks up the policy that each capture was fetched under. A job's own `policy` is only its latest."""

    def __init__(self, ledger: Snapshot) -> None:
        self._ledger = ledger
        self._declared: dict[str, dict[str, Policy]] = {}

    def of(self, answer: Answer) -> Policy | None:
        """Return the capture's policy, or None if it came from an outside archive."""
        if isinstance(answer, Imported):
            return None
        declared = self._of_any_run(answer.job)
        if len(declared) == 1:
            return next(iter(declared.values()))
        intent = self._ledger.find(Intent, answer.id)
        if intent is None or intent.policy not in declared:
            raise DamagedEvidence(f"the ledger does not hold the policy of request {answer.id}")
        return declared[intent.policy]

    def of_job(self, job: str) -> list[Policy]:
        """Return the policies under which the job made requests, in order of first use."""
        declared, used = self._of_any_run(job), dict[str, None]()
        for intent in self._ledger.stream(Intent, job):
            used[intent.policy] = None
            if len(used) == len(declared):
                break
        return [declared[sha256] for sha256 in used]

    def has_changed(self, job: str) -> bool:
        """Return whether the job was ever given another policy than its first."""
        return len(self._of_any_run(job)) > 1

    def _of_any_run(self, job: str) -> dict[str, Policy]:
        if job not in self._declared:
            events = self._ledger.stream(PolicySet, job)
            self._declared[job] = {event.sha256: stored_policy(event) for event in events}
        return self._declared[job]


def page_captures(
    workspace: Workspace, job: str, after: int = 0, through: int | None = None
) -> Iterator[Answer]:
    """Yield the captures of a job's pages in order, with the earlier ones that a refresh kept.

    It holds no database connection between batches.
    """
    while True:
        with workspace.read() as ledger:
            found = ledger.page(Conclusion, job, after=after)
            found = [(seq, event) for seq, event in found if through is None or seq <= through]
            kept = ledger.find_all(Answer, [e.capture for _, e in found if isinstance(e, NotRefetched)])
            taken = [kept.get(e.capture) if isinstance(e, NotRefetched) else e for _, e in found]
        if not found:
            return
        yield from (e for e in taken if isinstance(e, Answer) and e.role is Role.PAGE and e.outcome in SERVED)
        after = found[-1][0]


def last_served(ledger: Snapshot, job: str, pages: list[str]) -> dict[tuple[str, str], Reply]:
    """Return, by URL and identity, the last capture of each page that an earlier job kept."""
    latest = {
        (reply.url, reply.identity): reply
        for reply in ledger.about_urls(Reply, pages)
        if reply.role is not Role.CONTROL
        if (reply.job != job and reply.outcome in SERVED) or reply.reason == ORIGINAL_DAMAGED
    }
    kept = {key: reply for key, reply in latest.items() if reply.outcome in SERVED and reply.body_kept}
    archived = spans.find_all(ledger, [reply.stored[0].id for reply in kept.values()]) if kept else {}
    return {key: reply for key, reply in kept.items() if reply.stored[0].id in archived}


def seal(workspace: Workspace, ledger: Snapshot, answer: Answer) -> SealedCapture:
    """Read a capture's bytes from the archive, in a form that a worker process can open."""
    if not answer.body_kept:
        raise UnreadablePage("not-kept", "the site asked that the body not be stored")
    original = None
    if answer.same_as is not None:
        earlier = ledger.find(Answer, answer.same_as)
        if earlier is None or earlier.same_as is not None:
            raise DamagedEvidence(f"revisit {answer.id} refers to no capture in the ledger")
        original = seal(workspace, ledger, earlier)
    people = withdrawn_people(workspace, ledger)
    masked = people.document if people else None
    return SealedCapture(answer.url, workspace.sealed(ledger, answer), answer.stored, original, masked)


def read_captures(
    workspace: Workspace,
    ledger: Snapshot,
    captures: Sequence[Answer],
    read: Callable[[SealedCapture, str], T],
    stage: str,
    report: OnProgress,
) -> Iterator[tuple[Answer, T | None]]:
    """Yield each capture with what `read` makes of it and its URL, or None if it is erased or unreadable."""

    async def result_of(capture: Answer) -> tuple[Answer, T | None]:
        try:
            if capture.stored and spans.find(ledger, capture.stored[0].id):
                sealed = seal(workspace, ledger, capture)
                return capture, await workspace.workers.run(read, sealed, capture.page_url)
        except (UnreadablePage, DamagedEvidence):
            pass
        return capture, None

    for done in range(0, len(captures), _AT_A_TIME):
        report(Progress(stage, done, len(captures)))
        if done % _READ_AHEAD == 0:
            workspace.read_ahead(ledger, captures[done : done + _READ_AHEAD])
        yield from wait(together(map(result_of, captures[done : done + _AT_A_TIME])))


def screenshot(workspace: Workspace, ledger: Snapshot, answer: Answer) -> bytes | None:
    """Return a PNG of a rendered page's first screen, or None if there was none or it has been erased."""
    if answer.rendering is None or not spans.find(ledger, answer.stored[0].id):
        return None
    return derived(workspace.records(ledger, answer), SCREENSHOT_TYPE)


def seen_at(answer: Answer) -> float:
    """Return when the page was captured. For an outside archive, that is not when it was imported."""
    return answer.sent_at or answer.at


def in_order(ledger: Snapshot, answers: Iterable[Answer]) -> list[Answer]:
    """Return answers from the first captured to the last.

    Ours go by their places in the ledger, because a clock can be wrong. One from an outside archive was
    logged long after its capture, so its date places it among them.
    """
    logged = list(answers)
    if len(logged) < 2:
        return logged
    logged.sort(key=ledger.number_of)
    times, latest = {}, math.inf
    for answer in reversed(logged):
        times[answer.id] = seen_at(answer)
        if not isinstance(answer, Imported):
            times[answer.id] = latest = min(latest, seen_at(answer))
    return sorted(logged, key=lambda answer: times[answer.id])


def is_later(ledger: Snapshot, answer: Answer, than: Answer) -> bool:
    """Return whether one answer was captured after another."""
    return in_order(ledger, (answer, than))[0].id != answer.id


def is_gone(event: Conclusion) -> bool:
    """Return whether the answer says that the page is deleted, withheld by law, or moved for good."""
    if not isinstance(event, Answer):
        return False
    has_moved = event.status in (301, 308) and page_name(event.location or event.url) != page_name(event.url)
    return event.status in NO_SUCH_PAGE or has_moved


def gone_pages(ledger: Snapshot, job: str) -> dict[str, Answer]:
    """Return the answer by which the job found each page gone, unless it was served to another identity."""
    gone = {page_name(answer.url): answer for answer in dead_ends(ledger, job).values()}
    for answer in ledger.stream(Answer, job):
        if answer.role is Role.PAGE and is_gone(answer):
            gone[page_name(answer.url)] = answer
    for answer in ledger.stream(Answer, job) if gone else ():
        no = gone.get(page_name(answer.url)) if answer.outcome in SERVED else None
        if no and (no.identity != answer.identity or is_later(ledger, answer, no)):
            del gone[page_name(answer.url)]
    return gone


def pages_named(typed: Collection[str], captures: Iterable[Answer]) -> dict[str, list[Answer]]:
    """Return, in order, the captures that a user means by each address in a file.

    An address may be as it is shown, or the one that was redirected. Failing that, it may differ in its
    scheme, www or last slash.
    """
    exact: dict[str, list[Answer]] = {url: [] for url in typed}
    near: dict[str, list[Answer]] = {loose_name(url): [] for url in typed}
    for capture in captures if typed else ():
        own = capture.page_url
        forms = {own, shown_url(own), shown_url(own, personal=True), capture.asked or own}
        for url in forms & exact.keys():
            exact[url].append(capture)
        for url in set(map(loose_name, forms)) & near.keys():
            near[url].append(capture)
    return {url: found for url in typed if (found := exact[url] or near[loose_name(url)])}
