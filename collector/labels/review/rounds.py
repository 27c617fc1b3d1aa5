"""A labelling round: its guidelines, the new labels that it asks for, and the file that declares them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from collector.config.text_file import read_decoded
from collector.config.yaml_file import MAX_BYTES, Keys, YamlFile, load_yaml
from collector.dataset.columns import Column
from collector.dataset.review.values import typed
from collector.dataset.review.votes import UNSURE, field_named, is_unsure, read_verdict
from collector.errors import ConfigError
from collector.ledger.codec import digest
from collector.ledger.events import Sampled
from collector.values import Json

LABEL_NAME = re.compile(r"[^\W\d_][\w-]{0,39}")
ANSWER = "{answer}"
_WORDINGS = (
    f"If you read this, answer {ANSWER}.",
    f"For this page, please give {ANSWER}.",
    f"Whatever the rest says, put {ANSWER}.",
    f"Show your attention by choosing {ANSWER}.",
    f"This one is to be marked {ANSWER}.",
)
_KEYS = ("version", "guidelines", "labels", "judge", "gold", "attention_checks")
_MOST_OPTIONS = 101
_MOST_CHECKS = 1000


class RoundQuestion(Struct, frozen=True):
    """A new label: one of some choices, or a score."""

    name: str
    ask: str
    options: dict[str, str]  # each with its meaning
    is_score: bool = False

    @property
    def rule(self) -> str:
        options = (f"{name} ({meaning})" if meaning else name for name, meaning in self.options.items())
        return f"{self.ask} One of: {', '.join(options)}.".strip()

    def read(self, text: str) -> str:
        """Return the option that a labeller's text means. Raises a `ValueError` that says what to write."""
        if is_unsure(text) and text.lower() not in map(str.lower, self.options):
            return UNSURE
        column = Column(self.name, "integer" if self.is_score else "string", choices=tuple(self.options))
        try:
            answer = typed(text, column)
        except ValueError:
            answer = None
        if answer is None or str(answer) not in self.options:
            raise ValueError(
                f"{text[:40]!r} is no answer for {self.name}; write {', '.join(self.options)} or {UNSURE}"
            )
        return str(answer)


class Round(Struct, frozen=True):
    """What is kept of a round in the private file."""

    questions: tuple[RoundQuestion, ...] = ()
    guidelines: str = ""
    checks: tuple[str, ...] = ()  # the records whose answers are known, in the order of `Sampled.round`
    request: str = ""  # it is of no page, so no erasure takes it


@dataclass(frozen=True)
class Gold:
    """A question whose right answers the round's file gives."""

    line: int | None
    url: str
    record: str
    answers: dict[str, str]


@dataclass(frozen=True)
class RoundFile:
    """A round as the user's file declares it."""

    path: Path = Path()
    version: str | None = None
    guidelines: str = ""
    questions: tuple[RoundQuestion, ...] = ()
    judge: tuple[str, ...] = ()
    gold: tuple[Gold, ...] = ()
    attention: tuple[str, ...] = ()  # a wording for each check


def item_prefix(sample: Sampled) -> str:
    """Return the start that all of a round's items share.

    With it, a sheet is never scored under another round's guidelines.
    """
    return digest(sample.id)[:8] if sample.round else ""


def item_of(sample: Sampled, record: str) -> str:
    """Return the id under which a record appears on a sheet.

    In a round, it cannot be looked up, or matched with the same record on another sheet.
    """
    return item_prefix(sample) + digest(sample.id, record)[:12] if sample.round else record


def load_round(path: Path, data: Column) -> RoundFile:
    """Read and check a round's YAML file."""
    file = load_yaml(path)
    top = file.entries((), file.as_typed((), file.data), _KEYS)
    guidelines = _guidelines(file, top.get("guidelines"))
    questions = _questions(file, top.get("labels"), data)
    try:
        judge = tuple(
            field_named(name, data.parts).name for name in _texts(file, ("judge",), top.get("judge"))
        )
    except ValueError as problem:
        raise file.error(("judge",), str(problem)) from None
    # The hash changes with any rewording, whether or not its author remembers to count on.
    wording = digest(guidelines.split(), [[each.name, each.rule.split()] for each in questions])[:8]
    name = file.text(("version",), top.get("version"))
    listed = top.get("gold") or []
    if not isinstance(listed, list):
        raise file.error(("gold",), "start each gold question with `- url:`")
    gold = tuple(_gold(file, ("gold", n), each, questions, data) for n, each in enumerate(listed))
    attention = _attention(file, top.get("attention_checks"))
    version = f"{name}-{wording}" if name else wording
    return RoundFile(path, version, guidelines, questions, judge, gold, attention)


