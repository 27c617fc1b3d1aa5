"""What must stay out of an export and a sheet, and what the datasheet must say of the collecting."""

import html
import json
from urllib.parse import unquote

import msgspec
import pytest
from markdown_it import MarkdownIt

from collector.dataset.formats import FORMATS
from collector.dataset.withdraw import withdraw
from collector.labels.review.sample import sample
from collector.labels.review.score import score
from collector.ledger.events import GoalSet
from collector.ledger.records import Provenance
from collector.options.labels import SampleOptions, ScoreOptions
from collector.values import Signal
from tests.support.datasets import Output, entry, prose, read_csv
from tests.support.policies import policy
from tests.support.web import page, text

TEXT_FORMATS = [name for name in FORMATS if name not in ("imagefolder", "webdataset")]
A = "https://a.example"
NOARCHIVE = [Signal("noarchive", "noarchive", "meta robots")]
SESSION, KEY = "9f2c7e41b8d05a63c1e94f70d2a8b356", "ghp_" + "q7Zp2Xv9Lm4Tn8Rk3Wd6Yb1Hc5Jf0Gs2Va8U"
PLANTED = {
    f"/a;jsessionid={SESSION}": "/a",
    f"/b?PHPSESSID={SESSION}&p=2": "/b?p=2",
    f"/c?p=2&sid={SESSION}": "/c?p=2",
    f"/(S({SESSION[:24]}))/d": "/d",
    f"/e?token={KEY}": "/e?token=[API_KEY]",
    "/f?to=zelda%40example.org": "/f?to=[EMAIL]",
}
STRINGS = {"type": "array", "items": {"type": "string"}}


def sheet(stocked):
    sample(stocked.workspace, stocked.folder / "sheet.csv", SampleOptions())
    return stocked.folder / "sheet.csv"


def test_a_later_policy_does_not_rewrite_how_the_pages_were_collected(collection, web, tmp_path):
    site = web.site({"*": page(title="Tides", body=f"<p>{prose('tides', 200)}</p>")})
    site.routes["/robots.txt"] = text("User-agent: ClaudeBot\nAllow: /\n\nUser-agent: Later\nDisallow: /")
    first = policy(name="first", identities={"claude": {"token": "ClaudeBot", "borrowed": "To compare."}})
    later = policy(name="later", purpose="search", identities={"other": {"token": "Later"}})
    collection.run(site.url("/a"), policy=first)
    collection.replay(policy=later)
    out = Output(tmp_path / "out", collection.export(tmp_path / "out", parquet=False, recheck=True))
    (job,) = out.manifest["jobs"]
    assert (job["collected_under"], job["exported_under"]) == (first.sha256, later.sha256)
    assert "| web | yes | first | research | search |" in out.datasheet
    assert "| claude | ClaudeBot/1.0 | http | To compare. |" in out.datasheet
    assert [row["identity"] for row in out.rows] == ["claude"]
    assert all("Later" not in hit.headers["user-agent"] for hit in site.hits)


def test_a_job_with_two_policies_names_both_and_each_page_is_held_to_its_own_purpose(
    collection, web, tmp_path
):
    site = web.site(
        {"*": lambda hit: page(body=f"<p>{prose(hit.url)}</p>", headers={"x-robots-tag": "noai"})}
    )
    first, then = policy(name="first", purpose="ai-train", limits={"pages": 1}), policy(name="then")
    collection.run([site.url("/a"), site.url("/b")], policy=first)
    collection.resume(policy=then)
    collection.replay()
    out = Output(tmp_path / "out", collection.export(tmp_path / "out", parquet=False))
    (job,) = out.manifest["jobs"]
    assert (job["collected_under"], job["then_collected_under"]) == (first.sha256, [then.sha256])
    assert "| first, then then | ai-train, then research | research |" in out.datasheet
    assert (out.reasons, list(out.split_of)) == ({site.url("/a"): "noai"}, [site.url("/b")])
    assert collection.export(tmp_path / "out", parquet=False, policy=then).rows == 2


