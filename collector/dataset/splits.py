"""Gate 5 of an export: divide the rows into train, validation and test.

Three things hold together: a row keeps its split, a group stays whole, and rows that are near-copies or
have a long paragraph in common share a split. Where a row cannot have all three, it is dropped.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from collector.dataset.duplicates import Families, straddlers
from collector.dataset.leakage import SharedPassages
from collector.dataset.rows import SPLITS, Candidate
from collector.errors import OptionError
from collector.ledger.codec import digest
from collector.ledger.events import SplitsKept
from collector.ledger.records import LISTING
from collector.workspace.ledger import Snapshot

GATE = "splits"
SHARED_PARAGRAPH = "shared-paragraph"
KEYS_IN_AN_EVENT = 5000
_MOST_MOVES = 100

Shares = Mapping[str, float]  # by split; each is above 0, and they add up to 1


@dataclass(frozen=True)
class Splitting:
    """How an export's rows were divided, for its manifest and datasheet."""

    by: str
    shares: dict[str, float]
    seed: int
    groups: int
    groups_needed: int
    divided_groups: int  # split by near-duplicate family, because there were too few groups then or now
    ungrouped_rows: int  # with no value in the field, so also split by family
    shared_passages: int
    boilerplate_passages: int

    @property
    def fell_back(self) -> bool:
        return self.groups < self.groups_needed and bool(self.divided_groups or self.ungrouped_rows)

    def require_whole_groups(self) -> None:
        """Raise `OptionError` if the groups could not decide the splits."""
        if self.fell_back and not self.groups:
            raise OptionError(f"`split_by` {self.by}: no row has a value for it, so nothing was written")
        if self.fell_back and len(self.shares) > 1:
            raise OptionError(
                f"`split_by` {self.by} needs {self.groups_needed} groups for these shares, and there are "
                f"{self.groups}, so nothing was written: give `split` more even shares, or collect more"
            )
        if self.by == "site" and self.divided_groups:
            raise OptionError(
                "an earlier export had too few sites to keep them whole, and rows keep their splits, "
                "so nothing was written: another `seed` splits afresh"
            )


class Splitter:
    """Gives each row its split, keeping those of earlier exports with the same settings."""

    def __init__(self, ledger: Snapshot, by: str, ratios: Sequence[float], seed: int) -> None:
        self._shares = {name: round(n / sum(ratios), 9) for name, n in zip(SPLITS, ratios, strict=True) if n}
        self._by, self._seed = by, seed
        self._scheme = digest(by, self._shares, seed)
        self._earlier = {
            key: kept.split
            for kept in ledger.stream(SplitsKept)
            if kept.id == self._scheme
            for key in kept.keys
        }
        self._whole: dict[str, str] = {}  # the groups that have a split of their own
        self.divided: set[str] = set()

    def split(self, rows: Sequence[Candidate], shared: SharedPassages) -> Splitting:
        """Set each row's split, and mark as dropped those that would leak between splits."""
        kept = [row for row in rows if not row.dropped]
        groups = Counter(row.group for row in kept if row.group is not None)
        needed = math.ceil(round(1 / min(self._shares.values()), 6))
        for row in rows:
            if row.key not in self._earlier and row.key_in_any_group in self._earlier:
                row.key = row.key_in_any_group
            row.split = self._earlier.get(row.key)
        self._place_groups(kept, groups, has_enough=len(groups) >= needed)
        self._join_by_passage(rows, shared)
        anchors: dict[int, str] = {}  # by family
        for row in rows:  # a duplicate that an earlier export held binds the copy that now stands for it
            if row.split:
                anchors.setdefault(row.family, row.split)
        for row in kept:
            row.split = row.split or self._whole.get(row.group or "")
            if row.split:
                anchors.setdefault(row.family, row.split)
        self._place_families(rows, kept, anchors)
        for row in kept:
            if row.key not in self._earlier and row.split != anchors[row.family]:
                row.dropped = (
                    GATE,
                    "near-copy",
                    f"its group is in {row.split}, a near-copy in {anchors[row.family]}",
                )
        self._drop_sharers(kept, shared)
        _drop_straddlers(kept)
        self.divided = {row.group for row in kept if row.group and row.split != self._whole.get(row.group)}
        ungrouped = sum(row.group is None and not row.dropped for row in kept)
        return Splitting(
            self._by,
            self._shares,
            self._seed,
            len(groups),
            needed,
            len(self.divided),
            ungrouped,
            shared.count,
            shared.boilerplate,
        )

    def to_remember(self, rows: Sequence[Candidate]) -> Iterator[SplitsKept]:
        """Yield the events that let later exports keep these rows and groups where they are."""
        kept = [(row, row.split) for row in rows if row.split and not row.dropped]
        placed = {key: split for row, split in kept for key in (row.key, row.key_in_any_group) if key}
        new = defaultdict(list)
        for key, split in (placed | {digest(group): split for group, split in self._whole.items()}).items():
            if key not in self._earlier:
                new[split].append(key)
        for split, keys in new.items():
            for start in range(0, len(keys), KEYS_IN_AN_EVENT):
                yield SplitsKept(
                    id=self._scheme, split=split, keys=tuple(keys[start : start + KEYS_IN_AN_EVENT])
                )

    def _place_groups(self, kept: list[Candidate], groups: Counter[str], *, has_enough: bool) -> None:
        self._whole = {group: split for group in groups if (split := self._earlier.get(digest(group)))}
        if not has_enough:
            return
        begun = {row.group for row in kept if row.split}
        new = {group: n for group, n in groups.items() if group not in self._whole and group not in begun}
        if self._by == "time":
            self._whole |= by_time(new, self._whole, self._shares)
        else:
            placed = Counter(
                split for row in kept if (split := row.split or self._whole.get(row.group or ""))
            )
            self._whole |= by_hash(new, placed, self._shares, self._seed)

    def _join_by_passage(self, rows: Sequence[Candidate], shared: SharedPassages) -> None:
        """Make one family of rows that share a thread or a paragraph, where no group decides.

        A listing would chain all its stories together, so it joins none.
        """
        families, first_with = Families(len(rows)), dict[int | str, int]()
        for number, row in enumerate(rows):
            families.join(number, row.family)
            if not (row.dropped or row.group in self._whole or LISTING in row.flags):
                for passage in shared.of(row):
                    families.join(number, first_with.setdefault(passage, number))
            if row.thread and row.group not in self._whole:
                families.join(number, first_with.setdefault(row.thread, number))
        for number, row in enumerate(rows):
            row.family = families.of(number)

    def _drop_sharers(self, kept: list[Candidate], shared: SharedPassages) -> None:
        """Drop rows so that each shared paragraph stays in one split.

        New rows give way to exported ones, and listings to others.
        """
        homes: dict[int, Candidate] = {}
        for row in sorted(kept, key=lambda row: (row.key not in self._earlier, LISTING in row.flags)):
            passages = [] if row.dropped else shared.of(row)
            holders = (homes.get(passage, row) for passage in passages)
            if other := next((holder for holder in holders if holder.split != row.split), None):
                where = (
                    f"it is in {row.split}, and shares a paragraph with record {other.id} in {other.split}"
                )
                row.dropped = GATE, SHARED_PARAGRAPH, where
            else:
                for passage in passages:  # the first holder stays, so that every export names the same
                    homes.setdefault(passage, row)

    def _place_families(
        self, rows: Sequence[Candidate], kept: list[Candidate], anchors: dict[int, str]
    ) -> None:
        loose = [row for row in kept if not row.split]
        placed = Counter(split for row in kept if (split := row.split or anchors.get(row.family)))
        sizes = Counter(rows[row.family].key for row in loose if row.family not in anchors)
        splits = by_hash(sizes, placed, self._shares, self._seed)
        for row in loose:
            if row.family not in anchors:
                anchors[row.family] = splits[rows[row.family].key]
            row.split = anchors[row.family]


