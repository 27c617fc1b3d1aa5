"""The commands for a first look: `demo` and `init`."""

from __future__ import annotations

import io
import re
import shlex
import shutil
import sys
import threading
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from collector.bundled import bundled
from collector.cli.options import STARTER_POLICY, WorkspaceOption
from collector.cli.output import command_line, note, say
from collector.errors import StorageError, UsageError
from collector.output import written_whole

DEMO_WORKSPACE = Path("collector-demo")  # a ledger is for good, so the demo stays out of the usual one


def demo(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(
            "--sites", metavar="PORT", min=0, max=65535, help="Only serve the sites, to practise on."
        ),
    ] = None,
    workspace: WorkspaceOption = DEMO_WORKSPACE,
) -> None:
    """Run the whole story on bundled local sites. It needs no network and no key.

    Example: collector demo
    """
    from collector.collection import Collection
    from collector.demo.sites import serving
    from collector.demo.story import story

    if port is not None:
        with serving(port) as sites:
            print(*map(sites.url, sites.names), sep="\n", flush=True)
            note("Serving until Ctrl-C.")
            threading.Event().wait()
    try:
        workspace.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot make a workspace at {workspace}: {error.strerror}") from None
    suggestions, width = [], max(120, shutil.get_terminal_size().columns)
    say("Each step is a real command on made-up local sites. Its output is cut to the main lines.")
    with serving() as sites, Collection(workspace) as collection:
        for step in story(collection, sites):
            typed = command_line(*step.command, workspace=workspace)
            if step.is_suggestion:
                suggestions.append(typed)
                continue
            if step.narration:
                typer.secho(f"\n{step.narration}", bold=True)
            say(f"$ {typed}")
            with redirect_stdout(io.StringIO()) as output:
                status = context.find_root().command.main(shlex.split(typed)[1:], standalone_mode=False)
            for line in output.getvalue().splitlines():
                if status or re.search(step.shown, line):
                    say(line if status or len(line) <= width else f"{line[: width - 1]}…")
            if status:
                raise typer.Exit(status)
    typer.secho("\nWhat to type next:", bold=True)
    if shutil.which("collector") is None and sys.prefix != sys.base_prefix:
        say(f"  source {shlex.quote(f'{sys.prefix}/bin/activate')}")
    for typed in suggestions:
        say(f"  {typed}")
    say("  collector init        # a policy and a schema for a study of your own")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")] = Path(),
    ready: Annotated[
        Literal["research", "ai-training", "open-data"],
        typer.Option(
            "--policy", metavar="P", help="The ready policy to copy: research, ai-training or open-data."
        ),
    ] = "research",
) -> None:
    """Write a starter policy.yaml and schema.yaml. Files that exist are kept.

    Example: collector init my-study
    """
    starters = {
        folder / STARTER_POLICY: bundled("policies") / f"{ready}.yaml",
        folder / "schema.yaml": files("collector.config") / "schemas" / "starter.yaml",
    }
    for path, starter in starters.items():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if path.exists():
                say(f"Kept {path}, which exists.")
            else:
                with written_whole(path) as file:  # half a file would be kept the next time
                    file.write(starter.read_bytes())
                say(f"Wrote {path}.")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
    policy, schema = (shlex.quote(str(path)) for path in starters)
    say(
        f"Put your contact address in the policy, then: collector run URL --policy {policy} --schema {schema}"
    )
