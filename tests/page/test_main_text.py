import pytest

from collector.page.parse import Parsed
from collector.page.read import read_document
from collector.page.reader.model import Calibration, Forest, Picker, TextModel, Tree
from tests.page.written_pages import STORY, document, main_texts, paragraphs, read

MENU = "<nav><ul>" + "".join(f'<li><a href="/{n}">Section {n}</a>' for n in range(8)) + "</ul></nav>"
FOOTER = "<footer><p>The Gazette has been published by the Harbour Press since the great storm.</p></footer>"
NOTICE = "We use cookies to personalise content and to analyse our traffic. By continuing you agree to this."
ASIDE = "Quite another matter is discussed here, at a length that would pass for a paragraph of news."


def in_article():
    """Return a model that picks whatever lies in an <article>."""
    picker = Picker(Forest(["in <article>"], [Tree([0], [0], [1], [-9, 9])]), Calibration({}, 0), 1)
    return TextModel(picker.forest, picker, picker)


def site(content):
    return read(f"<title>Dredging | Gazette</title>{MENU}{content}{FOOTER}")


def test_an_article_is_its_body_without_what_surrounds_it():
    page = site(
        f"""<div class="page has-sidebar"><article><h1>Dredging</h1><p class="byline">By Ada Marsh</p>
        {paragraphs(STORY[:2])}<figure><figcaption>{ASIDE}</figcaption></figure><h2>The work</h2>
        <p>Read more: <a href="/x">the old channel</a></p>{paragraphs(STORY[2:])}
        <div class="shareButtons">Tell a friend</div>
        <div><h3>You may also like</h3><p>{ASIDE}</p></div></article>
        <div id="comments">{paragraphs([ASIDE] * 9)}</div><div class="sidebar"><p>{ASIDE}</p></div></div>
        <div><p>{NOTICE}</p></div>"""
    )
    assert main_texts(page) == [*STORY[:2], "The work", *STORY[2:]]
    assert page.flags == ()


def test_every_sibling_section_is_kept_however_unequal():
    sections = [[f"Part {n}. {text}" for text in STORY * (20 if n == 0 else 1)] for n in range(5)]
    page = site("<h1>Dredging</h1>" + "".join(f"<section>{paragraphs(part)}</section>" for part in sections))
    assert main_texts(page) == [text for part in sections for text in part]


def test_a_pick_that_leaves_out_most_of_the_prose_says_so():
    box = f"<div><h2>Elsewhere</h2>{paragraphs([f'{n}. {ASIDE}' for n in range(9)])}</div>"
    source = f"<article><h1>Dredging</h1>{paragraphs()}</article>{FOOTER}{box}"
    page = read_document(Parsed(document(source)), model=in_article()).page
    assert (main_texts(page), page.flags) == (STORY, ("main-text-partial",))


def test_a_story_in_an_element_with_a_misleading_name_beats_the_cookie_notice():
    page = site(f'<p>{NOTICE}</p><h1>Dredging</h1><aside class="promo">{paragraphs()}</aside>')
    assert (main_texts(page), page.flags) == (STORY, ())


def test_a_count_of_comments_does_not_make_the_story_a_comment():
    declared = '<meta property="article:published_time" content="2021-05-03">'
    story = f'<div class="comments-open"><div><a href="#c">12 comments</a></div>{paragraphs()}</div>'
    assert main_texts(site(f"{declared}<h1>Dredging</h1>{story}")) == STORY


def test_a_page_with_only_a_cookie_notice_is_flagged():
    assert read(f"<h1>Before you go on</h1><p>{NOTICE}</p><button>Accept</button>").flags == ("consent-only",)


def test_a_recipe_for_cookies_is_no_notice():
    page = read(
        "<h1>Oat cookies</h1><p>We bake these cookies every Sunday, and they are gone by the evening.</p>"
    )
    assert page.flags == ()


