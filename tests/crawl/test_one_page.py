"""URLs that the crawl takes for one page are one page to every command, and no others are."""

import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from collector import Collection, urls
from collector.dataset.withdraw import entry_for
from collector.policy.scope import ScopeList, SiteList
from collector.urls.pages import Lookalike, loose_name, page_name
from tests.support.audits import failing
from tests.support.crawls import crawl
from tests.support.datasets import Output, prose
from tests.support.web import page

SITE = "http://a.example"
HASH = "0a1b" * 8


@st.composite
def spellings(draw):
    """One of the ways to write /item?a=1&b=2, or a page that differs from it."""
    path = draw(st.sampled_from(["/item", "/%69tem", "/item;jsessionid=1", "/item;jsessionid=2"]))
    more = draw(st.sampled_from([[], [], ["PHPSESSID=3"], ["a=1"], [""], ["session_id=keynote"]]))
    return f"{path}?{'&'.join(draw(st.permutations(['a=1', 'b=2', *more])))}"


@pytest.mark.parametrize(
    "pair",
    [
        ("/talk?session_id=keynote", "/talk?session_id=closing"),
        ("/talk?sessionid=S101", "/talk"),
        ("/talk?sessid=123456789", "/talk"),
        ("/talk;sid=7", "/talk;sid=8"),
        ("/field?cfid=1", "/field?cfid=2"),
    ],
)
def test_parameters_that_may_name_content_are_kept_and_shown(pair):
    assert page_name(SITE + pair[0]) != page_name(SITE + pair[1])
    assert tuple(map(urls.without_session, pair)) == pair


@pytest.mark.parametrize("name", ["sid", "s", "session_id"])
def test_a_value_that_only_looks_like_a_session_id_is_hidden_but_merges_no_pages(name):
    url = f"{SITE}/topic?t=7&{name}={HASH}"
    assert page_name(url) != urls.without_session(url) == f"{SITE}/topic?t=7"
    assert SiteList(["a.example/topic?t=7$"]).covering(url)


def test_both_parts_of_a_coldfusion_session_are_ignored():
    assert page_name(f"{SITE}/a?CFID=1&CFTOKEN=2&p=3") == f"{SITE}/a?p=3"


@pytest.mark.parametrize("as_links", [False, True])
def test_pages_named_by_a_session_parameter_are_each_collected(web, collection, tmp_path, as_links):
    talks = [f"/talk?session_id={name}" for name in ("keynote", "closing", "S101", "123456789")]
    site = web.site({"/": page(*talks), "*": lambda hit: page(body=f"<p>{prose(hit.path)}</p>")})
    seeds = site.url() if as_links else [site.url(talk) for talk in talks]
    assert crawl(collection, seeds, depth=int(as_links), extract=True).complete
    assert site.pages[as_links:] == talks
    collection.export(tmp_path / "out")
    assert {row["url"] for row in Output(tmp_path / "out").rows} >= set(map(site.url, talks))


@given(spellings(), spellings())
def test_every_list_of_pages_agrees_with_the_name(first, second):
    first, second = SITE + first, SITE + second
    is_one_page = page_name(first) == page_name(second)
    assert bool(SiteList([entry_for(first)]).covering(second)) == is_one_page
    assert (loose_name(first) == loose_name(second)) == is_one_page
    assert (Lookalike.of(first) == Lookalike.of(second)) == is_one_page
    for entry in ("a.example/item?b=2", "a.example/item?b=2&a=", "a.example/it"):
        assert ScopeList([entry]).covering(first)
    assert not ScopeList(["a.example/item?b=3", "a.example/item?b=&a=1"]).covering(first)


