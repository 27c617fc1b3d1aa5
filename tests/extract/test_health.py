"""A job is held against the last good one: a broken reading raises an alarm, and a real change does not."""

import json
from datetime import UTC, datetime

import pytest

from collector.errors import UsageError
from collector.web.offer import Offer
from collector.workspace.last_good import last_good_records
from collector.workspace.view import Audience, View
from tests.support.audits import audit, failing
from tests.support.datasets import Output, prose
from tests.support.policies import policy
from tests.support.service import serving
from tests.support.web import page, reply, text

FIELDS = {
    "name": {"type": "string", "x-css": "h1"},
    "price": {"type": "number", "x-css": ".main .price", "x-first": True},
    "stock": {"type": "string", "x-css": ".main .stock"},
    "code": {"type": "string", "x-pattern": r"ISBN\W+(\w+)"},
}
DOWN = "<title>Wartung</title><h1>Wir sind gleich zurück</h1><p>Bitte später wiederkommen. Anfrage {}</p>"


class Shop:
    """Its pages are made from `price`, `stock` and `label`, which a test replaces. A sitemap lists them."""

    def __init__(self, web, folder, count=8):
        self.numbers, self.dates, self.down = list(range(1, count + 1)), {}, ()
        self.price = lambda n: f'<p class="price">£{n + 20}.50</p>'
        self.stock = lambda n: "In stock" if n % 2 else "Sold out"
        self.label = lambda n: "ISBN"
        self.site = web.site({"*": self._answer})
        self.schema = folder / "book.json"
        self.write_schema(FIELDS)

    def write_schema(self, fields):
        self.schema.write_text(json.dumps({"type": "object", "properties": fields}))

    def run(self, collection, schema=None):
        return collection.run(self.site.url("/map.xml"), policy=policy(), schema=schema or self.schema)

    def _answer(self, hit):
        if hit.path == "/map.xml":
            dated = {n: f"<lastmod>{date}</lastmod>" for n, date in self.dates.items()}
            listed = (
                f"<url><loc>{self.site.url(f'/b/{n}')}</loc>{dated.get(n, '')}</url>" for n in self.numbers
            )
            return text(f"<urlset>{''.join(listed)}</urlset>", "text/xml")
        if not hit.path.startswith("/b/"):
            return reply(404)
        n = int(hit.path[3:])
        if n in self.down:
            return reply(200, DOWN.format(len(self.site.hits)))
        state = "yes" if self.stock(n) == "In stock" else "no"
        return reply(
            200,
            f'<title>Books</title><main><div class="main"><h1>{prose(n, 3)}</h1>{self.price(n)}'
            f'<p class="{state} stock">{self.stock(n)}</p></div><p>{prose(f"blurb {n}", 60)}</p>'
            f"<table><tr><th>{self.label(n)}</th><td>B{n}X77</td></tr><tr><th>Cover</th><td>Soft</td></tr></table>"
            f'<aside><div class="tile"><b>£21.50</b> <i>{self.stock(n + 1)}</i></div></aside></main>',
        )


@pytest.fixture
def shop(web, tmp_path):
    return Shop(web, tmp_path)


def with_list_price(n):
    return f'<p class="price">£{n + 40}.00</p><p class="price">£{n + 20}.50</p>'


def found(report):
    return [(alarm.kind, alarm.field, alarm.pages) for alarm in report.alarms]


def exported(collection):
    folder = collection.path.parent / "out"
    return Output(folder, collection.export(folder, "all", formats="jsonl", keep_near_duplicates=True))


def prices(output):
    return sorted(row["data"]["price"] for row in output.rows)


