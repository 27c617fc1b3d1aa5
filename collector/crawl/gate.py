"""The one way to the web. Every request is screened, logged, sent, archived and logged again."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import cache, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied, NotYet
from collector.crawl.commits import TrafficControl
from collector.crawl.planning import Planner
from collector.crawl.responses import ResponseReader, bare_reply
from collector.crawl.screening import JobScope, Screen
from collector.crawl.site_rules import RuleReader
from collector.crawl.wire.client import Client
from collector.crawl.wire.connection import WRITE_SECONDS, most_connections, room_for_silent
from collector.crawl.wire.exchange import Exchange, Failure, Request
from collector.ledger.events import Conclusion, Denial, Intent, new_id
from collector.policy.archives import published
from collector.policy.cookies import cookie_header
from collector.policy.declared import Policy
from collector.policy.outcomes import EDITION
from collector.policy.pace import MARGIN, retry_after
from collector.policy.subrequests import unwanted_types
from collector.tasks import wait
from collector.values import Headers, Outcome, Role
from collector.workspace import traffic
from collector.workspace.captures import last_served
from collector.workspace.core import Workspace
from collector.workspace.frontier import Update
from collector.workspace.jobs import Job
from collector.workspace.packing import Packed, pack_exchange
from collector.workspace.picture_links import wants_pictures
from collector.workspace.recorder import Recorder, recording
from collector.workspace.request_key import request_signer

if TYPE_CHECKING:
    from collector.crawl.browser.rendering import Renderer
    from collector.policy.signatures import Signer

SILENT_SECONDS = 1.0
# A request that has got more is under way. Were slow ones not counted, a full link would draw ever more.
SILENT_BYTES = 8192

Plan = Callable[[Attempt], Update]


@asynccontextmanager
async def open_gate(workspace: Workspace, job: Job) -> AsyncIterator[Gate]:
    """Open a job's gate, with its recorder, its HTTP client and, if an identity needs one, a browser."""
    async with recording(workspace) as recorder, AsyncExitStack() as stack:
        client, renderer = stack.enter_context(closing(Client(job.policy.proxy))), None
        if job.source != "check" and _has_browser(job.policy, job.identities):
            from collector.crawl.browser.rendering import open_renderer  # Playwright is slow to import

            renderer = await stack.enter_async_context(open_renderer())
        yield Gate(job, recorder, client, renderer)


def require_browser(policy: Policy, identities: Iterable[str]) -> None:
    """Raise now, before there is a job, if these identities need a Chromium that would not start."""
    if _has_browser(policy, identities):
        from collector.crawl.browser import chromium  # Playwright is slow to import

        chromium.try_chromium(wait(chromium.find_chromium()))


def _has_browser(policy: Policy, identities: Iterable[str]) -> bool:
    return any(policy.identities[name].client == "browser" for name in identities)


