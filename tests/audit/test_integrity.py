import shutil

import pytest
from msgspec.structs import replace

from collector.ledger.events import Erased, Intent, Withdrawn, request_fields
from collector.values import Outcome, Role
from collector.workspace import spans
from collector.workspace.checkpoints import public_key, sign_checkpoint
from collector.workspace.warc.records import NewRecord
from tests.support.audits import audit, failing, only, tamper
from tests.support.history import HARBOUR, Writer
from tests.support.web import page, reply, text

CUT = "DELETE FROM events WHERE seq = {0}; UPDATE counter SET events = events - 1;"


@pytest.fixture
def signed(writer):
    """13 events: the job's 3, two rule files, two pages, a record and a withdrawal."""
    writer.start().read_rules().fetch("/1")
    writer.last = writer.fetch("/2")
    writer.extract(writer.last)
    writer.save()
    writer.log(Withdrawn(id="w1", entry="harbour.example/2", reason="the owner asked"))
    writer.note = sign_checkpoint(writer.save())
    writer.folder = writer.workspace.path
    (writer.warc,) = (writer.folder / "warc").iterdir()
    return writer


@pytest.fixture
def kept(signed, tmp_path):
    (tmp_path / "kept.txt").write_text(signed.note)
    return tmp_path / "kept.txt"


def span_of(writer, event):
    with writer.workspace.read() as ledger:
        return spans.find(ledger, event.stored[0].id)


def test_only_an_outside_checkpoint_verifies(signed, kept):
    assert audit(signed.folder).verdict == "self-consistent"
    assert (
        audit(signed.folder, checkpoint=next(signed.folder.glob("checkpoints/*.txt"))).verdict
        == "self-consistent"
    )
    signed.fetch("/3")
    report = audit(signed.save(), checkpoint=kept, key=public_key())
    assert (report.verdict, report.verified, report.events) == ("verified", 13, 15)
    assert "does not protect: 2" in report.headline


def test_another_signers_key(signed, kept, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "someone-else"))
    assert "not signed" in only(audit(signed.folder, checkpoint=kept, key=public_key()), "checkpoints").text


def test_another_ledgers_checkpoint(signed, kept, tmp_path):
    other = Writer(tmp_path / "other").start()
    assert "another ledger" in only(audit(other.save(), checkpoint=kept), "checkpoints").text
    other.close()


def test_an_edited_event(signed):
    tamper(signed.folder, "UPDATE events SET body = replace(body, 'the owner', 'nobody')")
    assert "events 1 to 13" in only(audit(signed.folder), "checkpoints").text


def test_cut_events(signed):
    tamper(signed.folder, CUT.format(13))
    assert "the ledger has 12" in only(audit(signed.folder), "checkpoints").text


def test_an_older_copy_needs_an_outside_checkpoint(signed, kept, tmp_path):
    shutil.copytree(signed.folder, tmp_path / "older")
    signed.fetch("/3")
    kept.write_text(sign_checkpoint(signed.save()))
    assert audit(tmp_path / "older").verdict == "self-consistent"
    assert "older copy" in only(audit(tmp_path / "older", checkpoint=kept), "checkpoints").text


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("DELETE FROM events WHERE seq = 13", "13 were numbered"),
        ("UPDATE events SET seq = 14 WHERE seq = 13; UPDATE counter SET events = 14", "follows event 12"),
        ("UPDATE events SET body = x'ff00' WHERE seq = 13", "cannot be read"),
        (
            "UPDATE events SET body = replace(body, '\"research\"', '\"search\"') WHERE seq = 2",
            "stored policy",
        ),
    ],
)
def test_a_broken_ledger_with_no_checkpoint_left(signed, script, words):
    shutil.rmtree(signed.folder / "checkpoints")
    tamper(signed.folder, script)
    assert words in only(audit(signed.folder), "ledger").text


def test_reordered_events(signed):
    swap = "UPDATE events SET seq = 0 WHERE seq = 8; UPDATE events SET seq = 8 WHERE seq = 9;"
    tamper(signed.folder, f"{swap} UPDATE events SET seq = 9 WHERE seq = 0")
    assert failing(audit(signed.folder)) >= {"ledger", "checkpoints"}


def test_a_deleted_request_leaves_its_capture_unaccounted_for(signed):
    tamper(signed.folder, "DELETE FROM events WHERE seq IN (8, 9)")
    assert failing(audit(signed.folder)) == {"ledger", "checkpoints", "archive"}


