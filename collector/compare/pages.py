"""Compare what each identity was sent for the same URL, reading only the archive."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from collector import urls
from collector.compare.page_text import DifferingPassage, PageText, read_alike
from collector.compare.passages import differences
from collector.errors import DamagedEvidence, NotFound, UnreadablePage
from collector.ledger.events import Conclusion, Denial, Intent, Missing, Reply
from collector.page.parse import Parsed
from collector.privacy.redaction import shown_text
from collector.privacy.urls import shown_url
from collector.tasks import together, wait
from collector.urls.traps import MOST_REDIRECTS
from collector.values import SERVED, OnProgress, Outcome, Progress, Role, Verdict
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.readings import Readings
from collector.workspace.sealed import SealedCapture
from collector.workspace.withdrawals import erased_requests, withdrawn

URLS_A_ROUND = 250  # each round reads the ledger in one state
_URLS_AT_A_TIME = 16


@dataclass(frozen=True, kw_only=True)
class IdentityView:
    """How one identity fared, at the end of any redirects."""

    identity: str
    outcome: Outcome | None = None  # None if its turn has not come
    reason: str | None = None
    verdict: Verdict | None = None
    status: int | None = None
    final_url: str | None = None
    request: str | None = None
    sha256: str | None = None
    media_type: str | None = None
    size: int | None = None  # of the decoded body, as served
    rendered: bool = False
    missing: tuple[Missing, ...] = ()  # what the page was rendered without
    unreadable: str | None = None
    passages: tuple[DifferingPassage, ...] = ()  # that not every other identity got
    set_aside: tuple[DifferingPassage, ...] = ()  # that differ too, but that the control shows to be noise
    has_details: bool = False  # a rendered page shows something that is masked, and so would its screenshot

    def summary(self, url: str) -> str:
        """Describe the outcome in one line. `url` is the one that was asked for."""
        verdict = self.verdict
        parts = (
            f"{self.outcome} ({self.reason})" if self.reason else self.outcome or "not asked yet",
            self.status,
            self.media_type and f"{self.media_type}, {self.size:,} bytes",
            self.rendered and "rendered" + _without(self.missing),
            self.unreadable and f"not compared ({self.unreadable})",
            self.final_url not in (None, url.partition("#")[0]) and f"at {self.final_url}",
            verdict and verdict.rule and f"robots.txt line {verdict.line}: {verdict.rule}",
        )
        return ", ".join(str(part) for part in parts if part)


def _without(missing: tuple[Missing, ...]) -> str:
    more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
    return f" without {missing[0].url} ({missing[0].reason}){more}" if missing else ""


@dataclass(frozen=True)
class Comparison:
    """What each identity was sent for one URL, and whether it was the same."""

    url: str
    same: bool | None  # None when the evidence cannot tell
    only: dict[str, tuple[str, ...]]
    views: tuple[IdentityView, ...]
    control: Literal["used", "missing"] | None = None  # None if no text differs, so that none is needed

    @property
    def note(self) -> str | None:
        """A warning to show with the passages, if there is one."""
        if self.control != "missing":
            return None
        return "There is no control request, so clocks, nonces and other noise count as differences."

    @property
    def verdict(self) -> str:
        return {True: "same", False: "differs", None: "unknown"}[self.same]

    @property
    def is_damaged(self) -> bool:
        return any(view.unreadable == "damaged" for view in self.views)


def compare_job(workspace: Workspace, job: Job, report: OnProgress = lambda _: None) -> Iterator[Comparison]:
    """Yield a comparison for each URL of a job, in the order in which they were asked for."""
    after: int | None = 0
    done = 0
    while after is not None:
        found, after = compare_some(workspace, job, after, URLS_A_ROUND)
        report(Progress("Comparing", done := done + len(found), None))
        yield from found


def compare_some(
    workspace: Workspace, job: Job, after: int, limit: int
) -> tuple[list[Comparison], int | None]:
    """Return up to `limit` comparisons, and the `after` of the next ones, if there are any."""
    if len(job.identities) < 2:
        raise NotFound(
            f"job {job.id} did not fetch as several identities", "try `collector compare URL --as ID,ID`"
        )
    with workspace.read() as ledger:
        reader = _JobReader(workspace, ledger, job)
        starts = list(islice(reader.starts(after, limit + 1), limit + 1))
        found = wait(_compare_all(workspace, reader.pages([url for _, url in starts[:limit]])))
    return found, starts[limit - 1][0] if len(starts) > limit else None


class _Captures(NamedTuple):
    """One URL's captures, for a worker to open and compare."""

    url: str
    views: dict[str, IdentityView]
    sealed: dict[str, SealedCapture]
    readings: dict[str, bytes | None]  # as extraction kept them
    limit: int
    personal: bool
    control: SealedCapture | None = None


