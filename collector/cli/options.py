"""Turning the models of `collector.options` into flags, and the arguments that commands share."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Container
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from collector.errors import OptionError, UsageError
from collector.options.base import Option, Options

DEFAULT_WORKSPACE = Path("collection")
STARTER_POLICY = Path("policy.yaml")
INCOMPLETE = 3

Command = Callable[..., None]

WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", "-w", metavar="DIR", help="The workspace folder.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
JobArgument = Annotated[
    str | None, typer.Argument(metavar="JOB", help="A job's id, or its start or end. Default: the latest.")
]
SeedsArgument = Annotated[list[str], typer.Argument(metavar="SEED", help="URLs, or files of URLs.")]
JobsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="JOB", help="Jobs with one schema, or `all`. Default: the latest."),
]
EstimateOption = Annotated[
    bool, typer.Option("--estimate", help="Price the model calls instead of making them.")
]


def with_options(*models: type[Options], without: Container[str] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each of the models' options, apart from those named in `without`.

    The command takes them as `**options`, under the keywords of `Collection`, which checks them.
    One that has no value is left out. An `OptionError` is reworded to name the flags.
    """
    declared = {name: each for model in models for name, each in model.declared().items() if each.flags}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            try:
                command(**{k: value for k, value in given.items() if value is not None or k not in declared})
            except OptionError as error:
                raise UsageError(_naming_flags(str(error), declared)) from None

        *own, _ = inspect.signature(command, eval_str=True).parameters.values()
        own = [each.replace(kind=each.KEYWORD_ONLY) for each in own]
        added = [_parameter(each) for name, each in declared.items() if name not in without]
        at = [each.name for each in own].index("workspace")  # the flags of every command come last
        with_flags.__signature__ = inspect.Signature([*own[:at], *added, *own[at:]])  # type: ignore[attr-defined]
        return with_flags

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    """Return the parameter from which Typer makes an option's flag."""
    kind = str if option.choices else option.kind  # the model checks those
    says_so = not option.repeats or (option.metavar or "").endswith("...")
    flag = typer.Option(
        *option.flags,
        metavar=option.metavar,
        help=f"{option.field.description}{'' if says_so else ' It repeats.'}",
        min=option.limit("ge"),
        max=option.limit("le"),
        case_sensitive=False,
    )
    default = None if option.repeats else option.field.default
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if option.field.is_required() else default,
        annotation=Annotated[(list[str] if option.repeats else kind) | None, flag],
    )


def _naming_flags(message: str, declared: dict[str, Option]) -> str:
    def flag(found: re.Match[str]) -> str:
        if found[1] not in declared:
            return found[0]
        forms = declared[found[1]].flags[0].split("/")
        return forms[-1] if found[2] else forms[0]

    return re.sub(r"`(\w+)(=False)?`", flag, message)


def named_policy(policy: str | None) -> str | None:
    """Return the policy of a command that starts a job, and refuse to ignore a policy file that is here.

    A forgotten flag must not set aside the user's deny list and token.
    """
    if policy is None and STARTER_POLICY.is_file():
        raise UsageError(
            f"{STARTER_POLICY} is here, but was not named: add --policy {STARTER_POLICY}, "
            "or --policy research for the defaults"
        )
    return policy
