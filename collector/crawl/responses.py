"""Reading a response for its outcome, its signals and its leads.

Bodies are inspected in a worker process: as they arrived, as they were rendered, or from the archive.
"""

from __future__ import annotations

import asyncio
from functools import cache

from msgspec.structs import replace

from collector import clock
from collector.crawl.attempt import Attempt, CrawlRequest, Leads
from collector.crawl.wire.exchange import Exchange
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import PageTerms, Reply, TermsListed, request_fields
from collector.page.sitemap import is_named_sitemap
from collector.policy.archives import judge_archive_answer, published
from collector.policy.declared import Policy
from collector.policy.outcomes import is_from_proxy, judge_answer
from collector.policy.pace import retry_after
from collector.policy.refusals import find_refusal
from collector.policy.signals import linked_rsl, passed_by_redirect, passed_to_pictures, response_signals
from collector.policy.use import judge_use
from collector.privacy.urls import masked_link
from collector.values import SERVED, Head, Outcome, Rendered, Role, Signal
from collector.workspace.captures import ORIGINAL_DAMAGED, seal
from collector.workspace.core import Workspace
from collector.workspace.inspection import (
    Inspection,
    InspectOptions,
    inspect,
    inspect_dom,
    inspect_message,
    with_rendered,
)
from collector.workspace.rules import RuleBook, terms_for
from collector.workspace.sealed import Capture, revisited

MOST_VALIDATOR_CHARACTERS = 200


