"""All that is known of a finished export. The manifest, the datasheet and Croissant are views of it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from msgspec.structs import replace

from collector.dataset import duplicates, language, measures
from collector.dataset.columns import Column
from collector.dataset.conversations import UNNAMED, UNNAMED_NOTE
from collector.dataset.counts import ExportCounts, by_size
from collector.dataset.coverage import Coverage
from collector.dataset.label_columns import ReleasedLabels
from collector.dataset.names import names_notes
from collector.dataset.pictures.statements import FACES
from collector.dataset.rights import UNKNOWN
from collector.dataset.rows import NEEDS_SCRIPTS, NOT_FOUND, SHORT_FIELD, SPLITS
from collector.dataset.sensitive import SensitiveRows
from collector.dataset.source import JobRecords, JobSelection
from collector.dataset.splits import SHARED_PARAGRAPH, Splitting
from collector.dataset.terms import SiteTerms
from collector.dataset.versions import GONE
from collector.ledger.events import Reviewed, Sampled
from collector.ledger.records import LISTING, REDACTED
from collector.llm.pretrained.names import NameFinder
from collector.options.release import ExportOptions
from collector.policy.declared import Policy
from collector.privacy.masking import mask
from collector.privacy.urls import with_shown_urls
from collector.text import without_path
from collector.values import Json
from collector.workspace.archived_pages import ArchivedPages
from collector.workspace.ledger import Snapshot
from collector.workspace.picture_links import LinkRot

# The notes on rows that were dropped, by reason.
_ALARMING_DROPS = {
    NEEDS_SCRIPTS: "Pages left out because their text needs scripts: {:,}. A browser identity reads it.",
    UNNAMED: f"{UNNAMED_NOTE} A field with `x-personal` can say where their names stand.",
}
_STANDING_DROPS = {
    LISTING: "Pages left out because they only list others: {:,}. --keep-listings keeps them.",
    NOT_FOUND: "Pages left out because they say that there is no such page: {:,}.",
    GONE: "Records left out because their page has since gone: {:,}. --all-versions keeps them.",
    SHARED_PARAGRAPH: "Rows dropped because they share a long paragraph with another split: {:,}.",
    duplicates.COMPILATION: (
        "Pages left out because they only repeat other rows, as a print page does: {:,}. "
        "--keep-near-duplicates keeps them."
    ),
    duplicates.ANOTHER_VIEW: (
        "Rows dropped as near-copies of another identity's row for the same page: {:,}. "
        "--keep-near-duplicates keeps such differences."
    ),
}


@dataclass(frozen=True)
class Review:
    """A scored sample of the exported jobs."""

    sample: Sampled
    score: Reviewed
    is_current: bool  # else the pages have been extracted again since


@dataclass(frozen=True)
class Release:
    """A finished export: its source, options, counts and splits."""

    source: JobSelection
    options: ExportOptions
    collected_under: dict[str, list[Policy]]  # by job, in order of first use; none for an outside archive
    archived: dict[str, ArchivedPages]  # by job
    data: Column
    formats: dict[str, Sequence[Column]]  # each with its columns
    counts: ExportCounts
    labels: ReleasedLabels
    filters: dict[str, Json]
    finder: NameFinder | None  # if names were masked
    sensitive: SensitiveRows
    splitting: Splitting
    coverage: Coverage
    terms: dict[str, SiteTerms]  # of each site that has rows
    reviews: list[Review]
    unconfirmed: dict[str, str] | None  # sites whose rules a recheck could not read; None without one
    never_read: int  # rule files that bear on the purpose
    links: LinkRot | None = None  # if the rows are pictures

    @property
    def rows(self) -> int:
        return self.counts.rows_by["split"].total()

    @property
    def splits(self) -> dict[str, int]:
        return {split: self.counts.rows_by["split"][split] for split in SPLITS}

    @property
    def policies(self) -> list[Policy]:
        return list({part.policy.sha256: part.policy for part in self.source.parts}.values())

    @property
    def name(self) -> str:
        return self.source.parts[-1].policy.name

    @property
    def about(self) -> dict[str, list[str]]:
        """The author's answers, by question in plain lower case."""
        answers: dict[str, list[str]] = {}
        for policy in self.policies:
            for key, answer in policy.about.items():
                question = " ".join(re.split(r"[\s_-]+", key.lower())).replace("license", "licence")
                given, shown = answers.setdefault(question, []), mask(answer, personal=False)
                if shown and shown not in given:
                    given.append(shown)
        return answers

    @property
    def licences(self) -> list[str]:
        return sorted({name for joined in self.counts.rows_by["licence"] for name in joined.split(" AND ")})

    @property
    def shortfalls(self) -> list[str]:
        """Why the export is not all that was asked for."""
        notes = [f"Job {part.job.id} {part.shortfall}." for part in self.source.parts if part.shortfall]
        notes = [with_shown_urls(note) for note in (*notes, *self.source.left_out)]
        if self.unconfirmed:
            sites = ", ".join(f"{site} ({why})" for site, why in sorted(self.unconfirmed.items()))
            notes.append(
                f"These sites' rules could not be read again, so their earlier ones were applied: {sites}."
            )
        return notes

    @property
    def warnings(self) -> list[str]:
        """What is amiss with this export, and calls for something to be done."""
        notes = self.shortfalls
        notes += (
            f"Job {job} was never extracted, so it gives no rows: `collector replay {job}` extracts it."
            for job in self.source.unextracted
        )
        notes += self._dropped(_ALARMING_DROPS)
        notes += (*names_notes(self.finder, self.counts), *self.sensitive.notes)
        if not self.rows:
            return [*notes, "No row passed the gates. dropped.csv says why."]
        if language.identifier() is None:
            notes.append(
                "Languages were not identified, so every row says `unknown`: it needs the `export` extra."
            )
        if self.unconfirmed is None and any(pages.whole for pages in self.archived.values()):
            notes.append(
                "The rules of archived sites were applied as they were archived, and may have changed since. "
                "`collector export --recheck` asks the sites for today's."
            )
        if unjudged := self.counts.without_robots:
            notes.append(
                f"{unjudged:,} of {self.rows:,} rows were judged with no robots.txt, because that of their "
                "site was never read. Replay the files that hold it too, or export with --recheck."
            )
        if self.never_read:
            notes.append(
                f"{self.never_read:,} of the sites' rule files were never read, so an opt-out there would "
                "be missed. `collector export --recheck` reads them."
            )
        return notes + _split_warnings(self.splitting)

    @property
    def notes(self) -> list[str]:
        """The warnings, and then the standing facts that a user would be wrong to overlook."""
        notes, splitting = self.warnings, self.splitting
        for job, pages in self.archived.items():
            notes += (f"Job {job} took its pages from {period}." for period in pages.periods)
            if pages.truncated:
                every = pages.whole + pages.truncated
                notes.append(
                    f"Job {job} has no record of {pages.truncated:,} of its {every:,} pages, because the "
                    "archive truncated them. So long pages may be under-represented."
                )
        notes += self._dropped(_STANDING_DROPS)
        if self.options.all_versions:
            notes.append(
                "Earlier versions, and pages that have gone, are kept: they have a `superseded` date."
            )
        if redacted := self.counts.redacted:
            notes.append(
                f"Rows that lack passages of a withdrawn page, and are flagged `{REDACTED}`: {redacted:,}."
            )
        if not self.rows:
            return notes
        if self.links is not None:
            notes.append(FACES)
        if unknown := self.counts.rows_by["licence"][UNKNOWN]:
            notes.append(
                f"{unknown:,} of {self.rows:,} rows state no licence, "
                "so the dataset is not cleared for redistribution."
            )
        if speaking := sum(bool(terms.clauses) for terms in self.terms.values()):
            notes.append(
                f"Sites whose terms speak of robots, scraping, mining or AI: {speaking:,}. "
                "The datasheet quotes them."
            )
        if withheld := self.counts.withheld:
            notes.append(
                f"{withheld:,} of {self.rows:,} rows lack their page's text, and any field of over "
                f"{SHORT_FIELD} characters, because the page says `noarchive` or `use=reference`. "
                "Each names those fields under `withheld`."
            )
        if any(column.name.endswith(" (part 2)") for column in self.formats.get("csv", ())):
            notes.append(
                "In the CSV files, a text too long for a spreadsheet's cell goes on in the next columns."
            )
        if self.options.keep_personal:
            notes.append("Personal details were kept on request. Only keys and tokens are masked.")
        if len(self.counts.rows_by["identity"]) > 1:
            notes.append("A page that was sent differently to several identities has a row for each.")
        return notes + _split_notes(splitting, self.splits)

    def _dropped(self, notes: dict[str, str]) -> list[str]:
        """Return each of these notes for which rows were dropped, with their number."""
        dropped = {why: rows for gate in self.counts.gates.values() for why, rows in gate.reasons.items()}
        return [note.format(dropped[why]) for why, note in notes.items() if why in dropped]

    def manifest(self, export: str, files: dict[str, str], checkpoint: str) -> dict[str, Json]:
        """Return the contents of `manifest.json`."""
        counts, parts = self.counts, self.source.parts
        return {
            "export": export,
            "software": f"collector {version('collector')}",
            "files": files,
            "formats": list(self.formats),
            "rows": self.rows,
            "complete": not self.shortfalls,
            "shortfalls": self.shortfalls,
            "counts": {
                **{name: by_size(counts) for name, counts in counts.rows_by.items()},
                "split": self.splits,
                "enum": {path: by_size(counts) for path, counts in counts.enums.items()},
                "sure": {each.site: {"sure": each.sure, "of": each.of} for each in counts.sure.by_site()},
                "corrections": counts.corrected,
                "withheld": counts.withheld,
                "without_robots": counts.without_robots,
                "waived": by_size(counts.waived),
            },
            "gates": counts.gates,
            "masked": by_size(counts.masked),
            "personal_details_masked": not self.options.keep_personal,
            "names_masked_by": self.finder and self.finder.models,
            "sensitive": self.sensitive.summary,
            "all_versions": self.options.all_versions,
            "filters": self.filters,
            **self.labels.manifest,
            "duplicates": {
                "method": f"MinHash (rensa {version('rensa')}), {measures.SHINGLE_WORDS}-word shingles",
                "dropped_from": None if self.options.keep_near_duplicates else duplicates.DUPLICATE,
                "kept_in_one_split_from": duplicates.NEAR_COPY,
            },
            **({"links": self.links, "duplicates": {"method": "pixels"}} if self.links else {}),
            "splitting": self.splitting,
            "language_identifier": language.identifier(),
            "coverage": self.coverage,
            "terms": self.terms,
            "rechecked": self.unconfirmed is not None,
            "notes": self.notes,
            "jobs": list(map(self._job_entry, parts)),
            "policy_sha256": parts[-1].policy.sha256,
            "schema_sha256": self.source.schema.sha256,
            "checkpoint": checkpoint,
        }

    def _job_entry(self, part: JobRecords) -> dict[str, Json]:
        made_by, hashes = part.extraction.made_by, [each.sha256 for each in self.collected_under[part.job.id]]
        return {
            "id": part.job.id,
            "complete": part.shortfall is None,
            "truncated": self.archived[part.job.id].truncated,
            "extraction": part.extraction.id,
            "made_by": replace(made_by, model=made_by.model and without_path(made_by.model)),
            "collected_under": next(iter(hashes), None),
            "then_collected_under": hashes[1:],
            "exported_under": part.policy.sha256,
        }


