import subprocess

import pytest

from collector.dataset.withdraw import withdraw
from collector.errors import DamagedEvidence
from collector.queries import Queries
from tests.dataset.test_versions import export
from tests.support.audits import audit, failing
from tests.support.crawls import crawl, warc_records
from tests.support.datasets import entry, prose
from tests.support.policies import policy
from tests.support.web import reply

NOTICE = (
    "The views in this story are those of its writer alone, and need not be those of the lifeboat station."
)
POSTS = {f"/post{n}": [f"{prose(10 * n + part, 25).capitalize()}." for part in range(6)] for n in range(5)}
TEASER = {"teaser": {"type": "string", "x-css": "p"}}
OPENING = " ".join(POSTS["/post0"][0].split()[:8])


def html(title, body):
    return reply(200, f"<title>{title}</title><main><h1>{title}</h1>{body}</main>")


def archive(title, *paths):
    """As blogs write excerpts: paragraphs are run together, and cut off."""
    items = (
        f'<h2><a href="{path}">The story of {path[1:]}</a></h2>'
        f"<p>{' '.join(' '.join(POSTS[path]).split()[:55])}…</p>"
        for path in paths
    )
    return html(title, "".join(f"<article>{item}</article>" for item in items))


@pytest.fixture
def blog(collection, web):
    posts = {
        path: html(f"The story of {path[1:]}", "".join(f"<p>{each}</p>" for each in (*paragraphs, NOTICE)))
        for path, paragraphs in POSTS.items()
    }
    site = web.site({"/": archive("Home", *POSTS), "/tag": archive("Tag", "/post0", "/post1"), **posts})
    crawl(collection, [site.url(), site.url("/tag")], depth=1, extract=True)
    return site


def test_no_export_holds_an_erased_posts_opening(collection, blog):
    assert OPENING.encode() in export(collection, "before", keep_listings=True).everything
    done = collection.withdraw(blog.url("/post0"), reason="Asked.", erase=True)
    assert done.copies == (blog.url(), blog.url("/tag"))

    blog.routes["/later"] = archive("Later", "/post2", "/post0")
    crawl(collection, blog.url("/later"), extract=True)
    for job in collection.jobs():
        collection.replay(job.id, schema="document")
    out = export(collection, keep_listings=True, keep_near_duplicates=True, split=(1, 0, 0))
    texts = {row["url"].removeprefix(blog.origin): row["data"]["markdown"] for row in out.rows}
    for paragraph in POSTS["/post0"]:
        assert " ".join(paragraph.split()[:4]).encode() not in out.everything
    assert POSTS["/post1"][0] in texts["/tag"] and POSTS["/post2"][0] in texts["/later"]
    assert all(NOTICE in texts[f"/post{n}"] for n in range(1, 5))
    cut = {row["url"]: row["status"] for row in out.rows if "withdrawn-passage" in row["flags"]}
    assert cut == {blog.url(path): "partial" for path in ("/", "/tag", "/later")}
    assert (
        OPENING.split()[1].encode() not in (collection.path / "private/withdrawn-passages.jsonl").read_bytes()
    )


def test_it_reaches_many_records_a_page_their_quotes_and_review_sheets(collection, blog, stocked, tmp_path):
    fields = {"title": {"type": "string", "x-css": "h2"}} | TEASER
    collection.withdraw(blog.url("/post0"), reason="Asked.")
    (collection.path / "private/withdrawn-passages.jsonl").unlink()  # as an earlier release left it
    collection.replay(policy=policy(), schema=stocked.schema(fields, **{"x-each": "article"}))
    out = export(collection)
    assert sorted(row["data"]["title"] for row in out.rows) == [f"The story of post{n}" for n in range(1, 5)]
    collection.review_sample(tmp_path / "sheet.csv")
    assert OPENING.encode() not in out.everything + (tmp_path / "sheet.csv").read_bytes()


