"""Finding posts by their shape, and not taking other lists for them."""

from datetime import UTC, datetime

import pytest

from collector.page.locales.conventions import Conventions
from collector.page.parse import Parsed
from collector.page.posts.model import Piece, Stamp
from collector.page.posts.names import introduction, thread_key
from collector.page.posts.times import order_of_digits, read_time
from collector.values import Document

SAID = [
    ("Ada Ruiz", "The mooring by the north wall dries out at springs."),
    ("kelp77", "We left ours there all winter and had no trouble."),
    ("Olumide", "Ask the harbour master before you move anything."),
]


def talk(body, url="https://harbour.example/7", title="Moorings"):
    page = f"<meta charset=utf-8><title>{title}</title><body><h1>{title}</h1>{body}"
    return Parsed(Document(url, "text/html", page.encode())).conversation


def each(template, said=SAID):
    return "".join(
        template.format(name=name, text=text, day=f"{n} March 2025", time=f"{n} March 2025, 10:0{n}", n=n)
        for n, (name, text) in enumerate(said, 1)
    )


def read(conversation):
    return [(post.author.text, "\n".join(piece.text for piece in post.own)) for post in conversation.posts]


@pytest.mark.parametrize(
    "page",
    [
        each("<div class=a1><div><b>{name}</b> <i>{day}</i></div><div class=b>{text}</div></div>"),
        each("<div><p>Posted by {name} on {time}</p><p>{text}</p></div>"),
        each("<dt><a href=/u/{n}>{name}</a> {time}</dt><dd>{text}</dd>"),
        each("<div class=x>{text}</div><div class=y>by <b>{name}</b> | {time}</div>"),
        "<table>"
        + each(
            "<tr><td class=h>{time}<tr><td class=w><a href=/member.php?u={n}>{name}</a><td class=t>{text}"
        ),
        each("<ul><li><div class=h><cite>{name}</cite> says: <time>{time}</time></div><p>{text}</p>"),
        "<table><tr><th>Messages"
        + each("<tr><th><a href=msg{n}>msg{n} (view)</a><th>Author: {name}<th>Date: {time}<tr><td>{text}"),
    ],
    ids=["no-telling-class", "bare-text", "terms", "name-below", "rows", "nested", "rows-under-a-heading"],
)
def test_like_siblings_are_posts(page):
    assert read(talk(page)) == SAID


@pytest.mark.parametrize(
    "page",
    [
        each("<div><h2><a href=/story/{n}>Tide story, part {n}</a></h2>By {name}, {time}<p>{text}</div>"),
        each("<section><h2>1.{n}.0</h2><p>Released {day}</p><ul><li>{text} Thanks to {name}.</ul></section>"),
        each("<div><h3>{name}</h3><p>{day}</p><p>{text}</p></div>"),
        each("<div class=live><time>{time}</time><p>{text}</p></div>"),
        "<p class=byline>By <a rel=author href=/author/o>Odile</a>, 3 March 2025</p>" + each("<p>{text}</p>"),
        "<pre>From: Ada\nDate: Mon, 3 Mar 2025 10:00:00 +0000\nSubject: Test\n\nHello</pre>",
    ],
    ids=["teasers", "changelog", "events", "live-report", "article", "example-of-a-mail"],
)
def test_these_are_no_conversation(page):
    assert talk(page).posts == ()


def test_quotations_and_signatures_are_kept_apart_and_the_day_of_joining_is_not_the_time():
    found = talk(
        each(
            "<div id=p{n}><div class=side><a href=/u/{n}>{name}</a>"
            "<div>Joined: <span>1 May 201{n}</span></div></div><div class=when>{time}</div>"
            "<div class=said><blockquote><cite>Hana wrote:</cite><p>Is it safe?</p></blockquote>{text}</div>"
            "<div class=signature>Fair winds to all who sail here, boat {n}</div></div>"
        )
    )
    post = found.posts[1]
    assert read(found) == SAID
    assert [(one.author, one.pieces[0].text) for one in post.quoted] == [("Hana", "Is it safe?")]
    assert post.signature[0].text.startswith("Fair winds")
    assert (post.time.shown.text, post.link, post.profile) == ("2 March 2025, 10:02", "#p2", "/u/2")


