"""Frontier rows for the requests of earlier agents and MCP clients."""

from alembic import op

from collector.workspace import agent_rows
from collector.workspace.ledger import Snapshot

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    ledger = Snapshot(op.get_bind())
    agent_rows.update(ledger, agent_rows.earlier_events(ledger))
