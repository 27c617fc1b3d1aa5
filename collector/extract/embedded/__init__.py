"""The extractor that needs no model: it reads markup, the page's structure, and the schema's selectors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from collector.config.table_file import plain_name
from collector.errors import UnreadablePage
from collector.extract.claims import Finding, Found, Row
from collector.extract.embedded.author import as_byline, find_authors, find_byline
from collector.extract.embedded.json_values import JsonReader, find_by_key
from collector.extract.embedded.posts import POST_FIELDS, message_row, post_rows
from collector.extract.embedded.price import find_currency, find_price
from collector.extract.embedded.product import find_availability, find_brand, find_name
from collector.extract.embedded.published import find_date
from collector.extract.embedded.selectors import Selection, copy_blocks
from collector.extract.embedded.sku import find_sku
from collector.extract.embedded.source import Source
from collector.extract.embedded.text import find_document, find_text
from collector.extract.embedded.title import find_title
from collector.extract.embedded.values import as_field_type
from collector.extract.fields import Field, Rule
from collector.page.blocks import Page
from collector.page.layout import Layout
from collector.page.locales.dates import first_date
from collector.page.parse import Parsed
from collector.page.read import Marks, Reading, read_document
from collector.privacy.values import Masker
from collector.values import Schema

_Finder = Callable[[Source], Found | None]


_NAMES: dict[_Finder, str] = {
    find_title: "title headline heading pagetitle articletitle",
    find_byline: "author authors byline authorname writer creator",
    find_date: "date published datepublished publisheddate publishdate publicationdate publishedat"
    " publishedon pubdate",
    find_text: "text body content articlebody articletext bodytext maintext fulltext",
    find_document: "markdown document",
    find_name: "name productname producttitle",
    find_price: "price currentprice productprice",
    find_currency: "currency pricecurrency currencycode",
    find_sku: "sku articlenumber itemnumber productcode",
    find_brand: "brand brandname manufacturer",
    find_availability: "availability stockstatus",
}
_NAMES_IN_MAIL: dict[_Finder | None, str] = {find_byline: "author", find_date: "date", find_text: "text"}
_FINDERS = {name: finder for finder, names in _NAMES.items() for name in names.split()}


def fillable(schema: Schema, *, selectors_only: bool = False) -> frozenset[str]:
    """Return the top-level fields that the embedded extractor can attempt."""
    # The built-in rules describe a whole page, so they have nothing to say of one item among many.
    fields = Field.root(schema).children
    return frozenset(
        name
        for name, field in fields.items()
        if field.has_selector
        or (not selectors_only and schema.of_pictures)
        or (not selectors_only and schema.of_posts and name in POST_FIELDS)
        or (not selectors_only and (field.from_page or not schema.many_a_page) and _finder(field))
    )


def extract_embedded(
    parsed: Parsed, schema: Schema, *, selectors_only: bool, masker: Masker
) -> tuple[Page, list[Row]]:
    """Return the page, and one row of findings for it or for each item that `x-each` selects."""
    record, rule = Field.root(schema), Rule.of(schema)
    reading = _read(parsed, rule, "all" if selectors_only else _marks_for(record, schema))
    source = Source(reading, with_sponsored=rule.sponsored == "include")
    json = JsonReader(source, parsed, masker)
    selection = Selection(source, json)
    names = fillable(schema, selectors_only=selectors_only)
    fields = [field for name, field in record.children.items() if name in names]
    by_name = {
        field.name: found
        for field in fields
        if not field.has_selector and (found := _by_name(source, json, field))
    }
    if not (selectors_only or schema.many_a_page):
        by_name |= _from_message(source, parsed, fields)
    each = schema.definition.get("x-each")
    scopes = selection.items(selection.page, each) if each else [selection.page]
    selected = [field for field in fields if field.has_selector]
    rows = [selection.row(scope, selected, by_name) for scope in scopes]
    if schema.of_posts and not selectors_only:
        unselected = {field.name for field in fields if not field.has_selector}
        posts = (
            {name: post[name] for name in unselected & post.keys()} for post in post_rows(source, parsed)
        )
        rows = [rows[0] | post for post in posts]
    page = source.page
    metadata = tuple(dict.fromkeys([*page.metadata, *source.cited]))
    return replace(page, metadata=metadata, flags=(*page.flags, *sorted(json.flags))), rows


def _from_message(source: Source, parsed: Parsed, fields: list[Field]) -> Row:
    """Return an archived mail's sender, date and body, for the fields that ask for an article's."""
    message = message_row(source, parsed)
    wanted = {_NAMES_IN_MAIL.get(_finder(field), ""): field for field in fields if field.kind == "string"}
    return {
        field.name: as_field_type(message[name], field, source)
        for name, field in wanted.items()
        if name in message and not field.has_selector
    }


def _marks_for(record: Field, schema: Schema) -> Marks:
    """Return which blocks may be written as Markdown, and so need their links and emphasis."""
    fields = [field for field in record.children.values() if field.has_markdown]
    is_content = all(not each.has_selector and _finder(each) in (find_document, find_text) for each in fields)
    return "none" if not fields else "content" if is_content and not schema.of_posts else "all"


def _read(parsed: Parsed, rule: Rule, marks: Marks) -> Reading:
    try:
        return read_document(parsed, marks=marks)
    except UnreadablePage as problem:
        if not (problem.reason == "no-text" and rule.reads_json and parsed.format == "html"):
            raise
    blank = Page(parsed.document.url, (), flags=("no-visible-text",))  # it may still hold JSON
    return Reading(blank, Layout(parsed.root), "html")


def _finder(field: Field) -> _Finder | None:
    finder = _FINDERS.get(plain_name(field.name))
    kind = field.single.kind
    fits = kind == "string" or (kind in ("number", "integer") and finder is find_price)
    if finder is find_document and not field.is_markdown:
        return None
    return finder if fits and not field.derived else None


def _by_name(source: Source, json: JsonReader, field: Field) -> Finding | None:
    many = field.kind == "array"
    findings = islice(_findings(source, json, field), None if many else 1)
    values: list[Finding] = [as_field_type(found, field.single, source) for found in findings]
    return values if many else next(iter(values), None)


def _findings(source: Source, json: JsonReader, field: Field) -> Iterable[Found]:
    finder = None if "not-found" in source.page.flags else _finder(field)
    if finder and finder is not find_document and source.format == "json":
        return _by_key(source, json, field, finder)
    if field.kind == "array" and finder is find_byline:
        return find_authors(source)
    one = finder(source) if finder else None
    if one and field.kind == "array" and finder is find_text:
        return [replace(copy_blocks(source, [number]), confidence=one.confidence) for number in one.blocks]
    return [one] if one else []


def _by_key(source: Source, json: JsonReader, field: Field, finder: _Finder) -> Iterable[Found]:
    values = find_by_key(source, [plain_name(field.name), *_NAMES[finder].split()])
    if finder is find_date:
        days = ((one, first_date(one.value, source.conventions)) for one in values)
        return [replace(one, value=str(day.day), conversion=day.conversion) for one, day in days if day]
    texts = (replace(text, blocks=one.blocks) for one in values if (text := json.text(one.value, field)))
    if finder is not find_byline:
        return texts
    authors = [one for one in texts if not one.value.isdecimal()]  # a number is an account's id
    return authors if field.kind == "array" else filter(None, [as_byline(source, authors)])
