"""A whole study of real software, as a new user would type it. The blog's sources say what is right."""

import csv
import json
import re
import shutil
from pydoc_data.topics import topics

import pyarrow.parquet
import pytest

from tests.support.command import Command
from tests.support.ikiwiki import blog_in

PEOPLE = ("Marisol Okonkwo", "Bjørn Hallgren", "Priya Raman", "Tomasz Wójcik", "kelpie42")
SCHEMA = """\
type: object
x-urls: ["/posts/*/"]
x-records: many
properties:
  post: {type: string}
  who: {type: string}
  date: {type: string, format: date}
  text: {type: string}
"""
RULE_FILES = {"/robots.txt", "/.well-known/tdmrep.json"}


def words(text):
    return " ".join(re.findall(r"[^\W_]+", text))


def paragraphs():
    """Of Python's own reference, so that the text is real and varied."""
    parts = (part for name in sorted(topics) for part in topics[name].split("\n\n") if part[:1].isupper())
    plain = (" ".join(part.split()) for part in parts if 200 < len(part) < 600 and part.endswith("."))
    return iter({each[:40]: each for each in plain if not re.search(r"[][*<>&\\_`]|\"\"", each)}.values())


class Site:
    """The blog, with what has been written on it."""

    def __init__(self, blog):
        self.blog, self.posts, self.comments, self._text = blog, {}, [], paragraphs()
        for number in range(12):
            self.post(number)
            for _ in range((3, 2, 0, 3)[number % 4]):
                self.comment(number, PEOPLE[len(self.comments) % len(PEOPLE)])
        blog.build()

    def url(self, number):
        return f"{self.blog.url}posts/note-{number}/"

    def post(self, number):
        title, body = f"Reading the reference, part {number}", [next(self._text) for _ in range(2)]
        self.posts[self.url(number)] = title, body
        self.blog.post(f"note-{number}", title, f"2025-03-{number + 1:02}", "\n\n".join(body))

    def comment(self, number, who):
        url, day, text = self.url(number), f"2025-04-{len(self.comments) + 1:02}", next(self._text)
        self.blog.comment(f"note-{number}", sum(each[0] == url for each in self.comments), who, day, text)
        self.comments.append((url, self.posts[url][0], who, day, text))

    def delete(self, number):
        self.blog.delete(f"note-{number}")
        self.delete_comments(number)

    def delete_comments(self, number):
        self.blog.delete_comments(f"note-{number}")
        self.comments = [each for each in self.comments if each[0] != self.url(number)]

    def asked(self):
        """The pages in the server's log since the last call."""
        log, self.blog.log = self.blog.log, []
        return sorted(each for each in log if each[0] not in RULE_FILES)


@pytest.fixture
def site(tmp_path_factory):
    with blog_in(tmp_path_factory.mktemp("blog")) as blog:
        yield Site(blog)


def save_sheet(file, header, rows):
    """As a German Excel saves one."""
    with file.open("w", encoding="utf-8-sig", newline="") as sheet:
        csv.writer(sheet, delimiter=";").writerows([header, *rows])


def comments_in(records):
    return sorted((each["url"], *each["data"].values()) for each in records if each["status"] == "complete")