class Gate:
    """Takes a job's requests through screening, the host's turn, the wire, and the ledger."""

    def __init__(self, job: Job, recorder: Recorder, client: Client, renderer: Renderer | None) -> None:
        self.job, self.policy, self.recorder, self.workspace = job, job.policy, recorder, recorder.workspace
        self.scope = JobScope(self.workspace, job)
        self.planner = Planner(self.workspace, job, self.scope)
        self.rules = RuleReader(self.workspace, job, self.fetch_to_end)
        self.screen = Screen(self.workspace, job, self.scope, self.rules)
        self.control = TrafficControl(job, recorder.writer, self.planner)
        pictures = wants_pictures(job)
        self.reader = ResponseReader(self.workspace, job.policy, paginate=job.paginate, pictures=pictures)
        signing = (name for name in job.identities if job.policy.identities[name].signature_agent)
        self._signers = {name: request_signer(self.workspace) for name in signing}
        self._sender, self._renderer = Sender(job.policy, client, recorder, self._signers), renderer
        self._headers = cache(job.policy.headers)
        self._spare_places = room_for_silent() if pictures else 0  # old lists name many dead hosts
        self._in_flight = asyncio.Semaphore(most_connections() + self._spare_places)

    def silent_requests(self) -> int:
        """Return how many requests only wait for a host or its name server, and so need hold nothing up."""
        if not self._spare_places:
            return 0
        waiting = self._sender.count_silent() + self.screen.resolver.count_waiting(SILENT_SECONDS)
        return min(self._spare_places, waiting)

    async def fetch(self, request: CrawlRequest) -> Conclusion:
        """Make one attempt, and return once its outcome is committed. Raises Deferred."""
        attempt = await self.attempt(request)
        await self.recorder.flush()
        return attempt.event

    async def fetch_to_end(
        self,
        request: CrawlRequest,
        fetch: Callable[[CrawlRequest], Awaitable[Conclusion]] | None = None,
        known: Callable[[CrawlRequest], Conclusion | None] = lambda _: None,
    ) -> Conclusion:
        """Follow a request through its redirects and retries, and return how the last attempt ended.

        `fetch` makes each attempt, and is `self.fetch` unless given. A hop for which `known` gives an earlier
        outcome is not asked for again.
        """
        is_retry = False
        while True:
            event = None if is_retry else known(request)
            if event is None:
                event = await (fetch or self.fetch)(request)
            elif event.outcome is not Outcome.REDIRECTED:
                return event
            following = request.after(event, self.policy.limits.retries)
            if following is None:
                return event
            request, is_retry = following, following.chain == request.chain

    async def fetch_if_changed(self, request: CrawlRequest) -> Conclusion:
        """Make one attempt, as `fetch_or_deny` does, conditional on the last capture."""
        with self.workspace.read() as ledger:
            captures = last_served(ledger, self.job.id, [request.url])
        earlier = captures.get((request.url, request.identity))
        return await self.fetch_or_deny(dataclasses.replace(request, earlier=earlier))

    async def fetch_or_deny(self, request: CrawlRequest) -> Conclusion:
        """Make one attempt. If it is deferred, log it as a denial."""
        try:
            return await self.fetch(request)
        except Deferred as deferred:
            return await self.deny_now(Attempt(request), deferred)

    async def deny_now(self, attempt: Attempt, cause: Denied | Deferred) -> Denial:
        """Log a denial, and return once it is committed."""
        denial = self.deny(attempt, cause)
        await self.recorder.flush()
        return denial

    async def attempt(self, request: CrawlRequest, plan: Plan | None = None) -> Attempt:
        """Make one attempt, and hand its outcome to the recorder without waiting for the commit.

        `plan` says what the finished attempt means for the frontier. It is a callback so that one commit
        holds both, and no caller can send a request and fail to log its outcome.
        """
        attempt, packed = Attempt(request), None
        renderer = self._renderer if self._is_rendered(request) else None
        places = renderer.tabs if renderer else self._in_flight
        try:
            await self.screen.check(attempt)
            await self._permit(attempt, places)
        except Denied as denied:
            attempt.denial = self._denial(attempt, denied)
        else:
            try:
                packed = await self._carry_out(attempt, renderer)
            finally:
                places.release()
        self._record(attempt, packed, plan)
        return attempt

    def deny(self, attempt: Attempt, cause: Denied | Deferred) -> Denial:
        """Log that the request is not sent, without waiting for the commit."""
        denied = cause if isinstance(cause, Denied) else Denied(cause.reason, cause.detail)
        attempt.denial = self._denial(attempt, denied)
        self._record(attempt)
        return attempt.denial

    def _denial(self, attempt: Attempt, denied: Denied) -> Denial:
        return Denial(
            **attempt.request.event_fields(),
            job=self.job.id,
            id=new_id(),
            rules=attempt.site.requests if attempt.site else (),
            outcome=denied.outcome,
            reason=denied.reason,
            detail=denied.detail,
            verdict=attempt.verdict,
            signals=denied.signals,
        )

    def _is_rendered(self, request: CrawlRequest) -> bool:
        return request.role.loads_page and _has_browser(self.policy, [request.identity])

    async def _permit(self, attempt: Attempt, places: asyncio.Semaphore) -> None:
        """Wait for the host's turn. With it comes one of the `places`, for the caller to release."""
        request, site = attempt.request, attempt.site
        if request.role is not Role.RESOURCE:  # the delay applies between visits
            attempt.delay = max(self.policy.pace.delay_seconds, site.rules.delay if site else 0)
        if terms := published(request.url, request.role):
            attempt.delay = max(attempt.delay, terms.delay)
        signer = self._signers.get(request.identity)
        attempt.intent = Intent(
            **request.event_fields(),
            job=self.job.id,
            id=new_id(),
            rules=site.requests if site else (),
            policy=self.policy.sha256,
            addresses=attempt.addresses,
            verdict=attempt.verdict,
            waived=attempt.waived,
            edition=EDITION,
            byte_range=request.byte_range,
            signed_by=signer.public_key if signer else None,
        )
        while True:
            await places.acquire()
            try:
                obstacle = await self.recorder.submit(self.control.grant, attempt)
            except asyncio.CancelledError:
                places.release()
                await self._cancel_permit(attempt)
                raise
            if obstacle is None:
                return
            places.release()
            if not isinstance(obstacle, NotYet):
                raise obstacle
            early = obstacle.until - clock.now()
            if request.patience is not None and early > request.patience:
                raise obstacle
            await asyncio.sleep(early)

    async def _cancel_permit(self, attempt: Attempt) -> None:
        """Close a cancelled request's permit, if it was given, so that it does not stay open."""
        await self.recorder.flush()
        if await self.recorder.run(lambda transaction: traffic.is_open(transaction, attempt.intent.id)):
            self._interrupt(attempt)

    async def _carry_out(self, attempt: Attempt, renderer: Renderer | None) -> Packed | None:
        """Send or render a permitted request, and return its WARC records."""
        request = attempt.request
        try:
            if renderer:
                await renderer.visit(self, attempt)
            elif request.subrequest:
                await self.exchange(attempt, request.subrequest.headers)
            else:
                await self.exchange(attempt, self._headers(request.identity) + request.conditions)
            pack = partial(pack_exchange, attempt.exchange, attempt.reply, attempt.original, attempt.rendered)
            is_slow = attempt.exchange.response.is_large or attempt.rendered
            return await asyncio.to_thread(pack) if is_slow else pack()
        except BaseException:
            self._interrupt(attempt)
            raise

    async def exchange(self, attempt: Attempt, headers: Headers) -> None:
        """Send a permitted request, and read its response."""
        if attempt.hops and (cookie := cookie_header(attempt.hops, attempt.request.url)):
            headers = (*headers, ("Cookie", cookie))
        await self._sender.send(attempt, headers)
        await self.reader.read(attempt)

    def _interrupt(self, attempt: Attempt) -> None:
        """Log a request as interrupted. Its row stays waiting.

        What was received is dropped, since nobody has read its signals.
        """
        exchange = attempt.exchange
        request_only = Exchange(exchange.address, exchange.request, exchange.sent_at)
        cause = "the page's visit was over" if attempt.request.for_visit else "the job was stopped"
        exchange.failure, exchange.sha256 = Failure("interrupted", cause), None
        attempt.reply = replace(bare_reply(attempt), status=None, truncated=None)
        self._record(attempt, pack_exchange(request_only, attempt.reply))

    def _record(self, attempt: Attempt, packed: Packed | None = None, plan: Plan | None = None) -> None:
        """Hand a finished attempt to the recorder, with its WARC records and the frontier's update."""
        if packed:
            attempt.reply = replace(attempt.reply, stored=packed.stored)
        attempt.update = plan(attempt) if plan else None
        if_late = None if attempt.denial else self.control.settle_late
        self.recorder.post(self.control.settle, attempt, packed, if_late=if_late)


