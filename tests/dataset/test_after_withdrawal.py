"""The forms in which a withdrawn name stands on a page, and the commands that meet what was erased."""

import json
import re

import pytest

from tests.support.audits import audit, failing
from tests.support.crawls import crawl, warc_records
from tests.support.datasets import Output, prose
from tests.support.policies import policy
from tests.support.web import reply
from tests.test_leaks import unpacked

NAME = "Zenobia Quarrington"
HERS = re.compile(rb"(?i)enobia|quarrington")
FORMS = {
    "/middle": "We thank Zenobia Marie Quarrington for the chart.",
    "/initial": "We thank Z. Quarrington for the chart.",
    "/cited": "See Quarrington, Z. (2019) for the chart.",
    "/drop-cap": "<span class=cap>Z</span>enobia Quarrington drew the chart.",
    "/bold-cap": "<b>Z</b>enobia Quarrington drew the chart.",
    "/table": "<table><tr><th>First<th>Last<tr><td>Zenobia<td>Quarrington</table>",
}
NAMESAKES = "Zenobia ruled Palmyra. The Quarrington ferry is late, and a Quarrington bus too."


def page(title, body):
    return reply(200, f"<title>Log</title><main><h1>Log</h1><p>{prose(title)}<p>{body}</main>")


def test_a_name_is_found_in_every_form_and_leaves_in_no_export_or_bundle(collection, web, tmp_path):
    site = web.site({path: page(path, body) for path, body in (FORMS | {"/other": NAMESAKES}).items()})
    collection.run([site.url(path) for path in (*FORMS, "/other")], policy=policy(), schema="document")
    done = collection.withdraw(person=NAME)
    assert {place.url for place in done.places if place.captures} == set(map(site.url, FORMS))

    collection.export(tmp_path / "dataset", formats=["jsonl"])
    rows = {row["url"]: json.dumps(row) for row in Output(tmp_path / "dataset").rows}
    assert NAMESAKES in rows.pop(site.url("/other"))
    assert len(rows) == len(FORMS) and not HERS.search(" ".join(rows.values()).encode())
    collection.audit(bundle=tmp_path / "all.wacz", bodies=True)
    bundle = unpacked((tmp_path / "all.wacz").read_bytes())
    assert NAMESAKES.encode() in bundle and b"the chart" not in bundle


@pytest.mark.parametrize("erase", [False, True])
def test_a_name_in_two_fields_is_found(collection, web, stocked, tmp_path, erase):
    crew = [("Zenobia", "Quarrington"), ("Tobiah", "Quennell")]
    bodies = (json.dumps({"first_name": first, "age": 40, "last_name": last}) for first, last in crew)
    site = web.site(
        {
            f"/{n}": reply(200, body, headers={"Content-Type": "application/json"})
            for n, body in enumerate(bodies)
        }
    )
    schema = stocked.schema(
        {name: {"type": "string", "x-json": f"$.{name}"} for name in ("first_name", "last_name")}
    )
    collection.run([site.url("/0"), site.url("/1")], policy=policy(), schema=schema)
    assert [place.url for place in collection.withdraw(person=NAME, erase=erase).places] == [site.url("/0")]
    collection.export(tmp_path / "dataset", formats=["jsonl"], keep_personal=True)
    everything = Output(tmp_path / "dataset").everything + repr(list(collection.records())).encode()
    assert b"Quennell" in everything and not HERS.search(everything)
    assert any(HERS.search(block) for _, block in warc_records(collection)) != erase


def test_terms_show_no_key_and_an_export_goes_on_once_they_are_erased(collection, web, tmp_path):
    key = "ghp_" + "q7Zp2Xv9Lm4Tn8Rk3Wd6Yb1Hc5Jf0Gs2Va8U"
    terms = page("terms", f"You may not scrape this site, unless {NAME} gives you the token {key}.")
    site = web.site({"/": page("home", "<a href=/terms>Terms of use</a>"), "/terms": terms})
    surveyed = repr(collection.survey(site.url(), policy=policy()))
    assert "token [API_KEY]" in surveyed and key not in surveyed
    crawl(collection, site.url(), extract=True)
    collection.withdraw(person=NAME, erase=True)
    assert collection.export(tmp_path / "dataset", formats=["jsonl"]).rows == 1
    assert "could not be read" in Output(tmp_path / "dataset").datasheet


@pytest.mark.parametrize("start", ["/sitemap.xml", "/"])
def test_a_job_resumes_after_its_list_of_pages_was_erased(collection, web, start):
    paths = [f"/page{n}" for n in range(8)]
    site = web.site({path: page(path, "") for path in paths})
    listed = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in paths)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><!-- {NAME} -->{listed}</urlset>'
    site.routes["/sitemap.xml"] = reply(200, sitemap, headers={"Content-Type": "application/xml"})
    site.routes["/"] = page("home", NAME + "".join(f" <a href={path}>on</a>" for path in paths))
    crawl(collection, site.url(start), depth=1, extract=True, limits={"pages": 3})
    assert collection.withdraw(person=NAME, erase=True).held.captures == 1
    collection.resume(policy=policy())
    assert collection.standing().state == "done"
    assert {record.url for record in collection.records()} - {site.url()} == set(map(site.url, paths))
    assert failing(audit(collection.path)) == set()
