"""Which events go into one site's bundle, and in what form."""

from __future__ import annotations

from ipaddress import ip_address

from msgspec.structs import replace

from collector.audit.findings import AuditedSite
from collector.audit.history import Step
from collector.ledger.events import (
    Answer,
    ArchiveStarted,
    Erased,
    Event,
    Imported,
    Intent,
    JobStarted,
    LinksLeftOut,
    ModelIntent,
    ModelOutcome,
    PolicySet,
    SeedHosts,
    WebEvent,
    Withdrawn,
)
from collector.policy.scope import ANY, SiteList
from collector.values import Archive
from collector.workspace.jobs import stored_policy

WITHHELD_HOST = "withheld.invalid"


class SiteView:
    """The ledger as one site's owner may see it. A kind of event that is not named here is withheld."""

    def __init__(self, site: AuditedSite) -> None:
        self._site = site
        self._addresses: set[str] = set()
        self._jobs: set[str] = set()
        self._waived: set[str] = set()
        self._followed: set[str] = set()  # model calls and withdrawals whose sequels belong to the site
        self._erased_unseen: set[str] = set()  # WARC records, under withdrawals that the owner is not shown

    def see(self, step: Step) -> None:
        """Note the jobs, waivers, addresses and withdrawals that concern the site."""
        event = step.event
        if isinstance(event, Withdrawn) and self._covers_site(event.entry):
            self._followed.add(event.id)
        elif isinstance(event, Erased) and event.id not in self._followed:
            self._erased_unseen.update(event.archived)
        elif event and self._is_about_site(event):
            self._jobs.add(event.job)
            self._waived.update(signal.name for signal in getattr(event, "waived", ()))
            if isinstance(event, Intent):
                self._addresses.update(event.addresses)

    def hides_erasure_of(self, event: Event) -> bool:
        """Tell whether an event's records were erased for a person, or for another site."""
        return any(record.id in self._erased_unseen for record in event.stored)

    def show(self, event: Event) -> Event | None:
        """Return the event itself, a redacted copy, or None. Call it in ledger order."""
        if self._is_about_site(event) and not isinstance(event, LinksLeftOut):
            if isinstance(event, ModelIntent):
                self._followed.add(event.id)
            return self._redacted(event)
        if isinstance(event, ModelOutcome | Withdrawn | Erased):
            return event if event.id in self._followed else None
        if isinstance(event, ArchiveStarted):
            return event
        if isinstance(event, JobStarted) and event.job in self._jobs:
            # Its patterns may name other sites, and its caller is a person.
            archive = event.archive and Archive("withheld", event.archive.dialect)
            return replace(event, follow=(), skip=(), caller=None, archive=archive)
        if isinstance(event, SeedHosts) and self._site.host in event.hosts:
            return replace(event, hosts=(self._site.host,))
        return self._narrowed(event) if isinstance(event, PolicySet) and event.job in self._jobs else None

    def _is_about_site(self, event: Event) -> bool:
        """Return whether an event is about the site.

        A site's rule file is its own, wherever it redirects to.
        """
        asked = event.asked if isinstance(event, WebEvent) and event.role.is_rule_file else None
        if asked and self._site.has(asked):
            return True
        url = getattr(event, "url", None)
        return url is not None and self._site.has(url)

    def _redacted(self, event: Event) -> Event:
        if isinstance(event, WebEvent) and event.asked and not self._site.has(event.asked):
            event = replace(event, asked=f"http://{WITHHELD_HOST}/")
        if isinstance(event, Answer) and event.rendering:  # these tell how other hosts answered
            missing = tuple(each for each in event.rendering.missing if self._site.has(each.url))
            event = replace(event, rendering=replace(event.rendering, missing=missing))
        if isinstance(event, Imported):
            return replace(event, archive="withheld", address=None, crawl=None)
        if isinstance(event, ModelIntent) and event.server:
            return replace(event, server=WITHHELD_HOST)
        return event

    def _narrowed(self, event: PolicySet) -> PolicySet:
        """Return a policy without what it says of other sites, the proxy and the operator."""
        policy = stored_policy(event)
        allow, deny = ([*filter(self._covers_site, each)] for each in (policy.scope.allow, policy.scope.deny))
        networks = (
            str(network)
            for network in policy.scope.private_addresses
            if any(ip_address(address) in network for address in self._addresses)
        )
        if policy.scope.allow and not allow:  # an empty list would allow more
            allow = [WITHHELD_HOST]
        scope = event.policy["scope"] | {"allow": allow, "deny": deny, "private_addresses": list(networks)}
        proxy = policy.proxy and f"http://{WITHHELD_HOST}:1"
        waive = {name: why if name in self._waived else "withheld" for name, why in policy.waive.items()}
        narrowed = {"scope": scope, "about": {}, "proxy": proxy, "waive": waive}
        narrowed |= {"archives": {}} if policy.archives else {}
        return replace(event, policy=event.policy | narrowed)

    def _covers_site(self, entry: str) -> bool:
        authority = entry.partition("/")[0]
        port = authority.rpartition(":")[2]
        port = str(self._site.port or (port if port.isdigit() else 80))
        return authority == ANY or bool(SiteList([authority]).covering(f"http://{self._site.host}:{port}/"))
