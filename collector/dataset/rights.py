"""Deciding whether a record may still be used, how much of it, and under which licence."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import groupby, islice

from collector import urls
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer, Conclusion, Denial, Imported, PageExtracted, PolicySet, Reply
from collector.ledger.records import PICTURE, Record, top_field
from collector.policy.declared import Policy
from collector.policy.outcomes import EDITION
from collector.policy.reasons import TRUNCATED
from collector.policy.scope import ScopeList
from collector.policy.signals import passed_to_pictures
from collector.policy.site import SiteRules
from collector.policy.use import judge_use
from collector.urls.traps import MOST_REDIRECTS
from collector.values import SERVED, Json, Role, RuleFile, Signal, Tokens, leaves
from collector.workspace.captures import PolicyBook, in_order, is_later, seal, seen_at
from collector.workspace.core import Workspace
from collector.workspace.jobs import stored_policy
from collector.workspace.ledger import Snapshot
from collector.workspace.records import resources_of
from collector.workspace.rules import RuleBook, load_rule_file
from collector.workspace.view import View
from collector.workspace.withdrawals import erased_requests

UNKNOWN = "unknown"
WITHDRAWN = "withdrawn"
_REMEMBER_SITES = 2048
_MANY_CAPTURES = 4
_BATCH = 200
_FIRST_CONVERTER = "collector-blocks/1"
_UTF_16 = re.compile("utf-?16|ucs-2|unicode", re.I)
_TEXT = re.compile(r"[^\W\d_]{2}")


@dataclass(frozen=True, slots=True, eq=False)
class PageLengths:
    """By field, the characters of text in all of a page's records together."""

    values: Counter[str]
    quotes: Counter[str]


@dataclass(frozen=True, slots=True)
class Granted:
    licence: str
    waived: tuple[str, ...]
    restricted: PageLengths | None = None  # if only its short fields may be handed on
    to_model: bool = True  # by the site's latest word, too
    without_robots: bool = False  # its site's robots.txt was never read


@dataclass(frozen=True, slots=True)
class Forbidden:
    reason: str
    detail: str = ""


