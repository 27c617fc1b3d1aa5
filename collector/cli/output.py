"""Printing. Results go to stdout and progress to stderr, and text from the web stays text."""

from __future__ import annotations

import gc
import json
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from collector.cli.options import DEFAULT_WORKSPACE
from collector.errors import Interrupted
from collector.text import printable
from collector.values import Json, OnProgress, Progress

if TYPE_CHECKING:
    from collector.collection import Collection

PROGRESS_LINE_SECONDS = 10  # when stderr is a file
ROWS_MEASURED = 200
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # legal, but terminals act on them


def say(text: str = "") -> None:
    _wipe_progress()
    print(printable(text))


def note(text: str) -> None:
    _wipe_progress()
    print(printable(text), file=sys.stderr)


def print_json(value: object) -> None:
    import msgspec

    line = msgspec.json.encode(value).decode()
    print(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", line))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with nothing cut. The first rows set the widths, so that a million can stream."""
    from rich.cells import cell_len

    lines = (
        [" ".join(printable("" if cell is None else str(cell)).split()) for cell in row]
        for row in chain([header], rows)
    )
    first = list(islice(lines, ROWS_MEASURED))
    _wipe_progress()
    widths = [max(map(cell_len, column)) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_count(count: int, what: str, reason: str | None = None, example: str | None = None) -> None:
    """Print one line of a job's summary."""
    why = f" ({reason})" if reason else ""
    such_as = f"{', such as' if count > 1 else ':'} {example}" if example else ""
    say(f"{count:>7,} {what}{why}{such_as}")


def as_text(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shortened(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def first_few(lines: Sequence[str], most: int) -> list[str]:
    """Return the first lines of a list, indented and each on one line, and then how many more it has."""
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return [f"  {' '.join(line.split())}" for line in (*lines[:most], *more)]


def tallied(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def command_line(*words: str, workspace: Path) -> str:
    """Return a command to suggest, quoted so that it is safe to paste."""
    where = () if workspace == DEFAULT_WORKSPACE else ("-w", str(workspace))
    return shlex.join(("collector", *words, *where))


@contextmanager
def opened(workspace: Path) -> Iterator[Collection]:
    """Open the collection in a workspace, and show its progress."""
    gc.disable()  # what the imports make stays for good, so the garbage collector need never walk it
    from collector.collection import Collection

    gc.freeze()
    gc.enable()
    try:
        with _progress() as report, Collection(workspace, on_progress=report) as collection:
            yield collection
    except Interrupted as stopped:
        note(f"Interrupted. To go on: {command_line('resume', stopped.job, workspace=workspace)}")
        raise


@contextmanager
def _progress() -> Iterator[OnProgress]:
    """Give a function that shows progress. On a terminal that is one line, wiped before other output."""
    on_terminal = sys.stderr.isatty()
    interval = 0.2 if on_terminal else PROGRESS_LINE_SECONDS
    next_at, stage = time.monotonic() + interval, ""

    def report(progress: Progress) -> None:
        nonlocal next_at, stage
        if time.monotonic() >= next_at or (on_terminal and progress.stage != stage):  # some report only once
            next_at, stage = time.monotonic() + interval, progress.stage
            line = f"{progress.stage}: {progress.done:,}" + (
                f" of {progress.total:,}" if progress.total else ""
            )
            print(f"\r\x1b[K{line}\r" if on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        _wipe_progress()


def _wipe_progress() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
