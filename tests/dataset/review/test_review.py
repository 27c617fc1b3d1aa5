import csv
from collections import Counter

import pytest
from msgspec.structs import replace

from collector.dataset.withdraw import withdraw
from collector.errors import ConfigError, DamagedEvidence, UsageError
from collector.labels.review.sample import sample
from collector.labels.review.score import score
from collector.ledger.records import Rejection
from collector.options.labels import SampleOptions, ScoreOptions
from tests.support.datasets import entry, read_csv

A, B = "https://a.example", "https://b.example"


def products(site, count):
    return [entry(f"{site}/{n}", name=f"Lamp {site[8]}{n}", price=10 + n) for n in range(count)]


def draw(stocked, name="sample.csv", **options):
    sample(stocked.workspace, stocked.folder / name, SampleOptions(**options))
    return read_csv(stocked.folder / name)


def fill(stocked, name, rows, answers=None, default="correct"):
    """`answers` maps a URL to a verdict, or to a verdict and a correction."""
    with (stocked.folder / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        for row in rows:
            verdict, _, correction = (answers or {}).get(row["url"], default).partition(" ")
            writer.writerow({**row, "verdict": verdict, "correction": correction})
    return stocked.folder / name


def prices(out):
    return {row["url"]: row["data"]["price"] for row in out.rows}


def test_a_sample_is_seeded_and_sees_small_groups(stocked):
    stocked.job(products(A, 40) + products(B, 3), "product")
    rows = draw(stocked, size=10, fields=("price",))
    assert Counter(row["group"] for row in rows) == {"a.example": 7, "b.example": 3}
    assert all(float(row["value"]) == float(row["quote"]) and "pays now" in row["rule"] for row in rows)
    assert draw(stocked, "same.csv", size=10, fields=("price",)) == rows
    assert draw(stocked, "other.csv", size=10, fields=("price",), seed=1) != rows
    with pytest.raises(UsageError, match="already exists"):
        draw(stocked)


def test_the_least_certain_come_first_and_cells_are_safe(stocked):
    url, signals, content = entry(f"{B}/odd", name="=HYPERLINK(1) jane@example.org")
    doubtful = replace(content, rejected=(Rejection("price", 5, "", "not-in-quote"),))
    stocked.job([*products(A, 9), (url, signals, doubtful)], "product")
    rows = draw(stocked, size=1, least_certain=True, fields=("name", "price"))
    assert [row["value"] for row in rows] == ["'=HYPERLINK(1) [EMAIL]", "(none)"]
    score(stocked.workspace, [fill(stocked, "a.csv", rows)], ScoreOptions())
    assert "does not stand for the rest" in stocked.export().datasheet


def test_accuracy_comes_with_counts_intervals_and_a_weighted_estimate(stocked):
    stocked.job(products(A, 90) + products(B, 10), "product")
    rows = draw(stocked, size=20, fields=("price",))
    answers = {f"{B}/{n}": "wrong" for n in range(9)} | {f"{B}/9": "ambiguous"}
    result = score(
        stocked.workspace, [fill(stocked, "a.csv", rows, answers)], ScoreOptions(labelled_by="model")
    )
    (price,) = result.logged.fields
    assert (price.correct, price.wrong, price.ambiguous, price.thin) == (10, 9, 1, True)
    assert [(group.name, group.accuracy) for group in result.groups] == [("a.example", 1), ("b.example", 0)]
    assert result.logged.estimates["price"].accuracy == pytest.approx(90 / 99)
    datasheet = stocked.export().datasheet
    assert "Records labelled: 20 of 100, by a model" in datasheet
    assert "| price | 10 of 19 | 52.6% (31.7% to 72.7%) | 1 | 0 | thin | 90.9%" in datasheet
    withdraw(stocked.workspace, "b.example", "Asked to.")
    assert b"b.example" not in stocked.export().everything


def test_disagreements_wait_for_the_adjudicator_and_settled_corrections_are_exported(stocked):
    stocked.job(products(A, 4), "product")
    rows = draw(stocked, fields=("price",))
    first = fill(
        stocked, "a.csv", rows, {f"{A}/0": "wrong 77123,5", f"{A}/1": "wrong 21", f"{A}/2": "wrong 31"}
    )
    second = fill(stocked, "b.csv", rows[::-1], {f"{A}/0": "wrong 77123.50", f"{A}/2": "wrong 32"})
    sheet = stocked.folder / "open.csv"
    result = score(stocked.workspace, [first, second], ScoreOptions(disagreements=sheet))
    assert (result.logged.agreement.statistic, result.logged.agreement.value) == ("Cohen's kappa", 0.5)
    assert result.logged.fields[0].disputed == 1
    assert {row["url"] for row in read_csv(sheet)} == {f"{A}/1", f"{A}/2"}
    out = stocked.export()
    assert prices(out) == {f"{A}/0": 77123.5, f"{A}/1": 11, f"{A}/2": 12, f"{A}/3": 13}
    (corrected,) = (row for row in out.rows if row["corrected"])
    assert {"field": "price", "quote": "", "method": "corrected"} in corrected["evidence"]
    assert all(b"77123.5" not in file.read_bytes() for file in stocked.workspace.path.glob("ledger*"))

    ruling = fill(stocked, "ruling.csv", read_csv(sheet), {f"{A}/2": "wrong (none)"})
    result = score(stocked.workspace, [first, second], ScoreOptions(adjudicated=ruling, labelled_by="people"))
    assert not any(label.contested for label in result.labels)
    out = stocked.export()
    assert prices(out) == {f"{A}/0": 77123.5, f"{A}/1": 11, f"{A}/2": None, f"{A}/3": 13}
    assert out.datasheet.count("Records labelled") == 1


def test_three_labellers_get_alpha_and_a_majority(stocked):
    stocked.job(products(A, 3), "product")
    rows = draw(stocked, fields=("price",))
    answers = [{f"{A}/0": "wrong 5"}, {f"{A}/0": "wrong"}, {f"{A}/1": "ambiguous"}]
    files = [fill(stocked, f"{n}.csv", rows, each) for n, each in enumerate(answers)]
    result = score(stocked.workspace, files, ScoreOptions(by="name"))
    assert result.logged.agreement.statistic == "Krippendorff's alpha"
    assert {x.url[-1]: x.outcome for x in result.labels} == {"0": "wrong", "1": "correct", "2": "correct"}
    assert (len(result.groups), result.logged.groups, result.corrections) == (3, (), 1)


def test_a_correction_follows_the_value_and_can_be_taken_back(stocked):
    stocked.job(products(A, 1), "product")
    rows = draw(stocked, fields=("price",))
    score(stocked.workspace, [fill(stocked, "a.csv", rows, default="wrong 5")], ScoreOptions())
    same = stocked.job(products(A, 1), "product")
    changed = stocked.job([entry(f"{A}/0", price=12)], "product")
    assert [prices(stocked.export(jobs=(job,)))[f"{A}/0"] for job in (same, changed)] == [5, 12]
    score(stocked.workspace, [fill(stocked, "a.csv", rows)], ScoreOptions())
    assert prices(stocked.export(jobs=(same,))) == {f"{A}/0": 10}


def test_an_edited_correction_is_noticed_and_an_erased_one_is_gone(stocked):
    stocked.job(products(A, 1) + products(B, 1), "product")
    filled = fill(stocked, "a.csv", draw(stocked, fields=("name",)), {f"{A}/0": "wrong Alamp"}, "wrong Blamp")
    score(stocked.workspace, [filled], ScoreOptions())
    private = stocked.workspace.path / "private" / "corrections.jsonl"
    withdraw(stocked.workspace, "a.example", "Asked to.", erase=True)
    assert score(stocked.workspace, [filled], ScoreOptions()).withdrawn == 1
    assert "Alamp" not in private.read_text()
    assert [row["data"]["name"] for row in stocked.export().rows] == ["Blamp"]
    private.write_text(private.read_text().replace("Blamp", "Clamp"))
    with pytest.raises(DamagedEvidence, match="lacks the logged correction"):
        stocked.export()


def test_one_bad_sheet_logs_nothing(stocked):
    stocked.job(products(A, 2), "product")
    rows = draw(stocked, fields=("price",))
    good = fill(stocked, "good.csv", rows, default="wrong 5")
    bad = {
        "breaks the schema": fill(stocked, "a.csv", rows, default="wrong -5"),
        "line 2: 'x' is no verdict": fill(stocked, "d.csv", rows, default="x"),
        "a value with a correction is wrong": fill(stocked, "e.csv", rows, default="correct 5"),
        "line 3: this value has another answer on line 2": fill(
            stocked, "f.csv", [rows[0], {**rows[0], "url": ""}], {"": "no"}
        ),
        "not in a sample": fill(stocked, "b.csv", [{**rows[0], "item": "r-00"}]),
        "no field 'cost'": fill(stocked, "c.csv", [{**rows[0], "field": "cost"}]),
    }
    for message, file in bad.items():
        with pytest.raises(ConfigError, match=message):
            score(stocked.workspace, [good, file], ScoreOptions())
    with pytest.raises(UsageError, match="once"):
        score(stocked.workspace, [good, good], ScoreOptions())
    assert "No sample has been reviewed" in stocked.export().datasheet


def test_from_the_command_line(stocked, cli):
    stocked.job(products(A, 2), "product")
    assert "Wrote 2 values to review.csv" in cli("review", "sample", "--fields", "price").stdout
    rows = read_csv(stocked.folder / "review.csv")
    files = fill(stocked, "a.csv", rows), fill(stocked, "b.csv", rows, {f"{A}/0": "wrong"})
    printed = cli("review", "score", *files).stdout
    assert all(part in printed for part in ("1 of 1", "Cohen's kappa is 0.000", "1 disagreement."))
