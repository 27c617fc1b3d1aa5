"""Tells which old record became which new one, and which of their values a person would call changed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from collector import urls
from collector.ledger.records import Record
from collector.values import Json

Pair = tuple[Record | None, Record | None]

_QUERY = re.compile(r"\?[^\s\"<>()]+")
_IS_SIGNED = re.compile(r"[?&;](?:[\w-]*signature|sig|hmac|token|oh)=", re.I)
# The signature, its maker and its term, as S3, Google, CloudFront, Azure and others name them.
_OF_A_SIGNATURE = re.compile(
    r"(?<=[?&;])(?:x-(?:amz|goog|oss)-[\w-]+|[\w-]*(?:signature|expires|accesskeyid|accessid)|key-pair-id"
    r"|policy|sig|hmac|token|exp|s[etpvr]|sk\w+|o[eh]|_nc_\w+)=[^&\\]*",
    re.I,
)


def differing_fields(before: Record | None, after: Record | None) -> dict[str, tuple[Json, Json]]:
    """Return the old and new value of each field that differs by more than an age or a link's signature."""
    old, new = (record.data if record else {} for record in (before, after))
    fields = {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
    if not (before and after):
        return fields
    return {name: values for name, values in fields.items() if _differ(before, after, name)}


def _differ(before: Record, after: Record, name: str) -> bool:
    """Compare a field line by line, up to the first difference, because the search for ages is slow."""
    if before.data.get(name) is None or after.data.get(name) is None:
        return True
    old, new = _lines(before, name), _lines(after, name)
    return len(old) != len(new) or any(
        one != other and _without_ages(one) != _without_ages(other)
        for one, other in zip(old, new, strict=True)
    )


def _steady(record: Record, name: str) -> list[str]:
    return list(map(_without_ages, _lines(record, name)))


def _lines(record: Record, name: str) -> list[str]:
    """Return a field's value as lines of text, without the signatures of its links."""
    evidence = record.evidence.get(name)
    if evidence and evidence.conversion and _without_ages(evidence.quote) != evidence.quote:
        return [evidence.quote]  # the date was counted back from the capture
    lines = msgspec.json.encode(record.data.get(name)).decode().split("\\n")
    return [_QUERY.sub(lambda query: _unsigned(query[0]), line) for line in lines]


def _without_ages(text: str) -> str:
    from collector.page.locales.ages import without_ages  # slow to import, and most refreshes do without

    return without_ages(text)


def _unsigned(query: str) -> str:
    return _OF_A_SIGNATURE.sub("", query) if _IS_SIGNED.search(query) else query


class _Item(NamedTuple):
    """A record of a list, with the values that no other record of its page shares."""

    record: Record
    own: dict[str, str]  # by field
    key: str | None  # the first field of text in which all of the page's records differ


def pair_items(pages: Iterable[tuple[list[Record], list[Record]]]) -> Iterator[Pair]:
    """Pair the items of lists, which may move from page to page. Those that stayed the same are left out.

    Two records are one item if they have the same key, or most of their values. So when one item leaves and
    another comes, neither has turned into the other.
    """
    sites: dict[tuple[str, str], tuple[list[_Item], list[_Item]]] = defaultdict(lambda: ([], []))
    for before, after in pages:
        gone, come = _without_equals(before, after)
        if gone or come:
            record, unique = (gone or come)[0], _unique_fields(before, after)
            key = next((name for name in unique if isinstance(record.data[name], str)), None)
            for items, records in zip(
                sites[urls.split(record.url).host, record.identity], (gone, come), strict=True
            ):
                items += (
                    _Item(each, {name: repr(each.data[name]) for name in unique}, key) for each in records
                )
    for old, new in sites.values():
        left = {id(each) for some in _without_equals(_records(old), _records(new)) for each in some}
        yield from _pair_alike(*([each for each in some if id(each.record) in left] for some in (old, new)))


def _records(items: list[_Item]) -> list[Record]:
    return [item.record for item in items]


def _without_equals(before: Sequence[Record], after: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Return the records of each side that the other has no equal of, in order."""
    old, new = list(before), list(after)
    for is_exact in (True, False):
        if not (old and new):
            break
        waiting: dict[str, list[Record]] = defaultdict(list)
        for record in old:
            waiting[_summed_up(record, is_exact)].append(record)
        new = [each for each in new if not ((same := waiting.get(_summed_up(each, is_exact))) and same.pop())]
        left = {id(record) for some in waiting.values() for record in some}
        old = [record for record in old if id(record) in left]
    return old, new


def _summed_up(record: Record, is_exact: bool) -> str:
    return repr((record.status, record.data if is_exact else [_steady(record, n) for n in record.fields]))


def _unique_fields(before: list[Record], after: list[Record]) -> list[str]:
    """Return the fields that every record of the page has, and no two have alike."""

    def is_unique(name: str, records: list[Record]) -> bool:
        values = [repr(record.data[name]) for record in records if record.data.get(name) is not None]
        return len(set(values)) == len(records)

    return [name for name in (before or after)[0].data if is_unique(name, before) and is_unique(name, after)]


def _pair_alike(old: list[_Item], new: list[_Item]) -> Iterator[Pair]:
    having: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, item in enumerate(old):
        for value in _marks(item):
            having[value].append(number)
    left = dict(enumerate(old))
    for item in new:
        alike = {number for value in _marks(item) for number in having.get(value, ()) if number in left}
        scores = {number: score for number in sorted(alike) if (score := _likeness(old[number], item))}
        yield left.pop(max(scores, key=scores.__getitem__)).record if scores else None, item.record
    yield from ((item.record, None) for item in left.values())


def _marks(item: _Item) -> Iterable[tuple[str, str]]:
    """Return what an item is looked up by. On a page with no unique field, that is the page itself."""
    return item.own.items() or [("", item.record.url)]


def _likeness(old: _Item, new: _Item) -> float:
    """Return a score above 0 if these are one item. Of several that could be, the same page's wins."""
    one, other = old.record.data, new.record.data
    names = [name for name in one | other if one.get(name) is not None or other.get(name) is not None]
    share = sum(one.get(name) == other.get(name) for name in names) / max(1, len(names))
    is_same_page = old.record.url == new.record.url
    has_same_key = old.key is not None and one[old.key] == other.get(old.key)
    # A key tells one page's records apart, so on another page it needs more beside it.
    is_same = share > 0.5 or (has_same_key and (is_same_page or share == 0.5))
    return share + is_same_page if is_same else 0
