"""What had happened by each point of the ledger. Checks read it, and keep their own tallies."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec.structs import replace

from collector import urls
from collector.audit.opening import ParsedResponse
from collector.audit.site_rules import RuleHistory, RulesInForce, Terms
from collector.audit.sources import EvidenceSource, LedgerEntry
from collector.ledger.events import (
    Answer,
    Conclusion,
    CrawlChosen,
    Event,
    Imported,
    Intent,
    JobSource,
    JobStarted,
    PolicySet,
    Reply,
    TermsListed,
    WebEvent,
)
from collector.policy.archives import judge_archive_answer, lists_crawls, of_crawl, published
from collector.policy.declared import Policy
from collector.policy.feed_terms import FeedTerms
from collector.policy.outcomes import EDITION, is_from_proxy, judge_answer
from collector.policy.signals import (
    as_received,
    linked_rsl,
    passed_by_redirect,
    passed_to_pictures,
    response_signals,
    rsl_signals,
    was_always_read,
    without_archived_headers,
)
from collector.policy.subrequests import inherited, kind_of
from collector.policy.use import judge_use
from collector.values import SERVED, Archive, Head, Markup, Outcome, Role, RuleFile, Signal, Tokens
from collector.workspace.inspection import InspectOptions, inspect
from collector.workspace.jobs import stored_policy
from collector.workspace.scratch import Shelf
from collector.workspace.sealed import Capture, revisited


@dataclass
class JobState:
    """How a job was started, and its current policy."""

    source: JobSource
    identities: tuple[str, ...]
    depth: int
    archive: Archive | None = None
    terms: Terms | None = None

    @property
    def is_for_model(self) -> bool:
        """Whether a model chooses the job's pages, and is shown each one."""
        return self.source in ("agent", "mcp")


@dataclass(slots=True)
class LoggedRequest:
    """An intent, with all that bound it when it was logged."""

    seq: int
    intent: Intent
    terms: Terms
    rules: RulesInForce

    @property
    def delay(self) -> float:
        offered = published(self.intent.url, self.intent.role)
        asked = offered.delay if offered else self.rules.site.delay if self.rules.site else 0
        return max(self.terms.policy.pace.delay_seconds, asked)

    @property
    def is_browsers(self) -> bool:
        """Return whether Chromium wrote it.

        A browser identity's rule files and sitemaps are plain requests.
        """
        identity = self.terms.declared.identities.get(self.intent.identity)
        is_for_tab = self.intent.role in (Role.PAGE, Role.CONTROL, Role.RESOURCE)
        return is_for_tab and identity is not None and identity.client == "browser"


@dataclass(slots=True)
class Answered:
    """An answer as the archive shows it, or as the ledger does where the bytes are gone or withheld."""

    event: Answer
    head: Head | None = None  # of a revisit, laid over the original's
    markup: Markup = Markup()
    unread: str | None = None
    rules: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()  # the URLs that redirected here
    links: tuple[str, ...] | None = None
    has_dom: bool = False
    is_copy: bool = False  # no hash in the ledger covers its head, which could have lost a signal
    is_lost: bool = False  # its records should be in the archive, and cannot be read
    inherited: tuple[Signal, ...] = ()  # from the redirect that led here, and the data that it loaded
    licences: tuple[str, ...] = ()  # the RSL documents that it links to
    signals: tuple[Signal, ...] = ()  # once it was in, for `signals_for`
    signals_for: Tokens | None = None
    edition: int = EDITION  # of the rules by which it was read at the time

    @property
    def is_picture(self) -> bool:
        return self.event.picture or self.markup.picture_rights is not None

    def binding(self, signals: tuple[Signal, ...]) -> tuple[Signal, ...]:
        """Return those of its signals that the collector had to obey, under the rules of that time."""
        if self.edition >= 3:
            return signals
        logged = self.event.signals if isinstance(self.event, Reply) else ()
        known = {(signal.name, signal.value) for signal in logged}
        return tuple(each for each in signals if was_always_read(each) or (each.name, each.value) in known)