class _JobReader:
    """Finds a job's captures of each URL in one state of the ledger."""

    def __init__(self, workspace: Workspace, ledger: Snapshot, job: Job) -> None:
        self._workspace, self._ledger, self._job = workspace, ledger, job
        self._withdrawn, self._erased = withdrawn(ledger), erased_requests(ledger)
        self._personal = job.policy.masks_early
        self._readings = Readings(workspace)
        self._by_url: dict[str, list[Conclusion]] = {}
        self._controls: dict[str | None, Reply] = {}  # by the request that each repeats

    def starts(self, after: int, batch: int) -> Iterator[tuple[int, str]]:
        """Yield each URL once, with the number of its first event.

        The first identity asks for every URL, and the first browser for every route.
        """
        job = self._job
        declared = job.policy.identities
        browsers = [
            name for name in job.identities if name in declared and declared[name].client == "browser"
        ]
        while found := self._ledger.page(Conclusion, job.id, after=after, limit=batch):
            firsts = [
                (seq, event)
                for seq, event in found
                if event.role is Role.PAGE
                and event.asked is None
                and event.identity in (browsers if _route(event) else job.identities)[:1]
            ]
            self._load([event.url for _, event in firsts])
            for seq, event in firsts:
                route = _route(event) or ""
                tried = self._attempts(event.url, event.identity, route)
                earliest = next(each for each in tried if not each.asked and (_route(each) or "") == route)
                if event == earliest:
                    yield seq, event.url + route
            after = found[-1][0]

    def pages(self, wanted: list[str]) -> Iterator[_Captures]:
        """Yield the captures of each of these URLs."""
        chains = [{name: self._chain(url, name) for name in self._job.identities} for url in wanted]
        ids = [chain[-1].id for each in chains for chain in each.values() if chain]
        replies = self._ledger.find_all(Reply, ids)
        self._workspace.read_ahead(self._ledger, replies.values())
        self._readings.read_ahead(self._ledger, list(replies))
        verdicts = {request: intent.verdict for request, intent in self._ledger.about_all(Intent, ids)}
        for url, by_identity in zip(wanted, chains, strict=True):
            limit = self._job.policy.limits.response_bytes
            page = _Captures(self._shown(url), {}, {}, {}, limit, self._personal)
            for identity, chain in by_identity.items():
                view = IdentityView(identity=identity)
                if chain:
                    last = chain[-1]
                    verdict = last.verdict if isinstance(last, Denial) else verdicts.get(last.id)
                    view = replace(self._view(last, verdict), unreadable=self._seal(page, chain))
                page.views[identity] = view
            yield page._replace(control=self._control_of(page.views[self._job.identities[0]]))

    def _control_of(self, first: IdentityView) -> SealedCapture | None:
        control = self._controls.get(first.request)
        if control is None or first.unreadable or control.id in self._erased:
            return None
        try:
            return seal(self._workspace, self._ledger, control)
        except (UnreadablePage, DamagedEvidence):
            return None

    def _seal(self, page: _Captures, chain: list[Conclusion]) -> str | None:
        """Add the capture to the page, or say why it cannot be read."""
        last = chain[-1]
        if last.id in self._erased or any(self._withdrawn.covering(hop.url) for hop in chain):
            return "withdrawn"
        if isinstance(last, Reply) and last.outcome in SERVED:
            try:
                capture = seal(self._workspace, self._ledger, last)
            except (UnreadablePage, DamagedEvidence) as problem:
                return _reason(problem)
            page.sealed[last.identity] = capture
            page.readings[last.identity] = self._readings.of(self._ledger, last.id)
        return None

    def _view(self, last: Conclusion, verdict: Verdict | None) -> IdentityView:
        rendering = last.rendering if isinstance(last, Reply) else None
        missing = rendering.missing if rendering else ()
        return IdentityView(
            identity=last.identity,
            outcome=last.outcome,
            reason=last.reason,
            verdict=verdict and replace(verdict, rule=verdict.rule and shown_text(verdict.rule)),
            status=last.status if isinstance(last, Reply) else None,
            final_url=self._shown(last.url),
            request=last.id,
            sha256=last.sha256 if isinstance(last, Reply) else None,
            rendered=rendering is not None,
            missing=tuple(Missing(self._shown(each.url), each.reason) for each in missing),
        )

    def _shown(self, url: str) -> str:
        return shown_url(url, personal=self._personal)

    def _load(self, wanted: list[str]) -> None:
        found = defaultdict(list)
        for event in self._ledger.about_urls(Conclusion, wanted) if wanted else ():
            if (event.job, event.role) == (self._job.id, Role.PAGE):
                found[urls.comparable(event.url)].append(event)
            elif event.role is Role.CONTROL and isinstance(event, Reply) and event.outcome in SERVED:
                self._controls[event.parent] = event
        self._by_url |= {url: found[urls.comparable(url)] for url in wanted}

    def _attempts(self, url: str, identity: str, route: str) -> list[Conclusion]:
        if url not in self._by_url:
            self._load([url])
        return [
            each for each in self._by_url[url] if each.identity == identity and _route(each) in (None, route)
        ]

    def _chain(self, page: str, identity: str) -> list[Conclusion]:
        """Return an identity's requests for a page, through redirects and moves by script or refresh."""
        chain: list[Conclusion] = []
        url, mark, fragment = page.partition("#")
        route = mark + fragment
        while len(chain) < MOST_REDIRECTS + 2 and (attempts := self._attempts(url, identity, route)):
            on_route = [each for each in attempts if _route(each) == route]
            last = (on_route or attempts)[-1]
            chain.append(last)
            if not isinstance(last, Reply):
                break
            onward = last.rendering.moved_to if last.rendering else last.location
            if onward is None or onward == url:
                break
            url, route = onward, "" if last.rendering else route
        return chain


