"""Taking a site or a page out of later jobs and exports, and finding where it has already gone."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from collector import urls
from collector.dataset.files import taking_turn
from collector.errors import InvalidURL, OptionError, UsageError
from collector.ledger.events import Answer, Exported, ExportHolds, PageExtracted, PolicySet, Withdrawn, new_id
from collector.policy.entries import ScopeEntry
from collector.policy.scope import EXACT, SiteList
from collector.privacy.urls import shown_url
from collector.values import SERVED, OnProgress, Role
from collector.workspace import erasure
from collector.workspace.copies import Passages, find_copies, keep_passages
from collector.workspace.core import Workspace
from collector.workspace.erasure_targets import ErasureTargets, erasure_targets, sharing_a_body
from collector.workspace.jobs import stored_policy
from collector.workspace.ledger import Snapshot
from collector.workspace.people import withdrawn_people

Moves = Sequence[tuple[str, str]]  # from one URL to another

_TYPED = re.compile(r"(?:https?://)?([^/?#]*)([^#]*)(?:#([/!].)?.*)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class EarlierExport:
    id: str
    folder: str
    at: datetime
    pages: int
    downloaded_by: str | None = None  # the name of a token, if it is a file of records from the service


@dataclass(frozen=True)
class HeldContent:
    captures: int
    records: int
    model_calls: int
    open_model_calls: int  # in a batch that is still out: erase again once `resume` has collected it

    @classmethod
    def of(cls, held: ErasureTargets) -> HeldContent:
        return cls(len(held.bodies), len(held.records), len(held.calls), held.open_calls)


@dataclass(frozen=True)
class Withdrawal:
    entries: tuple[str, ...]  # what was named, then its other addresses
    pages: int  # distinct URLs that were collected under them
    nearby: tuple[str, ...]  # collected, not covered, and easily taken for covered
    exports: tuple[EarlierExport, ...]
    held: HeldContent  # what there was to erase
    copies: tuple[str, ...] = ()  # the site's other pages that hold its passages
    copies_taken: bool = False  # they are withdrawn too
    erased: bool = False


def withdraw(
    workspace: Workspace,
    target: str,
    reason: str | None,
    *,
    erase: bool = False,
    with_copies: bool = False,
    report: OnProgress = lambda _: None,
) -> Withdrawal:
    """Withdraw a host, a page's URL, or a prefix that ends in `*`. To repeat a withdrawal logs nothing."""
    with workspace.read() as ledger:
        why = withdrawn_people(workspace, ledger).text(checked_reason(reason))
    logged: dict[str, Withdrawn] = {}

    def log(entries: Sequence[str], passages: Iterable[Passages] = ()) -> None:
        with workspace.write() as transaction:
            keep_passages(workspace, passages)
            logged.update((event.entry, event) for event in transaction.stream(Withdrawn))
            for entry in entries:
                if entry not in logged:
                    logged[entry] = Withdrawn(id=new_id(), entry=entry, reason=why)
                    transaction.log(logged[entry])

    log(own := _entries(workspace, target, erase=erase))  # it holds at once: the search can take long
    with workspace.read() as ledger:
        passages, copies = find_copies(workspace, ledger, own, report)
        taken = dict.fromkeys(map(page_entry, copies)) if with_copies else {}
        entries = _with_shared_bodies(ledger, (*own, *taken)) if erase else (*own, *taken)
    # What else a copy says belongs to other pages, which are to keep it.
    log(entries, [*passages, *map(Passages, entries[len(own) :])])
    with taking_turn(workspace) if erase else nullcontext():  # only then is it known which exports hold it
        found = _extent(workspace, entries, copies)
        if erase:
            erasure.erase(workspace, {entry: logged[entry].id for entry in entries}, report)
    return _shown(replace(found, copies_taken=with_copies, erased=erase))


