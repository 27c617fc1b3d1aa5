import random
import sqlite3
from contextlib import closing

import pytest

from collector.errors import ConfigError, UsageError
from collector.labels.student import LabelledText, Student
from collector.ledger.events import Sampled
from collector.workspace.labels import LabelBook, StoredLabel, keep_labels
from tests.support.datasets import entry, prose
from tests.support.labels import first, kinds, labelled, labels_file, pages_of, text_of

TRUTH = kinds()
A, B, C = list(TRUTH)[:3]


@pytest.fixture
def job(stocked):
    return stocked.job(pages_of(TRUTH))


def test_every_record_gets_a_label_and_peoples_stand(job, collection, cli, tmp_path):
    given = first(TRUTH, 60) | {A: "shop"}
    (report,) = cli.rows("classify", "kind", "--labels", labels_file(tmp_path / "labels.csv", given))
    assert report["by"] == {"people": 60, "classifier": 60}
    assert report["accuracy"]["by_site"] == round(59 / 60, 4) and report["accuracy"]["sites"] == 10
    shown = {row["url"]: row["labels"]["kind"] for row in cli.rows("records")}
    assert shown[A] == {"value": "shop", "confidence": 1.0, "by": "people"}
    guessed = {url: label for url, label in shown.items() if url not in given}
    assert all(label["value"] == TRUTH[url] and label["by"] == "classifier" for url, label in guessed.items())
    assert all(0.6 < label["confidence"] <= 1 for label in guessed.values())
    assert "On sites that it was not taught on" in cli("classify", "kind").stdout
    assert labelled(collection)[A].by == "people"


def test_random_labels_are_not_called_learned(job, collection, tmp_path):
    draw = random.Random(0)
    noise = {url: draw.choice("ab") for url in first(TRUTH, 100)}
    report = collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", noise))
    assert report.accuracy.by_site < 0.65 and "not been shown to do better" in report.finding
    assert max(each.confidence for each in labelled(collection).values() if each.by == "classifier") < 0.8


@pytest.mark.parametrize(("count", "words"), [(12, "too few"), (6, "from one site")])
def test_few_labels_are_called_few(job, collection, tmp_path, count, words):
    report = collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(TRUTH, count)))
    assert report.accuracy.too_few and words in report.finding
    assert None not in labelled(collection).values()


def test_a_score_is_learned_as_whole_grades(stocked, collection, tmp_path):
    grades = {url: number % 5 for number, url in enumerate(TRUTH)}
    stocked.job(
        [
            entry(url, text=f"{prose(url, 10)} {'good ' * g**2}{'bad ' * (4 - g) ** 2}")
            for url, g in grades.items()
        ]
    )
    file = labels_file(tmp_path / "labels.csv", first(grades, 90), ("url", "grade"))
    report = collection.classify("grade", labels=file)
    assert report.accuracy.tolerance == 0.5 and report.accuracy.correlation > 0.9
    values = {url: label.value for url, label in labelled(collection, "grade").items()}
    assert {type(value) for value in values.values()} == {int}
    assert sum(abs(values[url] - grades[url]) for url in list(grades)[90:]) <= 12


def test_a_file_as_a_spreadsheet_saves_it(job, collection, tmp_path):
    ids = {record.url: record.id for record in collection.records()}
    lines = [
        "My labels",
        "",
        "ID;Page URL;Kind;Note",
        f";{A[8:]}/; forum ;x",
        f"{ids[B]};;shop;",
        f"7;{C};ＦORUM.",
    ]
    lines += [
        ";;;",
        ";https://site1.example/0;forum",
        ";https://site1.example/1;",
        ";https://gone.example/;shop",
    ]
    (tmp_path / "labels.csv").write_text("\r\n".join(lines), encoding="utf-16")
    report = collection.classify("kind", labels=tmp_path / "labels.csv")
    given = {url: label.value for url, label in labelled(collection).items() if label.by == "people"}
    assert given == {A: "forum", B: "shop", C: "forum", "https://site1.example/0": "forum"}
    assert "named no record of the job. Lines: 10" in report.notes[0]


