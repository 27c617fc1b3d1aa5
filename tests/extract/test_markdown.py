"""Plain text and Markdown. What a Markdown parser makes of ours is the oracle."""

from html import escape

import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from collector.extract.markdown import as_markdown, as_text
from collector.privacy.masking import mask
from tests.page.written_pages import read, texts

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HERE = "https://gazette.example"


def markdown(source):
    return as_markdown(read(source).blocks)


def parsed(source):
    return lxml.html.fragment_fromstring(PARSER.render(markdown(source)), create_parent="main")


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("<h2>Tides<br>today <a href='#t'>¶</a></h2>", "## Tides today"),
        ("<h2><a href='#t'>Tides</a><span>[<a href='/e'>edit</a>]</span></h2>", "## Tides"),
        ("<p>One<br>two", "One  \ntwo"),
        ("<p>A <b>high</b> <em>tide</em>, <del>40</del><ins>55</ins>", "A **high** *tide*, ~~40~~ 55"),
        ("<p><a href='../a b'>up</a> <a href='javascript:x()'>run</a>", f"[up]({HERE}/a%20b) run"),
        ("<base href='/docs/'><p><a href='a(1)'>a</a>", rf"[a]({HERE}/docs/a\(1\))"),
        ("<p><code>f(<a href='/t'>T</a>)</code>", f"`f(`[`T`]({HERE}/t)`)`"),
        ("<p>A <img src=/a.png alt='red [buoy]'> here", rf"A ![red \[buoy\]]({HERE}/a.png) here"),
        ("<figure><img data-src=/a.png><figcaption>A buoy", f"![]({HERE}/a.png)\n\nA buoy"),
        ("<header><img src=/logo.png></header><p>Text<img src=/t.gif width=1>", "Text"),
        ("<ol start=7><li>a<ul><li>b</ul><li value=12>c</ol>", "7. a\n   - b\n12) c"),
        ("<ol type=a><li>x<li>y</ol>", "- a. x\n- b. y"),
        ("<ul><li><p>a<pre>b\n\n c</pre></ul>", "- a\n\n  ```\n  b\n\n   c\n  ```"),
        ("<blockquote><p>a<p>b</blockquote><blockquote>c", "> a\n>\n> b\n\n> c"),
        ("<dl><dt>Neap<dd>A low tide</dl>", "**Neap**\n\nA low tide"),
        ("<pre><code class=language-py>  a = '```'</code></pre>", "````py\n  a = '```'\n````"),
        (
            "<table><tr><th colspan=2>Quay<tr><td rowspan=2>N<td><code>a|b</code><tr><td>c<br>d</table>",
            "| Quay |  |\n| --- | --- |\n| N | `a\\|b` |\n| N | c<br>d |",
        ),
        ("<table><tr><td>a<td>b</table>", "|  |  |\n| --- | --- |\n| a | b |"),
        ("<p>So <math><mfrac><mn>1</mn><mi>x</mi></mfrac></math>.", r"So $\frac{1}{x}$."),
        ("<p>So <math alttext='a<b>c'></math>.", "So $`a<b>c`$."),
        ("<p>snake_case, a[0] and 2 < 3 & 4", "snake_case, a[0] and 2 < 3 & 4"),
    ],
)
def test_structure_is_kept(source, written):
    assert markdown(source) == written


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<p>10<sup>-4</sup>, x<sup>n+1</sup>, H<sub>2</sub>O, a<sub>i</sub>", "10⁻⁴, x^(n+1), H₂O, a_i"),
        ("<p><ruby>港<rp>(</rp><rt>みなと</rt><rp>)</rp></ruby>の", "港(みなと)の"),
        ("<p><span>₹2,433</span><span>2%</span>", "₹2,433 2%"),
        ("<h1><span>Euroleague</span><span>Nach dem Sieg</span></h1>", "Euroleague Nach dem Sieg"),
        ("<h1><span class=k>Euroleague</span>Nach dem Sieg</h1>", "Euroleague Nach dem Sieg"),
        ("<p>A <span><span hidden><math><mi>d</mi></math></span><img alt=d src=d.svg></span> b", "A d b"),
        ("<p>A <span><math><mi>d</mi></math><span aria-hidden=true>d</span></span> b", "A d b"),
        (r"<p>A <span class=math>\(x^2\)</span> <script type=math/tex>y</script>", "A x^2 y"),
        ("<pre><span class=lineno>1 </span>a\n<span class=lineno>2 </span> b<button>Copy</button>", "a\n b"),
        ("<table><tr><td><pre>1\n2</pre><td><pre>a\n b</pre></table>", "a\n b"),
        ("<pre><div>a</div><div></div><div><i>  </i>b</div></pre>", "a\n\n  b"),
        ("<div class=code>\n<div class=line>a</div>\n<div class=line>  b</div></div>", "a\n  b"),
        ("<ol reversed><li>a<p>b<li>c</ol>", "2. a\n\nb\n\n1. c"),
        (
            "<x-note><template shadowrootmode=open>By <slot name=who>nobody</slot>.</template>"
            "<b slot=who>Ines</b><i>unslotted</i></x-note>",
            "By Ines.",
        ),
    ],
)
def test_plain_text_keeps_the_meaning(source, text):
    assert as_text(read(source).blocks) == text