class ResponseReader:
    """Has a job's responses inspected, and fills in their attempts from what is found."""

    def __init__(self, workspace: Workspace, policy: Policy, *, paginate: bool, pictures: bool) -> None:
        self._paginate, self._pictures = paginate, pictures
        self._workspace, self._policy, self._workers = workspace, policy, workspace.workers
        self._tokens, self._rule_book = cache(policy.tokens), RuleBook(workspace)
        self._large_bodies = asyncio.Lock()  # one at a time leaves its spool for memory

    async def read(self, attempt: Attempt) -> None:
        """Fill in the attempt's reply, and all that follows from it."""
        request, exchange, head = attempt.request, attempt.exchange, attempt.exchange.head
        attempt.reply = reply = bare_reply(attempt)
        if head is None:
            return
        if is_from_proxy(request.url, head, exchange.address):
            hint = ": to sign in, set COLLECTOR_PROXY_LOGIN" if head.status == 407 else ""
            attempt.reply = replace(reply, reason="proxy", detail=f"the proxy answered {head.status}{hint}")
            return
        if request.role is Role.ARCHIVE:
            attempt.reply = _from_archive(attempt, head)
            return
        page_head = head
        if head.status == 304 and request.earlier is not None and request.conditions:
            async with self._large_bodies:
                try:
                    attempt.original, capture = self._load(request.earlier)
                except DamagedEvidence as damage:
                    attempt.reply = replace(reply, reason=ORIGINAL_DAMAGED, detail=str(damage))
                    return
                page_head = revisited(request.url, capture, head).head
                found = await self._inspect(request, head, Capture(request.url, page_head, capture.body))
            attempt.reply = replace(reply, sha256=attempt.original.sha256, same_as=attempt.original.id)
        elif exchange.response.is_large:
            async with self._large_bodies:
                found = await self._inspect(request, head, exchange)
        else:
            found = await self._inspect(request, head, exchange)
        attempt.reply = _judged(attempt, head, found)
        if not request.role.is_rule_file:
            self._read_signals(attempt, page_head, found, attempt.signals)
            if self._is_browser(request):
                attempt.may_relay = self._may_relay(attempt.reply, found)
                attempt.html = found.markup if found.is_html else None

    async def read_dom(self, attempt: Attempt, rendered: Rendered) -> None:
        """Read a page again as it was rendered."""
        served, head = attempt.reply, attempt.exchange.head
        assert head and attempt.html and served.rendering
        attempt.leads, attempt.opted_out = Leads(), False
        try:
            found = await self._workers.run(inspect_dom, self._options(attempt.request), rendered.dom)
        except UnreadablePage as problem:
            found = Inspection(problem=problem)
        if why := found.problem:
            attempt.reply = replace(
                served, outcome=Outcome.FAILED, reason=why.reason, detail=why.detail, rendering=None
            )
            return
        if refusal := found.refusal:
            attempt.reply = replace(served, outcome=Outcome.REFUSED, reason=refusal.kind, refusal=refusal)
        found = found._replace(markup=with_rendered(attempt.html, found.markup))
        self._read_signals(attempt, head, found, served.signals)
        reply, rendering = attempt.reply, served.rendering
        if not judge_use(self._policy, reply.signals).follow_links:
            rendering = replace(rendering, moved_to=None)
        attempt.rendered = rendered if reply.body_kept else None
        attempt.reply = replace(
            reply,
            signals=tuple(dict.fromkeys(reply.signals)),
            rendering=rendering if reply.body_kept else None,
            changed=reply.changed or None,  # the same bytes may have loaded other data
        )

    async def leads_of(self, reply: Reply, *, wants_links: bool) -> Leads:
        """Read an archived page's links, or a sitemap's entries, again."""
        request = CrawlRequest(
            reply.url, reply.identity, reply.role, depth=reply.depth, wants_links=wants_links
        )
        async with self._large_bodies:
            _, capture = self._load(reply)
            found = await self._inspect(request, capture.head, capture)
        if found.problem:
            raise found.problem
        return _leads(found, judge_use(self._policy, reply.signals).follow_links)

    def _read_signals(
        self, attempt: Attempt, head: Head, found: Inspection, known: tuple[Signal, ...]
    ) -> None:
        """Add a response's signals to its reply, with what follows from them for its body and links."""
        request, tokens = attempt.request, self._tokens(attempt.request.identity)
        signals = (*known, *response_signals(request.url, head, found.markup, tokens))
        permission = judge_use(self._policy, signals)
        reply = replace(
            attempt.reply, signals=signals, waived=permission.waived, body_kept=permission.keep_body
        )
        if reply.outcome in SERVED:
            # A browser asks afresh each time: a page's scripts and data may change while it does not.
            validators = Head(head.status) if self._is_browser(request) else head
            reply = replace(
                reply,
                role=reply.role if found.sitemap is None else Role.SITEMAP,
                etag=_validator(validators, "etag"),
                last_modified=_validator(validators, "last-modified"),
                changed=None if request.earlier is None else reply.sha256 != request.earlier.sha256,
            )
            attempt.leads = _leads(found, permission.follow_links)
            if found.sitemap is None:
                attempt.leads = attempt.leads._replace(licences=linked_rsl(request.url, head, found.markup))
                attempt.opted_out = bool(permission.restrictions)
                if found.markup.pictures and (passed := passed_to_pictures(signals)):
                    attempt.feed_terms = terms_for(reply, found.markup.pictures, passed)
            elif found.feed_terms:
                pages = tuple(
                    PageTerms(masked_link(page, request.url), stated)
                    for page, stated in sorted(found.feed_terms.items())
                )
                attempt.feed_terms = TermsListed(job=reply.job, id=reply.id, url=reply.url, pages=pages)
        elif reply.location and request.role is Role.PAGE:
            terms = self._rule_book.feeds
            shown = terms.signals(request.url, picture=True) if request.picture else ()  # by any job's page
            passed = passed_by_redirect((*signals, *shown), to_picture=request.picture)
            if passed or terms.signals(reply.location, picture=True):  # it may lift them
                attempt.feed_terms = terms_for(reply, [reply.location], passed)
        attempt.reply = reply

    def _is_browser(self, request: CrawlRequest) -> bool:
        return self._policy.identities[request.identity].client == "browser"

    def _may_relay(self, reply: Reply, found: Inspection) -> bool:
        """Tell whether a response may be handed to the browser that asked for it."""
        is_sound = reply.sha256 is not None and found.problem is None and reply.refusal is None
        # What a resource holds ends up in the page, so one that restricts our purpose stays out of it.
        is_barred = reply.role is Role.RESOURCE and judge_use(self._policy, reply.signals).restrictions
        return is_sound and reply.body_kept and not is_barred

    def _load(self, reply: Reply) -> tuple[Reply, Capture]:
        """Return the reply that holds the body, and the capture as `reply` saw it."""
        with self._workspace.read() as ledger:
            original = ledger.find(Reply, reply.same_as) if reply.same_as else None
            return original or reply, seal(self._workspace, ledger, reply).open()

    def _options(self, request: CrawlRequest) -> InspectOptions:
        paginate = self._paginate and not request.picture
        return InspectOptions(
            url=request.url,
            role=request.role,
            limit=request.body_limit(self._policy),
            links=request.wants_links or (paginate and request.role is Role.PAGE),
            pictures=self._pictures and request.role is Role.PAGE and not request.picture,
            paginate=paginate and request.role is not Role.RESOURCE,
            keep_routes=self._is_browser(request),
            may_be_sitemap=request.depth == 0
            and not request.picture
            and request.role not in (Role.RESOURCE, Role.CONTROL),
            decoded_hash=request.listed_sha256 is not None,
        )

    async def _inspect(self, request: CrawlRequest, head: Head, source: Exchange | Capture) -> Inspection:
        options = self._options(request)
        try:
            if isinstance(source, Capture) and source.dom is not None:
                return await self._workers.run(inspect_dom, options, source.dom)
            if isinstance(source, Capture):
                return await self._workers.run(inspect, options, source.head, source.body)
            is_empty = len(source.response) == source.head_bytes and not head.get("refresh")
            if is_empty and options.role is not Role.SITEMAP:
                return Inspection(find_refusal(head, b""))
            return await self._workers.run(inspect_message, options, source.response.read())
        except UnreadablePage as problem:
            return Inspection(find_refusal(head, b""), problem)


