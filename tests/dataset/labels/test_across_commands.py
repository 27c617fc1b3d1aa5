"""Labels on pages that were really collected: with a model, a replay, an erasure and the audit."""

import json
import shutil
from pathlib import Path

import pytest

from collector.errors import DamagedEvidence
from collector.workspace.labels import StoredLabel, Subject, keep_labels
from tests.support.audits import audit, failing, only, tamper
from tests.support.crawls import crawl
from tests.support.labels import KINDS, TELLING, labelled, labels_file, text_of
from tests.support.models import StandIn, Stop
from tests.support.policies import policy
from tests.support.web import page, redirect

RUBRIC = """\
guidelines: A forum has readers' posts.
labels:
  kind: {ask: "What kind of page is it?", choices: [forum, shop, news]}
"""


@pytest.fixture
def site(web):
    routes = {
        f"/{n}": page(body=f"<p>{text_of(KINDS[n % 3], n)} Write to a@example.org.</p>") for n in range(12)
    }
    routes["/0"] = page(body="<p>A thread of unshared words.</p>", headers={"Content-Signal": "ai-input=no"})
    return web.site(routes | {"/old": redirect("/1")})


@pytest.fixture
def truth(site, collection):
    crawl(collection, [site.url(f"/{n}") for n in ("old", 0, *range(2, 12))], extract=True)
    return {site.url(f"/{n}"): KINDS[n % 3] for n in range(12)}


@pytest.fixture
def model(tmp_path):
    stand_in = StandIn(
        lambda call: {
            "reason": "",
            "answer": max(KINDS, key=lambda k: sum(w in call.user for w in TELLING[k])),
        }
    )
    (tmp_path / "rubric.yaml").write_text(RUBRIC)
    stand_in.options = {"model": "m", "model_url": stand_in.url, "rubric": tmp_path / "rubric.yaml"}
    yield stand_in
    stand_in.close()


def test_a_model_labels_a_sample_under_the_signals_and_is_not_paid_twice(truth, collection, model):
    assert collection.classify("kind", sample=9, **model.options).by["model"] in (8, 9)
    report = collection.classify("kind", **model.options)
    assert report.by == {"model": 11, "classifier": 1} and len(model.calls) == 11
    assert "no-model-input 1" in report.notes[0] and "came from a model" in report.finding
    sent = "".join(json.dumps(call.body) for call in model.calls)
    assert "readers' posts" in sent and "unshared" not in sent and "a@example.org" not in sent
    assert all(
        label.value == truth[url] for url, label in labelled(collection).items() if label.by == "model"
    )
    assert {call.purpose for call in collection.model_log()} == {"classify"}
    assert failing(audit(collection.workspace)) == set()


def test_the_dollar_cap_stops_the_sample_and_the_exit_status_says_so(truth, collection, cli, model):
    collection.resume(policy=policy(limits={"model_dollars": 0.012}))
    options = ("--model", "m", "--model-url", model.url, "--rubric", "rubric.yaml", "--price", "1,1")
    (report,) = cli.rows("classify", "kind", *options, expect=3)
    assert 5 <= len(model.calls) < 11 and report["dollars"] <= 0.012 and "model_dollars" in report["stopped"]
    assert None not in labelled(collection).values()


def test_the_quality_rubric_and_an_answer_off_its_scale(truth, collection, model):
    answers = iter([9, "high", *[1, 2, 4] * 3])
    model.script = lambda call: Stop(text=json.dumps({"answer": next(answers)}))
    report = collection.classify("quality", model="m", model_url=model.url)
    assert report.by["model"] == 9 and "no-usable-answer 2" in report.notes[0]
    assert model.calls[0].schema["properties"]["answer"]["enum"] == [0, 1, 2, 3, 4, 5]
    assert {label.value for label in labelled(collection, "quality").values()} <= {1, 2, 3, 4}


def test_the_toxicity_model_teaches_under_the_signals(truth, collection, monkeypatch):
    read = []

    def toxicity(texts, workers, report):
        read.extend(texts)
        return [0.9 - len(text) / 1e5 if "basket" in text else 0.01 for text in texts]

    monkeypatch.setattr("collector.llm.pretrained.catalog.installed", lambda model: None)
    monkeypatch.setattr("collector.llm.pretrained.toxicity.toxicity", toxicity)
    assert collection.classify("toxic", model="toxicity").by == {"model": 11, "classifier": 1}
    assert not any("unshared" in text for text in read)
    assert {truth[url] for url, x in labelled(collection, "toxic").items() if x.value > 0.8} == {"shop"}


