"""A quantity is read whole and in its context, for a model's answer and for a selector alike."""

import pytest

from collector.extract.citations import Citations
from collector.extract.fields import Field
from collector.extract.grounding.answers import Grounder
from collector.extract.grounding.quotes import QuotableText
from collector.extract.parts import PromptPart
from collector.values import Schema
from tests.page.written_pages import findings, read

DATED = "<meta property='article:published_time' content='2026-03-04'>"
ROW = "<table><tr><th>Boat<th>{}<tr><td>Tern<td id=v>{}</table>"


def claim(markup, name, definition, value, quote):
    page = read(markup)
    field = Field.root(Schema("test", {"type": "object", "properties": {name: definition}}, "")).children[
        name
    ]
    grounder = Grounder(QuotableText(page, sponsored=True), PromptPart((), ()), 0, late=False)
    (one,) = grounder.ground(field, [{"value": value, "quote": quote}]).claims
    return one.rejection or Citations(page).evidence(field, one.found)


def line(text):
    return f"<p id=v>{text}</p>", text


def cell(heading, text):
    return ROW.format(heading, text), f"Tern | {text}"


@pytest.mark.parametrize(
    ("passage", "name", "right", "wrong", "conversion"),
    [
        (line("1/2 cup"), "cups", 0.5, [1, 2], "from a fraction"),
        (line("1 1/2"), "cups", 1.5, [1, 2, 0.5], "from a fraction"),
        (line("2⅛ cups"), "cups", 2.125, [2], "from a fraction"),
        (line("Rated 4/5"), "rating", 4, [45], None),
        (line("1 hr 15 min"), "minutes", 75, [1, 15], "converted to minutes"),
        (line("1h30"), "cookTimeMinutes", 90, [1, 30], "converted to minutes"),
        (line("1h30m"), "minutes", 90, [1, 30], "converted to minutes"),
        (line("2 hours"), "minutes", 120, [2], "converted to minutes"),
        (line("45 mins"), "minutes", 45, [], None),
        (line("PT8H20M"), "minutes", 500, [8, 20], "converted to minutes"),
        (line("2:10:05"), "time_seconds", 7805, [2, 10], "converted to seconds"),
        (
            ("<html lang=de><p id=v>1 Std. 15 Min.", "1 Std. 15 Min."),
            "hours",
            1.25,
            [1],
            "converted to hours",
        ),
        (line("5 ft 10 in"), "height_cm", 177.8, [5, 10], "converted to centimeters"),
        (line("£2.5 million"), "pounds", 2_500_000, [2.5], "multiplied by 1,000,000"),
        (line("£2.5 million"), "revenue_m", 2.5, [25], "in units of 1,000,000"),
        (
            cell("Value (£000)", "1,250"),
            "pounds",
            1_250_000,
            [1250],
            "multiplied by 1,000, as its heading says",
        ),
        (cell("Sales, $m", "12"), "sales", 12_000_000, [12], "multiplied by 1,000,000, as its heading says"),
        (cell("Value (£000)", "1,250"), "value_in_thousands", 1250, [125], None),
        (cell("Cases per million", "1,250"), "rate", 1250, [1_250_000_000], None),
        (cell("Price per 1,000", "12.5"), "price", 12.5, [12_500], None),
        (cell("Change", "(2.0%)"), "change", -2, [2], "negative, as it is in brackets"),
        (line("Reviews (1,200)"), "reviews", 1200, [], None),
        (line("Free"), "price", 0, [1], "a word for none"),
        (line("No reviews yet"), "review_count", 0, [1], "a word for none"),
    ],
)
def test_a_quantity(passage, name, right, wrong, conversion):
    (markup, quote), number = passage, {"type": "number"}
    assert claim(markup, name, number, right, quote).conversion == conversion
    assert [claim(markup, name, number, value, quote) for value in wrong] == ["value-not-in-quote"] * len(
        wrong
    )
    (row,) = findings(markup, {name: {**number, "x-css": "#v"}})
    assert (row[name].value, row[name].conversion) == (right, conversion)


@pytest.mark.parametrize(
    ("text", "name", "value", "quote"),
    [
        ("1 hr 15 min", "minutes", 15, "15 min"),
        ("1 hr 15 min", "duration", 15, "1 hr 15 min"),
        ("Add 1 1/2 cups", "cups", 0.5, "1/2 cups"),
        ("Free delivery", "price", 0, "Free delivery"),
        ("It is gluten-free", "price", 0, "gluten-free"),
        ("No reviews yet", "rating", 0, "No reviews yet"),
        ("Add 1/3 cup", "cups", 0.3, "1/3 cup"),
    ],
)
def test_a_fragment_or_another_things_number_supports_nothing(text, name, value, quote):
    assert claim(f"<p>{text}", name, {"type": "number"}, value, quote) == "value-not-in-quote"


