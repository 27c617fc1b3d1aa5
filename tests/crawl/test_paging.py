"""--paginate reaches the end of a list, or says that it did not."""

import json

import pytest

from collector.page.api_pages import read_api_page
from collector.page.scan import scan
from collector.values import Document
from tests.support.policies import policy
from tests.support.web import page, redirect, text

SITE = "https://example.org"
TWO = [{"id": 1}, {"id": 2}]


def run(collection, seed, **options):
    return collection.run(seed, policy=policy(), extract=False, paginate=True, **options)


def answer(*ids, **envelope):
    return text(json.dumps({"data": [{"id": each} for each in ids], **envelope}), "application/json")


def lacks(report):
    return [gap.what for gap in report.shortfalls]


def read(query, envelope, headers=()):
    return read_api_page(f"{SITE}/l{query}", json.dumps(envelope).encode(), headers)


@pytest.mark.parametrize(
    "envelope",
    [
        {"next_page_url": "/on", "prev_page_url": "/back", "last_page_url": "/last"},
        {"@odata.nextLink": "/on"},
        {"meta": {"next": "/on"}},
        {"pagination": {"next": f"{SITE}/on"}},
        {"links": {"next": {"href": "/on"}}},
        {"hydra:view": {"hydra:next": "/on"}},
        {"nextRecordsUrl": "/on", "done": False},
        {"link": [{"relation": "self", "url": "/l"}, {"relation": "next", "url": "/on"}]},
    ],
)
def test_an_address_is_known_by_the_words_of_its_name(envelope):
    assert read("", {"data": TWO, **envelope})[0] == (f"{SITE}/on",)


@pytest.mark.parametrize(
    ("query", "envelope", "following"),
    [
        ("?q=a", {"nextPageToken": "x y"}, "?q=a&pageToken=x+y"),
        ("?cursor=a", {"response_metadata": {"next_cursor": "b"}}, "?cursor=b"),
        ("?pagination_token=a", {"meta": {"next_token": "b"}}, "?pagination_token=b"),
        ("", {"pageInfo": {"hasNextPage": True, "endCursor": "b"}}, "?after=b"),
        ("", {"continue": {"apcontinue": "B", "continue": "-"}}, "?apcontinue=B&continue=-"),
        ("?page=1", {"meta": {"next_page": 2}}, "?page=2"),
        ("", {"total": 5, "skip": 0, "limit": 2}, "?skip=2"),
        ("?startAt=2", {"total": 5}, "?startAt=4"),
        ("?limit=2", {"count": 5}, "?limit=2&offset=2"),
        ("", {"meta": {"current_page": 1, "last_page": 3}}, "?page=2"),
        ("?page=0", {"page": 0, "nbPages": 2}, "?page=1"),
        ("", {"title": "Notices", "total": 5, "offset": 0, "facets": TWO * 4}, "?offset=2"),
        ("", {"data": {"a": {"id": 1}}, "title": "Notices", "next_cursor": "b"}, "?cursor=b"),
        ("", {"data": {"shop": {"boats": {"edges": TWO, "pageInfo": {"nextCursor": "b"}}}}}, "?cursor=b"),
        ("?page=2", {"next": 3}, "?page=3"),
        ("?page=4", {"has_more": True}, "?page=5"),
    ],
)
def test_a_cursor_or_a_total_gives_the_next_page(query, envelope, following):
    links, listing = read(query, {"data": TWO, **envelope})
    assert (links, listing.is_guess) == ((f"{SITE}/l{following}",), False)


@pytest.mark.parametrize("headers", [[("x-wp-totalpages", "3")], [("x-next-page", "2")]])
def test_headers_are_part_of_the_envelope(headers):
    assert read("", TWO, headers)[0] == (f"{SITE}/l?page=2",)


@pytest.mark.parametrize(
    ("query", "envelope"),
    [
        ("", {}),
        ("", {"count": 2}),
        ("?cursor=z", {"count": 6, "next": None}),
        ("?cursor=z", {"next_cursor": ""}),
        ("?cursor=z", {"cursor": "z"}),
        ("?$skiptoken=z", {"@odata.count": 6}),
        ("?offset=4", {"total": 6}),
        ("?page=3", {"total_pages": 3}),
        ("?page=3", {"has_more": False, "next_cursor": "z"}),
        ("?page=3", {"per_page": 5}),
        ("?page=9", {"data": [], "next": "/l?page=10"}),
        ("", {"id": 7, "total": 59}),
        ("", {"next_episode": {"url": "/episodes/2"}, "dist-tags": {"next": "2.0"}}),
    ],
)
def test_a_finished_answer_raises_no_alarm(query, envelope):
    links, listing = read(query, {"data": TWO, **envelope})
    assert (links, listing.obstacle) == ((), None)


def numbers(*cells, name="row"):
    return f"<ul class={name}>{''.join(f'<li>{cell}</li>' for cell in cells)}</ul>"


