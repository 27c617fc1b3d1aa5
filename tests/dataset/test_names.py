import re

import pytest

from collector.dataset.names import without_paths
from collector.errors import UsageError
from collector.llm.pretrained import catalog
from tests.support.datasets import entry, read_csv
from tests.support.pretrained import needs_english, needs_german

ENGLISH = "The harbour master, Margaret O. Whitcombe, said that the ferry to Dover would not sail on Monday."
GERMAN = "Die Richterin befragte den Zeugen Jürgen Oberländer, der am Abend aus Hamburg gekommen war."
FRENCH = (
    "Le maire de la commune, Antoine Lefebvre, a annoncé hier que les travaux commenceraient au printemps."
)
CHINESE = "市长王建国昨天宣布，新的大桥将在明年春天开工建设。"


@needs_english
def test_names_leave_every_file_and_other_languages_are_dropped(stocked, real_workers, tmp_path, monkeypatch):
    english = catalog.ENGLISH_NAMES.folder
    monkeypatch.setenv("COLLECTOR_MODELS", str(tmp_path))
    catalog.ENGLISH_NAMES.folder.symlink_to(english)
    mixed = f"{ENGLISH * 6}\n{FRENCH} Personne ne s'y est opposé à ce jour."
    own = {"title": "WHITCOMBE speaks", "text": ENGLISH, "quotes": {"text": ENGLISH[4:]}}
    stocked.job(
        [
            entry("https://a.example/by/margaret-whitcombe", **own),
            *(
                entry(f"https://b.example/lefebvre/{n}", text=text)
                for n, text in enumerate((GERMAN, FRENCH, CHINESE, mixed))
            ),
            entry(
                "https://a.example/by/margaret-whitcombe/list?of=whitcombe", text=ENGLISH, flags=("listing",)
            ),
        ]
    )
    output = stocked.export(mask_names=True, formats=("jsonl", "csv", "markdown"))
    (row,) = output.rows
    assert row["data"]["text"] == ENGLISH.replace("Margaret O. Whitcombe", "[NAME]")
    assert (row["data"]["title"], row["url"]) == ("[NAME] speaks", "https://a.example/by/[NAME]")
    for name in ("whitcombe", "margaret", "oberl", "lefebvre", "王建国"):
        assert name.encode() not in output.everything.lower()
    assert output.report.gates["personal-details"].reasons == {"unread-language": 4}
    assert "only in en: 4 (fr 2, de 1, zh 1). `collector download names` gets the other" in output.datasheet
    assert output.manifest["names_masked_by"] == {"en": "dslim/bert-base-NER@d1a3e8f"}
    assert "names remain" not in output.datasheet
    masked = read_csv(output.folder / "masked.csv")
    assert {"record": row["id"], "field": "text", "kind": "name", "count": "1"} in masked


@needs_english
def test_a_policy_asks_and_a_long_markdown_text_is_read_to_its_end(stocked):
    filler = "The tide came in over the flats and the boats swung round on their moorings. " * 30
    text = f"{filler}Write to a@b.org, said **Tobias Lindqvist** to Li Wei(李伟)."
    schema = stocked.schema({"text": {"type": "string", "x-format": "markdown"}})
    stocked.job([entry("https://a.example/", text=text)], schema, mask_names_from="export")
    masked = stocked.export().rows[0]["data"]["text"]
    assert masked == rf"{filler}Write to [EMAIL], said **[NAME]** to [NAME]\([NAME])."


@needs_english
def test_titles_acronyms_and_common_words_are_no_names(stocked):
    text = "Quick and Cheap\nWe have been seeing Doctor Hank for years, and it looks as if NASA is too."
    stocked.job([entry("https://a.example/", text=text)])
    assert stocked.export(mask_names=True).rows[0]["data"]["text"] == text.replace("Hank", "[NAME]")


@needs_german
def test_each_passage_goes_to_the_model_for_its_language(stocked):
    mixed = f"{ENGLISH * 4}\n{GERMAN} {GERMAN}"
    url = "https://a.example/j%C3%BCrgen_oberlaender"
    stocked.job([entry(url, text=GERMAN), entry("https://b.example/", text=mixed)])
    german, both = sorted(stocked.export(mask_names=True).rows, key=lambda row: row["site"])
    assert german["data"]["text"] == GERMAN.replace("Jürgen Oberländer", "[NAME]")
    assert (german["url"], german["language"]) == ("https://a.example/[NAME]_[NAME]", "de")
    assert both["data"]["text"] == re.sub("Jürgen Oberländer|Margaret O. Whitcombe", "[NAME]", mixed)


@needs_german
def test_a_byline_is_not_read_as_the_end_of_the_title(stocked):
    stocked.job(
        [entry("https://a.example/", title="USA stoppen Tanker", author="Jakob Hartung", text=GERMAN)]
    )
    assert stocked.export(mask_names=True).rows[0]["data"]["author"] == "[NAME]"


def test_paths_are_cut_from_words_that_no_model_reads():
    note = "Failed: https://a.example:81/by/jo-ng?q=1. Disallow: /jo-ng (line 2), 3/4 of https://b.example/"
    assert (
        without_paths(note)
        == "Failed: https://a.example:81/…. Disallow: /… (line 2), 3/4 of https://b.example/"
    )


def test_without_it_the_datasheet_says_that_names_remain(stocked):
    stocked.job([entry("https://a.example/", text=ENGLISH)])
    output = stocked.export()
    assert output.rows[0]["data"]["text"] == ENGLISH
    assert "names remain in the text" in output.datasheet
    assert output.manifest["names_masked_by"] is None


def test_nothing_is_exported_without_the_model_or_with_a_damaged_one(stocked, tmp_path, monkeypatch):
    monkeypatch.setenv("COLLECTOR_MODELS", str(tmp_path / "models"))
    stocked.job([entry("https://a.example/", text=ENGLISH)], mask_names_from="export")
    with pytest.raises(UsageError, match=r"is not in .*run `collector download names`"):
        stocked.export(tmp_path / "out")
    (folder := catalog.ENGLISH_NAMES.folder).mkdir(parents=True)
    for name in (catalog.GRAPH, catalog.VOCABULARY, catalog.CHECKSUMS):
        (folder / name).write_text("cut short")
    with pytest.raises(UsageError, match="is damaged"):
        stocked.export(tmp_path / "out")
    with pytest.raises(UsageError, match="contradicts the policy"):
        stocked.export(tmp_path / "out", keep_personal=True)
    assert not (tmp_path / "out").exists()
