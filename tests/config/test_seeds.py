import csv
import io
import os
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.config.seeds import read_seeds
from collector.errors import ConfigError, InvalidURL, UsageError
from collector.values import Seed

A, B = "https://example.org/a", "https://example.net/"
DIGEST = "ab" * 32


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds") / "seeds.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_seeds([str(path)]))

    return read


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff{A}\r\n\r\n  Example.NET \r\n",
        f"{A}\r{B}\r",
        f"{A}\n{B}".encode("utf-16"),
        f"# from https://example.com\n{A}  # the first, of two\n{B} # the second, too",
        f"Harbour sites, 2026\n\nURL\n{A}\nurl\n{B}",
        f"```\n- <{A}>\n2. {B}\n```",
        f'"{A}",\n"{B}",',
        f"{A}, {B}",
        f"Sites, May 2026\n\nOne,{A}\nTwo,{B}",
        f"Sites, second draft\n{A};One thing\n{B};Another",
        f"example.org links, from https://example.com\nurl\n{A}\n{B}",
        f"Seed links,,\nurl,name,notes\n{A},One,\n{B},Two,",
        f"Links\nAdresse;Titel\n{A};Eins\n{B};Zwei",
        f"Name,Ziel\nOne,{A}\nTwo,{B}",
        f"{A};{B}",
        f"{A}\n{B} \xa0",
        f"Links; spring\n;;\nName;Page URL;Notes\nOne;{A};\n;;\nTwo;{B};x\nTotal;;2",
        f"Source,https://example.com/list,\nid,name,url\n1,One,{A}\n2,Two,{B}",
        f"sep=;\n#;url\n1;{A}\n2;{B}",
        f'note,url\n"two\n# lines, https://example.com",{A}\nnote,url\nx,{B}',
        f"domain,url,referrer url\nexample.org,{A},https://example.com\nexample.net,{B},",
        f'title\tlink\nA 5" gun\t{A}\nTwo\t{B}',
        f'title\turl\n"Quoted" start\t{A}\nTwo\t{B}',
        f"| name | url |\n|---|---|\n| One | {A} |\n| Two | {B} |",
        f"Adresse;Titel\n{A};Eins\n{B};Zwei",
        f"1,{A}\n2,{B}",
        f"{A},First page\n{B},Second",
        f"name,url\nCafé,{A}\nCrème brûlée,{B}".encode("cp1252"),
    ],
)
def test_a_list_as_people_save_it(read, content):
    assert read(content) == [Seed(A), Seed(B)]


@pytest.mark.parametrize(
    "urls",
    [
        [f"{A}/1,2", f"{A};x=1", f"{A}|b"],
        [f"{A},1,2.html", f"{A},3,4.html"],
        [f"{A}?ids=1,2", f"{A}?ids=3,4"],
        [f"{A}?u={B},{B}"],
        [f"{B}#/one", f"{B}#/two"],
        ["https://xn--ls8h.example/", "https://a_b.example/", "https://a..example/"],
    ],
)
def test_urls_stay_whole(read, urls):
    assert [seed.url for seed in read("\n".join(urls))] == urls


def test_a_header_settles_that_commas_belong_to_the_urls(read):
    assert read(f"url\n{A},1\n{A},2") == [Seed(f"{A},1"), Seed(f"{A},2")]


def test_a_host_that_idna_forbids_does_not_stop_the_list(read):
    assert read(f"https://a\u200d.example/\n{B}") == [Seed("https://xn--a-ugn.example/"), Seed(B)]


@pytest.mark.parametrize(
    "content",
    [
        f"url,SHA-256\n{A},{DIGEST.upper()}\n{B},",
        f"checksum;link\nsha256:{DIGEST};{A}\n;{B}",
        f"{A},{DIGEST}\n{B},",
        f"{A},{DIGEST}\n{B}",
        f"{DIGEST}  {A}\n{B}",
        f"url sha256\n{A} {DIGEST}\n{B}",
    ],
)
def test_digests(read, content):
    assert read(content) == [Seed(A, DIGEST), Seed(B)]


