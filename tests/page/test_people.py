"""Finding posters in markup, and their names in text."""

import json

import pytest

from collector.page.parse import Parsed
from collector.privacy.people.matching import NameIndex, NameMatcher
from collector.privacy.people.ownership import is_theirs
from collector.privacy.people.posters import people_in
from collector.privacy.people.spelling import spellings
from collector.values import Document

BYLINE = '<h1>Tides</h1><p class="byline">By <a rel="author" href="/o">Odile Marchetti</a></p>'


def people(body, content_type="text/html", url="https://harbour.example/1", **options):
    return people_in(Parsed(Document(url, content_type, body.encode())), **options)


def linked_data(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def index(*names):
    made = NameIndex()
    for name in names:
        made.add(spellings(name), "X")
    return made


@pytest.mark.parametrize(
    "markup",
    [
        '<li class="comment"><div class="comment-author vcard"><img><b class="fn">Ada Ruiz</b> says:',
        '<ol id="comments"><li><span class="author">Ada Ruiz on March 3, 2025 said:</span></li></ol>',
        '<li class="comment"><cite>Ada Ruiz</cite> Says: <p>So it is.</p></li>',
        '<div class="comment"><p>Submitted by <span class="username">Ada Ruiz</span></p></div>',
        '<div class="comment"><a href="/users/77/">Ada Ruiz</a></div>',
        '<li class="recentcomments"><span class="comment-author-link">Ada Ruiz</span> on <a>Nets</a></li>',
        '<li class="recentcomments">Ada Ruiz on <a href="/2#comment-3">Nets</a></li>',
        '<a class="wp-block-latest-comments__comment-author">Ada Ruiz</a>',
        '<div class="wp-block-comment-author-name"><a href="/x">Ada Ruiz</a></div>',
        '<div class="p-comment h-cite"><a class="p-author h-card"><span class="p-name">Ada Ruiz</span>',
        '<div class="hreview"><span class="reviewer vcard"><span class="fn">Ada Ruiz</span></span></div>',
        '<div class="h-review"><span class="p-name">Good net</span><a class="p-author">Ada Ruiz</a></div>',
        '<div itemscope itemtype="https://schema.org/Review"><b itemprop="name">Good net</b>'
        '<p itemprop="author"><meta itemprop="name" content="Ada Ruiz"></p></div>',
        '<div typeof="schema:Comment"><span property="schema:author">Ada Ruiz</span></div>',
        '<div data-hook="review"><span class="a-profile-name">Ada Ruiz</span></div>',
        '<div class="ReviewCard_reviewerName__3x">von Ada Ruiz aus Kiel</div>',
        '<dl class="forum-post"><dt><a class="username">Ada Ruiz</a></dt><dd>Posts: 3</dd></dl>',
        '<article class="message" data-author="Ada Ruiz"><h5 class="userTitle">Old salt</h5></article>',
        linked_data({"@type": "Product", "review": [{"author": {"@type": "Person", "name": "Ada Ruiz"}}]}),
        linked_data({"@graph": [{"@type": ["Comment"], "author": "Ada Ruiz"}]}),
    ],
)
def test_a_poster_is_found_and_a_byline_is_credit(markup):
    found = people(BYLINE + markup)
    assert found.posters[-1:] == ("Ada Ruiz",)
    assert set(found.posters) | set(found.credited) == {"Ada Ruiz", "Odile Marchetti"}
    assert "Odile Marchetti" in found.credited


@pytest.mark.parametrize(
    "markup",
    [
        '<form class="comment-form"><p class="comment-form-author"><label>Nombre</label><input></p></form>',
        '<li class="comment"><b class="comment-author">Anonymous</b></li>',
        '<div class="user_reviews_filter">Recent Reviews Only</div>',
        pytest.param('<div class="comment-author">' + "<div>" * 1500, id="deep"),
        '<li class="pingback comment"><b class="comment-author">Nets and Knots</b></li>',
        '<li class="comment bypostauthor"><b class="comment-author">Odile Marchetti</b></li>',
        '<article class="post category-reviews"><span class="author">Ada Ruiz</span></article>',
        '<div class="comments"><blockquote>So it is. <cite>Herman Melville</cite></blockquote></div>',
        linked_data(
            {"@type": "Review", "author": "Odile Marchetti", "itemReviewed": {"author": "H. Melville"}}
        ),
        linked_data({"@type": "Review", "author": {"@type": "Organization", "name": "Net Weekly"}}),
    ],
)
def test_these_name_no_poster(markup):
    assert people(BYLINE + markup).posters == ()


def test_whoever_starts_a_thread_is_a_poster_though_the_page_calls_them_its_author():
    thread = linked_data({"@type": "DiscussionForumPosting", "author": {"name": "Ada Ruiz"}})
    assert people(f'<meta name="author" content="Ada Ruiz">{thread}').posters == ("Ada Ruiz",)


def test_posters_in_json_and_in_a_feed_of_comments():
    answer = json.dumps([{"author": 0, "author_name": "Ada Ruiz", "type": "comment"}])
    assert people(answer, "application/json").posters == ("Ada Ruiz",)
    assert people('{"author": "Ada Ruiz"}', "application/json").posters == ()
    embedded = '<script type="application/json">{"reviews": [{"user": {"nickname": "kelp77"}}]}</script>'
    assert people(embedded, with_data=True).posters == ("kelp77",)
    item = "<item><title>Comment on Nets by Ada Ruiz</title><guid>/1#comment-2</guid></item>"
    assert people(f"<rss><channel>{item}</channel></rss>", "text/plain").posters == ("Ada Ruiz",)


@pytest.mark.parametrize(
    ("name", "text", "masked"),
    [
        ("José Núñez", "JOSE NUNEZ, josé núñez and Núñez, José", "X, X and X"),
        ("Núñez, José", "Jose\u0301 Nu\u0301n\u0303ez's boat; José Q. Núñez", "X's boat; X"),
        ("José Núñez", "/u/jose-nunez/?q=Jos%C3%A9+N%C3%BA%C3%B1ez&r=jose%20nunez", "/u/X/?q=X&r=X"),
        ("José Núñez", "<b>Jos&eacute;</b>&nbsp;N&#250;&#xF1;ez", "<b>X</b>"),
        ("José Núñez", r'"Jos\u00e9 N\u00fa\u00f1ez" jose\_nunez josenunez.example', '"X" X X.example'),
        ("Jürgen Haß", "Juergen Hass, Jurgen Hass, /jurgen-has/", "X, X, /X/"),
        ("Sean O'Brien", "Sean O’Brien, Sean O&#8217;Brien, /sean-obrien", "X, X, /X"),
        (
            "Dr. Ada Ruiz",
            "Ada\nRuiz wrote. Thanks, Ada! I think Ruiz is right.",
            "X wrote. Thanks, X! I think X is right.",
        ),
        ("田中花子", "これは田中花子さんの船です", "これはXさんの船です"),
        ("Иван Петров", "ИВАН ПЕТРОВ /%D0%B8%D0%B2%D0%B0%D0%BD-%D0%BF%D0%B5%D1%82%D1%80%D0%BE%D0%B2", "X /X"),
        ("kelp77", "kelp77, Kelp77 and kelp778", "X, X and kelp778"),
        (
            "Will",
            "Will says:\nWill it sail? It will. Thanks, Will. @will",
            "X says:\nWill it sail? It will. Thanks, X. @X",
        ),
        (
            "coffee",
            "coffee wrote:\nThe coffee is cold, as coffee gets.",
            "X wrote:\nThe coffee is cold, as coffee gets.",
        ),
        (
            "John",
            "I think John likes John Lennon and Elton John.",
            "I think X likes John Lennon and Elton John.",
        ),
        ("Happy Camper", "Happy Camper: I am a happy camper.", "X: I am a happy camper."),
        ("Linux Fan", "I use Linux.\nLinux Fan says: Linux is good.", "I use Linux.\nX says: Linux is good."),
        ("Ada Ruiz", "Canada ruiz; Ada Lovelace, adaruizo", "Canada ruiz; Ada Lovelace, adaruizo"),
        (
            "Marisol",
            "![Marisol Avatar](a.png) Fine hooks Marisol Bought two",
            "![X Avatar](a.png) Fine hooks X Bought two",
        ),
        ("Will", "I think Will has it. Free Will Hunting", "I think X has it. Free Will Hunting"),
        (
            "Will",
            "Will has it, and the will of Will.\nSo it is. - Will",
            "X has it, and the will of X.\nSo it is. - X",
        ),
        ("Rose", "Ich sah eine Rose, und die Rose blüht.", "Ich sah eine Rose, und die Rose blüht."),
        ("May", "We sail in May, and may not.", "We sail in May, and may not."),
        ("mark", '<mark mark="1">a mark</mark>', '<mark mark="1">a mark</mark>'),
    ],
)
def test_spellings_and_ordinary_words(name, text, masked):
    assert NameMatcher(index(name)).replaced(text) == masked


def test_someone_from_another_page_is_known_by_a_whole_name_or_when_addressed():
    names = NameMatcher(NameIndex(), index("Ada Ruiz", "Marisol"))
    text = "Ada Ruiz sails the Marisol. Ruiz said so. Thanks, Ada and @Marisol."
    assert names.replaced(text) == "X sails the Marisol. Ruiz said so. Thanks, X and @X."


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"author": "Withdrawn-Person", "text": "So it is."}, True),
        ({"who": {"name": "Dr. Withdrawn-Person"}}, True),
        ({"authors": ["Withdrawn-Person"]}, True),
        ({"authors": ["Withdrawn-Person", "Odile Marchetti"]}, False),
        ({"author": "Odile Marchetti", "title": "Withdrawn-Person"}, False),
        ({"name": "Odile Marchetti", "reply_to": "Withdrawn-Person"}, False),
        ({"title": "Tides", "comments": [{"author": "Withdrawn-Person"}]}, False),
        ({"text": "Thanks to Withdrawn-Person for this."}, False),
    ],
)
def test_whose_a_record_is(data, expected):
    assert is_theirs(data) is expected
