"""The commands that share a workspace or its work: `serve`, `tokens`, `mcp` and `worker`."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from collector.cli.options import DEFAULT_WORKSPACE, JsonOption, WorkspaceOption, named_policy, with_options
from collector.cli.output import note, opened, print_json, print_table, say
from collector.options.base import PolicyOptions
from collector.options.extract import ServerOptions

tokens = typer.Typer(help="Let named people into the service, and shut them out again.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="Whose it is.")]


def _repeatable(flag: str, metavar: str, meaning: str) -> object:
    return typer.Option(flag, metavar=metavar, help=f"{meaning} Repeat for more.")


@with_options(ServerOptions)
def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8750,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    names: Annotated[
        list[str] | None, _repeatable("--allow-host", "NAME", "A name that callers use, besides localhost.")
    ] = None,
    policies: Annotated[
        list[str] | None, _repeatable("--policy", "P", "A policy that callers may choose.")
    ] = None,
    schemas: Annotated[
        list[str] | None, _repeatable("--schema", "S", "A schema file to offer beside the built-in ones.")
    ] = None,
    models: Annotated[
        list[str] | None, _repeatable("--model", "M", "A model that callers may choose. Default: none.")
    ] = None,
    model_dollars: Annotated[
        float | None, typer.Option(metavar="N", help="The most that all jobs together may spend on models.")
    ] = None,
    max_jobs: Annotated[int, typer.Option(metavar="N", min=1, help="How many jobs may run at once.")] = 2,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    **server: Any,
) -> None:
    """Share a workspace as web pages and a JSON API, behind a token.

    The token is made at start and printed in a link, or taken from COLLECTOR_TOKEN.
    `collector tokens` issues others, by name.
    Stopping the service interrupts the jobs that it started, and each can be resumed.

    Example: collector serve --policy policy.yaml
    """
    from collector.web.server import Access, Offer, run_service

    access = Access.of(os.environ.pop("COLLECTOR_TOKEN", None), [host, *(names or ())])
    offer = Offer.load(policies or [named_policy(None)], schemas or (), models or (), server, model_dollars)
    with opened(workspace) as collection:
        run_service(collection, offer, access, host=host, port=port, max_jobs=max_jobs, note=note)


@tokens.command()
def issue(
    name: NameArgument,
    run: Annotated[bool, typer.Option("--run", help="It may also start jobs, judge and export.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Print a new token. The ledger gives its name with each job that it starts.

    Example: collector tokens issue reviewer --run
    """
    with opened(workspace) as collection:
        secret = collection.issue_token(name, "run" if run else "read")
    if as_json:
        print_json({"name": name.strip(), "may": "run" if run else "read", "token": secret})
    else:
        say(secret)
        note("Hand it over now: only its hash is kept.")


@tokens.command("list")
def list_(workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False) -> None:
    """List the tokens that are in force.

    Example: collector tokens list
    """
    with opened(workspace) as collection:
        issued = collection.tokens()
    if as_json:
        for each in issued:
            print_json({"name": each.name, "may": each.may, "issued_at": each.issued_at})
    else:
        rows = ((each.name, each.may, f"{each.issued_at:%Y-%m-%d %H:%M}") for each in issued)
        print_table(("NAME", "MAY", "ISSUED (UTC)"), rows)


@tokens.command()
def revoke(
    name: NameArgument, workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False
) -> None:
    """Shut a token out at once. That ends its browser sessions too, but its jobs run on.

    Example: collector tokens revoke reviewer
    """
    with opened(workspace) as collection:
        collection.revoke_token(name)
    if as_json:
        print_json({"revoked": name})
    else:
        say(f"Revoked {name}.")


@with_options(PolicyOptions)
def mcp(
    schema: Annotated[
        str | None, typer.Option("--schema", metavar="S", help="The default schema of the extract tool.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    **options: Any,
) -> None:
    """Give another agent a fetch tool, over MCP on stdio.

    The tool is bound by the policy, and logged.

    Example: claude mcp add collector -- collector mcp --policy ~/study/policy.yaml -w ~/study/collection
    """
    from collector.mcp import server

    with opened(workspace) as collection:
        server.serve(collection, named_policy(options.get("policy")), schema)


def worker(
    check: Annotated[
        bool, typer.Option("--check", help="Only check that a worker on this machine has joined.")
    ] = False,
) -> None:
    """Join a cluster, and work on its jobs until Ctrl-C.

    Like every command, it finds the cluster through COLLECTOR_DATABASE_URL, COLLECTOR_ARCHIVE_URL,
    TEMPORAL_ADDRESS and the AWS_ variables.

    Example: collector worker
    """
    from collector.queries import Queries

    with opened(DEFAULT_WORKSPACE) as collection:
        Queries(collection).work(note, only_check=check)
