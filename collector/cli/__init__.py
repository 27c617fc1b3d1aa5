"""The command line. It parses, calls `Collection` and prints.

Each command is the function of its name, in the module that `MODULES` gives. Those modules import
`Collection` only inside their functions, so that `--help` stays quick.
"""

from __future__ import annotations

import gc
import importlib
import os
import resource
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from collector.errors import CollectorError
from collector.text import printable

GROUPS = {
    "See it work": ("demo",),
    "The common path, in order": ("init", "run", "records", "audit", "export"),
    "Collect": ("survey", "check", "resume", "refresh", "accept", "jobs", "agent"),
    "Extract": ("replay", "learn", "trace"),
    "Audit": ("log", "compare", "checkpoint", "keys"),
    "Release": ("review", "classify", "diagnose", "withdraw", "download"),
    "Share and scale": ("serve", "tokens", "mcp", "worker"),
}
MODULES = {
    "start": ("demo", "init"),
    "collect": ("run", "resume", "refresh", "accept", "agent", "jobs", "check", "survey"),
    "extract": ("records", "replay", "learn"),
    "trace": ("trace",),
    "audit": ("audit", "log", "compare", "checkpoint", "keys"),
    "release": ("export", "withdraw", "download"),
    "labels": ("review", "classify", "diagnose"),
    "share": ("serve", "tokens", "mcp", "worker"),
}
COMMANDS = {name: module for module, names in MODULES.items() for name in names}
GUIDES = {
    name: f"{page}.md"
    for page, names in {
        "tutorial": ("demo", "init"),
        "collecting": ("run", "resume", "jobs", "check", "survey", "log"),
        "extraction": ("records", "replay", "trace"),
        "learning": ("learn",),
        "refresh": ("refresh", "accept"),
        "signing": ("keys",),
        "browser": ("compare",),
        "audit": ("audit", "checkpoint"),
        "export": ("export",),
        "privacy": ("withdraw", "download"),
        "review": ("review",),
        "labels": ("classify", "diagnose"),
        "agents": ("agent", "mcp"),
        "serve": ("serve", "tokens"),
        "deploy": ("worker",),
    }.items()
    for name in names
}
NEXT = {
    "demo": "Next, `collector init` starts a study of your own.",
    "init": "Next, edit policy.yaml, and then `collector run URL --depth 1 --policy policy.yaml`.",
    "survey": "Next, `collector run` collects the site.",
    "run": "Next, `collector records` shows what it found, and `collector resume` finishes a stopped job.",
    "records": "Next, `collector audit` checks the evidence, or `collector replay` tries another schema.",
    "learn": "Next, `collector replay --schema FILE` extracts the job by the learned rules.",
    "audit": "Next, `collector export DIR` writes the dataset.",
    "export": "Later, `collector refresh` comes back for what has changed.",
}
FIRST_STEPS = """\b
A first study:
  collector init
  collector run https://example.org/ --depth 1 --policy policy.yaml
  collector records
  collector export dataset

`collector COMMAND --help` has an example of each command. The manual starts at docs/tutorial.md."""
# Help lists these kinds of option last, out of a newcomer's way, if a command has several of a kind.
SECTIONS = {
    "With --model": {
        "estimate",
        "model_url",
        "price",
        "context_tokens",
        "completeness",
        "runs",
        "batch",
        "learn",
    },
    "Choosing records": {"search", "status", "flag", "label", "has", "lacks", "sort"},
    "Filters": {
        "languages",
        "min_words",
        "max_words",
        "max_repetition",
        "word_list",
        "where",
        "without",
        "filter",
    },
}
INTERRUPTED = 130


class _Sectioned(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        names = {parameter.name for parameter in parameters}
        apart = {
            name: heading for heading, kind in SECTIONS.items() if len(kind & names) > 1 for name in kind
        }
        sections: dict[str, list[tuple[str, str]]] = {
            each: [] for each in ("Arguments", "Options", *SECTIONS)
        }
        for parameter in parameters:
            if not (row := parameter.get_help_record(ctx)):
                continue
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((row[0].partition(" <")[0], row[1]))  # without its Python type
            else:
                sections[apart.get(parameter.name, "Options")].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        widest = max(map(len, COMMANDS))
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(widest), self.commands[name].get_short_help_str(100)) for name in names]
                )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"collector {version('collector')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def build(asked: str = "") -> typer.Typer:
    """Build the application, with only the command that was asked for: setting up all takes a while."""
    app = typer.Typer(
        cls=_Grouped,
        help="Build datasets from the web, and show afterwards how you did it.",
        epilog=FIRST_STEPS,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    is_enough = asked in COMMANDS and asked != "demo"  # the demo runs the others
    for name in [asked] if is_enough else COMMANDS:
        command = getattr(importlib.import_module(f"{__name__}.{COMMANDS[name]}"), name)
        epilog = f"{NEXT.get(name, '')}\n\nGuide: docs/{GUIDES[name]}".strip()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, epilog=epilog)
        else:
            app.command(name, cls=_Sectioned, epilog=epilog)(command)
    return app


def _allow_open_files() -> None:
    """Raise the limit on open files to what a crawl at full width needs. macOS starts a process with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2048 if hard == resource.RLIM_INFINITY else min(2048, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def main() -> None:
    _allow_open_files()
    gc.set_threshold(50_000, 5, 20)  # imports and pages make many objects, and few cycles
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts `command &` with it ignored
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # pages hold any letter
    try:
        try:
            build(*sys.argv[1:2])(prog_name="collector")
        finally:
            gc.freeze()  # or Python would search all that is left for cycles, only to exit
            sys.stdout.flush()  # here, a full disk is an error like any other
    except CollectorError as error:
        print(f"collector: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"collector: {printable(str(error))}", file=sys.stderr, flush=True)
        os._exit(1)  # an ordinary exit would try to flush again
    except SystemExit as end:
        if end.code == INTERRUPTED:
            os._exit(INTERRUPTED)  # all is committed, and a name look-up in a thread could take long to end
        raise