def test_a_noarchive_page_gives_only_its_short_fields(stocked):
    words = f"Zanzibar {prose('story', 100)}"
    fields = {"title": {"type": "string"}, "text": {"type": "string", "x-blocks": True}}
    schema = stocked.schema(fields | {"selected": {"type": "string"}, "paragraphs": STRINGS})
    data = {"text": "Zanzibar, briefly.", "selected": words, "paragraphs": [words[:200], words[:201]]}
    pages = [
        entry(f"{A}/1", NOARCHIVE, quotes={"title": f"Tides {words}"}, title="Tides", **data),
        entry(f"{A}/2", NOARCHIVE, text=f"Zanzibar {prose(2)}"),
    ]
    stocked.job(pages, schema)
    out = stocked.export(formats=TEXT_FORMATS)
    (row,) = out.rows
    assert row["data"] == {"title": "Tides", **dict.fromkeys(data)}
    assert (row["withheld"], row["status"]) == (list(data), "partial")
    assert out.reasons == {f"{A}/2": "noarchive"}
    assert "1 of 1 rows lack their page's text" in out.datasheet
    assert b"Zanzibar" not in out.everything + sheet(stocked).read_bytes()

    waived = stocked.export(policy=policy(waive={"noarchive": "The publisher agreed."}))
    assert [row["withheld"] for row in waived.rows] == [[], []]
    assert "| noarchive | The publisher agreed. | 2 |" in waived.datasheet


def test_a_noarchive_text_is_not_in_the_adjudicators_sheet_either(stocked, tmp_path):
    stocked.job([entry(f"{A}/1", NOARCHIVE, title="Tides", text="Zanzibar")])
    item = read_csv(sheet(stocked))[0]["item"]
    for verdict in ("correct", "wrong"):
        (tmp_path / verdict).write_text(f"item,field,verdict\n{item},text,{verdict}\n")
    options = ScoreOptions(disagreements=tmp_path / "disputed.csv")
    score(stocked.workspace, [tmp_path / "correct", tmp_path / "wrong"], options)
    assert read_csv(options.disagreements)[0]["value"].startswith("(withheld")


@pytest.mark.parametrize("keep_personal", [False, True])
def test_no_session_key_or_email_leaves_in_an_address(stocked, keep_personal):
    def links(paths):
        return "\n".join(f"See [it]({A}{path}), <{A}{path}> or {A}{path}." for path in paths)

    relative = {path: shown for path, shown in PLANTED.items() if "zelda" not in path}
    schema = stocked.schema({"page": {"type": "string"}, "body": {"type": "string"}, "links": STRINGS})
    pages = [entry(A + path, page=prose(path), body=links(PLANTED), links=list(relative)) for path in PLANTED]
    copies = [(f"{A}/copy{path}", *pages[0][1:]) for path in PLANTED]
    barred = [
        entry(f"{A}/no{path}", [Signal("tdm-reservation", "1", A + path)], page="x") for path in PLANTED
    ]
    stocked.job([*pages, *copies, *barred], schema)
    out = stocked.export(formats=TEXT_FORMATS, keep_personal=keep_personal, keep_near_duplicates=True)
    assert set(out.split_of) == {A + shown for shown in PLANTED.values()}
    assert out.rows[0]["data"]["body"] == links(PLANTED.values())
    assert out.rows[0]["data"]["links"] == list(relative.values())
    written = out.everything + sheet(stocked).read_bytes() + msgspec.json.encode(out.report)
    written += "".join(map(str, out.folder.rglob("*"))).encode()
    written += msgspec.json.encode(
        [withdraw(stocked.workspace, A + path, "Asked.") for path in ("/no", "/a")]
    )
    for planted in (SESSION[:24], KEY, "zelda"):
        assert planted.lower().encode() not in written.lower()


def test_code_that_looks_like_a_query_stays_as_it_is(stocked):
    code = "if (a?b&&c=1:d) x=y; for(i=0;i=2;) f(a&b=c)\nhttps://a.example/?&q=1 and https://a.example/?q=a&"
    stocked.job([entry(f"{A}/1", text=code)])
    assert stocked.export().rows[0]["data"]["text"] == code


