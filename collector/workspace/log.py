"""The log that users read: one row for each attempt or denial, straight from the ledger's events."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import cast
from urllib.parse import unquote

import sqlalchemy as sa

from collector import urls
from collector.errors import InvalidURL, UsageError
from collector.ledger import codec
from collector.ledger.events import Denial, Intent, NotRefetched, Reply
from collector.options.audit import LogOptions
from collector.policy.rule_files import rule_file_state
from collector.privacy.masking import PLACEHOLDER
from collector.privacy.urls import shown_url, with_shown_urls, without_secrets
from collector.values import Outcome, Role, Signal, Verdict
from collector.workspace.core import Workspace
from collector.workspace.frontier import State
from collector.workspace.jobs import find_job
from collector.workspace.ledger import Snapshot
from collector.workspace.sql.tables import events, frontier
from collector.workspace.view import View

NO_RULE_FILE = "no-rule-file"
ROWS_AT_A_TIME = 500
MOST_ROWS_SEARCHED = 20_000  # for one page, so that a filter which matches little still answers soon
_NO_OUTCOME = "no-outcome-yet"
_PLAIN_RUN = re.compile(r"[A-Za-z0-9/._-]+")  # which neither JSON nor a URL spells in another way
_MAY_DIFFER = re.compile(rf"%[0-9a-fA-F]{{0,2}}|{PLACEHOLDER}")
_KINDS = (Intent.kind(), Denial.kind(), NotRefetched.kind())
_ANY_KIND = events.c.kind.concat("")  # keeps the planner off the index by kind, which it would have to sort


@dataclass(frozen=True, kw_only=True)
class LogRow:
    seq: int
    id: str
    job: str
    at: datetime
    url: str
    identity: str
    role: Role
    method: str
    sent: bool  # false only when the request certainly never left
    outcome: Outcome
    reason: str | None = None
    detail: str | None = None
    status: int | None = None
    sha256: str | None = None
    bytes: int = 0
    address: str | None = None
    location: str | None = None
    price: str | None = None
    changed: bool | None = None
    parent: str | None
    verdict: Verdict | None
    signals: tuple[Signal, ...] = ()
    waived: tuple[Signal, ...] = ()

    @property
    def url_without_session(self) -> str:
        return shown_url(self.url)

    @property
    def named_outcome(self) -> str:
        return named_outcome(self.role, self.outcome, self.status, self.reason)


@dataclass(frozen=True)
class LogPage:
    """One page of the log. It can be short or empty, and the log has ended only when `next` is None."""

    items: list[LogRow]
    next: int | None  # the `after` of the following page
    previous: int | None  # the `before` of the preceding one


def named_outcome(role: Role, outcome: Outcome, status: int | None, reason: str | None = None) -> str:
    """Return the outcome as users read it. Most sites lack some rule files, and that is no failure."""
    if not role.is_rule_file or outcome is not Outcome.FAILED or status is None:
        return outcome
    return NO_RULE_FILE if rule_file_state(role, status, None, reason) == "absent" else outcome


def read_log(workspace: Workspace, wanted: LogOptions) -> Iterator[LogRow]:
    """Yield every row that matches. No connection is held between batches."""
    whole = _with_whole_id(workspace, wanted)  # a job that is not found is an error now, and not when read

    def batches(after: int | None) -> Iterator[LogRow]:
        while after is not None:
            rows, after = _search(workspace, whole.with_values(after=after), ROWS_AT_A_TIME - 1)
            yield from rows

    return batches(wanted.after)


def log_page(workspace: Workspace, wanted: LogOptions, limit: int, before: int = 0) -> LogPage:
    """Return one page of the request log.

    It scans a bounded number of events, so a page can be short and still not be the last.
    """
    if wanted.after and before:
        raise UsageError("give `after` or `before`, not both")
    wanted, step = _with_whole_id(workspace, wanted), -1 if wanted.newest_first else 1
    if not before:
        rows, following = _search(workspace, wanted, limit)
        return LogPage(rows, following, wanted.after + step if wanted.after else None)
    backwards = wanted.with_values(after=before, newest_first=not wanted.newest_first)
    rows, preceding = _search(workspace, backwards, limit)
    return LogPage(rows[::-1], before - step, preceding)


def _with_whole_id(workspace: Workspace, wanted: LogOptions) -> LogOptions:
    return wanted.with_values(job=wanted.job and find_job(workspace, wanted.job).id)


def _search(workspace: Workspace, wanted: LogOptions, limit: int) -> tuple[list[LogRow], int | None]:
    """Return up to `limit` rows, and the `after` to go on from, unless the log has ended."""
    typed = wanted.url or wanted.host
    host, port, page = _place(typed, is_page=bool(wanted.url)) if typed else (None, None, None)
    rows: list[LogRow] = []
    after = wanted.after
    with workspace.read() as ledger:
        view = View(workspace, ledger)
        for _ in range(MOST_ROWS_SEARCHED // ROWS_AT_A_TIME):
            found = _following(ledger, wanted.with_values(host=host, after=after), page)
            rows += (row for row in found if _matches(row, wanted, port, page, view))
            if len(rows) > limit:
                return [_shown(row, view) for row in rows[:limit]], rows[limit - 1].seq
            if len(found) < ROWS_AT_A_TIME:
                return [_shown(row, view) for row in rows], None
            after = found[-1].seq
        return [_shown(row, view) for row in rows], after


def _following(ledger: Snapshot, wanted: LogOptions, page: str | None) -> list[LogRow]:
    """Return the next intents and denials that the ledger's columns can single out, each with its outcome.

    It goes by key, so that the last page costs what the first does.
    """
    narrowing = [_mentions(ledger, words) for words in _words_needed(wanted, page)]
    found = [row for query in _queries(ledger, wanted) for row in ledger.sql.execute(query.where(*narrowing))]
    found = sorted(found, reverse=wanted.newest_first)[:ROWS_AT_A_TIME]
    outcomes = sa.select(events.c.seq, events.c.ref, events.c.body).where(
        events.c.ref.in_([row.ref for row in found]), _ANY_KIND.in_([Reply.kind()])
    )
    replies = {row.ref: cast(Reply, codec.decode(row.body)) for row in sorted(ledger.sql.execute(outcomes))}
    return [
        _row(seq, cast(Intent | Denial, codec.decode(body)), replies.get(ref)) for seq, ref, body in found
    ]


def _queries(ledger: Snapshot, wanted: LogOptions) -> list[sa.Select[int, str, bytes]]:
    c, backwards = events.c, wanted.newest_first
    query = (
        sa.select(c.seq, c.ref, c.body).order_by(c.seq.desc() if backwards else c.seq).limit(ROWS_AT_A_TIME)
    )
    if wanted.after:
        query = query.where(c.seq < wanted.after if backwards else c.seq > wanted.after)
    if wanted.since:
        query = query.where(c.at >= wanted.since.timestamp())
    if wanted.until:
        query = query.where(c.at < wanted.until.timestamp())
    if wanted.counted:
        ends = sa.select(frontier.c.request).where(frontier.c.state != State.WAITING.value)
        query = query.where(c.ref.in_(ends.where(frontier.c.job == wanted.job) if wanted.job else ends))
    if wanted.host:
        query = query.where(c.host == wanted.host)
    if wanted.job:
        query = query.where(c.job == wanted.job)
        if not wanted.host:  # one query a kind, each in its index's order
            return [query.where(c.kind == kind) for kind in _KINDS]
        query = query.where(c.seq.between(*_stretch(ledger, wanted.job)))  # a host's index spans all jobs
    return [query.where(_ANY_KIND.in_(_KINDS))]


def _words_needed(wanted: LogOptions, page: str | None) -> Iterator[str]:
    """Yield words that a matching request's events must hold, so that the database can skip others."""
    if wanted.outcome not in (None, Outcome.UNKNOWN):
        yield f'"outcome":"{wanted.outcome}"'
    for text in (wanted.text, wanted.reason, page and urls.split(page).target):
        if text and text.casefold() not in _NO_OUTCOME:
            yield max(_PLAIN_RUN.findall(_MAY_DIFFER.sub(" ", text)), key=len, default="")