class Sender:
    """Puts a permitted request on the wire, at the moment that its host's pace allows."""

    def __init__(
        self, policy: Policy, client: Client, recorder: Recorder, signers: dict[str, Signer]
    ) -> None:
        self._policy, self._client, self._recorder, self._signers = policy, client, recorder, signers
        self._next_write_at: dict[str, float] = {}
        self._paused_until: dict[str, float] = {}
        self._open: dict[Attempt, float] = {}  # with when each was begun

    def count_silent(self) -> int:
        begun_by = clock.now() - SILENT_SECONDS
        return sum(
            at < begun_by and each.exchange.wire_bytes < SILENT_BYTES for each, at in self._open.items()
        )

    async def send(self, attempt: Attempt, headers: Headers) -> None:
        exchange, host = attempt.exchange, urls.split(attempt.request.url).host
        if (early := attempt.not_before - clock.now()) > 0:
            await asyncio.sleep(early)
        self._open[attempt] = clock.now()
        try:
            await self._client.send(
                self._on_wire(attempt, headers), exchange, self._turn_to_write(host, attempt)
            )
        finally:
            del self._open[attempt]
        if exchange.head and exchange.head_at and (until := retry_after(exchange.head, exchange.head_at)):
            self._paused_until[host] = max(until, self._paused_until.get(host, 0))

    def _on_wire(self, attempt: Attempt, headers: Headers) -> Request:
        request, subrequest = attempt.request, attempt.request.subrequest
        shares = (attempt.wire_bytes, subrequest.wire_bytes if subrequest else None)
        if signer := self._signers.get(request.identity):
            headers = signer.signed(
                self._policy.identities[request.identity], request.url, headers, clock.now()
            )
        return Request(
            url=request.url,
            headers=headers,
            identity=request.identity,
            addresses=attempt.addresses,
            seconds=self._policy.limits.response_seconds,
            body_bytes=request.body_limit(self._policy),
            wire_bytes=min((share for share in shares if share is not None), default=None),
            wants_prefix=request.role is Role.ROBOTS,
            method=attempt.intent.method,
            body=subrequest.body if subrequest else b"",
            unwanted_types=unwanted_types(self._policy.browser) if subrequest else (),
        )

    @asynccontextmanager
    async def _turn_to_write(self, host: str, attempt: Attempt) -> AsyncIterator[float | None]:
        """Wait until the request may be written, and yield its deadline, if it has one.

        Permits are spaced already, but one connection may take longer to open than the next.
        """
        may_overlap = attempt.delay and self._policy.pace.connections > 1
        while may_overlap and (early := self._next_write_at.get(host, 0) - clock.now()) > 0:
            await asyncio.sleep(early)
        if self._paused_until.get(host, 0) > max(attempt.not_before, clock.now()):
            raise Failure("interrupted", "the host asked for a pause just before this was to be sent")
        write_by = clock.now() + WRITE_SECONDS if self._recorder.workspace.cluster_id else None
        self._recorder.check()  # nothing more leaves once the disk is full, or others may have taken over
        yield write_by
        if may_overlap:
            self._next_write_at[host] = clock.now() + attempt.delay * MARGIN
