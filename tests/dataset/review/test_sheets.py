import csv
import io

import pytest

from collector.dataset.columns import Column
from collector.dataset.review.values import typed
from collector.dataset.review.votes import read_verdict
from collector.errors import ConfigError
from collector.labels.review.tools import read_answers

ROWS = [
    ["item", "field", "value", "verdict", "correction"],
    ["r-0a1", "title", 'Tides; "high",\n# and low', "correct", ""],
    ["r-0a1", "author", "Staff", "wrong", "Åse Berg"],
    ["r-0b2", "title", "Moon", "ambiguous", ""],
    ["r-0b2", "author", "Staff", "", ""],
]
LABELS = [
    ("0a1", "title", "correct", ""),
    ("0a1", "author", "wrong", "Åse Berg"),
    ("0b2", "title", "ambiguous", ""),
]
NUMBER, WHOLE, DATE = Column("x", "number"), Column("x", "integer"), Column("x", format="date")
NAMES = Column("x", "array", parts=(Column("x"),))


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        saved().encode("utf-8-sig"),
        saved(delimiter=";").encode(),
        saved().replace("correction", "Correction (if wrong)").encode(),
        saved(delimiter="\t").encode("utf-16"),
        saved(lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
        ("sep=;\r\n" + saved(delimiter=";")).encode(),
        saved([["Review, second round"], [], *ROWS[:2], [""] * 5, *ROWS[2:], ["Done on Friday"]]).encode(),
        saved([["", "x", *reversed(row), ""] for row in ROWS]).encode(),
        saved([[f" {name.upper()} " for name in ROWS[0]], *ROWS[1:], *ROWS]).encode(),
        saved().replace("correct,", "TRUE,").replace("wrong", "").replace("ambiguous", " ? ").encode(),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "a.csv").write_bytes(data)
    read = (
        (each.id, each.field, read_verdict(each.verdict, corrected=bool(each.correction)), each.correction)
        for each in read_answers(tmp_path / "a.csv")
    )
    assert list(dict.fromkeys(read)) == LABELS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved().replace("Åse Berg", "Berg, Åse").encode(), "more cells than the header"),
        (saved().replace("correction", "verdict 2").encode(), "several verdict columns"),
        (saved().replace("verdict", "answer").encode(), "no header row"),
        (saved().encode("cp1252"), "CSV UTF-8"),
        (saved([ROWS[0], ROWS[4]]).encode(), "no row has a verdict"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, data, message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(ConfigError, match=message):
        read_answers(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("column", "spellings", "value"),
    [
        (NUMBER, ["1234.5", "1234,50", "1.234,50 €", "$1,234.50", "1\xa0234,5", "1'234.5"], 1234.5),
        (NUMBER, ["0,125", "0.125"], 0.125),
        (WHOLE, ["1234", "1,234", "1.234", "1234.0"], 1234),
        (
            DATE,
            ["2026-03-14", "14.03.2026", "3/14/2026", "14/3/2026", "14-Mar-2026", "March 14, 2026"],
            "2026-03-14",
        ),
        (DATE, ["2026-03-04 00:00:00", "4.3.2026", "2026/3/4"], "2026-03-04"),
        (Column("x", "boolean"), ["FALSE", "no", "FALSCH"], False),
        (Column("x", choices=("InStock", "SoldOut")), ["in stock", "INSTOCK"], "InStock"),
        (Column("x", choices=("Café", "Bar")), ["Cafe\u0301", "ｃａｆé", "café."], "Café"),
        (NAMES, ["Ames, J.\nBerg", '["Ames, J.", "Berg"]'], ["Ames, J.", "Berg"]),
        (DATE, ["(None)"], None),
        (DATE, ["14 März 2026", "14 mars 2026", "2026年3月14日"], "2026-03-14"),
        (NUMBER, ["1 1/2", "1½", "1,5 €"], 1.5),
        (WHOLE, ["1.2 million", "£1,200,000"], 1_200_000),
    ],
)
def test_a_correction_is_read_as_its_fields_type(column, spellings, value):
    assert [typed(text, column) for text in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("column", "text", "message"),
    [
        (NUMBER, "1,234", "could be 1.234 or 1234"),
        (NUMBER, "nan", "write a number"),
        (NUMBER, "12 or 13", "write a number"),
        (NUMBER, "under 12", "write a number"),
        (NUMBER, "12 kg", "write a number"),
        (WHOLE, "1.5", "whole number"),
        (DATE, "03/04/2026", "2026-03-04 or 2026-04-03"),
        (DATE, "14/03/26", "YYYY-MM-DD"),
        (DATE, "46095", "YYYY-MM-DD"),
        (Column("x"), "4.00638E+12", "rounded"),
        (Column("x", choices=("-1", "0")), "1", "write one of"),
        (Column("x", choices=("re-sign", "resign")), "RESIGN", "write one of"),
        (NAMES, "Ames, Berg", "one item or several"),
    ],
)
def test_an_ambiguous_correction_is_never_guessed(column, text, message):
    with pytest.raises(ValueError, match=message):
        typed(text, column)
