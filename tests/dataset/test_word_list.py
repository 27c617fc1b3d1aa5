import pytest

from collector.dataset.filters import WordList
from collector.errors import ConfigError


def listed(tmp_path, text):
    (tmp_path / "words").write_text(text, encoding="utf-8")
    return WordList(tmp_path / "words")


@pytest.mark.parametrize(
    "text",
    [
        "# gambling\ncasino # and the like\n\nFree  Spins\n",
        "casino, free spins",
        "* casino\n* free spins\n",
        "word,category\ncasino,gambling\nfree spins,gambling\n",
        'Our list\n\nwhy;Term\n"ads; scams";casino\nads;free spins\n',
    ],
)
def test_only_the_words_are_taken(tmp_path, text):
    found = listed(tmp_path, text)
    assert (found.phrases, found.literals) == ({"casino", "free spins"}, set())


def test_a_table_with_no_heading_is_ambiguous(tmp_path):
    with pytest.raises(ConfigError, match="which column holds the words"):
        listed(tmp_path, "casino,gambling\nviagra,pharma\n")


@pytest.mark.parametrize(
    ("text", "found"), [("A pass in C", None), ("Written in C++.", "c++"), ("an a$$", "a$$"), ("win🎰", "🎰")]
)
def test_an_entry_with_symbols_is_matched_as_it_is_written(tmp_path, text, found):
    assert listed(tmp_path, "a$$\nC++\n🎰\n").found_in(text) == found
