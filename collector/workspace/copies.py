"""Finding the other pages that quote a withdrawn page, and storing the hashes of its passages."""

from __future__ import annotations

import html
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from collector.errors import DamagedEvidence
from collector.ledger.events import Answer, Erased, RecordsWithdrawn, Withdrawn
from collector.ledger.records import LISTING
from collector.page.read import read_page
from collector.policy.declared import Limits
from collector.policy.scope import SiteList
from collector.privacy.passages import TAG, KnownPassages, find_passages, passage_hashes, site_of
from collector.urls.pages import page_name
from collector.values import SERVED, OnProgress, Role, leaves
from collector.workspace import private_lists
from collector.workspace.captures import read_captures
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.sealed import SealedCapture
from collector.workspace.stored_records import every_record_of
from collector.workspace.withdrawals import withdrawn

_MOST_PAGES = 20  # that can hold a passage before it is boilerplate
_OF_ANOTHER_VIEW = 0.8  # the share of a page's passages that its print view or the like holds


class Passages(msgspec.Struct, frozen=True):
    """The hashes, by site, of the passages that one withdrawal keeps out of other pages."""

    entry: str
    hashes: dict[str, list[int]] = {}


@dataclass(frozen=True)
class _Text:
    url: str
    own: list[str]  # the lines of what the page presents
    rest: Sequence[str] = ()
    headline: str = ""
    links: Collection[str] = ()  # among its own lines
    is_listing: bool = False


def withdrawn_passages(workspace: Workspace, ledger: Snapshot) -> dict[str, set[int]]:
    """Return, by site, the hashes of all passages that were withdrawn.

    Where a withdrawal's hashes are not on file, they are taken from what is left of its pages.
    """
    entries = [each.entry for each in ledger.stream(Withdrawn)]
    posts = {each.passages for each in ledger.stream(RecordsWithdrawn) if each.passages}
    kept = _kept_passages(workspace, ledger) if entries or posts else {}
    found = [kept[entry] for entry in (*entries, *posts) if entry in kept]
    if not kept.keys() >= posts:
        path = private_lists.path_of(workspace, private_lists.WITHDRAWN_PASSAGES)
        raise DamagedEvidence(f"{path} lacks the passages of a withdrawn person's posts: restore it")
    if missing := tuple(entry for entry in entries if entry not in kept and "/" in entry):
        if (state := (ledger.bodies(Withdrawn), missing)) not in _FOUND_AGAIN:
            _FOUND_AGAIN[state] = find_copies(workspace, ledger, missing, lambda _: None)[0]
        found += _FOUND_AGAIN[state]
    by_site: dict[str, set[int]] = defaultdict(set)
    for passages in found:
        for site, hashes in passages.hashes.items():
            by_site[site].update(hashes)
    return {site: hashes for site, hashes in by_site.items() if hashes}


_FOUND_AGAIN: dict[object, list[Passages]] = {}  # every read asks, and the search opens a whole site


def _kept_passages(workspace: Workspace, ledger: Snapshot) -> dict[str, Passages]:
    """Return the hashes on file, by entry. Raise `DamagedEvidence` if those of an erased page are lost."""
    lines = private_lists.read_lines(workspace, private_lists.WITHDRAWN_PASSAGES)
    path = private_lists.path_of(workspace, private_lists.WITHDRAWN_PASSAGES)
    try:
        kept = {each.entry: each for each in map(msgspec.json.Decoder(Passages).decode, lines)}
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedEvidence(f"a line of {path} cannot be read: {error}") from None
    lacking = {each.id for each in ledger.stream(Withdrawn) if each.entry not in kept}
    if lacking and any(each.passages_kept and each.id in lacking for each in ledger.stream(Erased)):
        raise DamagedEvidence(
            f"{path} lacks the passages of an erased page, so copies of them cannot be left out: restore it"
        )
    return kept


def keep_passages(workspace: Workspace, found: Iterable[Passages]) -> None:
    private_lists.add_lines(workspace, private_lists.WITHDRAWN_PASSAGES, map(msgspec.json.encode, found))


def copies_of_withdrawn(workspace: Workspace, report: OnProgress) -> list[str]:
    """Return the URLs of the pages that quote any withdrawn page."""
    with workspace.read() as ledger:
        entries = [each.entry for each in ledger.stream(Withdrawn)]
        return find_copies(workspace, ledger, entries, report)[1] if entries else []


