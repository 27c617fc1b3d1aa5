"""Posting a summary of a refresh to the user's own webhook."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from collector.errors import CollectorError, UsageError
from collector.jobs.report import Notification, Report
from collector.ledger.events import Notified
from collector.llm.choice import client_options
from collector.privacy.masking import mask
from collector.privacy.urls import shown_url
from collector.text import counted
from collector.values import Json
from collector.workspace.core import Workspace
from collector.workspace.gaps import Gap
from collector.workspace.view import shown

VARIABLE = "COLLECTOR_NOTIFY_URL"
WAITS = (1.0, 4.0)  # seconds before each retry
_TIMEOUT_SECONDS = 15


def webhook(given: str | None) -> str | None:
    """Return the URL that is given, or else the environment's. An error does not quote it."""
    url = (given or os.environ.get(VARIABLE, "")).strip()
    if url and not _origin(url):
        raise UsageError(f"{'--notify' if given else VARIABLE} needs a whole http or https URL")
    return url or None


def notify(workspace: Workspace, url: str, proxy: str | None, report: Report) -> Notification | None:
    """Post the summary if something changed or broke, and log how that went."""
    changes = report.changes
    has_changed = changes and (changes.added or changes.changed or changes.removed or changes.unread)
    if report.complete and not (has_changed or (report.crawl and report.crawl.changed)):
        return None
    return _send(workspace, url, proxy, report.job, _summary(shown(workspace, report)))


@contextmanager
def notifying_failure(workspace: Workspace, url: str | None, proxy: str | None, job: str) -> Iterator[None]:
    """Post a summary if the block raises, since silence means that all is well.

    It names only the kind of error, whose words could quote a page or a path.
    """
    try:
        yield
    except Exception as error:
        if url:
            what = f"it stopped with an error ({type(error).__name__}), which the command has printed"
            summary = _summary(Report(job, False, (Gap(what),))) | {
                "text": f"The refresh of job {job} failed: {what}."
            }
            with suppress(CollectorError):  # the ledger may be what broke
                _send(workspace, url, proxy, job, summary)
        raise


def _send(
    workspace: Workspace, url: str, proxy: str | None, job: str, summary: dict[str, Json]
) -> Notification:
    attempts, failure = 0, None
    for wait in (0, *WAITS):
        time.sleep(wait)
        attempts += 1
        failure, may_pass = _post(url, proxy, summary)
        if not may_pass:
            break
    sent = Notification(_origin(url) or "", attempts, failure)
    with workspace.write() as transaction:
        transaction.log(Notified(job=job, to=sent.to, attempts=attempts, failure=failure))
    return sent


def _summary(report: Report) -> dict[str, Json]:
    """Return what is posted. It names pages and fields, and holds none of their values."""
    changes, crawl = report.changes, report.crawl
    counts = {name: getattr(changes, name, 0) for name in ("added", "changed", "removed", "unread")}
    examples = changes.examples if changes else ()
    if changes is None and crawl:  # a job that only collects has no records to compare
        counts["changed"], examples = crawl.changed, tuple(("changed", url) for url in crawl.changed_examples)
    pages = [{"kind": kind, "url": shown_url(url, personal=True)} for kind, url in examples]
    lacks = [mask(gap.what) for gap in report.shortfalls]
    lines = [
        f"Refresh {report.job}: {counts['added']:,} added, {counts['changed']:,} changed, "
        f"{counts['removed']:,} removed.",
        *([f"Not known: {counted(counts['unread'], 'page')}."] if counts["unread"] else []),
        *(f"Incomplete: {what}." for what in lacks),
        *(f"{page['kind']} {page['url']}" for page in pages),
    ]
    alarms = [
        {"kind": each.kind, "field": each.field, "pages": each.pages, "what": each.what}
        | {"url": each.url and shown_url(each.url, personal=True)}
        for each in report.alarms
    ]
    return {
        # In a chat, angle brackets make a link or call everyone.
        "text": "\n".join(lines).replace("<", "‹").replace(">", "›"),
        "job": report.job,
        "complete": report.complete,
        **counts,
        "alarms": alarms,
        "shortfalls": lacks,
        "examples": pages,
    }


def _post(url: str, proxy: str | None, summary: dict[str, Json]) -> tuple[str | None, bool]:
    """Return why the post failed, if it did, and whether another try might do better."""
    import httpx2  # slow to import

    try:
        with httpx2.stream(
            "POST", url, json=summary, timeout=_TIMEOUT_SECONDS, **client_options(url, proxy)
        ) as answer:
            status = answer.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:  # its words may quote the URL
        return type(error).__name__, True
    return None if 200 <= status < 300 else f"HTTP {status}", status >= 500 or status in (408, 429)


def _origin(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if is_whole and url.isprintable() else None
