"""The key that signs requests. It is not the ledger's, so either can be replaced alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collector.errors import UsageError
from collector.workspace.checkpoints import key_file, signing_key
from collector.workspace.core import Workspace

if TYPE_CHECKING:
    from collector.policy.signatures import Signer

_NAME = "request-key.pem"


def has_request_key() -> bool:
    return key_file(_NAME).exists()


def request_signer(workspace: Workspace | None = None) -> Signer:
    """Return the signer of requests, and make its key on first use.

    In a cluster the key must be there already, or each machine would make another.
    """
    from collector.policy.signatures import Signer

    if workspace is not None and workspace.cluster_id is not None and not has_request_key():
        raise UsageError(
            f"there is no key to sign requests with at {key_file(_NAME)}: "
            "make one with `collector keys`, and copy it to every worker"
        )
    return Signer(signing_key(workspace, _NAME))