def test_from_a_survey_to_a_strangers_trace(site, cli, tmp_path, tmp_path_factory, monkeypatch):
    cli("init")
    policy = tmp_path / "policy.yaml"
    local = policy.read_text().replace("private_addresses: []", "private_addresses: [127.0.0.1]")
    policy.write_text(local.replace("delay_seconds: 1", "delay_seconds: 0"))

    (survey,) = cli.rows("survey", site.blog.url, "--policy", "policy.yaml")
    assert "Automated scraping" in json.dumps(survey["terms"])
    assert site.asked() == [("/", 200), ("/terms/", 200)]

    # Each page is asked for once, and no feed or form at all.
    cli("run", site.blog.url, "--depth", 2, "--policy", "policy.yaml", "--schema", "document")
    paths = ["/", "/posts/", "/terms/", *(f"/posts/note-{n}/" for n in range(12))]
    assert [path for path, _ in site.asked()] == sorted(paths)

    cli("export", "pages", "--format", "markdown")
    files = [file.read_text() for file in (tmp_path / "pages" / "markdown").rglob("*.md")]
    assert len(files) == len(site.posts) + 1  # with the terms, and without the two listings
    for url, (title, body) in site.posts.items():
        ((_, front, markdown),) = [file.split("---\n", 2) for file in files if f'url: "{url}"' in file]
        assert f'title: "{title}"' in front and words(markdown) == words(" ".join([title, *body]))

    (tmp_path / "schema.yaml").write_text(SCHEMA)
    save_sheet(tmp_path / "three.csv", ["URL", "Post", "Who", "Date", "Text"], site.comments[:3])
    cli("learn", "--schema", "schema.yaml", "--examples", "three.csv", "--out", "learned.yaml")
    cli("replay", "--schema", "learned.yaml")
    assert comments_in(cli.rows("records")) == sorted(site.comments)
    assert site.asked() == []

    site.comment(2, "Priya Raman")
    site.delete(3)
    site.delete_comments(5)
    site.post(12)
    rebuilt = site.blog.build()
    cli("refresh")
    changes = sorted((each["kind"], each["url"]) for each in cli.rows("records", "--diff"))
    assert (
        changes == [("added", site.url(2))] + [("removed", site.url(3))] * 3 + [("removed", site.url(5))] * 2
    )
    assert comments_in(cli.rows("records")) == sorted(site.comments)
    answers = dict.fromkeys(paths, 304) | dict.fromkeys(rebuilt, 200) | {"/posts/note-3/": 404}
    asked = site.asked()
    probes = [path for path, status in asked if (status, answers.get(path)) == (200, 304)]
    assert len(probes) <= 3 and asked == sorted((answers | dict.fromkeys(probes, 200)).items())

    cli("withdraw", "--person", PEOPLE[0])
    kept = [each for each in site.comments if each[2] != PEOPLE[0]]
    records = [each for each in cli.rows("records") if each["status"] == "complete"]
    assert comments_in(records) == sorted(kept)

    labels = {each["id"]: "code" if '"' in each["data"]["text"] else "prose" for each in records[::2]}
    save_sheet(tmp_path / "labels.csv", ["id", "kind"], labels.items())
    cli("classify", "kind", "--labels", "labels.csv")
    cli("export", "dataset")
    cli("audit", "--bundle", "study.wacz")

    # From here on there is no workspace and no key.
    stranger = Command(tmp_path_factory.mktemp("stranger"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(stranger.folder / "config"))
    shutil.copytree(tmp_path / "dataset", stranger.folder / "dataset")
    shutil.copy(tmp_path / "study.wacz", stranger.folder)
    tables = map(pyarrow.parquet.read_table, (stranger.folder / "dataset").glob("*.parquet"))
    rows = [row for table in tables for row in table.to_pylist()]
    assert sorted(row["data"]["text"] for row in rows) == sorted(text for *_, text in kept)
    assert len({row["data"]["who"] for row in rows} - set(PEOPLE)) == len(PEOPLE) - 1
    given = {row["id"]: row["labels"]["kind"] for row in rows}
    assert {id_: each["value"] for id_, each in given.items() if each["by"] == "people"} == labels
    assert {each["by"] for each in given.values()} == {"people", "classifier"}

    for row in rows[0], rows[-1]:
        (found,) = stranger.rows("trace", row["id"], "--bundle", "study.wacz", "--dataset", "dataset")
        assert (found["url"], found["sha256"], found["verdict"]["allowed"]) == (
            row["url"],
            row["sha256"],
            True,
        )
    (audit,) = stranger.rows("audit", "study.wacz", "--checkpoint", "dataset/manifest.json")
    assert audit["verdict"] == "verified"
    assert sorted(each.name for each in stranger.folder.iterdir()) == ["dataset", "study.wacz"]
