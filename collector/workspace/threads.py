"""The posts of one thread, gathered from all the pages of a job that hold any."""

from __future__ import annotations

from collector.ledger.events import ExtractionStarted
from collector.ledger.records import LISTING, Record
from collector.options.selection import RecordQuery
from collector.page.posts.names import thread_key
from collector.privacy.passages import site_of
from collector.workspace.search import RecordSearch
from collector.workspace.view import View


def thread_of(view: View, search: RecordSearch, name: str) -> list[Record]:
    """Return the thread that this post is in, oldest first. A post that several pages show is given once."""
    post = view.record(name)
    extraction, title = view.ledger.find(ExtractionStarted, post.extraction), _title(post)
    posts = view.records_of(post.extraction, post.request)
    if title and extraction:
        found = search.matches(view, extraction, RecordQuery(search=title)).read(view)
        site = site_of(post.url)
        posts = [
            each
            for each in found
            if (_title(each), site_of(each.url), each.identity) == (title, site, post.identity)
            and (LISTING not in each.flags or each.id == post.id)
        ]
    first_seen: dict[str, str] = {_said(post): post.request}
    posts = [each for each in posts if first_seen.setdefault(_said(each), each.request) == each.request]
    if all(each.data.get("date") for each in posts):
        posts.sort(key=lambda each: str(each.data["date"]))
    return posts


def _title(post: Record) -> str:
    return thread_key(str(post.data.get("thread") or ""))


def _said(post: Record) -> str:
    return repr([post.data.get(name) for name in ("author", "date", "text")])
