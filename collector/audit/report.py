"""The result of an audit, and the words that every form of it shares."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from collector.audit.findings import Finding
from collector.audit.traffic import TrafficSummary
from collector.policy.declared import Policy
from collector.values import Json, Outcome

Verdict = Literal["breach", "cannot-tell", "no-breach", "self-consistent", "verified"]
_EXIT_STATUS = {"breach": 1, "cannot-tell": 3}
_MEANINGS = {
    "conduct": "Misconduct: the evidence shows something that the declared policy or a site's rules forbid.",
    "damage": "Damage: the evidence is not whole, or does not agree with itself. An accident can do that, "
    "and so can tampering. What it hides cannot be judged.",
    "checkpoint": "The checkpoint or key that was given does not fit this evidence. Make sure that it is the "
    "right one, and was copied whole. If it is, the log was changed or replaced.",
    "cannot-tell": "Nothing shows that a rule was broken, but some of what was done could not be checked.",
    "no-breach": "Each request in these archives kept to the rules that could be checked.",
    "self-consistent": "Each logged request kept to the declared policy and to the sites' rules, and the "
    "evidence agrees with itself. Only a checkpoint that someone else kept can show that it is the original.",
    "verified": "Each logged request kept to the declared policy and to the sites' rules, and what the "
    "checkpoint covers has not changed since it was made.",
}


@dataclass(frozen=True)
class CheckResult:
    """What one check found."""

    number: int
    name: str
    title: str
    findings: tuple[Finding, ...]
    not_run: str | None = None
    unchecked: int = 0  # events for which it needed bytes that are lost

    @property
    def state(self) -> str:
        if self.findings:
            return "breach" if any(finding.is_breach for finding in self.findings) else "cannot tell"
        return "not run" if self.not_run else "cannot tell" if self.unchecked else "holds"

    @property
    def note(self) -> str | None:
        if self.unchecked and not self.not_run:
            return f"the archived bytes that it needs are lost for {self.unchecked:,} events"
        return self.not_run if self.state == "not run" else None

    @property
    def statement(self) -> str:
        return f"{self.title} ({self.note})" if self.note else self.title


@dataclass(frozen=True)
class AuditReport:
    """The result of an audit: each check's findings, the verdict, and a summary of the traffic."""

    subject: str
    checks: tuple[CheckResult, ...]
    traffic: TrafficSummary
    events: int | None = None  # None for other tools' archives, which have no ledger
    signed: int = 0  # events under a checkpoint that came with the evidence
    verified: int = 0  # events under the auditor's own checkpoint
    signer: str | None = None  # the key that was checked
    checkpoint: str | None = None  # the auditor's own, in words
    site: str | None = None
    other_policy: Policy | None = None  # to judge by, though the collection did not run under it
    remarks: list[str] = field(default_factory=list)
    is_partial: bool = False  # the evidence holds other sites too, which were not read

    @property
    def judged_by(self) -> str | None:
        return self.other_policy.name if self.other_policy else None

    @property
    def findings(self) -> list[Finding]:
        return [finding for check in self.checks for finding in check.findings]

    @property
    def verdict(self) -> Verdict:
        if findings := self.findings:
            return "breach" if any(finding.is_breach for finding in findings) else "cannot-tell"
        if self.events is None:
            return "no-breach"
        return "verified" if self.verified else "self-consistent"

    @property
    def _is_intact(self) -> bool:
        return not any(finding.is_breach or finding.check == "checkpoints" for finding in self.findings)

    @property
    def exit_status(self) -> int:
        return _EXIT_STATUS.get(self.verdict, 0)

    @property
    def title(self) -> str:
        return f"{self.subject}, for {self.site}" if self.site else self.subject

    @property
    def headline(self) -> str:
        breaches = sum(finding.count for finding in self.findings if finding.is_breach)
        under = f" under the policy {self.judged_by}" if self.judged_by else ""
        if breaches:
            return f"Breach: {breaches:,} finding{'' if breaches == 1 else 's'}{under}."
        clean, counts = f"no breach was found{under}", self.traffic.counts
        words = {
            "cannot-tell": f"Cannot tell: {clean}, but the evidence leaves questions open.",
            "no-breach": f"In what these archives hold, {clean}.",
            "self-consistent": f"Self-consistent: {clean}.",
            "verified": f"Verified: intact through event {self.verified:,} by your checkpoint, and {clean}.",
        }[self.verdict]
        if self.is_partial:
            words += f" Only the requests to {self.site} were checked."
        if self.verified and (later := (self.events or 0) - self.verified):
            words += f" Later events, which it does not protect: {later:,}."
        if unseen := counts["events withheld"] + counts["events redacted"]:
            words += f" Events that are withheld or redacted, and taken on trust: {unseen:,}."
        return words

    @property
    def meaning(self) -> list[str]:
        """The verdict in plain words, which tell misconduct from damage and from a wrong checkpoint."""
        kinds: set[str] = {finding.kind for finding in self.findings if finding.is_breach}
        if self.judged_by and kinds <= {"conduct"}:
            return [
                f"The requests were judged by the policy {self.judged_by}, not by one that they ran under."
            ]
        return [words for key, words in _MEANINGS.items() if key in (kinds or {self.verdict})]

    def counts(self) -> Iterator[str]:
        """Yield the sentences that sum up the traffic."""
        traffic = self.traffic
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in traffic.outcomes.most_common())
        sent = f"Requests sent: {traffic.requests:,}. Hosts: {len(traffic.hosts):,}."
        yield f"{sent} Outcomes: {outcomes or 0}."
        if self.events is not None:
            unknown, borrowed = traffic.outcomes[Outcome.UNKNOWN], len(+traffic.borrowed)
            waivers = len(traffic.waivers)
            yield f"Unknown outcomes: {unknown:,}. Waivers used: {waivers}. Borrowed identities: {borrowed}."
        if others := +traffic.counts:
            yield " ".join(f"{name[0].upper()}{name[1:]}: {count:,}." for name, count in others.items())
        for (signal, reason), count in traffic.waivers.items():
            yield f"Waived {signal} (events: {count:,}): {reason}"
        for (token, reason), count in (+traffic.borrowed).items():
            yield f"Presented as {token} (requests: {count:,}): {reason}"
        yield from self.remarks

    def limits(self) -> Iterator[str]:
        """Yield the sentences that say what this audit does not prove."""
        counts = self.traffic.counts
        if self.events is None:
            yield "These archives have no ledger, so a request that is not in them leaves no trace."
        elif not self.verified:
            yield "With no outside checkpoint, all of this could be rewritten, or be an older copy."
        elif not self.signer:
            yield "Who signed the checkpoint was not checked, so it is as good as the way that it came."
        if self.events and (unsigned := self.events - max(self.signed, self.verified)) > 0:
            yield f"No checkpoint covers the last {unsigned:,} of the {self.events:,} events."
        if self.is_partial:
            yield "Other sites' requests and captures were not checked, unless they led to this site."
        if self.site and self.events is not None:
            yield "Limits on a whole job, and the database's indexes, were not checked."
        if counts["responses redacted"]:
            yield "Where an exchange was redacted, the ledger's hash covers its body but not its headers."
        if counts["responses withheld"] or counts["captures no longer archived"]:
            yield "Where a response is withheld or erased, its status and signals are the ledger's word."
        if counts["sub-requests whose headers were not checked"]:
            yield "The headers of a sub-request that is withheld or erased were not checked."
        if counts["pages rendered"]:
            yield "A rendered page is what the collecting machine's browser made of the archived responses."
        if counts["events withheld"] or counts["events redacted"]:
            yield "A withheld event could be about any host, and no checkpoint vouches for a redacted one."
        if self.events is not None and not any(check.name == "server-log" for check in self.checks):
            yield "Only a site's own log can reveal a request that was made outside the collector."
        yield "Responses and times are as the collecting machine recorded them. Sites sign no receipts."

    def as_page(self) -> dict[str, Json]:
        """Return what the templates show, in a size that does not grow with the findings."""
        from collector.audit.report_page import page_data

        return page_data(self)

    def as_json(self) -> dict[str, Json]:
        traffic = self.traffic
        return {
            "verdict": self.verdict,
            "summary": self.headline,
            "meaning": self.meaning,
            "site": self.site,
            "partial": self.is_partial,
            "judged_by": self.judged_by,
            "events": self.events,
            "verified_through": self.verified if self._is_intact else 0,
            "signer": self.signer,
            "checks": [
                {
                    "number": each.number,
                    "name": each.name,
                    "title": each.title,
                    "state": each.state,
                    "note": each.note,
                }
                for each in self.checks
            ],
            "findings": self.findings,
            "requests": traffic.requests,
            "outcomes": {str(outcome): count for outcome, count in traffic.outcomes.items()},
            "unknown_outcomes": traffic.outcomes[Outcome.UNKNOWN],
            "waivers": [{"signal": s, "reason": r, "events": n} for (s, r), n in traffic.waivers.items()],
            "borrowed": [
                {"token": t, "reason": r, "requests": n} for (t, r), n in (+traffic.borrowed).items()
            ],
            "counts": {name.lower().replace(" ", "_"): count for name, count in (+traffic.counts).items()},
            "remarks": self.remarks,
            "limits": list(self.limits()),
        }
