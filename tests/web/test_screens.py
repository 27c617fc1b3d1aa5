"""Each kind of job has its screen."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from collector import Collection
from collector.web.offer import Offer
from tests.extract.test_health import Shop, with_list_price
from tests.page.test_pdf import pdf, words
from tests.page.test_posts import SAID, each
from tests.support import archives, pictures
from tests.support.browsing import enter, look, press
from tests.support.datasets import prose
from tests.support.policies import policy_file
from tests.support.service import serving
from tests.support.web import Web, page, reply, text
from tests.web.test_looking_up import FEED
from tests.web.test_what_is_taken import save_selected, select

POST = "<div class=post><div><b class=author>{name}</b> <i>{time}</i></div><div class=text>{text}</div></div>"
REPLY = "<blockquote>We left ours there all winter.</blockquote>So did we, and <i>it</i> &lt;b&gt;sank."


def thread(said, year):
    return reply(
        200, f"<title>Moorings</title><body><h1>Moorings</h1>{each(POST, said).replace('2025', year)}"
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """One service over a small job of each kind."""
    folder, web = tmp_path_factory.mktemp("screens"), Web()
    archive, entry = archives.wayback(web, [archives.story(f"http://paper.localhost/{n}") for n in "ab"])
    archive.routes["/old.warc.gz"] = reply(200, archives.warc([archives.story("http://paper.localhost/c")]))
    file = policy_file(folder / "policy.json", archives={"attic": entry})
    listed = "".join(f"<li><a href=/t/{n}>{prose(n, 4)}</a> {prose(-n, 9)}" for n in range(1, 9))
    site = web.site(
        {
            "/": reply(200, "<title>Harbour</title><link rel=alternate type=application/rss+xml href=/feed>"),
            "/story": page(title="Tides", body="".join(f"<p>{prose(n, 70)}</p>" for n in range(3))),
            "/scraps": reply(200, f"<title>Scraps</title><div>{prose(9, 14)}</div><ul>{listed}</ul>"),
            "/t/1": thread(SAID, "2025"),
            "/t/2": thread(
                [("Ada Ruiz", REPLY), ("kelp77", "Then we will move ours in the spring.")], "2026"
            ),
            "/report.pdf": text(pdf(words("The survey was led by Harbour Trust staff.")), "application/pdf"),
            **{f"/{n}.jpg": pictures.served(n) for n in range(4)},
            "/small.jpg": pictures.served(pictures.scene(2).resize((160, 120))),
        }
    )
    site.routes["/feed"] = text(FEED.format(site.url("/story")), "application/rss+xml")
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))

        def run(schema, *paths):
            return collection.run([*map(site.url, paths)], schema=schema, policy=file).job

        shop = Shop(web, folder)
        collection.run(shop.site.url("/map.xml"), schema=shop.schema, policy=file)
        shop.price = with_list_price
        jobs = {
            "alarm": collection.refresh().job,
            "articles": run("article", "/story", "/scraps"),
            "posts": run("post", "/t/2", "/t/1"),
            "pdf": run("article", "/report.pdf"),
            "pictures": run("image", *(path for path in site.routes if path.endswith(".jpg"))),
            "survey": collection.survey(site.url(), policy=file)[0].job,
        }
        with serving(collection, Offer.load([str(file)], (), (), {})) as service:
            yield SimpleNamespace(service=service, collection=collection, site=site, archive=archive, **jobs)
    web.close()


def open_record(tab, place):
    with tab.expect_navigation():
        tab.locator("a[id^=record-]").nth(place).press("Enter")


def test_the_least_sure_record_comes_first_with_its_text_marked(tab, made):
    least, most = sorted(made.collection.records(made.articles), key=lambda each: each.confidence)
    enter(tab, made.service, f"/jobs/{made.articles}")
    press(tab, "link", "The least sure records first")
    look(tab, "least-sure")
    assert least.confidence < most.confidence
    open_record(tab, 0)
    assert least.id in tab.inner_text("h1")
    press(tab, "link", "Next record")
    assert (
        "\n".join(tab.locator(".picked .whole .text").all_inner_texts()).split() == most.data["text"].split()
    )
    look(tab, "picked")


def test_an_alarm_is_shown_repaired_and_accepted(tab, made):
    enter(tab, made.service, f"/jobs/{made.alarm}")
    assert float(tab.inner_text("#alarms ins")) - float(tab.inner_text("#alarms del")) == 19.5
    look(tab, "alarm")
    press(tab, "button", "Repair the rules")
    expect(tab.get_by_role("status")).to_contain_text("would change 8 records")
    look(tab, "repair")
    press(tab, "link", "Overview")
    press(tab, "button", "Accept the new records")
    expect(tab.locator("h1 .tag")).to_have_text("done")
    assert made.collection.alarms(made.alarm) == [] and tab.locator("#alarms").count() == 0
    press(tab, "link", "Teach")
    expect(tab.get_by_role("alert")).to_contain_text("out of date")
    look(tab, "old-rules")


def test_a_thread_reads_as_a_conversation_and_one_of_a_pages_records_is_corrected(tab, made):
    enter(tab, made.service, f"/jobs/{made.posts}/records?q=spring")
    with tab.expect_navigation():
        tab.get_by_role("link", name="In its thread").first.press("Enter")
    assert len(tab.locator(".post header b").all_inner_texts()) == 5
    assert tab.locator(".post p").all_inner_texts()[:3] == [said for _, said in SAID]
    assert "all winter" in tab.inner_text(".post blockquote") and "<b>sank" in tab.inner_text("main")
    look(tab, "thread")
    with tab.expect_navigation():
        tab.get_by_role("link", name="Record", exact=True).nth(1).press("Enter")
    select(tab, "had no trouble")
    save_selected(tab, "text")
    press(tab, "link", "Its thread")
    assert tab.locator(".post p").all_inner_texts()[:3] == [SAID[0][1], "had no trouble", SAID[2][1]]


def test_a_pdfs_value_is_given_by_selecting_it_and_then_found(tab, made):
    enter(tab, made.service, f"/jobs/{made.pdf}/records")
    open_record(tab, 0)
    select(tab, "Harbour Trust")
    save_selected(tab, "title")
    press(tab, "button", "Take back the correction of title")
    look(tab, "undo")
    press(tab, "button", "Undo")
    press(tab, "link", f"Records of job {made.pdf}")
    assert "Harbour Trust corrected" in tab.inner_text("td[data-label=title]")
    tab.get_by_label("Search").fill("trust survey")
    press(tab, "searchbox", "Search")
    press(tab, "link", "make a dataset of them")
    expect(tab.get_by_label("Search")).to_have_value("trust survey")
    look(tab, "export")


def test_pictures_are_a_grid_with_their_near_copies(tab, made):
    enter(tab, made.service, f"/jobs/{made.pictures}/records")
    for image in tab.locator(".pictures img").all():
        expect(image).not_to_have_js_property("naturalWidth", 0)
    assert tab.locator(".pictures img").count() == 5
    look(tab, "pictures")
    press(tab, "link", "Show the job's near-copies")
    expect(tab.locator(".pictures small")).to_have_text(["240 × 180 jpeg", "160 × 120 jpeg"])
    look(tab, "copies")
    open_record(tab, 1)
    expect(tab.locator(".paper img")).to_have_js_property("naturalWidth", 160)
    look(tab, "picture")
    thumbnail = tab.locator(".paper img").evaluate("image => image.src")
    made.collection.withdraw(made.site.url("/small.jpg"), reason="the owner asked")
    assert tab.request.get(thumbnail).status == 404
    tab.goto(f"{tab.base}/jobs/{made.pictures}/copies")
    expect(tab.locator("h2")).to_have_text("0 sets of near-copies")


def test_a_surveys_feed_becomes_a_job(tab, made):
    enter(tab, made.service, f"/jobs/{made.survey}")
    look(tab, "survey")
    press(tab, "link", "Collect this feed")
    press(tab, "button", "Start the job")
    expect(tab.locator("h1 .tag")).to_have_text("done")
    assert [record.url for record in made.collection.records()] == [made.site.url("/story")]
    tab.goto(f"{tab.base}/jobs/{made.articles}/urls?q=/t/")
    look(tab, "urls")


def test_a_typed_list_of_pictures_keeps_its_captions(tab, made):
    enter(tab, made.service, "/new")
    tab.get_by_role("textbox", name="Seeds").fill(f"URL;Caption\n{made.site.url('/1.jpg')};Low tide, at dawn")
    tab.locator("select[name=schema]").select_option("image")
    press(tab, "button", "Start the job")
    expect(tab.locator("h1 .tag")).to_have_text("done")
    assert [record.data["caption"] for record in made.collection.records()] == ["Low tide, at dawn"]


def test_an_archive_is_a_jobs_source(tab, made):
    def start(seeds):
        tab.get_by_role("textbox", name="Seeds").fill(seeds)
        press(tab, "button", "Start the job")
        expect(tab.locator("h1 .tag")).to_have_text("done")
        return [record.url.rpartition("/")[2] for record in made.collection.records()]

    enter(tab, made.service, "/new")
    tab.get_by_text("Take the pages from a web archive").press("Enter")
    tab.get_by_role("textbox", name="Archive Take").fill("attic")
    look(tab, "new")
    assert start("http://paper.localhost/*") == ["a", "b"] and "The archive attic" in tab.inner_text("main")
    tab.goto(f"{tab.base}/new")
    tab.get_by_text("Take the pages from a web archive").press("Enter")
    tab.get_by_label("addresses of WARC files").check()
    assert start(made.archive.url("/old.warc.gz")) == ["c"]


def test_a_job_names_its_extractor_and_a_replay_keeps_it(tab, made):
    pytest.importorskip("trafilatura")
    enter(tab, made.service, "/new")
    tab.get_by_role("textbox", name="Seeds").fill(made.site.url("/story"))
    tab.get_by_label("trafilatura").check()
    for button in ("Start the job", "Replay"):
        press(tab, "button", button)
        expect(tab.locator("h1 .tag")).to_have_text("done")
        assert "article, by trafilatura" in tab.inner_text("main")
