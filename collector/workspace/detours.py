"""Pages that are gone although their site only redirects them for the time being."""

from __future__ import annotations

from collections import Counter

from collector import urls
from collector.ledger.events import Answer
from collector.urls.pages import page_name
from collector.urls.traps import MOST_REDIRECTS
from collector.values import SERVED, Outcome, Role
from collector.workspace import frontier
from collector.workspace.ledger import Snapshot
from collector.workspace.scratch import Shelf

NO_SUCH_PAGE = (404, 410, 451)
_SEVERAL = 3


def dead_ends(ledger: Snapshot, job: str) -> dict[str, Answer]:
    """Return, by request, the job's redirects that end in a missing page or on the site's home page.

    A site that sends most of its pages to one address is closed for now, and has deleted none of them.
    """
    outcomes = frontier.outcomes(ledger, job)
    if not outcomes[Outcome.REDIRECTED]:
        return {}
    answers = Shelf[Answer]()  # each page's last, for each identity
    for answer in ledger.stream(Answer, job):
        if answer.role is Role.PAGE:
            answers[f"{page_name(answer.url)} {answer.identity}"] = answer
    ends: list[tuple[Answer, Answer]] = []
    for start in (answer for answer in answers.values() if answer.location):
        end = start
        for _ in range(MOST_REDIRECTS):
            if end.location:
                end = answers.get(f"{page_name(end.location)} {end.identity}") or end
        if end.status in NO_SUCH_PAGE or _leads_home(start, end):
            ends.append((start, end))
    served = Counter(urls.split(each.url).origin for each in answers.values() if each.outcome in SERVED)
    sent = Counter(end.id for _, end in ends)
    return {
        start.id: start
        for start, end in ends
        if sent[end.id] < max(_SEVERAL, served[urls.split(start.url).origin] + outcomes[Outcome.SPARED])
    }


def _leads_home(start: Answer, end: Answer) -> bool:
    asked, got = urls.split(start.url), urls.split(end.url)
    return end.outcome in SERVED and got.target == "/" != asked.target and got.host == asked.host
