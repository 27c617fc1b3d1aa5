"""Gate 5 of an export: divide the rows into train, validation and test.

Three things hold together: a row keeps its split, a group stays whole, and rows that are near-copies or
have a long paragraph in common share a split. Where a row cannot have all three, it is dropped.
"""

from __future__ import annotations

import math
from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice

from collector.dataset.candidates import Candidate, Candidates, sharing
from collector.dataset.duplicates import Families, NearCopies
from collector.dataset.leakage import SharedPassages
from collector.dataset.rows import SPLITS
from collector.errors import OptionError
from collector.ledger.codec import digest
from collector.ledger.events import SplitsKept
from collector.ledger.records import LISTING
from collector.workspace.ledger import Snapshot
from collector.workspace.scratch import Groups, Shelf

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
        kept = (each for each in ledger.stream(SplitsKept) if each.id == self._scheme)
        self._earlier = Groups((key, SPLITS.index(each.split)) for each in kept for key in each.keys)
        self._whole: dict[str, str] = {}  # the groups that have a split of their own
        self.divided: set[str] = set()

    def split(self, rows: Candidates, shared: SharedPassages, near: NearCopies) -> Splitting:
        """Set each row's split, and mark as dropped those that would leak between splits."""
        groups = Counter(row.group for row in rows.kept() if row.group is not None)
        needed = math.ceil(round(1 / min(self._shares.values()), 6))
        rows.splits = [
            self._earlier_split(row.key) or self._earlier_split(row.key_in_any_group) for row in rows
        ]
        is_new = bytes(split is None for split in rows.splits)
        self._place_groups(rows, groups, has_enough=len(groups) >= needed)
        self._join_by_passage(rows, shared)
        anchors: list[str | None] = [None] * len(rows)  # by family
        # A duplicate that an earlier export held binds the copy that now stands for it.
        for family, split in zip(rows.families, rows.splits, strict=True):
            anchors[family] = anchors[family] or split
        for row in rows.kept():
            row.split = row.split or self._whole.get(row.group or "")
            anchors[row.family] = anchors[row.family] or row.split
        self._place_families(rows, anchors)
        for row in rows.kept():
            if row.group and row.split != self._whole.get(row.group):
                self.divided.add(row.group)
            if is_new[row.number] and row.split != anchors[row.family]:
                where = f"its group is in {row.split}, a near-copy in {anchors[row.family]}"
                row.dropped = GATE, "near-copy", where
        self._drop_sharers(rows, shared, is_new)
        _drop_straddlers(rows, near)
        ungrouped = sum(row.group is None for row in rows.kept())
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

    def to_remember(self, rows: Candidates) -> Iterator[SplitsKept]:
        """Return the events that let later exports keep these rows and groups where they are."""
        of_rows = ((key, row.split) for row in rows.kept() for key in (row.key, row.key_in_any_group))
        placed = chain(of_rows, ((digest(group), split) for group, split in self._whole.items()))
        new = Groups((key, SPLITS.index(split)) for key, split in placed if key and not self._earlier.of(key))

        def events() -> Iterator[SplitsKept]:
            for place, split in enumerate(SPLITS):
                keys = (key for key, places in new if places[0] == place)
                while some := tuple(islice(keys, KEYS_IN_AN_EVENT)):
                    yield SplitsKept(id=self._scheme, split=split, keys=some)

        return events()

    def _earlier_split(self, key: str | None) -> str | None:
        return next((SPLITS[place] for place in self._earlier.of(key)), None) if key else None

    def _place_groups(self, rows: Candidates, groups: Counter[str], *, has_enough: bool) -> None:
        self._whole = {group: split for group in groups if (split := self._earlier_split(digest(group)))}
        if not has_enough:
            return
        begun, placed = set[str | None](), Counter[str]()
        for row in rows.kept():
            if split := row.split or self._whole.get(row.group or ""):
                begun.add(row.group)
                placed[split] += 1
        new = {group: n for group, n in groups.items() if group not in self._whole and group not in begun}
        if self._by == "time":
            self._whole |= by_time(new, self._whole, self._shares)
        else:
            split_of = by_hash(new.items(), placed, self._shares, self._seed)
            self._whole.update((group, split_of(group)) for group in new)

    def _join_by_passage(self, rows: Candidates, shared: SharedPassages) -> None:
        """Make one family of rows that share a thread or a paragraph, where no group decides.

        A listing would chain all its stories together, so it joins none.
        """

        def ties(row: Candidate) -> list[int | str]:
            passages = () if row.dropped or LISTING in row.flags else shared.of(row)
            return [*passages, *filter(None, [row.thread])]

        families = Families(len(rows))
        for number, family in enumerate(rows.families):
            families.join(number, family)
        families.join_all(sharing((row for row in rows if row.group not in self._whole), ties))
        rows.families = families.firsts()

    def _drop_sharers(self, rows: Candidates, shared: SharedPassages, is_new: bytes) -> None:
        """Drop rows so that each shared paragraph stays in one split.

        New rows give way to exported ones, and listings to others.
        """
        homes = Shelf[int]()  # the first holder stays, so that every export names the same
        for turn in ((False, False), (False, True), (True, False), (True, True)) if shared.count else ():
            for row in (row for row in rows.kept() if (is_new[row.number], LISTING in row.flags) == turn):
                passages = list(map(str, shared.of(row)))
                holders = (rows[number] for number in map(homes.get, passages) if number is not None)
                if other := next((holder for holder in holders if holder.split != row.split), None):
                    shares = f"shares a paragraph with record {other.id} in {other.split}"
                    row.dropped = GATE, SHARED_PARAGRAPH, f"it is in {row.split}, and {shares}"
                else:
                    for passage in passages:
                        homes.setdefault(passage, row.number)

    def _place_families(self, rows: Candidates, anchors: list[str | None]) -> None:
        """Give a split to the rows that no group has placed: their family's, or one by its first key."""
        placed = Counter(split for row in rows.kept() if (split := row.split or anchors[row.family]))
        loose = Groups((rows[row.family].key, row.number) for row in rows.kept() if not anchors[row.family])
        split_of = by_hash(((key, len(some)) for key, some in loose), placed, self._shares, self._seed)
        for row in (row for row in rows.kept() if not row.split):
            row.split = anchors[row.family] = anchors[row.family] or split_of(rows[row.family].key)


