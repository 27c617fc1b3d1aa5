"""What is taken away is what was seen: one selection, nothing stale, and no work lost without a word."""

import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from collector.errors import UsageError
from tests.support.browsing import downloaded, enter, look, press
from tests.support.datasets import Stocked, entry
from tests.support.service import Caller, rows_of


def anchor(collection):
    return next(each for each in collection.records() if each.data["name"] == "Anchor")


def select(tab, words):
    """Select the next such text on the archived page, as a drag would."""
    tab.evaluate(
        """words => {
          const texts = document.createTreeWalker(document.querySelector(".paper"), NodeFilter.SHOW_TEXT);
          while (!texts.nextNode().data.includes(words));
          const at = texts.currentNode.data.indexOf(words);
          getSelection().setBaseAndExtent(texts.currentNode, at, texts.currentNode, at + words.length);
          return new Promise(done => document.addEventListener("selectionchange", () => done()));
        }""",
        words,
    )


def save_selected(tab, field):
    tab.get_by_label("Is the right").select_option(field)
    with tab.expect_navigation():
        tab.locator("#selected").get_by_role("button", name="Save").press("Enter")


def test_one_selection_is_listed_downloaded_and_exported_until_it_is_outdated(tab, chandlery, collection):
    collection.judge(anchor(collection).id, "price", "wrong", by="Reviewer A", correction="500")
    enter(tab, chandlery, f"{chandlery.job}/records")
    tab.get_by_label("Sort by").select_option("-price")
    tab.get_by_label("Search").fill("navy kelpstone")
    press(tab, "searchbox", "Search")
    listed = list(dict.fromkeys(tab.locator("td[data-label=name]").all_text_contents()))
    assert listed == ["Anchor", "Galley stove", "Écope", "Compass"]
    assert "500" in tab.locator("td[data-label=price]", has_text="corrected").first.inner_text()
    assert list(dict.fromkeys(row["name"] for row in rows_of(downloaded(tab, "CSV")))) == listed

    press(tab, "link", "Export")
    tab.get_by_label("Where").fill("price is high")
    press(tab, "button", "Export")
    refusal = tab.get_by_role("alert")
    expect(refusal).to_contain_text("“Where”")
    assert "--" not in refusal.inner_text() and "in quotes" not in refusal.inner_text()
    tab.get_by_label("Where").fill("")
    tab.get_by_text("More options").evaluate("summary => summary.parentNode.open = true")
    tab.get_by_role("textbox", name="Split Shares").fill("100/0/0")
    press(tab, "button", "Export")
    expect(tab.get_by_role("status")).to_contain_text("4 rows")
    with zipfile.ZipFile(io.BytesIO(downloaded(tab, "Download the dataset"))) as dataset:
        files = {name.partition("/")[2]: dataset.read(name) for name in dataset.namelist()}
    assert [json.loads(line)["data"]["name"] for line in files["train.jsonl"].splitlines()] == listed
    assert b"navy kelpstone" in files["README.md"]

    collection.judge(anchor(collection).id, "maker", "wrong", by="Reviewer A", correction="Brinewater")
    tab.reload()
    expect(tab.get_by_role("alert")).to_contain_text("1 correction")
    look(tab, "old-export")
    assert "-outdated.zip" in chandlery.get(f"/api{chandlery.job}/export.zip").headers["content-disposition"]


def test_the_command_line_has_the_same_selection(cli, collection, tmp_path):
    stocked = Stocked(tmp_path)
    fields = {"title": {"type": "string"}, "price": {"type": "number"}}
    titles = {"Moss teapot": 5.1, "Teapot, café moss": 122.14, "Mug, from ada@mailbox.org": 9}
    entries = [
        entry(f"https://shop.example/{price}", title=title, price=price) for title, price in titles.items()
    ]
    stocked.job(entries, stocked.schema(fields))
    stocked.workspace.close()
    asked = ("records", "--search", "teapot MOSS", "--sort", "-price")
    assert [json.loads(line)["data"]["price"] for line in cli(*asked, "--json").stdout.splitlines()] == [
        122.14,
        5.1,
    ]
    assert [row["price"] for row in rows_of(cli(*asked, "--csv").stdout.encode())] == ["122.14", "5.1"]
    assert collection.export(tmp_path / "mugs", search="mug mailbox").rows == 1
    datasheet = (tmp_path / "mugs" / "README.md").read_text() + (
        tmp_path / "mugs" / "manifest.json"
    ).read_text()
    assert "search: mug" in datasheet and "mailbox" not in datasheet  # since the row has it masked
    with pytest.raises(UsageError, match="no record matches"):
        collection.export(tmp_path / "none", search="kettle")


