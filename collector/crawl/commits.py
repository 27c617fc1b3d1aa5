"""The two commits round a request, each made for a group of attempts at once.

The first checks lease, refusals, budgets and pace, and logs the intent. The second logs the outcome, with
what it means for the host and the frontier. Processes share that state, so it is decided in the transaction.
"""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied, NotYet, worth_retrying
from collector.crawl.planning import Planner
from collector.crawl.wire.connection import MOST_HEAD_BYTES
from collector.errors import LeaseLost
from collector.ledger.events import LateOutcome, RenderStarted, Reply, WebEvent
from collector.policy import budgets
from collector.policy.budgets import Usage
from collector.policy.outcomes import RefusalInForce, presented_as, refusal_names, ruled_out_by
from collector.policy.pace import MARGIN
from collector.policy.rule_files import closes_site
from collector.values import SERVED, Outcome, Role
from collector.workspace import agent_rows, origins, traffic, withdrawals
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.traffic import WHOLE_JOB, Flight, Traffic

LEAD_SECONDS = 0.25  # a permit is given this far ahead, so that the commit takes no time from the pace
BUSY_SECONDS = 0.05
THROTTLED_SECONDS = 1.0  # how long resources wait after a 429 or 503 that names no time


class TrafficControl:
    """Grants and settles one writer's requests in one job. The public methods are the recorder's handlers."""

    def __init__(self, job: Job, writer: str, planner: Planner) -> None:
        self._job, self._policy, self._writer, self._planner = job.id, job.policy, writer, planner
        self._is_steered = job.is_steered

    def grant(self, transaction: Transaction, attempts: list[Attempt]) -> list[Exception | None]:
        """Return what stops each attempt, if anything. One that nothing stops is logged, and must be sent."""
        now, requests = clock.now(), [attempt.request for attempt in attempts]
        hosts = [urls.split(request.url).host for request in requests]
        paces = [_pace_key(request.role, host) for request, host in zip(requests, hosts, strict=True)]
        state = Traffic.of(transaction, self._job, {*hosts, *paces})
        flights = traffic.open_flights(transaction, set(hosts))
        held = origins.still_held(transaction, {request.lease for request in requests if request.lease})
        denials = self.blocked_reasons(transaction, requests)
        for pace in state.pace.values():
            pace.correct_clock(now)
        already_open = len(flights)
        obstacles: list[Exception | None] = []
        for attempt, host, denial in zip(attempts, hosts, denials, strict=True):
            request = attempt.request
            if request.lease is not None and request.lease not in held:
                obstacles.append(LeaseLost(f"another worker has taken over {request.lease.origin}"))
                continue
            obstacle = (
                denial
                or self._spent(request, state, host)
                or self._schedule(attempt, state, host, flights, now)
            )
            obstacles.append(obstacle)
            if obstacle is None:
                if request.role is not Role.RESOURCE:
                    state.pace[host].note_sent(attempt.not_before, attempt.delay)
                for used in self._usages(state, host):
                    used.requests += 1
                    used.pages += request.role is Role.PAGE
                flights.append(
                    Flight(attempt.intent.id, self._job, host, self._writer, attempt.wire_bytes or 0)
                )
                self._log(transaction, [replace(attempt.intent, at=now)])
        traffic.open_requests(transaction, flights[already_open:])
        return obstacles

    def blocked_reasons(self, ledger: Snapshot, requests: list[CrawlRequest]) -> list[Denied | None]:
        """Return, for each request, the withdrawal or earlier refusal that rules it out."""
        withdrawn = withdrawals.withdrawn(ledger)
        refusals = self._refusals(ledger, [request.url for request in requests])

        def blocked_reason(request: CrawlRequest) -> Denied | None:
            if entry := withdrawn.covering(request.url, self._policy.ignored_parameters):
                return Denied("withdrawn", f"{entry} was withdrawn")
            identity = self._policy.identities[request.identity]
            if refusal := ruled_out_by(refusals[request.url], self._job, identity, request.role):
                what = "the site's robots.txt" if request.role is Role.ROBOTS else "this page"
                return Denied("refused-before", f"request {refusal.request} was refused {what}")
            return None

        return [blocked_reason(request) for request in requests]

    def hand_over(self, transaction: Transaction, replies: list[Reply]) -> list[Reply]:
        """Log that these pages go to the browser, and free their connections and budget for sub-requests."""
        hosts = [urls.split(reply.url).host for reply in replies]
        state = Traffic.of(transaction, self._job, hosts)
        for reply, host in zip(replies, hosts, strict=True):
            transaction.log(RenderStarted(job=reply.job, id=reply.id, url=reply.url))
            traffic.free_connection(transaction, reply.id)
            state.pace[host].note_sent(reply.sent_at or reply.at, 0)
            for used in self._usages(state, host):
                used.bytes += reply.wire_bytes
        return replies

    def settle(self, transaction: Transaction, attempts: list[Attempt]) -> None:
        """Log each attempt's outcome, and update its host and the frontier."""
        self._log(transaction, [attempt.event for attempt in attempts])
        transaction.log(*(attempt.feed_terms for attempt in attempts if attempt.feed_terms))
        self._close(transaction, [attempt for attempt in attempts if attempt.denial is None])
        self._planner.commit(transaction, [each.update for each in attempts if each.update])

    def settle_late(self, transaction: Transaction, attempts: list[Attempt]) -> None:
        """Log the outcomes of requests that were closed as unknown. A refusal or a pause still binds."""
        binding = []
        for attempt in attempts:
            reply, logged = attempt.reply, transaction.find(Reply, attempt.reply.id)
            if logged is not None and logged.outcome is Outcome.UNKNOWN:
                told = (name for name in LateOutcome.__struct_fields__ if name != "stored")
                transaction.log(LateOutcome(**{name: getattr(reply, name) for name in told}))
                if reply.outcome not in SERVED:  # a page that was not kept lifts no refusal
                    binding.append(attempt)
        self._close(transaction, binding)

    def _log(self, transaction: Transaction, events: list[WebEvent]) -> None:
        transaction.log(*events)
        if self._is_steered:  # a crawl's rows are moved by its planner
            agent_rows.update(transaction, events)

    def _usages(self, state: Traffic, host: str) -> tuple[Usage, Usage]:
        return state.usage[self._job, WHOLE_JOB], state.usage[self._job, host]

    def _refusals(self, ledger: Snapshot, pages: Collection[str]) -> dict[str, list[RefusalInForce]]:
        return traffic.refusals_in_force(ledger, {url: refusal_names(self._policy, [url]) for url in pages})

    def _spent(self, request: CrawlRequest, state: Traffic, host: str) -> Denied | Deferred | None:
        limits, (job_usage, host_usage) = self._policy.limits, self._usages(state, host)
        if closed := budgets.why_host_is_closed(self._policy, request.identity, host_usage):
            return Denied(*closed)
        # With no pages left a new site's rules are of no use, but a fetched page's licence still is.
        for_page = request.role is not Role.RSL and not request.for_visit
        if key := budgets.spent(limits, job_usage, host_usage, for_page=for_page):
            detail = f"limits.{key} is {getattr(limits, key)}"
            return Deferred("budget", detail, whole_job=key in ("requests", "bytes", "pages"))
        return None

    def _schedule(
        self, attempt: Attempt, state: Traffic, host: str, flights: list[Flight], now: float
    ) -> Deferred | None:
        """Give the attempt its time and its share of the bytes, unless it must wait."""
        role, limits, pace = attempt.request.role, self._policy.limits, self._policy.pace
        earliest = state.pace[_pace_key(role, host)].earliest(attempt.delay)
        if earliest - now > max(limits.wait_seconds, pace.delay_seconds * MARGIN + LEAD_SECONDS):
            until = datetime.fromtimestamp(earliest, UTC)
            return Deferred("host-paused", f"{host} asks us to wait until {until:%Y-%m-%d %H:%M:%S} UTC")
        if earliest - now > LEAD_SECONDS:
            return NotYet(earliest - LEAD_SECONDS * 0.9, now)
        writers = [flight.writer for flight in flights if flight.host == host]
        is_full = role is not Role.RESOURCE and len(writers) >= pace.connections
        # A writer spaces its own requests as they leave, and cannot know when another's will.
        if is_full or (attempt.delay and any(writer != self._writer for writer in writers)):
            return NotYet(now + BUSY_SECONDS, now)
        job_bytes, host_bytes = (used.bytes for used in self._usages(state, host))
        if (left := budgets.bytes_left(limits, job_bytes, host_bytes)) is not None:
            # Reserve all that the response could need, or wait for those under way to hand theirs back.
            attempt.wire_bytes = min(left, attempt.request.body_limit(self._policy) + 2 * MOST_HEAD_BYTES)
            ours = [flight for flight in flights if flight.job == self._job]
            job_bytes += sum(flight.reserved_bytes for flight in ours)
            host_bytes += sum(flight.reserved_bytes for flight in ours if flight.host == host)
            if (budgets.bytes_left(limits, job_bytes, host_bytes) or 0) < attempt.wire_bytes:
                return NotYet(now + BUSY_SECONDS, now)
        attempt.not_before = max(now, earliest)
        return None

    def _close(self, transaction: Transaction, attempts: list[Attempt]) -> None:
        if not attempts:
            return
        hosts = [urls.split(attempt.request.url).host for attempt in attempts]
        paused = (host for each, host in zip(attempts, hosts, strict=True) if _asks_for_pause(each.reply))
        paces = {*hosts, *(_pace_key(Role.RESOURCE, host) for host in paused)}
        locations = [each.reply.location for each in attempts if each.reply.location is not None]
        state = Traffic.of(transaction, self._job, paces)
        walls = self._refusals(transaction, locations) if locations else {}
        lifted: list[tuple[str, str, str]] = []
        for attempt, host in zip(attempts, hosts, strict=True):
            _adjust_pace(state, host, attempt)
            if not attempt.exchange.is_handed_over:  # else its bytes were counted then
                for used in self._usages(state, host):
                    used.bytes += attempt.reply.wire_bytes
            if attempt.reply.role is Role.ROBOTS:
                self._note_robots(transaction, attempt)
            elif attempt.reply.role in (Role.PAGE, Role.CONTROL, Role.SITEMAP, Role.SURVEY, Role.ARCHIVE):
                lifted += self._note_page(transaction, attempt, state.usage[self._job, host], walls)
        traffic.lift_refusals(transaction, lifted)
        traffic.close_requests(transaction, [attempt.reply.id for attempt in attempts])

    def _note_page(
        self, ledger: Snapshot, attempt: Attempt, usage: Usage, walls: dict[str, list[RefusalInForce]]
    ) -> list[tuple[str, str, str]]:
        """Update the host's streaks and the page's refusals, and return the refusals to lift."""
        reply, identity = attempt.reply, self._policy.identities[attempt.reply.identity]
        names = refusal_names(self._policy, (*attempt.request.chain, reply.url))
        if reply.outcome in SERVED:
            usage.note_served(reply.identity, opted_out=attempt.opted_out)
            return [(name, presented_as(identity), reply.job) for name in names]
        if reply.outcome is Outcome.REFUSED:
            usage.note_refused(reply.identity)
            if not identity.borrowed:
                refusal = RefusalInForce(presented_as(identity), reply.job, reply.id)
                traffic.add_refusal(ledger, names, refusal)
                for location, refusals in walls.items():  # they were read before this commit's refusals
                    if names & refusal_names(self._policy, [location]):
                        refusals.append(refusal)
        elif reply.location is not None:
            to_wall = ruled_out_by(walls[reply.location], reply.job, identity, reply.role) is not None
            usage.note_redirect(reply.identity, reply.url, reply.location, to_wall=to_wall)
        return []

    def _note_robots(self, ledger: Snapshot, attempt: Attempt) -> None:
        reply, identity = attempt.reply, self._policy.identities[attempt.reply.identity]
        closes, url = closes_site(reply.status, reply.refusal, reply.reason), attempt.request.first_url
        if closes and not identity.borrowed:
            traffic.add_refusal(ledger, [url], RefusalInForce(presented_as(identity), reply.job, reply.id))
        elif closes is False:
            traffic.lift_refusals(ledger, [(url, presented_as(identity), "")])


