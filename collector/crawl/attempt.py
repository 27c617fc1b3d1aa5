"""What a caller asks of the gate, what comes of it, and what is to be asked next."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from collector.crawl.wire.exchange import Exchange
from collector.ledger.events import Conclusion, Denial, Intent, Reply, TermsListed
from collector.policy.cookies import Hop
from collector.policy.declared import Policy
from collector.policy.reasons import is_retryable
from collector.values import Headers, Listing, Markup, Outcome, Rendered, Role, Signal, Verdict
from collector.workspace.frontier import Update
from collector.workspace.origins import Lease
from collector.workspace.rules import RULE_FILE_BYTES

if TYPE_CHECKING:
    from collector.crawl.site_rules import SiteFiles


class Subrequest(NamedTuple):
    """What a rendered page sends for a resource."""

    method: str
    headers: Headers
    body: bytes
    wire_bytes: int  # its share of the visit's byte budget


@dataclass(frozen=True, slots=True)
class CrawlRequest:
    """A request to the gate: one URL, as one identity."""

    url: str
    identity: str
    role: Role = Role.PAGE
    parent: str | None = None
    chain: tuple[str, ...] = ()  # the URLs that redirected here
    depth: int = 0
    retries: int = 0
    steps: int = 0  # along a calendar, or down nested sitemaps
    wants_links: bool = False
    listed_sha256: str | None = None
    earlier: Reply | None = None  # this identity's last capture of the URL, to ask whether it has changed
    byte_range: tuple[int, int] | None = None  # the first and last byte, of an archive's file
    afresh: bool = False  # ask for the whole page all the same
    lease: Lease | None = None
    patience: float | None = None  # raise NotYet instead of waiting longer than this for the host
    route: str = ""  # such as `#/inbox`: shown to a browser, and never sent
    subrequest: Subrequest | None = None
    for_visit: bool = False  # a page that is being rendered needs it, so no limit on pages applies
    redirected_seed: bool = False  # a seed's redirects, and nothing else, led here
    picture: bool = False  # a list named it as one, or its parent shows it

    @property
    def is_seed(self) -> bool:
        """Whether the user gave this URL, or one that redirected to it. Only then may it widen the scope."""
        return self.parent is None or self.redirected_seed

    @property
    def first_url(self) -> str:
        """The URL with which this request's chain of redirects began."""
        return self.chain[0] if self.chain else self.url

    def body_limit(self, policy: Policy) -> int:
        return RULE_FILE_BYTES if self.role.is_rule_file else policy.limits.response_bytes

    @property
    def conditions(self) -> Headers:
        """The headers that ask whether the page has changed since its earlier capture, or for a part."""
        if self.byte_range:
            return (("Range", "bytes={}-{}".format(*self.byte_range)),)
        if self.earlier is None or self.afresh:
            return ()
        headers = (("If-None-Match", self.earlier.etag), ("If-Modified-Since", self.earlier.last_modified))
        return tuple((name, value) for name, value in headers if value)

    def event_fields(self) -> dict[str, Any]:
        """Return the fields that every event about this request has."""
        return {
            "url": self.url,
            "identity": self.identity,
            "role": self.role,
            "parent": self.parent,
            "asked": self.chain[0] if self.chain else None,
            "depth": self.depth,
            "attempt": self.retries,
            "method": self.subrequest.method if self.subrequest else "GET",
            "picture": self.picture,
        }

    def after(self, event: Conclusion, most_retries: int) -> CrawlRequest | None:
        """Return the redirect's next hop, or this request again for a retry. None means that it has ended."""
        if isinstance(event, Reply) and event.location is not None:
            return replace(self.hop(event.id, event.location), redirected_seed=self.is_seed)
        if was_interrupted(event):
            return self
        if worth_retrying(event) and self.retries < most_retries:
            return replace(self, retries=self.retries + 1)
        return None

    def hop(self, request: str, location: str) -> CrawlRequest:
        """Return the request for the URL to which this one, logged as `request`, has moved."""
        return replace(
            self,
            url=location,
            parent=request,
            chain=(*self.chain, self.url),
            retries=0,
            earlier=None,
            redirected_seed=False,
        )


class Leads(NamedTuple):
    """The URLs that a page gives us reason to ask for."""

    links: tuple[str, ...] = ()
    listed_pages: tuple[str, ...] = ()  # from a sitemap
    sitemaps: tuple[str, ...] = ()
    licences: tuple[str, ...] = ()  # RSL documents that govern the page
    next_pages: tuple[str, ...] = ()
    bad_entries: int = 0  # of a sitemap
    nofollow: tuple[str, ...] = ()  # links that the page asks us not to follow, to be counted
    listing: Listing = Listing()
    pictures: tuple[str, ...] = ()  # of its content


@dataclass(slots=True, eq=False)
class Attempt:
    """One request's way through the gate. Each stage fills in its part, and a denial ends it early."""

    request: CrawlRequest
    # Screened.
    hops: tuple[Hop, ...] = ()  # the redirects that led here
    addresses: tuple[str, ...] = ()
    site: SiteFiles | None = None
    verdict: Verdict | None = None
    signals: tuple[Signal, ...] = ()  # from the site's rule files
    waived: tuple[Signal, ...] = ()
    delay: float = 0
    denial: Denial | None = None
    # Permitted.
    intent: Intent = field(init=False, repr=False)
    not_before: float = 0
    wire_bytes: int | None = None  # its share of the byte budgets, where there are any
    # Sent and read.
    exchange: Exchange = field(default_factory=Exchange)
    reply: Reply = field(init=False, repr=False)
    leads: Leads = field(default_factory=Leads)
    opted_out: bool = False
    feed_terms: TermsListed | None = None  # logged with the reply
    original: Reply | None = None  # holds the body, when the page was unchanged
    # For a browser identity.
    may_relay: bool = False  # the response is whole, no refusal, and ours to keep
    html: Markup | None = None  # of the page as served, if that is HTML
    rendered: Rendered | None = None
    # Committed with the outcome.
    update: Update | None = None

    @property
    def event(self) -> Conclusion:
        """The event that logs how the attempt ended."""
        return self.denial or self.reply


def worth_retrying(event: Conclusion) -> bool:
    """Tell whether an outcome is a passing failure, to be tried again in this run."""
    return is_retryable(event.outcome, event.reason, event.status if isinstance(event, Reply) else None)


def was_interrupted(event: Conclusion) -> bool:
    """Tell whether we ourselves cut an attempt off, so that it does not count as a try."""
    return event.outcome is Outcome.UNKNOWN or event.reason == "interrupted"


class Denied(Exception):
    """The request is not to be sent. Its outcome is `failed` if no rule forbade it."""

    def __init__(
        self, reason: str, detail: str, outcome: Outcome = Outcome.DENIED, signals: tuple[Signal, ...] = ()
    ) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail, self.outcome, self.signals = reason, detail, outcome, signals

    @classmethod
    def by_signals(cls, signals: tuple[Signal, ...]) -> Denied:
        first = signals[0]
        return cls("signal", f"{first.name}: {first.value} ({first.source})", signals=signals)


class Deferred(Exception):
    """This run can ask the host, or with `whole_job` any host, for nothing more. Nothing has been logged."""

    def __init__(self, reason: str, detail: str, *, whole_job: bool = False) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail, self.whole_job = reason, detail, whole_job


class NotYet(Deferred):
    """The host may be asked again at `until`, which is later than the caller will wait."""

    def __init__(self, until: float, now: float) -> None:
        super().__init__("host-paused", f"its turn comes in {until - now:.0f} s")
        self.until = until
