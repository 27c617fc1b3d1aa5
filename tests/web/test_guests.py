"""A token that may only read sees what an export would show, wherever it looks."""

import json
import re
from itertools import product
from types import SimpleNamespace
from typing import get_args

import pytest

from collector import Collection
from collector.errors import UsageError
from collector.queries import Queries
from collector.results import Counted
from collector.web import api, pages
from collector.web.offer import Offer
from tests.support.datasets import prose
from tests.support.policies import policy, policy_file
from tests.support.service import Caller, serving
from tests.support.waiting import until
from tests.support.web import Web, reply
from tests.test_leaks import IDENTITIES, unpacked

SESSION = "9f2c7e41" * 4
PRIVATE = ("jane.doe", "2025550141", "2025550177", "Cavendish", "Quennell", SESSION)
MARKERS = re.compile("|".join(PRIVATE), re.IGNORECASE)
SCHEMA = {
    "type": "object",
    "properties": {
        "page": {"type": "string", "x-css": "body", "x-blocks": True, "x-format": "markdown"},
        "who": {"type": "string", "x-css": ".fn", "x-personal": True},
        "phone": {"type": "string", "x-css": ".none"},
    },
}


def story(hit):
    more = "" if "/2" in hit.headers["user-agent"] else "<p>Tobiah Quennell reads jane.doe@mailbox.org daily."
    return reply(
        200,
        f"<title>Crew</title><body><article><h1>Crew</h1><p>{prose(1)}{more}"
        '<p>The office is at <a href="https://maps.example/?q=14+Cavendish+Road">14 Cavendish Road</a>.'
        "<table><tr><th>Rank<th>Phone<tr><td>Mate<td>2025550141</table></article>"
        f'<ol><li class=comment><b class="comment-author fn">Tobiah Quennell</b><p>{prose(2, 12)}</ol>',
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, web = tmp_path_factory.mktemp("guests"), Web()
    link = f"<a href='/story?PHPSESSID={SESSION}'>on</a>"
    site = web.site({"/": reply(200, f"<body><p>{prose(3)} {link}"), "*": story, "/robots.txt": reply(404)})
    policy = policy_file(folder / "policy.json", identities=IDENTITIES)
    (folder / "schema.json").write_text(json.dumps(SCHEMA))
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        job = collection.run(site.url(), depth=1, identities=list(IDENTITIES), policy=policy).job
        collection.replay(job, schema=folder / "schema.json")
        record = next(each for each in collection.records() if "jane.doe" in each.data["page"])
        collection.judge(record.id, "phone", "wrong", by="a reviewer", correction="2025550177")
        with serving(collection, Offer.load([str(policy)], (), (), {})) as operator:
            for path in (f"/jobs/{job}/export", "/audit"):
                operator.order(path, **({"bundle": True} if path == "/audit" else {}))
                assert operator.ended(path)["state"] == "done"
            with Caller(operator.url, collection.issue_token("board")) as guest:
                yield SimpleNamespace(
                    collection=collection, job=job, record=record.id, operator=operator, guest=guest
                )
    web.close()


def found_by(caller, jobs, records, markers=MARKERS):
    """Return the markers in the answers of each route that can be read. The first job has two identities."""
    until(lambda: "Who asked" in caller.get(f"/jobs/{jobs[0]}/compare").text)
    values = {"job": jobs, "kind": ["csv", "jsonl"], "file": ["report.html", "bundle.wacz"]}
    found = {}
    for route in (each for router in (api.router, *pages.ROUTERS) for each in router.routes):
        names = re.findall(r"{(\w+)}", route.path)
        for chosen in product(*(values.get(name, records) for name in names)):
            if "GET" in route.methods:
                path = route.path.format(**dict(zip(names, chosen, strict=True)))
                for query in [{"of": of} for of in get_args(Counted)] if path.endswith("/urls") else [None]:
                    answer = caller.get(path, params=query)
                    assert answer.status_code < 500, route.path
                    if words := markers.findall(unpacked(answer.content).decode(errors="replace")):
                        found.setdefault(route.path, set()).update(words)
    return found


def test_no_route_shows_a_guest_what_an_export_masks(made):
    assert set().union(*found_by(made.operator, [made.job], [made.record]).values()) == set(PRIVATE)
    # Not even from what was kept for the operator.
    assert found_by(made.guest, [made.job], [made.record]) == {}


def test_a_guest_sees_the_values_of_a_download(made):
    rows = map(json.loads, made.guest.get(f"/api/jobs/{made.job}/records.jsonl").text.splitlines())
    row = next(each for each in rows if each["id"] == made.record)
    shown = next(each for each in made.guest.every(f"/jobs/{made.job}/records") if each["id"] == made.record)
    assert shown["data"] == row["data"] and shown["data"]["phone"] == "[PHONE]"
    assert shown["data"]["who"] in made.guest.get(f"/records/{made.record}").text


@pytest.mark.parametrize("words", PRIVATE)
def test_a_guests_search_confirms_no_guess(made, words):
    def hits(caller):
        return caller.read(f"/jobs/{made.job}/records", q=words)["total"] + len(caller.every("/log", q=words))

    assert hits(made.operator) and not hits(made.guest)


def test_no_session_id_leaves_in_a_file(made, tmp_path):
    made.collection.export(tmp_path / "dataset", made.job, keep_personal=True, keep_listings=True)
    made.collection.audit(html=tmp_path / "audit.html", bundle=tmp_path / "all.wacz", bodies=True)
    made.collection.compare(made.job, html=tmp_path / "compare.html")
    made.collection.review_sample(tmp_path / "sheet.csv", made.job)
    files = {file: unpacked(file.read_bytes()) for file in tmp_path.rglob("*") if file.is_file()}
    assert b"/story" in files[tmp_path / "all.wacz"]
    assert [file for file, data in files.items() if SESSION.encode() in data] == []


def test_a_csv_of_records_is_masked_unless_that_is_turned_off(made):
    queries = Queries(made.collection)
    assert not MARKERS.search(masked := "".join(queries.records_csv())) and "[EMAIL]" in masked
    assert "jane.doe" in "".join(queries.records_csv(keep_personal=True))
    assert "jane.doe" in repr(list(made.collection.records()))


def test_a_guest_is_not_shown_what_may_not_be_passed_on(web, collection):
    def article(n, head=""):
        return reply(
            200, f"<title>Log {n}</title>{head}<article><h1>Log {n}</h1><p>{prose(n, 150)}</article>"
        )

    site = web.site({"/0": article(0), "/1": article(1, "<meta name=robots content=noarchive>")})
    site.routes["/2"] = article(2)
    job = collection.run([site.url(f"/{n}") for n in range(3)], policy=policy(), schema="article").job
    site.routes["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /2", {"Content-Type": "text/plain"})
    collection.run(site.url("/0"), policy=policy())
    with (
        serving(collection, Offer.load([], (), (), {})) as operator,
        Caller(operator.url, collection.issue_token("board")) as guest,
    ):
        records = sorted(guest.every(f"/jobs/{job}/records"), key=lambda each: each["url"])
        assert [each["data"]["title"] for each in records] == ["Log 0", "Log 1", None]
        assert [each["status"] for each in records] == ["complete", "partial", "partial"]
        for n, record in enumerate(records):
            words, name = " ".join(prose(n, 150).split()[40:46]), record["id"]
            for path in (f"/records/{name}", f"/api/records/{name}", f"/api/records/{name}/page"):
                assert words in operator.get(path).text and (words in guest.get(path).text) == (n == 0)
            assert guest.read(f"/jobs/{job}/records", q=words)["total"] == (n == 0)
    assert prose(1, 150)[:60] in "".join(Queries(collection).records_csv(job))


def test_a_policy_that_drops_rows_gives_records_only_as_they_are_or_by_an_export(web, collection):
    site = web.site({"/": reply(200, f"<article><p>{prose(1, 80)}</article>")})
    job = collection.run(site.url(), policy=policy(drop_sensitive=["health"]), schema="article").job
    words, [record] = prose(1, 80)[:40], collection.records()
    with pytest.raises(UsageError, match="--keep-personal"):
        list(Queries(collection).records_csv())
    assert words in "".join(Queries(collection).records_csv(keep_personal=True))
    with (
        serving(collection, Offer.load([], (), (), {})) as operator,
        Caller(operator.url, collection.issue_token("board")) as guest,
    ):
        for path in (f"/jobs/{job}/records", f"/records/{record.id}"):
            for answer in (guest.get(path), guest.get(f"/api{path}")):
                assert "make an export" in answer.text and words not in answer.text
        assert words not in guest.get(f"/api/records/{record.id}/page").text
        assert [guest.get(path).status_code for path in ("/", f"/jobs/{job}")] == [200, 200]
