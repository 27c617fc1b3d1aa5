"""Evidence says which of a quote's occurrences in its block is meant."""

import json

import pytest

from collector.extract.citations import Citations
from collector.extract.claims import Found
from collector.extract.fields import Field
from collector.page.blocks import Block, Page
from collector.queries import Queries
from collector.values import Schema
from tests.support.policies import policy
from tests.support.web import page


def marked(text, evidence):
    return f"{text[: evidence.start]}[{evidence.quote}]{text[evidence.start + len(evidence.quote) :]}"


def test_a_selector_or_pattern_gives_the_place_that_it_took(collection, web, tmp_path):
    body = (
        "<table><tr><td>Rovers<td>12<td>2<td class=lost>2</table>"
        "<p class=offer>In our 2024 range of 24 colours, now only £<b>24</b></p>"
        "<p class=sizes>8 or 8 wide</p>"
    )
    fields = {
        "lost": {"type": "integer", "x-css": "td.lost"},
        "price": {"type": "number", "x-css": ".offer b"},
        "wide": {"type": "integer", "x-css": ".sizes", "x-pattern": r"\d(?= wide)"},
    }
    (schema := tmp_path / "s.json").write_text(json.dumps({"type": "object", "properties": fields}))
    collection.run(web.site({"/": page(body=body)}).url(), policy=policy(), schema=schema)
    [record] = collection.records()
    blocks = Queries(collection).page(record.id).blocks
    assert [marked(blocks[each.blocks[0]].text, each) for each in record.evidence.values()] == [
        "Rovers | 12 | 2 | [2]",
        "In our 2024 range of 24 colours, now only £[24]",
        "8 or [8] wide",
    ]


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("Rovers | 12 | 10 | 2", 2, "Rovers | 12 | 10 | [2]"),
        ("In our 2024 range, now only £24", 24, "In our 2024 range, now only £[24]"),
        ("Was 24.99, now 24", 24, "Was 24.99, now [24]"),
    ],
)
def test_a_bare_quote_is_placed_where_it_states_the_value(text, value, expected):
    cells = tuple(text.split(" | ")) if "|" in text else ()
    field = Field.root(Schema("s", {"type": "object", "properties": {"n": {"type": "number"}}}, "")).children[
        "n"
    ]
    cited = Citations(Page("", (Block(0, text, cells=cells),)))
    assert marked(text, cited.evidence(field, Found(value, str(value), "quoted", (0,)))) == expected