@pytest.mark.parametrize("ages", [("now",), ("5h", "20m", "now"), ("1 Mar '25", "2 Mar '25", "20m")])
def test_a_bare_age_takes_its_time_from_the_tooltip(ages):
    page = "".join(
        f"<div class=post><a href=/u/{n}>{name}</a><ul><li title='March {n}, 2025, 7:38 a.m.'>{age}</ul>"
        f"<div class=content>{text}</div></div>"
        for n, ((name, text), age) in enumerate(zip(SAID, ages, strict=False), 1)
    )
    found = talk(page, "https://harbour.example/forum/7")
    assert read(found) == SAID[: len(ages)]
    assert [read_time(post.time, Conventions("en")).value for post in found.posts] == [
        f"2025-03-0{n + 1}T07:38:00" for n in range(len(ages))
    ]


def test_a_thread_of_one_post_is_read():
    page = each(
        "<div><a href=/u/1>{name}</a> <time>{time}</time><div class=content>{text}</div></div>", SAID[:1]
    )
    assert read(talk(page, "https://harbour.example/forum/7")) == SAID[:1]


def test_a_mail_under_a_bare_name_and_time():
    found = talk(
        "<b>Ada Ruiz</b> <a href=mailto:x>ada at x.example</a><br><i>Mon Mar  3 10:00:00 UTC 2025</i>"
        "<ul><li>Previous message: <a href=1.html>Moorings</a></ul><hr>"
        "<pre>On Sun, 2 Mar 2025 at 09:00, Hana\n&lt;h@x.example&gt; wrote:\n"
        "&gt; Is it\n&gt; safe?\nIt is.\n-- \nAda</pre>"
        "<hr><ul><li>Next message: <a href=3.html>Moorings</a></ul>"
    )
    assert read(found) == [("Ada Ruiz", "It is.")]
    assert found.posts[0].quoted[0].author == "Hana"


@pytest.mark.parametrize(
    ("shown", "language", "value", "is_relative"),
    [
        ("Jan. 7, 2025, 4:56 p.m.", "en", "2025-01-07T16:56:00", False),
        ("3 hours ago", "en", "2025-03-09", True),
        ("vor 2 Wochen", "de", "2025-02-24", True),
        ("Yesterday, 10:15", "en", "2025-03-09", True),
        ("Dec 24", "en", "2024-12-24", True),
        ("September 2019", "en", None, None),
    ],
)
def test_times(shown, language, value, is_relative):
    moment = read_time(Stamp(Piece(0, shown)), Conventions(language), datetime(2025, 3, 10, 1, tzinfo=UTC))
    assert (moment and moment.value, moment and moment.is_relative) == (value, is_relative)


@pytest.mark.parametrize(
    "line",
    [
        "Ada Ruiz said: ↑",
        "On Mon, 03 Mar 2025, Ada Ruiz <a@x.example> wrote:",
        "Am 03.03.2025 um 10:00 schrieb Ada Ruiz:",
        "Originally Posted by Ada Ruiz",
    ],
)
def test_who_is_quoted(line):
    assert introduction(line)[0] == "Ada Ruiz"


def test_other_dates_on_the_page_settle_the_order_of_digits():
    stamp, english = Stamp(Piece(0, "03-04-2025")), Conventions("en")
    assert read_time(stamp, english, order=order_of_digits(["Joined 05-06-2020"])) is None
    assert read_time(stamp, english, order=order_of_digits(["Joined 05-26-2020"])).value == "2025-03-04"


def test_replies_and_later_pages_are_of_one_thread():
    assert thread_key("Re: [boats] RE: Moorings?") == thread_key("Moorings? - Page 2") != thread_key("Nets")


def test_a_question_with_no_answer_is_a_thread_if_the_root_element_says_so():
    name, time, words = "kelp77", "2026-03-01 09:15", "Where can a small boat moor over the winter?"
    post = f"<div class=post><div><b class=author>{name}</b> <i>{time}</i></div><div class=text>{words}</div>"
    page = f"<html itemscope itemtype=https://schema.org/QAPage><title>Moorings</title><body>{post}</div>"
    found = Parsed(Document("https://harbour.example/7", "text/html", page.encode())).conversation
    assert read(found) == [(name, words)]


@pytest.mark.parametrize("written", ["2026-07-11.10:30:00", "2026-07-11:10:30:00"])
def test_an_hour_that_is_joined_to_its_day_takes_no_digit_from_it(written):
    assert read_time(Stamp(Piece(0, written), ()), Conventions("en")).value == "2026-07-11T10:30:00"