@dataclass(slots=True)
class Step:
    """One entry, and what the history knows of it."""

    entry: LedgerEntry
    parsed: ParsedResponse | None = None  # None unless its records are there, damaged or not
    terms: Terms | None = None
    request: LoggedRequest | None = None  # for an intent, and for its reply
    answered: Answered | None = None
    signals: tuple[Signal, ...] = ()  # all that were known once that answer was in
    event: Event | None = field(init=False)

    def __post_init__(self) -> None:
        self.event = self.entry.event


class History:
    """The state of the collection at the current entry: its jobs, rule files, open requests and answers."""

    def __init__(self, source: EvidenceSource, other: Policy | None) -> None:
        self.source, self._other = source, other
        self.jobs: dict[str, JobState] = {}
        self.rules = RuleHistory()
        self.open: dict[str, LoggedRequest] = {}
        self.answers = Shelf[Answered]()
        self.feeds = FeedTerms()
        self.has_losses = False  # whether any answer so far `is_lost`
        self._feeds_read: set[str] = set()  # the requests whose terms came from the archive
        self._inherited: dict[str, list[Signal]] = {}  # by the request of a page that is running

    def enter(self, step: Step) -> None:
        """Fill in a step, before the checks see it."""
        event = step.event
        if isinstance(event, JobStarted):
            self.jobs.setdefault(
                event.job, JobState(event.source, event.identities, event.depth, event.archive)
            )
        job = self.jobs.get(event.job) if event else None
        if job and job.archive and isinstance(event, CrawlChosen) and lists_crawls(job.archive):
            job.archive = of_crawl(job.archive, event.crawl)
        if job and isinstance(event, PolicySet):
            job.terms = Terms(event.sha256, stored_policy(event), self._other)
        step.terms = terms = job.terms if job else None
        if isinstance(event, Intent) and terms:
            is_exempt = event.role is Role.ROBOTS or published(event.url, event.role)
            rules = RulesInForce() if is_exempt else self.rules.in_force(event, terms)
            step.request = LoggedRequest(step.entry.seq, event, terms, rules)
        elif isinstance(event, Answer) and terms:
            step.request = self.open.pop(event.id, None) if isinstance(event, Reply) else None
            step.answered = self._answered(event, step, terms)
            if not event.role.is_rule_file and event.role is not Role.ARCHIVE:
                signals = self._signals(step.answered, step.request.terms if step.request else terms)
                step.signals = step.answered.binding(signals)

    def leave(self, step: Step) -> None:
        """Add a step to the history, after the checks have seen it."""
        event = step.event
        if isinstance(event, Intent) and step.request:
            self.open[event.id] = step.request
        if step.answered:
            self.answers[step.answered.event.id] = step.answered
        self._note_feed(step)
        if isinstance(event, Conclusion) and event.role.is_rule_file:
            last = step.answered.event if step.answered else event
            # Only a worker, whose memory is capped, may unpack bytes that are not the logged ones.
            place = None if step.parsed and step.parsed.damage else step.entry.place
            self.rules.add(last, place, is_withheld=step.entry.is_response_withheld)
        elif isinstance(event, Reply) and event.role is Role.RESOURCE and event.parent in self.open:
            self._inherited.setdefault(event.parent, []).extend(_passed_to_page(step))

    def signals_now(self, answered: Answered, terms: Terms) -> tuple[Signal, ...]:
        """Return all that the site has said of a capture's use, with the licences that were read after it."""
        event, signals = answered.event, list(self._signals(answered, terms))
        for url in answered.licences:
            reading = self.rules.latest(event, Role.RSL, url)
            file = self.rules.file(reading.id) if reading else RuleFile(Role.RSL, url, "unreachable")
            if file and (reading or not self.source.site):  # a site's bundle omits other hosts' files
                signals += rsl_signals(file, event.url)
        signals += self.feeds.signals(event.url, event.asked, picture=answered.is_picture)
        return (*signals, *(event.signals if isinstance(event, Reply) else ()))

    def is_hop(self, intent: Intent) -> bool:
        """Return whether an answer to a request for the same thing redirected here."""
        if (parent := self.answers.get(intent.parent or "")) is None:
            return self.source.site is not None  # the redirect came from another host
        before = parent.event
        if self.source.site and not self.source.site.has(before.asked or before.url):
            return (before.role, before.location) == (intent.role, intent.url)  # its `asked` is redacted
        led = (before.role, before.location, before.asked or before.url)
        return led == (intent.role, intent.url, intent.asked)

    def chain(self, event: WebEvent) -> tuple[str, ...]:
        """Return the URLs that redirected to this one, oldest first."""
        parent = self.answers.get(event.parent) if event.asked and event.parent else None
        return (*parent.chain, parent.event.url) if parent else ()

    def passed_by_parent(self, event: WebEvent) -> tuple[Signal, ...]:
        """Return the restrictions that a request takes from a redirect, or from the page that shows it."""
        if event.role is not Role.PAGE or not (event.asked or event.picture):
            return ()
        if (parent := self.answers.get(event.parent or "")) is None or parent.edition < 3:
            return ()
        if not event.asked:
            return passed_to_pictures(parent.signals)
        if parent.event.location is None:  # a script moved on from a page
            return ()
        passed = passed_by_redirect(parent.signals, to_picture=event.picture)
        return as_received(passed, by_picture=event.picture)

    def _note_feed(self, step: Step) -> None:
        """Take what a feed, a page or a redirect states for others, from its bytes or else the ledger."""
        event, answered = step.event, step.answered
        if isinstance(event, TermsListed) and event.id not in self._feeds_read:
            self.feeds.add(event.url, ((page.url, page.signals) for page in event.pages))
        if answered is None or answered.edition < 3:
            return
        answer, stated = answered.event, dict[str, tuple[Signal, ...]]()
        if answer.role is Role.PAGE and answer.location:
            if signals := passed_by_redirect(step.signals, to_picture=answer.picture):
                stated = {answer.location: signals}
        elif answer.outcome in SERVED and answered.markup.pictures:
            if signals := passed_to_pictures(step.signals):
                stated = dict.fromkeys(answered.markup.pictures, signals)
        elif answer.outcome in SERVED and isinstance(event, Reply) and step.parsed:
            stated = step.parsed.feed_terms or {}
        self.feeds.add(answer.url, stated.items())
        # For an imported redirect, the ledger's listing also names the later hops.
        if stated and (isinstance(event, Reply) or not answer.location):
            self._feeds_read.add(answer.id)

    def _signals(self, answered: Answered, terms: Terms) -> tuple[Signal, ...]:
        """Return the signals that were known once this answer was in."""
        event, tokens = answered.event, terms.tokens(answered.event.identity)
        if tokens == answered.signals_for:
            return answered.signals
        site = self.rules.site(answered.rules, tokens)
        signals = list(site.signals(event.url)) if site else []
        if answered.head:
            signals += response_signals(event.url, answered.head, answered.markup, tokens)
        is_all_here = site and answered.head and event.body_kept and answered.has_dom == bool(event.rendering)
        if isinstance(event, Reply) and (answered.is_copy or not is_all_here):
            signals += event.signals
        answered.signals, answered.signals_for = tuple(dict.fromkeys((*signals, *answered.inherited))), tokens
        return answered.signals

    def _answered(self, event: Answer, step: Step, terms: Terms) -> Answered:
        answered, parsed = Answered(event, chain=self.chain(event)), step.parsed
        if isinstance(event, Imported):
            answered.edition = event.edition
        elif step.request:
            answered.edition = step.request.intent.edition
        loaded = self._inherited.pop(event.id, ())
        led = self.passed_by_parent(event) if event.asked and answered.edition >= 3 else ()
        answered.inherited = tuple(dict.fromkeys((*led, *(loaded if event.rendering else ()))))
        if isinstance(event, Imported) and event.rules:  # those that were captured with it
            answered.rules = event.rules
        elif not event.role.is_rule_file:
            answered.rules = (step.request.rules if step.request else self.rules.in_force(event, terms)).ids
        answered.is_lost, answered.is_copy = bool(parsed and parsed.damage), bool(step.entry.copies)
        self.has_losses |= answered.is_lost
        if parsed is None or parsed.head is None:
            return answered
        answered.head, answered.markup, answered.unread = parsed.head, parsed.markup, parsed.unread
        answered.links, answered.has_dom = parsed.links, parsed.has_dom
        if event.same_as is not None:
            original = self.answers.get(event.same_as)
            if original is None or original.head is None:
                answered.head, answered.is_lost = None, bool(original and original.is_lost)
            else:
                answered.head = revisited(event.url, Capture(event.url, original.head, b""), parsed.head).head
                answered.markup, answered.unread = original.markup, original.unread
                answered.links, answered.is_copy = original.links, answered.is_copy or original.is_copy
        if answered.head:
            head = answered.head if answered.edition >= 3 else without_archived_headers(answered.head)
            answered.licences = linked_rsl(event.url, head, answered.markup)
        answered.event = _as_archived(event, parsed, step.request.intent if step.request else None)
        return answered


