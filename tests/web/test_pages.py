import io
import shutil
import socket
import zipfile

import lxml.html
import pytest
from playwright.sync_api import expect

from collector.collection import Collection
from collector.queries import Queries
from tests.support.browsing import downloaded, enter, look, press
from tests.support.service import TOKEN, Held, rows_of, serving
from tests.support.waiting import until
from tests.support.web import page, text

WIDTHS = pytest.mark.parametrize("width", [1280, 390])


def test_every_page_fits_a_phone_keeps_web_text_as_text_and_loads_nothing(tab, reader, made):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(reader.url)
    expect(tab.get_by_label("Token")).to_be_focused()
    tab.keyboard.type(TOKEN)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    loaded, job, base = set(), f"/jobs/{made.pair}", tab.url.removesuffix("/")
    tab.on("request", lambda request: loaded.add(request.url.removeprefix(base)))
    shown = {
        "/": "3 denied",
        "/new": "harbour",
        job: "robots",
        f"{job}/urls": "Disallow: /private",
        f"{job}/records": made.markup,
        f"{job}/changes": "nothing to compare",
        f"{job}/compare": f"Only for you {made.markup}",
        f"{job}/learn": "0 records to learn from",
        f"{job}/export": "Make a dataset",
        f"/records/{made.records['front'].id}": "on the harbour wall",
        "/log": "Disallow: /private",
        "/audit": "No audit has run",
        "/tokens": "Issue a token",
        "/nowhere": "There is no such page",
    }
    for path, words in shown.items():
        tab.goto(base + path)
        expect(tab.locator("main")).to_contain_text(words)
        assert made.key not in tab.content(), path
        assert tab.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360], (
            path
        )
    assert loaded == shown.keys()


def test_a_record_stands_beside_its_quotes(tab, reader, made):
    enter(tab, reader, f"/records/{made.records['story'].id}")
    assert tab.locator("mark.value").all_inner_texts() == [
        evidence.quote for evidence in made.records["story"].evidence.values()
    ]
    assert tab.inner_text("mark.rejected") == "sell its power to the island grid"
    kept_out = tab.locator("section", has_text="Kept out of the record").inner_text()
    assert "Estuary Power" in kept_out and "Puffin Outfitters" in kept_out
    assert "completeness pass" in tab.locator(".claims li", has_text="Northlight").inner_text()
    tab.get_by_role("link", name="Show companies[1]").press("Enter")
    expect(tab.locator("#at-v1")).to_be_focused()
    expect(tab.locator("mark.lit")).to_have_text("built by Kelpstone Marine")


def test_the_log_is_searched_and_keeps_its_filters_from_page_to_page(tab, reader, made):
    enter(tab, reader, "/log")
    tab.get_by_label("Outcome").select_option("denied")
    press(tab, "searchbox", "Search")
    rows = tab.locator("tbody tr").all_inner_texts()
    assert len(rows) == 3 and all("denied" in row for row in rows)
    tab.goto(f"{tab.url}&limit=2")
    press(tab, "link", "Next")
    assert tab.locator("tbody tr").all_inner_texts() == rows[2:]
    assert tab.get_by_role("link", name="Next").count() == 0
    press(tab, "link", "Previous")
    assert tab.locator("tbody tr").all_inner_texts() == rows[:2]
    tab.get_by_label("Host or URL").fill(made.site.url("/private"))
    press(tab, "button", "Filter")
    assert [made.site.url("/private") in row for row in tab.locator("tbody tr").all_inner_texts()] == [
        True
    ] * 2


@WIDTHS
def test_records_are_found_sorted_paged_and_downloaded(tab, chandlery, width):
    def names():
        return tab.locator("td[data-label=name]").all_text_contents()

    enter(tab, chandlery, f"{chandlery.job}/records?limit=4", width)
    assert (
        tab.locator("tbody tr").first.locator("td[data-label]").count() == 1 + 9
    )  # its identity, and each field
    tab.get_by_label("Sort by").select_option("-price")
    tab.get_by_label("Search").fill("KELPSTONE")
    press(tab, "searchbox", "Search")
    assert names() == ["Galley stove"] * 2 + ["Écope"] * 2
    press(tab, "link", "Next")
    assert names() == ["Compass"] * 2 + ["Anchor"] * 2 and "5 to 8 of 8" in tab.inner_text(".pager")
    assert [row["name"] for row in rows_of(downloaded(tab, "CSV"))][::2] == [
        "Galley stove",
        "Écope",
        "Compass",
        "Anchor",
    ]
    press(tab, "link", "Previous")
    assert names() == ["Galley stove"] * 2 + ["Écope"] * 2
    with tab.expect_navigation():
        tab.locator("td.url a").nth(1).press("Enter")
    press(tab, "link", "Next record")
    assert tab.inner_text("#field-name b") == "Écope"
    press(tab, "link", "Next record")
    press(tab, "link", "Next record")
    press(tab, "link", f"Records of job {chandlery.job.removeprefix('/jobs/')}")
    assert "5 to 8 of 8" in tab.inner_text(".pager")


