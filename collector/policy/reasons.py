"""Every reason for which a URL or a page gives no record, and what follows from it.

The names are stored in ledgers, so none may change. Retries, a job's status, the datasheet and all advice
read this one table.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from collector.values import Outcome


class By(Enum):
    """Who forbade it: the site, our own policy, or nobody, if it simply failed."""

    SITE = auto()
    POLICY = auto()  # the operator's, or the schema
    NOBODY = auto()


class Retry(Enum):
    """Whether a URL is tried again, and when."""

    NEVER = auto()
    IF_MENDED = auto()  # `resume` tries again, but gets the same until the remedy is applied
    UNDER_NEW_POLICY = auto()  # the same, and the remedy lies in the policy
    ON_RESUME = auto()
    AT_ONCE = auto()  # up to `limits.retries`, and again on `resume`


@dataclass(frozen=True, slots=True)
class Reason:
    """What follows from one reason: who caused it, whether it is retried, and what would help."""

    by: By = By.NOBODY
    retry: Retry = Retry.NEVER
    incomplete: bool = True  # a refusal or a denial is a result, and leaves the job done
    remedy: str | None = None  # what a person could do
    deferred: bool = False  # the URL has not had its turn, so any `resume` takes it up
    is_rule: bool = False  # a rule forbids the page, and so its copies too


def _forbidden(by: By, remedy: str | None = None, *, is_rule: bool = False) -> Reason:
    """Return a reason that is a result and no failure, and so leaves the job done."""
    return Reason(by, incomplete=False, remedy=remedy, is_rule=is_rule)


def _mend(remedy: str) -> Reason:
    return Reason(retry=Retry.IF_MENDED, remedy=remedy)


_ASK = "Ask the site's owner for permission, or for an API or a data export."
_LATER = "Try again later."
_PASSING = Reason(retry=Retry.AT_ONCE, remedy=_LATER)
_MAY_PASS = Reason(retry=Retry.ON_RESUME, remedy=_LATER)
_LASTING = Reason()
_NO_PAGE = Reason(incomplete=False)
_NEEDS_BROWSER = Reason(remedy="If its scripts show the text, collect it as a browser identity.")

GONE = ("http-404", "http-410")  # a result for a link, but a seed that is gone leaves its job incomplete
BAD_PICTURES = ("not-a-picture", "cut-picture", "bad-picture", "too-many-pixels")

_TABLE: dict[tuple[str, ...], Reason] = {
    # The site forbade it.
    ("robots", "signal"): _forbidden(By.SITE, _ASK, is_rule=True),
    ("ban", "challenge", "refused-before", "host-refuses", "host-opts-out"): _forbidden(By.SITE, _ASK),
    ("no-model-input", "not-kept"): _forbidden(By.SITE, _ASK),
    ("fee",): _forbidden(By.SITE, "Pay for access, or ask the owner for a licence or an API."),
    ("login",): _forbidden(By.SITE, "Ask the owner for an account that may collect, or for an API."),
    ("legal",): _forbidden(By.SITE, "The site withholds it on legal grounds: take legal advice."),
    # Our own policy forbade it.
    ("scope",): _forbidden(By.POLICY, "If you may collect it, change `scope` in the policy.", is_rule=True),
    ("private-address",): _forbidden(
        By.POLICY, "If the server is yours, list it in scope.private_addresses.", is_rule=True
    ),
    ("withdrawn",): _forbidden(By.POLICY, is_rule=True),
    ("copy",): _forbidden(By.POLICY, "Ask the owner of the original."),
    ("trap", "private-detail", "outside-x-urls", "visit-budget", "skipped"): _forbidden(By.POLICY),
    # A refresh had no need to ask.
    ("not-modified", "nothing-new", "already-held"): _forbidden(By.POLICY),
    # Not yet.
    ("budget",): Reason(
        By.POLICY, Retry.UNDER_NEW_POLICY, remedy="Raise the limit in the policy.", deferred=True
    ),
    ("host-paused", "host-failing"): Reason(By.POLICY, Retry.ON_RESUME, remedy=_LATER, deferred=True),
    ("robots-unreachable", "rules-unreachable"): Reason(retry=Retry.ON_RESUME, remedy=_LATER, deferred=True),
    # There is no page to read.
    (*GONE, "unsupported-type"): _NO_PAGE,
    (*BAD_PICTURES, "icon", "web-page"): _NO_PAGE,
    # The request failed. Any other `http-` status is added by `of`.
    ("connect", "reset", "cut-short", "dns-unavailable", "timeout", "http-408", "http-429"): _PASSING,
    ("browser-died", "parser-killed"): _PASSING,
    ("dns", "tls", "proxy", "http-407", "malformed-http", "bad-coding", "interrupted", "died"): _MAY_PASS,
    ("render-timeout", "render-failed", "render-crashed"): _MAY_PASS,
    ("too-large",): Reason(
        retry=Retry.UNDER_NEW_POLICY, remedy="If it is over limits.response_bytes, raise that."
    ),
    ("no-tls",): Reason(
        remedy="The site does not speak HTTPS: start a new job, with http:// before its address."
    ),
    ("changed",): Reason(remedy="The page no longer has the hash in the seed list: update the list."),
    ("redirect-loop", "too-many-redirects", "bad-redirect"): _LASTING,
    ("needs-session",): _LASTING,  # only in ledgers of earlier releases
    ("bad-request", "unknown-coding", "http-501", "http-505"): _LASTING,
    # The page cannot be read.
    ("no-visible-text", "mostly-hidden", "needs-scripts"): _NEEDS_BROWSER,
    ("missing-extra",): _mend("Install the extra that the error names."),
    ("damaged-evidence",): _mend("Restore the archive: `collector audit` names the file."),
    ("extractor-failed",): _mend("Mend the extractor, and replay. Each page's record has the error."),
    ("parser-crashed",): _mend("This is a bug in collector: report it, and upgrade once it is fixed."),
    ("too-slow", "too-deep", "too-complex", "too-many-attributes", "invalid-url"): _LASTING,
    (
        "wrong-charset",
        "bad-json",
        "bad-pdf",
        "bad-sitemap",
        "no-text",
        "no-response",
        "original-missing",
    ): _LASTING,
    ("consent-only", "pdf-pages-damaged", "other-converter"): _LASTING,
    ("pdf-pages-without-text",): Reason(
        remedy='Install Tesseract with their language and the ocr extra (pip install ".[ocr]"), then replay.'
    ),
    ("unknown-template",): Reason(
        remedy="Give `collector learn` an example from one of them, or leave them out with x-skip-urls."
    ),
    ("original-damaged",): _MAY_PASS,
    # The model gave no usable answer.
    ("unavailable",): _MAY_PASS,
    ("no-access", "request-rejected"): _mend("Mend what the model's server complains of."),
    ("unread-language",): Reason(remedy="Names cannot be masked in its language: see `mask_names_from`."),
    ("cut-off", "input-too-long", "refusal", "stopped", "unparseable-reply"): Reason(
        remedy="Replay the job with another model."
    ),
}
DECLARED = {name: reason for names, reason in _TABLE.items() for name in names}


def of(outcome: str, name: str | None) -> Reason:
    """Look a reason up by name. The request's or page's `outcome` settles a name that is not in the table."""
    if name in DECLARED:
        return DECLARED[name]
    if outcome in (Outcome.REFUSED, "restricted"):  # a restricted page is filed under its signal's name
        return _forbidden(By.SITE, _ASK)
    if outcome in (Outcome.DENIED, "skipped"):
        return _forbidden(By.POLICY)
    if name and name.startswith("http-"):
        return _PASSING if name.startswith("http-5") else _LASTING
    return (
        _MAY_PASS if outcome in (Outcome.FAILED, Outcome.THROTTLED, Outcome.UNKNOWN, "deferred") else _NO_PAGE
    )


def is_retryable(outcome: Outcome, name: str | None, status: int | None) -> bool:
    """Tell whether to ask again in this run. A body that outlasted the deadline would only do so again."""
    if outcome is Outcome.FAILED and status is not None and status >= 500:
        name = f"http-{status}"
    return of(outcome, name).retry is Retry.AT_ONCE and (name != "timeout" or status is None)
