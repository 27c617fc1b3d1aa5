"""Searching records and the log, and downloading what was found."""

import gc
import json
import time
from contextlib import closing

import pytest

from collector import Collection
from collector.dataset import download
from collector.errors import CollectorError, UsageError
from collector.queries import Queries
from collector.results import RecordQuery
from collector.values import Signal
from collector.workspace.labels import LabelBook, StoredLabel, keep_labels
from tests.support.agents import greedy, steer
from tests.support.datasets import Stocked, entry
from tests.support.models import StandIn
from tests.support.policies import policy
from tests.support.service import Caller, rows_of
from tests.support.shop import item
from tests.support.waiting import until
from tests.support.web import page, reply

SITE = "https://shop.example"
FIELDS = {"title": {"type": "string"}, "price": {"type": "number"}, "status": {"type": "string"}}


@pytest.fixture
def stock(tmp_path, collection):
    """Gives a function that makes a job of these entries."""
    stocked = Stocked(tmp_path)
    yield lambda entries: stocked.job(entries, stocked.schema(FIELDS))
    stocked.workspace.close()


@pytest.fixture
def queries(collection):
    """One for the whole test, so that a search which it remembers has to be renewed."""
    return Queries(collection)


def titles(queries, **query):
    return [each.data["title"] for each in queries.find_records(query=RecordQuery(**query)).items]


def test_a_search_finds_values_and_urls_as_they_are_shown(queries, stock):
    stock(
        [
            entry(f"{SITE}/caf%C3%A9", title="Straße", price=24.5),
            entry(f"{SITE}/b?PHPSESSID=0123456789abcdef0123456789abcdef&p=2", title='A 50% "cut" \\ sale'),
            entry(f"{SITE}/c", title="ÉCOPE", flags=("listing",), quotes={"title": "only quoted"}),
        ]
    )
    first, second, third = titles(queries)
    expected = {
        **dict.fromkeys(("STRASSE", "café", "caf%c3", "24.5"), (first,)),
        **dict.fromkeys(('50% "cut" \\', "/b?p=2"), (second,)),
        **dict.fromkeys((" écope ", "ECOPE", "quoted only", '"only quoted"'), (third,)),
        **dict.fromkeys(("£24.50", "24,50 €", "cafe strasse"), (first,)),
        **dict.fromkeys(
            ("title", '"quoted only"', "£24", "cafe sale", 'quote":', "0123456789", "_", "complete"), ()
        ),
    }
    assert {text: tuple(titles(queries, search=text)) for text in expected} == expected
    assert titles(queries, flag="listing") == [third] and queries.find_records().flags == ("listing",)
    assert (titles(queries, has="price"), titles(queries, lacks="price")) == ([first], [second, third])


def test_pages_go_both_ways_through_any_order(queries, stock):
    prices = [100, 9, None, 25.5, 9, -1, None]
    stock(
        [entry(f"{SITE}/{n}", title=str(n), price=each, status=str(9 - n)) for n, each in enumerate(prices)]
    )
    orders = {
        None: "0123456",
        "price": "5143026",
        "-price": "0314526",
        "-url": "6543210",
        "data.status": "6543210",
    }
    for sort, expected in orders.items():
        query = RecordQuery(sort=sort)
        pages = [queries.find_records(query=query, limit=3)]
        while pages[-1].next:
            pages.append(queries.find_records(query=query, limit=3, after=pages[-1].next))
        assert "".join(each.data["title"] for page in pages for each in page.items) == expected
        assert [(page.start, page.total) for page in pages] == [(0, 7), (3, 7), (6, 7)]
        assert [queries.find_records(query=query, limit=3, before=p.previous) for p in pages[1:]] == pages[
            :-1
        ]


def test_what_is_withdrawn_is_neither_found_nor_counted(collection, stock, queries):
    people = ["Ingrid Aldersey wins", "Tide tables", "Ingrid Aldersey again", "Bay closed"]
    stock([entry(f"{SITE}/{n}", title=title) for n, title in enumerate(people)])
    second = queries.find_records().items[1].id
    assert len(titles(queries, search="aldersey")) == 2 and titles(queries, search="tide")
    collection.withdraw(f"{SITE}/1", reason="the owner asked")
    collection.withdraw(person="Ingrid Aldersey", reason="she asked")
    for text in ("aldersey", "grid ald", "tide"):
        assert queries.find_records(query=RecordQuery(search=text)).total == 0
    assert queries.find_records().total == 3 and "Aldersey" not in str(titles(queries, sort="title"))
    assert queries.find_records(after=second).start == 1  # paging goes on past it


