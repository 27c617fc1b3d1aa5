"""Splitting a text into words, and identifying its language."""

import random
import unicodedata

import pytest

from collector.dataset.language import _language_model, language_of
from collector.page import words

TEXTS = (
    "The ferry leaves the harbour at six, unless the wind rises – and it’s rising now.",
    "DIE FÄHRE VERLÄSST DEN HAFEN UM SECHS UHR, WENN DER WIND NICHT ZUNIMMT.",
    "Le bateau quitte le port a\u0300 six heures, sauf si le vent se le\u0300ve.",
    "Паром выходит из гавани в шесть часов, если не поднимется ветер.",
    "フェリーは風が強くならなければ６時に港を出ます。ｆｅｒｒｙ_1",
    "नौका छह बजे बंदरगाह से निकलती है, अगर हवा तेज़ न हो।",
)


def test_words_are_those_of_the_pattern():
    chance = random.Random(1)
    for text in (
        *TEXTS,
        *("".join(chance.choices("".join(TEXTS) + "\u2028\xa0\x1f", k=40)) for _ in range(300)),
    ):
        assert words.words_of(text) == words._WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def test_languages_are_identified_in_any_script_and_case():
    pytest.importorskip("py3langid")
    found = [language_of(text) for text in ("12 34", *TEXTS)]
    assert found == ["unknown", "en", "de", "fr", "ru", "ja", "hi"]


def test_the_cached_model_ranks_alike_and_a_cut_cache_is_written_again(tmp_path, monkeypatch):
    pytest.importorskip("py3langid")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load = _language_model.__wrapped__
    unpacked = load()
    [table] = tmp_path.rglob("nb_ptc.npy")
    whole = table.read_bytes()
    table.write_bytes(whole[: len(whole) // 2])
    load()
    assert table.read_bytes() == whole
    cached = load()
    assert not cached.nb_ptc.flags.writeable  # it is the file
    assert [cached.rank(text) for text in TEXTS] == [unpacked.rank(text) for text in TEXTS]