class Rights:
    """Judges records by their sites' latest rules and signals.

    It applies `policy`, or with none each job's latest policy and each capture's purpose. The records come
    from `view`, whose audience must be `PIPELINE`.
    """

    def __init__(self, view: View, policy: Policy | None = None) -> None:
        workspace, ledger = view.workspace, view.ledger
        self._view, self._workspace, self._ledger, self._policy = view, workspace, ledger, policy
        self._erased = erased_requests(ledger)
        self._policies, self._rule_book = PolicyBook(ledger), RuleBook(workspace)
        self._latest_policy = cache(self._read_latest_policy)
        self._denied = cache(ScopeList)
        self._read_rsl = cache(lambda job: any(e.role is Role.RSL for e in ledger.stream(Conclusion, job)))
        self._last_captures: dict[str, list[Answer]] = {}  # of the pages that were captured many times
        self._passed_over: dict[
            str, Denial
        ] = {}  # by URL: the last time that its host's opt-outs kept us away
        self._last_opt_out = cache(self._read_last_opt_out)
        self.last_seen = LastSeen(workspace, ledger, self._policies)

    def judged(self, records: Iterable[Record]) -> Iterator[tuple[Record, Granted | Forbidden]]:
        """Yield each record with its verdict."""
        waiting = iter(records)
        while batch := list(islice(waiting, _BATCH)):
            by_request = {record.request: record for record in batch}  # a page's records fare alike
            pages = groupby(batch, lambda record: record.request)
            loaded = {request: resources_of(self._ledger, list(page)) for request, page in pages}
            served = self._served({urls.comparable(record.url) for record in by_request.values()})
            captures = (capture for each in served.values() for capture in each if capture.id in by_request)
            self._workspace.read_ahead(
                self._ledger, (each for each in captures if self._must_be_opened(each))
            )
            verdicts = {
                request: self.outright(record) or self._by_site_rules(record, served, loaded[request])
                for request, record in by_request.items()
            }
            yield from ((record, verdicts[record.request]) for record in batch)

    def outright(self, record: Record) -> Forbidden | None:
        """Return why the policy's scope forbids a record, if it does."""
        entry = self._denied(self._applied(record).scope.deny).covering(record.url)
        return Forbidden("scope", f"scope.deny lists {entry}") if entry else None

    def fetched_under(self, capture: Answer) -> Policy:
        """Return the policy of a capture's request. For an outside archive's capture, it is the job's."""
        return self._policies.of(capture) or self._latest_policy(capture.job)

    def _applied(self, record: Record) -> Policy:
        return self._policy or self._latest_policy(record.job)

    def _read_latest_policy(self, job: str) -> Policy:
        if (stored := self._ledger.latest(PolicySet, job)) is None:
            raise DamagedEvidence(f"the ledger holds no policy for job {job}")
        return stored_policy(stored)

    def _by_site_rules(
        self, record: Record, served: dict[str, list[Answer]], loaded: dict[str, str]
    ) -> Granted | Forbidden:
        """Judge a record by its site's rules, and by the signals of the script answers in `loaded`."""
        capture, later = self._captures(record, served)
        policy, then = self._applied(record), self.fetched_under(capture)
        origin = urls.split(record.url).origin
        tokens, borrowed = _presented(record, then, policy)
        sites = self.last_seen.rules(origin, policy, tokens, borrowed)
        if isinstance(capture, Imported):  # no gate of ours has held it to the rules of its own time
            sites = [*sites, *self.last_seen.replaced_rules(origin, seen_at(capture), tokens)]
        for verdict in (site.verdict(record.url) for site in sites):
            if not verdict.allowed:
                return Forbidden("robots", f"{verdict.rule} (line {verdict.line}, for {verdict.group})")
        try:
            if (
                record.made_by.converter == _FIRST_CONVERTER
                and capture.stored
                and capture.body_kept
                and capture.id not in self._erased
            ):
                self._check_charset(capture)
            answers = filter(None, (self._ledger.find(Answer, request) for request in loaded))
            theirs = [signal for each in answers for signal in self.signals(each)]
            own = [
                *self.signals(capture),
                *(passed_to_pictures(theirs) if PICTURE in record.flags else theirs),
            ]
            own += self._rule_book.feeds.signals(capture.url, capture.asked, picture=PICTURE in record.flags)
            signals = [*own, *(signal for each in later for signal in self.signals(each))]
        except UnreadablePage as error:
            return Forbidden("signals-unreadable", error.reason)
        signals += (signal for site in sites for signal in site.signals(record.url))
        signals += self._opted_out_for(record)
        permission = judge_use(policy, signals)
        restrictions, waived = permission.restrictions, permission.waived
        if self._policy is None and then.purpose != policy.purpose:
            at_capture = judge_use(then.model_copy(update={"waive": then.waive | policy.waive}), signals)
            restrictions, waived = restrictions + at_capture.restrictions, waived + at_capture.waived
        if restrictions:
            first = restrictions[0]
            return Forbidden(first.name, f"{first.name}: {first.value} ({first.source})")
        if PICTURE in record.flags and not permission.pass_on:
            return Forbidden("noarchive", "a picture has no short form")
        # A licence goes with the text that carried it. Of several, any could be the one that binds.
        licences = sorted(judge_use(policy, own).licences)
        licence = " AND ".join(licences) or UNKNOWN
        if policy.licences and not set(licences or [UNKNOWN]) <= set(policy.licences):
            return Forbidden("licence", f"{licence} is not among the policy's licences")
        names = tuple(sorted({signal.name for signal in waived}))
        page = None if permission.pass_on else self._view.records_of(record.extraction, record.request)
        lengths = None if page is None else _lengths(page)
        without_robots = f"{origin}/robots.txt" in self.last_seen.never_read
        return Granted(licence, names, lengths, not permission.against_model, without_robots)

    def _served(self, pages: set[str]) -> dict[str, list[Answer]]:
        """Return every capture of these pages, by page, unless the last ones are known."""
        wanted = {page.partition("#")[0] for page in pages if page not in self._last_captures}  # as sent
        served = defaultdict(list)
        for event in self._ledger.about_urls(Conclusion, wanted):
            is_served = event.outcome in SERVED or event.reason == TRUNCATED  # its signals still count
            if isinstance(event, Answer) and event.role is Role.PAGE and is_served:
                served[urls.comparable(event.page_url)].append(event)
                self._passed_over.pop(urls.comparable(event.url), None)
            elif isinstance(event, Denial) and event.reason == "host-opts-out":
                self._passed_over[urls.comparable(event.url)] = event
        return served

    def _opted_out_for(self, record: Record) -> tuple[Signal, ...]:
        """Return the signals of the pages that stand for this one, if a job has since stopped at them."""
        denial = self._passed_over.get(urls.comparable(record.url).partition("#")[0])
        return self._last_opt_out(denial.job, urls.split(denial.url).host) if denial else ()

    def _read_last_opt_out(self, job: str, host: str) -> tuple[Signal, ...]:
        last: tuple[Signal, ...] = ()
        for reply in self._ledger.stream(Reply, job):
            if reply.role is Role.PAGE and urls.split(reply.url).host == host:
                last = judge_use(self.fetched_under(reply), reply.signals).restrictions or last
        return last

    def _captures(self, record: Record, served: dict[str, list[Answer]]) -> tuple[Answer, list[Answer]]:
        """Return the record's capture, and each identity's last capture of the page if that is newer."""
        page = urls.comparable(record.url)
        if latest := self._last_captures.get(page):
            own = self._ledger.find(Answer, record.request)
        else:
            with_and_without_route = dict.fromkeys((page.partition("#")[0], page))
            captures = [answer for url in with_and_without_route for answer in served[url]]
            own = next((capture for capture in captures if capture.id == record.request), None)
            ordered = in_order(self._ledger, captures)  # a truncated one may lack a signal, so it ends none
            latest = list({(each.identity, each.truncated): each for each in ordered}.values())
            if len(captures) > _MANY_CAPTURES:
                self._last_captures[page] = latest
        if own is None:
            raise DamagedEvidence(f"the ledger holds no capture for record {record.id}")
        return own, [  # within a job, it must not matter which identity went first
            each
            for each in latest
            if each.id != own.id
            and each.id not in self._erased
            and ((each.job == own.job and not each.truncated) or is_later(self._ledger, each, own))
        ]

    def _check_charset(self, capture: Answer) -> None:
        """Raise for a page falsely sent as UTF-16, whose opt-outs the first converter missed."""
        opened = seal(self._workspace, self._ledger, capture).open()
        if _UTF_16.search(opened.head.get("content-type") or ""):
            opened.markup(self.fetched_under(capture).limits.response_bytes)

    def _must_be_opened(self, capture: Answer) -> bool:
        """Return whether the ledger may lack some of a capture's signals.

        It lacks a linked RSL file's. An imported page's hold only for the rules and policy that read them.
        """
        if capture.id in self._erased or capture.truncated:
            return False
        if isinstance(capture, Imported) and (
            capture.signals is None or capture.edition != EDITION or self._policies.has_changed(capture.job)
        ):
            return True
        return capture.body_kept and self._read_rsl(capture.job)

    def signals(self, capture: Answer) -> tuple[Signal, ...]:
        """Return a capture's own signals. Those of an erased one were logged with its reissued records."""
        if capture.id in self._erased:
            for page in self._ledger.about(PageExtracted, capture.id):
                if page.of_erased is not None:
                    return page.of_erased
        if not self._must_be_opened(capture):
            return (capture.signals or ()) if isinstance(capture, Reply | Imported) else ()
        logged = capture.signals if isinstance(capture, Reply) else ()
        opened, then = seal(self._workspace, self._ledger, capture).open(), self.fetched_under(capture)
        markup = opened.markup(then.limits.response_bytes)
        return (*logged, *self._rule_book.signals(capture, opened.head, markup, then))


