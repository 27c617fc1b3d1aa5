"""Pseudonyms, and withdrawing a person, on a blog with comments."""

import gzip
import json
import re
import stat

import msgspec
import pytest

from collector import Collection
from collector.errors import ConfigError, NotFound, UsageError
from collector.ledger.events import Event, PersonWithdrawn
from collector.queries import Queries, read_schemas
from tests.page.test_pdf import LEFT, lines, pdf
from tests.support.agents import follow, send_agent, steer
from tests.support.datasets import Output, Stocked, entry, prose, read_csv
from tests.support.models import StandIn, said
from tests.support.policies import policy
from tests.support.web import reply
from tests.test_leaks import unpacked

PSEUDONYM = re.compile(r"person-[0-9a-f]{12}")
ZOFIA, TOBIAH, ODILE = "Zofia Wróblewska", "Tobiah Quennell", "Odile Marchetti"
HERS, HIS = re.compile(rb"(?i)zofia|blewska"), re.compile(rb"(?i)tobiah|quennell")
FORMATS = ("jsonl", "csv", "markdown")
COMMENTS = {
    "type": "object",
    "x-each": "li.comment",
    "properties": {
        "who": {"type": "string", "x-css": ".fn", "x-personal": True},
        "text": {"type": "string", "x-css": "p"},
    },
}
WHOLE = {"type": "string", "x-css": "body", "x-blocks": True, "x-format": "markdown"}


def post(seed, *comments, author=ODILE, more=""):
    listed = "".join(
        f'<li class="comment"><b class="comment-author"><a class="fn" href="http://home{n}.invalid/">{who}</a></b>'
        f"<p>{words} {prose(f'{seed}{n}', 12)}</p></li>"
        for n, (who, words) in enumerate(comments)
    )
    byline = f'<p class="byline">By <a rel="author">{author}</a></p>'
    body = f"<article><h1>Log {seed}</h1>{byline}<p>{prose(seed)} {more}</p></article><ol>{listed}</ol>"
    return reply(200, f'<meta charset="utf-8"><title>Log {seed}</title><body>{body}')


@pytest.fixture
def blog(web, collection, tmp_path):
    links = "".join(
        f'<a href="{path}">on</a>' for path in ("/1", "/2", "/3", "/4", "/users/zofia-wroblewska")
    )
    site = web.site(
        {
            "/": post("home", more=links),
            "/1": post(1, (ZOFIA, "First."), (TOBIAH, "Thanks, Zofia!"), (ODILE, "Welcome.")),
            "/2": post(2, ("WRÓBLEWSKA, Zofia", "Again."), ("Will", "Will it sail?")),
            "/3": post(3, more="We thank Zofia Wr&oacute;blewska for the chart."),
            "/4": post(4, author=TOBIAH, more="Hello, Zofia."),
            "/users/zofia-wroblewska": post("profile", author="Staff"),
        }
    )
    site.comments = schema_file(tmp_path / "comments.json", COMMENTS)
    site.whole = schema_file(tmp_path / "whole.json", {"type": "object", "properties": {"page": WHOLE}})
    site.run = lambda schema: collection.run(site.url(), depth=1, policy=policy(), schema=schema)
    return site


def schema_file(path, schema):
    path.write_text(json.dumps(schema))
    return path


def exported(collection, folder, **options):
    collection.export(folder, formats=FORMATS, keep_listings=True, **options)
    return Output(folder)


def by_path(output, field):
    return {row["url"].rpartition("/")[2]: row["data"][field] for row in output.rows}


def test_commenters_get_pseudonyms_by_default_and_bylines_stay(blog, collection, tmp_path):
    blog.run(blog.whole)
    output = exported(collection, tmp_path / "out")
    pages = by_path(output, "page")
    assert not output.dropped
    zofia, tobiah, thanked = PSEUDONYM.findall(pages["1"])
    assert thanked == zofia != tobiah
    assert zofia in pages["2"] and zofia in pages["3"] and zofia in pages  # the last is her profile's URL
    assert not HERS.search(output.everything)
    assert pages["1"].count(ODILE) == 2 and TOBIAH in pages["4"] and "Will it sail?" in pages["2"]
    assert "home0.invalid" not in pages["1"]
    assert output.manifest["masked"]["pseudonym"] == 9
    assert ZOFIA in by_path(exported(collection, tmp_path / "kept", keep_personal=True), "page")["1"]