def test_a_page_is_withdrawn_by_the_address_that_is_shown(stocked):
    stocked.job([entry(f"{A}/1?PHPSESSID={SESSION}"), entry(f"{A}/2")])
    assert f"{A}/1" in stocked.export().split_of
    done = withdraw(stocked.workspace, f"{A}/1", "Asked.")
    assert (done.entries, done.pages, len(done.exports)) == (("a.example/1$",), 1, 1)
    assert list(stocked.export().split_of) == [f"{A}/2"]


def test_a_models_path_in_an_older_ledger_is_not_passed_on(stocked, monkeypatch):
    path = "/home/zelda/models/q.gguf"
    monkeypatch.setattr("tests.support.datasets.Provenance", lambda *given: Provenance(*given, path))
    job = stocked.job([entry(f"{A}/1")])
    stocked.log(GoalSet(job=job, goal=f"Like {A}/?PHPSESSID={SESSION}", seeds=(), steps=1, model=path))
    out = stocked.export()
    assert out.manifest["jobs"][0]["made_by"]["model"] == "q.gguf"
    assert not any(each.encode() in out.everything for each in ("zelda", SESSION, str(stocked.folder)))


def test_pages_that_are_no_documents_make_no_rows_and_are_counted(stocked):
    flags = ("listing", "not-found", "needs-scripts")
    stocked.job([entry(f"{A}/story"), *(entry(f"{A}/{flag}", flags=(flag,)) for flag in flags)])
    out = stocked.export()
    assert out.reasons == {f"{A}/{flag}": flag for flag in flags}
    assert "only list others: 1. --keep-listings" in out.datasheet
    assert {row["url"] for row in read_csv(sheet(stocked))} == {f"{A}/story"}
    kept = stocked.export(keep_listings=True)
    assert {row["url"]: row["flags"] for row in kept.rows} == {f"{A}/story": [], f"{A}/listing": ["listing"]}


def test_a_listings_own_records_stay_and_a_shells_are_never_complete(stocked):
    schema = stocked.schema({"name": {"type": "string"}}, **{"x-records": "many"})
    stocked.job(
        [entry(f"{A}/{flag}", flags=(flag,), name=flag) for flag in ("listing", "needs-scripts")], schema
    )
    statuses = {row["data"]["name"]: row["status"] for row in stocked.export().rows}
    assert statuses == {"listing": "complete", "needs-scripts": "partial"}


def test_croissant_has_a_creator_and_a_url_only_from_the_author(stocked):
    def described(**options):
        return json.loads((stocked.export(**options).folder / "croissant.json").read_bytes())

    stocked.job([entry(f"{A}/1")])
    assert described().keys() & {"creator", "url", "datePublished"} == {"datePublished"}
    stated = described(policy=policy(about={"Creator": "Harbour Lab", "URL": "https://lab.example/tides"}))
    assert (stated["creator"]["name"], stated["url"]) == ("Harbour Lab", "https://lab.example/tides")


def test_a_collected_documents_links_and_noarchive_text_are_in_no_format(collection, web, tmp_path):
    links = " and ".join(f'<a href="{html.escape(path)}">{prose(path, 3)}</a>' for path in PLANTED)
    kept = page(title="Kept", body=f"<p>Zanzibar {prose(1, 200)}</p>", headers={"x-robots-tag": "noarchive"})
    site = web.site({"/kept": kept, "*": page(title="Open", body=f"<p>{prose(2, 200)} {links}.</p>")})
    seeds = [site.url("/kept"), site.url(f"/open;jsessionid={SESSION}")]
    collection.run(seeds, policy=policy(), schema="document")
    out = Output(tmp_path / "out", collection.export(tmp_path / "out", formats=TEXT_FORMATS))
    texts = {row["url"]: row["data"]["markdown"] for row in out.rows}
    assert texts[site.url("/kept")] is None
    tokens = MarkdownIt().parseInline(texts[site.url("/open")])[0].children
    targets = [unquote(token.attrs["href"]) for token in tokens if token.type == "link_open"]
    assert targets == [site.url(shown) for shown in PLANTED.values()]
    assert not any(each.encode() in out.everything for each in ("Zanzibar", SESSION[:24], KEY, "zelda"))