def _mentions(ledger: Snapshot, words: str) -> sa.ColumnElement[bool]:
    same = events.alias()
    is_sqlite = ledger.sql.dialect.name == "sqlite"
    body = (
        sa.cast(same.c.body, sa.Text) if is_sqlite else sa.func.encode(same.c.body, "escape", type_=sa.Text)
    )
    holds = body.contains if is_sqlite else body.icontains  # SQLite's LIKE ignores case as it is
    return sa.exists().where(same.c.ref == events.c.ref, holds(words, autoescape=True))


def _stretch(ledger: Snapshot, job: str) -> tuple[int, int]:
    """Return the numbers of a job's first and last requests."""
    ends = (
        ledger.sql.scalar(sa.select(end(events.c.seq)).where(events.c.kind == kind, events.c.job == job))
        for kind in _KINDS
        for end in (sa.func.min, sa.func.max)
    )
    found = [seq for seq in ends if seq is not None] or [0]
    return min(found), max(found)


def _shown(row: LogRow, view: View) -> LogRow:
    """Mask a row. A session id stays in `url`, because the log is held against servers' own."""
    url, location = without_secrets(row.url), row.location and shown_url(row.location)
    detail = row.detail and with_shown_urls(row.detail)
    if (url, location, detail) == (row.url, row.location, row.detail) and not (row.signals or row.waived):
        return view.show(row)
    signals, waived = shown_signals(row.signals), shown_signals(row.waived)
    return view.show(replace(row, url=url, location=location, detail=detail, signals=signals, waived=waived))


