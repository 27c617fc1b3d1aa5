"""Passages of a withdrawn page in other pages of its site, known by hashes that outlast an erasure.

A passage is a fixed number of bytes of a text's letters and digits. A withdrawn page gives those that start
a sentence or follow on from the last, and another text is searched from every word. Hashes from every word
of the withdrawn page would give its text away, one guessed word after another.
"""

from __future__ import annotations

import hashlib
import html
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from collector.dataset.reading import every_record_of, read_captures
from collector.dataset.rights import top_field
from collector.dataset.rows import LISTING, REDACTED, site_of
from collector.dataset.source import schema_with_hash
from collector.dataset.words import SENTENCE_END, words_of
from collector.errors import DamagedEvidence
from collector.ledger.events import Answer, Withdrawn
from collector.ledger.records import Record
from collector.page.read import read_page
from collector.policy.declared import Limits
from collector.policy.scope import SiteList
from collector.values import SERVED, Json, OnProgress, Role, leaves
from collector.workspace import private_lists
from collector.workspace.captures import page_name
from collector.workspace.core import Workspace
from collector.workspace.hiding import hidden
from collector.workspace.ledger import Snapshot
from collector.workspace.sealed import SealedCapture
from collector.workspace.withdrawals import withdrawn

T = TypeVar("T")

PASSAGE_BYTES = 56  # about twelve words
_SHORTEST_LINE = 12  # bytes of a headline, or of a whole text that is shorter than a passage
_MOST_PAGES = 20  # that can hold a passage before it is furniture
_OF_ANOTHER_VIEW = 0.8  # the share of a page's passages that its print view or the like holds
_NO_WORDS = re.compile(r"\]\([^)\s]{0,2000}+\)|https?://\S+|\\")  # Markdown's addresses and escapes
_TAG = re.compile(r"<[^<>]*>")


class Passages(msgspec.Struct, frozen=True):
    """By site, what one withdrawal keeps out of other pages."""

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


class Redaction:
    """Takes out each line of a value that holds a withdrawn passage."""

    def __init__(self, workspace: Workspace, ledger: Snapshot, *, many_a_page: bool = False) -> None:
        """Where a withdrawal's hashes are not on file, they are taken from what is left of its pages."""
        kept, entries = _kept_passages(workspace), [each.entry for each in ledger.stream(Withdrawn)]
        found = [kept[entry] for entry in entries if entry in kept]
        if missing := [entry for entry in entries if entry not in kept and "/" in entry]:
            found += find_copies(workspace, ledger, missing, lambda _: None)[0]
        self._many_a_page, self.by_site = many_a_page, defaultdict[str, set[int]](set)
        for passages in found:
            for site, hashes in passages.hashes.items():
                self.by_site[site].update(hashes)

    def __call__(self, record: Record, value: Json) -> Json:
        """A headline alone counts only in a list, since another page can have the same one."""
        if not (self.by_site and (hashes := self.by_site.get(site_of(record.url)))):
            return value
        return _without(value, hashes, in_list=self._many_a_page or LISTING in record.flags)


def without_withdrawn_passages(workspace: Workspace, result: T) -> T:
    """Any result that shows records or pages."""
    with workspace.read() as ledger:
        by_site = Redaction(workspace, ledger).by_site

    @cache
    def has_many_a_page(job: str, sha256: str) -> bool:
        with workspace.read() as ledger:
            return schema_with_hash(ledger, job, sha256).many_a_page

    return hidden(result, _Shown(by_site, has_many_a_page)) if by_site else result


