"""The costly work on one row that needs nothing but the row. Workers run it, so it imports no SQL."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

from rensa import RMinHash

from collector.dataset.language import language_of
from collector.page.words import ADDRESS, SENTENCE_END, runs_of, words_of
from collector.privacy.masking import Detail
from collector.privacy.sensitive import find_sensitive
from collector.privacy.values import Masker
from collector.values import Json

SHINGLE_WORDS = 5
HASHES = 128
PASSAGE_BYTES = 150  # about 25 words, within one paragraph
LINE_WORDS = 0xFFFF  # the bits of a line's hash that hold its number of words
_SEED = 1
_WIDEST = 4  # bytes that a character takes
_REPEATED_RUN = 3

# English words for groups of people, whose texts filters and toxicity models tend to exclude.
# A term, and then its other forms. Some also have other senses, so a count is a reason to look, no more.
_IDENTITY_TERMS = """
gay gays, lesbian lesbians, bisexual bisexuals, homosexual homosexuals, queer, lgbt lgbtq lgbtqia,
straight, heterosexual heterosexuals, transgender trans, nonbinary, intersex,
woman women, man men, female females, male males, feminist feminists,
black, white, african africans, asian asians, arab arabs, latino latinos latina latinas latinx,
hispanic hispanics, indigenous aboriginal, roma romani, indian indians, chinese, mexican mexicans,
european europeans, american americans, immigrant immigrants migrant migrants, refugee refugees,
muslim muslims islam islamic, jewish jew jews judaism, christian christians christianity,
catholic catholics, hindu hindus hinduism, sikh sikhs, buddhist buddhists buddhism, atheist atheists,
disabled disability disabilities, deaf, blind, autistic autism, elderly
"""
_TERM_OF = {form: forms.split()[0] for forms in _IDENTITY_TERMS.split(",") for form in forms.split()}


class Masked(NamedTuple):
    data: Json
    quotes: dict[str, str]
    url: str
    found: list[tuple[str, Detail]]  # each with the path of its field


class Measures(NamedTuple):
    """What the filters and the search for copies need to know of a row's text."""

    language: str
    words: int
    repetition: float  # 0 unless it was asked for
    identity_terms: list[str]
    sensitive: dict[str, str]
    signature: bytes
    passages: list[int]
    lines: list[int]


def masked(data: Json, quotes: dict[str, str], url: str, personal: bool) -> Masked:
    """Mask the keys in a record, and with `personal` the personal details too."""
    masker = Masker(personal=personal)
    (data, quotes), url = masker.throughout(lambda: (masker.record(data, quotes), masker.text(url, "url")))
    return Masked(data, quotes, url, masker.found)


def measured(text: str, own: str | None, language: str | None, with_repetition: bool) -> Measures:
    """Measure a row's text. For a reply, `own` is the part that it does not quote.

    Its `language` is identified unless it is given.
    """
    words = words_of(text)
    return Measures(
        language=language or language_of(text),
        words=len(words),
        repetition=repetition(words) if with_repetition else 0,
        identity_terms=identity_terms(words),
        sensitive=find_sensitive(text, words),
        signature=signature(words, text) if own is None else signature(words_of(own), own),
        passages=passages_of(text),
        lines=lines_of(text if own is None else own),
    )


def identity_terms(words: Iterable[str]) -> list[str]:
    """Return the terms for groups of people among a text's words, as `words_of` gives them."""
    return sorted({_TERM_OF[form] for form in _TERM_OF.keys() & words})


def repetition(words: list[str]) -> float:
    """Return the share of a text's three-word runs that repeat an earlier one."""
    runs = list(runs_of(words, _REPEATED_RUN))
    return 1 - len(set(runs)) / len(runs) if runs else 0


def signature(words: list[str], text: str) -> bytes:
    """Return a text's MinHash signature.

    A text that is too short for shingles is like only itself.
    """
    hashes = RMinHash(HASHES, _SEED)
    hashes.update(list(runs_of(words, SHINGLE_WORDS)) or [text])
    return array("I", hashes.digest()).tobytes()


def passages_of(text: str) -> list[int]:
    """Hash the passage that starts at each sentence, whatever its case, punctuation and links.

    An excerpt runs short paragraphs together and cuts the last, so whole paragraphs would not match.
    """
    hashes = []
    for line in text.split("\n"):
        if _WIDEST * len(line) < PASSAGE_BYTES:
            continue
        passage = b""
        for sentence in reversed(SENTENCE_END.split(ADDRESS.sub("", line))):
            if words := " ".join(words_of(sentence[: 3 * PASSAGE_BYTES])):
                passage = (f"{words} ".encode() + passage)[:PASSAGE_BYTES]
                if len(passage) == PASSAGE_BYTES:
                    hashes.append(_hashed(passage))
    return list(dict.fromkeys(hashes))


def lines_of(text: str) -> list[int]:
    """Hash each distinct line, whatever its case, punctuation and links. The hash also holds its length."""
    lines = filter(None, map(words_of, filter(None, ADDRESS.sub("", text).split("\n"))))
    hashes = (
        _hashed(" ".join(words).encode()) & ~LINE_WORDS | min(len(words), LINE_WORDS) for words in lines
    )
    return list(dict.fromkeys(hashes))


def _hashed(data: bytes) -> int:
    """Return a hash that, unlike Python's own, is the same in every process."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)