def test_a_rounded_value_says_so():
    evidence = claim("<p>Add 1/3 cup", "cups", {"type": "number"}, 0.33, "1/3 cup")
    assert evidence.conversion == "from a fraction, and rounded"


def test_a_scale_holds_only_in_its_own_column():
    table = "<table><tr><th>Crew<th>Value (£000)<tr><td>120<td>1,250</table>"
    assert claim(table, "crew", {"type": "integer"}, 120, "120 | 1,250").column == 1
    assert claim(table, "value", {"type": "integer"}, 1_250_000, "120 | 1,250").column == 2
    assert claim(table, "crew", {"type": "integer"}, 120_000, "120 | 1,250") == "value-not-in-quote"


@pytest.mark.parametrize(
    ("above", "text", "day", "conversion"),
    [
        ("<h2>Races in 2026</h2><h3>Winter</h3>", "3 Feb", "2026-02-03", "the year is stated above: 2026"),
        (DATED, "The board met yesterday.", "2026-03-03", "counted from the page's date, 2026-03-04"),
        (
            f"<html lang=de>{DATED}",
            "Es war vor 3 Tagen.",
            "2026-03-01",
            "counted from the page's date, 2026-03-04",
        ),
        ("<h2>2026</h2><h2>Earlier</h2>", "3 Feb", "2026-02-03", None),
        ("<h2>Season 2026/27</h2>", "3 Feb", "2026-02-03", None),
        ("<h2>2026</h2>", "Not 3 Feb 2025", "2026-02-03", None),
        ("", "The board met yesterday.", "2026-03-03", None),
        (DATED, "2 days ago", "2026-03-02", None),
    ],
)
def test_a_date_that_the_page_completes(above, text, day, conversion):
    markup, definition = f"{above}<p id=v>{text}</p>", {"type": "string", "format": "date"}
    evidence = claim(markup, "day", definition, day, text.removesuffix(" 2025"))
    (row,) = findings(markup, {"day": {**definition, "x-css": "#v"}})
    if conversion:
        assert (evidence.conversion, row["day"].value, row["day"].conversion) == (conversion, day, conversion)
    else:
        assert evidence == "value-not-in-quote"
        assert row["day"].value != day


@pytest.mark.parametrize(
    ("language", "text", "value", "method"),
    [
        ("ru", "встреча с Анваром Ибрагимом", "Анвар Ибрагим", "inflected"),
        ("", "живёт в Москве", "Москва", "inflected"),
        ("de", "Merkels Rede", "Merkel", "inflected"),
        ("en", "both teachers", "teacher", "inflected"),
        ("en", "the London-based yard", "London", "quoted"),
        ("en", "said Jean-Luc Marin", "Jean-Luc Marin", "quoted"),
        ("en", "the London–Paris train", "Paris", "quoted"),
        ("en", "said Jean-Luc Marin", "Jean", None),
        ("en", "said Jean-Luc Marin", "Luc Marin", None),
        ("en", "said Paula", "Paul", None),
        ("en", "an Austrian yard", "Austria", None),
        ("en", "said Robert", "Roberts", None),
        ("en", "said Williams", "William", None),
        ("", "said Ann Peters", "Ann Peter", None),
        ("en", "both teachers", "Teacher", "inflected"),
    ],
)
def test_a_name_or_word(language, text, value, method):
    evidence = claim(f"<html lang='{language}'><p>{text}", "who", {"type": "string"}, value, text)
    assert evidence.method == method if method else evidence == "value-not-in-quote"


@pytest.mark.parametrize(
    ("language", "text", "accepted", "rejected"),
    [
        ("de", "1.234", [1234], [1.234]),
        ("de", "1,234", [1.234], [1234]),
        ("en", "1,234", [1234], [1.234]),
        ("de-CH", "1,234", [1234, 1.234], []),
        ("", "1.234", [1234, 1.234], []),
        ("en-GB", "03/04/2026", ["2026-04-03"], ["2026-03-04"]),
        ("en", "03/04/2026", ["2026-04-03", "2026-03-04"], []),
    ],
)
def test_a_pages_language_settles_what_it_can(language, text, accepted, rejected):
    markup, definition = (
        f"<html lang='{language}'><p>Total {text}",
        {"type": "string" if "/" in text else "number"},
    )
    for value in (*accepted, *rejected):
        evidence = claim(markup, "total", definition, value, f"Total {text}")
        assert (evidence == "value-not-in-quote") == (value in rejected)