@dataclass(frozen=True)
class _Shown:
    """The mask for what a face shows. A text is of the site whose URL the nearest object round it has."""

    by_site: Mapping[str, Set[int]]
    has_many_a_page: Callable[[str, str], bool]
    hashes: Set[int] = frozenset()
    in_list: bool = True

    def text(self, text: str) -> str:
        return (_without(text, self.hashes, in_list=self.in_list) or "") if self.hashes else text

    def entering(self, value: Any) -> tuple[Any, _Shown]:
        if not (isinstance(url := getattr(value, "url", None), str) and "://" in url):
            return value, self
        hashes = self.by_site.get(site_of(url), frozenset())
        if not (hashes and isinstance(value, Record)):
            return value, replace(self, hashes=hashes)
        in_list = LISTING in value.flags or self.has_many_a_page(value.job, value.made_by.schema_sha256)
        data = _without(value.data, hashes, in_list=in_list)
        if cut := {name for name in data if data[name] != value.data[name]}:
            quotes = {
                path: structs.replace(each, quote="") if top_field(path) in cut else each
                for path, each in value.evidence.items()
            }
            value = structs.replace(value, data=data, evidence=quotes, flags=(*value.flags, REDACTED))
        return value, replace(self, hashes=hashes, in_list=in_list)


def _without(value: Json, hashes: Set[int], *, in_list: bool) -> Json:
    def holding(lines: list[str]) -> set[int]:
        return {number for number, _ in _found(lines, hashes, in_list=in_list)}

    if isinstance(value, dict):
        return {name: _without(part, hashes, in_list=in_list) for name, part in value.items()}
    if isinstance(value, list):  # a passage may run on from one item to the next
        held = holding([part if isinstance(part, str) else "" for part in value])
        return [_without(part, hashes, in_list=in_list) for n, part in enumerate(value) if n not in held]
    if not isinstance(value, str) or not (held := holding(lines := value.split("\n"))):
        return value
    kept = "\n".join(line for number, line in enumerate(lines) if number not in held)
    return re.sub(r"\n{3,}", "\n\n", kept).strip("\n") or None


def _kept_passages(workspace: Workspace) -> dict[str, Passages]:
    lines = private_lists.read_lines(workspace, private_lists.WITHDRAWN_PASSAGES)
    try:
        return {each.entry: each for each in map(msgspec.json.Decoder(Passages).decode, lines)}
    except (msgspec.DecodeError, UnicodeError) as error:
        path = private_lists.path_of(workspace, private_lists.WITHDRAWN_PASSAGES)
        raise DamagedEvidence(f"a line of {path} cannot be read: {error}") from None


def keep_passages(workspace: Workspace, found: Iterable[Passages]) -> None:
    private_lists.add_lines(workspace, private_lists.WITHDRAWN_PASSAGES, map(msgspec.json.encode, found))


def copies_of_withdrawn(workspace: Workspace, report: OnProgress) -> list[str]:
    with workspace.read() as ledger:
        entries = [each.entry for each in ledger.stream(Withdrawn)]
        return find_copies(workspace, ledger, entries, report)[1] if entries else []


def find_copies(
    workspace: Workspace, ledger: Snapshot, entries: Sequence[str], report: OnProgress
) -> tuple[list[Passages], list[str]]:
    """Each entry's passages, and the other pages that hold any."""
    covered, gone, kept = SiteList(entries), withdrawn(ledger), _kept_passages(workspace)
    captures = {
        (answer.page_url, answer.id if answer.rendering else answer.sha256): answer
        for answer in ledger.stream(Answer)
        if answer.outcome in SERVED and answer.role in (Role.PAGE, Role.SITEMAP, Role.SURVEY)
    }.values()
    others = [each for each in captures if not (covered.covering(each.url) or gone.covering(each.url))]
    found: dict[str, dict[str, set[int]]] = {entry: defaultdict(set) for entry in entries}
    new = {entry for entry in entries if "/" in entry} - kept.keys()  # a whole site leaves no other page
    own, originals = [each for each in captures if covered.covering(each.url) in new], {}
    for text in _texts(workspace, ledger, own, report):
        if not text.is_listing:  # its passages are other pages'
            originals[text.headline] = set(_passages(text))
            found[covered.covering(text.url) or ""][site_of(text.url)] |= originals[text.headline]
    wanted: dict[str, set[int]] = defaultdict(set)
    for entry in entries:
        for site, hashes in (kept[entry].hashes if entry in kept else found[entry]).items():
            wanted[site].update(hashes)
    texts = _texts(workspace, ledger, [each for each in others if site_of(each.url) in wanted], report)
    furniture, holders = _search(texts, wanted, originals, covered.covering)
    passages = [
        kept.get(entry)
        or Passages(entry, {site: sorted(hashes - furniture) for site, hashes in found[entry].items()})
        for entry in entries
    ]
    return passages, sorted(url for url, held in holders.items() if held - furniture)