def test_each_count_opens_what_it_counted(tab, chandlery):
    enter(tab, chandlery, chandlery.job)
    assert chandlery.site.url() in tab.inner_text("dl") and "only the seeds' hosts" in tab.inner_text("main")
    counts = tab.locator("td.count a").evaluate_all("links => links.map(a => [a.href, +a.textContent])")
    assert len(counts) >= 15
    for address, count in counts:
        shown = lxml.html.fromstring(tab.request.get(address).text())
        assert len(shown.xpath("//tbody/tr")) == count, address
    expect(tab.get_by_role("link", name="1 left out nofollow")).to_be_visible()
    press(tab, "link", "2 restricted tdm-reservation")
    assert "/item/7" in tab.inner_text("tbody") and "header" in tab.inner_text("tbody")


@WIDTHS
def test_a_value_is_marked_where_it_stands_judged_and_given_by_selecting_it(
    tab, chandlery, collection, width
):
    record = next(each.id for each in collection.records() if each.data["name"] == "Anchor")
    enter(tab, chandlery, f"/records/{record}", width)
    before = tab.locator("mark").evaluate_all(
        "marks => marks.map(m => [m.textContent, m.previousSibling?.data])"
    )
    assert dict(before)["24"].endswith("was £") and dict(before)["2"] == "12 | "

    press(tab, "button", "maker is right")
    expect(tab.locator("#field-maker")).to_be_focused()
    expect(tab.get_by_role("button", name="maker is right")).to_have_attribute("aria-pressed", "true")
    press(tab, "button", "sku is unclear")
    press(tab, "button", "sku is unclear")  # which takes it back

    tab.get_by_label("Correct stock").press("Enter")
    tab.keyboard.press("Tab")
    tab.keyboard.type("a few")
    tab.keyboard.press("Tab")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert "whole number" in tab.inner_text("#field-stock [role=alert]")
    expect(tab.get_by_label("The right stock")).to_have_value("a few")

    assert tab.evaluate("find('£19')")  # as a drag would, it selects the text
    tab.get_by_label("Is the right").select_option("reduced")
    with tab.expect_navigation():
        tab.locator("#selected").get_by_role("button", name="Save").press("Enter")
    judged = {each.field: each for each in Queries(collection).verdicts(record)}
    assert {name: (each.outcome, each.votes[0].by) for name, each in judged.items()} == {
        "maker": ("correct", "operator"),
        "reduced": ("wrong", "operator"),
    }
    assert (judged["reduced"].correction.value, judged["reduced"].correction.quote) == (19, "£19")


def test_one_button_learns_shows_what_would_change_and_replays(tab, chandlery, collection):
    for record in (each for each in collection.records() if each.url[-1] in "01" and each.identity == "main"):
        right = str(19 + 9 * int(record.url[-1]))
        chandlery.order(
            f"/records/{record.id}/verdicts", 200, field="reduced", verdict="wrong", correction=right
        )
    enter(tab, chandlery, f"{chandlery.job}/learn", 390)
    press(tab, "button", "Learn from them")
    expect(tab.get_by_role("status")).to_contain_text("would change")
    assert "73" in tab.locator("tr", has_text="/item/6").first.inner_text()
    assert {each.data.get("reduced") for each in collection.records() if not each.corrected} == {None}
    press(tab, "button", "Replay with these rules")
    expect(tab.locator("h1 .tag")).to_have_text("done")
    assert {(each.data["price"], each.data["reduced"]) for each in collection.records()} == {
        (24 + 11 * n, 19 + 9 * n) for n in range(7)
    }
    press(tab, "link", "Changes")
    assert tab.locator("tbody tr").count() == 14