def _route(event: Conclusion) -> str | None:
    """Return the route, such as `#/inbox`. It is None if no browser ran the page: any route is then alike."""
    return event.rendering.route if isinstance(event, Reply) and event.rendering else None


def _reason(problem: UnreadablePage | DamagedEvidence) -> str:
    return problem.reason if isinstance(problem, UnreadablePage) else "damaged"


async def _compare_all(workspace: Workspace, pages: Iterator[_Captures]) -> list[Comparison]:
    comparisons: list[Comparison] = []
    while some := list(islice(pages, _URLS_AT_A_TIME)):
        comparisons += await together(_in_worker(workspace, page) for page in some)
    return comparisons


async def _in_worker(workspace: Workspace, page: _Captures) -> Comparison:
    try:
        return await workspace.workers.run(_compare_page, page)
    except UnreadablePage as problem:  # it ended the worker
        unread = {name: replace(page.views[name], unreadable=problem.reason) for name in page.sealed}
        return _comparison(page.url, page.views | unread)


def _compare_page(page: _Captures) -> Comparison:
    views = dict(page.views)
    parsed: dict[str, Parsed] = {}
    for identity, capture in page.sealed.items():
        try:
            opened = capture.open()
            served = opened.as_served(page.limit)
            views[identity] = replace(views[identity], media_type=served.media_type, size=len(served.data))
            parsed[identity] = Parsed(opened.document(page.limit) if opened.dom else served)
        except (UnreadablePage, DamagedEvidence) as problem:
            views[identity] = replace(views[identity], unreadable=_reason(problem))
    is_rendered = any(view.rendered for view in views.values())  # its screenshot must be cleared
    if not is_rendered and all(read_alike(*pair) for pair in pairwise(parsed.values())):
        return _comparison(page.url, views)
    first = next(iter(views))
    again = _open_control(page) if first in parsed else None
    is_steady = again is not None and read_alike(parsed[first], again)
    texts: dict[str, PageText] = {}
    for identity, each in parsed.items():
        try:
            texts[identity] = PageText(each, page.readings[identity])
        except UnreadablePage as problem:
            views[identity] = replace(views[identity], unreadable=problem.reason)
    control = None
    if again and first in texts:
        with suppress(UnreadablePage):
            control = texts[first] if is_steady else PageText(again)
    found = differences([*texts.values()], control, personal=page.personal)
    for identity, (passages, set_aside) in zip(texts, found, strict=True):
        has_details = views[identity].rendered and texts[identity].has_details(personal=page.personal)
        views[identity] = replace(
            views[identity], passages=passages, set_aside=set_aside, has_details=has_details
        )
    if not any(each.passages or each.set_aside for each in found):
        return _comparison(page.url, views)
    return replace(_comparison(page.url, views), control="used" if control else "missing")


def _open_control(page: _Captures) -> Parsed | None:
    try:
        return Parsed(page.control.open().document(page.limit)) if page.control else None
    except (UnreadablePage, DamagedEvidence):
        return None


def _comparison(url: str, views: dict[str, IdentityView]) -> Comparison:
    only = {
        name: tuple(each.text or "; ".join(each.notes) for each in view.passages)
        for name, view in views.items()
    }
    return Comparison(url, _same(list(views.values())), only, tuple(views.values()))


def _same(views: list[IdentityView]) -> bool | None:
    """Return True only if all were served the same, and None if a failure leaves that open."""
    served = [view for view in views if view.outcome in SERVED]
    turned_away = any(view.outcome is Outcome.REFUSED or view.reason == "robots" for view in views)
    differs_in_status = any((view.status or 0) in (404, 410) for view in views)
    if any(view.passages for view in views) or (served and (turned_away or differs_in_status)):
        return False
    if len(served) < len(views) or any(view.missing for view in views):
        return None
    if any(view.unreadable for view in views):
        is_one_body = len({view.sha256 for view in views}) == 1
        hashes_mislead = any(view.rendered or view.unreadable == "damaged" for view in views)
        return True if is_one_body and not hashes_mislead else None
    return True
