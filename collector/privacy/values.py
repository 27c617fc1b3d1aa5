"""Mask extracted values. A value has lost its surroundings, so its field's name and quote stand in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

from collector.privacy.masking import KEY, Detail, find_details, merged, replace_details
from collector.privacy.numbers import digits_of, find_known_numbers
from collector.privacy.plain import narrowed
from collector.privacy.secrets import TOKEN
from collector.values import Json, leaves

Masked = TypeVar("Masked")

_CUED = ("phone", "card", "id-number")  # kinds that may need a label to be found
_SHORTEST_PART = 6  # of a detail, for a value that is only that part to give it away


class Masker:
    """Masks the values of one page or record. `found` gathers each find with the path of its field."""

    def __init__(self, *, personal: bool = True) -> None:
        self.personal = personal
        self.found: list[tuple[str, Detail]] = []
        self._keys: dict[str, Detail] = {}
        self._numbers: dict[str, str] = {}  # the kind of each, by its digits

    def details(self, text: str, path: str = "", *, label: str = "") -> list[Detail]:
        """Return the details in a text. Its label is the name of its field, unless one is given.

        A key or a number that was known by its label in one place is known from then on without it.
        """
        found = find_details(text, personal=self.personal, label=label or _label(path)) if text else []
        if not (found or self._keys or self._numbers):
            return []
        text = narrowed(text)
        self._keys.update((text[each.start : each.end], each) for each in found if each.kind == KEY)
        for token in TOKEN.finditer(text) if self._keys else ():
            if key := self._keys.get(written := token[0].rstrip(".")):
                found.append(key._replace(start=token.start(), end=token.start() + len(written)))
        self._numbers.update(
            (digits_of(text[each.start : each.end]), each.kind) for each in found if each.kind in _CUED
        )
        if self._numbers:
            found += (Detail(*each) for each in find_known_numbers(text, self._numbers))
        return merged(found)

    def throughout(self, work: Callable[[], Masked]) -> Masked:
        """Do some masking, and do it again if it taught us anything: a label can come after a bare repeat."""
        known, count = len(self._keys) + len(self._numbers), len(self.found)
        masked = work()
        if len(self._keys) + len(self._numbers) == known:
            return masked
        del self.found[count:]
        return work()

    def text(self, text: str, path: str = "") -> str:
        return self._replaced(text, path, self.details(text, path))

    def pair(self, value: Json, quote: str, path: str) -> tuple[Json, str]:
        """Mask a single value and its quote, taking out of each what was found in either.

        A number cannot hold a placeholder, so one that is a detail becomes None.
        """
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        written = value if isinstance(value, str) else ""
        if is_number:
            written = str(value).removesuffix(".0")
        in_value = self.details(written, path)
        in_quote = in_value
        if quote != written:
            in_quote = self.details(quote)
            in_value, in_quote = (
                merged([*in_value, *_echoes(in_quote, quote, written)]),
                merged([*in_quote, *_echoes(in_value, written, quote)]),
            )
        if in_value:
            masked = self._replaced(written, path, in_value)
            return None if is_number else masked, replace_details(quote, in_quote)
        return value, self._replaced(quote, path, in_quote)

    def record(self, data: Json, quotes: Mapping[str, str]) -> tuple[Json, dict[str, str]]:
        """Mask a record's data and its quotes, which are by path.

        A quote is masked even if its path leads to no single value.
        """
        paired = dict(quotes)
        data = self.tree(data, paired)
        singles = {path for path, _ in leaves(data)}
        return data, {path: quote if path in singles else self.text(quote) for path, quote in paired.items()}

    def tree(self, value: Json, quotes: dict[str, str], path: str = "") -> Json:
        """Mask any JSON value. `quotes` holds its parts' quotes by path, and is masked in place."""
        if isinstance(value, dict):
            return {name: self.tree(part, quotes, _below(path, name)) for name, part in value.items()}
        if isinstance(value, list):
            return [self.tree(part, quotes, _below(path, index)) for index, part in enumerate(value)]
        value, quote = self.pair(value, quotes.get(path, ""), path)
        if path in quotes:
            quotes[path] = quote
        return value

    def _replaced(self, text: str, path: str, details: list[Detail]) -> str:
        self.found += [(path, detail) for detail in details]
        return replace_details(text, details)


def _below(path: str, step: str | int) -> str:
    if isinstance(step, int):
        return f"{path}[{step}]"
    return f"{path}.{step}" if path else step


@lru_cache(maxsize=1024)
def _label(path: str) -> str:
    """Turn a path into a label: `contacts[2].homePhone` gives `home Phone`."""
    name = re.sub(r"\[\d*\]", "", path).rpartition(".")[2]
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name).removesuffix("s")


def _echoes(details: list[Detail], source: str, other: str) -> Iterator[Detail]:
    """Yield where `other` repeats what was found in `source`, or is as a whole a part of it."""
    bare = _bare(other) if details else ""
    for written, detail in {source[each.start : each.end]: each for each in details}.items():
        if bare == _bare(written) or (len(bare) >= _SHORTEST_PART and _bare(written).endswith(bare)):
            yield detail._replace(start=0, end=len(other))
        elif written in other:
            for found in re.finditer(rf"(?<!\w){re.escape(written)}(?!\w)", other):
                yield detail._replace(start=found.start(), end=found.end())


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, narrowed(text))).lstrip("0")