def test_a_listing_keeps_every_card_and_an_article_none():
    cards = "".join(
        f'<div class="card"><h3><a href="/{n}">Story {n}</a></h3><p>{n}. {ASIDE}</p></div>' for n in range(6)
    )
    listing = f"<main><h1>Dredging</h1>{cards}</main>"
    every_card = [text for n in range(6) for text in (f"Story {n}", f"{n}. {ASIDE}")]
    assert main_texts(read(listing)) == every_card
    assert read(listing).flags == ("listing",)
    declared = '<meta property="article:published_time" content="2021-05-03">'
    article = f"{declared}{MENU}<main><h1>Dredging</h1>{paragraphs()}{cards}</main>{FOOTER}"
    assert main_texts(read(article)) == STORY
    assert "listing" not in read(article).flags


def test_on_a_forum_the_comments_are_the_text():
    posts = "".join(f'<div class="comment"><p>{text}</p></div>' for text in STORY)
    assert main_texts(site(f"<h1>Dredging</h1>{posts}")) == STORY


@pytest.mark.parametrize("name", ["css_ad36873b", "notes-and-sidebar"])
def test_a_hash_or_a_shared_wrapper_does_not_make_its_text_chrome(name):
    page = read(f"<h1>Dredging</h1>{paragraphs(STORY[:3])}<div class={name}>{paragraphs(STORY[3:])}</div>")
    assert main_texts(page) == STORY


def test_a_thread_keeps_its_posts_whatever_the_trees_say():
    posts = "".join(
        f"<div class=post><a class=username href=/members/{n}>Skipper{n}</a> <time>{n + 1} May 2021</time>"
        f"<div class=text><p>{text}</p></div></div>"
        for n, text in enumerate(STORY)
    )
    source = f"{MENU}<h1>Dredging</h1>{posts}<article><p>{ASIDE}</p></article>"
    page = read_document(Parsed(document(source)), model=in_article()).page
    assert set(STORY) <= set(main_texts(page))
    assert {*STORY, "Skipper0 1 May 2021"} <= {block.text for block in page.blocks if block.content}


def test_what_stands_among_a_threads_posts_needs_a_higher_chance_than_what_precedes_them():
    posts = "".join(
        f"<div class=post><a class=username href=/members/{n}>Skipper{n}</a> <time>{n + 1} May 2021</time>"
        f"<div class=text><blockquote>{n}. {ASIDE}</blockquote><p>{text}</p></div></div>"
        for n, text in enumerate(STORY)
    )
    fair = Picker(Forest(["size"], [Tree([0], [60], [1], [-9, 0.5])]), Calibration({}, 0), 1)
    source = f"<h1>Dredging</h1><div><p>{ASIDE}</p></div><div>{posts}</div>"
    page = read_document(Parsed(document(source)), model=TextModel(fair.forest, fair, fair)).page
    assert main_texts(page) == [ASIDE, *STORY]


def test_a_blogs_index_of_whole_posts_is_a_listing():
    posts = "".join(
        f"<div class=entry><h2><a href=/{n}>Week {n}</a></h2><p class=meta>By Ada Marsh on 2021-05-0{n}</p>"
        f"{paragraphs([f'{n}. {text}' for text in STORY])}</div>"
        for n in range(1, 5)
    )
    assert "listing" in site(posts).flags


@pytest.mark.parametrize("role", ["", "itemprop=blogPost"])
def test_an_index_whose_microdata_dates_each_post_is_a_listing(role):
    posts = "".join(
        f"<article {role} itemscope itemtype=https://schema.org/BlogPosting><time itemprop=datePublished "
        f"datetime=2021-05-0{n}>May {n}</time><h1><a href=/{n}>Week {n}</a></h1>"
        f"{paragraphs([f'{n}. {text}' for text in STORY])}</article>"
        for n in range(1, 5)
    )
    assert "listing" in site(posts).flags


@pytest.mark.parametrize(("under", "is_kept"), [("", False), ("<img src=map.png alt=Map>", True)])
def test_a_last_heading_is_kept_only_if_it_heads_something(under, is_kept):
    story = f"<h1>Dredging</h1><div>{paragraphs()}</div><div><h2>No results</h2>{under}</div>"
    source = f"<article>{story}</article><div><p>{ASIDE}</p></div>"
    page = read_document(Parsed(document(source)), model=in_article()).page
    assert [(b.main, b.content) for b in page.blocks if b.text == "No results"] == [(is_kept, is_kept)]
