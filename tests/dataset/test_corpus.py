"""What a text corpus needs of an export: benchmarks kept out, the user's filters, shards and sources."""

import json
import os
import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

from benchmarks.accuracy import pack
from collector.dataset import export as exporting
from collector.dataset import rights, spread
from collector.errors import ConfigError, UsageError
from collector.labels.exported import _stored_rows
from collector.options.release import ExportOptions
from collector.workspace.workers import Workers
from tests.support.datasets import entry, prose, read_csv, sites
from tests.support.policies import policy
from tests.support.readers import reader_file

QUESTION = "Which tide brings the larger boats over the bar, and at what hour does it turn in March?"
WORDS = QUESTION.split()
FILES = {
    "a.txt": f"Too short.\r\n\r\n{' '.join(WORDS[:7])}\r\n{' '.join(WORDS[7:])}\r\n",
    "a.jsonl": f'{{"q": "Too short."}}\n\n{json.dumps({"id": 2, "turns": [{"q": QUESTION}]})}\n',
    "a.json": json.dumps(["Too short.", QUESTION.replace(" bar", "\nbar")], indent=1),
    "a.csv": f'1;Too short.\n2;"{" ".join(WORDS[:9])}\n{" ".join(WORDS[9:])}"\n',
}


def quoting(name, passage):
    return entry(f"https://{name}.example/", text=f"{prose(name)} {passage} {prose(name + '2')}")


@pytest.mark.parametrize("name", [*FILES, "a.parquet"])
def test_a_row_that_shares_thirteen_words_with_a_benchmark_is_dropped(stocked, tmp_path, name):
    if name in FILES:
        (tmp_path / name).write_text(FILES[name], encoding="utf-16" if name == "a.txt" else "utf-8-sig")
    else:
        pq.write_table(pa.table({"q": ["Too short.", QUESTION]}), tmp_path / name)
    (tmp_path / "b.txt").write_text(prose("other"))
    marked_up = " ".join(WORDS[2:15]).upper().replace("BOATS", "[_bo\xadats_](https://boats.example/a-b)")
    pages = {"thirteen": marked_up, "twelve": " ".join(WORDS[:12]), "second": prose("other")}
    stocked.job(quoting(*each) for each in pages.items())

    out = stocked.export(without=[tmp_path / name, tmp_path / "b.txt"])

    assert out.reasons == {"https://thirteen.example/": "without", "https://second.example/": "without-2"}
    assert out.manifest["filters"]["without"]["sites"] == {"thirteen.example": {"excluded": 1, "of": 1}}
    assert any("not looked for: 1 of 2." in warning for warning in out.report.warnings)
    assert str(tmp_path).encode() not in out.everything
    assert b"over the bar, and at what hour does" not in out.everything.lower()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no text of 13 words"), ('{"q": "Why?"}', "no text of 13 words"), ('{"a": 1}\n{"q": ', "not JSON")],
)
def test_a_benchmark_that_could_drop_nothing_is_refused(stocked, tmp_path, text, message):
    stocked.job(sites(1, 1))
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(ConfigError, match=message):
        stocked.export(without=tmp_path / "a.jsonl")


MINE = """
def not_first(row):
    print("chatter")
    row["data"]["text"] = "changed"
    return row["site"] != "site0.example"

def with_reason(row):
    return (False, "ask ann@example.org") if row["site"] == "site1.example" else True

def forgets(row):
    pass

def breaks(row):
    return row["text"]
"""


