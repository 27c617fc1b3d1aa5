"""An author or a date needs a reason to be one."""

import json

import pytest

from tests.page.written_pages import STORY, findings, paragraphs, values

FIELDS = {"author": {"type": "string"}, "date": {"type": "string"}}


def page(top="", middle="", foot="", head="", lang="en"):
    body = f"{top}{paragraphs(STORY * 2)}{middle}{paragraphs(STORY * 2)}"
    return f'<html lang="{lang}">{head}<article><h1>Channel to be dredged</h1>{body}</article>{foot}'


def credits(**parts):
    return values(page(**parts), FIELDS)[0]


def linked(kind, **facts):
    return f'<script type="application/ld+json">{json.dumps({"@type": kind, **facts})}</script>'


@pytest.mark.parametrize("place", ["top", "middle"])
@pytest.mark.parametrize(
    "markup",
    [
        "<ul><li>By passing in a dictionary</li></ul>",
        "<p>Show the files side-by-side</p>",
        "<p>By default (without --all) only tags are shown.</p>",
        "<p>By <b>default</b> nothing is sent.</p>",
        "<p>By Reference</p>",
        "<p>By Easter Monday, the work on the quay was done.</p>",
        "<p>Guess the scheme, by checking the environment.</p>",
        "<dl><dt id='csv.DictWriter.writeheader'>DictWriter.writeheader()</dt></dl>",
        "<h2 id='authorphase'>The Authorization Phase</h2>",
        "<pre>Author: Ada Marsh</pre>",
        "<pre>1994-11-27</pre>",
        "<p><code>1994-11-27</code></p>",
        "<table><tr><td>January 8, 1999<td>unambiguous</table>",
        "<p>The old format was given up on 4 May 1998.</p>",
        "<p>Version 3.11.12</p>",
        "<p><a rel='author' href='/'>Startseite</a></p>",
        "<p><a rel='author' href='https://twitter.example/gazette'>Twitter</a></p>",
        "<div><h3><a href='/ferry'>The ferry will run on Sundays from next spring</a></h3>"
        "<p class='author'>Bo Dijk</p></div>",
    ],
)
def test_what_only_looks_like_a_credit_gives_none(place, markup):
    assert credits(**{place: markup}) == {}


@pytest.mark.parametrize(
    "parts",
    [
        {"foot": "<div id='footer'>Last updated 2024-05-31 00:35:55 UTC</div>"},
        {"foot": "<div class='author-links'><span>Twitter</span></div>"},
        {"foot": "<div><h3>Last update:</h3><p>Nov 11, 2026</p></div>"},
        {"top": "<p class='author'>Senior Contributor</p>"},
        {"middle": "<p>3 May 2021</p><p>By Ada Marsh</p>"},
        {"head": linked("WebSite", author={"name": "Ada Marsh"}, datePublished="2001-01-01")},
        {"head": "<meta name=author content=Gazette><meta property=og:site_name content=Gazette>"},
    ],
)
def test_what_describes_the_site_or_something_quoted_is_not_the_pages(parts):
    assert credits(**parts) == {}


@pytest.mark.parametrize(
    ("lang", "byline", "author"),
    [
        ("zh-TW", "<p class='author'>文／記者林小海　圖／港務局提供</p>", "林小海"),
        ("zh-TW", "<p>〔記者林小海／基隆報導〕</p>", "林小海"),
        ("zh", "<p>本报记者 林小海 王大川</p>", "林小海 王大川"),
        ("zh", "<p>来源：港口日报 作者：林小海 编辑：王川</p>", "林小海"),
        ("ko", "<p>박해진 기자</p>", "박해진"),
        ("da", "<p>Skrevet af Ida Holm og Bo Lund</p>", "Ida Holm og Bo Lund"),
        ("ar", "<p>بقلم: سلمى البحر</p>", "سلمى البحر"),
        ("ru", "<p>Текст: Анна Морская</p>", "Анна Морская"),
        ("en", "<p>By Ada Marsh Monday, May 3, 2021</p>", "Ada Marsh"),
        ("en", "<p>By Ada Marsh Senior Writer</p>", "Ada Marsh"),
        ("en", "<p>By Ada Marsh<br>Harbour Desk</p>", "Ada Marsh"),
        ("en", "<p>3 May 2021</p><p>Ada Marsh</p>", "Ada Marsh"),
        ("en", "<p><a href='/user/7'>ada7</a> 3 May 2021</p>", "ada7"),
        ("en", "<p><a href=/author/a>Ada Marsh</a> <a href=/author/b>Bo Dijk</a></p>", "Ada Marsh; Bo Dijk"),
    ],
)
def test_bylines(lang, byline, author):
    assert credits(top=byline, lang=lang)["author"] == author


@pytest.mark.parametrize(
    ("head", "top"),
    [
        (linked("NewsArticle", author={"givenName": "Ada", "familyName": "Marsh"}), ""),
        (linked("WebPage", author="Bo Dijk") + linked("NewsArticle", author="Ada Marsh"), ""),
        (linked("NewsArticle", author="Ada Marsh"), "<p class='author'>Harbour Staff</p>"),
        (
            linked("NewsArticle", author="THG", publisher={"name": "The Harbour Gazette"}),
            "<p>By Ada Marsh</p>",
        ),
    ],
)
def test_the_person_who_wrote_the_piece_comes_before_the_site(head, top):
    assert credits(head=head, top=top)["author"] == "Ada Marsh"


def test_a_byline_adds_the_authors_that_markup_leaves_out():
    head = linked("NewsArticle", author="Ada Marsh")
    assert credits(head=head, top="<p>By Ada Marsh and Bo Dijk</p>")["author"] == "Ada Marsh and Bo Dijk"
    assert credits(head=head, top="<p>By Ada Marsh, North Quay</p>")["author"] == "Ada Marsh"


def test_a_date_from_another_era_says_that_it_was_converted():
    (row,) = findings(page(top="<p>5 มีนาคม 2567</p>", lang="th"), FIELDS)
    found = row["date"]
    assert (found.value, found.quote, found.conversion) == (
        "2024-03-05",
        "5 มีนาคม 2567",
        "from the Buddhist era",
    )


@pytest.mark.parametrize(
    ("lang", "markup", "offer"),
    [
        ("en-GB", "<p>£3.350 each</p>", {"price": 3.35, "currency": "GBP"}),
        ("ar-SA", "<p>1,450.00 ر.س</p>", {"price": 1450, "currency": "SAR"}),
        ("en-ZA", "<p>R349.00</p>", {"price": 349, "currency": "ZAR"}),
        ("en", "<p class='price'>12 990 Ft</p>", {"price": 12990, "currency": "HUF"}),
        ("en-ZA", "<p>Fits the R50</p>", {}),
        ("en", "<p>With an AMD 5600</p><p>Weight: 0.66 Pounds</p>", {}),
    ],
)
def test_a_price_is_read_as_its_country_writes_it(lang, markup, offer):
    fields = {"price": {"type": "number"}, "currency": {"type": "string"}}
    assert values(f"<html lang={lang}><h1>Brass lamp</h1>{markup}", fields) == [offer]


@pytest.mark.parametrize(
    ("opening", "found"), [("3 May 2021 -", {"date": "2021-05-03"}), ("3 May 2021 was a day of storms.", {})]
)
def test_a_story_may_open_with_its_date_under_a_summary(opening, found):
    assert credits(top=paragraphs([STORY[0], f"{opening} {STORY[1]}"])) == found