def preview(
    workspace: Workspace, target: str, *, erase: bool = False, report: OnProgress = lambda _: None
) -> Withdrawal:
    """Return what a withdrawal would cover. Nothing is changed."""
    entries = _entries(workspace, target, erase=erase)
    with workspace.read() as ledger:
        _, copies = find_copies(workspace, ledger, entries, report)
    return _shown(_extent(workspace, entries, copies))


def checked_reason(reason: str | None) -> str:
    if not (reason and reason.strip()) or re.search("[\ud800-\udfff]", reason):
        raise OptionError("give the reason for the withdrawal in words, with `reason`")
    return reason.strip()


def _shown(found: Withdrawal) -> Withdrawal:
    def shown(entry: str) -> str:
        return shown_url(entry[:-1]) + EXACT if entry.endswith(EXACT) else shown_url(entry)

    entries, alike = dict.fromkeys(map(shown, found.entries)), dict.fromkeys(map(shown_url, found.nearby))
    return replace(
        found, entries=tuple(entries), nearby=tuple(alike), copies=tuple(map(shown_url, found.copies))
    )


def _entries(workspace: Workspace, target: str, *, erase: bool) -> tuple[str, ...]:
    with workspace.read() as ledger:
        collected = _Collected(ledger)
        entries = _with_other_names(entry_for(target), collected.served, collected.moves)
        entries += tuple(dict.fromkeys(map(page_entry, collected.pictures_of(SiteList(entries)))))
        return _with_shared_bodies(ledger, entries) if erase else entries


class _Collected:
    """What a withdrawal must know of all the pages, from one pass over the answers."""

    def __init__(self, ledger: Snapshot) -> None:
        self._ledger = ledger
        # By URL, the parameters that the policies of its jobs ignore.
        self.served: dict[str, frozenset[str]] = defaultdict(frozenset)
        self.moves: list[tuple[str, str]] = []  # redirects, and those that a script made in a browser
        self._pages: dict[str, tuple[str, str | None]] = {}  # by request: the URL, and a picture's parent
        ignored: dict[str, frozenset[str]] = defaultdict(frozenset)
        for event in ledger.stream(PolicySet):
            ignored[event.job] |= stored_policy(event).ignored_parameters
        for page in (answer for answer in ledger.stream(Answer) if answer.role is Role.PAGE):
            self._pages[page.id] = page.url, page.parent if page.picture else None
            if page.outcome in SERVED:
                self.served[page.url] |= ignored[page.job]
            to = page.location or (page.rendering and page.rendering.moved_to)
            if to and to.startswith(("http://", "https://")):
                self.moves.append((page.url, to))

    def pictures_of(self, pages: SiteList) -> Iterator[str]:
        """Yield the URL of each picture of these pages, which would otherwise come back by its own address.

        A crawl's pictures name their page even before they have records. An archive's do so only then.
        """
        sources = set()
        for request, (url, parent) in self._pages.items():
            if pages.covering(url):
                sources.add(request)
            elif parent in sources:
                sources.add(request)  # it may redirect
                yield url
        for each in self._ledger.stream(PageExtracted):
            if not sources.isdisjoint(each.resources) and not pages.covering(each.url):
                yield each.url


def _with_shared_bodies(ledger: Snapshot, entries: tuple[str, ...]) -> tuple[str, ...]:
    while others := sharing_a_body(ledger, SiteList(entries)):
        entries += tuple(dict.fromkeys(map(page_entry, others)))  # one stored body serves both
    return entries


def _extent(workspace: Workspace, entries: tuple[str, ...], copies: list[str]) -> Withdrawal:
    with workspace.read() as ledger:
        collected, covered = _Collected(ledger), SiteList(entries)
        held = erasure_targets(ledger, covered)
        taken = {page_entry(url) for url in copies}
        quoting = erasure_targets(ledger, SiteList(taken)).requests if taken else {}
        return Withdrawal(
            entries=tuple(entry for entry in entries if entry not in taken),
            pages=sum(1 for url in collected.served if covered.covering(url)),
            nearby=_nearby(entries, collected.served, collected.moves),
            exports=exports_holding(ledger, {*held.requests, *quoting}),
            held=HeldContent.of(held),
            copies=tuple(copies),
        )