def test_what_the_crawl_takes_for_one_page_is_one_page_to_export_and_withdrawal(web, tmp_path):
    numbers = itertools.count()
    site = web.site({"*": lambda _: page(body=f"<p>{prose(next(numbers))}</p>")})

    @settings(max_examples=4)
    @example(["/item?a=1&b=2", "/item?b=2&a=1"])
    @example(["/item?a=1&b=2", "/item?a=1&b=2&session_id=keynote"])
    @given(st.lists(spellings(), min_size=2, max_size=2, unique=True))
    def check(paths):
        first, second = map(site.url, paths)
        folder = tmp_path / str(next(numbers))
        with Collection(folder / "both") as both, Collection(folder / "each") as each:
            site.hits.clear()
            crawl(both, [first, second])
            pages = len(site.pages)

            crawl(each, first, extract=True)
            crawl(each, second, extract=True)
            each.export(folder / "before", "all")
            assert len(Output(folder / "before").rows) == pages

            each.withdraw(first, reason="They asked.")
            site.hits.clear()
            crawl(each, [second, site.url("/other")], extract=True)
            each.export(folder / "after", "all")
            assert len(site.pages) == len(Output(folder / "after").rows) == pages

    check()


def test_ignored_parameters_make_one_page_to_export_and_withdrawal_too(web, collection, tmp_path):
    site = web.site({"*": lambda hit: page(body=f"<p>{prose(hit.path)}</p>")})
    for path in ("/item?id=1&visit=1", "/item?id=1&visit=2", "/item?id=2&visit=1"):
        crawl(collection, site.url(path), extract=True, scope={"ignore_parameters": ["visit"]})
    collection.export(tmp_path / "before", "all")
    collection.withdraw(site.url("/item?id=1&visit=1"), reason="They asked.")
    collection.export(tmp_path / "after", "all")
    assert len(Output(tmp_path / "before").rows) == 2
    assert [row["url"] for row in Output(tmp_path / "after").rows] == [site.url("/item?id=2&visit=1")]


def test_the_audit_holds_only_later_requests_to_a_withdrawal_in_another_spelling(
    web, collection, monkeypatch
):
    site = web.site({"*": page()})
    crawl(collection, site.url("/item?a=1&b=2"))
    collection.withdraw(site.url("/item?a=1&b=2"), reason="They asked.")
    for edition, found in ((2, set()), (3, {"withdrawals", "scope"})):
        with monkeypatch.context() as older:
            older.setattr("collector.crawl.gate.EDITION", edition)
            older.setattr(SiteList, "covering", lambda *_, **__: None)
            denied = {"deny": [f"{site.host}/item?a=1&b=2$"]}
            crawl(collection, site.url("/item?b=2&a=1"), scope=denied)
        assert failing(collection.audit()) == found


@pytest.mark.parametrize("entry", ["/item?id=1$", "/i*?id=1$"])
def test_a_denial_binds_across_the_parameters_that_a_policy_ignores(web, collection, monkeypatch, entry):
    site = web.site({"*": page()})
    seeds = [site.url("/item?visit=2&id=1"), site.url("/item?id=2&visit=1")]
    scope = {"ignore_parameters": ["visit"], "deny": [site.host + entry]}
    crawl(collection, seeds, scope=scope)
    assert site.pages == ["/item?id=2&visit=1"]
    with monkeypatch.context() as careless:
        careless.setattr(ScopeList, "covering", lambda *_, **__: None)
        crawl(collection, seeds, scope=scope)
    assert failing(collection.audit()) == {"scope"}


def test_a_withdrawal_binds_across_the_parameters_that_a_policy_ignores(web, collection):
    site = web.site({"*": page()})
    crawl(collection, site.url("/item?id=1&visit=1"))
    collection.withdraw(site.url("/item?id=1&visit=1"), reason="They asked.")
    seeds = [site.url("/item?visit=2&id=1"), site.url("/item?id=2&visit=1")]
    crawl(collection, seeds, scope={"ignore_parameters": ["visit"]})
    assert site.pages[1:] == ["/item?id=2&visit=1"]
    assert not collection.audit().findings