def test_corrections_add_up_and_none_goes_without_a_word(tab, chandlery, collection):
    enter(tab, chandlery, f"/records/{anchor(collection).id}", 390)
    for words in ("small boats", "outer bay"):
        select(tab, words)
    save_selected(tab, "colours")
    select(tab, "winters")
    save_selected(tab, "colours")
    colours = ["red", "navy", "small boats", "outer bay", "winters"]
    press(tab, "button", "colours is wrong")
    assert anchor(collection).data["colours"] == colours
    press(tab, "button", "colours is right")
    expect(tab.get_by_role("status")).to_contain_text("was taken back")
    press(tab, "button", "Undo")
    assert anchor(collection).data["colours"] == colours

    select(tab, "Kelpstone")
    save_selected(tab, "maker")
    expect(tab.get_by_role("button", name="maker is right")).to_have_attribute("aria-pressed", "true")
    press(tab, "link", "Its row in the log")
    assert "/item/0" in tab.inner_text("tr:target")


def test_rules_and_records_say_what_has_happened_since(tab, chandlery, collection):
    first, second, *_ = (each for each in collection.records() if each.identity == "main")
    for record in (first, second):
        collection.judge(
            record.id, "reduced", "wrong", by="operator", correction=str(19 + 9 * int(record.url[-1]))
        )
    enter(tab, chandlery, f"{chandlery.job}/learn")
    press(tab, "button", "Learn from them")
    expect(tab.get_by_role("status")).to_contain_text("would change")
    collection.judge(second.id, "sku", "correct", by="operator")
    tab.reload()
    expect(tab.get_by_role("alert")).to_contain_text("1 other value judged")
    press(tab, "button", "Replay with these rules")
    expect(tab.locator("h1 .tag")).to_have_text("done")

    tab.goto(f"{tab.base}/records/{first.id}")
    assert "from before a replay" in tab.inner_text("#replaced")
    press(tab, "link", "The current record")
    assert tab.locator("#replaced").count() == 0 and "Corrected to" in tab.inner_text("#field-reduced")
    press(tab, "button", "Take back the correction of reduced")
    assert "Corrected to" not in tab.inner_text("#field-reduced")
    assert chandlery.service.queries.count_confirmed() == 1


def test_a_currencys_sign_becomes_its_code(collection, tmp_path):
    stocked = Stocked(tmp_path)
    stocked.job(
        [entry("https://shop.example/", currency="EUR")], stocked.schema({"currency": {"type": "string"}})
    )
    stocked.workspace.close()
    [record] = collection.records()
    [judged] = collection.judge(record.id, "currency", "wrong", by="Reviewer A", correction="£")
    assert judged.correction.value == "GBP"
    with pytest.raises(UsageError, match="three letters"):
        collection.judge(record.id, "currency", "wrong", by="Reviewer A", correction="$")


def test_a_link_is_looked_up_and_the_log_agrees_with_the_overview(tab, chandlery, collection):
    enter(tab, chandlery, f"{chandlery.job}/urls", 390)
    tab.get_by_label("Look up a URL").fill(chandlery.site.url("/basket?add=1"))
    press(tab, "button", "Look up")
    assert "/basket*" in tab.inner_text("tbody")
    for outcome, count in collection.standing().outcomes.items():
        tab.goto(f"{tab.base}/log?outcome={outcome}")
        assert tab.locator("tbody tr").count() == count, outcome
    look(tab, "log")
    tab.get_by_label("Job").fill("mistyped")
    press(tab, "button", "Filter")
    expect(tab.get_by_role("alert")).to_contain_text("mistyped")
    expect(tab.get_by_label("Job")).to_have_value("mistyped")


def test_forms_are_refused_in_their_own_words_and_only_the_operator_names_a_webhook(
    chandlery, collection, web
):
    answer = chandlery.post(f"{chandlery.job}/replay", data={"sample": "a few"})
    assert "“Sample” must be a whole number" in answer.text and 'value="a few"' in answer.text
    chandlery.order(f"{chandlery.job}/replay", 422, extractor="os:getcwd")
    with Caller(chandlery.url, collection.issue_token("Reviewer", "run")) as reviewer:
        answer = reviewer.post(f"{chandlery.job}/refresh", data={"notify": web.site({}).url()})
    assert answer.status_code == 403 and len(collection.jobs()) == 1


def test_an_audit_says_when_it_ran_and_counts_its_findings_one_way(tab, chandlery, collection):
    enter(tab, chandlery, f"{chandlery.job}/compare")
    expect(tab.get_by_role("status")).to_contain_text("compared on")
    look(tab, "compare")
    for file in collection.path.rglob("*.warc.gz"):
        file.unlink()
    tab.goto(f"{tab.base}/audit")
    press(tab, "button", "Run the audit")
    expect(tab.get_by_role("status")).to_contain_text("Audited on")
    cards = tab.locator(".finding:has([data-is=breach]) > small").all_inner_texts()
    total = sum(int(found[1]) for card in cards if (found := re.search(r"(\d+) findings? like", card)))
    assert total > 1 and f"Breach: {total} findings" in tab.get_by_role("status").inner_text()
    look(tab, "audit")