def test_a_list_price_raises_an_alarm_until_the_site_is_well(collection, shop, cli):
    shop.run(collection)
    good, right = exported(collection), shop.price
    shop.price = with_list_price
    shop.numbers.append(9)
    said = cli("refresh", expect=3).stdout
    assert "`price` changed on 9 pages" in said and "collector accept" in said
    assert "before: 2" in said and "after:  4" in said
    status = collection.standing()
    assert (status.state, status.records) == ("incomplete", {"partial": 9})
    assert all("alarm" in record.flags for record in collection.records(status="partial"))
    assert (list(collection.records(status="complete")), list(collection.changes())) == ([], [])
    during = exported(collection)
    assert (during.rows, during.report.complete) == (good.rows, False)
    with collection.workspace.read() as ledger:
        pairs = last_good_records(View(collection.workspace, ledger, Audience.PIPELINE), status.job)
        assert sorted(now[0].data["price"] - was[0].data["price"] for was, now in pairs) == [19.5] * 8

    assert found(collection.replay()) == [("old-value-stands", "price", 9)]
    assert found(collection.refresh()) == [("old-value-stands", "price", 9)]
    shop.price = right
    report = collection.refresh()
    assert (report.complete, report.changes.added, report.changes.changed) == (True, 1, 0)
    after = exported(collection)
    assert (prices(after), after.report.complete) == ([n + 20.5 for n in range(1, 10)], True)
    assert failing(audit(collection.path)) == set()


def test_a_repeated_run_is_checked_too(collection, shop):
    shop.run(collection)
    right, shop.price = shop.price, with_list_price
    assert found(shop.run(collection)) == [("old-value-stands", "price", 8)]
    shop.price = right
    assert shop.run(collection).complete and exported(collection).report.complete


def test_an_accepted_change_is_the_new_present(collection, shop, cli):
    shop.run(collection)
    with pytest.raises(UsageError, match="no alarm"):
        collection.accept()
    shop.price = with_list_price
    collection.refresh()
    cli("accept")
    assert (collection.standing().state, collection.standing().records) == ("done", {"complete": 8})
    assert prices(exported(collection)) == [n + 40 for n in range(1, 9)]
    assert collection.replay().complete and collection.refresh().complete


def test_a_replay_clears_an_alarm_only_with_a_schema_that_reads_right(collection, shop):
    shop.run(collection)
    shop.price = with_list_price
    collection.refresh()
    shop.write_schema(FIELDS | {"price": {"type": "number", "x-css": "h1 + .price"}})
    assert found(collection.replay(schema=shop.schema)) == [("old-value-stands", "price", 8)]
    shop.write_schema(FIELDS | {"price": {"type": "number", "x-css": ".price + .price"}})
    assert collection.replay(schema=shop.schema).complete and collection.refresh().complete


def test_an_alarm_outlasts_a_real_change_behind_it(collection, shop):
    shop.run(collection)
    shop.price = with_list_price
    collection.refresh()
    shop.price = lambda n: with_list_price(n).replace(".50", ".10")
    assert found(collection.refresh()) == [("old-value-stands", "price", 8)]


def test_an_old_number_still_stands_in_another_notation(collection, shop):
    shop.run(collection)
    shop.price = lambda n: with_list_price(n).replace(".50", ",5")
    assert found(collection.refresh()) == [("old-value-stands", "price", 8)]


def test_new_markup_round_a_new_value_is_an_alarm(collection, shop):
    shop.run(collection)
    shop.price = lambda n: f'<div class="credit"><span class="price">£{n}.10</span> a month</div>'
    assert found(collection.refresh()) == [("markup-changed", "price", 8)]


@pytest.mark.parametrize("renamed", [3, 10])
def test_a_renamed_label_is_an_alarm_on_the_pages_that_lost_the_value(collection, web, tmp_path, renamed):
    shop = Shop(web, tmp_path, 20)
    shop.run(collection)
    shop.label = lambda n: "EAN" if n <= renamed else "ISBN"
    assert found(collection.refresh()) == [("field-lost", "code", renamed)]
    assert collection.standing().records == {"partial": renamed, "complete": 20 - renamed}


def test_new_pages_that_all_lack_a_usual_field_are_an_alarm(collection, shop):
    shop.run(collection)
    shop.numbers += range(9, 14)
    shop.label = lambda n: "EAN" if n > 8 else "ISBN"
    assert found(collection.refresh()) == [("field-lost", "code", 5)]