@pytest.mark.parametrize(
    "comment",
    [
        '<b class="author">{}</b> <a href="/c/1">about 2 hours ago</a><p>So it is.</p>',
        '<a class="author" href="/x">{}</a> so it is, they say',
        '<span>Nets, 3 stars</span> <span class="author">{}</span> <time>vor 2 Tagen</time>',
        '<img alt="avatar" src="/a.png"> <span class="author">{}:</span> it sails',
        '<p>So it is.</p><div>Posted 03/04/2025 by <i class="author">{}</i> #3</div>',
        '<span class="author">{} on Nets and knots</span>',
    ],
)
def test_a_name_that_is_a_word_leaves_its_own_author_line(web, collection, tmp_path, comment):
    story = "Will it sail in May? The will is there, and the coffee too."
    listed = "".join(f'<li class="comment">{comment.format(who)}</li>' for who in ("Will", "May", "coffee"))
    site = web.site({"/": reply(200, f"<title>Log</title><body><p>{story}</p><ol>{listed}</ol>")})
    fields = {"page": WHOLE, "plain": {"type": "string", "x-css": "ol"}}
    schema = schema_file(tmp_path / "schema.json", {"type": "object", "properties": fields})
    collection.run(site.url(), policy=policy(), schema=schema)
    (row,) = exported(collection, tmp_path / "out").rows
    assert story in row["data"]["page"]
    assert not re.findall("Will|May|coffee", json.dumps(row).replace(story, ""))


def test_a_withdrawn_name_that_is_a_word_leaves_stored_records(web, collection, tmp_path):
    comments = '<li class="comment"><b class="author">Will</b> about 2 hours ago<p>I think Will is right.</p>'
    site = web.site({"/": reply(200, f"<title>Log</title><body><p>Will it sail?</p><ol>{comments}</ol>")})
    schema = schema_file(tmp_path / "schema.json", {"type": "object", "properties": {"page": WHOLE}})
    collection.run(site.url(), policy=policy(), schema=schema)
    collection.withdraw(person="Will")
    for _ in ("stored", "replayed"):
        (record,) = collection.records()
        assert re.findall("Will.*", record.data["page"]) == ["Will it sail?"]
        collection.replay()


def test_records_keep_a_personal_value_and_a_download_has_its_pseudonym(blog, collection, cli):
    blog.run(blog.comments)
    assert TOBIAH in cli("records", "--csv", "--keep-personal").stdout
    assert TOBIAH not in cli("records", "--csv").stdout
    for kind in ("csv", "jsonl"):
        download = "".join(Queries(collection).download_records(None, kind, by="board").lines)
        assert PSEUDONYM.search(download) and not re.search(f"(?i)zofia|blewska|quennell|{ODILE}", download)


def test_a_withdrawn_name_is_found_in_files_and_one_that_cannot_be_searched_is_named(
    web, collection, tmp_path
):
    minutes = pdf(lines(*LEFT, "and the board then gave its thanks to Tobiah", "Quennell for the chart."))
    files = {
        "/minutes.pdf": (minutes, "application/pdf"),
        "/signed.pdf": (pdf(lines(*LEFT), more=[f"<</Author({TOBIAH})>>"]), "application/pdf"),
        "/crew.gz": (gzip.compress(f"{prose(1)} {TOBIAH}".encode()), "application/gzip"),
        "/crew.docx": (b"PK\x03\x04" + bytes(99), "application/zip"),
    }
    site = web.site({path: reply(200, body, {"Content-Type": kind}) for path, (body, kind) in files.items()})
    collection.run(list(map(site.url, files)), policy=policy(), schema="document")
    done = collection.withdraw(person=TOBIAH)
    assert {place.url for place in done.places} == set(map(site.url, list(files)[:3]))
    assert done.unread == (site.url("/crew.docx"),)
    for folder in ("before", "after"):
        output = exported(collection, tmp_path / folder, keep_near_duplicates=True)
        assert b"thanks to Withdrawn-Person" in output.everything and not HIS.search(output.everything)
        collection.replay()
    collection.audit(bundle=tmp_path / "all.wacz", bodies=True)
    assert not HIS.search(unpacked((tmp_path / "all.wacz").read_bytes()))


