"""A wrong value is never in a `complete` record, however the examples or the page mislead."""

import json

import pytest

from collector.extract.learning.voting import Ballot, winning_key
from tests.extract.learning.test_listings import NAMES, hold, some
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
    school.teach(("/0", {"by": book(0)["author"]}), ("/1", {"by": person(1)}))
    assert {each.fields["by"] for each in school.extract()} == {"disputed"}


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