def _drop_straddlers(rows: list[Candidate]) -> None:
    """Drop the rows that have a near-copy in another split.

    Rows held apart by earlier exports can have become alike. Each drop can uncover another pair.
    """
    while True:
        rows = [row for split in SPLITS for row in rows if row.split == split and not row.dropped]
        found = list(straddlers(rows, [row.split for row in rows]))
        if not found:
            return
        for number in found:
            rows[number].dropped = (
                GATE,
                "near-copy",
                f"it is in {rows[number].split}, a near-copy in another split",
            )


def by_hash(sizes: Mapping[str, int], placed: Counter[str], shares: Shares, seed: int) -> dict[str, str]:
    """Give each group a split by the hash of its name, moving some where that would starve a split.

    `placed` counts the rows that already have a split.
    """
    draws = {group: digest(seed, group) for group in sizes}
    splits = {group: _at(int(draw[:12], 16) / 16**12, shares) for group, draw in draws.items()}
    rows = placed.copy()
    for group, split in splits.items():
        rows[split] += sizes[group]
    targets = {split: share * rows.total() for split, share in shares.items()}

    movable: dict[tuple[str, int], list[str]] = defaultdict(list)  # groups of one size are alike
    for group in sorted(sizes, key=draws.__getitem__):
        movable[splits[group], sizes[group]].append(group)

    def moved(source: str, size: int, to: str) -> Counter[str]:
        after = rows.copy()
        after.update({source: -size, to: size})
        return after

    for _ in range(_MOST_MOVES):
        starving = [split for split in shares if rows[split] < _enough(shares[split]) * targets[split]]
        moves = [(*kind, to) for to in starving for kind, some in movable.items() if some and kind[0] != to]
        best = min(sorted(moves), key=lambda move: _misfit(moved(*move), targets), default=None)
        if best is None or _misfit(moved(*best), targets) >= _misfit(rows, targets):
            break
        source, size, to = best
        rows, group = moved(*best), movable[source, size].pop()
        splits[group] = to
        movable[to, size].append(group)
    return splits


def by_time(sizes: Mapping[str, int], earlier: Mapping[str, str], shares: Shares) -> dict[str, str]:
    """Give the oldest days to the first split and the newest to the last.

    A day that is new since an earlier export follows the day before.
    """
    days, names = sorted({*sizes, *earlier}), list(shares)
    splits: dict[str, str] = {}
    total, before, place = sum(sizes.values()), 0, 0
    for index, day in enumerate(days):
        if earlier:
            place = names.index(earlier[day]) if day in earlier else place
        else:
            due = names.index(_at((before + sizes[day] / 2) / total, shares))
            leaves_none_empty = len(names) - (len(days) - index)
            place = max(min(due, place + (index > 0)), leaves_none_empty)
            before += sizes[day]
        splits[day] = names[place]
    return {day: splits[day] for day in sizes}


def _at(fraction: float, shares: Shares) -> str:
    return list(shares)[min(bisect_right(list(accumulate(shares.values())), fraction), len(shares) - 1)]


def _enough(share: float) -> float:
    """Return the part of its share below which a split is starved."""
    return 0.85 if share > 0.5 else 0.5


def _misfit(rows: Counter[str], targets: Mapping[str, float]) -> tuple[int, float]:
    """Rank how badly these sizes miss their targets.

    An empty split is worse than any imbalance, and the largest is the worst to leave empty.
    """
    empty = sum(1 + (target == max(targets.values())) for split, target in targets.items() if not rows[split])
    return empty, round(sum(abs(rows[split] - target) for split, target in targets.items()), 6)
