"""An audit's report as an outsider reads it: plain data for `templates/audit_report.html`."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from collector import clock
from collector.audit.findings import Finding
from collector.audit.traffic import Timeline, TrafficSummary
from collector.policy.declared import Policy
from collector.privacy.redaction import shown_text
from collector.templates import moment
from collector.text import counted
from collector.values import Json, Outcome
from collector.workspace.log import NO_RULE_FILE

if TYPE_CHECKING:
    from collector.audit.report import AuditReport

MOST_CHARTS = MOST_GROUPS = 200
EXAMPLES = 10
_LEAST_BARS = 20  # a short visit must not fill its chart
_PARTICULARS = re.compile(r"\S*\d\S*")  # numbers and ids, in which like findings differ
_HEADINGS = {
    "conduct": "Findings about how the collector behaved",
    "damage": "Findings about damaged or altered evidence",
    "checkpoint": "Findings about the checkpoint or key that was given",
}
_PURPOSES = {
    "research": "Research",
    "search": "Building a search index",
    "ai-train": "Training AI models",
    "ai-input": "Giving pages to an AI model",
}
_MEANINGS: dict[str, str] = {
    Outcome.FETCHED: "The site sent it whole.",
    Outcome.REDIRECTED: "The site pointed to another address, which was judged afresh.",
    Outcome.UNCHANGED: "The site said that an earlier capture still stands.",
    Outcome.DENIED: "The policy or the site's rules said no beforehand, so nothing was sent.",
    Outcome.REFUSED: "The site said no: a login, a fee, a ban or a challenge.",
    Outcome.THROTTLED: "The site asked for a pause.",
    Outcome.FAILED: "Something else went wrong.",
    Outcome.UNKNOWN: "It may have been sent, and no outcome is known.",
    NO_RULE_FILE: "The site has no such rule file, which is no failure.",
}


def page_data(report: AuditReport) -> dict[str, Json]:
    """Return all that the HTML report shows."""
    traffic = report.traffic
    busiest = sorted(traffic.hosts, key=lambda host: (-traffic.hosts[host].slots.total(), host))
    policies = [("Who collected, and under what rules", *each) for each in traffic.policies.items()]
    if other := report.other_policy:
        policies.append(("The rules that it was judged by", other.sha256, other))
    return {
        **{key: value for key, value in report.as_json().items() if key != "findings"},
        "title": report.title,
        "made_at": clock.now(),
        "account": list(report.counts()),
        "audited": list(_audited(report, busiest)),
        "policies": [
            {
                "heading": f"{heading}: the policy {policy.name}",
                "facts": [*_rules(policy, is_for_site=bool(report.site)), ("Hash", sha256)],
            }
            for heading, sha256, policy in policies
        ],
        "kinds": list(_kinds(report)),
        "ends": list(_ends(traffic)),
        "hosts": len(busiest),
        "charts": [_chart(host, traffic.hosts[host]) for host in busiest[:MOST_CHARTS]],
    }


def _audited(report: AuditReport, hosts: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the labelled facts about what was audited."""
    traffic = report.traffic
    events = "other tools' archives" if report.events is None else counted(report.events, "event")
    yield "Evidence", f"{report.subject}: {events}"
    if report.site:
        yield "Only about", report.site
    asked = f"{counted(traffic.requests, 'request')} to {counted(len(hosts), 'host')}"
    yield "Collected", f"{asked}: {_some(hosts)}" if hosts else asked
    if traffic.first_at <= traffic.last_at:
        yield "When", f"From {moment(traffic.first_at)} to {moment(traffic.last_at)} UTC"
    if traffic.jobs:
        yield "Jobs", _some([f"{job}, under the policy {name}" for job, name in traffic.jobs], "\n")
    if report.judged_by:
        yield "Judged by", f"The policy {report.judged_by}, in place of any that was declared"
    if report.checkpoint:
        yield "Checkpoint", report.checkpoint
    elif report.events is not None:
        kept = f" The evidence holds one of its own, for {counted(report.signed, 'event')}."
        yield "Checkpoint", f"The auditor gave none.{kept if report.signed else ''}"
    if report.signer:
        yield "Signer's key", report.signer