def _texts(file: YamlFile, keys: Keys, value: Json) -> list[str]:
    listed = value.split(",") if isinstance(value, str) else value or []
    return [file.text(keys, each) for each in listed]


def _guidelines(file: YamlFile, given: Json) -> str:
    text = file.text(("guidelines",), given)
    if re.fullmatch(r"[^\n]+\.(md|txt)", text, re.IGNORECASE):
        path = file.path.parent / text
        text, guessed = read_decoded(path, MAX_BYTES)
        if guessed:
            raise ConfigError(path, None, "the letters here are uncertain; save the file as UTF-8")
    if not text.strip():
        raise file.error(("guidelines",), "a round needs `guidelines`: their text, or a .md or .txt file")
    return "\n".join(text.strip().splitlines())


def _questions(file: YamlFile, given: Json, data: Column) -> tuple[RoundQuestion, ...]:
    if not isinstance(given, dict | None):
        raise file.error(
            ("labels",), "under `labels`, name each label, with its `choices` or `scale` below it"
        )
    questions, taken = [], {"url", "id", *(part.name.casefold() for part in data.parts)}
    for name, value in (given or {}).items():
        keys = ("labels", name)
        if not LABEL_NAME.fullmatch(name):
            raise file.error(keys, "name a label with letters, digits, - and _, starting with a letter")
        if name.casefold() in taken:
            raise file.error(keys, f"a record already has `{name}`; give the label another name")
        taken.add(name.casefold())
        entries = file.entries(keys, value, ("ask", "choices", "scale"))
        if ("choices" in entries) == (is_score := "scale" in entries):
            raise file.error(keys, f"give {name} either `choices` or a `scale`")
        key = "scale" if is_score else "choices"
        options = _options(file, (*keys, key), entries[key], is_score=is_score)
        questions.append(
            RoundQuestion(name, file.text((*keys, "ask"), entries.get("ask")), options, is_score)
        )
    return tuple(questions)


def _options(file: YamlFile, keys: Keys, given: Json, *, is_score: bool) -> dict[str, str]:
    names, meanings = _texts(file, keys, given), given if isinstance(given, dict) else {}
    if is_score:
        if not names or not all(re.fullmatch(r"0|-?[1-9]\d{0,2}", name) for name in names):
            raise file.error(keys, "write a scale as its lowest and highest whole numbers, such as [0, 5]")
        names = list(map(str, range(min(map(int, names)), max(map(int, names)) + 1)))
    distinct = {name.casefold() for name in names} - {"", UNSURE}
    if not 2 <= len(distinct) == len(names) <= _MOST_OPTIONS:
        raise file.error(
            keys, f"give from 2 to {_MOST_OPTIONS} answers, all different, and none of them {UNSURE}"
        )
    return {name: file.text((*keys, name), meanings.get(name)) for name in names}


def _gold(
    file: YamlFile, keys: Keys, given: Json, questions: tuple[RoundQuestion, ...], data: Column
) -> Gold:
    cells = {k: file.text((*keys, k), v) for k, v in given.items()} if isinstance(given, dict) else {}
    url, record, answers = cells.pop("url", ""), cells.pop("id", ""), {}
    if not (cells and (url or record)):
        raise file.error(
            keys, "a gold question has a `url` or an `id`, and the right answer under a field's name"
        )
    fields: list[RoundQuestion | Column] = [*questions, *data.parts]
    for name, text in cells.items():
        try:
            field = field_named(name, fields)
            answers[field.name] = read_answer(field, text)
        except ValueError as problem:
            raise file.error((*keys, name), str(problem)) from None
    return Gold(file.line(keys), url, record.lower(), answers)


def read_answer(field: RoundQuestion | Column, text: str, *, corrected: bool = False) -> str:
    """Read a verdict on a value, or the answer to a round's question."""
    if isinstance(field, Column):
        return read_verdict(text, corrected=corrected)
    if corrected:
        raise ValueError(
            f"{field.name} has no value to correct; answer under verdict, and put remarks under note"
        )
    return field.read(text)


def _attention(file: YamlFile, given: Json) -> tuple[str, ...]:
    keys = ("attention_checks",)
    if isinstance(given, str) and re.fullmatch(r"[0-9]{1,4}", given) and int(given) <= _MOST_CHECKS:
        return tuple(_WORDINGS[n % len(_WORDINGS)] for n in range(int(given)))
    if isinstance(given, list | None) and all(ANSWER in each for each in _texts(file, keys, given)):
        return tuple(_texts(file, keys, given))
    raise file.error(keys, f"give a number up to {_MOST_CHECKS:,}, or a list of sentences that hold {ANSWER}")