def bare_reply(attempt: Attempt) -> Reply:
    """Return a reply with all that the wire alone tells. It is a failure until the body has been read."""
    exchange = attempt.exchange
    failure, head = exchange.failure, exchange.head
    return Reply(
        **request_fields(attempt.intent),
        at=clock.now(),
        outcome=Outcome.FAILED,
        reason=failure.reason if failure else None,
        detail=failure.detail if failure else None,
        sent=exchange.sent_at is not None,
        sent_at=exchange.sent_at,
        address=exchange.address,
        wire_bytes=exchange.wire_bytes,
        status=head.status if head else None,
        sha256=exchange.sha256,
        truncated=failure.truncated if failure and head else None,
        retry_at=retry_after(head, exchange.head_at) if head and exchange.head_at else None,
        # An archive's answer holds many sites' pages, and each must be judged, kept and erased by itself.
        body_kept=attempt.request.role is not Role.ARCHIVE,
    )


def _from_archive(attempt: Attempt, head: Head) -> Reply:
    """Return the reply to a request for an archive's index or data, which is judged by its head alone."""
    request, reply = attempt.request, attempt.reply
    (outcome, reason, location), refusal = judge_archive_answer(
        request.url, head, is_ranged=request.byte_range is not None
    )
    if outcome in SERVED and reply.reason is not None:  # the wire failed before the body's end
        return reply
    terms = published(request.url, request.role)
    if terms and terms.pause and head.status == 429 and outcome is Outcome.THROTTLED and not reply.retry_at:
        reply = replace(reply, retry_at=reply.at + terms.pause)
    detail = terms.why if terms else None
    return replace(reply, outcome=outcome, reason=reason, detail=detail, location=location, refusal=refusal)


def _judged(attempt: Attempt, head: Head, found: Inspection) -> Reply:
    """Return the attempt's reply with the outcome that its head and its inspected body give."""
    request, reply, refusal = attempt.request, attempt.reply, found.refusal
    outcome, reason, location = judge_answer(
        request.url, head, refusal, found.markup.moves_to, conditional=reply.same_as is not None
    )
    if outcome not in SERVED:
        location = location and masked_link(location, request.url)
        price = refusal and refusal.price
        return replace(
            reply, outcome=outcome, reason=reason, detail=price, location=location, refusal=refusal
        )
    if reply.reason is not None:  # the wire failed before the body's end
        return reply
    if found.problem is not None:
        return replace(reply, reason=found.problem.reason, detail=found.problem.detail or None)
    if found.is_html and request.role is Role.PAGE and is_named_sitemap(request.url):
        return replace(reply, reason="unsupported-type", detail="a page stands in for a missing sitemap")
    if request.listed_sha256 not in (None, reply.sha256, found.decoded_sha256):
        return replace(reply, reason="changed", detail="the body no longer has the hash in the seed list")
    return replace(reply, outcome=outcome)


def _leads(found: Inspection, follow_links: bool) -> Leads:
    markup = found.markup
    if (listed := found.sitemap) is not None:
        onward = Leads(next_pages=markup.next_pages, listing=markup.listing, bad_entries=listed.bad_entries)
        return onward._replace(listed_pages=listed.pages, sitemaps=listed.sitemaps)
    pictures = tuple(linked if follow_links else shown for linked, shown in markup.content_pictures)
    if not follow_links:
        goes_on = markup.listing.obstacle or (markup.next_pages and not markup.listing.is_guess)
        listing = markup.listing._replace(obstacle="nofollow" if goes_on else None)
        return Leads(nofollow=markup.links + markup.nofollow, listing=listing, pictures=pictures)
    return Leads(
        markup.links,
        next_pages=markup.next_pages,
        nofollow=markup.nofollow,
        listing=markup.listing,
        pictures=pictures,
    )


def _validator(head: Head, name: str) -> str | None:
    """Return an ETag or Last-Modified header's value, if it is safe to send back."""
    value = head.get(name) or ""
    is_safe = 0 < len(value) <= MOST_VALIDATOR_CHARACTERS and value.isascii() and value.isprintable()
    return value if is_safe else None
