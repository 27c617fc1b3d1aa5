"""Which pages yield records, and what is said of those that do not."""

import gzip
import os
import signal
import subprocess
import sys
import threading

import msgspec
import pytest
import sqlalchemy as sa

from collector.config.schema_file import load_schema
from collector.errors import DamagedEvidence
from collector.extract.changes import changes
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import PageExtracted
from collector.workspace.sql.tables import records
from collector.workspace.workers import Workers
from tests.page.test_pdf import pdf, words
from tests.support.models import CLAUDE, said
from tests.support.policies import policy
from tests.support.web import html, page, reply, text

TEXT = {"type": "string"}
TIMETABLE = pdf(words("Winter timetable"), words("The crossing costs 12.50 a head."))


def without(summary):
    return {(pages.outcome, pages.reason): pages.pages for pages in summary.without}


def test_a_stored_page_is_extracted_again_under_a_new_schema(job):
    job.add(html())
    assert job.extract().records == {"complete": 1}
    assert job.record.data["title"] == "Lifeboat news"
    summary = job.extract(job.schema({"headline": TEXT, "boats": TEXT}))
    assert (job.record.data, job.record.status) == ({"headline": "Lifeboat news"}, "partial")
    assert (summary.needs_model, job.record.fields["boats"]) == (("boats",), "needs-model")


def test_only_the_urls_that_the_schema_names_yield_records(job):
    for path in ("/", "/news/caf%C3%A9", "/news/tag/boats", "/item?id=3"):
        job.add(html(), path=path)
    schema = job.schema({"title": TEXT}, x_urls=["/news/*", "*/item?id=*"], x_skip_urls="*/tag/*")
    assert without(job.extract(schema)) == {("skipped", "outside-x-urls"): 2}
    assert [record.url.partition(".example")[2] for record in job.records] == [
        "/news/caf%C3%A9",
        "/item?id=3",
    ]


def test_a_restricted_page_yields_no_record_unless_the_signal_is_waived(job):
    job.add(page(headers={"tdm-reservation": "1"}), html(head='<meta name="tdm-reservation" content="1">'))
    summary = job.extract()
    assert (summary.complete, job.records) == (True, [])
    assert without(summary) == {("restricted", "tdm-reservation"): 2}
    job.extract(under=policy(waive={"tdm-reservation": "licensed by the publisher"}))
    assert len(job.records) == 2
    assert [signal.name for signal in job.events(PageExtracted)[-1].waived] == ["tdm-reservation"]


def test_an_image_is_skipped_but_an_unreadable_pdf_fails(job):
    job.add(text(b"\x89PNG\r\n", "image/png"))
    assert job.extract().complete
    job.add(text(b"%PDF-1.7 and nothing more", "application/pdf"))
    summary = job.extract(fresh=False)
    assert not summary.complete and without(summary)["skipped", "unsupported-type"] == 1
    assert (job.record.status, job.record.data, len(job.record.errors)) == ("failed", {}, 1)


def test_a_body_that_expands_past_the_limit_fails_on_replay_too(job):
    job.add(reply(200, gzip.compress(html(body=" " * 200_000).encode()), {"Content-Encoding": "gzip"}))
    summary = job.extract(under=policy(limits={"response_bytes": 100_000}))
    assert (without(summary), job.record.status) == ({("failed", "too-large"): 1}, "failed")


def test_a_pdf_fails_by_name_without_its_extra_and_resumes_with_it(job, monkeypatch):
    job.add(text(TIMETABLE, "application/pdf"))
    with monkeypatch.context() as uninstalled:
        uninstalled.setitem(sys.modules, "pypdfium2", None)
        assert without(job.extract()) == {("failed", "missing-extra"): 1}
    assert job.extract(fresh=False).complete and "Winter timetable" in str(job.record.data)
    assert job.archived(job.events(PageExtracted)[-1])[0].headers["WARC-Type"] == "conversion"


