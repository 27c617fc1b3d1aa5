"""What counts as a page's content, and what kind of page it is."""

import pytest

from collector.page.visibility import COMPUTED
from tests.page.written_pages import STORY, main_texts, paragraphs, read, texts

MENU = "<nav>" + "".join(f'<a href="/{n}">Section {n}</a>' for n in range(8)) + "</nav>"
SCRIPT = "<script src=/app.js></script>"


def site(content, title="Dredging"):
    return read(f"<title>{title} | Gazette</title>{MENU}<main>{content}</main><footer>The Gazette</footer>")


def content(page):
    return [block.text for block in page.blocks if block.content]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<dl><dt id=filter>filter(f)<dd>Keeps some.</dl>", "filter(f)"),
        ("<dl><dt id=gauge.date.today>today()<dd>Gives the day.</dl>", "today()"),
        ("<p class=func_signature><code>trim(text)</code></p>", "trim(text)"),
        ("<div class=metadata><span>Added in: v8.0</span></div>", "Added in: v8.0"),
        ("<ul><li><a href=/a>The tide tables</a><li><a href=/b>The charts</a></ul>", "The charts"),
        ("<aside class=footnote><a href=/b>Report of the board</a></aside>", "Report of the board"),
        ("<section id=cookies><h2>Cookies</h2><p>Set by the client.</p></section>", "Set by the client."),
    ],
)
def test_a_manual_keeps_all_that_lies_in_its_content(markup, text):
    code = "<pre>dredge --all</pre>"
    page = site(f"<h1>Dredging</h1>{paragraphs(STORY[:2])}{code}{markup}{code}{paragraphs(STORY[2:])}")
    assert text in content(page)
    assert text in main_texts(page) or "footnote" in markup  # an article's body need not have its notes
    assert (content(page)[0], content(page)[-1], page.flags) == ("Dredging", STORY[-1], ())


def test_a_last_section_on_comments_is_content_and_readers_comments_are_not():
    first = f"<h1>Dredging</h1><section><h2>Work</h2>{paragraphs(STORY[:2])}</section>"
    last = f"<h2>Comments</h2>{paragraphs(STORY[2:3])}<p>Be brief.</p>"
    assert STORY[2] in content(site(f"{first}<section id=comments>{last}</section>"))
    assert STORY[2] not in content(site(f"{first}<div id=comments>{last}<form></form></div>"))


def test_a_story_keeps_a_section_named_by_its_heading_and_the_links_that_it_introduces():
    section = f"<section id=social-effects><h2>Social effects</h2><p>{STORY[2]}</p></section>"
    links = "<p>The board has published both of its reports:</p>"
    links += "<ul><li><a href=/1>One</a><li><a href=/2>Two</a></ul>"
    declared = "<meta property=article:published_time content=2021-05-03>"
    page = site(f"{declared}<h1>Dredging</h1>{paragraphs(STORY[:2])}{section}{links}<p>{STORY[3]}")
    assert {STORY[2], "One", "Two"} <= set(main_texts(page))


def test_a_short_story_is_not_padded_with_the_rest_of_the_page():
    others = "".join(f"<p><a href=/{n}>Another story of the week, number {n}</a></p>" for n in range(30))
    declared = "<meta property=article:published_time content=2021-05-03>"
    page = site(f"{declared}<h1>Dredging</h1><div>{paragraphs(STORY[:2])}</div><div>{others}</div>")
    assert (main_texts(page), page.flags) == (STORY[:2], ())


def test_a_document_has_the_byline_and_captions_that_the_body_leaves_out_but_no_furniture():
    page = site(
        f"""<h1>Dredging</h1><p class=byline>By Ada Marsh</p>{paragraphs()}
        <figure><figcaption>The dredger at dawn</figcaption></figure>
        <div class=share><a href=/f>Share this</a></div><nav><a href=/n>Next</a></nav>"""
    )
    assert content(page) == ["Dredging", "By Ada Marsh", *STORY, "The dredger at dawn"]
    assert main_texts(page) == STORY


@pytest.mark.parametrize(
    ("markup", "is_read"),
    [
        ("<details><summary>More</summary><p>inside</p></details>", True),
        ("<div hidden=until-found>inside</div>", True),
        ("<button aria-controls=x>More</button><div id=x hidden>inside</div>", True),
        ("<a role=tab>Fees</a><div role=tabpanel style='display:none'>inside</div>", True),
        ("<button hidden aria-controls=x>More</button><div id=x hidden>inside</div>", False),
        ("<div role=tabpanel hidden>inside</div>", False),
        ("<button aria-controls=x>Pay</button><div id=x class=paywall hidden>inside</div>", False),
        ('<style>i::after{content:"{"} .x{display:none}</style><p class=x>inside', False),
        ('<style>i::after{content:"/*"} .x{display:none}</style><p class=x>inside', False),
        ("<style>i{background:url(a/*.png)} .x{d\\69splay:none}</style><p class=x>inside", False),
        ("<style>div:not(.a,.b){display:none}</style><div>inside</div>", False),
        ("<style>div:has(b){display:none}</style><div><b>inside</b></div>", False),
        ("<style>p:nth-of-type(2){display:none}</style><p>inside", False),
        ('<style>[class="x" i]{display:none}</style><p class=X>inside', False),
        ("<style>.md\\:x, .y{.z{display:none}}</style><div class=md:x><p class=z>inside", False),
        (f"<html {COMPUTED}><p hidden {COMPUTED}='display:block'>inside", False),
    ],
)
def test_what_a_reader_can_open_is_read_and_nothing_else_that_is_hidden(markup, is_read):
    assert ("inside" in texts(read(f"<p>Tides</p>{markup}"))) is is_read