def find_copies(
    workspace: Workspace, ledger: Snapshot, entries: Sequence[str], report: OnProgress
) -> tuple[list[Passages], list[str]]:
    """Return each entry's passages, and the other pages that hold any."""
    covered, gone, kept = SiteList(entries), withdrawn(ledger), _kept_passages(workspace, ledger)
    captures = {
        (answer.page_url, answer.id if answer.rendering else answer.sha256): answer
        for answer in ledger.stream(Answer)
        if answer.outcome in SERVED and answer.role in (Role.PAGE, Role.CONTROL, Role.SITEMAP, Role.SURVEY)
    }.values()
    others = [each for each in captures if not (covered.covering(each.url) or gone.covering(each.url))]
    found: dict[str, dict[str, set[int]]] = {entry: defaultdict(set) for entry in entries}
    new = {entry for entry in entries if "/" in entry} - kept.keys()  # a whole site leaves no other page
    own, originals = [each for each in captures if covered.covering(each.url) in new], {}
    for text in _texts(workspace, ledger, own, report):
        if not text.is_listing:  # its passages are other pages'
            originals[text.headline] = set(passage_hashes(text.own, text.headline))
            found[covered.covering(text.url) or ""][site_of(text.url)] |= originals[text.headline]
    wanted: dict[str, set[int]] = defaultdict(set)
    for entry in entries:
        for site, hashes in (kept[entry].hashes if entry in kept else found[entry]).items():
            wanted[site].update(hashes)
    texts = _texts(workspace, ledger, others if any(wanted.values()) else [], report)
    boilerplate, holders = _search(texts, wanted, originals, covered.covering)
    passages = [
        kept.get(entry)
        or Passages(entry, {site: sorted(hashes - boilerplate) for site, hashes in found[entry].items()})
        for entry in entries
    ]
    return passages, sorted(url for url, held in holders.items() if held - boilerplate)


def _search(
    texts: Iterable[_Text],
    wanted: dict[str, set[int]],
    originals: dict[str, set[int]],
    is_withdrawn: Callable[[str], object],
) -> tuple[set[int], dict[str, set[int]]]:
    """Return the passages that are boilerplate, and those that each page holds.

    Boilerplate is in most pages of its own site that have no cause to quote: they list nothing, do not link
    to what is withdrawn, and are no other view of it. `originals` gives the withdrawn pages' passages by
    headline.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    unrelated: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    anywhere = set().union(*wanted.values())
    for text in texts:
        site, url = site_of(text.url), text.url.partition("#")[0]
        known = KnownPassages(anywhere, wanted.get(site, frozenset()))
        own = {passage for _, passage in find_passages(text.own, known, in_list=text.is_listing)}
        holders[url] |= own | {passage for _, passage in find_passages(text.rest, known, in_list=False)}
        original = originals.get(text.headline)
        is_view = original is not None and len(own & original) >= _OF_ANOTHER_VIEW * len(original)
        if not (is_view or text.is_listing or any(map(is_withdrawn, text.links))):
            unrelated[site][page_name(text.url).partition("?")[0]] |= own.intersection(known.headlines)
    boilerplate = {
        passage
        for pages in unrelated.values()
        for passage, count in Counter(passage for held in pages.values() for passage in held).items()
        if count > min(max(1, len(pages) / 2), _MOST_PAGES)
    }
    return boilerplate, holders


def _texts(
    workspace: Workspace, ledger: Snapshot, captures: list[Answer], report: OnProgress
) -> Iterator[_Text]:
    """Yield each capture's text as it was archived, or failing that as it was extracted.

    The archive comes first, because a later schema may take what this one left.
    """
    for capture, text in read_captures(workspace, ledger, captures, _read, "Looking for copies", report):
        yield text or _as_extracted(ledger, capture)


def _as_extracted(ledger: Snapshot, capture: Answer) -> _Text:
    records = every_record_of(ledger, capture.id)
    values = (value for record in records for _, value in leaves(record.data) if isinstance(value, str))
    lines = [line for value in values for line in value.split("\n")]
    return _Text(capture.page_url, lines, is_listing=any(LISTING in each.flags for each in records))


def _read(sealed: SealedCapture, url: str) -> _Text:
    document = sealed.open().document(Limits().response_bytes)
    if "xml" in document.media_type and "html" not in document.media_type:  # a feed, whose HTML is escaped
        text = html.unescape(document.data.decode(errors="replace").replace("<![CDATA[", ""))
        return _Text(url, html.unescape(TAG.sub(" ", text)).split("\n"), is_listing=True)
    page = read_page(document)
    own = [block for block in page.blocks if block.main] or [block for block in page.blocks if block.content]
    numbers = {block.number for block in own}
    summaries = dict.fromkeys(each.text for each in page.metadata if each.key.endswith("description"))
    content = [block for block in page.blocks if block.content]
    return _Text(
        url,
        own=[*(line for block in own for line in block.text.split("\n")), *summaries],
        rest=[block.text for block in page.blocks if block.number not in numbers],
        headline=next((block.text for block in content if block.kind == "heading"), ""),
        links={mark.address for block in content for mark in block.marks if mark.address.startswith("http")},
        is_listing=LISTING in page.flags,
    )
