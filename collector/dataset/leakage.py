"""Find the passages that rows share, and check the written files for leakage between splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path

from collector.dataset.candidates import Candidate, Candidates, sharing
from collector.dataset.duplicates import NearCopies
from collector.dataset.rows import SPLITS, Grouping, read_rows
from collector.errors import CollectorError
from collector.ledger.codec import digest
from collector.ledger.records import LISTING
from collector.workspace.scratch import Groups

MOST_ROWS = 20  # that can hold a passage before it counts as boilerplate
_FEWEST_ROWS = 4  # of one site, for a passage that most of its rows hold to count as boilerplate


class SharedPassages:
    """The passages in more than one row, apart from boilerplate. What listings repeat is no boilerplate."""

    def __init__(self, rows: Candidates, *, of_texts: bool) -> None:
        site_rows = Counter(row.site for row in rows.kept() if LISTING not in row.flags)
        self.count = self.boilerplate = 0

        def is_boilerplate(holders: list[int]) -> bool:
            pages = (row for row in map(rows.__getitem__, holders) if LISTING not in row.flags)
            sites = Counter(row.site for row in islice(pages, MOST_ROWS + 1))
            return sites.total() > MOST_ROWS or any(
                count >= _FEWEST_ROWS and 2 * count > site_rows[site] for site, count in sites.items()
            )

        def shared() -> Iterator[tuple[int, int]]:
            for passage, holders in sharing(rows.kept() if of_texts else (), lambda row: row.passages):
                if is_boilerplate(holders):
                    self.boilerplate += 1
                else:
                    self.count += 1
                    yield from ((number, passage) for number in holders)

        self._by_row = Groups(shared())

    def of(self, row: Candidate) -> list[int]:
        return self._by_row.of(row.number) if self.count else []


def check_for_leakage(
    folder: Path,
    rows: Candidates,
    grouping: Grouping,
    divided: Container[str],
    shared: SharedPassages,
    near: NearCopies,
) -> int:
    """Read the written splits back, raise if they leak, and return the number of rows checked.

    Only the `divided` groups may lie in several splits. The files say which data lies where, and its hash
    finds the fingerprints that were made of it.
    """
    known = Groups((f"{row.id} {row.content}", row.number) for row in rows.kept())
    splits: list[str | None] = [None] * len(rows)

    def marks() -> Iterator[tuple[str, int]]:
        """Yield what of each row may be in one split only, named for a message."""
        for split in SPLITS:
            for row in read_rows(folder / f"{split}.jsonl"):
                content, group = row.content, grouping.of(row)
                unseen = (number for number in known.of(f"{row.id} {content}") if not splits[number])
                if (number := next(unseen, None)) is None:
                    raise _leak(f"record {row.id} was not written as it was screened")
                splits[number] = split
                yield f"{content} a copy", number
                if group is not None and group not in divided:
                    yield f"{digest(group)} the {grouping.name}", number
                yield from ((f"{passage} a long paragraph", number) for passage in shared.of(rows[number]))

    for mark, (first, *others) in Groups(marks(), fewest=2):
        for number in (number for number in others if splits[number] != splits[first]):
            raise _leak(f"{mark.partition(' ')[2]} of record {rows[number].id} is in another split too")
    for number in near.straddlers(splits):
        raise _leak(f"record {rows[number].id} has a near-copy in another split")
    return len(splits) - splits.count(None)


def _leak(how: str) -> CollectorError:
    return CollectorError(f"the export failed its own check for leakage, so nothing was written: {how}")
