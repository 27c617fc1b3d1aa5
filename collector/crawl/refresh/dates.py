"""When a site says that each of its pages last changed: in WordPress's API, in sitemaps, or in a feed."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from collector import urls
from collector.crawl.enquiry import Enquiry
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer, Conclusion, JobStarted, Reply
from collector.page.offers import Offers, read_offers
from collector.policy import reasons
from collector.policy.pace import http_date
from collector.urls.pages import page_name
from collector.values import SERVED, Document, Head, Role
from collector.workspace import spans
from collector.workspace.captures import seen_at
from collector.workspace.ledger import Snapshot
from collector.workspace.refreshes import earlier_jobs

PAGES_FOR_A_REQUEST = 3  # dates are asked for only while each request could save this many
_MOST_PAGES_DATED = 0.8  # a list that dates this share of the known pages is taken for the whole site's
_CLOCK_SECONDS = 1  # dates are cut to whole seconds
_WESTMOST = timedelta(hours=12)
_WORDPRESS = "per_page=100&orderby=id&_fields=id,link,date_gmt,modified_gmt"
_DATES_NO_PAGE = re.compile(r"\b(?:comments|rss2?)\b", re.I)  # RSS gives no date of change
CHANGED = math.inf  # whatever the date, it is not the one that the site gave before


class _Entry(msgspec.Struct):
    """A post, a page or a comment."""

    id: int
    link: str
    date_gmt: str
    modified_gmt: str = ""


class SiteDates:
    """The dates that one origin gives for its pages. A page that it does not date must be asked for."""

    def __init__(self, enquiry: Enquiry, known: Collection[str], articles: Collection[str]) -> None:
        """Start with no dates. `known` are pages by `page_name`, and `articles` exclude listings."""
        self._enquiry, self._known, self._articles = enquiry, known, articles
        self.modified: dict[str, float] = {}  # the latest moment that each date could mean, by our clock
        self._was_read_whole = False
        self._last_request = 0
        self._seen: set[str] = set()

    @property
    def lists_all(self) -> bool:
        """Whether the site's lists are whole, so that a new page would be among the dated ones."""
        return self._was_read_whole and self._are_dated(self._articles)

    async def take(self, sitemaps: Sequence[Reply]) -> None:
        """Take the dates from sitemaps that the job has read in any case, and which so cost no request."""
        self._seen.update(url for each in sitemaps for url in (each.url, each.asked) if url)
        is_whole = [await self._read_sitemap(each) for each in sitemaps]
        self._was_read_whole = bool(sitemaps) and all(each is not None for each in is_whole)

    async def ask(self, undecided: Sequence[Answer], sitemaps: dict[str, str]) -> None:
        """Ask for the lists that the first capture and robots.txt name, until enough pages are dated.

        `sitemaps` gives the request that named each.
        """
        page = undecided[0]
        self._last_request = self._enquiry.requests + len(undecided) // PAGES_FOR_A_REQUEST
        if self._are_dated(self._articles) or not self._may_ask():
            return
        offers = Offers()
        with suppress(UnreadablePage, DamagedEvidence):
            offers = await self._enquiry.read(page, read_offers)
        for api in [api for api in offers.apis if api.kind == "wordpress"][:1]:
            with suppress(UnreadablePage):
                await self._ask_wordpress(api.url, page.id, min(map(seen_at, undecided)))
        if not self._are_dated(self._articles):
            self._was_read_whole = await self._ask_sitemaps(sitemaps) and bool(sitemaps)
        if not self._are_dated(self._articles):
            feeds = [feed for feed in offers.feeds if not _DATES_NO_PAGE.search(urls.split(feed).target)]
            await self._ask_sitemaps(dict.fromkeys(feeds[:1], page.id))
            self._was_read_whole = False

    def _are_dated(self, pages: Collection[str]) -> bool:
        return sum(page in self.modified for page in pages) >= max(1, _MOST_PAGES_DATED * len(pages))

    def _may_ask(self, requests: int = 1) -> bool:
        return self._enquiry.requests + requests <= self._last_request

    async def _ask_wordpress(self, root: str, named_by: str, since: float) -> None:
        """Take the dates from WordPress's API.

        Its pages have no validators, its sitemaps may have no dates, and its feed has only new posts.
        """
        posts = await self._wordpress_list(root, "posts", named_by)
        pages = await self._wordpress_list(root, "pages", named_by)
        comments = await self._wordpress_list(root, "comments", named_by, back_to=since)
        self._was_read_whole = True
        newest = max((entry.id for entry, _ in posts if _name(entry.link) in self._known), default=0)
        for entry, date in (*posts, *pages):
            self._note(entry.link, date)
        for entry, _ in posts:
            if entry.id > newest:  # it is new, though it may be backdated
                self._note(entry.link, CHANGED)
        for entry, date in comments:  # one changes its post's page, but not that post's date
            if _name(entry.link) in self.modified:
                self._note(entry.link, date)

    async def _wordpress_list(
        self, root: str, kind: str, named_by: str, back_to: float | None = None
    ) -> list[tuple[_Entry, float]]:
        """Return one of the API's lists with each entry's date, the newest first.

        With `back_to`, older entries are not needed, and a list that the site keeps closed is no failure.
        """
        found: list[tuple[_Entry, float]] = []
        number = count = 1
        while number <= count and not (back_to and found and found[-1][1] < back_to):
            if not self._may_ask(1 if back_to else count - number + 1):
                raise UnreadablePage("too-large")
            url = f"{root}wp/v2/{kind}{'&' if '?' in root else '?'}{_WORDPRESS}&page={number}"
            event = await self._enquiry.ask(url, named_by)
            if back_to and event.reason and not reasons.of(event.outcome, event.reason).incomplete:
                break
            entries, head = await self._enquiry.read(event, _entries)
            lag = _lag(event, head)
            found += ((each, _moment(max(each.date_gmt, each.modified_gmt) + "Z") + lag) for each in entries)
            stated = head.get("x-wp-totalpages") or ""
            number, count = number + 1, int(stated) if re.fullmatch("[0-9]{1,6}", stated) else 1
        return found

    async def _ask_sitemaps(self, named: dict[str, str]) -> bool:
        """Read sitemaps and those that they list. Return whether all were read, and dated their pages."""
        waiting = deque(named.items())
        while waiting:
            url, parent = waiting.popleft()
            if url in self._seen:
                continue
            if not self._may_ask():
                return False
            self._seen.add(url)
            event = await self._enquiry.ask(url, parent, Role.SITEMAP)
            if (listed := await self._read_sitemap(event)) is None:
                return False
            waiting += ((each, event.id) for each in listed)
        return True

    async def _read_sitemap(self, event: Conclusion) -> Iterable[str] | None:
        """Note a sitemap's dates. Return the sitemaps that it lists, or None if it is of no use."""
        enquiry = self._enquiry
        with enquiry.gate.workspace.read() as ledger:
            earlier = _as_last_acted_on(ledger, event)
        try:
            sitemap, head = await enquiry.read_sitemap(event), await enquiry.read(event, _head)
            before = await enquiry.read_sitemap(earlier) if earlier else sitemap
        except (UnreadablePage, DamagedEvidence):
            return None
        lag, were_listed = _lag(event, head), set(before.pages)
        for page in sitemap.pages:
            written = sitemap.modified.get(page)
            if page not in were_listed or written != before.modified.get(page):
                self._note(page, CHANGED)
            elif written:
                self._note(page, _moment(written) + lag)
        return None if sitemap.pages and not sitemap.modified else sitemap.sitemaps

    def _note(self, url: str, date: float) -> None:
        if name := _name(url):
            self.modified[name] = max(date, self.modified.get(name, date))


