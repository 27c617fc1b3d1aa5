"""The reader's confidence in exports and samples."""

from msgspec.structs import replace

from tests.dataset.review.test_review import draw
from tests.support.datasets import entry, prose

CONFIDENCES = {"https://a.example/1": 0.95, "https://a.example/2": 0.6, "https://b.example/1": 0.2}


def stock(stocked):
    entries = [entry(url, text=prose(url, 60)) for url in (*CONFIDENCES, "https://old.example/")]
    stocked.job(
        (url, signals, replace(made, confidence=CONFIDENCES.get(url))) for url, signals, made in entries
    )


def test_rows_have_it_and_the_datasheet_counts_sure_rows_by_site(stocked):
    stock(stocked)
    output = stocked.export()
    assert {row["url"]: row["confidence"] for row in output.rows} == CONFIDENCES | {
        "https://old.example/": None
    }
    assert output.manifest["counts"]["sure"] == {
        "b.example": {"sure": 0, "of": 1},
        "a.example": {"sure": 2, "of": 2},
    }
    assert "| b.example | 0 of 1 | 0% |" in output.datasheet


def test_where_tests_it(stocked):
    stock(stocked)
    assert [row["url"] for row in stocked.export(where=("confidence>=0.8",)).rows] == ["https://a.example/1"]


def test_the_least_certain_sample_draws_the_doubtful_texts(stocked):
    stock(stocked)
    drawn = {row["url"] for row in draw(stocked, size=2, least_certain=True)}
    assert drawn == {"https://b.example/1", "https://a.example/2"}
