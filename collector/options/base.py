"""How an option is declared, and the kinds of value that options take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import EnumType
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from collector.errors import OptionError

if TYPE_CHECKING:
    from collector.policy.declared import Policy

_COMPLAINTS = {
    "extra_forbidden": "there is no option called {name}",
    "missing": "`{name}` is required",
    "greater_than_equal": "`{name}` must be at least {ge:,}",
    "less_than_equal": "`{name}` must be at most {le:,}",
    "literal_error": "`{name}` cannot be {input!r}: choose from {expected}",
    "enum": "`{name}` cannot be {input!r}: choose from {expected}",
    "int_parsing": "`{name}` must be a whole number",
    "int_from_float": "`{name}` must be a whole number",
    "float_parsing": "`{name}` must be a number",
    "datetime_from_date_parsing": "`{name}` must be a time, such as 2026-12-31T14:30",
    "string_too_long": "`{name}` may have at most {max_length:,} characters",
    "too_long": "`{name}` may have at most {max_length:,} entries",
    "string_pattern_mismatch": "`{name}` holds a character that it may not",
    "value_error": "`{name}` {error}",
}


@dataclass(frozen=True)
class _Usage:
    metavar: str | None
    flags: tuple[str, ...] | None
    local: bool


def option(
    default: object,
    help: str,
    metavar: str | None = None,
    *,
    flags: tuple[str, ...] | None = None,
    local: bool = False,
    **limits: Any,
) -> Any:
    """Declare a field of an `Options` model for every interface. A default of `...` makes it required.

    `flags` replaces the flag that the field's name gives, and `()` keeps the option off the command line.
    `local` keeps it out of the service's API and forms. Mark whatever can name a file, run the user's code,
    unmask something or overrule the operator. A field of type `File` is local without that.
    `limits` go to pydantic's `Field`.
    """
    field = Field(default, description=help, **limits)
    field.metadata.append(_Usage(metavar, flags, local))
    return field


@dataclass(frozen=True)
class Option:
    """One declared option, as the interfaces need to know it."""

    name: str  # the keyword in Python, and the key in JSON
    field: FieldInfo
    kind: Any  # of one value as it is typed: bool, int, float, Path, an enum, a `Literal`, or else str
    repeats: bool  # whether it takes a list of texts
    metavar: str | None
    flags: tuple[str, ...]
    is_local: bool

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def limit(self, bound: Literal["ge", "le"]) -> Any:
        """Return the least or the most that it may be, or None."""
        return next((getattr(each, bound) for each in self.field.metadata if hasattr(each, bound)), None)


class Options(BaseModel):
    """The options of one command. A field that is not made by `option` is for Python alone."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, defer_build=True)

    def __init__(self, /, **given: Any) -> None:
        """Check the options, and raise an `OptionError` for the first fault. None means the default."""
        known = {field.alias or name for name, field in type(self).model_fields.items()}
        try:
            super().__init__(
                **{k: value for k, value in given.items() if value is not None or k not in known}
            )
        except ValidationError as error:
            raise OptionError(complaint(error.errors()[0])) from None

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return the options that were made by `option`, by their keywords."""
        found = (
            _described(field.alias or name, field, usage)
            for name, field in cls.model_fields.items()
            for usage in field.metadata
            if isinstance(usage, _Usage)
        )
        return {each.name: each for each in found}

    def with_values(self, **values: Any) -> Self:
        """Return a copy with these values, which are not checked."""
        return self.model_copy(update=values)

    def given(self, among: type[Options]) -> dict[str, Any]:
        """Return those of another model's options that have a value here, by their keywords."""
        fields = among.model_fields.items()
        values = {field.alias or name: getattr(self, name, None) for name, field in fields}
        return {name: value for name, value in values.items() if value is not None}


def complaint(fault: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors into our own words, with the option's keyword in backticks."""
    wording = _COMPLAINTS.get(fault["type"], "`{name}`: {said}")
    context = fault.get("ctx", {})
    return wording.format(name=fault["loc"][0], input=fault["input"], said=fault["msg"].lower(), **context)


def _described(name: str, field: FieldInfo, usage: _Usage) -> Option:
    kind = _bare(field.annotation)
    item = _bare(get_args(kind)[0]) if get_origin(kind) is tuple else None
    repeats = item is str or item is Path or get_origin(item) is Literal
    kind = item if repeats else kind
    is_choice = get_origin(kind) is Literal or isinstance(kind, EnumType)
    kind = kind if is_choice or kind in (bool, int, float, Path) else str
    flags = _flags(name, kind, field.default) if usage.flags is None else usage.flags
    return Option(name, field, kind, repeats, usage.metavar, flags, usage.local or kind is Path)


def _bare(kind: Any) -> Any:
    """Return a type without its validators, and without the None that makes it optional."""
    if get_origin(kind) is Annotated:
        return _bare(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        others = [each for each in get_args(kind) if each is not NoneType]
        return _bare(others[0]) if len(others) == 1 else kind
    return kind


def _flags(name: str, kind: Any, default: object) -> tuple[str]:
    """Return the flag for a keyword. A switch that may be on by default has a second form, with `no`."""
    word = name.replace("_", "-")
    if kind is not bool or default is False:
        return (f"--{word}",)
    return (f"--{word}/--no-{word}",)


def listed(given: object) -> object:
    """Take one text or path for a list of one, so that it is never read letter by letter."""
    return [given] if isinstance(given, str | Path) else given


def names(given: Any) -> Any:
    """Return each name once, whether they came one by one or between commas."""
    lists: Any = listed(given)
    lists = list(lists) if isinstance(lists, Iterable) else [lists]
    if not all(isinstance(each, str) for each in lists):
        raise ValueError("takes names: write them as one,two")
    found = [name.strip() for each in lists for name in each.split(",") if name.strip()]
    if lists and not found:
        raise ValueError("is an empty list of names: write them as one,two")
    return tuple(dict.fromkeys(found))


def _lower_case(given: object) -> object:
    return given.lower() if isinstance(given, str) else given


def _path_as_text(given: object) -> object:
    return str(given) if isinstance(given, Path) else given


def load_policy(source: Any) -> Policy:
    """Return the policy that a file or a ready name gives, or the default one for None."""
    from collector.config import policy_file  # slow to import
    from collector.policy.declared import Policy

    if not isinstance(source, Policy | str | Path | None):
        raise ValueError("takes a file, or a ready policy's name")
    return source if isinstance(source, Policy) else policy_file.load_policy(source)


ANY_CASE = BeforeValidator(_lower_case)

File = Annotated[Path, AfterValidator(Path.expanduser)]
NameOrFile = Annotated[str, BeforeValidator(_path_as_text)]
Names = Annotated[tuple[str, ...], BeforeValidator(names)]  # commas separate them
Texts = Annotated[tuple[NameOrFile, ...], BeforeValidator(listed)]  # a comma is part of the text

if TYPE_CHECKING:
    LoadedPolicy = Policy
else:
    LoadedPolicy = Annotated[Any, AfterValidator(load_policy)]


class PolicyOptions(Options):
    """The options of `survey` and `resume`, and the base of every command that works under a policy."""

    policy: LoadedPolicy | None = option(
        None, "A policy file, or research, ai-training or open-data.", "P", local=True
    )

    @property
    def policy_or_default(self) -> Policy:
        return self.policy or load_policy(None)
