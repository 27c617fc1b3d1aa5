"""A model as the teacher: `learn --model`, and `--model --learn`."""

import json
import re

import pytest

from collector.errors import CollectorError, UsageError
from collector.queries import extraction_settings
from collector.web.offer import Offer
from tests.support.lessons import BOOK, MENU, book, book_page, stated
from tests.support.models import CLAUDE, said
from tests.support.policies import policy, policy_file
from tests.support.service import serving
from tests.support.web import reply

NAMES = ("title", "author", "isbn", "topics")
FIELDS = {name: BOOK[name] for name in NAMES}


def wanted(number):
    return stated({name: book(number)[name] for name in NAMES})


def reader(call):
    """A model that is right about every book."""
    if call.is_check:
        return {}
    values = wanted(int(re.search(r"Stock number (\d+)", call.page)[1]))
    return {name: list(map(said, v)) if isinstance(v, list) else said(v) for name, v in values.items()}


def usual(n):
    return book_page(book(n)).replace("<table>", f"<p>Stock number {n}</p><table>")


def redesigned(n):
    b = book(n)
    isbn = f"<dt>ISBN</dt><dd>{b['isbn']}</dd>" if b["isbn"] else ""
    return (
        f"<body>{MENU}<article><header><h2>{b['title']}</h2></header><dl><dt>By</dt>"
        f"<dd>{b['author']}</dd>"
        f"{isbn}</dl><p>{' '.join(f'<em>{each}</em>' for each in b['topics'])}</p>"
        f"<p>Stock number {n}</article>"
    )


def repurposed(n):
    """The same structure, but the heading now holds something else."""
    return usual(n).replace("<h1>", f"<h1>Offer {n} of the week</h1><p>").replace("</h1><p class", "<p class")


@pytest.fixture(autouse=True)
def reading(model):
    model.script = reader


def test_learn_writes_rules_that_need_no_model(school, collection, model):
    school.hold({f"/{n}": usual(n) for n in range(24)}, FIELDS)
    report = collection.learn(model=CLAUDE, out=school.out)
    calls = len(model.calls)
    assert report.model_calls == calls <= 24 and report.spot_check[0] == report.spot_check[1] > 0
    assert report.teacher == f"model {CLAUDE}"
    assert [record.data for record in school.extract()] == list(map(wanted, range(24)))
    assert len(model.calls) == calls and not collection.audit().findings


def test_rules_do_the_rest_and_a_new_design_is_learned_too(school, collection, model, cli, tmp_path):
    school.hold({f"/{n}": (usual if n < 25 else redesigned)(n) for n in range(50)}, FIELDS)
    use = collection.replay(model=CLAUDE, learn=True).extraction.model_use
    records, calls = school.records(), len(model.calls)
    assert [record.data for record in records] == list(map(wanted, range(50)))
    assert use.calls == calls <= 48 and use.learning.templates == 2
    assert use.learning.pages_by_rules == sum(not record.calls for record in records) >= 26
    assert use.learning.calls_saved >= 40 and use.learning.agreed == use.learning.checked > 0
    assert not collection.audit().findings
    collection.export(tmp_path / "dataset")
    assert f"rules taught by {CLAUDE}" in (tmp_path / "dataset/README.md").read_text()

    assert "Rules for 2 templates read" in cli("replay").stdout
    assert len(model.calls) == calls  # the same pages are chosen, and their replies are in the archive


def test_a_run_learns_as_it_goes_and_the_service_takes_the_rules(collection, model, web, tmp_path):
    site = web.site({f"/{n}": reply(200, usual(n)) for n in range(16)})
    (schema := tmp_path / "book.json").write_text(json.dumps({"type": "object", "properties": FIELDS}))
    seeds = [site.url(f"/{n}") for n in range(16)]
    report = collection.run(seeds[:14], policy=policy(), schema=schema, model=CLAUDE, learn=True)
    assert {each.url: each.data for each in collection.records()} == {seeds[n]: wanted(n) for n in range(14)}
    assert report.extraction.model_use.learning.pages_by_rules >= 5

    collection.learn(model=CLAUDE, out=tmp_path / "learned.yaml")
    calls = len(model.calls)
    offer = Offer.load([str(policy_file(tmp_path / "policy.yaml"))], [str(tmp_path / "learned.yaml")], (), {})
    with serving(collection, offer) as caller:
        job = "/jobs/" + caller.order("/jobs", seeds=seeds[14:], schema="learned")["id"]
        assert caller.ended(job)["state"] == "done"
        served = {each["url"]: each["data"] for each in caller.every(f"{job}/records")}
    assert served == {seeds[n]: wanted(n) for n in (14, 15)}
    assert len(model.calls) == calls and not collection.audit().findings


def test_the_spot_check_finds_a_change_that_leaves_the_structure_alone(school, collection):
    school.hold({f"/{n}": (repurposed if n >= 20 else usual)(n) for n in range(32)}, FIELDS)
    use = collection.replay(model=CLAUDE, learn=True).extraction.model_use
    assert [record.data for record in school.records()] == list(map(wanted, range(32)))
    assert use.learning.relearned and use.learning.agreed < use.learning.checked


def test_an_invented_value_teaches_nothing(school, collection, model):
    model.script = lambda call: reader(call) | {"author": said("Ann Onymous")}
    school.hold({f"/{n}": usual(n) for n in range(8)}, FIELDS)
    collection.learn(model=CLAUDE, out=school.out)
    assert {record.fields["author"] for record in school.extract()} == {"no-rule"}


def test_the_cap_and_the_sites_signals_hold(school, collection, model):
    closed = usual(0).replace("<body>", '<meta name="robots" content="noai"><body>')
    school.hold({"/0": closed} | {f"/{n}": usual(n) for n in range(1, 8)}, FIELDS)
    collection.learn(model=CLAUDE, out=school.out)
    assert model.calls and not any("Stock number 0" in call.page for call in model.calls)

    model.calls.clear()
    collection.replay(policy=policy(limits={"model_dollars": 0}))
    with pytest.raises(CollectorError, match="model_dollars"):
        collection.learn(model="claude-sonnet-5-5", out=school.out)
    assert model.calls == []


@pytest.mark.parametrize("options", [{}, {"model": CLAUDE, "batch": True}, {"model": CLAUDE, "sample": 2}])
def test_what_learning_cannot_go_with(options):
    with pytest.raises(UsageError, match="`learn`"):
        extraction_settings(learn=True, **options)
