"""`--schema document` and `x-format: markdown`, from a page's bytes to its record."""

import pytest

from collector.config.schema_file import load_schema
from collector.errors import ConfigError
from collector.extract.page_work import extract_without_model
from collector.page.parse import Parsed
from collector.values import Schema
from tests.page.written_pages import STORY, document, paragraphs

DOCUMENT, ARTICLE = load_schema("document"), load_schema("article")
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def record(source, schema=DOCUMENT, *, personal=False):
    [content] = extract_without_model(schema, personal, Parsed(document(source))).contents
    return content


def test_a_document_begins_with_its_headline_and_cites_its_blocks():
    made = record(f"<title>Tides | Gazette</title><nav><a href=/>Home</a></nav><h1>Tides</h1>{paragraphs()}")
    assert made.data == {"title": "Tides", "markdown": "\n\n".join(["# Tides", *STORY])}
    assert (made.status, made.evidence["markdown"].blocks) == ("complete", (1, 2, 3, 4, 5))


def test_a_selected_field_can_be_markdown():
    fields = {
        name: {"type": "string", "x-format": "markdown", "x-css": f".{name}"} for name in ("all", "bit")
    }
    source = "<div class=all><p>See <a href=/a>the chart</a>.</p></div><p>Rated <i class=bit>*****</i> by us"
    made = record(source, Schema("test", {"type": "object", "properties": fields}, ""))
    assert made.data == {"all": "See [the chart](https://gazette.example/a).", "bit": r"\*" * 5}


def test_only_free_text_can_be_markdown(tmp_path):
    path = tmp_path / "schema.yaml"
    path.write_text("type: object\nproperties:\n  price: {type: number, x-format: markdown}")
    with pytest.raises(ConfigError, match="free text"):
        load_schema(path)


def test_masking_reaches_addresses_and_descriptions_and_leaves_the_marks_in_place():
    made = record(
        f"""<h1>Tides</h1><p>Use {KEY} or ask ada@example.org for <a href="/a?token={KEY}">the chart</a>,
        <a href="/b;jsessionid=0A1B2C3D4E5F?to=bo%40example.org">the <b>tables</b></a> or
        <img src=/c.png alt="cy@example.org"></p>""",
        personal=True,
    )
    assert made.data["markdown"] == (
        "# Tides\n\nUse [API_KEY] or ask [EMAIL] for [the chart](https://gazette.example/a?token=[API_KEY]), "
        r"[the **tables**](https://gazette.example/b?to=[EMAIL]) or![\[EMAIL\]](https://gazette.example/c.png)"
    )


@pytest.mark.parametrize("schema", [DOCUMENT, ARTICLE], ids=["document", "article"])
@pytest.mark.parametrize(
    ("source", "status", "flag"),
    [
        ("<h1>Page not found</h1><p>Sorry, it has moved.</p>", "empty", "not-found"),
        ("<title>Tides</title><p>Loading…</p><script src=a.js></script>", "partial", "needs-scripts"),
        (
            f"<h1>Tides</h1><p>{STORY[0] * 3}</p><div hidden>{paragraphs(STORY[1:] * 3)}</div>",
            "partial",
            "main-text-hidden",
        ),
    ],
    ids=["not-found", "shell", "hidden"],
)
def test_a_page_that_is_not_all_there_is_never_complete(schema, source, status, flag):
    made = record(source, schema)
    assert made.status == status and flag in made.flags
