"""Small pages for the tests of reading and of the embedded extractor."""

from collector.extract.embedded import extract_embedded
from collector.page.parse import Parsed
from collector.page.read import read_page
from collector.privacy.values import Masker
from collector.values import Document, Schema

STORY = [
    "The harbour board met on Tuesday and agreed to dredge the outer channel before the herring season.",
    "Skippers have complained for three winters that loaded boats touch the bottom at low water.",
    "The work will take six weeks, and the ferry will use the north quay until it is finished.",
    "A second vote, on the price of moorings, was put off until the accounts have been audited.",
]


def paragraphs(texts=STORY):
    return "".join(f"<p>{text}</p>" for text in texts)


def document(source, content_type="text/html; charset=utf-8"):
    data = source if isinstance(source, bytes) else source.encode()
    return Document("https://gazette.example/news/channel", content_type, data)


def read(source, content_type="text/html; charset=utf-8"):
    return read_page(document(source, content_type))


def texts(page):
    return [block.text for block in page.blocks]


def main_texts(page):
    return [block.text for block in page.blocks if block.main and block.level != 1]


def findings(source, properties, *, top=None, content_type="text/html; charset=utf-8", selectors_only=False):
    """The rows found, each finding having been checked against the page that it cites."""
    schema = Schema("test", {"type": "object", "properties": properties, **(top or {})}, "")
    parsed, masker = Parsed(document(source, content_type)), Masker(personal=False)
    page, rows = extract_embedded(parsed, schema, selectors_only=selectors_only, masker=masker)
    for found in (one for row in rows for value in row.values() for one in _listed(value)):
        cited = [page.blocks[number] for number in found.blocks]
        assert not any(block.addresses_agents for block in cited)
        if found.metadata_key:
            assert any(fact.key == found.metadata_key and found.quote in fact.text for fact in page.metadata)
        elif found.method == "copied":
            assert found.value == "\n\n".join(block.text for block in cited)
        else:
            assert found.quote and found.quote in cited[0].text
    return rows


def values(source, properties, **options):
    return [
        {
            name: [one.value for one in found] if isinstance(found, list) else found.value
            for name, found in row.items()
        }
        for row in findings(source, properties, **options)
    ]


def _listed(value):
    return value if isinstance(value, list) else [value]
