"""Turns the claims about a page into its records. This is the rule by which answers are merged.

A single value is the first accepted claim in page order, and later ones are shown as conflicts. With several
runs, it is the value that more than half of them chose. A copied field is all its blocks.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from statistics import fmean

from msgspec import structs

from collector.extract.citations import Citations
from collector.extract.claims import Claim, Found, Node, unnested
from collector.extract.fields import Field, Rule
from collector.extract.markdown import as_markdown, as_text, inline
from collector.ledger.records import (
    SURE,
    UNCERTAIN,
    Agreement,
    Content,
    Evidence,
    FieldState,
    Mention,
    Minority,
    Rejection,
    Status,
)
from collector.page.blocks import Page
from collector.values import Json

# Flags that mean part of the page was not read.
_LOST_TEXT = {
    "needs-scripts": "the page is a shell that its scripts fill; collect it as a browser identity",
    "consent-only": "the page shows only a cookie notice",
    "no-visible-text": "the page shows no text; if its scripts add some, collect it as a browser identity",
    "mostly-hidden": "the page's text is hidden; if its scripts show it, collect it as a browser identity",
    "pdf-pages-without-text": "some pages are scans or have fonts without letters: see docs/pdf.md for OCR",
    "pdf-pages-damaged": "some pages of the PDF are damaged",
}
# Flags under which no record is complete.
_IN_DOUBT = frozenset({"not-found", "undecodable-text"})
# Flags under which a record that holds the reader's pick is not complete.
_TEXT_IN_DOUBT = frozenset({"main-text-partial", "main-text-hidden", UNCERTAIN})


@dataclass(frozen=True, slots=True)
class Gaps:
    """The fields of a page that were never answered, and the errors that say why."""

    errors: tuple[str, ...] = ()
    failed: frozenset[str] = frozenset()
    need_model: frozenset[str] = frozenset()


def assemble(
    page: Page,
    root: Field,
    rule: Rule,
    rows: list[Node],
    gaps: Gaps,
    runs: int = 1,
    *,
    masked: Page | None = None,
) -> list[Content]:
    """Return a page's records: at least one, so that a page with nothing on it says so.

    If `page` is not masked yet, Markdown is written from `masked`: its escapes could hide a key.
    """
    citations = Citations(page)
    rows = rows or [Node()]
    flags = page.flags
    if any(hidden.how != "comment" or hidden.addresses_agents for hidden in page.hidden):
        flags += ("hidden-text",)
    if page.addresses_agents:
        flags += ("addresses-agents",)
    if lost := [flag for flag in flags if flag in _LOST_TEXT]:  # a missing value may be in what was not read
        has_json = any(claim.found.json_path for row in rows for _, claim in row.every_claim())
        unread = {name for name, child in root.children.items() if not (has_json and child.reads_json)}
        gaps = replace(gaps, failed=gaps.failed | unread)
        if not unread:  # what the page shows does not matter
            flags, lost = tuple(flag for flag in flags if flag not in lost), []
    builders = [_RecordBuilder(citations, masked or page, rule, runs) for _ in rows]
    made = [builder.record(root, row, gaps, flags) for builder, row in zip(builders, rows, strict=True)]
    records = [record for record in made if record.evidence or record.rejected or record.status == "rejected"]
    records = records or made[:1]
    is_shell = "needs-scripts" in flags and "failed" in records[0].fields.values()
    if is_shell or (lost and not any(record.evidence for record in records)):
        errors = (*gaps.errors, f"{lost[0]}: {_LOST_TEXT[lost[0]]}")
        records = [structs.replace(record, errors=errors) for record in records]
    if rule.sponsored == "separate":
        mentions = [mention for builder in builders for mention in builder.sponsored]
        records[0] = structs.replace(records[0], sponsored=citations.sponsored(mentions))
    return records


@dataclass
class _Notes:
    """What was set aside for one top-level field while its value was chosen."""

    rejected: list[Rejection] = field(default_factory=list)
    outvoted: list[Minority] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    sponsored: bool = False

    def state(self, name: str, gaps: Gaps) -> FieldState:
        """Return why the field has no value."""
        reasons: dict[FieldState, object] = {
            "needs-model": name in gaps.need_model,
            "failed": name in gaps.failed,
            "rejected": self.rejected,
            "disputed": self.outvoted,
            "sponsored": self.sponsored,
        }
        return next((state for state, holds in reasons.items() if holds), "absent")


class _RecordBuilder:
    """Builds one record, and gathers its evidence, conflicts and omissions on the way."""

    def __init__(self, citations: Citations, masked: Page, rule: Rule, runs: int) -> None:
        self._masked = masked
        self._citations, self._rule, self._runs = citations, rule, runs
        self._evidence: dict[str, Evidence] = {}
        self._omissions: list[Mention] = []
        self._conflicts: list[Mention] = []
        self._notes = _Notes()
        self._confidences: list[float] = []  # of the values that are the reader's pick
        self._flags: list[str] = []
        self.sponsored: list[tuple[Found, Mention]] = []

    def record(self, root: Field, row: Node, gaps: Gaps, flags: tuple[str, ...]) -> Content:
        """Choose each field's value, and decide the record's status from what is missing or in doubt."""
        data: dict[str, Json] = {}
        states: dict[str, FieldState] = {}
        notes = {name: _Notes() for name in root.children}
        for name, child in root.children.items():
            self._notes = notes[name]
            value = self._value(child, row.fields[name], name)
            states[name] = notes[name].state(name, gaps) if value is None else "found"
            _put(data, child, value, known=states[name] not in ("failed", "needs-model"))
        rejected = tuple(rejection for note in notes.values() for rejection in note.rejected)
        problems = [f"{e.json_path}: {e.message[-200:]}" for e in root.validator.iter_errors(data)]
        cut = not _IN_DOUBT.isdisjoint(flags)
        confidence = min(self._confidences, default=None)
        if confidence is not None:
            flags += (UNCERTAIN,) if confidence < SURE else ()
            cut |= not _TEXT_IN_DOUBT.isdisjoint(flags)
        cut |= "unreadable-json" in flags and "absent" in states.values()
        short = rejected or self._conflicts or problems or gaps.errors or gaps.failed or cut
        status: Status
        if self._evidence:
            status = "partial" if short or {"needs-model", "disputed"} & set(states.values()) else "complete"
        elif gaps.failed:
            status = "failed"
        elif {"rejected", "disputed"} & set(states.values()):
            status = "rejected"
        else:
            status = "failed" if gaps.errors else "empty"
        agreement = {
            name: Agreement(round(fmean(n.shares or [1]), 3), tuple(n.outvoted)) for name, n in notes.items()
        }
        return Content(
            status=status,
            data={} if status == "failed" else data,
            evidence=self._evidence,
            rejected=rejected,
            fields=states,
            omissions=tuple(self._omissions),
            conflicts=tuple(self._conflicts),
            agreement=agreement if self._runs > 1 else {},
            flags=tuple(dict.fromkeys([*flags, *self._flags])),
            problems=tuple(problems) if self._evidence else (),
            errors=gaps.errors,
            confidence=confidence,
        )

    def _value(self, field: Field, node: Node, path: str) -> Json:
        """Return a field's value, or None if nothing was kept."""
        if field.kind == "object":
            values = {
                n: self._value(child, node.fields[n], f"{path}.{n}") for n, child in field.children.items()
            }
            kept: dict[str, Json] = {}
            for name, value in values.items():
                _put(kept, field.children[name], value)
            return kept if any(value is not None for value in values.values()) else None
        if field.kind == "array":
            return self._list(field.item, node, path) or None
        return self._single(field, node.claims, path)

    def _list(self, item: Field, node: Node, path: str) -> list[Json]:
        values: list[Json] = []
        accepted = {claim.key for child in node.items for claim in child.claims if not claim.rejection}
        for child in node.items:
            if child.claims and all(claim.rejection and claim.key in accepted for claim in child.claims):
                continue  # the same value arrived with a better quote
            here, before = f"{path}[{len(values)}]", len(self._notes.rejected)
            if (value := self._value(item, child, here)) is not None:
                values.append(value)
            else:  # it takes no place in the list
                self._notes.rejected[before:] = [
                    structs.replace(rejection, field=rejection.field.replace(here, f"{path}[]", 1))
                    for rejection in self._notes.rejected[before:]
                ]
        return values

    def _single(self, field: Field, claims: list[Claim], path: str) -> Json:
        usable = self._usable(claims, path)
        copied = [claim for claim in usable if claim.found.method == "copied" and claim.run is not None]
        found = self._copy(copied, path) if copied else self._choose(usable, path)
        if found is None:
            return None
        self._conflicts += [Mention(path, rival.value, rival.quote) for rival in found.rivals]
        self._flags += found.flags
        if field.is_markdown and found.method != "json":
            blocks = unnested([self._masked.blocks[number] for number in found.blocks], found.nesting)
            found = replace(
                found, value=as_markdown(blocks) if found.method == "copied" else inline(found.value)
            )
        elif copied and found.method == "copied":
            found = replace(found, value=as_text([self._masked.blocks[number] for number in found.blocks]))
        if error := next(field.validator.iter_errors(found.value), None):
            reason = f"breaks-schema: {error.validator}"
            self._notes.rejected.append(Rejection(path, found.value, found.quote, reason))
            return None
        if found.confidence is not None:
            self._confidences.append(found.confidence)
        self._evidence[path] = self._citations.evidence(field, found)
        return found.value

    def _usable(self, claims: list[Claim], path: str) -> list[Claim]:
        """Note the claims that are rejected or sponsored, and give the rest."""
        any_rejected = any(claim.rejection for claim in claims)  # a long text's key is dear to make
        usable, noted = [], {claim.key for claim in claims if any_rejected and not claim.rejection}
        for claim in claims:
            found = claim.found
            if claim.rejection:
                if claim.key not in noted:
                    noted.add(claim.key)
                    self._notes.rejected.append(Rejection(path, found.value, found.quote, claim.rejection))
            elif (
                claim.run is None
                or self._rule.sponsored == "include"
                or not self._citations.disclosure(found)
            ):
                usable.append(claim)
            else:
                self._notes.sponsored = True
                if found.method != "copied":
                    self.sponsored.append((found, Mention(path.partition("[")[0], found.value, found.quote)))
        return sorted(usable, key=lambda claim: claim.late)

    def _choose(self, claims: list[Claim], path: str) -> Found | None:
        """Return the value that most runs chose first, and note the others as conflicts."""
        if not claims or claims[0].run is None:
            return claims[0].found if claims else None
        ballots: dict[Json, list[Claim]] = defaultdict(list)
        for choice in {claim.run: claim for claim in reversed(claims)}.values():
            ballots[choice.key].insert(0, choice)
        winner = next(iter(self._count(list(ballots.values()))), None)
        self._notes.shares.append(max(map(len, ballots.values())) / self._runs)
        if winner and winner.late:
            self._omissions.append(Mention(path, winner.found.value, winner.found.quote))
        rivals = {claim.key: claim.found for claim in claims if claim.key not in ballots}
        self._conflicts += [Mention(path, found.value, found.quote) for found in rivals.values()]
        return winner.found if winner else None

    def _copy(self, claims: list[Claim], path: str) -> Found | None:
        """Return a copied text, made of the blocks that most runs named."""
        by_block: dict[int, dict[int | None, Claim]] = defaultdict(dict)
        for claim in claims:
            by_block[claim.found.blocks[0]].setdefault(claim.run, claim)
        kept = self._count([list(by_block[number].values()) for number in sorted(by_block)])
        self._notes.shares += [len(votes) / self._runs for votes in by_block.values()]
        self._omissions += [Mention(path, claim.found.value, "") for claim in kept if claim.late]
        blocks = tuple(claim.found.blocks[0] for claim in kept)
        return replace(kept[0].found, blocks=blocks) if kept else None

    def _count(self, ballots: list[list[Claim]]) -> list[Claim]:
        """Return the values that have a majority. A ballot has a claim for each run that chose it."""
        kept = []
        for votes in ballots:
            if 2 * len(votes) > self._runs:
                kept.append(votes[0])
            else:
                self._notes.outvoted.append(Minority(votes[0].found.value, votes[0].found.quote, len(votes)))
        return kept


def _put(data: dict[str, Json], field: Field, value: Json, *, known: bool = True) -> None:
    """Store a value. A missing one is an empty list or null where allowed, so that `data` validates."""
    if value is not None:
        data[field.name] = value
    elif field.kind == "array" and known:
        data[field.name] = []
    elif field.nullable:
        data[field.name] = None
