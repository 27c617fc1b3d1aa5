"""Reading sites' rule files again before an export, as logged jobs of source `check`."""

from __future__ import annotations

from collector import urls
from collector.dataset.recheck import Recheck
from collector.jobs.lifecycle import Jobs
from collector.jobs.settings import in_turn
from collector.policy import reasons
from collector.values import Outcome, Seed


def recheck(jobs: Jobs, wanted: list[Recheck]) -> dict[str, str]:
    """Gives the origins whose rules could not be read, each with why."""
    unread = {}
    for each in wanted:
        for row in jobs.check(each.policy, in_turn(each.policy, each.identities), map(Seed, each.urls), ()):
            by_site = reasons.of(Outcome.DENIED, row.reason).by is reasons.By.SITE
            if row.failed or not (row.reason is None or by_site):
                unread[urls.split(row.url).origin] = row.reason or "failed"
    return unread
