"""Make a dataset from jobs: screen their records, drop the copies, split, write and describe."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from collector.dataset.candidates import Candidate, Candidates
from collector.dataset.canonical import aliases
from collector.dataset.columns import Column, data_column
from collector.dataset.counts import DROPPED, MASKED, ExcludedRow, ExportCounts, GateCount, by_size
from collector.dataset.coverage import coverage
from collector.dataset.datasheet import datasheet
from collector.dataset.download import export_holds
from collector.dataset.duplicates import NearCopies, drop_compilations, drop_duplicates
from collector.dataset.files import (
    MANIFEST,
    drafting,
    file_hash,
    hashes_in,
    replaceable,
    taking_turn,
    top_level,
)
from collector.dataset.filters import RowFilter
from collector.dataset.formats import FORMATS, Written, chosen_formats, shards_of
from collector.dataset.label_columns import Diagnoser, ReleasedLabels
from collector.dataset.leakage import SharedPassages, check_for_leakage
from collector.dataset.metadata import croissant
from collector.dataset.names import NameMasking, name_finder
from collector.dataset.pictures.statements import links_of
from collector.dataset.recheck import Rechecker, wanted_rechecks
from collector.dataset.release import Release, reviews_of
from collector.dataset.rows import SPLITS, DatasetRow, Grouping
from collector.dataset.screening import Screening
from collector.dataset.selection import SelectedRecords
from collector.dataset.source import find_source
from collector.dataset.sources import write_sources
from collector.dataset.splits import Splitter
from collector.dataset.spread import Spread
from collector.dataset.terms import terms_of
from collector.errors import CollectorError, OptionError, UsageError
from collector.ledger.events import Event, Exported, new_id
from collector.options.release import ExportOptions
from collector.page.pictures import require_pillow
from collector.privacy.passages import site_of
from collector.values import Json, OnProgress, Progress
from collector.workspace import private_lists
from collector.workspace.archived_pages import archived_pages
from collector.workspace.captures import PolicyBook
from collector.workspace.checkpoints import sign_checkpoint
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.scratch import Groups
from collector.workspace.view import View
from collector.workspace.withdrawals import every_withdrawal
from collector.workspace.workers import cores

if TYPE_CHECKING:
    from collector.dataset.pictures.store import PictureStore


@dataclass(frozen=True)
class ExportReport:
    id: str
    folder: str
    rows: int
    splits: dict[str, int]
    gates: dict[str, GateCount]
    masked: dict[str, int]
    sensitive: dict[str, Json]
    filters: dict[str, Json]
    samples: dict[str, list[ExcludedRow]]  # by filter, with excerpts that the export itself leaves out
    corrections: int
    formats: list[str]
    found_keys: str | None  # the private list, if this export's pages are in it
    replaced: bool  # an earlier export in the same folder
    notes: list[str]  # the warnings, and the standing facts that the datasheet gives
    warnings: list[str]  # those that call for something to be done
    complete: bool  # false if a job is unfinished, or a recheck could not read a site's rules


def export(
    workspace: Workspace,
    folder: Path,
    options: ExportOptions,
    *,
    recheck: Rechecker | None = None,
    diagnose: Diagnoser | None = None,
    report: OnProgress = lambda _: None,
) -> ExportReport:
    with taking_turn(workspace):
        return _Export(workspace, folder, options, report).run(recheck, diagnose)


class _Export:
    def __init__(
        self, workspace: Workspace, folder: Path, options: ExportOptions, report: OnProgress
    ) -> None:
        """Whatever is wrong with the request is raised here, before anything is sent or written."""
        self._workspace, self._folder, self._options, self._report = workspace, folder, options, report
        self._source = find_source(workspace, options.jobs, options.policy)
        self._data = data_column(self._source.schema)
        self._grouping = Grouping(options.split_by or "site", self._data)
        self._finder = name_finder(options, self._source)
        self._formats, self._format_notes = chosen_formats(options)
        self._pictures: PictureStore | None = None
        if self._source.schema.of_pictures:
            require_pillow()
        elif options.resize or {"imagefolder", "webdataset"} & set(options.formats):
            raise OptionError("`resize`, imagefolder and webdataset are for jobs with `schema` image")
        with workspace.read() as ledger:
            if not self._source.size(ledger):
                raise UsageError("there are no records to export: `collector log` shows what was collected")
            self._labels = ReleasedLabels(ledger, self._source)
            self._selected = None
            if not options.is_everything:
                self._selected = SelectedRecords(View(workspace, ledger), self._source, options)
            self._row_filter = RowFilter(options, self._data, self._labels.column, self._selected)
            self._splitter = Splitter(ledger, self._grouping.name, options.split, options.seed)
            self._earlier = list(ledger.stream(Exported))
            self._withdrawals = every_withdrawal(ledger)
        self._replaces = bool(replaceable(folder, self._earlier))
        self._id = new_id()
        self._events: Iterable[Event] = ()  # which pages it holds, and in which splits
        self._found_keys: list[bytes] = []

    def run(self, recheck: Rechecker | None, diagnose: Diagnoser | None) -> ExportReport:
        wanted = wanted_rechecks(self._workspace, self._source, self._options.policy) if recheck else []
        unread = recheck(wanted) if recheck else None
        unconfirmed = unread and {site_of(f"{origin}/"): why for origin, why in unread.items()}
        with drafting(self._folder, self._earlier) as draft:
            release = self._write_rows(draft, unconfirmed, diagnose)
            files = self._describe(draft, release)
            self._log(release, files)
            _write_json(draft / MANIFEST, release.manifest(self._id, files, sign_checkpoint(self._workspace)))
        counts, keys = release.counts, private_lists.path_of(self._workspace, private_lists.FOUND_KEYS)
        return ExportReport(
            id=self._id,
            folder=str(self._folder),
            rows=release.rows,
            splits=release.splits,
            gates=counts.gates,
            masked=by_size(counts.masked),
            sensitive=release.sensitive.summary,
            filters=release.filters,
            samples={name: counts.exclusions[name].samples for name in release.filters},
            corrections=counts.corrected,
            found_keys=str(keys) if self._found_keys else None,
            replaced=self._replaces,
            formats=self._formats,
            notes=release.notes + self._format_notes + self._labels.notes,
            warnings=release.warnings + self._format_notes + self._labels.notes,
            complete=not release.shortfalls,
        )

    def _write_rows(
        self, draft: Path, unconfirmed: dict[str, str] | None, diagnose: Diagnoser | None
    ) -> Release:
        workspace, source, options = self._workspace, self._source, self._options
        with ExitStack() as stack:
            ledger = stack.enter_context(workspace.read())
            rows = Candidates(draft, stack)
            lists = [
                stack.enter_context((draft / n).open("w", encoding="utf-8", newline=""))
                for n in (DROPPED, MASKED)
            ]
            counts = ExportCounts(lists[0], lists[1], self._data)
            names = self._finder and NameMasking(
                self._finder, workspace.workers, self._data, counts, source.size(ledger)
            )
            screening = Screening(workspace, ledger, source, options, counts, names, self._report)
            # The model for names keeps the workers busy by itself, and captions are too short to send.
            with Spread(
                None if names or source.schema.of_pictures or cores() == 1 else workspace.workers
            ) as spread:
                screening.screen(spread, self._row_filter, self._grouping, rows)
            self._found_keys = screening.found_keys
            self._labels.notes += self._row_filter.finish()
            self._report(Progress("Finding duplicates", 0))
            if source.schema.of_pictures:
                from collector.dataset.pictures.store import PictureStore  # it needs the extra

                files = [stack.enter_context(tempfile.TemporaryFile(dir=draft)) for _ in range(2)]
                self._pictures = PictureStore(workspace, ledger, options, files)
            near = NearCopies(() if self._pictures else rows.signatures)  # captions do not tell pictures
            self._drop_copies(ledger, rows, near)
            shared = SharedPassages(rows, of_texts=not self._pictures)
            splitting = self._splitter.split(rows, shared, near)
            if self._pictures:
                self._pictures.drop_straddlers(rows)
            if options.split_by:
                splitting.require_whole_groups()
            self._share_out(rows, draft, counts)
            screening.sensitive.write_list(draft, rows.kept())
            requests = (request for request, _ in Groups((row.request, 0) for row in rows.kept()))
            self._events = chain(export_holds(self._id, requests), self._splitter.to_remember(rows))
            self._report(Progress("Checking for leakage", 0))
            checked = check_for_leakage(draft, rows, self._grouping, self._splitter.divided, shared, near)
            if checked != counts.rows_by["split"].total():
                raise CollectorError(
                    "the files do not hold the rows that were counted, so nothing was written"
                )
            for label in options.diagnose:
                assert diagnose is not None, "the caller passes in how to diagnose"
                self._labels.diagnoses[label] = diagnose(draft, label)
            policies, view = PolicyBook(ledger), View(workspace, ledger)
            return Release(
                source=source.with_notes(screening.note),
                options=options,
                collected_under={part.job.id: policies.of_job(part.job.id) for part in source.parts},
                archived={part.job.id: archived_pages(ledger, part.job) for part in source.parts},
                data=self._data,
                formats=self._write_formats(draft, counts),
                counts=counts,
                labels=self._labels,
                filters=counts.filters(self._row_filter.settings | screening.sensitive.settings),
                finder=self._finder,
                sensitive=screening.sensitive,
                splitting=splitting,
                coverage=coverage(view, source),
                terms=terms_of(view, counts.rows_by["site"]),
                reviews=reviews_of(ledger, source),
                unconfirmed=unconfirmed,
                never_read=len(screening.rights.last_seen.never_read) if unconfirmed is None else 0,
                links=links_of(view, source) if self._pictures else None,
            )

    def _drop_copies(self, ledger: Snapshot, rows: Candidates, near: NearCopies) -> None:
        keep_near = self._options.keep_near_duplicates
        if self._pictures:
            self._pictures.decode(rows, self._report)
            self._pictures.drop_copies(rows, self._report, keep_near=keep_near)
            return
        if not (keep_near or self._source.schema.many_a_page):
            drop_compilations(rows)
        drop_duplicates(
            rows, near, partial(aliases, self._workspace, ledger, self._source), keep_near=keep_near
        )

    def _share_out(self, rows: Candidates, draft: Path, counts: ExportCounts) -> None:
        with ExitStack() as stack:
            files = {split: stack.enter_context((draft / f"{split}.jsonl").open("wb")) for split in SPLITS}
            for done, candidate in enumerate(self._in_order(rows)):
                self._report(Progress("Writing rows", done, len(rows)))
                line = rows.json_lines[candidate.number]
                row = msgspec.json.decode(line, type=DatasetRow)
                if candidate.dropped:
                    gate, reason, detail = candidate.dropped
                    counts.drop(gate, reason, row.id, row.url, detail)
                else:
                    assert candidate.split is not None
                    files[candidate.split].write(line)
                    size = self._pictures.size_of(row.sha256) if self._pictures else 0
                    counts.keep(row, candidate.split, candidate, size)
                    self._labels.count(row)

    def _in_order(self, rows: Candidates) -> Iterator[Candidate]:
        """Yield the rows as they are to be written. Sorting comes last, so that it changes no split."""
        if not (self._selected and self._options.sort):
            return iter(rows)
        by_place = Groups((self._selected.places[row.id], row.number) for row in rows)
        return (rows[number] for _, numbers in by_place for number in numbers)

    def _write_formats(self, draft: Path, counts: ExportCounts) -> dict[str, Sequence[Column]]:
        files = tuple(draft / f"{split}.jsonl" for split in SPLITS if counts.rows_by["split"][split])
        if most := self._options.shard_rows:
            files = tuple(shard for split in SPLITS for shard in shards_of(draft / f"{split}.jsonl", most))
        written, columns = (
            Written(
                files,
                self._data,
                self._source.schema.many_a_page,
                self._labels.column,
                self._pictures,
                counts.with_gaps,
            ),
            {},
        )
        for name in self._formats:
            self._report(Progress(f"Writing {name}", 0))
            columns[name] = FORMATS[name].write(written)
        for jsonl in () if "jsonl" in self._formats else list(draft.glob("*.jsonl")):
            jsonl.unlink()
        return columns

    def _describe(self, draft: Path, release: Release) -> dict[str, str]:
        """Write all but the manifest, and give each file's hash."""
        write_sources(draft, release.counts)
        files = hashes_in(draft)
        _write_json(draft / "croissant.json", croissant(release, files))
        _write_json(draft / "schema.json", self._source.schema.definition)
        (draft / "README.md").write_text(datasheet(release), encoding="utf-8")
        files |= {name: file_hash(draft / name) for name in ("croissant.json", "schema.json", "README.md")}
        return dict(sorted(files.items()))

    def _log(self, release: Release, files: dict[str, str]) -> None:
        policy = self._options.policy
        private_lists.add_lines(self._workspace, private_lists.FOUND_KEYS, self._found_keys)
        with self._workspace.write() as transaction:
            if every_withdrawal(transaction) != self._withdrawals:
                raise CollectorError(
                    "something was withdrawn during the export, so nothing was written: run it again"
                )
            transaction.log(
                Exported(
                    id=self._id,
                    folder=self._folder.resolve().name.encode(errors="replace").decode(),
                    jobs=tuple(part.job.id for part in self._source.parts),
                    rows=release.rows,
                    files=top_level(files),
                    policy=policy.stored if policy else None,
                )
            )
            for event in self._events:
                transaction.log(event)
                transaction.write_events()  # so that they do not gather in memory


def _write_json(path: Path, value: Json) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
