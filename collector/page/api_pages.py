"""Find where a JSON API's answer goes on.

An answer is a list of items in an envelope: its other fields, and its headers. A field is known by the
words of its name, so `nextPageUrl`, `next_page_url` and `next.href` are all the same to us.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from collector.urls import resolve, with_parameters
from collector.values import Headers, Json, Listing

_DEEPEST = 6
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CONTENT_RANGE = re.compile(r"(?:items )?(\d{1,12})-\d+/(\d{1,12})")
# These words only say where a field is kept.
_WRAPPER = re.compile(r"x|wp|odata|hydra|view|meta|metadata|pagination|paging|pager|info|links|response")
_THINGS = r"(?:results?|items|records?|rows|entries|elements|hits|objects)"
# The patterns below match a whole name, in lower case and with no separators.
_ITEMS = re.compile(rf"data|values?|docs|edges|{_THINGS}")
_ADDRESS = re.compile(rf"(?:pages?)?next(?:page|{_THINGS})?(?:link|url|uri|href|path)*")
_CURSOR = re.compile(
    r"(?:pages?|cursors?)?(?:(?:next|end)?(?:page)?(?:cursor(?:mark)?|marker)|(?:next(?:page)?|page)(?:token|key)|skiptoken"
    r"|(?:next)?(?:after|continuation(?:token)?|scrollid|bookmark|offset)|next(?:page|\w*id)?)|continue"
)
_MORE = re.compile(
    rf"(?:page)?(?:(?:has|is)?(?:more|next)(?:pages?|data|{_THINGS})?(?:available)?|(?:is)?truncated)"
    r"|exceeded\w*limit"
)
_NO_MORE = re.compile(r"(?:is)?last(?:page)?|done")
_TOTAL = re.compile(
    rf"(?:page)?total{_THINGS}?(?:count|size|value)?|{_THINGS}?(?:count|total)"
    rf"|(?:num|nb|number)(?:of)?(?:{_THINGS}|found|matched)"
)
_PAGES = re.compile(r"(?:page)?(?:total|num|nb|numberof)?pages|(?:total)?pagecount|lastpage")
_PAGE = re.compile(r"(?:current)?page(?:number|num|no|index)?|paged")
_OFFSET = re.compile(r"(?:page)?offset|skip|start(?:at|index|row)?|resultoffset")
_PAGE_SIZE = re.compile(rf"{_THINGS}?perpage|(?:page)?size")
_LIMIT = re.compile(r"(?:page)?limit|rows|top|maxresults")


class _Field(NamedTuple):
    name: str  # as the patterns match it
    key: str  # as written
    value: Json


def read_api_page(url: str, data: bytes, headers: Headers = ()) -> tuple[tuple[str, ...], Listing]:
    """Return the URLs of an answer's next pages, and what else it tells of its list."""
    try:
        answer: Json = json.loads(data)
    except (ValueError, RecursionError):
        return (), Listing()
    values = dict(_flattened(answer, ()))
    lists = {path: each for path, each in values.items() if isinstance(each, list)}
    place = max(lists, key=lambda path: _weight(path, lists[path]), default=())
    # Were another list taken for the items, it might be the same on every page.
    digest = Listing.of([json.dumps(each) for each in lists.values() if each]).digest
    listing = Listing(len(lists[place]), digest) if lists.get(place) else Listing()
    envelope = _Envelope(url, values, place, headers)
    is_flagged = envelope.says_more()
    if named := tuple(dict.fromkeys(_addresses(url, values))):
        # Some APIs count on past their last item. After a cursor, an empty page may not be the last.
        is_past_end = lists and not (digest or is_flagged) and _counts_on(url, named[0])
        return () if is_past_end else named, listing
    if is_flagged is False or not (is_flagged or envelope.is_of_a_list(has_items=bool(lists))):
        return (), listing
    return envelope.next_page(listing, is_flagged=bool(is_flagged))