SIGNS = [*"*_`~[]()<>!#&\\|-+=:.$ a1é", "```", "1. ", "&amp;", "<b>", "](x)", "---", "http://a.b", "\n"]
TEXT = st.lists(st.sampled_from(SIGNS), max_size=6).map(lambda s: escape("".join(s)).replace("\n", "<br>"))
INLINE = st.recursive(
    TEXT,
    lambda inner: st.builds(
        lambda a, tag, b, c: f"{a}<{tag}>{b}</{tag[:6].split()[0]}>{c}",
        inner,
        st.sampled_from(["b", "i", "code", "s", "a href=/x"]),
        inner,
        inner,
    ),
    max_leaves=6,
)
BOXES = [
    "<p>{}",
    "<h2>{}</h2>",
    "<ul><li>{}</ul>",
    "<blockquote>{}</blockquote>",
    "<table><tr><th>{}</table>",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(BOXES), INLINE)
def test_no_text_of_a_page_becomes_markup_or_is_lost(box, content):
    source = f"<p>Above</p>{box.format(content)}"
    made = parsed(source)
    assert "".join(made.text_content().split()) == "".join("".join(texts(read(source))).split())
    assert {link.get("href") for link in made.iter("a")} <= {f"{HERE}/x"}
    assert not made.xpath("//img | //hr | //pre | //ol | //h1")


@pytest.mark.parametrize(
    "source",
    [
        "<p>Write to <b>ada</b>_lee@example.org today",
        "<p>Write to <a href='mailto:ada_lee@example.org'>ada_lee@example.org</a> today",
        "<p><b>Phone:</b> 020 7946 0142",
        "<p>Call +44 <b>20</b> 7946 0142",
        "<dl><dt>Phone<dd>020 7946 0142</dl>",
        "<table><tr><td><b>Phone</b><td>020 7946 0142</table>",
    ],
)
def test_markup_hides_no_personal_detail_from_masking(source):
    masked = mask(markdown(source), personal=True)
    assert "ada" not in masked and "7946" not in masked


def test_each_item_keeps_its_number_when_rendered():
    lists = "<ol><li>a<li>b</ol><ol><li>c<li>d<li value=9>e<li>f</ol><ol reversed><li>g<li>h<li>i</ol>"
    for source in (lists, f"<ul><li>Steps{lists}</ul>"):
        numbers = [int(ol.get("start", 1)) + n for ol in parsed(source).iter("ol") for n in range(len(ol))]
        assert numbers == [1, 2, 1, 2, 9, 10, 3, 2, 1]


def test_an_invisible_image_and_its_description_stay_out():
    hidden = "<img src=/a.png alt=unseen style='visibility:hidden'>"
    source = f"<p>Tide{hidden}</p><div style='visibility:hidden'><img src=/b.png alt=unseen></div><p>Quay"
    assert markdown(source) == "Tide\n\nQuay"


def test_a_cell_goes_round_a_last_one_that_spans_both_ways():
    source = "<table><tr><td>a<td colspan=2 rowspan=2>b<tr><td>c<td>d<tr><td>1<td>2<td>3<td>4</table>"
    assert read(source).blocks[1].cells == ("c", "b", "", "d")


def test_struck_text_opens_inside_emphasis_that_is_left_out():
    assert [each.text for each in parsed("<p>a<b><del>(b)</del></b>").iter("s")] == ["(b)"]
