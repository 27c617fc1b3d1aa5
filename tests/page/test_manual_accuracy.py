"""A floor for accuracy: PostgreSQL's manual, from Debian's `postgresql-doc`, against its own HTML."""

import os
import re
import unicodedata
from pathlib import Path

import lxml.html
import pytest
from markdown_it import MarkdownIt

from collector.config.schema_file import load_schema
from collector.extract.page_work import extract_without_model
from collector.page.parse import Parsed
from collector.values import Document

FILES = sorted(Path("/usr/share/doc").glob("postgresql-doc-*/html/*.html"))
PAGES = 40
LARGEST = 60_000  # bytes, to keep the test quick

pytestmark = pytest.mark.skipif(
    not FILES and os.environ.get("CI") != "true", reason="Debian's postgresql-doc is not installed"
)


def letters(element):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", element.text_content())))


def lines(element):
    return re.sub(r" +$|\u200b", "", element.text_content().replace("\xa0", " "), flags=re.M).strip("\n")


@pytest.fixture(scope="module")
def pairs():
    """Each page's own content element, and what a Markdown parser makes of its record."""
    schema, parser = load_schema("document"), MarkdownIt("commonmark").enable("table")
    small = [path for path in FILES if path.stat().st_size < LARGEST]
    assert len(small) > PAGES, "install postgresql-doc"
    found = []
    for path in small[:: len(small) // PAGES]:
        document = Document(f"https://manual.example/{path.name}", "text/html", path.read_bytes())
        [record] = extract_without_model(schema, False, Parsed(document)).contents
        [own] = lxml.html.parse(path).xpath("//body/div[not(starts-with(@class, 'nav'))]")
        if "listing" in record.flags:
            continue
        made = lxml.html.fragment_fromstring(parser.render(record.data["markdown"]), create_parent="div")
        for contents in own.find_class("toc"):  # a table of contents may be kept or dropped, but only whole
            if letters(contents) not in letters(made):
                contents.drop_tree()
        found.append((own, made))
    assert len(found) >= 0.85 * PAGES
    return found


def test_nearly_every_page_is_its_content_letter_for_letter(pairs):
    exact = [letters(own) == letters(made) for own, made in pairs]
    assert sum(exact) >= 0.9 * len(exact)


def test_no_page_has_the_menus_or_loses_a_paragraph(pairs):
    for own, made in pairs:
        said = letters(made)
        assert [each.text_content() for each in own.iter("p", "dt") if letters(each) not in said] == []
        assert not {"Prev", "Up", "Home", "Next"} & {link.text for link in made.iter("a")}


@pytest.mark.parametrize(
    ("path", "key"),
    [
        (".//*[self::h1 or self::h2 or self::h3 or self::h4][not(ancestor::table)]", letters),
        (".//pre[not(ancestor::table)]", lines),
        (".//table[thead]//td", letters),
    ],
    ids=["headings", "code", "cells"],
)
def test_structure_survives(pairs, path, key):
    kept = [key(each) in set(map(key, made.xpath(path))) for own, made in pairs for each in own.xpath(path)]
    assert len(kept) > 20 and sum(kept) >= 0.99 * len(kept)
