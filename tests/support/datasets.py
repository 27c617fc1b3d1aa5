"""Jobs whose records are put straight into a workspace, for tests and benchmarks of what comes after."""

import csv
import hashlib
import json
import random
from itertools import islice

import msgspec

from collector.config.schema_file import load_schema
from collector.dataset.export import export
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import (
    ExtractionEnded,
    ExtractionSet,
    ExtractionStarted,
    JobEnded,
    JobStarted,
    PageExtracted,
    Reply,
    new_id,
)
from collector.ledger.records import Content, Evidence, Provenance
from collector.options.release import ExportOptions
from collector.values import Outcome, People, Role
from collector.workspace.checkpoints import sign_checkpoint
from collector.workspace.core import Workspace
from collector.workspace.jobs import policy_set
from collector.workspace.records import PageResult, keep_pages
from tests.support.policies import policy

SPLITS = ("train", "validation", "test")
_WORDS = [
    a + b + c for a in "bdfghklmnprstvw" for b in ("a", "e", "i", "o", "ou") for c in ("lt", "nd", "rk", "sh")
]


def prose(seed, words=60):
    return " ".join(random.Random(seed).choices(_WORDS, k=words))


def altered(text, changes):
    """Each change is to one word, and spoils five shingles."""
    words = text.split()
    for number in range(changes):
        words[5 + 10 * number] = f"changed{number}"
    return " ".join(words)


def entry(url, signals=(), quotes=None, flags=(), **data):
    """A page with one record. With no data it gets a text of its own."""
    data = data or {"text": prose(url)}
    quotes = {name: "" if name == "text" else str(value) for name, value in data.items()} | (quotes or {})
    evidence = {path: Evidence(quote, "markup") for path, quote in quotes.items()}
    return (
        url,
        tuple(signals),
        Content(status="complete", data=data, evidence=evidence, flags=flags, people=People(thread="")),
    )


def sites(count, pages, first=0):
    return [entry(f"https://site{s}.example/{p}") for s in range(count) for p in range(first, first + pages)]


class Stocked:
    def __init__(self, folder):
        self.folder, self.workspace = folder, Workspace(folder / "collection", create=True)
        self._exports = 0

    def schema(self, properties, **top):
        (self.folder / "schema.json").write_text(
            json.dumps({"type": "object", "properties": properties, **top})
        )
        return self.folder / "schema.json"

    def job(self, entries, schema="article", at=None, **settings):
        job, declared, schema = f"job-{new_id()}", policy(**settings), load_schema(schema)
        started = ExtractionStarted(
            job=job, id=new_id(), made_by=Provenance(schema.name, schema.sha256, "none")
        )
        stored = ExtractionSet(job=job, settings=msgspec.to_builtins(ExtractionSettings(schema=schema)))
        self.log(
            JobStarted(job=job, source="web", identities=("main",)),
            policy_set(job, declared),
            stored,
            started,
        )
        numbered = enumerate(entries)
        while some := list(islice(numbered, 2000)):
            results = [_result(started, declared, at, number, *each) for number, each in some]
            with self.workspace.write() as transaction:
                transaction.log(*(result.capture for result in results))
                keep_pages(transaction, results)
        self.log(
            ExtractionEnded(job=job, id=started.id, deferred=0), JobEnded(job=job, state="done", outcomes={})
        )
        sign_checkpoint(self.workspace)
        return job

    def log(self, *events):
        with self.workspace.write() as transaction:
            transaction.log(*events)

    def export(self, folder=None, **options):
        self._exports += 1
        folder = folder or self.folder / f"export{self._exports}"
        options = {"formats": ("jsonl",), "jobs": ("all",), **options}
        return Output(folder, export(self.workspace, folder, ExportOptions(**options), diagnose=_findings))


class Output:
    """An export's folder, read back."""

    def __init__(self, folder, report=None):
        self.folder, self.report = folder, report
        self.splits = {
            split: [json.loads(line) for line in (folder / f"{split}.jsonl").read_text("utf-8").splitlines()]
            for split in SPLITS
        }
        self.rows = [row for rows in self.splits.values() for row in rows]
        self.split_of = {row["url"]: split for split, rows in self.splits.items() for row in rows}
        self.manifest = json.loads((folder / "manifest.json").read_bytes())
        self.datasheet = (folder / "README.md").read_text("utf-8")
        self.dropped = read_csv(folder / "dropped.csv")
        self.reasons = {row["url"]: row["reason"] for row in self.dropped}
        self.everything = b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _result(extraction, declared, at, number, url, signals, content):
    names = {"job": extraction.job, "id": f"{extraction.id}{number:07}", "url": url}
    body = hashlib.sha256(msgspec.json.encode(content)).hexdigest()
    served = {"outcome": Outcome.FETCHED, "sent": True, "sent_at": at, "status": 200, "sha256": body}
    reply = Reply(**names, **served, identity="main", role=Role.PAGE, signals=signals)
    event = PageExtracted(**names, extraction=extraction.id, policy=declared.sha256, outcome="extracted")
    return PageResult(event, reply, extraction.made_by, 0, (content,))


def _findings(folder, label):
    from collector.labels.diagnose import diagnose  # slow to import

    return diagnose(folder, label).findings