def test_labels_outlive_a_replay_and_go_with_an_erasure(truth, collection, tmp_path):
    moved = list(truth)[1]
    given = {
        url.replace("/1", "/old") if url == moved else url: f"private-{kind}" for url, kind in truth.items()
    }
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", given))
    before = labelled(collection)
    assert before[moved].by == "people"
    collection.replay(schema="document")
    assert labelled(collection) == before and failing(audit(collection.workspace)) == set()
    collection.withdraw(moved.removesuffix("/1"), reason="asked", erase=True)
    assert not any(b"private-" in file.read_bytes() for file in collection.path.rglob("*") if file.is_file())
    assert failing(audit(collection.workspace)) == set()


def test_labels_follow_a_refresh_unless_the_page_changed(site, truth, collection, tmp_path):
    ids, urls = {record.url: record.id for record in collection.records()}, list(truth)
    file = labels_file(tmp_path / "labels.csv", {ids[url]: truth[url] for url in urls}, ("id", "kind"))
    collection.classify("kind", labels=file)
    site.routes["/2"] = page(body=f"<p>{text_of('shop', 'new')}</p>")
    site.routes["/3"] = page(body=f"<p>{text_of('forum', 3)} Write to a@example.org.</p><!-- 12 ms -->")
    collection.refresh()
    assert "`collector classify kind` carries" in collection.export(tmp_path / "out").notes[-1]
    for _ in range(2):
        report = collection.classify("kind")
        assert report.by == {"people": 11, "classifier": 1} and labelled(collection)[urls[2]].value == "shop"
        assert "same values: 11." in report.notes[0] and "labelling again: 1." in report.notes[1]
    assert collection.classify("kind", "all").taught == 12
    labels_file(file, {ids[url]: truth[url] for url in urls[:-1]}, ("id", "kind"))
    for teacher in ({"labels": file}, {}):
        assert collection.classify("kind", **teacher).by == {"people": 10, "classifier": 2}
    assert failing(audit(collection.workspace)) == set()


def test_a_model_is_not_shown_a_page_whose_site_has_since_said_no(site, truth, collection, model):
    (first,) = collection.jobs()
    site.routes["/3"] = page(body="<p>Gone private.</p>", headers={"Content-Signal": "ai-input=no"})
    collection.refresh()
    assert "no-model-input 2" in collection.classify("kind", first.id, **model.options).notes[0]
    assert len(model.calls) == 10


def test_an_items_label_follows_its_values_through_a_replay(web, collection, tmp_path):
    def schema(each):
        fields = {"name": {"type": "string", "x-css": "b"}}
        (tmp_path / "s.json").write_text(json.dumps({"type": "object", "x-each": each, "properties": fields}))
        return tmp_path / "s.json"

    site = web.site(
        {"/": page(body="<ul><li><b>Apple</b><li class=x><b>Leek</b><li class=x><b>Pear</b></ul>")}
    )
    collection.run(site.url(), policy=policy(), schema=schema("li"))
    given = dict(
        zip((record.id for record in collection.records()), ("fruit", "green", "fruit"), strict=True)
    )
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", given, ("id", "kind")))
    collection.replay(schema=schema("li.x"))
    assert [(r.data["name"], r.labels["kind"].value) for r in collection.records()] == [
        ("Leek", "green"),
        ("Pear", "fruit"),
    ]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("UPDATE labels SET body = CAST(replace(body, 'shop', 'news') AS BLOB)", "does not match its hash"),
        ("UPDATE labels SET choice = 'news'", "indexed with another value"),
        ("DELETE FROM labels", "is missing"),
    ],
)
def test_the_audit_finds_a_changed_label(truth, collection, tmp_path, change, fault):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", truth))
    tamper(
        collection.path, f"{change} WHERE request = (SELECT min(request) FROM labels WHERE choice = 'shop')"
    )
    assert fault in only(audit(collection.workspace), "tables").text
    if "hash" in fault:
        with pytest.raises(DamagedEvidence):
            labelled(collection)


def test_a_read_only_workspace_from_before_labels_opens_unchanged(collection, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[2] / "released" / "workspace-0.1.0.zip", tmp_path)
    before = (collection.path / "ledger.sqlite").read_bytes()
    monkeypatch.setattr("os.access", lambda path, mode: False)
    records = [record for job in collection.jobs() for record in collection.records(job.id)]
    assert records and not any(record.labels for record in records)
    assert failing(audit(collection.path)) == set()
    assert (collection.path / "ledger.sqlite").read_bytes() == before


def test_a_rounds_spelling_of_a_choice_makes_no_second_class(truth, collection):
    first, second, *_ = (Subject(record.request, "") for record in collection.records())
    for subject, spelling in ((first, "forum"), (second, "Forum")):
        with collection.workspace.write() as transaction:
            given = [(subject, StoredLabel(spelling, 1, "people", "a round"))]
            keep_labels(transaction, collection.job().id, "kind", given)
    assert [record.labels["kind"].value for record in collection.records() if record.labels] == ["forum"] * 2
