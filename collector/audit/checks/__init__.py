"""The numbered checks. To add one, write a `Check` and name it at the end of `CONFORMANCE`."""

from collector.audit.checks.answers import Answers
from collector.audit.checks.archive import ArchiveFiles
from collector.audit.checks.base import Check
from collector.audit.checks.budgets import Budgets
from collector.audit.checks.headers import DeclaredHeaders
from collector.audit.checks.ledger import Checkpoints, EventOrder
from collector.audit.checks.pace import PaceKept
from collector.audit.checks.refusals import Refusals
from collector.audit.checks.robots import Robots
from collector.audit.checks.routes import Routes
from collector.audit.checks.scope import WithinScope
from collector.audit.checks.signals import ModelInput, RecordUse, Signals
from collector.audit.checks.tables import Tables
from collector.audit.checks.visits import Visits
from collector.audit.checks.withdrawals import Withdrawals

INTEGRITY: tuple[type[Check], ...] = (EventOrder, Checkpoints, Tables, ArchiveFiles, Answers)
CONFORMANCE: tuple[type[Check], ...] = (
    Robots,
    WithinScope,
    PaceKept,
    Budgets,
    Refusals,
    DeclaredHeaders,
    Signals,
    ModelInput,
    RecordUse,
    Withdrawals,
    Visits,
    Routes,
)
