"""After an alarm, the last good records teach rules for the new pages, if enough of them agree."""

import json

import pytest

from collector.errors import CollectorError, UsageError
from collector.web.offer import Offer
from tests.extract.test_health import Shop, exported, found, prices, with_list_price
from tests.support.datasets import prose
from tests.support.policies import policy
from tests.support.service import serving
from tests.support.web import page

RIGHT = [n + 20.5 for n in range(1, 9)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "repaired.yaml"


@pytest.fixture
def shop(web, tmp_path, collection):
    """A shop that was collected with learned rules."""
    shop = Shop(web, tmp_path)
    shop.write_schema({"name": {"type": "string"}, "price": {"type": "number"}, "code": {"type": "string"}})
    shop.run(collection)
    rows = "".join(f"{shop.site.url(f'/b/{n}')},{prose(n, 3)},{20 + n}.5,B{n}X77\n" for n in (2, 3, 4))
    (tmp_path / "examples.csv").write_text(f"url,name,price,code\n{rows}")
    collection.learn(examples=tmp_path / "examples.csv", out=tmp_path / "learned.yaml")
    assert collection.replay(schema=tmp_path / "learned.yaml").complete
    return shop


def redesigned(price):
    return lambda n: f'<p class="price">£{n + 40}.00</p><div><b class="ours">£{price(n)}</b></div>'


def test_from_an_alarm_to_good_records_and_later_refreshes(collection, shop, cli, out):
    shop.price, shop.label = redesigned(lambda n: n + 20.5 if n > 2 else 5), lambda n: "EAN"
    shop.numbers.append(9)
    assert "collector learn" in cli("refresh", expect=3).stdout
    said = cli("learn", "--repair", "--out", out).stdout
    assert "6 of 8 pages agree" in said and "price: 21.5, now 5" in said
    assert collection.replay(schema=out).complete
    assert prices(exported(collection)) == [5, 5, *RIGHT[2:], 29.5]
    shop.price = redesigned(lambda n: n + 10.5)
    assert collection.refresh().complete
    assert prices(exported(collection)) == [n + 10.5 for n in range(1, 10)]
    assert {record.data["code"] for record in collection.records()} == {f"B{n}X77" for n in range(1, 10)}


@pytest.mark.parametrize("former", ["", "<s>£{}</s>", "<i>Was £{}</i>"])
def test_it_refuses_if_too_few_pages_agree(collection, shop, out, former):
    shop.price = lambda n: (
        f"<div><div><b>£{n + 20.5 if n < 3 else n}</b> {former.format(n + 20.5)}</div></div>"
    )
    shop.label = lambda n: "EAN"
    assert found(collection.refresh())
    with pytest.raises(CollectorError, match=r"too few pages agree.*`price` does on [012] of 8 pages"):
        collection.learn(repair=True, out=out)
    assert not out.exists()


def test_a_sale_that_raised_no_alarm_does_not_hinder_the_repair_of_another_field(collection, shop, out):
    shop.price, shop.label = lambda n: f'<p class="price">£{n}.25</p>', lambda n: "EAN"
    assert found(collection.refresh()) == [("field-lost", "code", 8)]
    assert collection.learn(repair=True, out=out).repair.agreed == 8
    assert collection.replay(schema=out).complete
    assert prices(exported(collection)) == [n + 0.25 for n in range(1, 9)]


def test_a_price_that_changed_in_the_redesign_is_not_held_once_the_rest_are_mended(collection, shop, out):
    shop.price = lambda n: f"<section><div><b>£{n + 20 if n < 7 else n}.50</b></div></section>"
    assert found(collection.refresh()) == [("field-lost", "price", 8)]
    assert collection.learn(repair=True, out=out).repair.agreed == 6
    assert collection.replay(schema=out).complete
    assert prices(exported(collection)) == [7.5, 8.5, *RIGHT[:6]]


def test_only_a_broken_selector_gives_way_to_rules(collection, web, tmp_path, out):
    shop = Shop(web, tmp_path)
    shop.run(collection)
    shop.price = with_list_price
    collection.refresh()
    assert collection.learn(repair=True, out=out).repair.fields == {"price": (8, 8)}
    assert out.read_text().count("x-css") == 2
    assert collection.replay(schema=out).complete
    assert prices(exported(collection)) == RIGHT


def test_a_listing_whose_items_have_moved_on(collection, web, tmp_path, out):
    def item(n):
        return {"ship": f"Ship {prose(n, 2)}", "port": f"Port {n}"}

    def board(numbers, row):
        return page(
            body=f"<main><h1>Calls</h1><ul>{''.join(row.format(**item(n)) for n in numbers)}</ul></main>"
        )

    fields = {"ship": {"type": "string", "x-css": "b"}, "port": {"type": "string", "x-css": "i"}}
    (tmp_path / "calls.json").write_text(json.dumps({"type": "object", "x-each": "li", "properties": fields}))
    site = web.site({"/": board(range(10), "<li><b>{ship}</b> <i>{port}</i>")})
    collection.run(site.url(), policy=policy(), schema=tmp_path / "calls.json")
    site.routes["/"] = board(range(3, 13), "<li><b>{port}</b> <i>{ship}</i>")
    assert found(collection.refresh())
    assert collection.learn(repair=True, out=out).repair.fields == {"ship": (7, 10), "port": (7, 10)}
    assert collection.replay(schema=out).complete
    ships = {row["data"]["port"]: row["data"]["ship"] for row in exported(collection).rows}
    assert ships == {item(n)["port"]: item(n)["ship"] for n in range(3, 13)}


def test_a_first_job_and_a_notice_cannot_be_repaired(collection, shop, out):
    with pytest.raises(UsageError, match="good records from an earlier job"):
        collection.learn(repair=True, out=out)
    with pytest.raises(UsageError, match="name the teacher"):
        collection.learn(repair=True, corrections=True, out=out)
    shop.down = shop.numbers
    collection.refresh()
    with pytest.raises(UsageError, match="refresh when the site is back"):
        collection.learn(repair=True, out=out)


def test_rules_that_miss_an_example_are_not_repaired_into_good_ones(collection, shop, tmp_path, out):
    with (tmp_path / "examples.csv").open("a") as examples:
        examples.write(f"{shop.site.url('/b/5')},,null,\n")
    assert collection.learn(examples=tmp_path / "examples.csv", out=tmp_path / "learned.yaml").contradicted
    collection.replay(schema=tmp_path / "learned.yaml")
    collection.refresh()
    with pytest.raises(UsageError, match="miss one of their examples"):
        collection.learn(repair=True, out=out)


def test_the_service_repairs_and_replays(collection, shop, tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(policy().stored))
    shop.price = with_list_price
    job = collection.refresh().job
    with serving(collection, Offer.load([str(tmp_path / "policy.yaml")], (), (), {})) as service:
        assert service.post(f"/api/jobs/{job}/learn", json={"repair": True}).status_code == 202
        assert service.ended(f"/jobs/{job}/learn")["report"]["repair"]["agreed"] == 8
        assert service.post(f"/api/jobs/{job}/replay", json={"learned": True}).status_code == 202
        assert service.ended(f"/jobs/{job}")["records"] == {"complete": 8}