@pytest.mark.parametrize(
    ("markup", "found"),
    [
        (
            numbers("<a href=/l>1</a>", "<b>2</b>", "<a href=?start=40>3</a>", "<a href=?start=160>9</a>"),
            "/l?start=40",
        ),
        (numbers("<a href=/forum>1</a>", "<b>2</b>", "<a href=/forum-3>3</a>"), None),
        ("<p><a class=current href=/l>1</a> | <a href=/on>2</a></p>", "/on"),
        (numbers("<a href=/l>1</a>", "<b>2</b>", "<button disabled>Next</button>", name="pager"), None),
        (numbers("<a href=/topic>1</a>", "<a href=/topic/2>2</a>"), None),
        (numbers("1", "<a href=/day/2>2</a>", "3"), None),
        (numbers("<b>1</b>", "<button>2</button>", name="swiper-pagination"), None),
        ("<button>Next</button><p>Page 3 of 3</p><button>Load more comments</button>", None),
        (numbers("<b>1</b>", "<a href='javascript:go(2)'>2</a>", name="pagination"), "script"),
        ("<div class=pager><a href=# rel=next>Next</a></div>", "script"),
        ("<button>Load more</button>", "script"),
        ("<div class=pager><a href=/on rel=nofollow>Next</a></div>", "nofollow"),
        ("<p>Showing 1–20 of 1,095</p>", "no-address"),
    ],
)
def test_a_web_page_goes_on_by_its_row_of_numbers_or_says_why_not(markup, found):
    document = Document(f"{SITE}/l?start=20", "text/html; charset=utf-8", markup.encode())
    read = scan(document, links=False, paginate=True)
    said = [link.removeprefix(SITE) for link in read.next_pages] or [read.listing.obstacle]
    assert said == [found]


def test_lists_are_followed_to_their_ends(web, collection):
    routes = {
        "/cursor": answer(1, next_cursor="b"),
        "/cursor?cursor=b": answer(next_cursor="c"),
        "/cursor?cursor=c": answer(2, next_cursor=None),
        "/total": answer(1, 2, page=1, total=3),
        "/total?page=2": answer(3, page=2, total=3),
        "/named": answer(1, 2, count=3, next="/named/2"),
        "/named/2": answer(3, count=3),
        "/silent?page=1": answer(1),
        "/silent?page=2": answer(2),
    }
    site = web.site(routes)
    report = run(collection, [site.url(path) for path in ("/cursor", "/total", "/named", "/silent?page=1")])
    assert (lacks(report), sorted(site.pages)) == ([], sorted([*routes, "/silent?page=3"]))
    assert not collection.audit().findings


def test_a_list_that_cannot_be_followed_leaves_its_job_incomplete(web, collection):
    ignores = answer(1, next_cursor="b")
    routes = {
        "/flag": answer(1, has_more=True),
        "/ignores": ignores,
        "/ignores?cursor=b": ignores,
        "/away": answer(1, next="http://elsewhere.localhost/2"),
        "/button": page(body="<button>Load more</button>"),
        "/gone": page(body="<a href=/gone/2>Next</a>"),
        "/moved": answer(1, next="/moved/2"),
        "/moved/2": redirect("/nowhere"),
    }
    site = web.site(routes)
    report = run(collection, [site.url(path) for path in routes if path[-1] not in "b2"])
    assert lacks(report) == [
        "2 next pages are gone",
        "1 list stopped early (it gives no address for its next page)",
        "1 list stopped early (its next page only repeated the one before)",
        "1 list stopped early (its next page needs a script or a form)",
        "1 list stopped early (its next page is out of scope)",
    ]
    assert collection.standing().state == "incomplete"
    assert not collection.audit().findings


def test_an_article_with_more_behind_a_button_is_no_unfinished_list(web, collection):
    site = web.site({"/": page("/a"), "/a": page(body="<button>Load more</button>")})
    assert run(collection, site.url(), depth=1).complete


def test_a_refresh_compares_a_page_with_its_own_page_before(web, collection):
    site = web.site({"/l": answer(2, next="/l2"), "/l2": answer(1)})
    run(collection, site.url("/l"))
    site.routes |= {"/l": answer(3, next="/l2"), "/l2": answer(2, next="/l3"), "/l3": answer(1)}
    assert collection.refresh().complete and "/l3" in site.pages
    del site.routes["/l3"]
    assert "1 next page is gone" in lacks(collection.refresh())


def test_a_feed_that_ignores_its_page_number_is_asked_once_more(web, collection):
    feed = "<rss><channel><generator>https://wordpress.org/</generator><item><link>/a</link></item></channel></rss>"
    site = web.site({"/a": page(), "*": text(feed, "application/rss+xml")})
    assert run(collection, site.url("/feed/")).complete
    assert sorted(site.pages) == ["/a", "/feed/", "/feed/?paged=2"]


@pytest.mark.parametrize("last", ["[]", '{"data": []}'])
def test_an_empty_page_past_the_end_is_no_failure(web, collection, last):
    routes = {"/l?page=1": '[{"title": "Berth 4 is closed"}]', "/l?page=2": last}
    site = web.site({path: text(body, "application/json") for path, body in routes.items()})
    assert lacks(collection.run(site.url("/l?page=1"), policy=policy(), paginate=True)) == []
    assert site.pages == list(routes)


def test_a_next_page_that_the_site_forbids_leaves_its_list_unfinished(web, collection):
    site = web.site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /list/2\nDisallow: /closed"),
            "/list": page(body="<a href=/list/2>Next</a>"),
        }
    )
    report = run(collection, [site.url("/list"), site.url("/closed")])
    assert lacks(report) == ["1 list stopped early (the site denies or refuses its next page)"]


def test_a_product_with_more_reviews_is_no_unfinished_list_but_its_category_is(web, collection):
    more = "<button>Load more</button>"
    tiles = (f"<li><a href=/p/{n}>Tarred hemp rope of {n} metres</a> £{n}.00" for n in range(1, 13))
    site = web.site(
        {
            "/p/1": page(title="Hemp rope", body=f"<p class=price>£4.50</p>{more}"),
            "/ropes": text(f"<h1>Ropes</h1><ul>{''.join(tiles)}</ul>{more}", "text/html; charset=utf-8"),
        }
    )
    report = collection.run(
        list(map(site.url, site.routes)), policy=policy(), paginate=True, schema="product"
    )
    assert lacks(report) == ["1 list stopped early (its next page needs a script or a form)"]