def _lengths(page: list[Record]) -> PageLengths:
    """Measure a page's text by field. Numbers, dates and repeated labels do not count."""

    def by_field(texts: Iterable[tuple[str, Json]]) -> Counter[str]:
        lengths: Counter[str] = Counter()
        for name, text in {(top_field(path), text) for path, text in texts if isinstance(text, str)}:
            if _TEXT.search(text):
                lengths[name] += len(text)
        return lengths

    return PageLengths(
        by_field(leaf for record in page for leaf in leaves(record.data)),
        by_field((path, each.quote) for record in page for path, each in record.evidence.items()),
    )


def _presented(record: Record, then: Policy, now: Policy) -> tuple[Tokens, str | None]:
    """Return the tokens that bind a record, and the borrowed one if there is one."""
    name = record.identity if record.identity in then.identities else next(iter(then.identities))
    tokens = replace(then.tokens(name), also=tuple(dict.fromkeys(then.also_obey + now.also_obey)))
    return tokens, _borrowed_token(then, record.identity)


def _borrowed_token(policy: Policy | None, identity: str) -> str | None:
    declared = policy.identities.get(identity) if policy else None
    return declared.token if declared and declared.borrowed else None


class LastSeen:
    """Each site's rule files as they were last read. A failed attempt does not replace an earlier one."""

    def __init__(self, workspace: Workspace, ledger: Snapshot, policies: PolicyBook) -> None:
        self._workspace, self._ledger, self._policies = workspace, ledger, policies
        self._applied: dict[str, Policy] = {}  # a policy cannot be a cache's key, so its hash is
        self._remembered = lru_cache(_REMEMBER_SITES)(self._rules)
        self._attempts = lru_cache(_REMEMBER_SITES)(self._read_attempts)
        self._earlier = lru_cache(_REMEMBER_SITES)(self._rules_before)
        self.never_read: set[str] = set()  # rule files that bear on the policy's purpose

    def rules(self, origin: str, policy: Policy, tokens: Tokens, borrowed: str | None) -> list[SiteRules]:
        self._applied[policy.sha256] = policy
        return self._remembered(origin, policy.sha256, tokens, borrowed)

    def replaced_rules(self, origin: str, at: float, tokens: Tokens) -> list[SiteRules]:
        """Return the robots.txt that was in force at a time, if it has been read again since."""
        address = f"{origin}/robots.txt"
        times = [seen_at(each) for each in self._attempts(Role.ROBOTS, address)]
        later = min((time for time in times if time > at), default=None)
        return [] if later is None else self._earlier(address, later, tokens)

    def _rules_before(self, address: str, before: float, tokens: Tokens) -> list[SiteRules]:
        robots = self._file(Role.ROBOTS, address, None, before)
        return [SiteRules([robots], tokens)] if robots else []

    def _rules(self, origin: str, policy: str, tokens: Tokens, borrowed: str | None) -> list[SiteRules]:
        """Return the rules shown to us, and those shown to a borrowed identity, which both bind it."""
        address = f"{origin}/robots.txt"
        views = [self._file(Role.ROBOTS, address, shown_to) for shown_to in dict.fromkeys((None, borrowed))]
        if not any(views):
            self.never_read.add(address)
        sites = []
        for robots in list(filter(None, views)) or [RuleFile(Role.ROBOTS, address, "absent")]:
            wanted = SiteRules([robots], tokens).wanted_files(self._applied[policy], origin)
            files = {url: self._file(role, url, None) for role, url in wanted}
            self.never_read.update(url for url, file in files.items() if file is None)
            sites.append(SiteRules([robots, *filter(None, files.values())], tokens))
        return sites

    def _file(
        self, role: Role, url: str, shown_to: str | None, before: float = math.inf, passed: Iterable[str] = ()
    ) -> RuleFile | None:
        """Return a rule file as it was last read. An archive may hold it only as a redirect to another's."""
        passed = {*passed, url}
        for answer in self._attempts(role, url):
            if seen_at(answer) >= before or (
                role is Role.ROBOTS
                and _borrowed_token(self._policies.of(answer), answer.identity) != shown_to
            ):
                continue
            target = answer.location if isinstance(answer, Imported) else None
            if target and target not in passed and len(passed) <= MOST_REDIRECTS:
                passed.add(target)
                if file := self._file(role, target, shown_to, before, passed):
                    return replace(file, url=url)
            elif (file := load_rule_file(self._workspace, self._ledger, answer)).state != "unreachable":
                return file
        return None

    def _read_attempts(self, role: Role, url: str) -> list[Answer]:
        """Return the answers for a rule file, the newest first."""
        answers = self._ledger.about_urls(Answer, [url])
        attempts = (each for each in answers if (each.role, each.asked or each.url) == (role, url))
        return in_order(self._ledger, attempts)[::-1]