def exports_holding(ledger: Snapshot, requests: Collection[str]) -> tuple[EarlierExport, ...]:
    pages: Counter[str] = Counter()
    for part in ledger.stream(ExportHolds):
        pages[part.id] += sum(request in requests for request in part.requests)
    return tuple(
        EarlierExport(each.id, each.folder, datetime.fromtimestamp(each.at, UTC), pages[each.id], each.by)
        for each in ledger.stream(Exported)
        if pages[each.id]
    )


def entry_for(target: str) -> str:
    typed = _TYPED.fullmatch(target.strip())
    assert typed is not None
    authority, path, route = typed.groups()
    try:
        site: str = TypeAdapter(ScopeEntry).validate_python(authority)
        page = urls.comparable(urls.split(urls.canonical(f"http://host{path.rstrip('*$')}")).target)
    except (ValidationError, InvalidURL):
        site = ""
    if not site or authority.endswith((":", "*")):
        raise UsageError(f"{target!r} is not a host or a URL: write example.org, or example.org/page")
    if route:
        raise UsageError(
            f"the routes of a single-page app share one URL, so withdraw them together: {site}{page}{EXACT}"
        )
    if path in ("", "/", "/*"):
        return site
    return site + page + ("" if path.endswith("*") else EXACT)


def page_entry(url: str) -> str:
    return _authority(url) + urls.comparable(urls.split(url).target) + EXACT


def _with_other_names(entry: str, served: Mapping[str, frozenset[str]], moves: Moves) -> tuple[str, ...]:
    """Return an entry with the other addresses of what it names.

    A page is captured under the URL at which its redirects end, which is often not the one people know.
    A whole site's redirects can be links to other sites, so there only those that keep the path count.
    """
    entries = [entry, *_other_spelling(entry, served)]
    named = SiteList(entries)
    for url in sorted(served):  # the policy of its job may ignore a parameter that makes it look another page
        if named.covering(url, served[url]) and not named.covering(url):
            entries.append(page_entry(url))
    if not entry.endswith(EXACT):
        moves = [(url, to) for url, to in moves if _path(url) == _path(to)]
    while onward := _leaving(SiteList(entries), moves):
        entries += dict.fromkeys(map(page_entry, onward))
    return tuple(entries)


def _nearby(entries: Sequence[str], served: Collection[str], moves: Moves) -> tuple[str, ...]:
    """Return the collected pages that are not covered, but are easily taken for covered."""
    covered = SiteList(entries)
    wider = [entry.removeprefix("www.").removesuffix(EXACT).rstrip("/") for entry in entries]
    if "/" not in entries[0]:  # the site may have moved to where its pages lead
        wider += (_authority(to) for url, to in moves if covered.covering(url))
    alike = SiteList(dict.fromkeys(wider))
    return tuple(sorted(url for url in served if alike.covering(url) and not covered.covering(url)))


def _other_spelling(entry: str, served: Collection[str]) -> list[str]:
    """Return the page with or without its last slash, or the site without `www.`, if that was collected."""
    if entry.endswith(EXACT):
        path, mark, query = entry.removesuffix(EXACT).partition("?")
        other = (path[:-1] if path.endswith("/") else f"{path}/") + mark + query + EXACT
        candidates = served if not path.endswith("/") or "/" in path[:-1] else ()
    else:
        other = entry.removeprefix("www.")
        candidates = [url for url in served if urls.split(url).host == re.split("[:/]", other)[0]]
    return [other] if other != entry and any(map(SiteList([other]).covering, candidates)) else []


def _leaving(covered: SiteList, moves: Moves) -> list[str]:
    return [to for url, to in moves if covered.covering(url) and not covered.covering(to)]


def _authority(url: str) -> str:
    parts = urls.split(url)
    return parts.host + (f":{parts.port}" if parts.origin.endswith(f":{parts.port}") else "")


def _path(url: str) -> str:
    return urls.comparable(urls.split(url).target).partition("?")[0].rstrip("/")