def test_an_agent_s_walk_neither_reads_nor_logs_a_withdrawn_name(blog, collection, cli):
    model, goal = StandIn(), f"Find what {ZOFIA} wrote"
    turns = steer(model, lambda turn: follow(turn.links.values(), f"{ZOFIA} may be there"))
    seeds, options = [blog.url(), blog.url("/users/zofia-wroblewska")], {"model": "local"}
    earlier = send_agent(collection, model, seeds, goal=goal, steps=1, options=options)
    collection.withdraw(person=ZOFIA)
    logged, calls, asked = Queries(collection).events_logged(), len(model.calls), len(blog.pages)
    reports = [
        collection.resume(earlier.job),
        send_agent(collection, model, seeds, goal=goal, options=options),
    ]
    model.close()
    with collection.workspace.read() as ledger:
        events = msgspec.json.encode(list(ledger.stream(Event))[logged:])
    places = {
        "ledger": events.decode(),
        "prompts": json.dumps([call.body for call in model.calls[calls:]], ensure_ascii=False),
        "requests": str(blog.pages[asked:]),
        "reports": repr(reports),
        "jobs": cli("jobs", "--json").stdout,
        "traces": repr([collection.trace(record.id) for record in collection.records(earlier.job)]),
    }
    assert len(turns) > 6 and "Thanks, Withdrawn-Person" in places["prompts"]
    assert {
        place: found[0] for place, text in places.items() if (found := re.search("(?i).{80}zofia", text))
    } == {}


def test_an_article_about_a_commenter_s_namesake_is_left_alone(web, collection, tmp_path):
    story = "The mayor spoke, and Quennell said that Marisol Reyes was right."
    site = web.site(
        {"/": post(1, (TOBIAH, "First."), ("Marisol", "Again."), author="Marisol Reyes", more=story)}
    )
    collection.run(site.url(), policy=policy())
    (row,) = exported(collection, tmp_path / "out").rows
    assert story in row["data"]["text"] and row["data"]["author"] == "Marisol Reyes"


