"""A redaction is not signed, so it must neither hide a breach nor make one up."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as replace_fields

from collector.audit import bundling
from collector.audit.release import BundleFilter, redacted_copy
from collector.audit.site_view import SiteView
from collector.ledger.events import PolicySet
from collector.values import Role
from collector.workspace.checkpoints import public_key, sign_checkpoint
from tests.support.audits import audit, failing, only
from tests.support.web import page, reply


@pytest.fixture
def file(tmp_path):
    return tmp_path / "evidence.wacz"


@pytest.fixture
def signed(writer, tmp_path):
    def sign():
        (tmp_path / "kept.txt").write_text(sign_checkpoint(writer.save()))
        return tmp_path / "kept.txt"

    return sign


def without(line):
    """A bundler that takes one line out of every record."""
    return lambda record, *args, **more: redacted_copy(
        replace(record, block=record.block.replace(line, b"")), *args, **more
    )


def assert_not_verified(file, checkpoint):
    for trusted in ({"checkpoint": checkpoint}, {"key": public_key()}):
        report = audit(file, **trusted)
        assert (report.exit_status, report.as_json()["verified_through"]) == (3, 0)
        assert "no checkpoint vouches" in only(report, "checkpoints").text


def test_a_policy_that_was_eased_as_a_redaction_is_not_verified(writer, file, signed, monkeypatch):
    def eased(event):
        if event.kind() != PolicySet.kind():
            return event
        return replace_fields(event, policy=event.policy | {"scope": event.policy["scope"] | {"deny": []}})

    writer.start(scope={"deny": ["harbour.example/staff"]}).read_rules().fetch("/staff")
    kept = signed()
    monkeypatch.setattr(bundling, "shown", eased)
    assert failing(audit(writer.workspace, bundle=file)) == {"scope"}
    assert_not_verified(file, kept)


def test_a_request_that_was_withheld_as_another_sites_is_not_verified(writer, file, signed, monkeypatch):
    show = SiteView.show
    writer.start().read_rules("User-agent: *\nDisallow: /staff")
    hidden = writer.fetch("/staff").id
    kept = signed()
    monkeypatch.setattr(SiteView, "show", lambda view, e: None if e.id == hidden else show(view, e))
    assert failing(audit(writer.workspace, bundle=file, site="harbour.example")) == {"robots"}
    report = audit(file, checkpoint=kept)
    assert (report.verdict, report.as_json()["verified_through"]) == ("self-consistent", 0)


def test_a_request_that_lost_a_header_is_not_verified(writer, file, signed, monkeypatch):
    writer.start().read_rules().fetch("/1", headers=[("X-Member", "7")])
    kept = signed()
    monkeypatch.setattr(bundling, "redacted_copy", without(b"X-Member: 7\r\n"))
    assert failing(audit(writer.workspace, bundle=file)) == {"headers"}
    assert_not_verified(file, kept)


def test_a_response_that_lost_its_signal_is_judged_by_the_ledgers(writer, file, monkeypatch):
    writer.start().read_rules()
    writer.ask_model(writer.fetch("/1", page(headers={"tdm-reservation": 1})))
    monkeypatch.setattr(bundling, "redacted_copy", without(b"tdm-reservation: 1\r\n"))
    monkeypatch.setattr(BundleFilter, "allows", lambda *_: True)
    found = failing(audit(writer.save(), bundle=file))
    assert found and failing(audit(file)) == found


def test_responses_without_their_cookies_are_verified_though_they_grew(writer, file, signed):
    terse = b"HTTP/1.1 200 OK\r\nset-cookie:a=1\r\n" + b"vary:x\r\n" * 20 + b"content-length:2\r\n\r\n# "
    writer.start().fetch("/robots.txt", terse, role=Role.ROBOTS)
    writer.fetch("/.well-known/tdmrep.json", reply(404), role=Role.TDMREP)
    writer.fetch("/1")
    kept = signed()
    assert audit(writer.workspace, bundle=file).findings == []
    report = audit(file, checkpoint=kept, key=public_key())
    assert (report.verdict, report.as_json()["counts"]["responses_redacted"]) == ("verified", 1)