def test_an_open_intent_is_unknown_only_while_in_flight(signed):
    fields = request_fields(signed.last) | {"id": "open", "url": f"{HARBOUR}/robots.txt", "role": Role.ROBOTS}
    signed.log(Intent(**fields, at=signed.now + 5, policy=signed.policy.sha256, addresses=("127.0.0.1",)))
    assert "no outcome" in only(audit(signed.save()), "ledger").text
    tamper(signed.folder, "INSERT INTO flights VALUES ('open', 'job', 'harbour.example', 'writer', 0)")
    report = audit(signed.folder)
    assert (report.findings, report.as_json()["unknown_outcomes"]) == ([], 1)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("UPDATE events SET host = 'elsewhere.example' WHERE seq = 8", "differs in host"),
        ("UPDATE events SET kind = 'hidden' WHERE seq = 8", "differs in kind"),
        ("UPDATE records SET body = replace(body, 'Lifeboat', 'Invented')", "does not match its hash"),
        ("UPDATE records SET status = 'failed'", "another place, status or count"),
        ("DELETE FROM records", "is missing"),
        ("INSERT INTO records VALUES ('planted', 'e', 'r', 0, 0, 'complete', 0, 0, x'00')", "no event names"),
        ("DELETE FROM extracted_pages", "hides its records"),
        ("UPDATE extracted_pages SET attempt = 1", "not as logged"),
    ],
)
def test_tables(signed, script, words):
    tamper(signed.folder, script)
    assert words in only(audit(signed.folder), "tables").text


@pytest.mark.parametrize("damage", ["changed", "cut", "removed"])
def test_a_damaged_capture_is_reported_with_its_place(signed, damage):
    span, data = span_of(signed, signed.last), signed.warc.read_bytes()
    middle = span.start + span.length // 4
    changed = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    signed.warc.write_bytes({"changed": changed, "cut": data[:-3], "removed": data[: span.start]}[damage])
    found = only(audit(signed.folder), "archive")
    assert (found.url, found.file, found.offset) == (f"{HARBOUR}/2", signed.warc.name, span.start)