def _rules(policy: Policy, *, is_for_site: bool) -> Iterator[tuple[str, str]]:
    """Yield the labelled facts about a policy.

    A site's owner is not told which other sites the policy names, nor what it waives elsewhere.
    """
    yield "Contact", policy.contact or "None was given"
    yield "Purpose", _PURPOSES[policy.purpose]
    yield from ((key.replace("_", " ").capitalize(), value) for key, value in policy.about.items())
    yield "Identities", "\n".join(f"{name}: {policy.describe_identity(name)}" for name in policy.identities)
    yield "robots.txt", ", and ".join(["Obeyed for each identity", *(f"for {t}" for t in policy.also_obey)])
    if not is_for_site:
        scope = policy.scope
        yield "Allowed sites", shown_text(_some(scope.allow)) or "Those of each job's seeds"
        if scope.deny:
            yield "Excluded", shown_text(_some(scope.deny))
        yield "Waivers", "\n".join(f"{name}: {why}" for name, why in policy.waive.items()) or "None"
    pace, limits = policy.pace, policy.limits
    connections = counted(pace.connections, "connection")
    yield "Pace", f"At least {pace.delay_seconds:g} s between requests to a host, on at most {connections}"
    wanted = ("pages", "requests", "bytes", "host_pages", "host_requests", "host_bytes")
    most = (
        f"{value:,} {name.removeprefix('host_')}{' from one host' * name.startswith('host_')}"
        for name in wanted
        if (value := getattr(limits, name))
    )
    yield "Limits of a job", ", ".join([*most, f"${limits.model_dollars:g} for language models"])
    if policy.licences:
        yield "Licences released", ", ".join(policy.licences)


def _some(names: Sequence[str], between: str = ", ") -> str:
    more = [f"and {len(names) - EXAMPLES:,} more"] if len(names) > EXAMPLES else []
    return between.join([*names[:EXAMPLES], *more])


def _kinds(report: AuditReport) -> Iterator[Json]:
    """Yield the findings under a heading for each kind, with like findings grouped."""
    for kind, heading in _HEADINGS.items():
        alike: dict[tuple[bool, int, str], list[Finding]] = defaultdict(list)
        for check in report.checks:
            for finding in check.findings:
                if finding.kind == kind:
                    pattern = _PARTICULARS.sub("…", finding.text)
                    alike[not finding.is_breach, check.number, pattern].append(finding)
        groups = [_group(*key[1:], alike[key]) for key in sorted(alike, key=lambda key: key[:2])]
        if groups:
            left_out = sum(group["count"] for group in groups[MOST_GROUPS:])
            yield {"heading": heading, "groups": groups[:MOST_GROUPS], "left_out": left_out}


def _group(check: int, pattern: str, findings: list[Finding]) -> Json:
    is_one_text = len({finding.text for finding in findings}) == 1
    examples = [each.place if is_one_text else str(replace(each, count=1)) for each in findings[:EXAMPLES]]
    count = sum(finding.count for finding in findings)
    return {
        "check": check,
        "is_breach": findings[0].is_breach,
        "text": findings[0].text if is_one_text else pattern,
        "count": count,
        "examples": [*filter(None, examples)],
        "left_out": count - len(examples),
    }


def _ends(traffic: TrafficSummary) -> Iterator[Json]:
    for name, count in traffic.outcomes.most_common():
        unserved = sorted((s for s in traffic.unserved.values() if s.outcome == name), key=lambda s: -s.count)
        yield {
            "name": str(name),
            "count": count,
            "meaning": _MEANINGS.get(name, ""),
            "setbacks": unserved[:MOST_GROUPS],
            "left_out": sum(each.count for each in unserved[MOST_GROUPS:]),
        }


def _chart(host: str, timeline: Timeline) -> Json:
    timeline = timeline.widened_to(timeline.most_delay)
    slots, seconds, first = timeline.slots, timeline.seconds, min(timeline.slots)
    delays = sorted({timeline.least_delay, timeline.most_delay})
    bars, busiest = max(max(slots) - first + 1, _LEAST_BARS), max(slots.values())
    allowed = sorted({math.ceil(seconds / delay) for delay in delays if delay})
    pace = f"delay {' to '.join(f'{delay:g}' for delay in delays)} s" if allowed else "no delay was set"
    return {
        "host": host,
        "summary": f"Requests: {slots.total():,}; at most {busiest:,} in a bar of {seconds:g} s; {pace}",
        "slots": [(slot - first, count) for slot, count in sorted(slots.items())],
        "bars": bars,
        "top": max(busiest, *allowed, 1),
        "allowed": allowed,
        "start": first * seconds,
        "end": (first + bars) * seconds,
    }