def test_labellers_vote(job, collection, tmp_path):
    votes = [
        (A, "forum", "x"),
        (A, "forum", "y"),
        (A, "news", "z"),
        (B, "shop", "x"),
        (C, "news", "x"),
        (C, "shop", "y"),
    ]
    report = collection.classify(
        "kind", labels=labels_file(tmp_path / "l.csv", votes, ("url", "kind", "labeller"))
    )
    found = labelled(collection)
    assert (found[A].value, found[A].confidence, found[C].by) == ("forum", 0.6667, "classifier")
    assert "1 record had no majority" in report.notes[0]


def test_a_file_replaces_its_own_labels_and_adds_to_others(job, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "one.csv", {A: "forum", B: "shop", C: "nwes"}))
    report = collection.classify("kind", labels=labels_file(tmp_path / "one.csv", {A: "forum", B: "shop"}))
    assert labelled(collection)[C].by == "classifier" and "no longer does: 1." in report.notes[0]
    other = labels_file(tmp_path / "two.csv", {A: "news", C: "news"})
    collection.classify("kind", labels=other, labelled_by="model")
    found = labelled(collection)
    assert [(found[url].value, found[url].by) for url in (A, C)] == [("forum", "people"), ("news", "model")]
    assert "from people that this file changed: 1." in collection.classify("kind", labels=other).notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("page,topic\na,b", "a `url` or `id` column"),
        (f"url,kind\n{A},", "no row has a label"),
        ("url,kind\nhttps://other.example/,shop", "no row names a record"),
        (f"url,kind\n{A},shop\n{A},news", "line 3: this record has another label on line 2"),
        (f"url;kind\n{A};1,250", "as 1250 or 1.250"),
        (f"url,kind,kind\n{A},shop,news", "two columns"),
        (f"url,kind\n{A},shop\n{B},shop", "all 2 are 'shop'"),
        ("url,kind\n" + f"{A},1\n" * 5 + f"{B},two", "line 7: 'two' is no number"),
    ],
)
def test_a_bad_file_is_refused_and_stores_nothing(job, collection, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(UsageError, match=cause):
        collection.classify("kind", labels=tmp_path / "labels.csv")
    assert set(labelled(collection).values()) == {None}


@pytest.mark.parametrize(
    ("field", "options", "cause"),
    [
        ("kind", {}, "name a teacher"),
        ("a b", {}, "cannot name a label"),
        ("kind", {"labels": "a", "rules": "b"}, "one teacher"),
        ("kind", {"rubric": "quality"}, "need `model`"),
        ("kind", {"sample": 5}, "goes with `model`"),
        ("kind", {"model": "m", "model_url": "http://127.0.0.1:9"}, "`rubric` FILE"),
    ],
)
def test_bad_options(job, collection, field, options, cause):
    with pytest.raises(UsageError, match=cause):
        collection.classify(field, **options)


RULES = """\
- {name: talk, label: forum, pattern: '\\bthread\\b', field: text}
- {name: selling, label: shop, pattern: [BASKET, delivery]}
- {name: paper, label: news, site: site0.example, url: /2, where: status=complete}
- {name: rash, label: News, site: [site1.example]}
"""


def test_rules_vote_and_are_measured_against_people(job, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(TRUTH, 12)))
    (tmp_path / "rules.yaml").write_text(RULES)
    report = collection.classify("kind", rules=tmp_path / "rules.yaml")
    talk, selling, paper, rash = report.rules
    texts = {url: text_of(kind, url) for url, kind in TRUTH.items()}
    assert talk.votes == sum("thread" in text for text in texts.values()) and talk.accuracy == 1
    assert (paper.votes, paper.coverage, paper.conflicts) == (1, round(1 / 120, 4), 0)
    assert (rash.label, rash.votes, rash.checked, rash.accuracy) == ("news", 6, 6, 0.3333)
    assert rash.conflicts == talk.conflicts + selling.conflicts > 0
    assert report.by.keys() == {"people", "rules", "classifier"} and "came from rules" in report.finding
    assert sum(label.value == TRUTH[url] for url, label in labelled(collection).items()) >= 115


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label: a", "a list of rules"),
        ("- label: a", "at least one of"),
        ("- label: a\n  pattren: x", "line 2: `pattren` is unknown"),
        ("- label: a\n  pattern: '('", "line 2: this is no regular expression"),
        ("- {label: a, pattern: x, field: body}", "title, author"),
        ("- {label: a, where: words>3}", "no label or field 'words'"),
        ("- {label: a, site: 'not a site'}", "example.org"),
    ],
)
def test_bad_rules(job, collection, tmp_path, text, cause):
    (tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        collection.classify("kind", rules=tmp_path / "rules.yaml")


def test_wrong_rules_are_tested_on_peoples_labels(job, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(TRUTH, 30)))
    (tmp_path / "rules.yaml").write_text(
        "- {label: shop, pattern: thread|reply}\n- {label: forum, pattern: basket|price}"
    )
    report = collection.classify("kind", rules=tmp_path / "rules.yaml")
    assert (
        report.accuracy.tested == 30 and report.accuracy.by_site < 0.6 and "Only people's" in report.finding
    )