def test_an_export_is_made_and_downloaded_until_a_withdrawal_outdates_it(tab, chandlery, collection):
    enter(tab, chandlery, f"{chandlery.job}/export", 390)
    tab.get_by_label("CSV").press("Space")
    tab.get_by_label("Where").fill("maker=Kelpstone")
    press(tab, "button", "Export")
    expect(tab.get_by_role("status")).to_contain_text("4 rows")
    with zipfile.ZipFile(io.BytesIO(downloaded(tab, "Download the dataset"))) as dataset:
        files = {name.partition("/")[2]: dataset.read(name) for name in dataset.namelist()}
    assert {"README.md", "manifest.json", "train.csv"} < files.keys()
    assert b"[EMAIL]" in files["train.jsonl"] and b"@example.org" not in b"".join(files.values())
    folder = chandlery.service.operations.get("export", collection.job().id).folder
    assert (folder / "dataset.zip").exists()
    collection.withdraw(chandlery.site.url("/item/0"), reason="the owner asked")
    until(lambda: not folder.exists())  # with no request for it
    assert "outdated" in chandlery.read(f"{chandlery.job}/export.zip", 404)["error"]
    press(tab, "link", "Download the dataset")
    expect(tab.locator("h1")).to_have_text("Not found")
    tab.goto(f"{tab.base}{chandlery.job}/export")
    expect(tab.get_by_role("alert")).to_contain_text("withdrawal")


def test_a_form_that_is_refused_says_where_and_keeps_what_was_typed(tab, reader):
    def refused(seeds):
        tab.get_by_label("Seeds").evaluate("(box, text) => box.value = text", seeds)
        press(tab, "button", "Start the job")
        assert tab.get_by_label("Seeds").input_value() == seeds
        return tab.get_by_role("alert").inner_text()

    enter(tab, reader, "/new")
    good = "\n# Our list\n" + "http://a.localhost/\n\n" * 20
    assert "Line 43, 'seeds.txt': not a URL" in refused(good + "seeds.txt")
    assert "Line 43, 'see the wiki'" in refused(good + "see the wiki")
    assert "Line 1, 'intranet'" in refused("intranet" + good)
    tab.get_by_role("checkbox", name="main").press("Space")
    assert "at least one identity" in refused(good)
    many = {"seeds": f"http://a.localhost/{'long/' * 30}\n" * 10_001, "policy": "harbour"}
    answer = reader.post("/new", data=many)
    assert "not 10,001" in answer.text and many["seeds"] in answer.text
    assert reader.service.runner.tasks == {}


def test_a_site_is_surveyed_collected_by_keyboard_watched_and_refreshed(tab, writer, web, collection):
    routes = {"/": page("/slow", "/tag/a"), "/slow": (slow := Held(page()))}
    site = web.site(routes | {"/robots.txt": text("User-agent: GPTBot\nDisallow: /")})
    enter(tab, writer, "/new")
    for key in ("Tab", "Enter", "Tab"):  # by the skip link to the first field
        tab.keyboard.press(key)
    tab.keyboard.insert_text(site.url())
    tab.get_by_text("Choose which links").press("Enter")
    tab.get_by_role("textbox", name="Skip").fill("/tag/*")
    press(tab, "button", "Survey first")
    expect(tab.locator("main")).to_contain_text("disallowed: GPTBot")
    press(tab, "link", "Set up a job for it")
    expect(tab.get_by_role("spinbutton", name="Depth")).to_have_value("2")
    press(tab, "button", "Start the job")
    expect(tab.get_by_role("row", name="waiting")).to_contain_text("1")
    press(tab, "link", "Records")
    tab.evaluate("window.neverReloaded = true")
    slow.let_go.set()
    expect(tab.locator("h1 .tag")).to_have_text("done")
    expect(tab.locator("tbody tr")).to_have_count(2)
    assert tab.evaluate("window.neverReloaded") and "/tag/a" not in site.pages

    first, site.routes["/slow"] = collection.job().id, page(title="Harbour news")
    press(tab, "link", "Overview")
    tab.get_by_label("Ask for").select_option("all")
    press(tab, "button", "Refresh")
    expect(tab.locator("h1 .tag")).to_have_text("done")
    assert (collection.job().refreshes, collection.job().started_by) == (first, "operator")
    press(tab, "link", "Changes")
    assert "Harbour news" in tab.locator("ins").all_inner_texts()