@pytest.mark.parametrize("each", [{}, {"x-each": "article"}])
def test_no_face_shows_a_withdrawn_passage_where_another_page_quotes_it(collection, blog, stocked, each):
    listed = stocked.schema({"title": {"type": "string", "x-css": "h2"}} | TEASER, **each)
    collection.replay(policy=policy(), schema=listed)
    collection.withdraw(blog.url("/post0"), reason="Asked.")
    records = list(collection.records())
    cut = [record.id for record in records if "withdrawn-passage" in record.flags]
    assert len(cut) == 2
    shown = [records, Queries(collection).find_records(), list(collection.changes())]
    shown += [*map(collection.trace, cut), *map(Queries(collection).page, cut)]
    shown.append("".join(Queries(collection).records_csv()))
    assert [place for place, result in enumerate(map(repr, shown)) if OPENING in result] == []
    assert POSTS["/post1"][0] in repr(records) and "The story of post0" not in repr(records)


def test_the_copies_go_too_when_the_offer_is_taken(collection, blog, cli):
    words = "withdraw", blog.url("/post0"), "--reason", "Asked.", "--erase"
    said, asked = cli.start(*words, stdin=subprocess.PIPE).communicate("y\ny\n")
    assert blog.url("/tag") in asked and "withdrawn too" in said
    out = export(collection, keep_listings=True)
    assert sorted(out.split_of) == [blog.url(f"/post{n}") for n in range(1, 5)]
    assert {row["status"] for row in out.rows if "withdrawn-passage" in row["flags"]} == set()
    assert not any(OPENING.encode() in block for _, block in warc_records(collection))
    assert failing(audit(collection.path)) == set()


def test_a_script_without_spaces_and_a_copy_on_another_site(stocked):
    secret = "港の救命艇の乗組員は土曜日に外湾で訓練を行い、故障したトロール船を係留場所まで曳航しました。"
    quoting = {"title": "今週の話題", "text": f"{prose(1)}\n先週：{secret[:30]}…"}
    pages = [entry("https://a.example/own", text=secret), entry("https://a.example/", **quoting)]
    stocked.job([*pages, entry("https://b.example/", text=f"{secret}\n{prose(2)}")])
    assert withdraw(stocked.workspace, "a.example/own", "Asked.", erase=True).copies == (
        "https://a.example/",
        "https://b.example/",
    )
    assert sorted(row["data"]["text"] for row in stocked.export().rows) == sorted([prose(1), prose(2)])


def test_other_views_of_a_page_are_no_furniture_nor_need_they_be_collected_yet(collection, web):
    post = html("The story", "".join(f"<p>{each}</p>" for each in POSTS["/post0"]))
    early, late = (web.site({"*": post, "/list": archive("List", "/post0", "/post1")}) for _ in range(2))
    crawl(
        collection,
        [late.url("/post0"), *(early.url(path) for path in ("/post0", "/print", "/amp"))],
        extract=True,
    )
    for site in (early, late):
        collection.withdraw(site.url("/post0"), reason="Asked.", erase=True)
    crawl(collection, late.url("/list"), extract=True)
    out = export(collection, keep_listings=True)
    assert POSTS["/post1"][0].encode() in out.everything and OPENING.encode() not in out.everything


def test_without_an_erased_pages_passages_nothing_is_handed_on(collection, blog):
    collection.withdraw(blog.url("/post0"), reason="Asked.", erase=True)
    (collection.path / "private/withdrawn-passages.jsonl").unlink()
    for attempt in (
        lambda: export(collection, keep_listings=True),
        lambda: list(collection.records()),
        lambda: collection.withdraw(blog.url("/post0"), reason="Again."),
    ):
        with pytest.raises(DamagedEvidence, match=r"withdrawn-passages\.jsonl .* restore it"):
            attempt()


def test_another_sites_listing_keeps_the_same_headline(collection, blog, web):
    items = "".join(
        f"<article><h2><a href=/{n}>The story of post{n}</a></h2><p>{prose(900 + n)}</article>"
        for n in range(4)
    )
    other = web.site({"/": html("Elsewhere", items)})
    collection.run(other.url(), policy=policy(), schema="document")
    assert other.url() not in collection.withdraw(blog.url("/post0"), reason="Asked.").copies
    assert "The story of post0" in next(collection.records()).data["markdown"]
