"""The key that signs requests. It is not the ledger's, so either can be replaced alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collector.errors import UsageError
from collector.workspace.checkpoints import key_file, signing_key
from collector.workspace.core import Workspace

if TYPE_CHECKING:
    from collector.policy.signatures import Signer

_NAME = "request-key.pem"
_STANDBY = "request-key-*.pem"  # published, but not used: the next key, or the last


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
    standby = sorted(file.name for file in key_file(_NAME).parent.glob(_STANDBY))
    return Signer(signing_key(workspace, _NAME), [signing_key(workspace, name) for name in standby])
