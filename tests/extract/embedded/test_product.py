import json
from dataclasses import replace

import pytest

from collector.extract.embedded.price import find_price
from collector.extract.embedded.product import find_availability
from collector.extract.embedded.sku import find_sku
from collector.extract.embedded.source import Source
from collector.page.parse import Parsed
from collector.page.read import read_document
from tests.page.written_pages import document, paragraphs, values

PRODUCT = {name: {"type": "string"} for name in ("name", "currency", "sku", "brand", "availability")}
PRODUCT["price"] = {"type": "number"}


def product(markup):
    return values(f"<title>Brass lamp | Chandlery</title><h1>Brass lamp</h1>{markup}", PRODUCT)[0]


def linked(**facts):
    return f'<script type="application/ld+json">{json.dumps({"@type": "Product", **facts})}</script>'


LAMP = {
    "name": "Brass lamp",
    "price": 1249.5,
    "currency": "EUR",
    "sku": "BL-204",
    "brand": "Lumen",
    "availability": "InStock",
}


def test_a_product_from_its_markup():
    offer = {"price": "1249.50", "priceCurrency": "EUR", "availability": "https://schema.org/InStock"}
    assert product(linked(name="Brass lamp", sku="BL-204", brand={"name": "Lumen"}, offers=offer)) == LAMP


def test_a_product_from_its_text():
    table = "<table><tr><th>Marke<td>Lumen<tr><th>Art.-Nr.<td>BL-204</table>"
    assert product(f"<p class='price'>1.249,50 €</p><p>Auf Lager</p>{table}") == LAMP


def test_a_page_that_offers_nothing_gives_no_product():
    assert (
        product(
            paragraphs()
            + "<p>The board spent £400 on lamps last year, which the auditor thought too much.</p>"
        )
        == {}
    )


@pytest.mark.parametrize(
    ("markup", "price"),
    [
        ("<p class='price'><del>£60.00</del> <ins>£45.00</ins></p>", 45),
        ("<p class='price-old'>£60</p><p class='price'>£45</p>", 45),
        ("<p>Free delivery over £50</p><p>Was £60, now £45</p>", 45),
        ("<p>Save £15</p><p>£45</p>", 45),
        ("<div class='related'><p class='price'>£5</p></div><p>£45</p>", 45),
        ("<p class='price' hidden>£1</p><p>£45</p>", 45),
        ("<div class='sponsored' itemscope><b itemprop='price'>£1</b></div><p>£45</p>", 45),
        (linked(offers=[{"price": 60}, {"price": 45}]) + "<p>£45</p>", 45),
        ("<p>1 299 zł</p>", 1299),
        ("<p>₹1,29,999</p>", 129999),
        ("<p>CHF 1'299.50</p>", 1299.5),
        (linked(offers={"price": "12.500"}), 12.5),
    ],
)
def test_the_price_is_what_a_buyer_pays_now(markup, price):
    assert product(markup)["price"] == price


def test_a_dollar_sign_names_no_currency():
    assert product("<p>$45</p>") == {"name": "Brass lamp", "price": 45}


def test_the_number_printed_for_buyers_beats_an_internal_one():
    assert product(linked(sku="99817263") + "<p>Product code: BL-204</p>")["sku"] == "BL-204"


@pytest.mark.parametrize(
    ("markup", "availability"),
    [
        ("<p>£45</p><button>Add to basket</button>", None),
        ("<p>Sold out</p>", "OutOfStock"),
        ("<p>Not in stock</p>", "OutOfStock"),
        ("<p>Only 3 left in stock</p>", "InStock"),
        ("<p>Tell me when it is back in stock</p>", None),
        ("<p hidden>Sold out</p>", None),
        ("<div class='related'><p>Sold out</p></div>", None),
        (linked(offers={"availability": "InStock"}) + "<p>Sold out</p>", "OutOfStock"),
        (linked(offers={"availability": "OutOfStock"}) + "<button>Add to basket</button>", None),
    ],
)
def test_availability_is_given_only_where_the_page_states_it(markup, availability):
    assert product(markup).get("availability") == availability


def found_on(markup, query="", language="en-US"):
    """Each field's value, followed by its rivals."""
    page = replace(
        document(f"<html lang='{language}'><h1>Brass lamp</h1>{markup}"),
        url=f"https://shop.example/lamp{query}",
    )
    source = Source(read_document(Parsed(page)), with_sponsored=False)
    found = (find(source) for find in (find_price, find_sku, find_availability))
    return [one and (one.value, *(rival.value for rival in one.rivals)) for one in found]


