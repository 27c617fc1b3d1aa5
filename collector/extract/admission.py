"""Decides which captures may be extracted, by the schema's rule and by what each site said of their use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from collector.errors import UnreadablePage
from collector.extract.fields import Rule
from collector.extract.page_work import Result, Terms, examine
from collector.ledger.events import Answer, Missing, PageOutcome, Reply
from collector.page.parse import Parsed
from collector.policy.declared import Policy
from collector.policy.use import DeclaredUse, Permission, judge_use
from collector.values import SERVED, Head, Markup, People, Role, Signal
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.people import withdrawn_people
from collector.workspace.readings import Readings
from collector.workspace.rules import RuleBook
from collector.workspace.view import View
from collector.workspace.withdrawals import erased_requests, withdrawn


@dataclass(frozen=True)
class Admitted(Generic[Result]):
    """What was read from a capture that may be used."""

    result: Result
    waived: tuple[Signal, ...]
    resources: tuple[Answer, ...] = ()  # the answers to the page's scripts in which JSON was looked for
    withheld: tuple[Missing, ...] = ()  # and those that may not be used
    people: People | None = None
    is_masked: bool = False  # against the names of people who have withdrawn
    reading: bytes | None = None  # for the archive, if the page was read afresh


@dataclass(frozen=True, slots=True)
class Excluded:
    """Why a capture may not be used."""

    outcome: PageOutcome
    reason: str
    signals: tuple[Signal, ...] = ()


class Admission:
    """Reads captures for extraction, unless they are withdrawn, outside the schema's URLs or restricted."""

    def __init__(
        self, workspace: Workspace, policy: Policy, rule: Rule, *, to_model: bool, through_view: bool = False
    ) -> None:
        """With `through_view`, pages are read without the passages that they quote from withdrawn ones.

        Extraction reads them whole, so that the view can flag each record that it cuts.
        """
        self._through_view = through_view
        self._workspace, self._workers, self._policy = workspace, workspace.workers, policy
        self._rule, self._to_model = rule, to_model
        use, limit = DeclaredUse(policy.purpose, frozenset(policy.waive)), policy.limits.response_bytes
        self._terms = {
            name: Terms(use, policy.tokens(name), limit, policy.masks_early, to_model, rule.reads_json)
            for name in policy.identities
        }
        self._rule_book, self._readings = RuleBook(workspace), Readings(workspace)
        with workspace.read() as ledger:
            self._withdrawn, self._erased = withdrawn(ledger), erased_requests(ledger)
            self._people = withdrawn_people(workspace, ledger)

    def read_ahead(self, ledger: Snapshot, captures: list[Answer]) -> None:
        """Start to fetch what the archive has of some captures that will soon be read."""
        self._workspace.read_ahead(ledger, captures)
        self._readings.read_ahead(ledger, [capture.id for capture in captures])

    async def read(self, capture: Answer, work: Callable[[Parsed], Result]) -> Admitted[Result] | Excluded:
        """Run `work` on a capture if it may be used, and otherwise return why not.

        One worker call opens and parses the capture, for its signals and for `work` alike.
        """
        if self._is_withdrawn(capture):
            return Excluded("skipped", "withdrawn")
        if not self._rule.covers(capture.url):
            return Excluded("skipped", "outside-x-urls")
        if isinstance(capture, Reply) and (
            excluded := self._against(judge_use(self._policy, capture.signals))
        ):
            return excluded
        if excluded := self._against(self._use(capture, Head(200), Markup())):
            return excluded
        with self._workspace.read() as ledger:
            if self._through_view:
                sealed = View(self._workspace, ledger).capture(capture)
            else:
                sealed = seal(self._workspace, ledger, capture)
            kept = self._readings.of(ledger, capture.id)
            loaded = _loaded_by(ledger, capture) if self._rule.reads_json and capture.rendering else []
            fetched, withheld, waived = {}, [], list[Signal]()
            for answer in loaded:
                use = self._use(answer, Head(200), Markup())
                if self._is_withdrawn(answer):
                    withheld.append(Missing(answer.url, "withdrawn"))
                elif excluded := self._against(use):
                    withheld.append(Missing(answer.url, excluded.reason))
                elif answer.body_kept:
                    fetched[answer.id] = answer, seal(self._workspace, ledger, answer)
                    waived += use.waived
        terms = self._terms.get(capture.identity) or next(iter(self._terms.values()))
        head, markup, result = await self._workers.run(
            examine,
            sealed,
            terms,
            work,
            [each for _, each in fetched.values()],
            capture.sent_at or capture.at,
            kept,
        )
        permission = self._use(capture, head, markup)
        if excluded := self._against(permission):
            return excluded
        if isinstance(result, UnreadablePage):
            raise result
        assert result is not None  # the worker judged a part of the same signals
        return Admitted(
            result.result,
            tuple(dict.fromkeys([*permission.waived, *waived])),
            tuple(each for each, _ in fetched.values()),
            tuple(withheld),
            result.people,
            sealed.masked is not None,
            result.reading,
        )

    def is_erased_for_a_person(self, capture: Answer) -> bool:
        """Return whether a capture was erased although its page was not withdrawn."""
        is_theirs = self._withdrawn.covering(capture.url) or self._people.own(capture.url)
        return capture.id in self._erased and not is_theirs

    def _use(self, answer: Answer, head: Head, markup: Markup) -> Permission:
        """Judge an answer by its logged signals, its site's rule files, and this head and markup."""
        logged = answer.signals if isinstance(answer, Reply) else ()
        found = self._rule_book.signals(answer, head, markup, self._policy)
        return judge_use(self._policy, (*logged, *found))

    def _is_withdrawn(self, answer: Answer) -> bool:
        is_gone = answer.id in self._erased or self._withdrawn.covering(answer.url)
        return bool(is_gone or self._people.own(answer.url))

    def _against(self, permission: Permission) -> Excluded | None:
        if permission.restrictions:
            return Excluded("restricted", permission.restrictions[0].name, permission.restrictions)
        if self._to_model and permission.against_model:
            return Excluded("restricted", "no-model-input", permission.against_model)
        return None


def _loaded_by(ledger: Snapshot, page: Answer) -> list[Reply]:
    """Return the answers that a rendered page loaded, in the order in which it asked for them."""
    replies = ledger.during(Reply, page.job, page.id)
    loaded = [each for each in replies if each.role is Role.RESOURCE and each.parent == page.id]
    return sorted(
        (each for each in loaded if each.outcome in SERVED), key=lambda each: each.sent_at or each.at
    )
