"""Find the passages that rows share, and check the written files for leakage between splits."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from collector.dataset.duplicates import straddlers
from collector.dataset.rows import SPLITS, Candidate, Grouping, read_rows
from collector.errors import CollectorError
from collector.ledger.codec import digest
from collector.ledger.records import LISTING

MOST_ROWS = 20  # that can hold a passage before it counts as boilerplate
_FEWEST_ROWS = 4  # of one site, for a passage that most of its rows hold to count as boilerplate
_BUCKETS = 256


class SharedPassages:
    """The passages in more than one row, apart from boilerplate. What listings repeat is no boilerplate."""

    def __init__(self, rows: Sequence[Candidate]) -> None:
        repeated = _repeated(rows)
        site_rows: Counter[str] = Counter()
        holders: dict[int, Counter[str]] = defaultdict(Counter)
        for row in rows:
            if LISTING not in row.flags:
                site_rows[row.site] += 1
                for passage in repeated.intersection(row.prints.passages):
                    holders[passage][row.site] += 1
        boilerplate = {
            passage
            for passage, sites in holders.items()
            if sites.total() > MOST_ROWS
            or any(count >= _FEWEST_ROWS and 2 * count > site_rows[site] for site, count in sites.items())
        }
        self._shared = repeated - boilerplate
        self.count, self.boilerplate = len(self._shared), len(boilerplate)

    def of(self, row: Candidate) -> list[int]:
        return [passage for passage in row.prints.passages if passage in self._shared]


def _repeated(rows: Sequence[Candidate]) -> set[int]:
    """Return the passages that several rows hold.

    They are counted a bucket at a time, since a table of every passage would take ten times the memory.
    """
    buckets = [array("Q") for _ in range(_BUCKETS)]
    for row in rows:
        for passage in row.prints.passages:
            buckets[passage % _BUCKETS].append(passage)
    return {passage for bucket in buckets for passage, count in Counter(bucket).items() if count > 1}


def check_for_leakage(
    folder: Path,
    rows: Sequence[Candidate],
    grouping: Grouping,
    divided: Container[str],
    shared: SharedPassages,
) -> int:
    """Read the written splits back, raise if they leak, and return the number of rows checked.

    Only the `divided` groups may lie in several splits. The files say which data lies where, and its hash
    finds the signature that was made of it.
    """
    known = {row.content: row for row in rows}
    homes: dict[str | int, str] = {}
    written, splits = [], []
    for split in SPLITS:
        for row in read_rows(folder / f"{split}.jsonl"):
            if (seen := known.get(row.content)) is None:
                raise _leak(f"record {row.id} was not written as it was screened")
            group = grouping.of(row)
            for mark, what in _marks(seen, None if group in divided else group, grouping, shared):
                if homes.setdefault(mark, split) != split:
                    raise _leak(f"{what} of record {row.id} is in another split too")
            written.append(seen)
            splits.append(split)
    for number in straddlers(written, splits):
        raise _leak(f"record {written[number].id} has a near-copy in another split")
    return len(written)


def _marks(
    row: Candidate, group: str | None, grouping: Grouping, shared: SharedPassages
) -> Iterator[tuple[str | int, str]]:
    """Yield what of a row may be in one split only, each with its name for a message."""
    yield row.content, "a copy"
    if group is not None:
        yield digest(group), f"the {grouping.name}"
    yield from ((passage, "a long paragraph") for passage in shared.of(row))


def _leak(how: str) -> CollectorError:
    return CollectorError(f"the export failed its own check for leakage, so nothing was written: {how}")