def tile(name, link):
    return f"<li>{link.format(name)}<p class=price>£4</p><p>In stock</p><p>SKU: {name}-77</p></li>"


@pytest.mark.parametrize(
    "neighbours",
    [
        tile("wick", "<h3><a href=/{0}>{0}</a></h3>"),
        "".join(tile(name, "<a href=/{0}><img src=/{0}.png></a>") for name in ("wick", "oil")),
        "".join(tile(name, "<a href=/{0}>{0}</a>") for name in ("wick", "oil")),
        "<ul><li><a href=/wick>Wick</a> <span>£4.50</span><li><a href=/oil>Oil</a> <span>£6.50</span></ul>",
        "<div itemscope itemtype=//schema.org/Product><a href=/wick><b itemprop=name>Wick</b></a>"
        "<b itemprop=price content=4>£4</b><meta itemprop=sku content=W-77></div>",
        linked(name="Wick", url="/wick", sku="W-77", offers={"price": 4, "availability": "InStock"}),
        linked(name="Brass wick", sku="W-77", offers={"price": 4}) + linked(name="Brass lamp"),
    ],
)
def test_no_value_comes_from_a_neighbour(neighbours):
    assert found_on(neighbours) == [None, None, None]


def test_a_picture_that_leads_elsewhere_does_not_make_a_tile_of_the_products_own_box():
    box = "<div><a href=/credit><img src=/bank.png></a><p class=price>£45<p class=stock>Unavailable</div>"
    assert found_on(f"{box}<p>UPC: 003882961125") == [(45,), ("003882961125",), ("OutOfStock",)]


def test_links_after_the_price_do_not_make_a_tile():
    lines = "<p>£45.00 with <a href=/tax>VAT</a></p><p>Delivery £3.95, see <a href=/terms>terms</a></p>"
    assert found_on(lines)[0] == (45,)


@pytest.mark.parametrize(
    ("query", "shown", "size"),
    [
        ("?size=39", "", 39),
        ("?v=BL-39", "", 39),
        ("", "<p class=price>£39</p>", 39),
        ("", "<p>SKU: BL-39</p>", 39),
        ("", "", 2),
    ],
)
def test_price_code_and_stock_are_those_of_one_variant(query, shown, size):
    stock = {n: "OutOfStock" if n % 2 else "InStock" for n in range(1, 41)}
    offers = [
        {"url": f"/lamp?size={n}", "sku": f"BL-{n}", "price": n, "availability": stock[n]} for n in stock
    ]
    markup = linked(name="Brass lamp", sku="BL-1", offers=offers)
    assert found_on(markup + shown, query) == [(size,), (f"BL-{size}",), (stock[size],)]


@pytest.mark.parametrize(
    ("markup", "found"),
    [
        (linked(offers={"price": 4550}) + "<p>A lamp<p>$45.50", [(45.5, 4550), None, None]),
        ("<meta property=og:price:amount content=20><p>A lamp<p class=price>£45", [(45, 20), None, None]),
        (linked(offers={"price": 60}) + "<p>A lamp<p>£45", [(60, 45), None, None]),
        (linked(offers={"availability": "InStock"}) + "<p>Sold out", [None, None, ("OutOfStock", "InStock")]),
    ],
)
def test_where_the_markup_and_the_page_disagree_the_other_value_is_a_rival(markup, found):
    assert found_on(markup) == found


@pytest.mark.parametrize(("written", "price"), [("$2.899", 2.899), ("$12.990", 12990), ("$2,899", 2899)])
def test_a_price_in_dollars_may_have_three_decimals(written, price):
    assert found_on(f"<p class=price>{written}")[0] == (price,)


@pytest.mark.parametrize(
    ("language", "written", "price"),
    [
        ("", "$2.500", (2500, 2.5)),
        ("", "1,859 €/l", (1859, 1.859)),
        ("en", "$2.500 a gallon", (2500, 2.5)),
        ("", "$2,500 a gallon", (2500,)),
        ("", "JPY 2.500", (2500,)),
        ("es-CL", "$2.500 el litro", (2500,)),
    ],
)
def test_a_sum_that_may_be_thousands_or_a_fraction_has_the_other_as_its_rival(language, written, price):
    assert found_on(f"<p class=price>{written}", language=language)[0] == price
