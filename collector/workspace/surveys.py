"""What surveys found of sites' terms of use."""

from __future__ import annotations

from collections.abc import Callable

from collector import urls
from collector.ledger.events import SeedHosts, Surveyed
from collector.workspace.ledger import Snapshot


def last_surveys(ledger: Snapshot, site_of: Callable[[str], str]) -> dict[str, Surveyed]:
    """Return each site's last survey. One that read no terms does not replace one that did."""
    found: dict[str, Surveyed] = {}
    for survey in ledger.stream(Surveyed):
        if (site := site_of(survey.url)) not in found or survey.terms or not found[site].terms:
            found[site] = survey
    return found


def seeds_with_clauses(ledger: Snapshot, job: str) -> tuple[str, ...]:
    """Return the hosts of the job's seeds whose terms speak of robots, scraping, mining or AI."""
    surveys = last_surveys(ledger, lambda url: urls.split(url).host.removeprefix("www."))
    speaking = {site for site, survey in surveys.items() if survey.clauses}
    hosts = (host for event in (ledger.stream(SeedHosts, job) if speaking else ()) for host in event.hosts)
    return tuple(host for host in hosts if host.removeprefix("www.") in speaking)
