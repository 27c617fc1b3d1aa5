import csv
import re
from collections import Counter
from pathlib import Path

import pytest

from collector import Collection
from collector.dataset.withdraw import withdraw
from collector.dataset.withdraw_person import withdraw_person
from collector.errors import ConfigError, UsageError
from collector.workspace.labels import LabelBook, StoredLabel, keep_labels
from tests.support.datasets import entry, prose, read_csv
from tests.support.rounds import ROUND, Labelling, kind_of

GOLD = """\
gold:
  - {url: "https://site0.example/0", kind: shop}
  - {url: site1.example/1, kind: Blog, quality: 2}
"""


@pytest.fixture
def work(stocked):
    return Labelling(stocked)


def careful(row):
    if told := re.search(rf"{row['field']}: (\w+)", row["quote"]):
        return told[1]
    if row["field"] == "title":
        return "correct" if row["value"] == row["quote"] else "wrong"
    return kind_of(row["url"]) if row["field"] == "kind" else "2"


def fill(work, name, answer=careful, sheet="sheet.csv", note=""):
    rows = [row | {"verdict": answer(row), "note": note} for row in read_csv(work.folder / sheet)]
    with (work.folder / name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return work.folder / name


def but(field, pages, answer):
    def answering(row):
        is_odd_one = row["field"] == field and int(row["url"].rpartition("/")[2]) in pages
        return answer if is_odd_one else careful(row)

    return answering


def test_settled_labels_are_kept_with_their_guidelines_and_disputes_wait(work, stocked):
    drawn = work.draw()
    assert re.fullmatch(r"1\.10-[0-9a-f]{8}", drawn.guidelines)
    assert "A shop sells things" in (work.folder / "sheet.guidelines.md").read_text()
    assert read_csv(work.folder / "sheet.csv")[0]["rule"].endswith("One of: shop (it sells), blog, Café.")
    files = fill(work, "a.csv"), fill(work, "b.csv", but("kind", {0, 1}, " CAFÉ"), note="Sells coffee")
    result = work.score(*files, disagreements=work.folder / "open.csv")
    assert result.labels_kept == {"kind": 10, "quality": 12}
    kinds = work.stored("kind")
    assert all(label.value == kind_of(url) for url, label in kinds.items())
    assert {(x.by, x.source, x.guidelines, x.labellers) for x in kinds.values()} == {
        ("people", drawn.id, drawn.guidelines, ("a.csv", "b.csv"))
    }
    assert {label.value for label in work.stored("quality").values()} == {2}
    assert [row["remarks"] for row in read_csv(work.folder / "open.csv")] == ["Sells coffee"] * 2

    work.score(*files, adjudicated=fill(work, "ruling.csv", but("kind", {1}, "unsure"), "open.csv"))
    assert work.stored("kind")["https://site0.example/0"].confidence == 0.667
    assert len(work.stored("kind")) == 11
    assert "the accuracy of the values is unknown" in stocked.export().datasheet


def test_a_new_score_takes_back_what_no_longer_stands(work):
    work.draw()
    part, bad = fill(work, "a.csv", but("kind", {0}, "")), fill(work, "b.csv", but("kind", {1}, "shop"))
    work.score(bad)
    assert work.stored("kind")["https://site1.example/1"].value == "shop"
    work.score(part, bad)
    assert len(work.stored("kind")) == 11
    work.score(part, bad, without=("b.csv",), labelled_by="model")
    assert {url[-2:] for url in work.stored("quality").keys() - work.stored("kind")} == {"/0"}
    assert {label.by for label in work.stored("kind").values()} == {"model"}
    with pytest.raises(UsageError, match="`labelled_by`"):
        work.score(part, labelled_by=None)


def test_a_sheet_keeps_the_version_that_it_was_drawn_under(work):
    first, second = work.draw(), work.draw("again.csv", ROUND.replace("things", "goods"))
    assert first.guidelines != second.guidelines
    work.score(fill(work, "a.csv"))
    assert {label.guidelines for label in work.stored("kind").values()} == {first.guidelines}
    with pytest.raises(ConfigError, match="not in the same one"):
        work.score(work.folder / "a.csv", fill(work, "b.csv", sheet="again.csv"))


def test_a_pilot_shows_what_to_reword_and_keeps_nothing(work, stocked):
    work.draw(text=ROUND + "judge: title", pilot=True)
    second = fill(work, "b.csv", but("kind", {0, 2, 4, 5}, "café"), note="A shop?")
    result = work.score(fill(work, "a.csv"), second, fill(work, "c.csv", but("quality", {3}, "3,0")))
    assert [(each.answers, each.items, each.notes) for each in result.confusions[:2]] == [
        (("Café", "shop"), 3, ("A shop?",)),
        (("Café", "blog"), 1, ("A shop?",)),
    ]
    assert [(each.statistic, each.unanimous) for each in result.logged.agreements if each.label] == [
        ("Krippendorff's alpha", 8),
        ("Fleiss's kappa", 8),
        ("Krippendorff's ordinal alpha", 11),
    ]
    assert work.stored("kind") == {}
    assert "No sample has been reviewed" in stocked.export().datasheet


def test_checks_grade_each_labeller_and_are_no_part_of_the_sample(work):
    drawn = work.draw(text=ROUND + GOLD + "attention_checks: 2", size=50)
    assert (drawn.records, drawn.gold, drawn.attention_checks, drawn.values) == (8, 2, 2, 24)
    result = work.score(fill(work, "a.csv"), fill(work, "b.csv", lambda row: "?"), fill(work, "c.csv"))
    marks = {x.name: [(each.correct, each.wrong) for each in x.checks] for x in result.labellers}
    assert marks == {"a.csv": [(4, 0), (3, 0)], "b.csv": [(0, 4), (0, 3)], "c.csv": [(4, 0), (3, 0)]}
    assert len(result.labels) == 16
    assert [label.value == kind_of(url) for url, label in work.stored("kind").items()] == [True] * 8


def test_a_planted_wrong_value_does_not_lower_the_accuracy(work):
    work.draw(text="guidelines: Read the quote.\njudge: [title]\nattention_checks: 3", size=5)
    values = [row["value"] for row in read_csv(work.folder / "sheet.csv")]
    assert len(set(values)) == len(values) == 8
    result = work.score(fill(work, "a.csv"), fill(work, "b.csv", lambda row: "correct"))
    assert [(x.checks[0].correct, x.checks[0].wrong) for x in result.labellers] == [(3, 0), (0, 3)]
    assert [(each.correct, each.wrong, each.disputed) for each in result.logged.fields] == [(5, 0, 0)]


def test_checks_look_like_the_rest(stocked):
    work, places, items = Labelling(stocked, pages=30, sites=30), set(), Counter()
    gold = {"https://site0.example/0", "https://site1.example/1"}
    lengths = {each.url: len(f"{each.data['title']}\n{each.data['text']}") for each in work.records()}
    for seed in range(8):
        work.draw(f"{seed}.csv", ROUND + GOLD + "attention_checks: 2", size=20, seed=seed)
        rows = read_csv(work.folder / f"{seed}.csv")
        assert [row["field"] for row in rows] == ["kind", "quality"] * 24
        assert all(re.fullmatch("r-[0-9a-f]{20}", row["item"]) for row in rows)
        assert all(len(row["quote"]) == lengths[row["url"]] for row in rows)
        assert len({(row["rule"], row["value"], row["verdict"], row["note"]) for row in rows}) == 2
        assert set(Counter(row["group"] for row in rows).values()) == {2}
        assert rows == sorted(rows, key=lambda row: row["item"])
        places |= {n for n, row in enumerate(rows[::2]) if row["url"] in gold}
        items.update(row["item"] for row in rows[::2])
    assert len(places) > 3
    assert set(items.values()) == {1}


def test_a_round_is_scored_after_one_of_its_sites_is_erased(work):
    work.draw(text=ROUND + GOLD)
    filled = fill(work, "a.csv")
    withdraw(work.workspace, "site0.example", "Asked to.", erase=True)
    result = work.score(filled)
    assert (result.withdrawn, result.labels_kept["kind"], result.logged.checks[0].correct) == (5, 5, 2)
    assert '"kind":"shop"' not in (work.workspace.path / "private" / "reviews.jsonl").read_text()


def test_sheets_show_pseudonyms_and_a_withdrawn_persons_record_stops_counting(work, stocked):
    fields = {"author": {"type": "string", "x-personal": True}, "title": {"type": "string"}}
    names = ("Ingrid Solvang", "Tomas Reinholt")
    posts = [entry(f"https://a.example/{n}", author=x, title=f"By {x}") for n, x in enumerate(names)]
    work.job = stocked.job(posts, stocked.schema(fields))
    for name, form in (("sheet.csv", "csv"), ("tasks.json", "label-studio"), ("lines.jsonl", "doccano")):
        work.draw(name, ROUND + "judge: [author, title]", format=form)
        written = (work.folder / name).read_text()
        assert "By person-" in written and not re.search("Solvang|Reinholt", written)
    files = (
        fill(work, "a.csv", lambda row: "?", note=f"Like {names[0]}"),
        fill(work, "b.csv", but("author", {0, 1}, "no")),
    )
    withdraw_person(work.workspace, names[0], "Asked to.", erase=False, report=lambda _: None)
    result = work.score(*files, disagreements=work.folder / "open.csv")
    assert (result.withdrawn, result.logged.records) == (1, 1)
    assert not re.search("Solvang|Reinholt", f"{result}{(work.folder / 'open.csv').read_text()}")


def test_the_least_certain_labels_are_the_smallest_margins(work):
    with pytest.raises(UsageError, match="collector classify kind"):
        work.draw(least_certain=True)
    records = work.records()
    with work.workspace.write() as transaction:
        guesses = [
            (
                LabelBook(transaction).subject(r),
                StoredLabel(kind_of(r.url), 0.9, "classifier", "", margin=1 - n / 20),
            )
            for n, r in enumerate(records)
        ]
        keep_labels(transaction, work.job, "kind", guesses)
    for name, expected in (("first.csv", records[-3:]), ("second.csv", records[-6:-3])):
        work.draw(name, round=None, fields=("kind",), least_certain=True, size=3)
        assert {row["url"] for row in read_csv(work.folder / name)} == {each.url for each in expected}
        assert work.score(fill(work, f"filled-{name}", sheet=name)).labels_kept == {"kind": 3}


def test_a_classifier_learns_from_a_round_and_picks_the_next(work, stocked):
    words = {"shop": "basket checkout delivery", "blog": "yesterday thoughts diary"}
    urls = [f"https://site{n // 10}.example/{n}" for n in range(120)]
    work.job = stocked.job(entry(url, text=f"{words[kind_of(url)]} {prose(url, 8)}") for url in urls)
    work.draw(size=80, fields=("kind",))
    work.score(fill(work, "a.csv"))
    with Collection(work.workspace.path) as collection:
        collection.classify("kind")
    stored = work.stored("kind")
    assert {url: label.value for url, label in stored.items()} == {url: kind_of(url) for url in urls}
    guessed = sorted((label.margin, url) for url, label in stored.items() if label.by == "classifier")
    work.draw("next.csv", size=5, fields=("kind",), least_certain=True)
    drawn = sorted(stored[row["url"]].margin for row in read_csv(work.folder / "next.csv"))
    assert (len(guessed), drawn) == (40, [margin for margin, _ in guessed[:5]])


def test_the_manuals_round_from_the_command_line(work, cli):
    manual = (Path(__file__).parents[3] / "docs" / "review.md").read_text()
    declared = re.search("```yaml\n(.*?)```", manual, re.S)[1].replace("example.org/tides", "site0.example/0")
    (work.folder / "round.yaml").write_text(declared.replace("article, ", "article, blog, "))
    drawn = cli("review", "sample", "sheet.csv", "--round", "round.yaml").stdout
    assert "1 gold question and 3 attention checks" in drawn
    files = fill(work, "a.csv"), fill(work, "b.csv"), fill(work, "c.csv", lambda row: "?")
    scored = cli("review", "score", *files, "--labelled-by", "model", "--without", "c.csv").stdout
    assert re.search(r"b\.csv +24 +1 of 2, .* 6 of 6, ", scored)
    assert "Cohen's kappa for kind is 1.000" in scored and "kind: 8 of 8 labels kept" in scored


@pytest.mark.parametrize(
    ("field", "answer"), [("kind", "correct"), ("kind", "(none)"), ("quality", "4"), ("quality", "1.5")]
)
def test_an_answer_outside_the_choices_stops_the_score(work, field, answer):
    work.draw()
    with pytest.raises(ConfigError, match=rf"line \d+: .* is no answer for {field}"):
        work.score(fill(work, "a.csv", but(field, {5}, answer)))
    assert work.stored(field) == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected `key: value`"),
        ("judge: title", "needs `guidelines`"),
        ("guidelines: missing.md", "missing.md: cannot be read"),
        (ROUND + "lables: x", "line 9: `lables` is unknown"),
        (ROUND.replace("quality", "Title"), "line 7: a record already has"),
        (ROUND.replace("[0, 3]", "[0, 0.5]"), "line 8: write a scale"),
        (ROUND.replace("Café", "SHOP"), "line 6: .* all different"),
        (ROUND + "judge: [price]", "no field 'price'"),
        (ROUND + GOLD.replace("Blog", "news"), "line 11: 'news' is no answer"),
        (ROUND + GOLD.replace("example/1", "example/99"), "line 11: no record"),
        (ROUND + GOLD.replace("site1.example/1", "site0.example/0"), "line 10 names this record too"),
        (ROUND + "attention_checks: [Say shop]", "hold {answer}"),
        (ROUND + "attention_checks: 12", "leave no record"),
    ],
)
def test_a_faulty_round_writes_nothing(work, text, message):
    with pytest.raises(UsageError, match=message):
        work.draw(text=text)
    assert not list(work.folder.glob("sheet*"))
