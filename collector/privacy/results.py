"""Applying a mask to every text in a result, so that no caller has to know where a page's words stand."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, Protocol, TypeVar, cast

import msgspec

T = TypeVar("T")

# Fields that hold our own words, which a short name could be spelt like.
_OURS = {
    "id",
    "job",
    "status",
    "flags",
    "method",
    "kind",
    "identity",
    "outcome",
    "made_by",
    "sha256",
    "policies",
    "corrected",
}


class Mask(Protocol):
    def text(self, text: str, /) -> str:
        """Return the text as it may be shown."""

    def entering(self, value: Any, /) -> tuple[Any, Mask]:
        """Return what stands in place of a struct, dataclass or dict, and the mask for its parts."""


def masked(value: T, mask: Mask, *, skip: tuple[type, ...] = ()) -> T:
    """Return a masked copy, or the same object if there was nothing to mask.

    An iterator is masked as it is read. Objects of the types in `skip` are left as they are.
    """
    return cast(T, _masked(value, mask, skip))


def _masked(value: Any, mask: Mask, skip: tuple[type, ...]) -> Any:
    new: Any
    if isinstance(value, skip):
        return value
    if isinstance(value, Iterator):
        return (_masked(each, mask, skip) for each in value)
    if isinstance(value, str) and not isinstance(value, Enum):
        new = mask.text(value)
    elif isinstance(value, dict):
        inside = mask.entering(value)[1]
        new = {key: _masked(part, inside, skip) for key, part in value.items()}
    elif isinstance(value, list | tuple):
        new = getattr(type(value), "_make", type(value))([_masked(part, mask, skip) for part in value])
    elif isinstance(value, msgspec.Struct):
        new = _with_fields(value, value.__struct_fields__, msgspec.structs.replace, mask, skip)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = tuple(field.name for field in dataclasses.fields(value) if field.init)
        new = _with_fields(value, names, dataclasses.replace, mask, skip)
    else:
        return value
    return value if new == value else new


def _with_fields(
    value: Any, names: tuple[str, ...], replace: Callable[..., Any], mask: Mask, skip: tuple[type, ...]
) -> Any:
    value, mask = mask.entering(value)
    ours = _OURS | {"fields"} if hasattr(value, "evidence") else _OURS  # a record's are states, not values
    old = {name: getattr(value, name) for name in names if name not in ours}
    new = {name: _masked(part, mask, skip) for name, part in old.items()}
    return value if new == old else replace(value, **new)
