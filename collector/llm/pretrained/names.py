"""Finds people's names in running text, with the model for each line's language."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, final

from collector.errors import UnreadablePage
from collector.llm.pretrained import catalog
from collector.llm.pretrained.bert import loaded
from collector.privacy.masking import NAME, PLACEHOLDER, Detail
from collector.privacy.people.ownership import PSEUDONYM, WITHDRAWN_PERSON
from collector.privacy.people.spelling import WORDS, folded, spellings, words_in
from collector.privacy.people.vocabulary import TITLES

Span = tuple[int, int]

_PERSON, _BODY_OR_PLACE = slice(3, 5), slice(5, 9)  # the English model's PER, and its ORG and LOC
_SURE = 0.5  # the probability from which a word is masked wherever else it stands
_LEAST, _CERTAIN = 0.13, 0.95
_MOST_OTHER = 0.3  # of a doubtful word, the probability that it names a body or a place
_ACRONYM = re.compile(r'(?:(?<=[a-z,] )|(?<=[("]))[A-Z]{4,5}\b(?! [A-Z]{2})')
_CAPITALS, _OPEN_LINE_END = re.compile(r"\b[A-Z]{4,}\b"), re.compile(r"(?<=\w)\n")
_SHORTEST_REPEAT = 3
_ADDRESS = re.compile(r"(?:https?://|www\.)[^\s/<>\"()]*+([^\s<>\"()]*)|(?<=\]\()([^\s()]+)")
# What would only distract a model, and what already stands for a person.
_NOT_PROSE = re.compile(rf"{PLACEHOLDER}|{PSEUDONYM}|{WITHDRAWN_PERSON}|\\[nt]?|[*`]+|(?<!\S)#+ ")
_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = r"[^\W\d_A-Za-zª-ͯḀ-ỿ℀-⅏ﬀ-ﬆ]"  # a letter that is not Latin
_UNREAD_WORD = re.compile(rf"{_OTHER_SCRIPT}(?:[\u0300-\u036f\u0900-\u0dff]|{_OTHER_SCRIPT})+")
_INSIDE_NAME = re.compile(
    r"[-'’]|\.? ?|\xa0| (?:[A-Z]\.? |(?:van|von|de|der|den|del|di|da|du|la|le|bin|ibn|al|el)[ -]){1,2}"
)
_LONG_QUOTE = 40
UNREAD_LANGUAGE = "unread-language"
_NO_LANGUAGE = "zxx"
_OWN_PASSAGE = 45  # bytes of letters, from which a line is judged by itself
# By how much another language must be likelier. Posts and lists of names look a little like many.
_MARGIN, _MARGIN_OF_PASSAGE = 1.5, 3.5
_HEAD_START = 0.5


@dataclass(frozen=True)
class FoundNames:
    """Where some texts have names, and the language in which they were read."""

    language: str
    details: list[list[Detail]]  # for each text


@final
@dataclass(frozen=True)
class NameFinder:
    """Finds names with the installed models. It holds only paths, so that it can be sent to a worker."""

    folders: dict[str, Path]  # by language
    models: dict[str, str]

    @classmethod
    def installed(cls) -> Self:
        """Return a finder with each language's model that has been downloaded. Raises if there is none."""
        offered = [model for model in catalog.MODELS if model.purpose == "names"]
        there = [model for model in offered if model.folder.exists()] or offered
        return cls({m.language: catalog.installed(m) for m in there}, {m.language: m.name for m in there})

    def find(self, texts: Sequence[str], known: Iterable[str] = ()) -> FoundNames:
        """Find the names in the texts of one document.

        A name that is found in one text is masked in all, as are the `known`.

        Raises `UnreadablePage` if some of it is in a language that no model here reads.
        """
        document, starts = _joined(texts)
        prose = _NOT_PROSE.sub(_blank, _ADDRESS.sub(_blank, document))
        language, of_lines = _line_languages(prose, self.folders)
        lines = list(zip(prose.split("\n"), of_lines, strict=True))
        spans, sure = [], set(_WORD.findall(" ".join(known)))
        for code in dict.fromkeys(of_lines):
            own = "\n".join(line if its == code else " " * len(line) for line, its in lines)
            own = _OPEN_LINE_END.sub(".", own)  # or a model would read a title and a byline as one sentence
            for start, end, probability in _READERS[code](self.folders[code], own):
                if _WORD.search(own, start, end) and own[start:end].lower() not in TITLES:
                    spans.append((start, end))
                    if probability >= _SURE:
                        sure.add(own[start:end])
        spans += _repeats(prose, sure)
        spans += (found.span() for found in _UNREAD_WORD.finditer(prose))  # any of them may be a name
        spans += _in_addresses(document, [document[slice(*span)] for span in _whole_names(document, spans)])
        marks = bytearray(len(document))
        for start, end in _whole_names(document, spans):
            marks[start:end] = b"x" * (end - start)
        pieces = (marks[start : start + len(text)] for text, start in zip(texts, starts, strict=True))
        return FoundNames(
            language, [[Detail(NAME, *m.span()) for m in re.finditer(b"x+", p)] for p in pieces]
        )