def test_a_restart_asks_to_sign_in_again_and_then_shows_the_same_page(tab, writer, collection, made):
    job, new = f"/jobs/{made.pair}", "the-token-after-the-restart"
    held = collection.workspace.lock(made.pair)  # so that it is running, and its page keeps asking
    with held, socket.create_server(("127.0.0.1", 0)) as listener:
        with serving(collection, made.offer, listener=listener) as first:
            enter(tab, first, job)
        with serving(collection, made.offer, token=new, listener=listener):
            expect(tab.locator("h1")).to_have_text("Sign in again")
            tab.get_by_label("Token").fill(f"{first.url}/?token={new}")
            press(tab, "button", "Sign in")
            expect(tab.locator("h1")).to_contain_text(made.pair)


def test_a_token_is_issued_and_its_cookie_goes_to_no_other_port(tab, writer, web):
    enter(tab, writer, "/tokens", 390)
    tab.get_by_label("Name").fill("Ethics board")
    press(tab, "button", "Issue")
    tab.reload()
    token = tab.get_by_label("The token of").input_value()
    press(tab, "button", "Sign out")
    tab.goto(f"{writer.url}/?token={token}")
    assert "Ethics board, reading only" in tab.inner_text("header")
    neighbour = web.site({"*": page()})
    tab.goto(f"http://127.0.0.1:{neighbour.port}/")
    assert neighbour.hits and not any("cookie" in hit.headers for hit in neighbour.hits)
    tab.goto(f"{writer.url}/log", wait_until="commit")  # a plain link finds the session
    expect(tab.locator("h1")).to_have_text("Request log")


def test_the_audit_keeps_its_checkpoint_and_its_verdict(tab, writer, collection, tmp_path):
    with Collection(shutil.copytree(collection.path, tmp_path / "original")) as original:
        original.withdraw("cut.localhost", reason="an event that the served copy lacks")
        kept = original.checkpoint()
    enter(tab, writer, "/audit", 390)
    tab.get_by_label("Also pack a bundle").press("Space")
    press(tab, "button", "Run the audit")
    expect(tab.get_by_role("status")).to_contain_text("no breach")
    assert b"What was audited" in downloaded(tab, "Download the report")
    assert zipfile.is_zipfile(io.BytesIO(downloaded(tab, "Download the bundle")))
    tab.get_by_label("Checkpoint").fill(kept)
    press(tab, "button", "Audit again")
    verdict = tab.locator("[role=status][data-is=breach]")
    expect(verdict).to_be_visible()
    collection.withdraw("gone.localhost", reason="the owner asked")
    tab.reload()
    assert tab.get_by_label("Checkpoint").input_value() == kept  # so "Audit again" asks the same
    assert "which it does not cover" in tab.inner_text("main") and "Download" not in tab.inner_text("main")
    for pasted in ("Dear board, " * 1000, kept[:60]):
        tab.get_by_label("Checkpoint").fill(pasted)
        press(tab, "button", "Audit again")
        expect(tab.get_by_role("alert")).to_contain_text("did not run")
        expect(verdict).to_be_visible()
        assert tab.get_by_label("Checkpoint").input_value() == pasted


def test_signing_out_reaches_the_other_tab_and_the_way_back(tab, writer):
    other = tab.context.new_page()
    enter(other, writer, "/tokens")
    enter(tab, writer, "/log")
    press(tab, "button", "Sign out")
    expect(other.locator("h1")).to_have_text("Sign in again")
    tab.go_back()
    expect(tab.locator("h1")).to_have_text("Sign in again")


def test_a_form_outlives_a_restart(tab, writer, collection, made, web):
    site, jobs = web.site({"/": page()}), len(collection.jobs())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with serving(collection, made.offer, listener=listener) as first:
            enter(tab, first, "/new")
            tab.get_by_label("Seeds").fill(f"# Café & co\n{site.url()}")
            tab.get_by_label("Extract records").uncheck()
        with serving(collection, made.offer, listener=listener):
            press(tab, "button", "Start the job")
            expect(tab.get_by_role("status")).to_contain_text("Nothing was started")
            for token in ("a mistyped token", TOKEN):
                tab.get_by_label("Token").fill(token)
                press(tab, "button", "Sign in")
            assert "Café & co" in tab.inner_text("main") and len(collection.jobs()) == jobs
            look(tab, "unsent")
            press(tab, "button", "Send it now")
            expect(tab.locator("h1 .tag")).to_have_text("done")
    assert site.pages == ["/"] and collection.job().extraction is None
