"""`collector checkpoint`"""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from collector.cli.options import DEFAULT_WORKSPACE, WorkspaceOption
from collector.cli.output import opened, say


def checkpoint(
    public_key: Annotated[
        bool, typer.Option("--public-key", help="Print the key that checks your signatures instead.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Print a signed checkpoint of the ledger. Give it to whoever will audit you later.

    Example: collector checkpoint > checkpoint.txt
    """
    from collector import queries

    if public_key:
        say(queries.public_key())
        return
    with opened(workspace) as collection:
        note = collection.checkpoint()
    sys.stdout.buffer.write(note.encode())  # a signed note is UTF-8, whatever the terminal's encoding
