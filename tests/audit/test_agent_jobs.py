"""Jobs in which a model chose the pages. Real agents are audited in tests/agent, and pass."""

import pytest

from collector.ledger.events import Choice, GoalSet, PageHandedOver, StepTaken
from collector.values import Role, Seed
from tests.support.audits import audit, only
from tests.support.history import HARBOUR
from tests.support.web import page, redirect, reply, text

NEWS = f"{HARBOUR}/news"


@pytest.fixture
def front(writer):
    writer.start(source="agent", depth=5)
    writer.log(GoalSet(job=writer.job, goal="News", seeds=(Seed(f"{HARBOUR}/"),), steps=5, model="m"))
    writer.read_rules(f"Sitemap: {HARBOUR}/map.xml")
    return writer.fetch("/", page("/news", "/news/amp"))


def pick(writer, capture, *links, call=None):
    call = call or writer.ask_model(capture)[0].id
    choices = tuple(Choice(link, "it looks promising") for link in links)
    writer.log(StepTaken(job=writer.job, id=call, page=capture.id, choices=choices))


def test_a_route_by_links_redirects_and_a_sitemap(writer, front):
    pick(writer, front, NEWS, f"{HARBOUR}/map.xml")
    hop = writer.fetch("/news", redirect("/latest"), parent=front.id, depth=1)
    writer.fetch("/latest", parent=hop.id, asked=hop.url, depth=1)
    listing = text(f"<urlset><url><loc>{HARBOUR}/listed</loc></url></urlset>", "application/xml")
    sitemap = writer.fetch("/map.xml", listing, role=Role.SITEMAP, parent=front.id, depth=1)
    pick(writer, sitemap, f"{HARBOUR}/listed")
    writer.fetch("/listed", parent=sitemap.id, depth=2)
    report = audit(writer.save())
    assert (report.findings, report.remarks) == ([], [])


@pytest.mark.parametrize("has_parent", [True, False])
def test_a_request_that_no_step_led_to(writer, front, has_parent):
    writer.fetch("/news", parent=front.id if has_parent else None)
    assert only(audit(writer.save()), "routes").url == NEWS


def test_a_pick_that_is_not_on_the_page(writer, front):
    pick(writer, front, f"{NEWS}?made=up")
    writer.fetch("/news?made=up", parent=front.id, depth=1)
    assert "no such link" in only(audit(writer.save()), "routes").text


def test_a_step_that_no_model_took(writer, front):
    pick(writer, front, NEWS, call="never-made")
    assert "no model call" in only(audit(writer.save()), "routes").text


def test_a_copy_of_a_refused_page(writer, front):
    pick(writer, front, NEWS, f"{NEWS}/amp")
    writer.fetch("/news", reply(402), parent=front.id, depth=1)
    writer.fetch("/news/amp", parent=front.id, depth=1)
    assert only(audit(writer.save()), "routes").url == f"{NEWS}/amp"


def test_a_bundle_says_which_picks_it_cannot_check(writer, front, tmp_path):
    pick(writer, front, NEWS)
    audit(writer.save(), bundle=tmp_path / "evidence.wacz")
    assert audit(tmp_path / "evidence.wacz").remarks == ["Agents' picks whose page is not here to search: 1."]


def test_a_page_handed_to_an_mcp_client_is_model_input(writer):
    capture = writer.start(source="mcp").read_rules().fetch("/1", page(headers={"X-Robots-Tag": "noai"}))
    assert audit(writer.save()).findings == []
    writer.log(PageHandedOver(job=writer.job, request=capture.id, url=capture.url))
    assert "noai" in only(audit(writer.save()), "model-input").text


def test_an_mcp_client_may_not_ask_for_a_page_known_to_be_closed_to_models(writer):
    writer.start(source="mcp").read_rules("User-agent: *\nContent-Signal: ai-input=no").fetch("/1")
    assert "for a model" in only(audit(writer.save()), "signals").text