def test_records_are_filtered_by_their_labels(collection, stock, queries):
    job = stock([entry(f"{SITE}/{n}", title=str(n)) for n in range(4)])
    with pytest.raises(UsageError, match="no record has a label"):
        titles(queries, label="kind=forum")
    with collection.workspace.write() as transaction:
        subjects = [LabelBook(transaction).subject(each) for each in collection.records()]
        for field, values in (("kind", ["forum", "shop", "forum"]), ("quality", [1, 3, 4.5, 2])):
            labels = (StoredLabel(value, 1, "rules", "test") for value in values)
            keep_labels(transaction, job, field, zip(subjects, labels, strict=False))
    expected = {"kind=Forum": ["0", "2"], "kind != forum": ["1"], "quality>=3": ["1", "2"]}
    expected |= {"kind=shop,null": ["1", "3"]}
    assert {test: titles(queries, label=test) for test in expected} == expected
    assert queries.find_records().labels == ("kind=forum", "kind=shop", "quality>=")
    rows = rows_of("".join(queries.download_records(job, "csv", by="Board").lines).encode())
    assert [row["labels.kind"] for row in rows] == ["forum", "shop", "forum", ""]
    with pytest.raises(UsageError, match="is not a number"):
        titles(queries, label="quality=high")


@pytest.mark.parametrize("masked", [True, False])
def test_a_long_value_goes_on_in_further_cells(queries, stock, masked):
    long = "tide " * 14_000 + "turns"
    job = stock([entry(f"{SITE}/1", title="=1+1"), entry(f"{SITE}/2", title=long, status="sold")])
    lines = queries.download_records(job, "csv", by="Board").lines if masked else queries.records_csv(job)
    short, whole = rows_of("".join(lines).encode())
    assert whole["title"] + whole["title (part 2)"] + whole["title (part 3)"] == long
    assert max(map(len, whole.values())) <= 32_767
    assert (short["title"], whole["status"], whole["data.status"]) == ("'=1+1", "complete", "sold")


def test_a_download_is_corrected_and_masked_as_an_export_is(chandlery, collection):
    [record, _] = chandlery.read(f"{chandlery.job}/records", q="écope")["items"]
    collection.judge(record["id"], "maker", "wrong", by="Reviewer A", correction="Brinewater")
    answer = chandlery.get(f"/api{chandlery.job}/records.csv", params={"q": "écope"})
    row, _ = rows_of(answer.content)
    assert "attachment" in answer.headers["content-disposition"] and "content-length" not in answer.headers
    expected = {
        "name": "Écope",
        "sku": "'00114",
        "colours": "red\nnavy",
        "maker": "Brinewater",
        "contact": "Ask [EMAIL]",
    }
    assert expected.items() < row.items()
    lines = chandlery.get(f"/api{chandlery.job}/records.jsonl").text.splitlines()
    assert [json.loads(line)["data"]["contact"] for line in lines] == ["Ask [EMAIL]"] * 14
    assert rows_of(chandlery.get(f"/api{chandlery.job}/records.csv?q=nothing").content) == []
    assert "to sort by" in chandlery.read(f"{chandlery.job}/records.csv", 422, sort="colour")["error"]
    assert "no field 'prise'" in chandlery.read(f"{chandlery.job}/records", 422, lacks="prise")["error"]


def test_a_download_says_what_it_leaves_out_and_a_withdrawal_names_it(chandlery, collection, queries):
    site = chandlery.site
    site.routes["/item/1"], unchanged = item(1, headers={"TDM-Reservation": "1"}), site.routes["/item/1"]
    try:  # the site has reserved its rights since
        collection.run(site.url("/item/1"), policy=policy(), extract=False)
    finally:
        site.routes["/item/1"] = unchanged
    path, sizes = f"/api{chandlery.job}/records.csv", [queries.events_logged()]
    with Caller(chandlery.url, collection.issue_token("Board")) as board:
        for _ in range(2):
            answer = board.get(path)
            sizes.append(queries.events_logged())
    assert len(rows_of(answer.content)) == int(answer.headers["collector-records"]) == 12
    assert json.loads(answer.headers["collector-left-out"]) == {"tdm-reservation": 2}
    assert answer.headers["content-disposition"].endswith('-12-of-14.csv"')
    assert [size - sizes[0] for size in sizes] == [0, 2, 3]  # its pages are listed once
    earlier = collection.withdraw(site.url("/item/2"), reason="the owner asked").exports
    assert [(each.folder[-13:], each.downloaded_by) for each in earlier] == [("-12-of-14.csv", "Board")] * 2
    assert collection.audit().findings == []