def _joined(texts: Sequence[str]) -> tuple[str, list[int]]:
    """Join the texts into one, and return it with where each starts.

    A quote is mostly a value over again, which need not be read twice.
    """
    longest = max(texts, key=len, default="")
    starts, quotes, position = dict[str, int](), {}, 0
    for text in dict.fromkeys(texts):
        if _LONG_QUOTE <= len(text) < len(longest) and (place := longest.find(text)) >= 0:
            quotes[text] = place
        else:
            starts[text] = position
            position += len(text) + 1
    return "\n".join(starts), [starts[longest] + quotes[t] if t in quotes else starts[t] for t in texts]


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _english(folder: Path, text: str) -> Iterator[tuple[int, int, float]]:
    """Yield each word that may be a name, with the probability. The model learned from newswire."""
    import numpy as np

    bert = loaded(folder)
    for start, end, logits in bert.by_word(_CAPITALS.sub(lambda word: word[0].title(), text)):
        odds, word = np.exp(logits), text[start:end]
        shares = (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)
        person, other = shares[_PERSON].sum(), shares[_BODY_OR_PLACE].sum()
        if person < _LEAST or (person < _SURE and other > _MOST_OTHER):
            continue
        # Its capital alone makes a word such as `Quick`, or an acronym, look a little like a name.
        is_common = word[0].isupper() and bert.tokenizer.token_to_id(word.lower()) is not None
        if person >= (_CERTAIN if _ACRONYM.match(text, start) else _SURE if is_common else _LEAST):
            yield start, end, person


def _german(folder: Path, text: str) -> Iterator[tuple[int, int, float]]:
    import numpy as np

    head = np.load(folder / catalog.HEAD, allow_pickle=False)
    for start, end, states in loaded(folder).by_word(text):
        if (person := 1 / (1 + np.exp(-states.mean(axis=0) @ head[:-1] - head[-1]))) >= 0.25:
            yield start, end, person


_READERS = {"en": _english, "de": _german}


def _repeats(prose: str, names: set[str]) -> Iterator[Span]:
    """Yield the other places of known names, also in capitals and with a German genitive's `s`."""
    known = {name.casefold() for name in names if len(name) >= _SHORTEST_REPEAT and name[0].isupper()}
    for word in _WORD.finditer(prose) if known else ():
        if word[0][0].isupper() and not known.isdisjoint((key := word[0].casefold(), key.removesuffix("s"))):
            yield word.span()


def _in_addresses(document: str, names: list[str]) -> Iterator[Span]:
    """Yield the names in a path or query, as in `/author/jurgen-roth` and `/@JurgenRoth`."""
    spelt = (words for name in set(names) for words in (*words_in(name), *spellings(name)))
    slugs = {word for words in spelt for word in words.split() if len(word) >= _SHORTEST_REPEAT}
    slugs |= {word for name in names if not name.isascii() for word in words_in(name) if not word.isascii()}
    for address in _ADDRESS.finditer(document) if slugs else ():
        for word in WORDS.finditer(document, *address.span(address.lastindex or 0)):
            if word[1] and folded(word[1]) in slugs:
                yield word.span()


def _whole_names(text: str, spans: list[Span]) -> list[Span]:
    """Merge words that follow each other into one name, with any initial or `van` between them."""
    names: list[Span] = []
    for start, end in sorted(spans):
        if names and (start <= names[-1][1] or _continues(text, names[-1][1], start)):
            names[-1] = names[-1][0], max(end, names[-1][1])
        else:
            names.append((start, end))
    return names


def _continues(text: str, end: int, start: int) -> bool:
    ends_sentence = text[end] == "." and text[end - 2 : end].isalpha()
    return not ends_sentence and bool(_INSIDE_NAME.fullmatch(text, end, start))


def _line_languages(text: str, readable: Collection[str]) -> tuple[str, list[str]]:
    """Return the language of a whole text, and of each line.

    Raises `UnreadablePage`, with the language, if any of them is not `readable`.
    """
    whole = _language(text, readable, _MARGIN, "en")
    lines = [
        _language(line, readable, _MARGIN_OF_PASSAGE, whole)
        if len(_letters(line).encode()) >= _OWN_PASSAGE
        else whole
        for line in text.split("\n")
    ]
    if unread := next((code for code in (whole, *lines) if code not in readable), None):
        raise UnreadablePage(UNREAD_LANGUAGE, unread)
    return whole, lines


def _language(text: str, readable: Collection[str], margin: float, default: str) -> str:
    import py3langid  # slow to import

    text = " ".join(text.split())
    letters = _letters(text)
    scores: dict[str, float] = dict(py3langid.rank(text))
    del scores[_NO_LANGUAGE]
    best = next(iter(scores))
    if 2 * len(re.findall(_OTHER_SCRIPT, letters)) > len(letters):
        return "unknown" if best in readable else best
    if not letters:
        return min(readable, key=lambda code: code != default)
    unit = math.sqrt(len(text.encode()))
    ours = max(readable, key=lambda code: scores[code] + _HEAD_START * unit * (code == default))
    return best if scores[best] - scores[ours] > margin * unit else ours


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))
