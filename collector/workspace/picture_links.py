"""The links by which a job asked for pictures: what their lists said, and what became of them."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from collector import urls
from collector.ledger.events import Answer
from collector.policy import reasons
from collector.urls.pages import page_name
from collector.values import SERVED, Json, Outcome, Schema
from collector.workspace.frontier import State, Target, row_key
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.sql import plain, tables

FATES = ("collected", "dead", "changed", "refused", "opted out", "unusable", "left out", "unfinished")
FINDINGS = ("dead", "changed", "unusable")  # failures that tell of the link, and leave the job done

_DEAD = frozenset(
    {
        *("dns", "dns-unavailable", "connect", "reset", "timeout", "tls", "cut-short", "host-failing"),
        *("robots-unreachable", "rules-unreachable", "malformed-http", "bad-coding", "unknown-coding"),
        *("redirect-loop", "too-many-redirects", "bad-redirect", "http-503", "placeholder"),
    }
)
_UNUSABLE = frozenset({*reasons.BAD_PICTURES, "too-large", "web-page"})
_OPTED_OUT = frozenset({"robots", "signal", "host-opts-out", "not-kept"})
_LINKS_TO_A_PLACEHOLDER = 3  # two may well be an old and a new address of one picture
_TARGET = msgspec.json.Decoder(Target)
_c, _pages = tables.frontier.c, tables.extracted_pages.c


@dataclass(frozen=True, slots=True)
class LinkEnding:
    """How one link to a picture ended, after any redirects."""

    url: str  # as it was listed or shown
    outcome: str  # of the request, or `deferred`
    reason: str | None
    fate: str  # one of `FATES`
    is_first: bool  # of the links that ended in the same request


@dataclass(frozen=True)
class LinkRot:
    """What became of the links to pictures, by fate."""

    total: dict[str, int]
    hosts: dict[str, dict[str, int]]  # those that lost the most come first


def wants_pictures(job: Job) -> bool:
    """Return whether a job's records are to be pictures."""
    return is_for_pictures(job.extraction or {})


def is_for_pictures(settings: dict[str, Json]) -> bool:
    """Return whether stored extraction settings have a schema of pictures."""
    return "schema" in settings and msgspec.convert(settings["schema"], Schema).of_pictures


def listed_cells(ledger: Snapshot, job: Job, capture: Answer) -> dict[str, Json]:
    """Return the caption and the other cells that a job's list gave for a capture."""
    for url in dict.fromkeys(filter(None, (capture.asked, capture.url))):
        key = row_key(capture.identity, page_name(url, job.policy.ignored_parameters))
        query = "SELECT target FROM frontier WHERE job = ? AND key = ?"
        for (stored,) in plain.select(ledger.sql, query, job.id, key):
            if cells := _TARGET.decode(stored).cells:
                return dict(json.loads(cells))
    return {}


def with_listed_columns(ledger: Snapshot, job: str, schema: Schema) -> Schema:
    """Return a schema with a field for each column of a job's lists that it lacks."""
    from collector.config.schema_file import schema_of  # slow to import

    fields = schema.definition["properties"]
    added = {
        name: {"type": [kind, "null"], "description": "As the list gives it."}
        for name, kind in _listed_columns(ledger, job).items()
        if name not in fields
    }
    return schema_of(schema.name, schema.definition | {"properties": fields | added}) if added else schema


def _listed_columns(ledger: Snapshot, job: str) -> dict[str, str]:
    """Return the JSON type of each further column of a job's lists. One with mixed values is text."""
    seen: dict[str, set[type]] = defaultdict(set)
    for (stored,) in ledger.sql.execute(
        sa.select(_c.target).where(_c.job == job).execution_options(yield_per=1000)
    ):
        for name, value in json.loads(_TARGET.decode(stored).cells or "{}").items():
            seen[name].update(() if value is None else [type(value)])
    seen.pop("caption", None)
    kinds = {(bool,): "boolean", (int,): "integer", (float,): "number", (float, int): "number"}
    return {name: kinds.get(tuple(sorted(types, key=str)), "string") for name, types in sorted(seen.items())}


def erase_cells(ledger: Snapshot, is_withdrawn: Callable[[str], object], requests: Container[str]) -> None:
    """Remove the captions and other cells that lists gave for these pictures, under any address."""
    rows = sa.select(_c.id, _c.request, _c.target).execution_options(yield_per=1000)

    def listed() -> Iterator[tuple[int, str | None, Target]]:
        found = (row for row in ledger.sql.execute(rows) if b'"cells"' in row.target)
        return ((number, request, _TARGET.decode(stored)) for number, request, stored in found)

    gone = {
        url
        for _, request, target in listed()
        if request in requests or is_withdrawn(target.url)
        for url in (target.url, *target.chain)
    }
    for number, _, target in [row for row in listed() if row[2].url in gone] if gone else ():
        bare = msgspec.json.encode(msgspec.structs.replace(target, cells=None))
        ledger.sql.execute(tables.frontier.update().where(_c.id == number).values(target=bare))