def _pace_key(role: Role, host: str) -> str:
    """Return the key of a pace. Resources keep their host's pauses but not its delay, so have their own."""
    return f"{host} resources" if role is Role.RESOURCE else host


def _asks_for_pause(reply: Reply) -> bool:
    return reply.retry_at is not None or reply.outcome is Outcome.THROTTLED


def _adjust_pace(state: Traffic, host: str, attempt: Attempt) -> None:
    pace, reply, exchange = state.pace[host], attempt.reply, attempt.exchange
    if _asks_for_pause(reply):
        resources = state.pace[_pace_key(Role.RESOURCE, host)]
        resources.note_sent(reply.sent_at or reply.at, 0)  # to tell, later, whether the clock was right
        resources.pause_until(reply.retry_at or reply.at + THROTTLED_SECONDS)
    elif reply.role is Role.RESOURCE:
        return
    if reply.sent_at is not None and reply.role is not Role.RESOURCE:
        pace.note_sent(reply.sent_at, attempt.delay)
    if reply.retry_at is not None:
        pace.pause_until(reply.retry_at)
    if worth_retrying(reply):
        pace.note_error(reply.at, attempt.delay)
    elif exchange.head_at and exchange.sent_at:
        pace.note_answer(reply.at, exchange.head_at - exchange.sent_at)