def test_an_id_is_not_taken_for_a_digest(read):
    assert read(f"id,url\n{DIGEST},{A}") == [Seed(A)]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (f"{A}\nexample\n", 2, "not a URL"),
        (f"example,org/news\n{A}", 1, "not a URL"),
        (f"Harbour sites\nexample.c0m\n{A}", 2, "not a URL"),
        (f"htps://example.org\n{A}", 1, "only http"),
        (f"https//example.org\n{A}", 1, "not a valid URL"),
        (f"name,url\nOne,exampleorg\nTwo,{B}", 2, "not a URL"),
        (f"{A}\n{B}two words", 2, "%20"),
        (f"{A}\nname,url\nTwo,{B}", 1, "among other words"),
        (f'name,url\nOne,"{A}\n{B}"', 2, "one URL in the cell"),
        (f"see {A}\n{B}", 1, "among other words"),
        (f"example.org the harbour\n{B}", 1, "expected one URL"),
        (f"{A},news\n{A}/b,shop", 1, "header"),
        (f"{A},First page\n{B}", 1, "expected one URL"),
        (f"old url,new url\n{A},{B}", 1, "both hold URLs"),
        (f"name,url\nOne,{A}\nTwo,{A},b", 3, "more cells"),
        (f"name,url\nOne,{A}\n{B}", 3, "column 2"),
        (f'url,name\n{A},"One\n{B},Two', 2, "quotation"),
        (f"url,sha256\n{A},abc", 2, "64 hexadecimal"),
        (f"{B}\n{A}/crème-brûlée".encode("cp1252"), 2, "UTF-8"),
        (f'["{A}"]', 1, "CSV"),
        ("# nothing yet\n", None, "no URL"),
        (b"PK\x03\x04\0\0\x08\0" + bytes(range(256)), None, "not a text file"),
    ],
)
def test_a_fault_names_its_line_and_cause(read, content, line, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        read(content)
    assert caught.value.line == line


def test_seeds_on_the_command_line():
    typed = ["example.net", "Example.org/a#top", "example.org/list.txt", f"{A}/{'x' * 300}"]
    assert [seed.url for seed in read_seeds(typed)] == [B, A, "https://example.org/list.txt", typed[3]]
    with pytest.raises(InvalidURL, match="only http") as caught:
        list(read_seeds(["ftp://me:secret@example.org"]))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "name", ["seeds.txt", "URLS.CSV", "seeds", "seeds.md", "lists/a.org", "./a.org", "a.b/c.txt"]
)
def test_a_missing_file_is_not_taken_for_a_host(name):
    with pytest.raises(ConfigError, match="no such file"):
        list(read_seeds([name]))


seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
rows = st.tuples(st.text('ab ,;|\t"é', max_size=8), st.text("ab,;|=", max_size=6).map(A.__add__))


@seeded
@given(st.lists(rows, min_size=1, max_size=5), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"]))
def test_any_well_formed_table_gives_its_urls(read, table, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("name", "url"), *table])
    assert read(text.getvalue().encode(encoding)) == [Seed(url) for _, url in table]


@seeded
@given(st.lists(st.sampled_from([A, "url", "a.org", DIGEST, *'\n\n,;\t|" #-é'])).map("".join))
def test_any_text_gives_seeds_or_a_message(read, text):
    try:
        seeds = read(text)
    except UsageError as error:
        assert "seeds.csv" in str(error)
    else:
        assert seeds and all(seed.url.startswith("https://") for seed in seeds)


def test_a_long_list_is_not_held_in_memory(tmp_path):
    (tmp_path / "long.txt").write_text(f"https://example.org/{'a' * 1000}\r\n" * 12_000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_seeds([str(tmp_path / "long.txt")])) == 12_000
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, f"{A}\r{B}".encode())
    os.close(writing)
    assert [seed.url for seed in read_seeds([f"/dev/fd/{reading}"])] == [A, B]
    os.close(reading)
