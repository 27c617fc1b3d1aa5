"""Write and read a sheet in the formats of Label Studio and doccano: one task for each of its rows."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from collector.config.table_file import numbered
from collector.config.text_file import read_decoded
from collector.errors import ConfigError, UsageError
from collector.labels.review.sheet import LARGEST_SHEET, SheetAnswer, SheetRow, sheet_answers, sheet_bytes
from collector.values import Json

SUFFIXES = {"csv": ".csv", "label-studio": ".json", "doccano": ".jsonl"}

# Its choices come with each task, so this one form serves every field.
_LABEL_STUDIO_FORM = """\
<View>
  <Header value="$field"/>
  <Text name="rule" value="$rule"/>
  <Text name="url" value="$url"/>
  <View style="font-weight: bold"><Text name="value" value="$value"/></View>
  <View style="max-height: 24em; overflow: auto"><Text name="quote" value="$quote"/></View>
  <Choices name="verdict" toName="quote" value="$choices" choice="single-radio" required="true"/>
{correction}  <TextArea name="note" toName="quote" placeholder="Note" maxSubmissions="1" editable="true"/>
</View>
"""
_CORRECTION_BOX = """\
  <TextArea name="correction" toName="quote" placeholder="For a wrong value, the right one, or (none)"
            rows="2" maxSubmissions="1" editable="true"/>
"""
_JSON = re.compile(r'\s*(?:\[\s*)?(?:\{\s*"|\])')
_CORRECTION = re.compile(r"\s*correction\s*:", re.IGNORECASE)


class _Result(msgspec.Struct):
    from_name: str = ""
    value: dict[str, Json] = {}


class _User(msgspec.Struct):
    id: int


class _Annotation(msgspec.Struct):
    completed_by: int | _User
    result: list[_Result] = []
    was_cancelled: bool = False
    updated_at: str = ""


class _Task(msgspec.Struct):
    data: dict[str, Json]
    annotations: list[_Annotation] = []


def files_for(
    path: Path, form: str, rows: Sequence[SheetRow], choices: Mapping[str, Sequence[str]]
) -> dict[Path, bytes]:
    """Return the sheet, and what its tool needs beside it. `choices` are by field."""
    if form == "csv":
        return {path: sheet_bytes(rows)}
    if path.suffix != SUFFIXES[form]:
        raise UsageError(f"{form} needs a file whose name ends in {SUFFIXES[form]}")
    if form == "label-studio":
        tasks = [
            {"data": row._asdict() | {"choices": [{"value": each} for each in choices[row.field]]}}
            for row in rows
        ]
        config = _LABEL_STUDIO_FORM.format(correction=_CORRECTION_BOX * any(row.value for row in rows))
        return {path: _encoded(tasks), path.with_suffix(".xml"): config.encode()}
    lines = ({"text": _as_text(row), "label": [], "item": row.item, "field": row.field} for row in rows)
    names = dict.fromkeys(each for some in choices.values() for each in some)
    return {
        path: b"".join(map(_encoded, lines)),
        path.with_suffix(".labels.json"): _encoded([{"text": name} for name in names]),
    }


def _encoded(value: Json) -> bytes:
    return json.dumps(value).encode() + b"\n"  # in ASCII, which a tool that guesses encodings cannot misread


def _as_text(row: SheetRow) -> str:
    parts = (f"{row.field}: {row.rule}", row.url, row.value and f"Value: {row.value}", row.quote)
    return "\n\n".join(filter(None, parts))


def read_answers(path: Path) -> list[SheetAnswer]:
    """Return the rows that have been answered, in a sheet or in either tool's export."""
    if zipfile.is_zipfile(path.expanduser()):
        found = [answer for name, text in _members(path) for answer in _json_answers(path, text, name)]
    else:
        text, guessed = read_decoded(path, LARGEST_SHEET)
        found = list(_json_answers(path, text, "") if _JSON.match(text) else sheet_answers(path, text))
        for answer in found if guessed else ():
            if not (answer.correction + answer.field).isascii():
                raise answer.error("the letters in this row are uncertain; save the file as CSV UTF-8")
    if not (answered := [answer for answer in found if answer.verdict or answer.correction]):
        raise ConfigError(path, None, "no row has a verdict; write the answers in that column")
    return answered