@pytest.mark.parametrize("change", [lambda data: b"x" * len(data), lambda data: data[: len(data) // 2]])
def test_a_ledger_file_that_cannot_be_opened(signed, change):
    signed.workspace.close()
    file = signed.folder / "ledger.sqlite"
    file.write_bytes(change(file.read_bytes()))
    assert only(audit(signed.folder), "ledger").file == file.name


def test_a_removed_file(signed):
    signed.warc.unlink()
    report = audit(signed.folder)
    assert (only(report, "archive").file, only(report, "archive").count) == (signed.warc.name, 4)
    states = {check.name: check.state for check in report.checks}
    assert {name for name, state in states.items() if state == "holds"} == {
        *("ledger", "checkpoints", "tables", "withdrawals", "model-input")
    }
    assert {states[name] for name in ("answers", "headers", "robots", "signals", "records")} == {
        "cannot tell"
    }


@pytest.mark.parametrize("line", [0, 1, 2])
def test_a_checkpoint_with_one_wrong_character(signed, kept, line):
    lines = signed.note.split("\n")
    place = min(12, len(lines[line]) - 1)
    lines[line] = lines[line][:place] + ("1" if lines[line][place] != "1" else "2") + lines[line][place + 1 :]
    kept.write_text("\n".join(lines))
    found = only(audit(signed.folder, checkpoint=kept), "checkpoints")
    assert found.text.startswith("this checkpoint is not of this ledger")


@pytest.mark.parametrize(
    "broken",
    [
        "checks.tables.Tables.see",
        "checks.archive.ArchiveFiles.see",
        "checks.ledger.Checkpoints.see",
        "checks.pace.PaceKept.finish",
        "history.History.enter",
        "history.History.leave",
        "traffic.TrafficSummary.see",
        "opening.inspect",
        "opening.unpack",
    ],
)
def test_a_bug_of_ours_is_neither_a_breach_nor_a_pass(signed, monkeypatch, broken):
    def divide(*_):
        return 1 / 0

    monkeypatch.setattr(f"collector.audit.{broken}", divide)
    report = audit(signed.folder)
    assert (report.verdict, report.exit_status) == ("cannot-tell", 3)
    assert any("ZeroDivisionError in" in each.text and ".divide:" in each.text for each in report.findings)


def test_an_audit_writes_nothing_in_the_workspace(signed):
    def files():
        found = (file for file in signed.folder.rglob("*") if file.is_file())
        return {file: file.read_bytes() for file in found}

    signed.workspace.close()
    before = files()
    assert audit(signed.folder, bundle=signed.folder.parent / "all.wacz").verdict == "self-consistent"
    assert files() == before


def test_a_long_history_is_judged_alike_once_it_spills_to_disk(signed, monkeypatch):
    signed.fetch("/2")
    tamper(signed.save().path, "DELETE FROM records")
    in_memory = audit(signed.folder).findings
    monkeypatch.setattr("collector.workspace.scratch.MOST_IN_MEMORY", 2)
    assert audit(signed.folder).findings == in_memory != []


def test_a_capture_that_no_event_names(signed):
    end = signed.warc.stat().st_size
    signed.archive(NewRecord("response", signed.now, "application/http", page(), f"{HARBOUR}/private"))
    assert only(audit(signed.save()), "archive").offset == end


def test_a_file_that_no_event_names(signed):
    shutil.copy(signed.warc, signed.warc.with_name("extra.warc.gz"))
    assert only(audit(signed.folder), "archive").file == "extra.warc.gz"


def test_a_tail_is_a_finding_once_its_writer_is_dead(signed):
    tamper(signed.folder, "INSERT INTO writers (id) VALUES ('0123456789ab')")
    with signed.warc.open("ab") as file:
        file.write(b"\x1f\x8b")
    with signed.workspace.lock("0123456789ab"):
        assert audit(signed.folder).findings == []
    assert "collector resume" in only(audit(signed.folder), "archive").text


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE spans SET start = 'x'",
        "UPDATE spans SET start = -5, length = -1",
        "UPDATE spans SET file = '../ledger.sqlite'",
        "UPDATE spans SET file = x'00ff'",
        "UPDATE events SET host = CAST(x'ff' AS TEXT)",
        "UPDATE events SET body = replace(body, 'https://', 'gopher://')",
        "UPDATE events SET body = replace(body, '127.0.0.1', 'nowhere')",
        "UPDATE events SET body = replace(body, '1800000', '-1e300')",
        "UPDATE events SET body = replace(body, '\"main\"', '7') WHERE seq = 2",
        "UPDATE counter SET events = 'many'",
        "DROP TABLE records",
        "DROP TABLE spans",
        "DROP TABLE counter",
        "DELETE FROM events",
    ],
)
def test_nonsense_is_a_finding_and_no_crash(signed, script, tmp_path):
    tamper(signed.folder, script)
    assert audit(signed.folder, html=tmp_path / "report.html").verdict == "breach"


@pytest.mark.parametrize(
    ("response", "lie", "words"),
    [
        (reply(403), {"outcome": Outcome.FAILED, "refusal": None}, "outcome, refusal"),
        (reply(500), {"status": 404}, "another status"),
        (page(), {"sha256": "0" * 64}, "logged hash"),
        (page(), {"sent_at": 1.0}, "another time"),
        (page(), {"sent": False}, "whether the request was sent"),
        (page(), {"wire_bytes": 1}, "only 1 are logged"),
        (page()[:-9], {}, "cut short"),
        (reply(429, "", {"Retry-After": 9}), {"retry_at": None}, "Retry-After"),
        (page(head='<meta name="robots" content="noai">'), {"signals": ()}, "noai"),
    ],
)
def test_an_outcome_that_was_false_when_written(writer, response, lie, words):
    writer.start().read_rules().fetch("/1", response, lie=lie)
    assert words in only(audit(writer.save()), "answers").text


def test_conduct_is_judged_by_the_bytes_even_when_the_ledger_lies(writer):
    writer.start()
    writer.fetch("/robots.txt", text("User-agent: *\nDisallow: /1"), role=Role.ROBOTS, lie={"status": 404})
    writer.fetch("/.well-known/tdmrep.json", reply(404), role=Role.TDMREP)
    writer.fetch("/1")
    assert failing(audit(writer.save())) == {"answers", "robots"}


def erase(writer, *events):
    """They must be the last in the archive."""
    start = span_of(writer, events[0]).start
    writer.warc.write_bytes(writer.warc.read_bytes()[:start])
    tamper(writer.folder, f"DELETE FROM spans WHERE start >= {start}; DELETE FROM records")
    return Erased(id="w1", archived=tuple(event.stored[0].id for event in events), requests=(writer.last.id,))


def test_an_erasure_passes_and_is_reported(signed, kept):
    call = signed.ask_model(signed.last)
    signed.save()
    signed.log(erase(signed, signed.last, *call))
    report = audit(signed.save(), checkpoint=kept)
    assert report.verdict == "verified"
    assert report.as_json()["counts"]["archive_entries_erased"] == 3


def test_an_erasure_that_is_not_logged(signed):
    erase(signed, signed.last)
    assert failing(audit(signed.folder)) == {"archive", "tables"}


def test_an_erasure_that_is_only_logged(signed):
    signed.log(Erased(id="w1", archived=(signed.last.stored[0].id,), requests=(signed.last.id,)))
    assert failing(audit(signed.save())) == {"archive", "tables"}


def test_an_erasure_beyond_the_withdrawal(signed):
    other = signed.fetch("/3")
    signed.save()
    signed.log(erase(signed, signed.last, other))
    assert only(audit(signed.save()), "withdrawals").url == f"{HARBOUR}/3"


def test_an_erasure_under_no_withdrawal(signed):
    signed.log(replace(erase(signed, signed.last), id="unheard-of"))
    assert "no withdrawal" in only(audit(signed.save()), "withdrawals").text


def test_a_rule_file_may_not_be_erased(signed):
    robots = signed.fetch("/robots.txt", text(""), role=Role.ROBOTS)
    signed.log(Withdrawn(id="w1", entry="harbour.example", reason="the owner asked"))
    signed.save()
    signed.log(erase(signed, signed.last, robots))
    assert "rule file" in only(audit(signed.save()), "withdrawals").text
