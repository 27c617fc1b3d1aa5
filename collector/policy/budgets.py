"""How much a job may still take, in all and from one host."""

from __future__ import annotations

from dataclasses import dataclass, field

from collector import urls
from collector.policy.declared import Limits, Policy

REFUSALS_IN_A_ROW = 5
OPT_OUTS_IN_A_ROW = 10


@dataclass(slots=True)
class Usage:
    """What a job has used, in all or at one host, and that host's current streaks."""

    pages: int = 0  # requests for pages, hops and retries included: what the server would count
    requests: int = 0
    bytes: int = 0
    opt_outs: int = 0  # pages in a row that arrived with a restriction on our purpose
    refusals: dict[str, int] = field(default_factory=dict)  # pages in a row, by identity

    def note_refused(self, identity: str) -> None:
        self.refusals[identity] = self.refusals.get(identity, 0) + 1

    def note_served(self, identity: str, *, opted_out: bool) -> None:
        """Count a served page. A streak that has already closed the host is not ended by it."""
        self._end_refusals(identity)
        if self.opt_outs < OPT_OUTS_IN_A_ROW:
            self.opt_outs = self.opt_outs + 1 if opted_out else 0

    def note_redirect(self, identity: str, url: str, location: str, *, to_wall: bool) -> None:
        """Count a redirect. One to a wall is a refusal, and one to another host ends the streak.

        A wall is asked for only once, yet it refuses each page that leads there.
        """
        if to_wall:
            self.note_refused(identity)
        elif urls.split(url).host != urls.split(location).host:
            self._end_refusals(identity)

    def _end_refusals(self, identity: str) -> None:
        if self.refusals.get(identity, 0) < REFUSALS_IN_A_ROW:
            self.refusals.pop(identity, None)


def spent(limits: Limits, job: Usage, host: Usage, *, for_page: bool = True) -> str | None:
    """Return the key of the limit that leaves no room for one more request, if any."""
    used = {
        "requests": job.requests,
        "bytes": job.bytes,
        "host_requests": host.requests,
        "host_bytes": host.bytes,
    }
    if for_page:
        used = {"pages": job.pages, **used, "host_pages": host.pages}
    return next((key for key, count in used.items() if count >= (getattr(limits, key) or count + 1)), None)


def bytes_left(limits: Limits, job_bytes: int, host_bytes: int) -> int | None:
    """Return how many bytes the tighter budget still allows, or None if there is no such budget."""
    budgets = ((limits.bytes, job_bytes), (limits.host_bytes, host_bytes))
    return min((limit - used for limit, used in budgets if limit is not None), default=None)


def why_host_is_closed(policy: Policy, identity: str, host: Usage) -> tuple[str, str] | None:
    """Return a reason and its detail, if this host is to be left alone for the rest of the job."""
    for refused, streak in host.refusals.items():
        declared = policy.identities.get(refused)
        binds = refused == identity or declared is None or not declared.borrowed
        if binds and streak >= REFUSALS_IN_A_ROW:
            return "host-refuses", f"the host refused {refused} {REFUSALS_IN_A_ROW} pages in a row"
    if host.opt_outs >= OPT_OUTS_IN_A_ROW:
        return "host-opts-out", f"{OPT_OUTS_IN_A_ROW} pages in a row restricted our purpose"
    return None