def _members(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each file in doccano's export, which has one for each labeller."""
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            names = (each for each in archive.infolist() if not each.filename.startswith("__MACOSX"))
            members = [each for each in names if each.filename.endswith((".jsonl", ".json"))]
            if not members:
                raise ConfigError(path, None, "save a spreadsheet as CSV, and export from doccano as JSONL")
            if sum(each.file_size for each in members) > LARGEST_SHEET:
                raise ConfigError(path, None, f"it unpacks to more than {LARGEST_SHEET:,} bytes")
            for each in members:
                with io.TextIOWrapper(archive.open(each), "utf-8-sig") as member:
                    yield Path(each.filename).stem, member.read()
    except (zipfile.BadZipFile, zlib.error, UnicodeError, RuntimeError, OSError, EOFError) as error:
        raise ConfigError(path, None, f"cannot be unpacked: {error}") from None


def _json_answers(path: Path, text: str, labeller: str) -> Iterator[SheetAnswer]:
    is_array = text.lstrip().startswith("[")
    for line, part in [(None, text)] if is_array else numbered(text):
        try:
            found = msgspec.json.decode(part if is_array else f"[{part}]", type=list[dict[str, Json]])
            for row in found:
                if "item" in row:
                    yield _flat_answer(path, line, labeller, row)
                else:
                    yield from _annotations(path, msgspec.convert(row, _Task))
        except (ValueError, RecursionError) as error:
            cause = f"this is not a sheet as Label Studio or doccano exports it ({error})"
            raise ConfigError(path, line, cause) from None


def _annotations(path: Path, task: _Task) -> Iterator[SheetAnswer]:
    """Yield each labeller's answer to a Label Studio task. If they answered again, the last counts."""
    latest = {}
    for each in sorted(task.annotations, key=lambda each: each.updated_at):
        if not each.was_cancelled:
            user = each.completed_by if isinstance(each.completed_by, int) else each.completed_by.id
            latest[user] = {result.from_name: result.value for result in each.result}
    for user, given in latest.items():
        named = {name: task.data.get(name) for name in ("item", "field")}
        yield _flat_answer(path, None, str(user), named | given)


def _flat_answer(path: Path, line: int | None, labeller: str, row: dict[str, Json]) -> SheetAnswer:
    """Read a line of doccano's, or an entry of Label Studio's JSON-MIN."""
    comments = _strings(row.get("Comments"))
    corrections = [each.partition(":")[2] for each in comments if _CORRECTION.match(each)]
    corrections += _strings(row.get("correction"))
    notes = [each for each in comments if not _CORRECTION.match(each)] + _strings(row.get("note"))
    verdicts = [each for key in ("verdict", "label", "labels") for each in _strings(row.get(key))]
    answer = SheetAnswer(
        path,
        line,
        str(row.get("annotator") or labeller),
        str(row.get("item")),
        str(row.get("field")),
        "".join(verdicts).strip(),
        "".join(corrections).strip(),
        " ".join(notes),
    )
    if len(verdicts) > 1 or len(corrections) > 1:
        several = " and ".join(repr(each[:40]) for each in (verdicts if len(verdicts) > 1 else corrections))
        raise answer.error(f"there are several answers, {several}; keep one")
    return answer


def _strings(value: Json) -> list[str]:
    if isinstance(value, dict):
        return [each for key in ("choices", "text", "comment") for each in _strings(value.get(key))]
    if isinstance(value, list):
        return [each for part in value for each in _strings(part)]
    return [] if value in (None, "") else [str(value)]
