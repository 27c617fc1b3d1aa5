"""The reports that outsiders read, as files."""

import lxml.html

from collector.workspace.checkpoints import sign_checkpoint
from tests.compare.test_compare import IDENTITIES, cloaked
from tests.support.audits import audit
from tests.support.crawls import crawl
from tests.support.history import HARBOUR, Writer
from tests.support.web import page

CONDUCT, DAMAGE, CHECKPOINT = "how the collector behaved", "damaged or altered", "checkpoint or key"


def report_on(workspace, folder, **options):
    report = audit(workspace, html=folder / "report.html", **options)
    return report, lxml.html.parse(folder / "report.html").getroot()


def kinds_in(shown):
    headings = " ".join(shown.xpath("//section[contains(@class, 'findings')]/h2/text()"))
    return [kind for kind in (CONDUCT, DAMAGE, CHECKPOINT) if kind in headings]


def facts_in(shown):
    return {each.text: each.getnext().text for each in shown.xpath("//dt")}


def test_it_opens_with_who_collected_what_under_which_rules(writer, tmp_path):
    about = {"ethics_approval": "Board 7 of 2026"}
    writer.start(contact="https://example.org/bot", about=about, pace={"delay_seconds": 2})
    writer.read_rules("")
    writer.fetch("/1", after=3)
    (tmp_path / "kept.txt").write_text(sign_checkpoint(writer.save()))
    report, shown = report_on(writer.workspace, tmp_path, checkpoint=tmp_path / "kept.txt")
    facts = facts_in(shown)
    assert report.verdict == "verified" and kinds_in(shown) == []
    assert facts["Collected"] == "3 requests to 1 host: harbour.example" and writer.job in facts["Jobs"]
    assert (facts["Contact"], facts["Ethics approval"]) == ("https://example.org/bot", "Board 7 of 2026")
    assert "At least 2 s" in facts["Pace"] and "CollectorBot/1.0" in facts["Identities"]
    assert f"kept.txt: the first {report.events} events" in shown.text_content()


def test_like_findings_are_one_group(writer, tmp_path):
    writer.start().read_rules("User-agent: *\nDisallow: /private")
    for number in range(25):
        writer.fetch(f"/private/{number}", after=2)
    report, shown = report_on(writer.save(), tmp_path)
    (group,) = shown.find_class("finding")
    assert kinds_in(shown) == [CONDUCT] and report.meaning[0].startswith("Misconduct")
    assert "25 findings like this" in group.text_content() and "And 15 more" in group.text_content()
    assert f"{HARBOUR}/private/0" in group.text_content()


def test_damage_and_a_wrong_checkpoint_are_not_called_misconduct(writer, tmp_path):
    other = Writer(tmp_path / "other")
    (tmp_path / "wrong.txt").write_text(sign_checkpoint(other.start().save()))
    other.close()
    writer.start().read_rules("")
    writer.fetch("/1", after=2)
    report, shown = report_on(writer.save(), tmp_path, checkpoint=tmp_path / "wrong.txt")
    assert (report.verdict, kinds_in(shown)) == ("breach", [CHECKPOINT])
    assert [line[:14] for line in report.meaning] == ["The checkpoint"]

    next(writer.workspace.path.glob("warc/*")).unlink()
    report, shown = report_on(writer.workspace, tmp_path)
    assert (report.verdict, kinds_in(shown)) == ("breach", [DAMAGE])
    assert [line[:6] for line in report.meaning] == ["Damage"]


def test_a_comparison_opens_with_the_count_and_the_page_that_differs(web, collection, tmp_path):
    site = web.site({"/7": cloaked(page(), page(body="<p>Only for bots.</p>")), "*": page()})
    crawl(collection, [site.url(f"/{n}") for n in range(9)], declare=IDENTITIES, identities=["main", "ai"])
    collection.compare(html=tmp_path / "sides.html")
    shown = lxml.html.parse(tmp_path / "sides.html").getroot()
    assert shown.xpath("//strong/text()") == ["1 of 9 pages differed between identities."]
    assert shown.find_class("comparison")[0].find("h2").text_content().split() == ["differs", site.url("/7")]
    assert "GPTBot is borrowed" in facts_in(shown)["ai"] and "borrowed" not in facts_in(shown)["main"]