def link_endings(ledger: Snapshot, job: str, extraction: str | None) -> Iterator[LinkEnding]:
    """Yield how each of a job's links to a picture ended."""
    for end, links in _links_by_end(ledger, job, extraction):
        outcome = "deferred" if end.outcome is None or end.state == State.WAITING else end.outcome
        fate = _fate(end.read, end.why) if end.read else _fate(outcome, end.reason)
        for number, link in enumerate(links):
            if link.picture or end.read == "extracted":
                yield LinkEnding((*link.chain, link.url)[0], outcome, end.reason, fate, number == 0)


def placeholders(ledger: Snapshot, job: str) -> set[str]:
    """Return the requests for pictures that nothing named, but to which several unrelated links redirect.

    Hosts answer in that way for pictures that are gone, with one that says so.
    """
    found = set()
    for end, links in _links_by_end(ledger, job, None):
        if len(links) >= _LINKS_TO_A_PLACEHOLDER and (target := _TARGET.decode(end.target)).chain:
            stem = _file_name(target.url).partition(".")[0]
            unrelated = {name for link in links if stem not in (name := _file_name(link.url))}
            if len(unrelated) >= _LINKS_TO_A_PLACEHOLDER:
                found.add(end.request)
    return found


def _file_name(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]


def _links_by_end(
    ledger: Snapshot, job: str, extraction: str | None
) -> Iterator[tuple[sa.Row[Any], list[Target]]]:
    """Yield each row of the frontier that leads no further, with the links that end there, its own first."""
    redirects = (_c.job == job) & _c.leads_to.is_not(None)
    walk = sa.select(_c.id, _c.leads_to).where(redirects).cte("walk", recursive=True)
    walk = walk.union(sa.select(walk.c.id, _c.leads_to).where(redirects, _c.key == walk.c.leads_to))
    start = tables.frontier.alias()
    is_read = (_pages.request == _c.request) & (_pages.extraction == (extraction or ""))
    query = (
        sa.select(_c.id, _c.target, _c.state, _c.outcome, _c.reason, _c.request)
        .add_columns(_pages.outcome.label("read"), _pages.reason.label("why"), start.c.target.label("start"))
        .outerjoin_from(tables.frontier, tables.extracted_pages, is_read)
        .outerjoin(walk, walk.c.leads_to == _c.key)
        .outerjoin(start, start.c.id == walk.c.id)
        .where(_c.job == job, _c.leads_to.is_(None))
        .order_by(_c.id)
    )
    for _, group in groupby(ledger.sql.execute(query.execution_options(yield_per=1000)), attrgetter("id")):
        rows = list(group)
        own, *others = map(_TARGET.decode, (rows[0].target, *(row.start for row in rows if row.start)))
        yield rows[0], [target for target in (own, *others) if not target.chain] or [own]


def link_rot(endings: Iterator[LinkEnding], is_withdrawn: Callable[[str], object]) -> LinkRot:
    """Count links by host and fate. Withdrawn ones are left out, and their hosts are not named."""
    total, hosts = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for link in endings:
        total[link.fate] += 1
        if not is_withdrawn(link.url):
            hosts[urls.split(link.url).host][link.fate] += 1
    worst = sorted(hosts.items(), key=lambda each: (each[1]["collected"] - each[1].total(), each[0]))
    return LinkRot(_in_order(total), {host: _in_order(counts) for host, counts in worst})


def _in_order(counts: Counter[str]) -> dict[str, int]:
    return {fate: counts[fate] for fate in FATES if counts[fate]}


def _fate(outcome: str, reason: str | None) -> str:
    """Return what a request's or an extraction's outcome means for the link."""
    if outcome in ("extracted", Outcome.SPARED, *SERVED):
        return "collected"
    if outcome == "restricted" or reason in _OPTED_OUT:
        return "opted out"
    if reason == "changed":
        return "changed"
    if reason in _UNUSABLE:
        return "unusable"
    is_status = outcome == Outcome.FAILED and (reason or "").startswith("http-") and reason != "http-407"
    if is_status or reason in _DEAD:
        return "dead"
    known = reasons.of(outcome, reason)
    if known.by is reasons.By.SITE:
        return "refused"
    return "unfinished" if known.incomplete else "left out"
