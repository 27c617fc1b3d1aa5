"""Sum up a whole job's comparison, with what differs first, for `templates/comparison.html`."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from collector import clock
from collector.compare.pages import Comparison, IdentityView
from collector.ledger.events import Reply
from collector.output import write_page
from collector.text import counted
from collector.values import SERVED, Outcome
from collector.workspace.captures import screenshot
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job

MOST_SAME = 200  # so that memory and the page grow only with what differs
_VERDICTS = ("differs", "unknown", "same")
# How a request ended, for someone who has not read the manual: by its reason, or else by its outcome.
_ENDINGS: dict[str | None, str] = {
    "robots": "It did not ask, because the site's robots.txt forbids it this page.",
    "signal": "It did not ask, because the site forbids this use of the page.",
    "refused-before": "It did not ask, because the site had already refused this page to another identity.",
    "host-refuses": "It did not ask, because the site had refused too many other pages.",
    "fee": "The site asked it to pay.",
    "login": "The site asked it to sign in.",
    "ban": "The site turned it away.",
    "challenge": "The site asked it to prove that it is a person.",
    "legal": "The site withheld the page on legal grounds.",
    "http-404": "The site said that there is no such page.",
    Outcome.FETCHED: "It was sent the page.",
    Outcome.UNCHANGED: "The site said that its earlier copy still stands.",
    Outcome.REDIRECTED: "The site pointed it to another address.",
    Outcome.DENIED: "It did not ask, because the policy or the site's rules forbid that.",
    Outcome.REFUSED: "The site turned it away.",
    Outcome.THROTTLED: "The site asked it to wait.",
    Outcome.FAILED: "Its request failed.",
    Outcome.UNKNOWN: "Its request may have been sent, and no answer is known.",
    None: "Its turn has not come yet.",
}


@dataclass(frozen=True)
class JobComparison:
    """A job's comparisons and their counts. Only the first of those that are the same are kept."""

    job: str
    identities: dict[str, str]  # who each one is, in words
    counts: dict[str, int]  # of pages, by verdict
    comparisons: list[Comparison]
    collected_at: float  # when the job started
    made_at: float

    @staticmethod
    def ending(view: IdentityView) -> str:
        """Say in plain words how one identity's request ended."""
        return _ENDINGS[view.reason if view.reason and view.reason in _ENDINGS else view.outcome]

    @staticmethod
    def lacking(view: IdentityView, comparison: Comparison) -> str | None:
        """Say what a page lacks if it has no passage of its own, since an empty side would tell nothing."""
        others = [each.identity for each in comparison.views if each.passages]
        if view.passages or view.unreadable or view.outcome not in SERVED or not others:
            return None
        return f"It was sent nothing extra, and lacks some of what is shown for {', '.join(others)}."

    @property
    def left_out(self) -> int:
        return sum(self.counts.values()) - len(self.comparisons)

    @property
    def verdict(self) -> str:
        return next((verdict for verdict in _VERDICTS if self.counts[verdict]), "unknown")

    @property
    def headline(self) -> str:
        differs, unknown, same = (self.counts[verdict] for verdict in _VERDICTS)
        if not (pages := differs + unknown + same):
            return "No page has been asked for yet."
        if pages == same:
            return f"Every identity was sent the same, on {counted(pages, 'page')}."
        words = f"{differs:,} of {counted(pages, 'page')} differed between identities."
        return f"{words} For {unknown:,}, the evidence cannot tell." if unknown else words


def summed_up(job: Job, comparisons: Iterable[Comparison]) -> JobComparison:
    """Count the comparisons by verdict, and put those that differ first."""
    counts, kept = Counter(dict.fromkeys(_VERDICTS, 0)), []
    for comparison in comparisons:
        counts[comparison.verdict] += 1
        if not comparison.same or counts["same"] <= MOST_SAME:
            kept.append(comparison)
    kept.sort(key=lambda each: (_VERDICTS.index(each.verdict), not each.is_damaged))
    identities = {name: job.policy.describe_identity(name) for name in job.identities}
    return JobComparison(job.id, identities, dict(counts), kept, job.started_at, clock.now())


def write_comparison(workspace: Workspace, compared: JobComparison, file: Path) -> None:
    write_page(file, "comparison_file.html", compared=compared, picture=partial(_picture, workspace))


def _picture(workspace: Workspace, view: IdentityView) -> str | None:
    """Return a view's screenshot as a data URL, unless it would show something that is masked."""
    if not view.rendered or view.unreadable or view.has_details or view.request is None:
        return None
    with workspace.read() as ledger:
        reply = ledger.find(Reply, view.request)
        picture = screenshot(workspace, ledger, reply) if reply else None
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}" if picture else None