def _search(
    texts: Iterable[_Text],
    wanted: dict[str, set[int]],
    originals: dict[str, set[int]],
    is_withdrawn: Callable[[str], object],
) -> tuple[set[int], dict[str, set[int]]]:
    """The passages that are furniture, and those that each page holds.

    Furniture is in most pages that have no cause to quote: they list nothing, do not link to what is
    withdrawn, and are no other view of it. `originals` gives the withdrawn pages' passages by headline.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    unrelated: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for text in texts:
        site, url = site_of(text.url), text.url.partition("#")[0]
        own = {passage for _, passage in _found(text.own, wanted[site], in_list=text.is_listing)}
        holders[url] |= own | {passage for _, passage in _found(text.rest, wanted[site], in_list=False)}
        original = originals.get(text.headline)
        is_view = original is not None and len(own & original) >= _OF_ANOTHER_VIEW * len(original)
        if not (is_view or text.is_listing or any(map(is_withdrawn, text.links))):
            unrelated[site][page_name(text.url).partition("?")[0]] |= own
    furniture = {
        passage
        for pages in unrelated.values()
        for passage, count in Counter(passage for held in pages.values() for passage in held).items()
        if count > min(max(1, len(pages) / 2), _MOST_PAGES)
    }
    return furniture, holders


def _texts(
    workspace: Workspace, ledger: Snapshot, captures: list[Answer], report: OnProgress
) -> Iterator[_Text]:
    """As archived, because a later schema may take what this one left. Failing that, as extracted."""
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
        return _Text(url, html.unescape(_TAG.sub(" ", text)).split("\n"), is_listing=True)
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


def _passages(text: _Text) -> Iterator[int]:
    sentences = [_words(each) for line in text.own for each in SENTENCE_END.split(_bare(line))]
    letters, at = b"".join(map(b"".join, sentences)), 0
    for sentence in sentences:
        due = at
        for word in sentence:
            if due <= at <= len(letters) - PASSAGE_BYTES:
                due = at + PASSAGE_BYTES
                yield _hash(letters[at:due])
            at += len(word)
    for short in (b"".join(_words(text.headline)), letters if len(letters) < PASSAGE_BYTES else b""):
        if len(short) >= _SHORTEST_LINE:
            yield _hash(short)


def _found(lines: Sequence[str], hashes: Set[int], *, in_list: bool) -> Iterator[tuple[int, int]]:
    """The number of each line that a known passage touches, with its hash."""
    words = [_words(_bare(line)) for line in lines]
    joined = list(map(b"".join, words))
    letters, ends = b"".join(joined), list(accumulate(map(len, joined)))
    for at in accumulate((len(word) for line in words for word in line), initial=0):
        if (
            at + PASSAGE_BYTES <= len(letters)
            and (passage := _hash(letters[at : at + PASSAGE_BYTES])) in hashes
        ):
            touched = range(bisect_right(ends, at), bisect_left(ends, at + PASSAGE_BYTES) + 1)
            yield from ((number, passage) for number in touched)
    for number, line in enumerate(joined if in_list else ()):
        if (passage := _hash(line)) in hashes:
            yield number, passage


def _bare(line: str) -> str:
    return _NO_WORDS.sub("", line)


def _words(text: str) -> list[bytes]:
    return [word.encode() for word in words_of(text.replace("_", ""))]


def _hash(passage: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(passage, digest_size=8).digest(), signed=True)
