"""Requests: what was about to be sent, what came of it, and what was never sent."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from collector.ledger.events.base import Event
from collector.values import Json, Outcome, Refusal, Role, Signal, Verdict

Truncation = Literal["length", "time", "disconnect", "unspecified"]


class WebEvent(Event, frozen=True, kw_only=True):
    """An event about one attempt on a URL."""

    url: str
    identity: str
    role: Role
    parent: str | None = None  # the request whose answer led here; None for a seed or a rule file
    asked: str | None = None  # on a redirect hop, the URL at which the chain began
    depth: int = 0
    attempt: int = 0  # 1 on the first retry
    rules: tuple[str, ...] = ()  # the requests that gave the rule files then in force, robots.txt first
    method: str = "GET"  # any other is a rendered page's own request
    picture: bool = False  # a list named it as a picture, or its parent shows it or redirected here


class Intent(WebEvent, tag="intent", frozen=True, kw_only=True):
    """A request that is about to be sent. It is committed first."""

    policy: str
    addresses: tuple[str, ...]  # vetted; the connection can go to no other
    verdict: Verdict | None = None
    waived: tuple[Signal, ...] = ()
    edition: int = 1  # of the gate's rules: the audit holds a request to none that came later
    byte_range: tuple[int, int] | None = None  # the first and last byte that an archive is asked for
    signed_by: str | None = None  # the public Ed25519 key that signs the request, in base64url


class Conclusion(WebEvent, frozen=True, kw_only=True):
    """How an attempt on a URL ended, sent or not."""

    outcome: Outcome
    reason: str | None = None  # a short fixed name
    detail: str | None = None


class Denial(Conclusion, tag="denial", frozen=True, kw_only=True):
    """A request that was denied, or that failed before there was an intent to send it."""

    verdict: Verdict | None = None
    signals: tuple[Signal, ...] = ()


class NotRefetched(Denial, tag="spared", frozen=True, kw_only=True):
    """A refresh had no need to ask for a page, and takes an earlier capture as its own."""

    capture: str


class Missing(Struct, frozen=True):
    """A script or data that a rendered page asked for and did not get."""

    url: str
    reason: str


class Rendering(Struct, frozen=True, omit_defaults=True):
    """How a page ran in a browser. Its DOM and screenshot follow the response among the stored records."""

    route: str = ""  # such as `#/inbox`
    moved_to: str | None = None  # the page that a script or a refresh tried to load in its place
    missing: tuple[Missing, ...] = ()
    screens: int = 0  # scrolled
    presses: dict[str, int] = {}  # by the selector in `browser.click`
    reused: tuple[str, ...] = ()  # earlier requests, whose scripts and styles it was given
    more_to_load: str | None = None  # if it has more than it showed: why, and what to set
    is_cut_short: bool = False  # by a limit or a fault, and not by a control that we were not to press


class Answer(Conclusion, frozen=True, kw_only=True):
    """What a server gave for a URL, to us or to the maker of an outside archive."""

    sent_at: float | None = None
    status: int | None = None
    sha256: str | None = None  # of the body without chunk framing, content coding still applied
    truncated: Truncation | None = None
    location: str | None = None
    refusal: Refusal | None = None
    same_as: str | None = None  # on a revisit, the request whose capture holds the body
    body_kept: bool = True  # false when the site asked that it not be stored
    rendering: Rendering | None = None

    @property
    def page_url(self) -> str:
        """The URL with its route, which tells a single-page app's pages apart."""
        return self.url + self.rendering.route if self.rendering else self.url


class Reply(Answer, tag="outcome", frozen=True, kw_only=True):
    """The outcome of the intent with the same id.

    It repeats the intent's fields, except that a seed which proves to be a sitemap takes that role.
    """

    sent: bool
    address: str | None = None
    wire_bytes: int = 0
    retry_at: float | None = None  # from Retry-After
    signals: tuple[Signal, ...] = ()  # all that were known once the response was in
    waived: tuple[Signal, ...] = ()
    etag: str | None = None
    last_modified: str | None = None
    changed: bool | None = None  # against this identity's last capture of the URL, if there is one


class Imported(Answer, tag="import", frozen=True, kw_only=True):
    """A capture copied from an outside archive. We made no request to its site."""

    archive: str
    # These are set if the archive was asked for it, and was no file on disk.
    carried_by: str | None = None  # the request that brought it
    address: str | None = None  # of its WARC file, or of its replay
    crawl: str | None = None
    digest: str | None = None  # the archive's own, by which a later revisit may name it
    edition: int = 1  # of the rules by which its signals were read
    signals: tuple[Signal, ...] | None = None  # under the job's first policy, if they were logged


_REPEATED = (
    "job",
    "id",
    "url",
    "identity",
    "role",
    "parent",
    "asked",
    "depth",
    "attempt",
    "rules",
    "method",
    "picture",
)
repeated_fields = attrgetter(*_REPEATED)


def request_fields(event: WebEvent) -> dict[str, Any]:
    """Return the fields that every event about one request repeats."""
    return dict(zip(_REPEATED, repeated_fields(event), strict=True))


class RenderStarted(Event, tag="render", frozen=True, kw_only=True):
    """The page asked for under this id has arrived, and Chromium is about to run it.

    Its connection is free from here on. Its outcome follows those of its sub-requests.
    """

    url: str


class LateOutcome(Event, tag="late-outcome", frozen=True, kw_only=True):
    """How a request ended that is already logged as unknown. Nothing of the answer is kept."""

    url: str
    outcome: Outcome
    reason: str | None = None
    sent_at: float | None = None  # None if it never left
    status: int | None = None
    retry_at: float | None = None


class LeftOut(Struct, frozen=True):
    """The links of one page that were not followed, for one reason."""

    reason: str  # the kind of link, or the option that ruled it out
    count: int
    example: str


class LinksLeftOut(Event, tag="links-left-out", frozen=True, kw_only=True):
    """The links in scope that this page or sitemap was the first to give, and that are not followed."""

    url: str
    links: tuple[LeftOut, ...]


class PageTerms(Struct, frozen=True):
    """The restrictions and licences that a feed states for one page."""

    url: str
    signals: tuple[Signal, ...]


class TermsListed(Event, tag="terms-listed", frozen=True, kw_only=True):
    """The terms that a feed gave for its pages, a page for its pictures, or a redirect for its target.

    The id is that of its request.
    """

    url: str
    pages: tuple[PageTerms, ...]


class Surveyed(Event, tag="surveyed", frozen=True, kw_only=True):
    """What a survey found of the terms of use of the site at this URL."""

    url: str
    terms: tuple[str, ...] = ()  # the requests that gave them
    unread: int = 0  # pages that were named as terms, and could not be read
    clauses: int = 0  # on robots, scraping, mining or AI
    findings: Json = None  # the rest of what it found, without the clauses, which must stay erasable