def _flattened(value: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Yield the values that lie outside any list of items, each with the keys that lead to it."""
    match value:
        case dict() if value and len(path) < _DEEPEST:
            for key, inner in value.items():
                yield from _flattened(inner, (*path, key))
        case [dict() as envelope, list() as items] if not path:
            yield from _flattened(envelope | {"items": items}, path)
        case [{"rel": str()} | {"relation": str()}, *_] if path:
            for link in value:
                if isinstance(link, dict):
                    relation = str(link.get("rel") or link.get("relation"))
                    yield (*path, relation), link.get("href") or link.get("url")
        case _:
            yield path, value


def _weight(path: tuple[str, ...], items: list[Json]) -> tuple[bool, bool, int, int]:
    """Rank an answer's lists by how likely each is to hold its items, and not its facets or its warnings."""
    is_named = bool(_ITEMS.fullmatch(_name(*path[-1:])))
    return is_named, bool(items) and isinstance(items[0], dict), -len(path), len(items)


def _name(*keys: str) -> str:
    words = (word.lower() for key in keys for word in _WORD.findall(key))
    return "".join(word for word in words if not _WRAPPER.fullmatch(word))


def _addresses(url: str, values: Mapping[tuple[str, ...], Json]) -> Iterator[str]:
    """Yield the addresses that are called "next". A "next episode" is none, unless it asks the same list."""
    for path, value in values.items():
        if not isinstance(value, str) or "next" not in _name(*path):
            continue
        is_address = value.startswith(("http://", "https://", "/")) or re.search(r"\?.+=|\.json$", value)
        if is_address and (link := resolve(url, value)) and link != url:
            is_same_list = "?" in link and link.partition("?")[0] == url.partition("?")[0]
            if is_same_list or any(_ADDRESS.fullmatch(_name(*path[at:])) for at in range(len(path))):
                yield link


def _parameters(url: str) -> list[_Field]:
    return [_Field(_name(key), key, value) for key, value in parse_qsl(urlsplit(url).query, True)]


def _counts_on(url: str, link: str) -> bool:
    """Return whether a link only moves a page number or an offset on."""
    changed = {*_parameters(link)} - {*_parameters(url)}
    return bool(changed) and all(_number([each], _PAGE) or _number([each], _OFFSET) for each in changed)


def _number(fields: list[_Field], name: re.Pattern[str]) -> _Field | None:
    """Return the field of this name that holds the largest whole number, with that number as its value."""
    numbers = (
        each._replace(value=int(each.value))
        for each in fields
        if name.fullmatch(each.name) and re.fullmatch(r"[0-9]{1,12}", str(each.value))
    )
    return max(numbers, key=lambda each: each.value, default=None)


class _Envelope:
    """What an answer and its URL say of the list, where they give no address for its next page."""

    def __init__(
        self, url: str, values: Mapping[tuple[str, ...], Json], place: tuple[str, ...], headers: Headers
    ) -> None:
        self._url, self._asked = url, _parameters(url)
        self._said = [_Field(_name(key), "", value) for key, value in headers if key.lower().startswith("x-")]
        for key, value in headers:
            if key.lower() == "content-range" and (span := _CONTENT_RANGE.fullmatch(value)):
                self._said += [_Field("offset", "", span[1]), _Field("total", "", span[2])]
        for path, value in values.items():
            # The objects that hold the items are part of the envelope, whatever they are called.
            own = [key for at, key in enumerate(path) if path[: at + 1] != place[: at + 1]]
            if own and not isinstance(value, list):
                self._said.append(_Field(_name(*own), path[-1], value))
        # MediaWiki's answers name the very parameters to send.
        self._to_send = {path[1]: str(each) for path, each in values.items() if path[:-1] == ("continue",)}

    def says_more(self) -> bool | None:
        """Return what a flag such as `has_more` says, or None if there is none."""
        flags = [each for each in self._said if isinstance(each.value, bool)]
        said = [each.value for each in flags if _MORE.fullmatch(each.name)]
        said += [not each.value for each in flags if _NO_MORE.fullmatch(each.name) and len(self._said) > 1]
        return any(said) if said else None

    def is_of_a_list(self, *, has_items: bool) -> bool:
        """Return whether the answer is a page of a list, and not one thing, such as an order with a total."""
        is_one_thing = any(each.name in ("id", "name", "title") for each in self._said)
        has_cursor = any(_is_mark(each) and each.name not in ("next", "nextid") for each in self._said)
        has_place = any(self._value(name) is not None for name in (_PAGE, _OFFSET, _LIMIT))
        return has_cursor or (has_items and (has_place or not is_one_thing))

    def next_page(self, listing: Listing, *, is_flagged: bool) -> tuple[tuple[str, ...], Listing]:
        """Work out the next page's URL. The crawl finds out if that is wrong, as the items then repeat."""
        marks = [each for each in self._said if _is_mark(each)]
        sent = {each.value for each in self._asked}
        fresh = [each for each in marks if each.value and str(each.value) not in sent]
        if self._to_send or fresh:
            onward = self._to_send or self._sending(max(fresh, key=lambda each: "next" in each.name))
            is_said = is_flagged or not fresh or any("next" in each.name for each in fresh)
        elif (marks or not listing.items) and not is_flagged:
            return (), listing
        else:
            remains = is_flagged or self._remains(listing.items)
            onward, is_said = self._counting_on(listing.items), bool(remains)
            if remains is False or (remains is None and not self._may_try(listing.items)):
                return (), listing
            if not is_flagged and (total := _number(self._said, _TOTAL)) and total.value > listing.items:
                listing = listing._replace(total=total.value)
        if not onward:
            return (), listing._replace(obstacle="no-address" if is_said else None)
        return (with_parameters(self._url, onward),), listing._replace(is_guess=not is_said)

    def _sending(self, mark: _Field) -> dict[str, str]:
        """Return the parameter that takes a cursor back: the one that the URL has, or else its namesake."""
        is_count = isinstance(mark.value, int) or str(mark.value).isdigit()
        is_one_on = mark.name == "next" and str(mark.value) == str((self._value(_PAGE) or 1) + 1)
        if is_one_on or (is_count and mark.name.endswith("nextpage")):
            return {self._key(_PAGE) or "page": str(mark.value)}
        bare = re.sub(r"(?i)^next[-_]?", "", mark.key)
        namesake = "after" if mark.name.endswith("endcursor") else bare[:1].lower() + bare[1:]
        used = (
            each.key
            for each in self._asked
            if each.name == _name(namesake)
            or _CURSOR.fullmatch(each.name)
            or _CURSOR.fullmatch(f"next{each.name}")
            if each.name == _name(namesake) or not (_PAGE.fullmatch(each.name) or each.name.endswith("id"))
        )
        key = next(used, namesake or ("cursor" if "cursor" in mark.name else ""))
        return {key: str(mark.value)} if key else {}

    def _key(self, name: re.Pattern[str]) -> str:
        return found.key if (found := _number(self._asked, name)) else ""

    def _value(self, name: re.Pattern[str]) -> int | None:
        found = _number(self._said, name) or _number(self._asked, name)
        return int(found.value) if found else None

    def _remains(self, items: int) -> bool | None:
        """Return whether the answer's totals leave items for later pages, or None if they do not tell."""
        page, offset = self._value(_PAGE), self._value(_OFFSET)
        if offset is None and page is None and any(_CURSOR.fullmatch(each.name) for each in self._asked):
            return None
        if offset is None and (pages := _number(self._said, _PAGES)):
            # Pages may be numbered from 0. The crawl's own count of the items then ends the list.
            return bool(max(page or 1, 1) < pages.value)
        total = _number(self._said, _TOTAL)
        if total is None or (total.name == "count" and total.value == items):  # it may count this page
            return None
        size = _number(self._said, _PAGE_SIZE) or _number(self._said, _LIMIT)
        before = max((page or 1) - 1, 0) * (size.value if size else items) if offset is None else offset
        return bool(before + items < total.value)

    def _may_try(self, items: int) -> bool:
        """Return whether to try a next page of which nothing is said: the URL has a place in the list."""
        size = _number(self._said, _PAGE_SIZE) or _number(self._said, _LIMIT)
        is_full = items == (self._value(_PAGE_SIZE) or self._value(_LIMIT))
        has_place = self._value(_PAGE) is not None or self._value(_OFFSET) is not None
        return is_full or (has_place and not (size and items < size.value))

    def _counting_on(self, items: int) -> dict[str, str]:
        """Return the parameter that asks for the next page by its number or its offset."""
        items = min(items, self._value(_LIMIT) or items)  # too short a step loses nothing
        for fields in (self._asked, self._said):
            if offset := _number(fields, _OFFSET):
                return {offset.key or "offset": str(offset.value + items)}
            if page := _number(fields, _PAGE):
                return {page.key if fields is self._asked else "page": str(page.value + 1)}
        if self._value(_PAGES) or self._value(_PAGE_SIZE):
            return {"page": "2"}
        return {"offset": str(items)} if self._value(_LIMIT) else {}


def _is_mark(field: _Field) -> bool:
    """Return whether a field marks the place at which the list goes on, or is empty since it does not."""
    if field.value is None or field.value == "":
        return bool(_ADDRESS.fullmatch(field.name) or _CURSOR.fullmatch(field.name))
    is_own_offset = field.name in ("offset", "pageoffset") and str(field.value).isdigit()
    return type(field.value) in (str, int) and not is_own_offset and bool(_CURSOR.fullmatch(field.name))
