"""Options and errors in the words of a form, and not in those of the command line."""

from __future__ import annotations

import re
from enum import EnumType

from collector.options.audit import AuditOptions, LogOptions
from collector.options.base import Option
from collector.options.collect import RefreshOptions, RunOptions
from collector.options.release import ExportOptions

_OPTIONS = {
    name: option
    for model in (AuditOptions, LogOptions, RefreshOptions, RunOptions, ExportOptions)
    for name, option in model.declared().items()
}
_BY_FLAG = {flag.partition("/")[0]: option for option in _OPTIONS.values() for flag in option.flags}
_KEYWORD = re.compile(r"`(\w+)(?:=False)?`")
_FLAG = re.compile(r"(?<![\w'\"-])--[a-z-]+")
_COMMAND = re.compile(r"`([^`]+)`")
_QUOTED_EXAMPLE = re.compile(r"(?<=as |or )'([^\s']*[<>*][^\s']*)'")  # the quotes are for a shell
_SHELL_ADVICE = ", in quotes if it holds < or >"


def label_of(option: Option) -> str:
    return option.field.title or option.name.replace("_", " ").capitalize()


def choices_of(option: Option) -> list[str]:
    """Return the values that an option's field offers, or none if any text will do."""
    if isinstance(option.kind, EnumType):
        return list(map(str, option.kind))
    return ["yes", "no"] if option.kind is bool else list(option.choices)


def in_form_words(text: str) -> str:
    """Put fields' labels in place of keywords and flags, and drop what only a shell needs."""

    def keyword(found: re.Match[str]) -> str:
        option = _OPTIONS.get(found[1])
        return f"“{label_of(option) if option else found[1].capitalize()}”"

    def flag(found: re.Match[str]) -> str:
        return f"“{label_of(_BY_FLAG[found[0]])}”" if found[0] in _BY_FLAG else found[0]

    text = _QUOTED_EXAMPLE.sub(r"\1", text.replace(_SHELL_ADVICE, ""))
    return _COMMAND.sub(r"“\1”", _FLAG.sub(flag, _KEYWORD.sub(keyword, text)))
