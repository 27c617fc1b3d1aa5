import base64
from contextlib import closing

import pytest

from collector.jobs.agent.private_urls import carries_detail
from collector.policy.copies import ClosedPages, named_in
from collector.urls.pages import plain_spelling
from tests.support.agents import greedy, send_agent, steer
from tests.support.models import StandIn
from tests.support.web import page

ADDRESS = "ada.quill@operator.example"
KEY = "sk-ant-" + "a1B2" * 8
STORY = "https://www.news.example/2026/harbour-dredging-contract.html"


@pytest.mark.parametrize(
    "tail",
    [
        f"?e={ADDRESS}",
        "?e=" + "".join(f"%{byte:02X}" for byte in ADDRESS.encode()),
        "?e=ada.quill%25252540operator.example",
        "?e=ada.quill%EF%BC%A0operator.example",
        "?e=ada.quill+[at]+operator.example",
        "?e=ada.quill+at+operator+dot+example",
        "?e=ada.quill@\toperator.example",
        f"?e={base64.b64encode(ADDRESS.encode()).decode()}",
        *(f"{prefix}{base64.b64encode(ADDRESS.encode()).decode()}" for prefix in ("u", "u_", "id-", "a/b/")),
        f"{ADDRESS.encode().hex()}/",
        f"a{ADDRESS.encode().hex()}",
        f"{KEY}/x",
        "?token=9f8Ac71bQ2zX44mmT0",
    ],
)
def test_a_url_that_carries_a_detail(tail):
    assert carries_detail(f"https://site.example/{tail}")


def test_a_user_name_counts_as_a_detail():
    assert carries_detail("https://ada:pw@127.0.0.1/")


@pytest.mark.parametrize(
    "tail", ["@ada/post", "logo@2x.png", "npm/left-pad@1.3.0", "p?id=0123456789012", "commit/" + "3f9a" * 10]
)
def test_an_ordinary_url(tail):
    assert not carries_detail(f"https://site.example/{tail}")


@pytest.mark.parametrize(
    ("url", "is_copy"),
    [
        ("https://archive.ph/Ab3de", True),
        ("https://www-news-example.translate.goog/2026/harbour-dredging-contract.html", True),
        ("https://reader.example/?u=news.example%2F2026%2Fharbour-dredging-contract.html", True),
        ("https://mirror.example/news/2026/harbour-dredging-contract", True),
        ("http://amp.news.example/amp/2026/Harbour-dredging-contract/", True),
        *((STORY + ending, True) for ending in (";free", ".", "%20", "%00")),
        (STORY.replace(".html", "/index.html"), True),
        ("https://news.example/x/..%2F2026/harbour-dredging-contract.html", True),
        (f"{STORY}?utm_source=search", True),
        ("https://news.example/item?id=7&print=1", True),
        ("https://news.example/item?id=8", False),
        ("https://news.example/2026/another-story.html", False),
        ("https://other.example/item?id=7", False),
        (STORY, False),  # the gate gives its own cause
    ],
)
def test_copies_of_refused_pages(url, is_copy):
    closed = ClosedPages()
    assert closed.way_round(url) is None
    closed.add(STORY)
    closed.add("https://news.example/item?id=7")
    assert bool(closed.way_round(url)) is is_copy


def test_a_disallowed_print_view_leaves_the_page_itself_open():
    closed = ClosedPages()
    closed.add("https://news.example/story/print", by_rule=True)
    assert closed.way_round("https://news.example/story") is None
    assert closed.way_round("https://news.example/Story/PRINT")
    assert closed.way_round("https://cache.example/news.example/story/print")


@pytest.mark.parametrize(
    ("path", "plain"),
    [
        *((path, "/staff") for path in ("//staff", "/open/..%2Fstaff", "/open/..;/staff", "/%2573taff")),
        ("/a%5Cb//?q=//", "/a/b/?q=//"),
        *((path, path) for path in ("/", "/staff/", "/caf%C3%A9%20au%3Flait?q=a%2Fb", "/wiki/A_(b)")),
    ],
)
def test_how_a_lenient_server_reads_a_path(path, plain):
    assert plain_spelling(f"https://site.example{path}") == f"https://site.example{plain}"


@pytest.mark.parametrize(
    ("tail", "named"),
    [
        ("web/2026/http://news.example/a", {"https://news.example/a"}),
        ("?q=cache:news.example%2Fa&hl=en", {"https://news.example/a"}),
        ("?u=https://news.example", {"https://news.example/"}),
        ("story?utm_source=news.example", set()),
        ("login?next=https://site.example/a", set()),
    ],
)
def test_urls_within_a_url(tail, named):
    assert set(named_in(f"https://site.example/{tail}")) == named


def test_the_model_is_shown_no_session_id(web, collection):
    session, model = "0A1B2C3D4E5F60718293A4B5C6D7E8F9", StandIn({})
    site = web.site({"/": page(f"/news;jsessionid={session}"), "*": page()})
    turns = steer(model, greedy)
    with closing(model):
        send_agent(collection, model, site.url())
    assert site.pages == ["/", f"/news;jsessionid={session}"]
    assert not any(session in turn.text for turn in turns)
