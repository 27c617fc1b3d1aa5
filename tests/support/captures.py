"""A job whose pages are put straight into a workspace, for tests of what happens after collecting."""

import asyncio
import json
import time

from collector.config.schema_file import load_schema
from collector.extract.run import extract_job
from collector.extract.settings import ExtractionSettings
from collector.extract.summary import summarise
from collector.ledger.events import Imported, JobStarted
from collector.llm.calls import model_log
from collector.options.selection import RecordQuery
from collector.values import Outcome, Role
from collector.workspace.core import Workspace
from collector.workspace.job_status import standing
from collector.workspace.jobs import find_job, policy_set
from collector.workspace.recorder import recording
from collector.workspace.search import read_matches
from collector.workspace.warc.records import NewRecord, pack
from tests.support.policies import policy
from tests.support.web import body_hash, reply

ORIGIN = "https://harbour.example"
JOB = "20260101-000000-test"


class CapturedJob:
    def __init__(self, folder):
        self.folder, self.id = folder, JOB
        self.workspace = Workspace(folder / "collection", create=True)
        self._captures = 0
        with self.workspace.write() as transaction:
            transaction.log(JobStarted(job=JOB, source="archive"), policy_set(JOB, policy()))

    def add(self, *pages, path=None):
        """Each page is HTML, or a whole response from `tests.support.web`."""

        async def keep():
            async with recording(self.workspace) as recorder:
                for page in pages:
                    event, packed = self._capture(reply(200, page) if isinstance(page, str) else page, path)
                    await recorder.log(event, packed=packed)

        asyncio.run(keep())

    def schema(self, properties, **top):
        """Keys may be written with underscores: `x_records` is `x-records`."""
        definition = {
            "type": "object",
            "properties": properties,
            **{k.replace("_", "-"): v for k, v in top.items()},
        }
        (self.folder / "schema.json").write_text(json.dumps(definition))
        return load_schema(self.folder / "schema.json")

    def extract(self, schema="article", *, fresh=True, under=None, **settings):
        return asyncio.run(self.extracting(schema, fresh=fresh, under=under, **settings))

    async def extracting(self, schema, *, fresh=True, under=None, **settings):
        chosen = ExtractionSettings(
            schema=load_schema(schema) if isinstance(schema, str) else schema, **settings
        )
        result = await extract_job(self.workspace, JOB, under or policy(), chosen, fresh=fresh)
        job = find_job(self.workspace, JOB)
        with self.workspace.read() as ledger:
            stands = standing(ledger, job)
        return summarise(self.workspace, stands, chosen.schema, result)

    @property
    def records(self):
        return list(read_matches(self.workspace, JOB, RecordQuery(), None))

    @property
    def record(self):
        (only,) = self.records
        return only

    @property
    def calls(self):
        return list(model_log(self.workspace, JOB))

    def events(self, kind):
        with self.workspace.read() as ledger:
            return list(ledger.stream(kind, JOB))

    def archived(self, event):
        with self.workspace.read() as ledger:
            return self.workspace.records(ledger, event)

    def _capture(self, response, path):
        self._captures += 1
        url = ORIGIN + (path or f"/{self._captures}")
        packed = pack(
            [NewRecord("response", time.time(), "application/http; msgtype=response", response, url)]
        )
        event = Imported(
            job=JOB,
            id=f"request{self._captures:06}",
            stored=packed.stored,
            url=url,
            identity="main",
            role=Role.PAGE,
            outcome=Outcome.FETCHED,
            status=200,
            sha256=body_hash(response),
            archive="test.warc",
        )
        return event, packed
