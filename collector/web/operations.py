"""Long work that is no job (audits, comparisons, exports, learning, surveys), and the files that it leaves.

Those files are copies that `withdraw` cannot reach, so they outlive neither a withdrawal nor the service.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from collector.collection import Collection
from collector.errors import CollectorError, ConfigError, NotFound, UsageError
from collector.queries import Queries
from collector.results import Caller, LearningReport, Policy
from collector.values import Json, Seed
from collector.web.problems import Busy, Conflict
from collector.web.tasks import Task

Kind = Literal["audit", "compare", "copies", "export", "learn", "survey"]

MOST_RUNNING, MOST_KEPT = 2, 10  # of each kind, so that a reader's comparisons crowd out nothing else
MOST_FINDINGS = 1000
REPORT, BUNDLE, DATASET, SCHEMA = "report.html", "bundle.wacz", "dataset.zip", "learned.yaml"
_WATCH_SECONDS = 1
_OUTDATED = "a withdrawal has outdated it, so it was deleted: make it again"
# Its stdin closes when the service ends, even by being killed.
_CLEANER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@dataclass(frozen=True)
class Operation:
    task: Task
    folder: Path
    asked: object  # for the form that asks again
    withdrawals: int  # logged before it began
    events: int  # likewise
    earlier: Operation | None  # the last audit with a verdict, which one that cannot run must not wipe


class Operations:
    """Starts long work, and keeps the latest of each kind and name."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._folder = collection, tempfile.mkdtemp(prefix="collector-serve-")
        self._queries = Queries(collection)
        self._latest: dict[tuple[Kind, str], Operation] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        cleaner = (sys.executable, "-I", "-S", "-c", _CLEANER, self._folder)
        self._cleaner = subprocess.Popen(cleaner, stdin=subprocess.PIPE, start_new_session=True)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def running(self, kind: Kind | None = None) -> list[Task]:
        found = (each.task for (its, _), each in self._latest.copy().items() if kind in (None, its))
        return [task for task in found if task.running]

    def start(
        self,
        kind: Kind,
        name: str,
        work: Callable[..., object],
        asked: object = None,
        by: Caller | None = None,
    ) -> Operation:
        """Start one piece of work.

        `work` is called in a child process, with a `Collection` and a `folder` for its files.
        """
        with self._lock:
            last = self._latest.get((kind, name))
            if last and last.task.running:
                raise Conflict("that is under way already")
            if len(self.running(kind)) >= MOST_RUNNING:
                raise Busy("the service is busy with others of that kind: try later")
            earlier = None
            if last and kind == "audit":
                earlier = replace(last, earlier=None) if last.task.result else last.earlier
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            withdrawals, events = self._queries.count_withdrawals(), self._queries.events_logged()
            task = Task(self._collection.path, by, partial(work, folder=folder))
            self._drop(kind, name)
            ended = [key for key, each in self._latest.items() if key[0] == kind and not each.task.running]
            for key in ended[:-MOST_KEPT]:
                self._drop(*key)
            begun = self._latest[kind, name] = Operation(task, folder, asked, withdrawals, events, earlier)
        return begun

    def get(self, kind: Kind, name: str = "") -> Operation | None:
        self._delete_outdated()
        return self._latest.get((kind, name))

    def file(self, kind: Kind, name: str, file: str) -> Path:
        made = self.get(kind, name)
        if made is None or made.task.running or made.task.result is None or not (made.folder / file).exists():
            raise NotFound(
                f"there is no {file}: it has not been made, or a withdrawal has outdated it", "make it"
            )
        return made.folder / file

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._cleaner.communicate()

    def _drop(self, kind: Kind, name: str) -> None:
        if dropped := self._latest.pop((kind, name), None):
            dropped.task.stop()
            shutil.rmtree(dropped.folder, ignore_errors=True)

    def _watch(self) -> None:
        """Keep looking for outdated files, since withdrawals are made by other processes."""
        while not self._closed.wait(_WATCH_SECONDS):
            with suppress(CollectorError, OSError):  # the next request reports it
                if any(Path(self._folder).glob("*/*")):
                    self._delete_outdated()

    def _delete_outdated(self) -> None:
        """Delete what was made before the latest withdrawal.

        An audit's findings stay, since a new audit would show them too.
        """
        with self._lock:
            ended = [(kind, each) for (kind, _), each in self._latest.items() if not each.task.running]
            withdrawals = self._queries.count_withdrawals() if ended else 0
            for kind, each in ended:
                if each.withdrawals != withdrawals:
                    shutil.rmtree(each.folder, ignore_errors=True)
                    if kind != "audit":
                        each.task.error, each.task.result = CollectorError(_OUTDATED), None


def audit(
    collection: Collection,
    folder: Path,
    checkpoint: str | None,
    key: str | None,
    site: str | None = None,
    bundle: bool = False,
) -> dict[str, Json]:
    """Audit the workspace, and return the report.

    A caller's text goes into files of our own, so that it is never taken for a file's name.
    """
    (folder / "checkpoint").write_text(checkpoint or "", encoding="utf-8", errors="replace")
    (folder / "key").write_text(key or "", encoding="utf-8", errors="replace")
    try:
        report = collection.audit(
            checkpoint=folder / "checkpoint" if checkpoint else None,
            key=folder / "key" if key else None,
            site=site,
            html=folder / REPORT,
            bundle=folder / BUNDLE if bundle else None,
        )
    except ConfigError as error:
        raise UsageError(f"the {Path(error.file).name}: {error.cause}") from None
    findings = sorted(report.findings, key=lambda finding: not finding.is_breach)
    return report.as_json() | {
        "not_run": {check.name: check.not_run for check in report.checks if check.not_run},
        "findings": findings[:MOST_FINDINGS],
        "findings_left_out": len(findings[MOST_FINDINGS:]),
        "account": list(report.counts()),
        "page": report.as_page(),
    }


def export(collection: Collection, folder: Path, job: str, options: dict[str, Any]) -> dict[str, Json]:
    """Export a job as a ZIP file. The report is cut down to what the dataset itself discloses."""
    dataset = folder / f"dataset-{job}"
    report = collection.export(dataset, job, **options)
    shutil.make_archive(str((folder / DATASET).with_suffix("")), "zip", folder, dataset.name)
    shutil.rmtree(dataset)
    return {
        name: getattr(report, name)
        for name in ("rows", "splits", "gates", "masked", "formats", "notes", "warnings", "complete")
    }


def learn(collection: Collection, folder: Path, job: str, repair: bool) -> LearningReport:
    report = collection.learn(job, out=folder / SCHEMA, corrections=not repair, repair=repair)
    return replace(report, schema_file=SCHEMA)


def compare(collection: Collection, folder: Path, job: str) -> object:
    return Queries(collection).compared(job)


def near_copies(collection: Collection, folder: Path, job: str) -> object:
    return Queries(collection).near_copies(job)


def survey(collection: Collection, folder: Path, seeds: Sequence[Seed], policy: Policy) -> object:
    return collection.survey(seeds, policy=policy)
