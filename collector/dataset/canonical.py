"""Addresses that name one canonical page. Some sites point all at their home, so values must agree too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from collector import urls
from collector.dataset.candidates import Candidate, Candidates, sharing
from collector.dataset.source import JobSelection
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer
from collector.page.parse import Parsed
from collector.page.words import runs_of, words_of
from collector.urls.pages import page_name
from collector.values import Json
from collector.workspace import spans
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.records import SAME_TEXT
from collector.workspace.view import Audience, View

_HEAD_BYTES = 200_000
_RUN_WORDS = 5
_LONG_TEXT = 50  # words. A shorter value is a fact, in which any difference counts.
_CONTAINED = 0.95
_IN_HEADER = re.compile(r"""<([^<>]*)>[^<>]*;\s*rel=["']?canonical\b""", re.IGNORECASE)


def aliases(
    workspace: Workspace, ledger: Snapshot, source: JobSelection, rows: Candidates
) -> Iterator[tuple[int, int]]:
    """Yield the number of each row that is another address of a page, with that of the page's own row.

    The archive is opened only for rows that are like another page's.
    """
    if source.schema.many_a_page:
        return
    view = View(workspace, ledger, Audience.PIPELINE)
    is_mixed = bytearray(len(rows))  # by family
    for row in rows:
        is_mixed[row.family] |= row.family != row.number and rows[row.family].page != row.page

    def stands_for(row: Candidate) -> list[str]:
        is_suspect = is_mixed[row.family] or SAME_TEXT in row.flags
        named = _canonical(workspace, ledger, row.request) if is_suspect else None
        return [f"{named or row.page}\n{row.identity}"]

    for key, numbers in sharing((row for row in rows if row.superseded is None), stands_for):
        page = key.partition("\n")[0]
        original = next((number for number in numbers if rows[number].page == page), numbers[0])
        values = view.record(rows[original].id).data
        for number in numbers:
            if number != original and _adds_nothing(view.record(rows[number].id).data, values):
                yield number, original


def _canonical(workspace: Workspace, ledger: Snapshot, request: str) -> str | None:
    answer = ledger.find(Answer, request)
    if answer is None or not (answer.stored and spans.find(ledger, answer.stored[0].id)):
        return None
    try:
        capture = seal(workspace, ledger, answer).open()
        root = Parsed(capture.document(_HEAD_BYTES, prefix=True)).markup
    except (UnreadablePage, DamagedEvidence):
        return None
    links = () if root is None else root.iterfind(".//link[@href]")
    named = [link.get("href", "") for link in links if "canonical" in link.get("rel", "").lower().split()]
    named += _IN_HEADER.findall(", ".join(capture.head.all("link")))
    url = urls.resolve(answer.url, named[0].strip()) if named else None
    return url and page_name(url)


def _adds_nothing(alias: Json, original: Json) -> bool:
    """Return whether the original has all that the alias says, apart from addresses."""
    if alias is None or alias == original:
        return True
    if isinstance(alias, dict) and isinstance(original, dict):
        return all(_adds_nothing(part, original.get(name)) for name, part in alias.items())
    if isinstance(alias, list) and isinstance(original, list):
        return len(alias) <= len(original) and all(map(_adds_nothing, alias, original))
    if not (isinstance(alias, str) and isinstance(original, str)):
        return False
    ours, theirs = (words_of(re.sub(r"https?://[^\s)]+", "", text)) for text in (alias, original))
    if len(ours) < _LONG_TEXT:
        return ours == theirs
    runs = set(runs_of(ours, _RUN_WORDS))
    return len(runs.intersection(runs_of(theirs, _RUN_WORDS))) >= _CONTAINED * len(runs)
