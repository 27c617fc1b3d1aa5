"""Read a file of labels: a table with a `url` or `id` column, one for the field, and perhaps `labeller`."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from collector.config.addresses import to_url
from collector.config.table_file import LABELLER, Row, headed_table, plain_name
from collector.config.text_file import read_decoded
from collector.dataset.source import JobSelection
from collector.errors import ConfigError, InvalidURL, NotFound
from collector.labels.teacher import FILE, Teacher, tidy_label, voted
from collector.ledger.codec import digest
from collector.ledger.records import LabelledBy, LabelValue
from collector.text import counted
from collector.workspace.captures import page_captures, pages_named
from collector.workspace.core import Workspace
from collector.workspace.labels import LabelBook, StoredLabel, Subject, choices
from collector.workspace.ledger import Snapshot
from collector.workspace.view import Audience, View

_MOST_BYTES = 200_000_000
_LONGEST_LABEL = 100
_NO_ANSWER = ("", "?", "-", "n/a", "#n/a", "null", "nan", "unsure")
_RECORD_ID = re.compile(r"'?(?:r-)?([0-9a-f]{8,16})", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d\d?)?", re.IGNORECASE)
_TWO_READINGS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_HEADINGS = {
    "url": ("url", "pageurl", "link", "address"),
    "id": ("id", "recordid", "record"),
    "labeller": LABELLER,
}


class _Line(NamedTuple):
    number: int
    url: str
    record: str
    labeller: str
    answer: str


def file_teacher(
    workspace: Workspace, source: JobSelection, field: str, path: Path, by: LabelledBy
) -> Teacher:
    """Return a teacher whose answers are the file's labels. Several labellers are settled by majority."""
    text, guessed = read_decoded(path, _MOST_BYTES)
    lines = list(_lines(path, text, field, guessed=guessed))
    if not lines:
        raise ConfigError(path, None, f"no row has a label under `{field}`")
    votes: dict[Subject, dict[str, tuple[LabelValue, int]]] = defaultdict(dict)
    lost = []
    with workspace.read() as ledger:
        values = _values(path, lines, choices(ledger, field))
        for line, subjects in _subjects(workspace, ledger, source, lines):
            lost += [] if subjects else [line.number]
            for subject in subjects:
                value, first = votes[subject].setdefault(line.labeller, (values[line.answer], line.number))
                if value != values[line.answer]:
                    cause = (
                        f"this record has another label on line {first}; keep one, or name each `labeller`"
                    )
                    raise ConfigError(path, line.number, cause)
    if not votes:
        jobs = ", ".join(part.job.id for part in source.parts)
        raise ConfigError(path, None, f"no row names a record of job {jobs}: `collector records` lists them")
    name, place = (hashlib.sha256(each).hexdigest() for each in (text.encode(), os.fsencode(path.resolve())))
    teacher = Teacher(by, name, replaces=f"{FILE}{place[:16]}:")
    for subject, given in votes.items():
        if settled := voted([value for value, _ in given.values()]):
            labellers = tuple(who for who, (value, _) in given.items() if who and value == settled[0])
            teacher.answers[subject] = StoredLabel(*settled, by, f"{teacher.replaces}{name}", labellers)
    if lost:
        listed = ", ".join(map(str, lost[:10])) + (", …" if len(lost) > 10 else "")
        teacher.notes.append(
            f"{counted(len(lost), 'row')} of {path} named no record of the job. Lines: {listed}"
        )
    if disputed := len(votes) - len(teacher.answers):
        teacher.notes.append(
            f"{counted(disputed, 'record')} had no majority of labellers, and did not teach."
        )
    return teacher


