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
from typer.core import TyperGroup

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
INTERRUPTED = 130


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
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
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
