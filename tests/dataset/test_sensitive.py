import pytest

from collector.config.policy_file import load_policy
from collector.errors import ConfigError
from collector.page.words import words_of
from collector.privacy.sensitive import find_sensitive
from tests.support.datasets import entry, read_csv

SAID = {
    "I was diagnosed with type 2 diabetes last year.": "health",
    "My depression got worse in winter.": "health",
    "Our youngest daughter has severe asthma.": "health",
    "Ich leide seit Jahren an Depressionen.": "health",
    "Ann Holt, 54, is a practising Catholic.": "religion",
    "As a Muslim woman, I find that odd.": "religion",
    "My neighbour is gay.": "sexuality",
    "[NAME] came out as bisexual in May.": "sexuality",
    "She is of Kurdish descent.": "ethnicity",
    "He voted Labour all his life.": "politics",
    "Er ist seit 1990 Mitglied der SPD.": "politics",
    "Das sagte Karin Albers (CDU) am Montag.": "politics",
    "Priya has epilepsy.": "health",
    "Mr. Holt was convicted of fraud in 2019.": "criminal-record",
    "Der 34-Jährige wurde zu zwei Jahren Haft verurteilt.": "criminal-record",
}
TOPICS = [
    "Diabetes is a disease of the pancreas.",
    "The Catholic church was built in 1210.",
    "I have read a lot about cancer.",
    "She was here. Asthma is common.",
    "I have a black cat, and my phone is white.",
    "I was charged twice for the ticket.",
    "We have disabled the old login.",
    "Die SPD will das Gesetz ändern.",
]


@pytest.mark.parametrize("text", [*SAID, *TOPICS])
def test_a_term_counts_only_when_it_is_said_of_someone(text):
    assert list(find_sensitive(text, words_of(text))) == ([SAID[text]] if text in SAID else [])


def rows():
    texts = ["My neighbour is gay.", "My neighbour is tall.", "I have asthma.", "I have asthma."]
    return [entry(f"https://site{n}.example/", text=text) for n, text in enumerate(texts)]


def test_released_rows_are_counted_and_listed(stocked):
    stocked.job(rows())
    output = stocked.export()
    texts = {row["id"]: row["data"]["text"] for row in output.rows}
    listed = {(texts[line["record"]], line["category"]) for line in read_csv(output.folder / "sensitive.csv")}
    assert listed == {("My neighbour is gay.", "sexuality"), ("I have asthma.", "health")}
    assert output.manifest["sensitive"] == {
        "rows": 2,
        "categories": {"health": 1, "sexuality": 1},
        "dropped": {},
    }
    assert "sensitive.csv" in output.manifest["files"]
    assert "was not measured" in output.datasheet


def test_a_policy_drops_them_and_says_whom(stocked):
    stocked.job(rows(), drop_sensitive=["sexuality"])
    output = stocked.export()
    assert output.reasons["https://site0.example/"] == "sensitive"
    assert output.report.filters["sensitive"]["sites"] == {"site0.example": {"excluded": 1, "of": 1}}
    assert output.report.sensitive == {
        "rows": 1,
        "categories": {"health": 1},
        "dropped": {"sexuality: gay": 1},
    }
    assert b"neighbour is gay" not in output.everything


def test_the_policy_keys_as_people_write_them(tmp_path):
    def loaded(text):
        (tmp_path / "p.yaml").write_text(text)
        return load_policy(tmp_path / "p.yaml")

    assert loaded("drop_sensitive: Health, criminal record").drop_sensitive == ("health", "criminal-record")
    assert len(loaded("drop_sensitive: all").drop_sensitive) == 6
    assert loaded("mask_names_from: Model input").mask_names_from == "model-input"
    assert not {"drop_sensitive", "mask_names_from"} & set(loaded("name: x").stored)
    with pytest.raises(ConfigError, match="'health', 'religion'"):
        loaded("drop_sensitive: [helth]")
    with pytest.raises(ConfigError, match="did you mean mask_names_from"):
        loaded("mask_names: true")