def reviews_of(ledger: Snapshot, source: JobSelection) -> list[Review]:
    """Return the scored samples that took records from these jobs."""
    jobs, current = {part.job.id for part in source.parts}, {part.extraction.id for part in source.parts}
    scores = {score.id: score for score in ledger.stream(Reviewed)}
    return [
        Review(sample, scores[sample.id], current.issuperset(sample.extractions))
        for sample in ledger.stream(Sampled)
        if sample.id in scores and not jobs.isdisjoint(sample.jobs)
    ]


def _split_warnings(splitting: Splitting) -> list[str]:
    notes, by = [], splitting.by
    if splitting.fell_back:
        notes.append(
            f"There are too few groups to split by {by} ({splitting.groups}, "
            f"where {splitting.groups_needed} are "
            f"needed), so rows are split by near-duplicate family, and one {by} can be in several splits."
        )
    elif splitting.divided_groups:
        notes.append(
            f"An earlier export had too few groups to split by {by}, and rows keep their splits, so "
            f"{splitting.divided_groups:,} of {splitting.groups:,} groups are split by "
            "near-duplicate family. "
            "Another --seed splits afresh."
        )
    return notes


def _split_notes(splitting: Splitting, sizes: dict[str, int]) -> list[str]:
    notes, by, total = [], splitting.by, sum(sizes.values())
    if splitting.ungrouped_rows:
        notes.append(f"Rows with no {by} are split by near-duplicate family: {splitting.ungrouped_rows:,}.")
    if uneven := [name for name, share in splitting.shares.items() if sizes[name] < share * total / 2]:
        held = " and ".join(f"{name} has {sizes[name]:,}" for name in uneven)
        notes.append(f"Of {total:,} rows, {held}: under half of the share that was asked for.")
    return notes