def _passed_to_page(step: Step) -> list[Signal]:
    """Return the signals that a page inherits from a resource that it loaded.

    A resource that restricts the declared purpose is never given to the page.
    """
    parsed, answered, request = step.parsed, step.answered, step.request
    if not (parsed and parsed.head and answered and request and answered.event.outcome is Outcome.FETCHED):
        return []
    is_content = kind_of(request.intent.url, parsed.request_headers) == "content"
    if not is_content or judge_use(request.terms.declared, step.signals).restrictions:
        return []
    return inherited(parsed.head.get("content-type") or "", step.signals)


def _as_archived(event: Answer, parsed: ParsedResponse, intent: Intent | None) -> Answer:
    """Return the event as it should have been logged, judging its bytes as the gate would.

    An imported capture has no intent.
    """
    assert parsed.head is not None
    head = parsed.head
    if intent and isinstance(event, Reply) and is_from_proxy(event.url, head, event.address):
        failed = replace(event, outcome=Outcome.FAILED, reason="proxy")
        return replace(failed, status=head.status, refusal=None, location=None)
    if intent and intent.role is Role.ARCHIVE:
        judged, refused = judge_archive_answer(event.url, head, is_ranged=intent.byte_range is not None)
        is_cut = judged.outcome in SERVED and event.outcome is Outcome.FAILED
        ended = Outcome.FAILED if is_cut else judged.outcome
        return replace(event, status=head.status, refusal=refused, outcome=ended, location=judged.location)
    has_body = event.body_kept and event.same_as is None and not parsed.unread
    refusal = parsed.refusal if has_body else parsed.refusal or event.refusal
    moves_to = parsed.markup.moves_to if has_body else event.location
    if head.get("refresh") and not parsed.body_bytes and event.role is Role.PAGE:  # no worker read it
        found = inspect(InspectOptions(event.url, event.role, 0), head, b"")
        refusal, moves_to = found.refusal, found.markup.moves_to
    was_guessed = event.refusal is not None and event.refusal.by_shape
    if was_guessed and refusal is None and not (intent and intent.edition >= 3):
        refusal, moves_to = event.refusal, None  # more pages were then taken for walls
    if not (intent and intent.edition >= 2):  # it may have been logged before these were looked for
        if refusal and refusal.by_shape and refusal != event.refusal:
            refusal, moves_to = None, event.location
        if head.get("refresh") and 200 <= head.status < 300:
            refusal, moves_to = event.refusal, event.location
    outcome, _, location = judge_answer(event.url, head, refusal, moves_to, conditional=bool(event.same_as))
    if outcome in SERVED and event.outcome in (*SERVED, Outcome.FAILED):
        outcome = event.outcome  # a good head may still have a bad body
    if location and event.location and urls.stands_for(event.location, location):
        location = event.location
    reason = None if event.reason == "proxy" else event.reason
    return replace(
        event, status=head.status, refusal=refusal, outcome=outcome, reason=reason, location=location
    )