def test_a_story_that_is_mostly_hidden_says_so():
    rest = paragraphs(f"{n}. {text}" for n in range(3) for text in STORY)
    story = f"<h1>Dredging</h1>{paragraphs(STORY[:3])}"
    assert site(f"{story}<div class=paywall hidden>{rest}</div>").flags == ("main-text-hidden",)
    assert site(f"{story}<div class=cookie-dialog hidden>{rest}</div>").flags == ()
    assert site(f"<h1>Dredging</h1>{rest}<div hidden>{rest}</div>").flags == ()


@pytest.mark.parametrize(
    "title", ["404", "Oops! That page can’t be found.", "Seite nicht gefunden", "页面不存在"]
)
def test_a_page_that_says_that_there_is_none_is_flagged(title):
    assert site(f"<h1>{title}</h1><p>Try the search.</p>", title).flags == ("not-found",)


def test_a_page_about_such_pages_is_not():
    assert site(f"<h1>Why we said page not found</h1><p>{STORY[0]}", "Why we said page not found").flags == ()
    assert site(f"<h1>404 Not Found</h1>{paragraphs(STORY * 2)}", "404 Not Found").flags == ()


@pytest.mark.parametrize(
    "body",
    [
        "<noscript>You need to enable JavaScript to run this app.</noscript><div id=root></div>",
        f"{MENU}<div id=app></div><footer>The Gazette</footer>",
        "<h1>Tides</h1><p>Loading…</p>",
        f"<noscript><p>This notebook holds:<ul>{'<li>The tide tables of one more year' * 30}</ul></noscript>",
    ],
)
def test_a_shell_is_flagged(body):
    assert "needs-scripts" in read(f"<title>Tides</title>{body}{SCRIPT}").flags


def test_a_page_that_is_whole_in_its_fallback_for_scripts_is_no_shell():
    page = read(f"<div id=app></div><noscript><h1>Dredging</h1>{paragraphs(STORY)}</noscript>{SCRIPT}")
    assert (page.flags, main_texts(page)[-1]) == ((), STORY[-1])


def test_a_short_page_with_a_script_is_no_shell():
    assert read(f"<h1>Tides</h1><p>High water is at noon.</p>{SCRIPT}").flags == ()


@pytest.mark.parametrize(
    "entry",
    [
        "<article><h2><a href=/{n}>Story {n}</a></h2>" + paragraphs() + "</article>",
        "<article itemscope itemtype=BlogPosting><h2 itemprop=headline><a href=/{n}>Story {n}</a></h2>"
        f"{paragraphs()}</article>",
        "<div class=card><h3><a href=/{n}>Story {n}</a></h3><p>{n}. " + STORY[0] + "</div>",
        "<p><a href=/{n}>The story of day {n}</a></p>",
        "<div class=row><a href=/{n}>Day {n}</a><br>Posted <span class=date>3 May 2025</span> by Ada</div>",
        "<div class=row><div>Ada <a href=/{n}>Day {n}</a></div>" + paragraphs() + "<time>3 May</time></div>",
    ],
)
def test_a_page_that_only_lists_others_is_flagged_and_a_story_above_such_a_list_is_not(entry):
    entries = "".join(entry.format(n=n) for n in range(4))
    assert "listing" in site(f"<h1>Dredging</h1>{entries}").flags
    story = paragraphs(f"{n}. {text}" for n in range(3) for text in STORY)
    assert "listing" not in site(f"<h1>Dredging</h1>{story}{entries}").flags


def test_dated_posts_that_open_with_their_writers_are_no_listing():
    post = "<div class=row><a href=/members/{n}>Ada Ruiz {n}</a>" + paragraphs() + "<time>3 May</time></div>"
    assert "listing" not in site("<h1>Dredging</h1>" + "".join(post.format(n=n) for n in range(4))).flags


def test_comments_are_the_content_of_a_page_that_only_introduces_them():
    talk = "".join(f"<div class=comment><p>{text}</p><p>Ada</p><p>3 May</p></div>" for text in STORY)
    assert set(STORY) <= set(content(site(f"<p>Recent comments on the posts in this blog:</p>{talk}")))


def test_a_button_that_heads_an_entry_is_its_text():
    entry = "<button aria-expanded=false><span>GET</span><div>/tides/height</div></button>"
    found = " ".join(content(site(f"<h1>Tides</h1>{STORY}<div>{entry}</div><button>Try it out</button>")))
    assert "/tides/height" in found and "Try it out" not in found


@pytest.mark.parametrize(
    "opening",
    [
        "This service gives the height of the tide at each of the gauges, once a minute.",
        "Tide tables for harbours.",
    ],
)
def test_running_text_between_the_headline_and_main_is_content(opening):
    entries = "".join(f"<h2>Gauge {n}</h2>{paragraphs(STORY)}" for n in range(3))
    page = read(f"<div><h1>Tides</h1><p>{opening}</p></div><main>{entries}</main>")
    assert opening in content(page)


def test_a_named_icon_is_its_cells_text():
    icons = "<td><svg aria-label=Yes><path/></svg><td><svg><title>No</title></svg>"
    page = site(f"<h1>Berths</h1><table><tr><th>Berth<th>Water<th>Power<tr><td>North{icons}</table>")
    assert ("North", "Yes", "No") in [block.cells for block in page.blocks]


def test_a_task_list_keeps_its_ticks():
    boxes = "<li><input type=checkbox disabled checked> Dredge<li><input type=checkbox disabled> Paint"
    assert content(site(f"<h1>Works</h1>{paragraphs(STORY)}<ul>{boxes}</ul>"))[-2:] == ["☒ Dredge", "☐ Paint"]
