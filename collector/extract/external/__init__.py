"""Extracts a page with a reader from outside: the user's own function, or trafilatura.

The function only proposes values. What it returns is checked against the page, as a model's answer is.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial

from msgspec import structs

from collector.errors import UnreadablePage
from collector.extract.assemble import Gaps
from collector.extract.claims import Node
from collector.extract.embedded import extract_embedded
from collector.extract.external import with_trafilatura
from collector.extract.external.evidence import EvidenceFinder
from collector.extract.fields import Field, Rule
from collector.extract.page_work import Extracted, assembled, extracted
from collector.extract.settings import TRAFILATURA
from collector.ledger.records import Rejection
from collector.page import time_limit
from collector.page.blocks import Block
from collector.page.characters import well_formed
from collector.page.parse import Parsed
from collector.privacy.masking import mask
from collector.privacy.values import Masker
from collector.user_code import UserFunction, described
from collector.values import Json, Schema

FAILED = "extractor-failed"
_MOST_CHARACTERS = 10_000_000  # of one page's values, as JSON


@dataclass(frozen=True)
class ExtractorPage:
    """What an extractor is given."""

    url: str
    html: str  # a PDF, Markdown or plain text comes converted
    blocks: tuple[Block, ...]  # the visible text, in order


@dataclass(frozen=True)
class Extractor:
    """A reader from outside, with the name and the hash under which it is logged."""

    name: str
    sha256: str
    own: UserFunction | None = None

    @staticmethod
    def named(name: str) -> Extractor:
        """Load an extractor. That runs its module, so the name must be the caller's and not a stored one."""
        if name == TRAFILATURA:
            return Extractor(name, with_trafilatura.code_hash())
        function = UserFunction.named(name)
        return Extractor(name, function.sha256, function)

    def extract(self, schema: Schema, personal: bool, parsed: Parsed) -> Extracted:
        """Extract one page. It runs in a worker process."""
        root, rule, masker = Field.root(schema), Rule.of(schema), Masker(personal=personal)
        page, selected = extract_embedded(parsed, schema, selectors_only=True, masker=masker)
        given = self._ask(ExtractorPage(page.url, parsed.html, tuple(map(copy, page.blocks))), root)
        finder = EvidenceFinder(page, sponsored=rule.sponsored != "omit")
        rows = [finder.ground(root, values) for values in given] or [Node()]
        for row in rows:  # the schema's selectors fill what the function leaves out
            row.merge(Node.of_row({name: one for name, one in selected[0].items() if name not in row.fields}))
        masked, contents = assembled(page, schema, rows, Gaps(), masker)
        if unknown := sorted({name for values in given for name in values} - root.children.keys()):
            first = contents[0]
            strays = (Rejection(masker.text(name), None, "", "not-in-schema") for name in unknown)
            status = {"complete": "partial", "empty": "rejected"}.get(first.status, first.status)
            contents[0] = structs.replace(first, status=status, rejected=(*first.rejected, *strays))
        return extracted(masked, contents, masker, by_model=True)

    def _ask(self, page: ExtractorPage, root: Field) -> list[dict[str, Json]]:
        """Call the function, and return its records as plain JSON. Raises UnreadablePage if it fails."""
        try:
            with time_limit.by_the_clock():
                read: Callable[[ExtractorPage], object]
                read = self.own.load() if self.own else partial(with_trafilatura.read, root.children)
                given = read(page)
        except (Exception, SystemExit) as error:
            raise self._failure(f"raised {described(error)}") from None
        records = [] if given is None else given if isinstance(given, list | tuple) else [given]
        if junk := [type(each).__name__ for each in records if not isinstance(each, dict)]:
            raise self._failure(f"gave a value of type {junk[0]} in place of a dict of values")
        try:
            written = json.dumps(records, ensure_ascii=False, allow_nan=False, default=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            raise self._failure(f"gave what is not JSON ({described(error)})") from None
        if len(written) > _MOST_CHARACTERS:
            raise self._failure(f"gave more than {_MOST_CHARACTERS:,} characters")
        plain: list[dict[str, Json]] = json.loads(well_formed(written))
        return plain

    def _failure(self, what: str) -> UnreadablePage:
        return UnreadablePage(FAILED, mask(f"{self.name} {what}", personal=True))  # it may quote the page


def _plain(value: object) -> Json:
    if isinstance(value, Block):
        return value.text
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError(f"a value of type {type(value).__name__}")