def test_records_from_before_posters_were_looked_for_are_treated_alike(
    blog, collection, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("collector.extract.page_work.people_in", lambda *_, **__: None)
        blog.run(blog.whole)
    assert not HERS.search(exported(collection, tmp_path / "out").everything)


def test_a_pseudonym_is_stable_in_a_workspace_and_nowhere_else(blog, collection, tmp_path):
    blog.run(blog.comments)
    first = exported(collection, tmp_path / "first", split_by="who", split=(50, 0, 50))
    names = [row["data"]["who"] for row in sorted(first.rows, key=lambda row: row["data"]["text"])]
    assert all(map(PSEUDONYM.fullmatch, names)) and len(set(names)) == 4 and names[0] == names[1]
    assert not any(
        {r["data"]["who"] for r in first.splits["train"]} & {r["data"]["who"] for r in first.splits["test"]}
    )
    assert not HERS.search(first.everything) and not HIS.search(first.everything)
    collection.replay(schema=blog.whole)
    assert names[0] in by_path(exported(collection, tmp_path / "second"), "page")["2"]

    collection.replay(schema=blog.comments)
    collection.review_sample(tmp_path / "sheet.csv")
    assert {row["value"] for row in read_csv(tmp_path / "sheet.csv") if row["field"] == "who"} == set(names)
    assert not HERS.search((tmp_path / "sheet.csv").read_bytes())
    key = collection.path / "private" / "people-key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600 and key.read_bytes().strip() not in first.everything
    with Collection(tmp_path / "other") as other:
        other.run(blog.url("/1"), policy=policy(), schema=blog.comments)
        assert not {row["data"]["who"] for row in exported(other, tmp_path / "third").rows} & set(names)


def test_lists_objects_ids_and_addresses_can_be_personal(tmp_path):
    stocked, text = Stocked(tmp_path), {"type": "string"}
    schema = stocked.schema(
        {
            "crew": {"type": "array", "items": text, "x-personal": True},
            "owner": {
                "type": "object",
                "x-personal": True,
                "properties": {"name": text, "age": {"type": "integer"}},
            },
            "notes": {
                "type": "array",
                "items": {"type": "object", "properties": {"by": text | {"x-personal": True}, "says": text}},
            },
            "account": {"type": "integer", "x-personal": True},
        }
    )
    notes = [{"by": "a@harbour.example", "says": "Quennell has 12 nets"}, {"by": "b@harbour.example"}]
    data = {
        "crew": [ZOFIA, TOBIAH],
        "owner": {"name": ZOFIA.upper(), "age": 40},
        "notes": notes,
        "account": 12,
    }
    quotes = {"crew": f"Crew: {ZOFIA} and {TOBIAH}", "crew[0]": "Z. W., skipper", "owner": "", "notes": ""}
    stocked.job([entry("https://harbour.example/?crew=tobiah+quennell", quotes=quotes, **data)], schema)
    output = stocked.export(formats=("jsonl", "parquet"))
    (row,) = output.rows
    zofia, tobiah = row["data"]["crew"]
    assert row["data"]["owner"] == {"name": zofia, "age": 40} and PSEUDONYM.fullmatch(row["data"]["account"])
    first, second = row["data"]["notes"]
    assert first["says"] == f"{tobiah} has 12 nets" and first["by"] != second["by"]
    assert row["url"].endswith(f"crew={tobiah}") and b"Z. W." not in output.everything
    assert not HERS.search(output.everything) and not HIS.search(output.everything)
    stocked.workspace.close()


@pytest.mark.parametrize(
    "field", [{"enum": ["a"]}, {"type": "boolean"}, {"type": "string", "x-blocks": True}]
)
def test_what_cannot_be_personal(tmp_path, field):
    schema = {"type": "object", "properties": {"who": field | {"x-personal": True}}}
    with pytest.raises(ConfigError, match="cannot be `x-personal`"):
        read_schemas(schema_file(tmp_path / "schema.json", schema))


def test_a_person_is_dropped_and_masked_now_and_in_later_jobs(blog, collection, cli, tmp_path):
    blog.run(blog.comments)
    exported(collection, tmp_path / "earlier")
    hers = [record.id for record in collection.records() if HERS.search(record.data.get("who", "").encode())]
    before = Queries(collection).events_logged()
    assert collection.preview_withdrawal(person=ZOFIA).records_dropped == 3  # with that of her profile
    assert Queries(collection).events_logged() == before

    done = cli("withdraw", "--person", "wroblewska, zofia", "--reason", "Zofia asked")
    assert (
        "/1 (2 records, 1 their own: text, who)" in done.stdout and "/3 (in the capture only)" in done.stdout
    )
    assert "earlier (" in done.stdout and not HERS.search(done.stdout.encode())
    left = [record for record in collection.records() if record.data]
    assert {record.data["who"] for record in left} - {None} == {TOBIAH, ODILE, "Will"}
    assert not HERS.search(msgspec.json.encode(left))
    assert Queries(collection).find_records().total == len(list(collection.records()))
    with pytest.raises(NotFound, match="withdrawn"):
        collection.trace(hers[0])
    output = exported(collection, tmp_path / "later")
    assert len(output.rows) == 3 and b"Thanks, Withdrawn-Person!" in output.everything
    with collection.workspace.read() as ledger:
        assert [each.reason for each in ledger.stream(PersonWithdrawn)] == ["Withdrawn-Person asked"]
    logged = Queries(collection).events_logged()
    collection.withdraw(person=ZOFIA)
    assert Queries(collection).events_logged() == logged

    asked = len(blog.pages)
    blog.run(blog.comments)
    assert "/users/zofia-wroblewska" not in blog.pages[asked:] and "/1" in blog.pages[asked:]
    assert {record.data.get("who") for record in collection.records()} - {None} == {TOBIAH, ODILE, "Will"}
    model = StandIn({"title": said("Log 1")})
    collection.replay(collection.jobs()[0].id, schema="article", model="local", model_url=model.url)
    model.close()
    sent = json.dumps([call.body for call in model.calls]).encode()
    assert HIS.search(sent) and not HERS.search(sent)
    assert collection.audit().verdict != "breach"


def test_a_withdrawn_author_s_articles_make_no_later_record(blog, collection):
    blog.run("article")
    assert collection.withdraw(person=TOBIAH).records_dropped == 1
    blog.run("article")
    assert blog.url("/4") not in {record.url for record in collection.records()}
    assert not collection.standing().records_lack


def test_erasing_leaves_no_byte_of_the_name_and_a_workspace_that_works(blog, collection, cli, tmp_path):
    blog.run(blog.comments)
    assert "not confirmed" in cli("withdraw", "--person", TOBIAH, "--erase", expect=2).stderr
    assert collection.withdraw(person=TOBIAH, erase=True).held.captures == 2
    assert [each.data["who"] for each in collection.records() if each.url == blog.url("/1")] == [ZOFIA, ODILE]
    collection.close()
    assert not [f for f in collection.path.rglob("*") if f.is_file() and HIS.search(unpacked(f.read_bytes()))]
    assert not any(check.findings for check in collection.audit().checks)
    assert exported(collection, tmp_path / "out").manifest["coverage"]["withdrawn_pages"] == 0
    collection.replay()
    assert not collection.standing().records_lack
    collection.refresh()
    assert ODILE in {record.data.get("who") for record in collection.records()}


@pytest.mark.parametrize("status", [200, 404])
def test_an_erasure_says_that_a_rule_file_keeps_the_name(blog, collection, cli, tmp_path, status):
    blog.routes["/robots.txt"] = reply(status, f"<title>Not found</title><p>Latest comment: {TOBIAH}</p>")
    blog.run(blog.comments)
    said = cli("withdraw", "--person", TOBIAH, "--erase", "--yes", expect=3).stdout
    assert blog.url("/robots.txt") in said.partition("stays in these rule files")[2]
    collection.audit(bundle=tmp_path / "all.wacz", bodies=True)
    assert not HIS.search(unpacked((tmp_path / "all.wacz").read_bytes()))


@pytest.mark.parametrize(("status", "verdict"), [(200, "cannot-tell"), (404, "self-consistent")])
def test_a_bundle_leaves_out_a_compressed_rule_file_that_names_her(
    blog, collection, tmp_path, status, verdict
):
    body = gzip.compress(
        f"<title>Not found</title><p>Latest comment: {ZOFIA}</p>{prose(1)}".encode("latin-1")
    )
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/html; charset=iso-8859-1"}
    blog.routes["/robots.txt"] = reply(status, body, headers)
    collection.run(blog.url("/1"), policy=policy(), schema=blog.comments)
    collection.withdraw(person=ZOFIA)
    collection.audit(bundle=tmp_path / "all.wacz")
    assert body not in unpacked((tmp_path / "all.wacz").read_bytes())
    assert collection.audit(tmp_path / "all.wacz").verdict == verdict


def test_one_sites_bundle_does_not_pass_an_erasure_for_damage(blog, collection, tmp_path):
    collection.run(blog.url("/1"), policy=policy(), schema=blog.comments)
    collection.withdraw(person=TOBIAH, erase=True)
    collection.audit(bundle=tmp_path / "site.wacz", site=blog.url())
    findings = collection.audit(tmp_path / "site.wacz").findings
    assert [each.labelled.partition(" (")[0] for each in findings] == [
        f"cannot tell: {blog.url('/1')}: the request is withheld"
    ]


def test_without_the_key_nothing_is_shown(blog, collection, cli):
    blog.run(blog.comments)
    collection.withdraw(person=ZOFIA)
    (collection.path / "private" / "people-key").unlink()
    for words in (("records",), ("export", "out"), ("withdraw", "--person", TOBIAH)):
        done = cli(*words, expect=1)
        assert "restore it" in done.stderr and not done.stdout


@pytest.mark.parametrize("name", ["", " . ", "x", "Anonymous", "a b c d e f g " * 7, "Ada\x1b"])
def test_what_is_no_name(collection, name):
    with pytest.raises(UsageError):
        collection.create().withdraw(person=name)