def test_learned_rules_that_fall_silent_are_an_alarm(collection, shop, tmp_path):
    def table(label, value):
        return lambda n: f'<dl><dt>{label}</dt><dd class="price">{value + n}.50</dd></dl>'

    shop.price = table("Price", 20)
    shop.write_schema({"price": {"type": "number"}})
    shop.run(collection)
    examples = "".join(f"{shop.site.url(f'/b/{n}')},{20 + n}.5\n" for n in (2, 3, 4))
    (tmp_path / "examples.csv").write_text(f"url,price\n{examples}")
    collection.learn(examples=tmp_path / "examples.csv", out=tmp_path / "rules.json")
    rules = json.loads((tmp_path / "rules.json").read_text())
    by_label = [{"label": "Price"}, {"label": "Price", "label_css": "dt"}]
    rules["x-learned"]["templates"][0]["fields"]["price"] = [*by_label, {"css": "dd"}]
    shop.schema.write_text(json.dumps(rules))
    assert collection.replay(schema=shop.schema).extraction.records == {"complete": 8}
    shop.price = table("Price", 30)
    assert collection.refresh().complete
    shop.price = table("Weight", 70)
    assert found(collection.refresh()) == [("rules-silent", "price", 8)]


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize(
    "sale",
    [
        '<p class="price">£{new}</p>',
        '<p class="price price-sale">£{new}</p>',
        '<p><del>£{old}</del> <ins class="price">£{new}</ins></p>',
        '<p class="was">Was £{old}</p><p class="price">£{new}</p>',
    ],
)
def test_a_sale_a_restock_and_new_products_raise_none(collection, web, tmp_path, sale, count):
    shop = Shop(web, tmp_path, count)
    shop.run(collection)
    right = shop.price
    shop.price = lambda n: sale.format(old=f"{n + 20}.50", new=f"{n + 10}.25")
    shop.stock = lambda n: "In stock"
    shop.numbers += range(20, 26)
    report = collection.refresh()
    assert (found(report), report.changes.changed, report.changes.added) == ([], count, 6)
    shop.price = right  # and the sale ends
    assert found(collection.refresh()) == []


def test_unlike_prices_that_fall_to_one_while_they_still_stand_are_no_sale(collection, shop):
    shop.run(collection)
    shop.price = lambda n: f'<p class="price">£4.95</p><div><span class="now">£{n + 20}.50</span></div>'
    assert found(collection.refresh()) == [("old-value-stands", "price", 8)]
    assert prices(exported(collection)) == [n + 20.5 for n in shop.numbers]


@pytest.mark.parametrize("count", [1, 2])
def test_a_small_site_is_judged_by_all_its_pages(collection, web, tmp_path, count):
    shop = Shop(web, tmp_path, count)
    shop.run(collection)
    shop.down = shop.numbers
    assert found(collection.refresh()) == [("same-text", None, count)]
    shop.down, shop.price = (), with_list_price
    assert found(collection.refresh()) == [("old-value-stands", "price", count)]


def test_one_page_that_stands_for_spared_ones_raises_an_alarm_alone(collection, web, tmp_path):
    shop = Shop(web, tmp_path, 4)
    shop.dates = dict.fromkeys(shop.numbers, "2020-01-01")
    shop.run(collection)
    shop.down = shop.numbers
    assert found(collection.refresh()) == [("same-text", None, 1)]
    shop.down, shop.price = (), with_list_price
    assert found(collection.refresh()) == [("old-value-stands", "price", 2)]
    assert prices(exported(collection)) == [21.5, 22.5, 23.5, 24.5]


def test_a_notice_is_not_spared_once_the_site_is_back(collection, shop):
    shop.dates = dict.fromkeys(shop.numbers, "2020-01-01")
    shop.run(collection, "article")
    good = exported(collection).rows
    shop.dates = dict.fromkeys(shop.numbers, f"{datetime.now(UTC):%Y-01-01}")
    shop.numbers.append(9)
    shop.down = shop.numbers
    assert found(collection.refresh()) == [("same-text", None, 9)]
    assert exported(collection).rows == good
    shop.down = [1]
    assert found(collection.refresh()) == [("same-text", None, 1)]
    shop.down = ()
    assert collection.refresh().complete
    assert not any("zurück" in row["data"]["title"] for row in exported(collection).rows)
    assert len(exported(collection).rows) == 9


