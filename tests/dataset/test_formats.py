import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from collector.dataset.export import export
from collector.dataset.markdown import front_matter, paragraphs
from collector.errors import UsageError
from collector.options.release import ExportOptions
from tests.support.datasets import entry, prose, read_csv, sites

A = "https://a.example"
TEXT = {"type": "string"}
AWKWARD = st.lists(st.sampled_from("a1 :#-\n\"'\\\x00\x7f\x85\u2028\ufeff\uffff港𠀀"), max_size=6).map(
    "".join
)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def pages(out):
    """By URL: the front matter, and the body."""
    parts = (path.read_text("utf-8").split("---\n", 2) for path in out.folder.glob("markdown/*/*/*.md"))
    return {(front := YAML().load(head))["url"]: (front, body.strip()) for _, head, body in parts}


def test_only_the_formats_that_were_asked_for_are_written(stocked, cli):
    stocked.job([entry(f"{A}/1", title="Tides")])
    cli("export", "out", "--format", "csv", "--format", "Markdown")
    out = stocked.folder / "out"
    assert [path.name for path in out.glob("train.*")] == ["train.csv"]
    assert len(list(out.glob("markdown/train/a.example/1-*.md"))) == 1
    assert (
        "train.csv" in (out / "README.md").read_text() and "train.csv" in (out / "croissant.json").read_text()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formats": "xlsx"}, "choose from"),
        ({"formats": "parquet", "parquet": False}, "contradicts"),
        ({"format": "csv"}, "no option called format"),
        ({"min_words": "many"}, "min_words"),
    ],
)
def test_a_bad_option_is_named(stocked, tmp_path, options, message):
    stocked.job(sites(1, 1))
    with pytest.raises(UsageError, match=message):
        export(stocked.workspace, tmp_path / "out", ExportOptions(**options))


def test_csv_is_flat_and_keeps_text_as_text(stocked):
    offers = {"type": "array", "items": {"type": "object", "properties": {"n": {"type": "integer"}}}}
    fields = {"url": TEXT, "sku": TEXT, "=name": TEXT, "price": {"type": "number"}, "offers": offers}
    fields |= {
        "tags": {"type": "array", "items": TEXT},
        "maker": {"type": "object", "properties": {"city": TEXT}},
    }
    data = {"sku": "00112", "=name": '=1+1, "Café"\nnext\x00', "price": -5, "offers": [{"n": 1}]}
    data |= {"url": "'tis", "tags": ["@a", "b, c"], "maker": {"city": "Köln"}}
    stocked.job(
        [(f"{A}/1", *entry(A, **{k: v for k, v in data.items() if k != "url"})[1:])], stocked.schema(fields)
    )
    path = stocked.export(formats=("jsonl", "csv")).folder / "train.csv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbfid,url,")
    (row,) = read_csv(path)
    assert list(row.items())[-7:] == [
        ("data.url", ""),
        ("sku", "'00112"),
        ("'=name", '\'=1+1, "Café"\nnext\\x00'),
        ("price", "-5.0"),
        ("offers", '[{"n": 1}]'),
        ("tags", "'@a\nb, c"),
        ("maker.city", "Köln"),
    ]


def test_a_text_too_long_for_a_cell_goes_on_in_the_next_columns(stocked):
    texts = {f"{A}/long": prose("long", 16_000), f"{A}/wide": "𠀀" * 20_000, f"{A}/short": "Tides"}
    stocked.job([entry(url, text=each) for url, each in texts.items()])
    out = stocked.export(formats=("jsonl", "csv"))
    rows = [
        row for split, some in out.splits.items() if some for row in read_csv(out.folder / f"{split}.csv")
    ]
    assert {row["url"]: row["text"] + row["text (part 2)"] + row["text (part 3)"] for row in rows} == texts
    assert all(len(cell.encode("utf-16-le")) < 2 * 32_767 for row in rows for cell in row.values())
    assert "goes on in the next columns" in out.datasheet


def test_a_document_is_its_markdown_under_its_provenance(stocked):
    body = "# Tides\n\n- one\n  - two\n\n---\n\nAsk jane@example.org(weekdays)."
    stocked.job([entry(f"{A}/tides", title="no: Tides", markdown=body)], "document")
    out = stocked.export(formats=("jsonl", "markdown"))
    ((front, written),) = pages(out).values()
    assert written == body.replace("jane@example.org", "[EMAIL]\\")
    assert front == {
        "title": "no: Tides",
        **{k: v for k, v in out.rows[0].items() if k not in ("data", "evidence")},
    }


def test_other_schemas_give_paragraphs_or_a_table(stocked):
    def body(job):
        return pages(stocked.export(formats=("jsonl", "markdown"), jobs=(job,)))[f"{A}/1"][1]

    article = stocked.job([entry(f"{A}/1", title="C #", text="1. <b>Tides</b>\n# *high*")])
    assert body(article) == "# C \\#\n\n1\\. \\<b\\>Tides\\</b\\>\n\n\\# \\*high\\*"
    product = stocked.job([entry(f"{A}/1", name="Lamp | brass", price=5)], "product")
    assert body(product).endswith("| name | Lamp \\| brass |\n| price | 5.0 |")
    many = stocked.schema({"name": TEXT}, **{"x-records": "many"})
    listed = body(stocked.job([entry(f"{A}/1", name="Lamp")], many))
    assert re.fullmatch(r"\| name \| id \| status \|\n.*\n\| Lamp \| \w+ \| complete \|", listed)


def test_file_names_are_safe_and_distinct_and_the_manifest_has_each(stocked):
    paths = [
        "",
        "A",
        "a",
        "..%2F..%2Fx",
        "con.txt",
        "-rf",
        ".git",
        "%E6%B8%AF" * 200,
        "a%00b:c*?q=<>",
        "b?sid=" + "a" * 32,
    ]
    stocked.job([entry(f"{A}:8080/{path}") for path in paths])
    out = stocked.export(formats=("jsonl", "markdown"))
    files = {path.relative_to(out.folder).as_posix(): path for path in out.folder.glob("markdown/**/*.md")}
    assert len({name.casefold() for name in files}) == len(paths)
    for name, path in files.items():
        assert re.fullmatch(r"markdown/\w+/a\.example-8080/(?!con\.)\w[\w.-]*\.md", name)
        assert len(path.name.encode()) < 100
        assert out.manifest["files"][name] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert stocked.export(out.folder, formats=("jsonl", "markdown")).report.replaced
    next(iter(files.values())).write_text("Mine now")
    with pytest.raises(UsageError, match="not as an export left it"):
        stocked.export(out.folder)


@given(
    st.lists(st.sampled_from([*"#*_`[]()<>!&|~\\-+=.:1a \n\t", "&amp;", "    ", "http://a.b"]), max_size=20)
)
def test_plain_text_never_becomes_markup(pieces):
    text = "".join(pieces)
    tokens = PARSER.parse(paragraphs(text))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {token.tag for token in tokens} <= {"p", ""}
    assert {child.type for children in inline for child in children} <= {"text"}
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    assert ["".join(child.content for child in children) for children in inline] == lines


@given(st.dictionaries(AWKWARD | st.sampled_from(["no", "null"]), AWKWARD, min_size=1, max_size=3))
def test_front_matter_reads_back_as_it_was(values):
    assert YAML().load(front_matter(values).removesuffix("---")) == values
