"""A workspace that a released version stored must open, whole, in this one. `freeze.py` makes them."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from collector.collection import Collection


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def kept(request, tmp_path):
    """What that version printed. Its workspace is now the `collection` fixture's."""
    shutil.unpack_archive(Path(__file__).with_name(f"workspace-{request.param}.zip"), tmp_path)
    return tmp_path / "kept"


def assert_still_shown(rows, file):
    """A later version may add keys, but not lose or change one."""
    then = [json.loads(line) for line in file.read_text().splitlines()]
    now = msgspec.json.decode(msgspec.json.encode(list(rows)))
    assert len(now) == len(then)
    for old, new in zip(then, now, strict=True):
        assert {key: new.get(key) for key in old if old[key]} == {key: old[key] for key in old if old[key]}


def verdict(collection, kept, *archives):
    report = collection.audit(archives, checkpoint=kept / "checkpoint.txt", key=str(kept / "key.txt"))
    return report.headline.partition(":")[0], list(report.findings)


def test_it_shows_what_it_showed(kept, collection):
    assert_still_shown(collection.log(), kept / "log.jsonl")
    jobs = collection.jobs()
    assert sorted(f"{job.id}.records.jsonl" for job in jobs) == sorted(
        f.name for f in kept.glob("*.records.*")
    )
    for job in jobs:
        records = list(collection.records(job.id))
        assert_still_shown(records, kept / f"{job.id}.records.jsonl")
        assert [collection.trace(record.id).record for record in records] == records


def test_it_audits_replays_and_exports(kept, collection, tmp_path):
    assert verdict(collection, kept) == ("Verified", [])
    for job in (job for job in collection.jobs() if job.source != "survey"):
        before = {record.sha256 for record in collection.records(job.id)}  # none, if it only collected
        assert collection.replay(job.id, model="embedded").complete
        after = {record.sha256 for record in collection.records(job.id)}
        assert after and after == (before or after)
    assert collection.export(tmp_path / "dataset", parquet=False).rows
    assert verdict(collection, kept) == ("Verified", [])


@pytest.mark.parametrize("is_writable", [True, False])
def test_its_agent_jobs_are_counted_as_they_were(kept, collection, monkeypatch, is_writable):
    if not is_writable:
        monkeypatch.setattr("os.access", lambda path, mode: False)
    (job,) = (job for job in collection.jobs() if job.source == "agent")
    status = collection.standing(job.id)
    assert status.complete and status.outcomes == job.outcomes != {}
    assert verdict(collection, kept) == ("Verified", [])


def test_its_bundle_audits(kept, tmp_path):
    assert verdict(Collection(tmp_path / "elsewhere"), kept, kept / "bundle.wacz") == ("Verified", [])