def test_columns_that_swap_in_a_list_are_an_alarm_and_new_rows_are_not(collection, web, tmp_path):
    def board(numbers, swapped=False):
        cells = ((f"Ship {prose(n, 1)} {n}", f"Port {n}")[:: -1 if swapped else 1] for n in numbers)
        rows = "".join(f"<tr><td>{one}</td><td>{other}</td></tr>" for one, other in cells)
        return page(body=f"<table>{rows}</table>")

    fields = {n: {"type": "string", "x-css": f"td:nth-child({at})"} for at, n in ((1, "ship"), (2, "port"))}
    (tmp_path / "calls.json").write_text(json.dumps({"type": "object", "x-each": "tr", "properties": fields}))
    site = web.site({"/": board(range(6))})
    collection.run(site.url(), policy=policy(), schema=tmp_path / "calls.json")
    site.routes["/"] = board(range(5, 11))
    assert found(collection.refresh()) == []
    site.routes["/"] = board(range(5, 11), swapped=True)
    assert found(collection.refresh()) == [("old-value-stands", "port", 1), ("old-value-stands", "ship", 1)]


def test_the_service_shows_and_accepts_an_alarm_and_takes_no_webhook(collection, shop, tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(policy().stored))
    first = shop.run(collection).job
    shop.price = with_list_price
    job = collection.refresh().job
    with serving(collection, Offer.load([str(tmp_path / "policy.yaml")], (), (), {})) as service:
        (alarm,) = service.get(f"/api/jobs/{job}/alarms").json()["items"]
        assert (alarm["field"], float(alarm["after"]) - float(alarm["before"])) == ("price", 19.5)
        assert service.get(f"/api/jobs/{job}").json()["records"] == {"partial": 8}
        assert service.post(f"/api/jobs/{first}/accept").status_code == 409
        service.order(f"/jobs/{job}/accept")
        assert service.ended(f"/jobs/{job}")["records"] == {"complete": 8}
        assert service.post(f"/api/jobs/{job}/refresh", json={"notify": shop.site.url()}).status_code == 422


def test_a_notice_is_an_alarm_also_when_the_earlier_captures_were_erased(collection, shop):
    shop.label = lambda n: "Picked by Ada Quennell. ISBN"
    shop.run(collection)
    assert collection.withdraw(person="Ada Quennell", erase=True).held.captures == 8
    shop.down = shop.numbers
    assert [(each.kind, each.pages) for each in collection.refresh().alarms] == [("same-text", 8)]


def test_a_page_that_had_no_values_is_part_of_a_notice(collection, web):
    bodies = {f"/{n}": f"<h1>{prose(n, 3)}</h1><p class=price>£{n}.50</p>" for n in range(1, 4)}
    bodies["/"] = "<ul>" + "".join(f"<li><a href={path}>{prose(path, 3)}</a>" for path in bodies)
    site = web.site({path: reply(200, body) for path, body in bodies.items()})
    collection.run(site.url(), depth=1, policy=policy(), schema="product")
    site.routes |= dict.fromkeys(bodies, reply(200, DOWN.format(1)))
    report = collection.refresh()
    assert ([each.pages for each in report.alarms], report.changes.added) == ([4], 0)


def test_an_alarm_can_be_accepted_after_an_erasure(collection, shop):
    shop.label = lambda n: "Picked by Ada Quennell. ISBN"
    shop.run(collection)
    shop.price = with_list_price
    assert collection.refresh().alarms
    collection.withdraw(person="Ada Quennell", erase=True)
    collection.accept()
    assert [(each.status, "alarm" in each.flags) for each in collection.records()] == [
        ("complete", False)
    ] * 8
