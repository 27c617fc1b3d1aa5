"""A wrong value is never in a `complete` record, however the examples or the page mislead."""

import json

import pytest

from collector.errors import CollectorError
from collector.extract.learning.voting import Ballot, winning_key
from tests.extract.learning.test_listings import NAMES, hold, some
from tests.support.datasets import prose
from tests.support.lessons import BOOK, MENU, TEXT, book

STACKS = {
    "items": "<ul><li>{}</ul>",
    "rows": "<table><tr><td>{}</table>",
    "lines": "<p>{}</p>",
    "commas": "<p>{}</p>",
}
BETWEEN = {"items": "<li>", "rows": "<tr><td>", "lines": "<br>", "commas": ", "}


def person(n):
    return book(n + 100)["author"]


def hold_pages(school, bodies, fields):
    school.hold({f"/{n}": f"<body>{MENU}<main>{body}</main>" for n, body in enumerate(bodies)}, fields)


@pytest.mark.parametrize("layout", STACKS)
def test_a_place_is_not_trusted_where_the_rows_have_shifted(school, layout):
    def page(n):
        rows = [person(n + 20), book(n)["author"], person(n), person(n + 40)]
        rows = {6: rows[1:], 7: [rows[0], *rows[2:]], 8: ["Just In", *rows]}.get(n, rows)
        return "<h1>Book</h1>" + STACKS[layout].format(BETWEEN[layout].join(rows))

    hold_pages(school, map(page, range(9)), {"writer": TEXT})
    report = school.teach(*((f"/{n}", {"writer": book(n)["author"]}) for n in range(3)))
    records = school.extract()
    assert [each.data for each in records[:6]] == [{"writer": book(n)["author"]} for n in range(6)]
    assert [(each.data, each.fields["writer"]) for each in records[6:]] == [({}, "disputed")] * 3
    assert "writer is disputed" in report.label_next[0].reason


def test_a_value_with_a_shape_of_its_own_is_found_wherever_it_has_moved(school):
    def page(n):
        first = "" if n == 5 else f"<li>{person(n)}"
        return f"<ul>{first}<li>{n + 3} {book(n)['author']} Road<li>{person(n + 20)}</ul>"

    hold_pages(school, map(page, range(6)), {"street": TEXT})
    wanted = [{"street": f"{n + 3} {book(n)['author']} Road"} for n in range(6)]
    school.teach(*((f"/{n}", wanted[n]) for n in range(3)))
    assert [each.data for each in school.extract()] == wanted


@pytest.mark.parametrize("place", ["<p>Writer: <i>{}</i></p>", "<div><i>{}</i></div>"])
def test_an_example_that_stands_in_two_places_settles_nothing(school, place):
    def page(n):
        editor = person(n) if n else book(0)["author"]
        state = json.dumps({"editor": editor})
        return (
            f'<meta name="editor" content="{editor}"><script type="application/json">{state}</script>'
            f'<h1>Book</h1><p class="editor">{editor}</p>{place.format(book(n)["author"])}'
        )

    hold_pages(school, map(page, range(6)), {"by": TEXT})
    report = school.teach(("/0", {"by": book(0)["author"]}))
    for n, record in list(enumerate(school.extract()))[1:]:
        assert record.status != "complete"
        assert book(n)["author"] in [record.data.get("by"), *(each.value for each in record.conflicts)]
    assert report.label_next[0].reason.startswith("by ")
    school.teach(*((f"/{n}", {"by": book(n)["author"]}) for n in (0, 1)))
    assert [(r.status, r.data["by"]) for r in school.extract()] == [
        ("complete", book(n)["author"]) for n in range(6)
    ]


def test_two_places_that_differ_only_on_a_page_that_learning_never_saw(school):
    def page(n, paid):
        return f'<h1>Book</h1><p><span class="list">£{n + 20}</span> <span class="offer">£{paid}</span></p>'

    hold_pages(school, (page(n, n + 20) for n in range(4)), {"cost": BOOK["price"]})
    school.teach(*((f"/{n}", {"cost": n + 20}) for n in range(3)))
    hold_pages(school, [page(4, 24), page(5, 9)], {"cost": BOOK["price"]})
    assert [(each.status, each.data) for each in school.extract()] == [
        ("complete", {"cost": 24}),
        ("rejected", {}),
    ]


def test_two_examples_that_contradict_each_other_settle_nothing(school):
    pages = (f'<h2 class="editor">{person(n)}</h2><p>Text</p><i>{book(n)["author"]}</i>' for n in range(6))
    hold_pages(school, pages, {"by": TEXT})
    with pytest.raises(CollectorError, match="the rules do not give this example's value"):
        school.teach(("/0", {"by": book(0)["author"]}), ("/1", {"by": person(1)}))
    assert not school.out.exists()