@pytest.fixture
def mine(stocked, tmp_path, monkeypatch):
    (tmp_path / "my_filters.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    stocked.job(sites(3, 2))


def test_the_users_filters_drop_rows_say_whom_and_change_none(stocked, mine, capsys):
    out = stocked.export(filter=["my_filters:not_first", "my_filters:with_reason"])
    assert sorted(row["data"]["text"] for row in out.rows) == sorted(
        prose(f"https://site2.example/{page}") for page in range(2)
    )
    assert out.manifest["filters"]["filter"]["sites"] == {"site0.example": {"excluded": 2, "of": 2}}
    assert {row["detail"] for row in out.dropped if row["reason"] == "filter-2"} == {"ask [EMAIL]"}
    assert "chatter" not in capsys.readouterr().out


@pytest.mark.parametrize(("name", "message"), [("forgets", "returned NoneType"), ("breaks", "KeyError")])
def test_a_filter_that_gives_no_verdict_stops_the_export(stocked, mine, tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        stocked.export(tmp_path / "out", filter=f"my_filters:{name}")
    assert not (tmp_path / "out").exists()


def test_the_service_can_neither_run_a_filter_nor_name_a_file():
    assert all(ExportOptions.declared()[name].is_local for name in ("filter", "without"))


def test_shards_hold_the_same_rows_and_the_card_finds_them(stocked, collection, tmp_path):
    stocked.job(sites(1, 7))
    whole, folder = stocked.export(split=(1, 0, 0)), tmp_path / "sharded"
    formats = ["jsonl", "parquet", "csv", "text", "markdown"]
    collection.export(folder, split=(1, 0, 0), shard_rows=3, formats=formats)

    shards = [file.read_text().splitlines() for file in sorted(folder.glob("*.jsonl"))]
    assert list(map(len, shards)) == [3, 3, 1]
    assert [json.loads(line) for lines in shards for line in lines] == whole.rows
    card = YAML().load((folder / "README.md").read_text().split("---\n")[1])
    [train] = card["configs"][0]["data_files"]
    assert [pq.read_metadata(file).num_rows for file in sorted(folder.glob(train["path"]))] == [3, 3, 1]
    described = json.loads((folder / "croissant.json").read_text())["distribution"]
    assert sorted(len(list(folder.glob(each["includes"]))) for each in described) == [3, 3, 3, 3, 7]
    assert len(list(_stored_rows(folder))) == 7

    collection.export(folder, split=(1, 0, 0), shard_rows=5, formats="text")
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.jsonl"))
    assert files == ["text/train/00000.jsonl", "text/train/00001.jsonl"]
    first = json.loads((folder / files[0]).read_text().splitlines()[0])
    assert (first["id"], first["text"]) == (whole.rows[0]["id"], whole.rows[0]["data"]["text"])
    assert first["metadata"]["url"] == whole.rows[0]["url"]
    assert "text" not in first["metadata"]["data"]


def test_sources_are_counted_by_registered_domain_and_the_datasheet_describes_the_crawl(stocked):
    texts = {
        "https://news.gazette.co.uk/": "Ünï " + prose(1, 9),
        "https://www.gazette.co.uk:8443/": prose(2, 20),
        "https://other.co.uk/": prose(3, 100),
        "http://192.0.2.7:81/": prose(4, 5),
        "https://copy.example/": prose(3, 100),
    }
    pages = (entry(url, text=text) for url, text in texts.items())
    stocked.job(pages, at=1_772_400_000, purpose="ai-train", waive={"noai": "They agreed in writing."})
    out = stocked.export()
    size = [len(text.encode()) for text in texts.values()]
    assert [list(row.values()) for row in read_csv(out.folder / "sources.csv")] == [
        ["other.co.uk", "1", str(size[2]), "100"],
        ["gazette.co.uk", "2", str(size[0] + size[1]), "30"],
        ["192.0.2.7", "1", str(size[3]), "5"],
    ]
    assert "sources.csv" in out.manifest["files"]
    section = out.datasheet.split("## Crawling")[1].split("\n## ")[0]
    obeyed, waived = section.split("Waived")
    assert "`tdm-reservation`" in obeyed
    assert "`noai`" in waived
    assert "`noai`" not in obeyed
    assert "from 03/2026 to 03/2026" in section
    assert "| other.co.uk |" in section
    assert "gazette" not in section


READ_BACK = """
import json, sys
from datatrove.pipeline.readers import JsonlReader
from collector import Collection

if __name__ == "__main__":
    with Collection("collection") as collection:
        collection.export("dataset", formats="text", split=(1, 0, 0), shard_rows=1, filter="quality:gopher")
    print(json.dumps([(each.text, each.metadata["url"]) for each in JsonlReader("dataset/text/train")()]))
"""


def test_the_manuals_filter_calls_datatrove_and_datatrove_reads_the_export(stocked, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "corpus.md").read_text("utf-8")
    (tmp_path / "quality.py").write_text(re.search(r"```python\n(from datatrove.*?)```", manual, re.S)[1])
    good = {f"https://site.example/{n}": f"The boats come to the quay with {prose(n)}." for n in range(2)}
    texts = good | {"https://site.example/short": "Too short."}
    stocked.job((entry(url, markdown=text) for url, text in texts.items()), schema="document")

    python = reader_file("datatrove/bin/python")
    done = subprocess.run([python, "-c", READ_BACK], cwd=tmp_path, capture_output=True, check=False)

    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == [[text, url] for url, text in good.items()]
    assert [row["detail"] for row in read_csv(tmp_path / "dataset" / "dropped.csv")] == ["gopher_short_doc"]


def chapter(number, paragraphs=3):
    return "\n\n".join([f"Chapter {number}", *(prose(f"{number} {n}", 30) for n in range(paragraphs))])


def test_a_page_that_only_repeats_other_rows_goes_and_its_parts_stay(stocked):
    chapters = {f"{n}": chapter(n, 30 if n == 0 else 2) for n in range(3)}  # the first is most of the book
    book = "\n\n".join(f"## {text}" for text in chapters.values())
    essay = "\n\n".join((chapters["1"], chapters["2"], prose("a view of its own", 40)))
    pages = {"print": book, "essay": essay, **chapters}
    stocked.job(entry(f"https://book.example/{name}", text=text) for name, text in pages.items())

    out = stocked.export(split=(1, 0, 0))
    assert out.reasons == {"https://book.example/print": "repeats-other-rows"}
    assert "only repeat other rows, as a print page does: 1." in out.datasheet
    assert len(stocked.export(split=(1, 0, 0), keep_near_duplicates=True).rows) == len(pages)
    assert "repeats-other-rows" not in stocked.export(min_words=200).reasons.values()  # parts are missing


def test_pages_of_one_template_are_no_compilation_of_each_other(stocked):
    pages = (entry(f"https://shop.example/{n}", text=f"{chapter(0, 9)}\n{prose(n, 9 + n)}") for n in range(5))
    stocked.job(pages)
    assert set(stocked.export().reasons.values()) == {"near"}


def test_workers_give_the_same_files_even_if_one_dies(stocked, real_workers, monkeypatch):
    monkeypatch.setattr(spread, "_BATCH_ROWS", 1)
    shared = f"{prose('shared', 40)}. Write to ann@example.org."
    texts = (f"{prose(n % 50, 20 + n % 50)}\n{shared if n % 9 == 0 else ''}" for n in range(60))
    stocked.job(entry(f"https://site{n % 20}.example/{n}", text=text) for n, text in enumerate(texts))
    monkeypatch.setattr(exporting, "cores", lambda: 1)
    first = stocked.export(min_words=25).manifest["files"]
    in_workers, calls = Workers.run, []

    async def run(workers, *arguments):
        calls.append(arguments)
        return await (
            in_workers(workers, os._exit, 1) if len(calls) == 5 else in_workers(workers, *arguments)
        )

    monkeypatch.setattr(Workers, "run", run)
    files = []
    for cores in (1, 2):
        monkeypatch.setattr(exporting, "cores", lambda cores=cores: cores)
        files.append((out := stocked.export(min_words=25)).manifest["files"])
    assert len(calls) == 120
    assert first == files[0] == files[1]
    assert {"length", "shared-paragraph"} <= set(out.reasons.values())


def test_the_files_are_the_same_when_an_export_spills_to_disk(stocked, monkeypatch):
    for edition in range(2):
        texts = (f"{prose(n % 25 + edition * (n % 3), 80)}\n{prose(-1) * (n % 9 == 0)}" for n in range(30))
        stocked.job(entry(f"https://site{n % 12}.example/{n}", text=text) for n, text in enumerate(texts))
    in_memory = stocked.export()
    monkeypatch.setattr("collector.workspace.scratch.MOST_IN_MEMORY", 2)
    assert stocked.export().manifest["files"] == in_memory.manifest["files"]
    assert {"superseded", "exact"} <= {row["reason"] for row in read_csv(in_memory.folder / "dropped.csv")}


def test_an_imported_opt_out_binds_without_opening_the_page_again(collection, tmp_path, monkeypatch):
    heads = {"free": "", "reserved": '<meta name="robots" content="noai">'}
    pages = (
        (f"https://a.example/{name}", f"<title>{name}</title>{head}<p>{prose(name)}.</p>".encode())
        for name, head in heads.items()
    )
    pack(pages, tmp_path / "pages.warc.gz")
    collection.replay(tmp_path / "pages.warc.gz", schema="document", policy=policy())
    opened, seal = [], rights.seal
    monkeypatch.setattr(rights, "seal", lambda *arguments: opened.append(1) or seal(*arguments))

    def reasons():
        report = collection.export(tmp_path / "out", policy=policy(purpose="ai-train"), formats="jsonl")
        return report.rows, report.gates["rights"].reasons, len(opened)

    assert reasons() == (1, {"noai": 1}, 0)
    monkeypatch.setattr(rights, "EDITION", rights.EDITION + 1)  # a later release may read more
    assert reasons() == (1, {"noai": 1}, 2)