def shown_signals(signals: tuple[Signal, ...]) -> tuple[Signal, ...]:
    """Mask the URLs in signals, which can name a licence or a policy by one."""
    return tuple(Signal(s.name, with_shown_urls(s.value), with_shown_urls(s.source)) for s in signals)


def _matches(row: LogRow, wanted: LogOptions, port: int | None, page: str | None, view: View) -> bool:
    """Apply the filters that the ledger has no column for."""
    return (
        wanted.identity in (None, row.identity)
        and wanted.outcome in (None, row.named_outcome)
        and wanted.role in (None, row.role)
        and (bool(row.changed) or not wanted.changed)
        and (port is None or port == urls.split(row.url).port)
        and wanted.reason in (None, row.reason)
        and (page is None or _is_page(_shown(row, view).url, page))
        and (not wanted.text or _says(_shown(row, view), wanted.text.strip().casefold()))
    )


def _is_page(url: str, page: str) -> bool:
    """Return whether a URL is that page in any scheme, since one typed without any is taken for http.

    The URL must be the one that is shown, or a filter would confirm a guess at what is masked.
    """
    shown = urls.comparable(shown_url(url))
    return unquote(shown).partition("://")[2] == unquote(page).partition("://")[2]


def _says(row: LogRow, words: str) -> bool:
    return any(
        words in text.casefold() for text in (row.url, unquote(row.url), row.reason, row.detail) if text
    )


def _row(seq: int, first: Intent | Denial, reply: Reply | None) -> LogRow:
    last = reply or (first if isinstance(first, Denial) else None)
    return LogRow(
        seq=seq,
        id=first.id,
        job=first.job,
        at=datetime.fromtimestamp((reply and reply.sent_at) or first.at, UTC),
        url=first.url,
        identity=first.identity,
        role=(reply or first).role,
        method=first.method,
        sent=reply.sent if reply else isinstance(first, Intent),
        outcome=last.outcome if last else Outcome.UNKNOWN,
        reason=last.reason if last else _NO_OUTCOME,
        detail=last.detail if last else None,
        status=reply.status if reply else None,
        sha256=reply.sha256 if reply else None,
        bytes=reply.wire_bytes if reply else 0,
        address=reply.address if reply else None,
        location=reply.location if reply else None,
        price=reply.refusal.price if reply and reply.refusal else None,
        changed=reply.changed if reply else None,
        parent=first.parent,
        verdict=first.verdict,
        signals=last.signals if last else (),
        waived=reply.waived if reply else (),
    )


def _place(typed: str, *, is_page: bool) -> tuple[str, int | None, str | None]:
    """Return the host, and the port and the page if they are named."""
    typed = typed.strip()
    try:
        url = urls.canonical(typed if "://" in typed else f"http://{typed}")
    except InvalidURL:
        raise UsageError(f"{typed!r} is not a host name") from None
    parts = urls.split(url)
    page = urls.comparable(shown_url(url)) if is_page or parts.target != "/" else None
    return parts.host, parts.port if f":{parts.port}" in typed else None, page