def _lines(path: Path, text: str, field: str, *, guessed: bool) -> Iterator[_Line]:
    def columns(row: Row) -> dict[str, int]:
        cells, wanted = list(map(plain_name, row.cells)), _HEADINGS | {"answer": (plain_name(field), "label")}
        found = {key: [cells.index(name) for name in names if name in cells] for key, names in wanted.items()}
        return {key: places[0] for key, places in found.items() if places}

    def fit(row: Row) -> int:
        found = columns(row)
        return len(found) if "answer" in found and found.keys() & {"url", "id"} else 0

    needs = f"write a table whose header has a `url` or `id` column, and a `{field}` column"
    header, rows = headed_table(path, text, fit, needs)
    at, headings = columns(header), list(map(plain_name, header.cells))
    if headings.count(headings[at["answer"]]) > 1:
        cause = f"two columns are headed {field}; give each answer a row, and name its `labeller`"
        raise ConfigError(path, header.line, cause)
    for row in rows:
        url, record, labeller, answer = (row.cell(at.get(key)) for key in ("url", "id", "labeller", "answer"))
        answer = tidy_label(answer)
        if answer.casefold() in _NO_ANSWER:
            continue
        if guessed and not answer.isascii():
            raise ConfigError(path, row.line, "the letters here are uncertain; save the file as CSV UTF-8")
        if len(answer) > _LONGEST_LABEL:
            raise ConfigError(path, row.line, f"a label has at most {_LONGEST_LABEL} characters")
        try:
            url = url and to_url(url)
        except InvalidURL:
            url = ""  # the report lists it among the rows that name no record
        named = _RECORD_ID.fullmatch(record)
        yield _Line(row.line, url, named[1] if named else "", labeller.casefold(), answer)


def _values(path: Path, lines: list[_Line], known: list[str]) -> dict[str, LabelValue]:
    """Return each answer's value. Whatever its letter case, it gets the known spelling, or the usual one."""
    answers = Counter(line.answer for line in lines)
    words = [line for line in lines if not _NUMBER.fullmatch(line.answer)]
    if not words and answers.keys().isdisjoint(known):
        for line in lines:
            if _TWO_READINGS.fullmatch(line.answer):
                readings = line.answer.replace(",", ""), line.answer.replace(",", ".")
                raise ConfigError(path, line.number, f"write {line.answer} as {' or '.join(readings)}")
        numbers = {answer: float(answer.replace(",", ".")) for answer in answers}
        return {answer: number if number % 1 else int(number) for answer, number in numbers.items()}
    if 0 < len(words) <= len(lines) / 3 and not known:
        cause = f"{words[0].answer!r} is no number, though most labels are; leave a cell empty to skip it"
        raise ConfigError(path, words[0].number, cause)
    spellings = {each.casefold(): each for each in reversed([*known, *dict(answers.most_common())])}
    return {answer: spellings[answer.casefold()] for answer in answers}


def _subjects(
    workspace: Workspace, ledger: Snapshot, source: JobSelection, lines: list[_Line]
) -> Iterator[tuple[_Line, set[Subject]]]:
    """Yield each line with the records that it names.

    An id names one record, or its like after a replay or refresh. An address names all of its page's.
    """
    book, extractions = LabelBook(ledger), [part.extraction.id for part in source.parts]
    view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
    named: dict[str, tuple[Subject, str, str]] = {}  # with its address and a hash of its values
    for name in {line.record for line in lines if line.record}:
        with suppress(NotFound):
            record = view.record(name)
            named[name] = book.subject(record), record.url, digest(record.data)
    captures = chain.from_iterable(page_captures(workspace, part.job.id) for part in source.parts)
    pages = pages_named({line.url for line in lines if line.url} | {e[1] for e in named.values()}, captures)

    @lru_cache(maxsize=64)
    def at(url: str) -> dict[Subject, str]:
        places = product(extractions, pages.get(url, ()))
        records = (record for each, capture in places for record in view.records_of(each, capture.id))
        return {book.subject(record): digest(record.data) for record in records}

    for line in lines:
        found: set[Subject] = set()
        if line.record in named:
            subject, url, values = named[line.record]
            found = {subject} & at(url).keys() or {each for each, its in at(url).items() if its == values}
        # An item that is gone must not pass its label to the others on its page.
        if not found and not (line.record and source.schema.many_a_page):
            found = set(at(line.url))
        yield line, found
