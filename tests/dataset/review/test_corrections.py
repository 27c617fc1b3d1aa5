"""A correction belongs to a field of a page, and everything that reads records uses it."""

import json

import pytest

from collector.errors import DamagedEvidence
from collector.queries import Queries
from collector.results import RecordQuery
from tests.support.policies import policy
from tests.support.web import reply

ITEMS = (("Lamp", 10), ("Bell", 20), ("Rope", 30))


def shop(*items, note=""):
    rows = (f"<li><b>{name}</b> <s>{price + 1}</s> <i>{price}</i> <u>GBP</u></li>" for name, price in items)
    return reply(200, f"<title>Shop</title><h1>Shop</h1><p>{note}</p><ul>{''.join(rows)}</ul>")


@pytest.fixture
def schema(tmp_path):
    def write(price, each=None, kind="number"):
        fields = {
            "name": {"type": "string", "x-css": "b"},
            "price": {"type": kind, "x-css": price},
            "currency": {"type": "string", "x-css": "u"},
        }
        top = {"x-each": each} if each else {}
        (tmp_path / "schema.json").write_text(json.dumps({"type": "object", "properties": fields, **top}))
        return tmp_path / "schema.json"

    return write


def correct(collection, name, price):
    (record,) = (each for each in collection.records() if each.data["name"] == name)
    collection.judge(record.id, "price", "wrong", by="a reviewer", correction=price)
    return record.id


def prices(collection):
    return {each.data["name"]: each.data["price"] for each in collection.records()}


def test_a_correction_outlives_a_replay_and_can_still_be_taken_back(collection, web, schema):
    collection.run(web.site({"/": shop(ITEMS[0])}).url(), policy=policy(), schema=schema("em"))
    correct(collection, "Lamp", "10")
    collection.replay(schema=schema("s"))

    (record,) = collection.records()
    assert (record.data["price"], record.corrected) == (10, ("price",))
    assert record.evidence["price"].method == "corrected"
    trace = collection.trace(record.id)
    assert (trace.record.data["price"], trace.record.evidence["price"].quote) == (11, "11")
    assert trace.corrections == {"price": 10}
    (judgement,) = Queries(collection).verdicts(record.id)
    assert judgement.correction.value == 10

    collection.judge(record.id, "price", "correct", by="a reviewer")
    assert prices(collection) == {"Lamp": 11}


def test_a_value_that_the_extractor_has_learned_keeps_its_evidence(collection, web, schema):
    collection.run(web.site({"/": shop(ITEMS[0])}).url(), policy=policy(), schema=schema("s"))
    correct(collection, "Lamp", "10")
    collection.replay(schema=schema("i"))
    (record,) = collection.records()
    assert (record.corrected, record.evidence["price"].quote) == ((), "10")
    assert [each.outcome for each in Queries(collection).verdicts(record.id)] == ["correct"]


def test_a_correction_follows_its_item_and_goes_to_no_other(collection, web, schema):
    collection.run(web.site({"/": shop(*ITEMS)}).url(), policy=policy(), schema=schema("s", "li"))
    correct(collection, "Bell", "19")
    collection.replay(schema=schema("i", "li + li"))
    assert prices(collection) == {"Bell": 19, "Rope": 30}
    collection.replay(schema=schema("i", "li:last-child"))
    assert prices(collection) == {"Rope": 30}


def test_a_correction_is_not_forced_on_a_field_of_another_type(collection, web, schema):
    site = web.site({"/": shop(ITEMS[0])})
    collection.run(site.url(), policy=policy(), schema=schema("s", kind="string"))
    correct(collection, "Lamp", "ten")
    collection.replay(schema=schema("i"))
    assert prices(collection) == {"Lamp": 10}


def test_a_correction_lasts_until_the_page_changes(collection, web, schema):
    site = web.site({"/": shop(ITEMS[0])})
    collection.run(site.url(), policy=policy(), schema=schema("em"))
    correct(collection, "Lamp", "10")
    collection.refresh(full=True)
    collection.replay(schema=schema("s"))
    assert prices(collection) == {"Lamp": 10}
    site.routes["/"] = shop(("Lamp", 14))
    collection.refresh(full=True)
    assert prices(collection) == {"Lamp": 15}


def test_search_sorting_and_filters_use_corrections(collection, web, schema):
    collection.run(web.site({"/": shop(*ITEMS)}).url(), policy=policy(), schema=schema("i", "li"))
    queries = Queries(collection)

    def found(**query):
        return [each.data["name"] for each in queries.find_records(query=RecordQuery(**query)).items]

    assert found(sort="price") == ["Lamp", "Bell", "Rope"]
    correct(collection, "Lamp", "987654")
    correct(collection, "Rope", "(none)")
    assert found(sort="price") == ["Bell", "Lamp", "Rope"]
    assert (found(search="987654"), found(lacks="price")) == (["Lamp"], ["Rope"])


def test_a_lost_correction_is_an_error_until_it_is_given_again(collection, web, schema):
    collection.run(web.site({"/": shop(*ITEMS)}).url(), policy=policy(), schema=schema("s", "li"))
    record = correct(collection, "Bell", "20")
    (collection.path / "private" / "corrections.jsonl").unlink()
    with pytest.raises(DamagedEvidence, match="lacks the logged correction"):
        prices(collection)
    collection.judge(record, "price", "wrong", by="a reviewer", correction="20")
    assert prices(collection) == {"Lamp": 11, "Bell": 20, "Rope": 31}
