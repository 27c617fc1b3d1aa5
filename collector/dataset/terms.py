"""Whether and when each site's terms of use were read, and their clauses, taken again from the archive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from collector.errors import UnreadablePage
from collector.ledger.events import Answer, Surveyed
from collector.page.terms import read_clauses
from collector.privacy.masking import mask
from collector.privacy.passages import site_of
from collector.privacy.urls import shown_url, with_shown_urls
from collector.tasks import wait
from collector.workspace.captures import PolicyBook
from collector.workspace.sealed import read_capture
from collector.workspace.surveys import last_surveys
from collector.workspace.view import View


@dataclass(frozen=True)
class SiteTerms:
    state: str  # `read`, `partly read`, `could not be read`, `none found` or `not surveyed`
    surveyed: str | None = None  # the day
    clauses: tuple[tuple[str, str], ...] = ()  # each with its page


def terms_of(view: View, sites: Iterable[str]) -> dict[str, SiteTerms]:
    """Return what the last survey of each site found of its terms."""
    surveys = last_surveys(view.ledger, site_of)
    unsurveyed = SiteTerms("not surveyed")
    return {site: _terms(view, surveys[site]) if site in surveys else unsurveyed for site in sorted(sites)}


def _terms(view: View, survey: Surveyed) -> SiteTerms:
    pages = [clauses_of(view, request) for request in survey.terms]
    read = [page for page in pages if page is not None]
    if survey.unread or len(read) < len(pages):
        state = "partly read" if read else "could not be read"
    else:
        state = "read" if read else "none found"
    day = datetime.fromtimestamp(survey.at, UTC).date().isoformat()
    return SiteTerms(state, day, tuple(clause for page in read for clause in page))


def clauses_of(view: View, request: str) -> list[tuple[str, str]] | None:
    """Return the clauses of a captured page of terms, each with its URL, or None if it cannot be read."""
    capture = view.ledger.find(Answer, request)
    if (
        capture is None
        or view.is_withdrawn(capture.url)
        or not (policy := PolicyBook(view.ledger).of(capture))
    ):
        return None
    try:
        sealed, limit = view.capture(capture), policy.limits.response_bytes
        clauses = wait(view.workspace.workers.run(read_capture, sealed, limit, read_clauses))
    except UnreadablePage:
        return None
    url = shown_url(capture.url, personal=True)
    return view.show([(url, mask(with_shown_urls(clause))) for clause in clauses])
