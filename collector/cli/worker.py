"""`collector worker`"""

from __future__ import annotations

from typing import Annotated

import typer

from collector.cli.options import DEFAULT_WORKSPACE
from collector.cli.output import note, opened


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