def test_a_large_download_is_judged_and_logged_as_it_is_read(queries, stock, collection, monkeypatch):
    monkeypatch.setattr(download, "MOST_COUNTED", 3)
    monkeypatch.setattr(download, "_BATCH", 2)
    reserved = [Signal("tdm-reservation", "1", "header")]
    job = stock([entry(f"{SITE}/{n}", reserved if n == 1 else (), title=str(n)) for n in range(6)])

    def named_by(page):
        return [each.folder for each in collection.preview_withdrawal(f"{SITE}/{page}").exports]

    cut = queries.download_records(job, "jsonl", by="Board")
    assert (cut.rows, cut.name) == (None, f"records-{job}-up-to-6.jsonl")
    assert json.loads(next(cut.lines))["url"] == f"{SITE}/0"
    assert [named_by(page) for page in range(3)] == [[cut.name], [], []]

    counted = queries.download_records(job, "jsonl", by="Board", counted=True)
    assert (counted.rows, counted.left_out) == (5, {"tdm-reservation": 1})
    assert list(queries.download_records(job, "jsonl", by="Board").lines) == list(counted.lines)
    events = queries.events_logged()
    list(queries.download_records(job, "jsonl", by="Board").lines)
    assert queries.events_logged() == events + 1  # its pages are listed once

    collection.withdraw(f"{SITE}/5", reason="the owner asked")
    with pytest.raises(CollectorError, match="withdrawn just now"):
        next(cut.lines)


def test_a_scan_that_is_cut_short_leaves_no_snapshot_behind(stock, collection):
    stock([entry(f"{SITE}/{n}", title=str(n)) for n in range(3)])
    with collection.workspace.read() as ledger:
        unfinished = ledger.sql.exec_driver_sql("SELECT id FROM records")
        assert unfinished.fetchone()
    with Collection(collection.path) as other:
        other.withdraw(f"{SITE}/1", reason="the owner asked", erase=True)
    assert sorted(each.data["title"] for each in collection.records()) == ["0", "2"]
    collection.withdraw(f"{SITE}/2", reason="the owner asked")


def test_a_download_that_its_reader_leaves_lets_go_of_the_ledger(chandlery, collection, monkeypatch, request):
    gc.disable()  # or a collection might do it by chance
    request.addfinalizer(gc.enable)
    monkeypatch.setattr("collector.web.api._CHUNK_LINES", 1)
    monkeypatch.setattr(download, "json_line", lambda row: time.sleep(0.1) or b"{}\n")
    with chandlery.stream("GET", f"/api{chandlery.job}/records.jsonl") as answer:
        assert next(answer.iter_lines()) == "{}"
    until(lambda: not collection.workspace.db.engine.pool.checkedout())


def test_the_service_counts_a_large_download_only_on_request(chandlery, monkeypatch):
    monkeypatch.setattr(download, "MOST_COUNTED", 3)
    path = f"/api{chandlery.job}/records.csv"
    streamed, counted = chandlery.get(path), chandlery.get(path, params={"counted": "true"})
    assert "collector-records" not in streamed.headers
    assert len(rows_of(streamed.content)) == int(counted.headers["collector-records"]) == 14


def test_an_agents_counts_open_what_they_counted(collection, web, queries):
    site = web.site({"/": page("/story", "/paid", "/gone"), "/story": page(), "/paid": reply(402)})
    with closing(StandIn()) as model:
        steer(model, greedy)
        collection.agent("Find the news", site.url(), policy=policy(), model="scripted", model_url=model.url)
    tallies = collection.standing().urls
    opened = [queries.urls(outcome=each.outcome, reason=each.reason or "none").items for each in tallies]
    assert len(tallies) == 3 and list(map(len, opened)) == [each.count for each in tallies]
    assert [each.url for each in queries.overview().seeds.items] == [site.url()]


def test_the_log_is_searched_by_url_and_reason(chandlery, collection):
    def paths(**query):
        return sorted(
            {row["url"].removeprefix(chandlery.site.origin) for row in chandlery.every("/log", **query)}
        )

    assert (
        paths(q="PRIVATE/")
        == paths(reason="robots")
        == paths(q="disallow: /pri")
        == ["/private/a", "/private/b"]
    )
    assert paths(q="http-404", role="page") == ["/gone"] and paths(q="%") == paths(q="outcome") == []
    page = chandlery.site.url("/item/1")
    assert paths(host=page) == paths(host=page.removeprefix("http://")) == ["/item/1"]
    assert paths(url=chandlery.site.url()) == ["/"] and len(paths(host=chandlery.site.url())) > 10
    collection.withdraw(page, reason="the owner asked")
    listed = chandlery.read(f"{chandlery.job}/urls", outcome="fetched")
    assert listed["total"] == 18 and [each["url"] for each in listed["items"]].count(None) == 2