def _as_last_acted_on(ledger: Snapshot, sitemap: Conclusion) -> Reply | None:
    """Return the copy of a sitemap by which this line of refreshes last chose its pages.

    A survey, another crawl or a refresh for new pages only may have seen a date move, and done nothing.
    """
    starts = filter(None, (ledger.latest(JobStarted, job) for job in earlier_jobs(ledger, sitemap.job)))
    line = {started.job for started in starts if started.asks_for != "new"}
    for reply in reversed(ledger.about_urls(Reply, [sitemap.url])):
        is_ours = reply.job in line and reply.identity == sitemap.identity and reply.outcome in SERVED
        if is_ours and reply.body_kept and spans.find(ledger, reply.stored[0].id):
            return reply
    return None


def _name(url: str) -> str:
    absolute = urls.resolve("http://invalid/", url)
    return page_name(absolute) if absolute else ""


def _head(_: Document, head: Head) -> Head:
    return head


def _entries(document: Document, head: Head) -> tuple[list[_Entry], Head]:
    try:
        return msgspec.json.decode(document.data, type=list[_Entry]), head
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UnreadablePage("bad-json", str(error)) from None


def _lag(event: Conclusion, head: Head) -> float:
    """Return how far the site's clock may be behind ours."""
    return max(0, event.at - (http_date(head.get("date") or "") or event.at))


def _moment(written: str) -> float:
    """Return the latest time that a date could mean: the day's end, or the last zone, if it gives none."""
    try:
        date = datetime.fromisoformat(written)
        if ":" not in written:
            date += timedelta(days=1)
        elif written.partition("T")[2][5:6] != ":":
            date += timedelta(minutes=1)
        return (date if date.tzinfo else date.replace(tzinfo=UTC) + _WESTMOST).timestamp() + _CLOCK_SECONDS
    except (ValueError, OverflowError):
        return CHANGED