def test_a_field_whose_rules_miss_most_of_its_examples_gets_none(school):
    def page(n):
        names = "".join(f"<li>{person(n + 7 * at)}" for at in range(3))
        return f"<h1>{book(n)['title']}</h1><ul>{names}</ul>"

    hold_pages(school, map(page, range(6)), {"title": TEXT, "by": TEXT})
    report = school.teach(
        *((f"/{n}", {"title": book(n)["title"], "by": person(n + 7 * n)}) for n in range(3))
    )
    assert [each.field for each in report.unused] == ["by"] * 3
    assert {(each.status, each.fields["by"]) for each in school.extract()} == {("partial", "no-rule")}


def test_a_title_comes_from_the_heading_that_replies_repeat(school):
    def thread(n):
        def post(at):
            subject = f"Re: {book(n)['title']}" if at % 3 else person(at + 30)
            return f'<div class="post"><b>{subject}</b><i>{person(at)}</i></div>'

        return f"<h1>{book(n)['title']}</h1><div>{''.join(map(post, range(6)))}</div>"

    hold(school, map(thread, range(4)), ("title", "author"))
    school.teach(*((f"/{n}", {"title": book(n)["title"], "author": person(n + 1)}) for n in (0, 1, 3)))
    wanted = [{"title": book(n)["title"], "author": person(at)} for n in range(4) for at in range(6)]
    assert [each.data for each in school.extract()] == wanted


@pytest.mark.parametrize("paragraphs_from", [0, 3])
def test_visible_paragraphs_are_preferred_to_markup_that_runs_them_together(school, paragraphs_from):
    def told(n):
        return [prose(f"{n} {at}", 12) + "." for at in range(1 + (n >= paragraphs_from))]

    def page(n):
        shown = "".join(f"<p>{each}</p>" for each in told(n))
        return (
            f'<meta name="description" content="{"".join(told(n))}"><h1>Book</h1><div class="a">{shown}</div>'
        )

    hold_pages(school, map(page, range(6)), {"description": TEXT})
    school.teach(*((f"/{n}", {"description": " ".join(told(n))}) for n in range(3)))
    assert [each.data["description"] for each in school.extract()] == ["\n\n".join(told(n)) for n in range(6)]


def hold_sale(school, sale, name="price"):
    def page(n):
        price = (
            sale.format(old=f"£{n + 50}", new=f"£{n + 20}.50")
            if n > 3
            else f"<span class=price>£{n + 50}</span>"
        )
        return f"<h1>Book</h1><div class=buy>{price}</div><p>£3.99</p>"

    hold_pages(school, map(page, range(7)), {name: {"type": "number"}})


@pytest.mark.parametrize(
    "sale",
    [
        "<s><span class=price>{old}</span></s> <span class=sale>{new}</span>",
        "<s><p class=price>{old}</p></s><p>{new}</p>",
        "<span class=price><del>{old}</del> {new}</span>",
        "<b>{new}</b> <span class=price style='text-decoration: line-through'>{old}</span>",
        "<span class='price price--old'>{old}</span> <span class=price>{new}</span>",
    ],
)
def test_a_struck_out_price_gives_way_to_the_one_beside_it(school, sale):
    hold_sale(school, sale)
    school.teach(*((f"/{n}", {"price": n + 50}) for n in range(3)))
    records = school.extract()
    assert [each.data["price"] for each in records] == [50, 51, 52, 53, 24.5, 25.5, 26.5]
    assert {each.status for each in records} == {"complete"}


def test_a_struck_out_price_with_no_clear_successor_is_a_doubt(school):
    hold_sale(school, "<s><span class=price>{old}</span></s> <i>Save</i> <i>£30</i> <i>{new}</i>")
    school.teach(*((f"/{n}", {"price": n + 50}) for n in range(3)))
    assert [(each.data, each.fields["price"]) for each in school.extract()[4:]] == [({}, "disputed")] * 3


@pytest.mark.parametrize("markup", ["", "<meta name=compare content={old}>"])
@pytest.mark.parametrize("former", ["<s>{old}</s>", "<i class=old-price>{old}</i>", "<i>Was {old}</i>"])
def test_struck_out_examples_teach_no_price(school, former, markup):
    hold_sale(school, f"{former} <span class=price>{{new}}</span>{markup}")
    with pytest.raises(CollectorError, match="price: the page strikes this value out"):
        school.teach(*((f"/{n}", {"price": n + 50}) for n in (4, 5)))
    assert not school.out.exists()


@pytest.mark.parametrize(("name", "taught"), [("former_price", (4, 5)), ("listPrice", (0, 1, 4))])
def test_a_field_that_is_named_as_a_former_price_learns_it(school, name, taught):
    hold_sale(school, "<s><span class=price>{old}</span></s> <b>{new}</b>", name)
    school.teach(*((f"/{n}", {name: n + 50}) for n in taught))
    assert [(each.status, each.data) for each in school.extract()[taught[0] :]] == [
        ("complete", {name: n + 50}) for n in range(taught[0], 7)
    ]


