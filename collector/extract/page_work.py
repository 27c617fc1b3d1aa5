"""The steps of extraction that read a capture's bytes. They run in worker processes, which can be ended."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from collector.errors import UnreadablePage
from collector.extract.assemble import Gaps, assemble
from collector.extract.claims import Finding, Found, Node, Row
from collector.extract.embedded import extract_embedded, fillable
from collector.extract.fields import Field, Rule
from collector.extract.masking import masked_content, masked_page
from collector.ledger.records import Content
from collector.page.blocks import Page
from collector.page.kept import dump_reading, restore_reading
from collector.page.parse import Parsed
from collector.page.read import CONVERTER
from collector.policy.signals import response_signals
from collector.policy.use import DeclaredUse, judge_use
from collector.privacy.masking import KEY_FLAG, find_details
from collector.privacy.people.posters import people_in
from collector.privacy.values import Masker
from collector.values import Head, Markup, People, Schema, Tokens
from collector.workspace.sealed import SealedCapture

Result = TypeVar("Result")

_LONGEST_SHOWN = 300  # characters of a selected value, by which a model tells its record


@dataclass(frozen=True, slots=True)
class Extracted:
    """One page's records, masked and ready to keep."""

    contents: list[Content]
    text_key: int | None = None
    conversion: bytes | None = None  # the blocks and metadata, if they are to be archived
    json_in: frozenset[str | None] = frozenset()  # where JSON values came from, before masking
    shows_key: bool = False


class Examined(NamedTuple, Generic[Result]):
    """What some work made of a page, with the page's people."""

    result: Result
    people: People
    reading: bytes | None  # for the archive, if the page was read afresh


@dataclass(frozen=True, slots=True)
class Terms:
    """The terms on which a worker reads one identity's captures."""

    use: DeclaredUse
    tokens: Tokens
    limit: int  # of a decoded body, in bytes
    personal: bool  # personal details are masked
    to_model: bool
    reads_json: bool


def look_over(sealed: SealedCapture, limit: int) -> tuple[Head, Markup]:
    """Return a capture's head and markup, which tell what the site allows, without extracting anything."""
    capture = sealed.open()
    return capture.head, capture.markup(limit)


def examine(
    sealed: SealedCapture,
    terms: Terms,
    work: Callable[[Parsed], Result],
    fetched: Sequence[SealedCapture],
    captured: float,
    kept: bytes | None,
) -> tuple[Head, Markup, Examined[Result] | UnreadablePage | None]:
    """Read what a page says of its use and, unless that forbids it, run `work` on the same tree.

    `kept` is the page's reading from the archive. What the page says of its use is never taken from that.
    """
    capture, limit = sealed.open(), terms.limit
    parsed = Parsed(capture.document(limit), (each.open().as_served(limit) for each in fetched))
    parsed.captured = datetime.fromtimestamp(captured, UTC)
    markup = capture.markup(limit, parsed)
    permission = judge_use(terms.use, response_signals(capture.url, capture.head, markup, terms.tokens))
    if permission.restrictions or (terms.to_model and permission.against_model):
        return capture.head, markup, None
    try:
        is_restored = kept is not None and restore_reading(parsed, kept)
        result = work(parsed)  # first, so that its layout serves the search for people too
        if terms.reads_json:
            people = people_in(parsed, (each.open().as_served(limit) for each in fetched), with_data=True)
        else:
            people = parsed.people = parsed.people or people_in(parsed)
        is_kept = not (is_restored or terms.personal or _links_to_key(parsed))
        return capture.head, markup, Examined(result, people, dump_reading(parsed) if is_kept else None)
    except UnreadablePage as problem:  # a rule that the caller has yet to look up may still forbid the page
        return capture.head, markup, problem


def _links_to_key(parsed: Parsed) -> bool:
    """Return whether a post's links hold a key. They are in a reading, but not in the page that is masked."""
    links = (link for post in parsed.conversation.posts for link in (post.link, post.profile))
    return bool(find_details("\n".join(links), personal=False))


def read_for_model(schema: Schema, personal: bool, parsed: Parsed) -> tuple[Page, list[Row], Masker]:
    """Return the page as a model may see it, what the selectors found, and the masker for its records."""
    masker = Masker(personal=personal)
    page, rows = extract_embedded(parsed, schema, selectors_only=True, masker=masker)
    page = masked_page(page, masker)

    def for_model(finding: Finding) -> Any:
        if isinstance(finding, list):
            return list(map(for_model, finding))
        if not isinstance(finding, Found):
            return {name: for_model(part) for name, part in finding.items()}
        value, _ = masker.pair(finding.value, finding.quote, "")
        is_shown = finding.method == "copied" or (
            value == finding.value and len(str(value)) <= _LONGEST_SHOWN
        )
        return finding if is_shown else replace(finding, for_model=str(value or "")[:_LONGEST_SHOWN])

    return page, list(map(for_model, rows)), masker


def extract_without_model(schema: Schema, personal: bool, parsed: Parsed) -> Extracted:
    """Extract a page with the embedded extractor."""
    root, masker = Field.root(schema), Masker(personal=personal)
    page, rows = extract_embedded(parsed, schema, selectors_only=False, masker=masker)
    gaps = Gaps(need_model=frozenset(root.children) - fillable(schema))
    masked, contents = assembled(page, schema, list(map(Node.of_row, rows)), gaps, masker)
    return extracted(masked, contents, masker)


def assembled(
    page: Page, schema: Schema, rows: list[Node], gaps: Gaps, masker: Masker
) -> tuple[Page, list[Content]]:
    """Return a page masked, and the records for the claims that were made before it was."""
    masked = masked_page(page, masker)
    flagged = replace(page, flags=masked.flags)
    return masked, assemble(flagged, Field.root(schema), Rule.of(schema), rows, gaps, masked=masked)


def extracted(page: Page, contents: list[Content], masker: Masker, *, by_model: bool = False) -> Extracted:
    """Mask a page's records, and add its blocks if they are to be archived.

    The blocks are archived wherever a converter's error could pass for the extractor's.
    """
    json_in = frozenset(each.json_in for content in contents for each in content.evidence.values())
    contents = [masked_content(content, masker) for content in contents]
    text = "\n".join(block.text for block in page.blocks if block.main)
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    key = int.from_bytes(digest, signed=True) if text else None
    cites_table = any(evidence.table for content in contents for evidence in content.evidence.values())
    is_archived = by_model or cites_table or any(block.pdf_page for block in page.blocks)
    conversion = msgspec.json.encode({"converter": CONVERTER, "page": page}) if is_archived else None
    shows_key = any(flag.startswith(KEY_FLAG) for flag in page.flags)
    return Extracted(contents, key, conversion, json_in, shows_key)
