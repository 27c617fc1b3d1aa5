"""Splitting a text into words, and identifying its language."""

import random
import unicodedata

import pytest

from collector.dataset.language import language_of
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
