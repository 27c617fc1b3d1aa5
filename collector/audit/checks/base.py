"""The base class of the audit's checks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from collector.audit.findings import Finding, Kind
from collector.audit.history import History, Step
from collector.ledger.events import Event


class Check(ABC):
    """One claim about a collection, tested against each entry of the ledger in order."""

    name: ClassVar[str]
    title: ClassVar[str]  # what holds if it finds nothing
    sees: ClassVar[tuple[type[Event], ...] | None] = None  # None for every entry, readable or not
    kind: ClassVar[Kind] = "conduct"  # of its findings, unless one names its own
    # A check that needs archived bytes says "cannot tell" once they are lost.
    needs_captures: ClassVar[bool] = True
    reads_rule_files: ClassVar[bool] = False  # whether it needs them to judge a request
    spans_sites: ClassVar[bool] = False  # what it finds at another site is reported in one site's audit too

    def __init__(self, history: History) -> None:
        self.history = history
        self.remarks: list[str] = []  # for the report, and no findings

    @property
    def not_run(self) -> str | None:
        """Say why this evidence leaves the check nothing to do, if it does."""
        return None

    @property
    def idle(self) -> str | None:
        """Say why the check had nothing to do, where that shows only after it has seen the ledger."""
        return None

    @abstractmethod
    def see(self, step: Step) -> Iterator[Finding]:
        """Yield the findings about one entry. The caller gives them its number and URL."""

    def finish(self) -> Iterator[Finding]:
        """Yield the findings that show only after the last entry."""
        yield from ()