@pytest.mark.parametrize(("page", "odd"), [("/4", 54), ("/4", 3.99), ("/3", None)])
def test_no_record_is_complete_while_an_example_is_outvoted(school, cli, page, odd):
    hold_sale(school, "<s>{old}</s> <span class=price>{new}</span>")
    right = [(f"/{n}", {"price": n + 50}) for n in range(3)]
    report = school.teach(*right, (page, {"price": odd}))
    assert (report.contradicted, [each.url[-2:] for each in report.unused]) == (("price",), [page])
    records = [each for each in school.extract() if each.data]
    assert [each.data["price"] for each in records[:3]] == [50, 51, 52]
    assert {(each.status, "contradicts-example" in each.flags) for each in records} == {("partial", True)}
    assert "are partial" in cli("learn", "--examples", "examples", "--out", "again.yaml", expect=3).stdout

    school.teach(*right, ("/4", {"price": 24.5}))
    assert {each.status for each in school.extract()} == {"complete"}


@pytest.mark.parametrize(
    "link",
    [
        '<a href="https://tracker.example/c?id=1">{}</a>',
        '<a href="/b/99" rel="sponsored">{}</a>',
        '<a href="/ads/99">{}</a>',
        '<a href="/b/99" data-ad-slot="2">{}</a>',
        '<a href="/b/99">{}</a> <small>Ad</small>',
    ],
)
def test_an_advert_that_is_built_like_a_record_is_told_by_its_links_and_marks(school, link):
    def row(n):
        title = (link if n == 9 else f'<a href="/b/{n}">{{}}</a>').format(book(n)["title"])
        return "<tr><td>{}<td>{author}<td>£{price}".format(title, **book(n))

    hold(school, [f"<table>{''.join(map(row, range(at, at + 6)))}</table>" for at in (0, 6)])
    school.teach(*(("/0", some(n)) for n in range(3)))
    complete = [each.data for each in school.extract() if each.status == "complete"]
    assert complete == [some(n) for n in range(12) if n != 9]


def test_values_of_another_schema_are_not_said_to_be_lost(school):
    school.hold_books(4, {"/help": "<h1>Help</h1><p>Write to us.</p>"})
    school.collection.replay(schema="article")
    assert school.teach(*((f"/{n}", book(n)) for n in range(3))).preview.lost == 0


def test_the_first_of_several_names_is_given_with_the_rest_as_conflicts(school):
    def page(n):
        links = "".join(
            f'<a class="author">{each}</a><br>' for each in [book(n)["author"], person(n)][: 1 + n // 4]
        )
        return f"<h1>Book</h1><div><div>{links}</div></div>"

    hold_pages(school, map(page, range(6)), {"author": BOOK["author"]})
    school.teach(*((f"/{n}", {"author": book(n)["author"]}) for n in range(3)))
    records = school.extract()
    assert [each.data["author"] for each in records] == [book(n)["author"] for n in range(6)]
    assert (records[5].status, [each.value for each in records[5].conflicts]) == ("partial", [person(5)])


@pytest.mark.parametrize("names", [NAMES, NAMES[:2]])
@pytest.mark.parametrize(
    "header", ["<td><b>Book</b><td><b>Writer</b><td><b>Cost</b>", "<td>Title<td>Author<td>Price"]
)
def test_a_header_row_is_no_record(school, names, header):
    def rows(numbers):
        return "".join("<tr><td>{title}<td>{author}<td>£{price}".format(**book(n)) for n in numbers)

    hold(
        school,
        [f"<table>{rows(range(6))}</table>", f"<table><tr>{header}{rows(range(6, 12))}</table>"],
        names,
    )
    school.teach(*(("/0", some(n, names)) for n in range(3)))
    assert [record.data for record in school.extract()] == [some(n, names) for n in range(12)]


@pytest.mark.parametrize(
    ("row", "advert"),
    [
        ("<tr><td>{title}<td>{author}<td>£{price}", "<tr><td colspan=3>Join our club and save"),
        ("<li><h3>{title}</h3><i>{author}</i> <u>£{price}</u>", "<li><h3>Join our club</h3>"),
        (
            "<li><h3>{title}</h3><i>{author}</i> <u>£{price}</u>",
            '<li class="promo"><h3>Join our club</h3><i>The shop</i> <u>£5</u>',
        ),
    ],
)
def test_an_advert_among_the_rows_is_never_complete(school, row, advert):
    tag = "table" if "<tr>" in row else "ul"
    rows = [row.format(**book(n)) for n in range(12)]
    hold(school, [f"<{tag}>{''.join(each)}</{tag}>" for each in (rows[:6], [*rows[6:9], advert, *rows[9:]])])
    school.teach(*(("/0", some(n)) for n in range(3)))
    assert [each.data for each in school.extract() if each.status == "complete"] == list(map(some, range(12)))


def test_how_votes_are_counted():
    def winner(*found):
        return winning_key([Ballot(tuple(keys)) for keys in found])

    assert winner("a", "abcd") == "a"
    assert winner("a", "bc") is winner("a", "b", "ab") is winner(["=5", "=7"]) is None
    assert winner(["malibuchicken"], ["malibuchickenrecipe"]) == "malibuchicken"
    assert winner(["9781234567"], ["97812345678"]) is None
