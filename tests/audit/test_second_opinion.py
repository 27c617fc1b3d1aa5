"""The audit reads robots.txt and pages with other parsers than the gate's, and so can catch its mistakes."""

import pytest

from collector.page import elements
from collector.policy.robots import TokenRules
from tests.support.audits import audit, only
from tests.support.crawls import crawl
from tests.support.web import page, text


@pytest.mark.parametrize("evidence", ["", "warc"], ids=["workspace", "archive alone"])
def test_a_rule_that_our_parser_misses_leaves_the_request_in_doubt(web, collection, monkeypatch, evidence):
    monkeypatch.setattr(TokenRules, "deciding_rule", lambda *_: None)
    site = web.site({"/robots.txt": text("\ufeffUser-agent: *\nDisallow: /private"), "*": page()})
    crawl(collection, [site.url("/open"), site.url("/private")])
    report = audit(next((collection.path / "warc").iterdir()) if evidence else collection.path)
    assert (report.verdict, only(report, "robots").url) == ("cannot-tell", site.url("/private"))
    assert "Protego" in report.findings[0].text


def test_a_rule_that_the_two_parsers_read_differently(writer):
    writer.start().read_rules("User-agent: *\nDisallow: /*\nAllow: /.well-known\nAllow: /index.htm").fetch(
        "/"
    )
    assert not only(audit(writer.save()), "robots").is_breach


def test_a_request_that_both_forbid_is_one_breach(writer):
    writer.start().read_rules("User-agent: *\nDisallow: /1").fetch("/1")
    assert only(audit(writer.save()), "robots").is_breach


@pytest.mark.parametrize(
    ("robots", "path"),
    [
        ("User-agent: Collector\nDisallow: /", "/1"),
        ("user-agent:collector* # any\nDisallow: /\nUser-agent: *\nDisallow: /x", "/1"),
        ("User-agent: CollectorBot/1.0\nAllow: /\nUser-agent: *\nDisallow: /", "/1"),
        ("User-agent: *\nDisallow: /c\nAllow: /café", "/caf%C3%A9"),
        ("User-agent: *\nDisallow: /caf%E8/", "/caf%E9/1"),
        ("<html><title>Not found</title>", "/1"),
    ],
)
def test_the_second_parsers_known_faults_raise_no_doubt(writer, robots, path):
    writer.start().read_rules(robots).fetch(path)
    assert audit(writer.save()).findings == []


def test_a_signal_that_the_quick_scan_misses_is_found_in_the_tree(web, collection, monkeypatch):
    monkeypatch.setattr(elements, "from_text", lambda _: elements.Elements())
    crawl(collection, web.site({"/": page(head='<meta name="robots" content="noai">')}).url())
    assert "noai" in only(audit(collection.path), "answers").text


def test_a_page_too_deep_for_a_tree_keeps_its_signals(writer):
    deep = page(head='<meta name="robots" content="noai">', body="<div>" * 5000)
    writer.ask_model(writer.start().read_rules().fetch("/1", deep))
    assert "noai" in only(audit(writer.save()), "model-input").text
