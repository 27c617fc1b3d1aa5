"""Rules for pages with many records, learned from three of them."""

import json

import pytest

from tests.support.lessons import BOOK, MENU, SITE, book

NAMES = ("title", "author", "price")
LAYOUTS = {
    "table": (
        "<table><tr><th>Book<th>Writer<th>Price</tr>{}<tr><td colspan=3>Prices include tax</table>",
        "<tr><td>{title}<td>{author}<td>£{price}</tr>",
    ),
    "cards": (
        "<main>{}</main>",
        '<div class="card"><h3>{title}</h3><i>{author}</i><p class="p">£{price}</p></div>',
    ),
    "no wrapper": ("<div><h1>Stock</h1>{}</div>", "<h3>{title}</h3><p>By {author}</p><p>Price: £{price}</p>"),
    "two rows": (
        "<table class=stock><tr><th colspan=2>Stock</tr>{}</table>",
        "<tr><th>By: {author}<th>£{price}</tr><tr><td colspan=2><pre>{title}</pre></tr>",
    ),
    "terms": ("<dl>{}</dl>", "<dt>{title}</dt><dd>{author}</dd><dd>£{price}</dd>"),
    "one cell": ("<main><ul>{}</ul></main>", "<li>{title} ({author}), £{price}</li>"),
    "breaks": ("<div>All our stock<br><br>{}</div>", "{title}<br>{author}<br>£{price}<br><br>"),
    "lines": ("<p>All our stock<br>{}</p>", "{title} / {author} / £{price}<br>"),
}


def some(number, names=NAMES):
    return {name: book(number)[name] for name in names}


def hold(school, bodies, names=NAMES):
    pages = {
        f"/{n}": f"<html lang=en><body>{MENU}{body}<footer>Open daily</footer>"
        for n, body in enumerate(bodies)
    }
    school.hold(pages, {name: BOOK.get(name, BOOK["title"]) for name in names}, **{"x-records": "many"})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_three_records_give_the_rest_on_every_page(school, layout):
    around, row = LAYOUTS[layout]
    hold(school, [around.format("".join(row.format(**book(n)) for n in range(at, at + 8))) for at in (0, 8)])
    school.teach(*(("/0", some(n)) for n in (0, 2, 5)))
    assert [record.data for record in school.extract()] == [some(n) for n in range(16)]


def test_a_record_keeps_its_own_link_and_takes_nothing_from_its_neighbour(school):
    def card(n):
        price = "" if n in (0, 4) else f"<b>£{book(n)['price']}</b>"
        return f'<li><a href="{book(n)["sample"].removeprefix(SITE)}">{book(n)["title"]}</a> {price}</li>'

    names = ("title", "sample", "price")
    hold(school, [f"<main><h1>Stock</h1><ul>{''.join(map(card, range(7)))}</ul></main>"], names)
    school.teach(*(("/0", some(n, names)) for n in (1, 2, 3)))
    wanted = [some(n, names[:2] if n in (0, 4) else names) for n in range(7)]
    assert [record.data for record in school.extract()] == wanted


def test_a_heading_gives_its_value_to_the_records_under_it(school):
    shelves = ("Poetry", "Travel", "Cookery")
    row = "<tr><td>{title}<td>{author}</tr>"
    groups = (
        f"<h2>{shelf}</h2><table>{''.join(row.format(**book(n)) for n in range(4 * at, 4 * at + 4))}</table>"
        for at, shelf in enumerate(shelves)
    )
    hold(school, ["".join(groups)], ("title", "author", "shelf"))
    wanted = [some(n, NAMES[:2]) | {"shelf": shelves[n // 4]} for n in range(12)]
    school.teach(*(("/0", wanted[n]) for n in (0, 1, 6)))
    assert [record.data for record in school.extract()] == wanted


def test_a_records_own_title_is_no_heading_over_its_badges(school):
    row = "<article><h3>{title}</h3><p><b class=badge>£{price}</b> <b class=badge>New</b></p></article>"
    names = ("title", "price")
    hold(school, [f"<main>{''.join(row.format(**book(n)) for n in range(8))}</main>"], names)
    school.teach(*(("/0", some(n, names)) for n in (0, 2, 5)))
    assert [record.data for record in school.extract()] == [some(n, names) for n in range(8)]
    assert "above" not in school.out.read_text()


def test_columns_are_known_by_their_headings(school):
    def table(names, numbers):
        rows = ["".join(f"<td>{book(n)[name]}" for name in names) for n in numbers]
        return f"<table><tr>{''.join(f'<th>{name}' for name in names)}<tr>{'<tr>'.join(rows)}</table>"

    hold(school, [table(NAMES, range(6)), table(("author", "title", "price"), range(6, 12))])
    school.teach(*(("/0", some(n)) for n in range(3)))
    assert [record.data for record in school.extract()] == [some(n) for n in range(12)]


def thread(numbers, kind="comment"):
    rows = "".join(
        f'<div class="{kind}"><b class="{kind}-by">{book(n)["author"]}</b><p class="{kind}-text">'
        f'{book(n)["title"]}</p><i class="{kind}-cost">£{book(n)["price"] if n > 3 else 555.25}</i></div>'
        for n in numbers
    )
    return f'<div class="post"><h1>Post</h1></div><div class="talk">{rows or "<p class=none>None</p>"}</div>'


def test_a_page_with_no_rows_is_empty_and_one_in_a_new_design_is_not(school):
    hold(school, [thread(range(4, 9)), thread(range(9, 12)), thread([]), thread([12], "reply")])
    report = school.teach(*(("/0", some(n)) for n in (4, 5, 6)))
    assert [record.status for record in school.extract()] == ["complete"] * 8 + ["empty", "failed"]
    assert report.templates[0].records == 8


def test_a_record_never_takes_its_neighbours_value_for_a_heading(school):
    hold(school, [thread(range(8)), thread(range(8, 12))])
    school.teach(*(("/0", some(n) | {"price": 555.25}) for n in range(1, 5)))  # the last is mistaken
    prices = [record.data.get("price") for record in school.extract()]
    assert prices == [555.25] * 4 + [book(n)["price"] for n in range(4, 12)]


def test_a_listing_s_records_pair_with_their_former_selves_when_a_field_is_added(school):
    rows = "".join("<tr><td>{title}<td>{author}<td>£{price}".format(**book(n)) for n in range(6))
    hold(school, [f"<table>{rows}</table>"], NAMES[:2])
    school.teach(*(("/0", some(n, NAMES[:2])) for n in range(3)))
    school.extract()
    fields = {name: BOOK[name] for name in NAMES}
    school.schema.write_text(json.dumps({"type": "object", "x-records": "many", "properties": fields}))
    foreseen = school.teach(*(("/0", some(n)) for n in range(3))).preview.changes
    school.extract()
    for changes in (foreseen, school.collection.changes()):
        assert [(each.kind, each.fields) for each in changes] == [
            ("changed", {"price": (None, book(n)["price"])}) for n in range(6)
        ]
