"""Choosing the rule files and pages to read again before an export. The crawl does the reading."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from collector import urls
from collector.dataset.rights import Rights
from collector.dataset.source import JobSelection
from collector.ledger.events import Answer
from collector.policy.declared import Policy
from collector.workspace.core import Workspace
from collector.workspace.view import Audience, View


@dataclass(frozen=True)
class Recheck:
    policy: Policy
    identities: tuple[str, ...]
    pages: dict[str, Sequence[str]]  # by origin, those captured longest ago first


Rechecker = Callable[[list[Recheck]], dict[str, str]]  # gives the origins that could not be read, with why


def wanted_rechecks(workspace: Workspace, source: JobSelection, named: Policy | None) -> list[Recheck]:
    """Return the origins to ask again, each with the identities that collected from it."""
    policies: dict[tuple[str, str], Policy] = {}
    asking: dict[tuple[tuple[str, str], str], set[str]] = defaultdict(set)
    pages: dict[tuple[tuple[str, str], str], dict[str, str]] = defaultdict(dict)  # when each was fetched
    with workspace.read() as ledger:
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        rights = Rights(view, named)
        for part in source.parts:
            for record in view.records(part.extraction.id):
                if rights.outright(record) or not (capture := ledger.find(Answer, record.request)):
                    continue
                then = rights.fetched_under(capture)
                if (pair := (then.sha256, part.policy.sha256)) not in policies:
                    policies[pair] = _policy_for(then, part.policy)
                own = [name for name, identity in then.identities.items() if not identity.borrowed]
                names = asking[site := (pair, urls.split(record.url).origin)]
                pages[site][record.url] = record.fetched
                if record.identity in then.identities:
                    names.add(record.identity)
                if names.isdisjoint(own):  # the rules that the site shows to us bind every row
                    names.add((own or list(then.identities))[0])
    origins: dict[tuple[tuple[str, str], tuple[str, ...]], dict[str, Sequence[str]]] = defaultdict(dict)
    for (pair, origin), names in asking.items():
        fetched = pages[pair, origin]
        origins[pair, tuple(sorted(names))][origin] = sorted(fetched, key=fetched.__getitem__)
    return [Recheck(policies[pair], names, some) for (pair, names), some in origins.items()]


def _policy_for(then: Policy, now: Policy) -> Policy:
    """Return the capture's policy with the export's purpose, which decides the files that are read."""
    asked, applied = then.stored, now.stored
    scope = {**asked["scope"], "allow": []}  # it may list paths, and these origins have passed it already
    return Policy.model_validate(
        {**asked, "scope": scope, "purpose": applied["purpose"], "waive": applied["waive"]}
    )