def test_a_value_from_a_pdf_cites_its_page(job, model):
    job.add(text(TIMETABLE, "application/pdf"))
    model.script = {"fare": said(12.5, "costs 12.50 a head")}
    job.extract(job.schema({"fare": {"type": "number"}}), model=CLAUDE)
    assert (job.record.data, job.record.evidence["fare"].pdf_page) == ({"fare": 12.5}, 2)


def test_json_is_readable_input(job, model):
    job.add(text('{"boat": {"name": "Tern", "length": 9.5}}', "application/json"))
    model.script = {"name": said("Tern"), "price": said(9.5)}
    job.extract("product", model=CLAUDE)
    assert (job.record.data["name"], job.record.data["price"]) == ("Tern", 9.5)


def test_identical_text_at_another_url_is_flagged(job):
    job.add(html(), html(), html(title="Other", body="<p>The ferry timetable changes on Monday.</p>"))
    job.extract()
    assert [record.flags for record in job.records] == [(), ("same-text-as-another-url",), ()]


def test_a_page_with_only_a_consent_notice_is_flagged_and_not_complete(job):
    notice = (
        "We use cookies to improve your experience. Accept all cookies or manage your consent preferences."
    )
    job.add(f"<html><head><title>Lifeboat news</title></head><body><p>{notice}</p></body></html>")
    job.extract()
    assert "consent-only" in job.record.flags and job.record.status != "complete"


def test_a_page_whose_text_was_not_all_read_is_partial(job):
    links = "".join(f'<p><a href="/{n}">Another page of this site, number {n}</a></p>' for n in range(40))
    prose = "<p>The dredger worked through the night, and the channel is open to the ferry again.</p>" * 4
    dated = '<meta property="article:published_time" content="2021-05-03"><title>Dredging</title>'
    job.add(
        f"{dated}<div id=app></div>",
        f"{dated}<p>Loading</p><div hidden>{'word ' * 500}</div>",
        f"{dated}<h1>Dredging</h1>"
        + links.join(f"<div>{prose.replace('The', f'{n}.')}</div>" for n in range(4)),
    )
    job.extract()
    assert [record.status for record in job.records] == ["partial"] * 3
    assert [record.flags[0] for record in job.records[:2]] == ["no-visible-text", "mostly-hidden"]
    assert {"main-text-partial", "uncertain-text"} & set(job.records[2].flags)


def test_a_sample_is_the_first_pages_that_yield_records(job):
    job.add(text(b"GIF89a", "image/gif"), *(html(title=f"Bulletin {n}") for n in range(5)))
    for fresh in (True, False):
        assert job.extract(sample=2, fresh=fresh).complete
        assert [record.data["title"] for record in job.records] == ["Bulletin 0", "Bulletin 1"]


def test_changes_name_the_fields_that_differ_and_the_pages_that_went(job):
    job.add(html(body="<h2>Rota</h2>"), html(), page(headers={"X-Robots-Tag": "noindex"}))
    job.extract(job.schema({"title": TEXT}))
    assert list(changes(job.workspace, job.id)) == []
    job.extract(job.schema({"title": TEXT, "part": TEXT | {"x-css": "h2"}}), under=policy(purpose="search"))
    assert [(change.kind, change.fields) for change in changes(job.workspace, job.id)] == [
        ("changed", {"part": (None, "Rota")}),
        ("removed", {"title": ("Lifeboat news", None)}),
    ]


def test_one_more_item_among_many_is_one_change(job):
    job.add(html(body='<ul><li>Tern</li><li class="old">Skua</li><li class="old">Auk</li></ul>'))
    for each in ("li.old", "li"):
        job.extract(job.schema({"boat": TEXT | {"x-pattern": r"\w+"}}, x_each=each))
    assert [(c.kind, c.fields) for c in changes(job.workspace, job.id)] == [
        ("added", {"boat": (None, "Tern")})
    ]