def test_a_rule_and_a_file_spell_a_label_alike(job, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", {A: "caf\u00e9", B: "shop"}))
    (tmp_path / "rules.yaml").write_text("- {Label: Cafe\u0301, pattern: thread}", encoding="utf-8")
    assert collection.classify("kind", rules=tmp_path / "rules.yaml").values.keys() == {"caf\u00e9", "shop"}


def test_a_pattern_that_would_never_end(stocked, collection, tmp_path, monkeypatch):
    monkeypatch.setattr("collector.labels.rules.PATTERN_SECONDS", 0.05)
    stocked.job([entry(A, text="a" * 200 + "!")])
    (tmp_path / "rules.yaml").write_text("- {label: a, pattern: '^(a|aa|a)+$'}")
    with pytest.raises(ConfigError, match="line 1: the pattern took over"):
        collection.classify("kind", rules=tmp_path / "rules.yaml")


def test_a_rare_label_is_not_drowned_by_the_commonest():
    def text(kind, seed):
        return f"{prose(seed, 60)} {' '.join(random.Random(seed).sample([kind + c for c in 'abcdefgh'], 4))}"

    sizes = {"common": 60, "rare": 6, "scarce": 6}
    student = Student([LabelledText(text(k, f"{k}{n}"), f"s{n}", k) for k in sizes for n in range(sizes[k])])
    for kind in sizes:
        assert [value for value, *_ in student.guesses([text(kind, n) for n in range(40)])].count(kind) >= 20


def test_least_certain_labels_teach_but_are_not_tested(job, stocked, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(TRUTH, 60)))
    hard = list(collection.records())[60:70]
    drawn = {"by": "site", "seed": 0, "jobs": (job,), "extractions": (), "population": 120, "weights": {}}
    with stocked.workspace.write() as transaction:
        transaction.log(Sampled(id="s", method="least-certain", **drawn))
        book = LabelBook(transaction)
        assert all(0 < book.stored(record)["kind"].margin <= 1 for record in hard)
        given = [(book.subject(each), StoredLabel(TRUTH[each.url], 1.0, "people", "s")) for each in hard]
        keep_labels(transaction, job, "kind", given)
    report = collection.classify("kind")
    assert (report.taught, report.accuracy.tested) == (70, 60)


def test_guesses_teach_only_where_that_gains():
    """Half of the sites have words of their own, which only the unlabelled texts tie to a kind."""
    examples = [
        LabelledText(f"{kind}{'' if site % 2 else chr(97 + site)} common {site:02}{n}", f"s{site}", kind)
        for site in range(20)
        for n, kind in enumerate(("cat", "dog") * 2)
    ]
    links = [
        (f"{kind} {kind} {kind}{chr(97 + n)}", "other") for n in range(20) for kind in ("cat", "dog")
    ] * 3
    plain, taught = Student(examples), Student(examples, links)
    assert taught.guesses_added and taught.accuracy.by_site > plain.accuracy.by_site + 0.1
    useless = Student(examples, [("cat common", "other"), ("dog common", "other")] * 20)
    assert (useless.guesses_added, useless.accuracy) == (0, plain.accuracy)


def test_a_withdrawn_page_does_not_teach(job, collection, tmp_path):
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(TRUTH, 12)))
    collection.withdraw("site0.example", reason="asked")
    assert collection.classify("kind").taught == 6
    collection.withdraw("site0.example", reason="asked", erase=True)
    with closing(sqlite3.connect(collection.path / "ledger.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM labels").fetchone() == (114,)