def _drop_straddlers(rows: Candidates, near: NearCopies) -> None:
    """Drop the rows that have a near-copy in another split.

    Rows held apart by earlier exports can have become alike. Each drop can uncover another pair.
    """
    splits = [None if rows.why_dropped(number) else split for number, split in enumerate(rows.splits)]
    while found := near.straddlers(splits):
        for number in found:
            rows.drop(number, (GATE, "near-copy", f"it is in {splits[number]}, a near-copy in another split"))
            splits[number] = None


def by_hash(
    sizes: Iterable[tuple[str, int]], placed: Counter[str], shares: Shares, seed: int
) -> Callable[[str], str]:
    """Return what gives each group a split: the hash of its name, unless that would starve a split.

    `sizes` are the groups with their numbers of rows, and `placed` counts the rows that already have a split.
    """

    def drawn(group: str) -> str:
        return _at(int(digest(seed, group)[:12], 16) / 16**12, shares)

    rows, moves_made = placed.copy(), dict[str, str]()
    movable: dict[tuple[str, int], list[tuple[str, str]]] = defaultdict(list)  # groups of one size are alike
    for group, size in sizes:
        split = drawn(group)
        rows[split] += size
        insort(movable[split, size], (digest(seed, group), group))
        del movable[split, size][:-_MOST_MOVES]
    targets = {split: share * rows.total() for split, share in shares.items()}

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
        rows, (draw, group) = moved(*best), movable[source, size].pop()
        moves_made[group] = to
        movable[to, size].append((draw, group))
    return lambda group: moves_made.get(group) or drawn(group)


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