def test_an_edited_record_is_not_shown(job):
    job.add(html())
    job.extract()
    with job.workspace.write() as transaction:
        body = transaction.sql.scalar(sa.select(records.c.body))
        transaction.sql.execute(records.update().values(body=body.replace(b"Lifeboat", b"Yachting")))
    with pytest.raises(DamagedEvidence, match="do not match their hashes"):
        _ = job.records


def test_a_damaged_capture_fails_alone(job):
    job.add(html(), html())
    (warc,) = (job.workspace.path / "warc").iterdir()
    warc.write_bytes(warc.read_bytes()[:-40])
    assert without(job.extract()) == {("failed", "damaged-evidence"): 1}
    assert [record.status for record in job.records] == ["complete", "failed"]


def test_settings_survive_the_ledger():
    settings = ExtractionSettings(schema=load_schema("product"), model="small", price=(1, 2))
    assert msgspec.convert(msgspec.json.decode(msgspec.json.encode(settings)), ExtractionSettings) == settings


def test_a_page_that_takes_too_long_is_ended_and_the_rest_go_on(job, real_workers):
    job.workspace.workers = Workers(1, cpu_seconds=1.5)
    job.add(html(body=f"<p>{'z' * 60}!</p>"), html(body="<p>zzq</p>"))
    summary = job.extract(job.schema({"code": TEXT | {"x-pattern": "(?:z+)+q"}}))
    assert without(summary) == {("failed", "too-slow"): 1}
    assert [record.data for record in job.records] == [{}, {"code": "zzq"}]


KILLED = """
import asyncio, pathlib, sys
from collector.config.schema_file import load_schema
from collector.workspace.core import Workspace
from collector.extract.run import extract_job
from collector.extract.settings import ExtractionSettings
from collector.policy.declared import Policy

path, job, url = sys.argv[1:]
settings = ExtractionSettings(schema=load_schema("article"), model="small", model_url=url, price=(1, 1))
asyncio.run(extract_job(Workspace(pathlib.Path(path)), job, Policy(), settings, fresh=True))
"""


def test_after_a_kill_no_record_is_lost_or_doubled_and_only_the_call_in_flight_is_repeated(job, model):
    job.add(*(html(body=f"<p>Bulletin number {n}.</p>") for n in range(12)))
    killed = threading.Event()

    def script(call):
        if len(model.calls) == 17 and not killed.is_set():
            killed.set()
            os.kill(process.pid, signal.SIGKILL)
        return {"title": said("Lifeboat news")}

    model.script = script
    process = subprocess.Popen([sys.executable, "-c", KILLED, job.workspace.path, job.id, model.url])
    assert process.wait(60) == -signal.SIGKILL
    assert 0 < len(job.records) < 12
    summary = job.extract(fresh=False, model="small", model_url=model.url, price=(1, 1))
    assert summary.complete and len({record.url for record in job.records}) == len(job.records) == 12
    assert len(job.events(PageExtracted)) == 12 and len(model.calls) == len(job.calls) == 25
    (lost,) = (call for call in job.calls if call.outcome == "unknown")
    assert (
        summary.model_use.job_dollars == pytest.approx(24 * 0.0011 + lost.dollars) and lost.dollars > 0.0011
    )


def test_text_with_bytes_that_its_encoding_lacks_is_not_complete(job):
    page = "<h1>Hafen</h1><p>Die Fähre legt wegen der Bauarbeiten am Nordkai an.</p>".encode("cp1252")
    job.add(reply(200, page, {"Content-Type": "text/html; charset=utf-8"}))
    job.extract()
    assert (job.record.status, job.record.flags) == ("partial", ("undecodable-text",))


def test_a_worker_extracts_without_the_libraries_that_read_the_user_s_files():
    code = "import sys, collector.extract.page_work; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"pydantic", "ruamel", "sqlalchemy"}.isdisjoint(loaded.split())
