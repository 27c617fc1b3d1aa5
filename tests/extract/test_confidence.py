"""The reader's confidence, from a page's bytes to the summary, a review's sample and an export."""

import pytest

from collector.config.schema_file import load_schema
from collector.extract.page_work import extract_without_model
from collector.page.parse import Parsed
from collector.values import Schema
from tests.page.written_pages import STORY, document, paragraphs

PLAIN = f"<nav><a href=/>Home</a></nav><h1>Dredging</h1>{paragraphs()}<footer>The Gazette</footer>"
# Short offers in boxes of many makes: any of them might be the page's text.
JUMBLE = "<title>Harbour</title>" + "".join(
    f"<div class={name}><div><a href=/{name}>More</a></div><div>{name.title()}: {text[:25]}</div></div>"
    for name, text in zip(
        ("quay", "boats", "fuel", "ice", "nets", "rope", "tea", "maps"), STORY * 2, strict=True
    )
)


def record(source, schema):
    schema = load_schema(schema) if isinstance(schema, str) else schema
    [content] = extract_without_model(schema, False, Parsed(document(source))).contents
    return content


@pytest.mark.parametrize("schema", ["article", "document"])
@pytest.mark.parametrize(
    "source", [PLAIN, "<p>Shut.", "<h1>Tides</h1><ul><li>Noon<li><a href=/a>Midnight</a></ul>"]
)
def test_a_page_with_nothing_to_choose_between_is_sure(source, schema):
    made = record(source, schema)
    assert 0.8 < made.confidence < 1 and (made.status, made.flags) == ("complete", ())


def test_a_doubtful_text_is_kept_but_makes_its_record_partial():
    made = record(JUMBLE, "article")
    assert made.confidence < 0.5 and made.data["text"]
    assert made.status == "partial" and "uncertain-text" in made.flags


def test_a_list_of_paragraphs_is_as_doubtful_as_their_text():
    fields = {"text": {"type": "array", "items": {"type": "string"}}}
    made = record(JUMBLE, Schema("test", {"type": "object", "properties": fields}, ""))
    assert (made.confidence, made.status) == (record(JUMBLE, "article").confidence, "partial")


def test_a_document_is_judged_by_its_own_pick():
    assert record(JUMBLE, "document").confidence != record(JUMBLE, "article").confidence


def test_fields_that_are_not_the_picked_text_have_no_confidence():
    fields = {"title": {"type": "string"}, "fuel": {"type": "string", "x-css": ".fuel", "x-blocks": True}}
    made = record(JUMBLE, Schema("test", {"type": "object", "properties": fields}, ""))
    assert (made.confidence, made.status) == (None, "complete") and "uncertain-text" not in made.flags


def test_the_summary_counts_sure_pages_by_site(job):
    job.add(PLAIN, JUMBLE, PLAIN.replace("Dredging", "Moorings"))
    [site] = job.extract().sure
    assert (site.sure, site.of, site.share) == (2, 3, "66%")
    assert site.site in job.records[0].url
