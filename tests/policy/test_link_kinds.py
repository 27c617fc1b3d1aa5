"""Links that act or repeat are known by their kind, and articles about such things are not among them."""

import pytest

from collector.urls.link_kinds import PageLinks
from collector.urls.patterns import LinkChoice
from collector.urls.traps import calendar_steps, numbered_next

SITE = "https://example.org"
KINDS = {
    "edit": """/w/index.php?title=Quay&action=edit /doku.php?id=quay&do=edit /wiki/Quay?veaction=edit
        /node/12/edit /wiki/Quay/_edit /blog/wp-admin/post.php /edit.php?id=3""",
    "history": """/wiki/Quay?action=history /w/index.php?diff=prev&oldid=4 /?id=quay&do=revisions
        /node/12/revisions /wiki/Quay/_history /start?rev=1700000000 /wiki/Quay?action=diff&version=3""",
    "sign-in": """/login /blog/wp-login.php?action=lostpassword /users/sign_up /de/account/logout
        /forum/ucp.php?mode=register /index.php?route=account/login /forum/login.php
        /ap/signin?return_to=x /bugs/user?@template=register /bugs/user?%40template=forgotten""",
    "reply": "/post/?replytocom=5 /posting.php?mode=reply&t=4 /comment/reply/node/4/comment /reply?id=7",
    "cart": "/shop/?add-to-cart=12 /cart/add?id=3 /checkout/cart/add/product/4/ /cart /?action=add_to_cart",
    "print": """/index.php?title=Quay&printable=yes /story?print=1 /print/123 /a?tmpl=component&layout=print
        /news/quay-opens-again/print/ /viewtopic.php?t=4&view=print /a-b-c/print.html""",
    "share": "/post/?share=facebook /share?url=x /sharer.php?u=x",
    "action": "/vote?id=4&how=up /course/view.php?id=2&sesskey=abc",
    "tool": "/wiki/Special:RecentChanges /index.php?title=Sp%C3%A9cial:Recherche /wiki/Quay?action=info",
    "feed": """/index.rss /posts/quay/comments.atom /blog/atom.xml /feeds/all.atom.xml /feed.php?mode=list
        /feed/ /comments/feed/ /tag/boats/feed/ /?feed=comments-rss2 /news?format=rss""",
    "sorting": """/start?sort=price /start?orderby=date&order=desc /start/?C=N;O=D /start?dir=asc&page=1
        /start?@sort=id""",
}
ARTICLES = """
    /blog/history-of-rome /wiki/Print /wiki/Edit /wiki/Login /wiki/Share /wiki/Diff /history /about/history
    /clubs/12/history /history/1066 /print /print/2025 /tags/print /tag/print/2 /2025/03/print/
    /docs/cli/login /docs/git-diff /blog/how-to-add-to-cart /glossary/add-to-cart /products/cart
    /wiki/Shopping_cart /basket
    /index.php?title=History /index.php?page=history /about?view=history /search?q=print /doku.php?id=edit
    /recipes?diff=easy /story?share=1 /report.pdf?rev=3 /docs?version=2 /index.php?action=view&id=4
    /wiki/Special_relativity /wiki/Special:AllPages /wiki/Special:_A_Film /shop?sort=newest /start?page=2
    /start?order=Coleoptera /start?dir=photos /start?sort=date&page=2 /editorial/12 /shares/12 /quote?id=4
    /teams/harbour-town-fc/history /news?do=media /blog/print?page=2 /wiki/Talk:Quay
    /cart/add-ons /docs/cli/login.html /farm/feed /wiki/RSS /docs/rss.html /hay?feed=horses /tag/feed
"""


def left_out(page, *links, follow=(), skip=()):
    links = [SITE + link for link in links]
    found = LinkChoice(follow, skip).left_out(links, PageLinks(SITE + page, links))
    return {link.removeprefix(SITE): reason for link, reason in found.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_known(kind):
    links = KINDS[kind].split()
    assert left_out("/start", *links) == dict.fromkeys(links, kind)


def test_an_article_about_such_things_is_followed():
    assert left_out("/start", *ARTICLES.split()) == {}
    assert [link for link in ARTICLES.split() if left_out("/", link)] == []


def test_a_pages_own_commands_are_told_from_a_sections_pages():
    own = ("/wiki/Quay/edit", "/wiki/Quay/history")
    assert left_out("/wiki/Quay", *own) == dict(zip(own, ("edit", "history"), strict=True))
    assert left_out("/commands/", "/commands/edit", "/commands/history", "/commands/run") == {}
    assert left_out("/about", "/about/history") == {}


def test_an_export_of_a_list_is_a_tool():
    assert left_out("/bugs/", "/bugs/issue?@action=export_csv") == {"/bugs/issue?@action=export_csv": "tool"}


def test_a_sorted_list_goes_on_in_its_own_order_only():
    links = ("/l?sort=date&page=3", "/l?page=2&sort=price", "/l?sort=price")
    assert left_out("/l?sort=date&page=2", *links) == dict.fromkeys(links[1:], "sorting")


def test_a_page_of_some_kind_may_lead_to_its_sequel():
    links = ("/Quay?action=history&offset=50", "/Quay?action=edit")
    assert left_out("/Quay?action=history", *links) == {links[1]: "edit"}


@pytest.mark.parametrize(
    ("follow", "reasons"),
    [
        (["/history/*"], ["history", "edit"]),
        (["*action=history*"], [None, "--follow"]),
        (["/*", "*history"], [None, "edit"]),
        (["*"], [None, None]),
    ],
)
def test_a_pattern_asks_for_such_a_link_only_by_naming_it(follow, reasons):
    links = ("/history/rome?action=history", "/history/rome?action=edit")
    assert list(map(left_out("/", *links, follow=follow).get, links)) == reasons


def test_skip_wins_over_follow():
    assert left_out("/", "/a/1", "/a/2", follow=["/a/*"], skip=["*2"]) == {"/a/2": "--skip"}


def test_the_pages_of_one_month_are_no_calendar():
    assert calendar_steps(f"{SITE}/2025/03/page/2/", 0, f"{SITE}/2025/03/page/3/") == 0
    assert calendar_steps(f"{SITE}/2025/03/", 5, f"{SITE}/2025/04/") == 6


def test_the_next_number_is_picked_from_a_row_of_them():
    links = [SITE + link for link in ("/l?page=2&q=a", "/l?q=a&page=3", "/l?page=2&q=b", "/m/page/2/")]
    assert numbered_next(f"{SITE}/l?q=a", links) == links[:1]
    assert numbered_next(f"{SITE}/m/", links) == links[3:]
