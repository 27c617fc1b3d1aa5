"""Following a dataset's id through a bundle, with no workspace."""

import base64
import gzip
import json
import zipfile

import pytest

from collector.collection import Collection
from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.ledger.checkpoint import leaf_hash
from tests.support.audits import members, repack
from tests.support.policies import policy
from tests.support.web import page, reply


@pytest.fixture
def site(web):
    return web.site({f"/{n}": page(title=f"Story {n}", body=f"<p>{f'word{n} ' * 60}</p>") for n in range(2)})


@pytest.fixture
def row(site, collection, tmp_path):
    collection.run([site.url("/0"), site.url("/1")], policy=policy())
    collection.export(tmp_path / "dataset", formats=["jsonl", "markdown"])
    collection.audit(bundle=tmp_path / "study.wacz")
    return json.loads((tmp_path / "dataset" / "train.jsonl").read_text().splitlines()[0])


@pytest.fixture
def trace(tmp_path):
    with Collection(tmp_path / "none") as outsider:
        yield lambda name, **more: outsider.trace_in_bundle(name, tmp_path / "study.wacz", **more)


def test_it_tells_what_the_workspace_tells(row, trace, collection, tmp_path):
    found, whole = trace(row["id"][:8].upper(), dataset=tmp_path / "dataset"), collection.trace(row["id"])
    assert [getattr(found, name) for name in ("id", "url", "sha256", "fetched")] == [
        row[name] for name in ("id", "url", "sha256", "fetched")
    ]
    withheld = {"record", "capture", "offset", "conversion", "route", "dataset"}
    assert {name for name, value in vars(found).items() if value != getattr(whole, name)} <= withheld
    assert (found.record, found.capture, found.verdict.allowed) == (None, None, True)
    assert (found.dataset.state, found.offset, found.withdrawn) == ("holds", None, False)
    with pytest.raises(NotFound, match="several"):
        trace("")
    with pytest.raises(NotFound, match="newer than the bundle"):
        trace("nothing")
    with pytest.raises(UsageError, match="not an exported dataset"):
        trace(row["id"], dataset=tmp_path)


def test_a_changed_or_later_dataset_does_not_pass(row, cli, collection, tmp_path):
    words = "trace", row["id"], "--bundle", "study.wacz", "--dataset", "dataset"
    collection.export(tmp_path / "later")
    assert "cannot tell" in cli(*words[:-1], "later", expect=3).stdout
    next((tmp_path / "dataset" / "markdown").rglob("*.md")).write_text("Another story")
    (tmp_path / "dataset" / "train.jsonl").unlink()
    assert sorted(cli.rows(*words, expect=1)[0]["dataset"]["changed"]) == ["markdown", "train.jsonl"]
    assert "--bundle" in cli("trace", row["id"], "-w", "study.wacz", expect=2).stderr


def test_a_withdrawn_page_and_another_exports_record_are_told(row, trace, collection, tmp_path):
    collection.withdraw(row["url"], reason="asked")
    collection.export(tmp_path / "dataset")
    collection.audit(bundle=tmp_path / "study.wacz")
    found = trace(row["id"], dataset=tmp_path / "dataset")
    assert (found.withdrawn, found.dataset.state, found.exit_status) == (True, "other-pages", 1)


def test_an_unchanged_page_leads_to_the_capture_with_its_body(web, collection, trace, tmp_path):
    site = web.site({"/": reply(200, "<title>Quay</title><p>The quay is open.</p>", {"ETag": '"1"'})})
    collection.run(site.url(), policy=policy())
    site.routes["/"] = reply(304)
    collection.run(site.url(), policy=policy())
    collection.audit(bundle=tmp_path / "study.wacz", bodies=True)
    found = trace(next(collection.records()).id)
    with zipfile.ZipFile(tmp_path / "study.wacz") as package:
        there = gzip.decompress(package.read("archive/captures.warc.gz")[found.offset :])
    assert found.status == 304 and b"The quay is open." in there


def test_an_altered_ledger_is_refused(row, trace, tmp_path):
    def elsewhere(events):
        return events.replace(row["url"].encode(), b"http://other.example/")

    repack(tmp_path / "study.wacz", "ledger/events.jsonl", elsewhere)
    with pytest.raises(DamagedEvidence, match="not the ones that its checkpoint signed"):
        trace(row["id"])


def test_a_policy_that_no_checkpoint_vouches_for_is_marked(row, trace, tmp_path):
    def with_other_purpose(line):
        entry = json.loads(line)
        if '"purpose":"research"' in (body := entry["body"]):
            entry["leaf"] = base64.b64encode(leaf_hash(body.encode())).decode()
            entry["body"] = body.replace('"purpose":"research"', '"purpose":"search"')
        return json.dumps(entry).encode() + b"\n"

    assert not trace(row["id"]).redacted
    file = tmp_path / "study.wacz"
    (policy_file,) = (name for name in members(file) if name.startswith("policy/"))
    repack(file, policy_file, lambda data: data.replace(b'"purpose": "research"', b'"purpose": "search"'))
    repack(file, "ledger/events.jsonl", lambda data: b"".join(map(with_other_purpose, data.splitlines())))
    found = trace(row["id"])
    assert found.policies[found.fetched_under]["purpose"] == "search" and found.redacted
