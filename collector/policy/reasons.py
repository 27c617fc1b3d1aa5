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

TRUNCATED = "truncated-capture"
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
    (*BAD_PICTURES, "icon", "placeholder", "web-page"): _NO_PAGE,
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
    # An archive did not give it.
    ("rate-limited",): _PASSING,
    ("archive-failed", "bad-archive"): _MAY_PASS,
    ("archive-denied",): Reason(
        retry=Retry.UNDER_NEW_POLICY,
        remedy="See `collector log` for the rule that closes the archive's host.",
    ),
    ("archive-refused",): Reason(remedy="Ask the archive's owner."),
    ("not-archived",): Reason(remedy="Try another archive, crawl or date."),
    ("link-not-archived", TRUNCATED): _NO_PAGE,
    ("archive-changed", "archive-damaged", "captures-lost", "no-captures"): _LASTING,
    # The page cannot be read.
    ("no-visible-text", "mostly-hidden", "needs-scripts"): _NEEDS_BROWSER,
    ("missing-extra",): _mend("Install the extra that the error names."),
    ("damaged-evidence",): _mend("Restore the archive: `collector audit` names the file."),
    ("capture-erased",): Reason(
        remedy="Replay with the schema that it had to get its records back, or refresh to collect it again."
    ),
    ("extractor-failed",): _mend("Mend the extractor, and replay. Each page's record has the error."),
    ("parser-crashed",): _mend("This is a bug in collector: report it, and upgrade once it is fixed."),
    ("too-slow", "too-deep", "too-complex", "too-many-attributes", "invalid-url"): _LASTING,
    ("wrong-charset", "bad-json", "bad-pdf", "bad-sitemap", "no-text"): _LASTING,
    ("no-response", "original-missing"): _LASTING,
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

# What each name means, for docs/reference/reasons.md. `make reference` fails if one is missing.
MEANINGS = {
    "rate-limited": "An archive answered 403 to slow us down.",
    "archive-failed": "A request to the archive failed.",
    "bad-archive": "The archive's answer was not what had been asked for.",
    "archive-denied": "The policy or the archive's own robots.txt rules out the request to the archive.",
    "archive-refused": "The archive refused the request.",
    "not-archived": "The archive has no capture of this seed.",
    "link-not-archived": "The archive has no capture of this linked page.",
    "archive-changed": "The WARC file was replaced while it was being read.",
    "archive-damaged": "The WARC file is damaged or cut short. The captures before that are kept.",
    "captures-lost": "A capture cannot be read, or that of a seed is truncated.",
    TRUNCATED: "The crawler that made the capture kept only its start, so it gives no record.",
    "no-captures": "The file holds no responses, and is no list of files that do.",
    "robots": "robots.txt disallows it.",
    "signal": "A signal that was known beforehand restricts the policy's purpose.",
    "ban": "The site answered 403 or 999.",
    "challenge": "The site answered with a bot wall.",
    "refused-before": "One of your identities was refused this page, so no other asks.",
    "host-refuses": "The host refused 5 pages in a row, and is left alone for the rest of the job.",
    "host-opts-out": "10 pages in a row restricted your purpose, so the host is left alone.",
    "no-model-input": "The page's signals keep it from any model.",
    "not-kept": "The site asked that the body not be stored.",
    "fee": "The site answered 402, or asked for a licence or a price.",
    "login": "The site answered 401, or sent us to sign in.",
    "legal": "The site answered 451.",
    "scope": "It lies outside the job's scope, or in `scope.deny`.",
    "private-address": "The host's address is not public.",
    "withdrawn": "The site, the page or a person in its URL was withdrawn.",
    "copy": "A model asked for what looks like a copy of a closed page.",
    "trap": "The link leads into an endless path or calendar.",
    "private-detail": "The link carries a key or an email address.",
    "outside-x-urls": "The schema's `x-urls` or `x-skip-urls` leaves the page out.",
    "visit-budget": "The page's visit had used up a `browser` limit.",
    "skipped": "`--skip` or `browser.skip` leaves it out.",
    "not-modified": "The site dates its last change before our capture.",
    "nothing-new": "It is a listing, and every new page has been found.",
    "already-held": "An earlier job has it, and the refresh had no need to ask again.",
    "budget": "The job reached one of its `limits`.",
    "host-paused": "The host asked for a wait that is longer than `limits.wait_seconds`.",
    "host-failing": "The origin failed 8 times in a row.",
    "robots-unreachable": "robots.txt could not be read, so the site is closed for now.",
    "rules-unreachable": "Another rule file could not be read, so the site is closed for now.",
    "http-404": "There is no such page. Only a seed, a sitemap or a next page leaves the job incomplete.",
    "http-410": "The page is gone, which counts as 404 does.",
    "unsupported-type": "The response is of a type that the schema does not read.",
    "not-a-picture": "The body is no picture that can be decoded.",
    "cut-picture": "The picture ends before its last pixel.",
    "bad-picture": "The picture cannot be decoded.",
    "too-many-pixels": "The picture has too many pixels to decode safely.",
    "icon": "The picture is so small that it is taken for an icon.",
    "placeholder": "Several unrelated links redirect to this picture, so it stands for ones that are gone.",
    "web-page": "The page was read for its pictures, and gives no record itself.",
    "connect": "No connection could be made.",
    "reset": "The server hung up before it had answered.",
    "cut-short": "The server hung up inside the body.",
    "dns-unavailable": "The name server did not answer.",
    "timeout": "The response took longer than `limits.response_seconds`.",
    "http-408": "The server timed out.",
    "http-429": "The server asked us to slow down.",
    "browser-died": "Chromium ended while the page was open.",
    "parser-killed": "The process that read the page was killed from outside.",
    "dns": "The host's name does not resolve.",
    "tls": "The TLS handshake failed, or the certificate is not trusted.",
    "proxy": "The proxy failed, or answered in the site's place.",
    "http-407": "A proxy asked for a password.",
    "malformed-http": "The response is not HTTP, or is ambiguous.",
    "bad-coding": "The compressed body is cut short or does not decode.",
    "interrupted": "The job was stopped while the request was open.",
    "died": "The process died while the request was open, so its outcome is unknown.",
    "render-timeout": "The page hung in the browser.",
    "render-failed": "The page could not be read from Chromium.",
    "render-crashed": "The page's tab crashed.",
    "too-large": "The response, or something in it, passes a limit on size.",
    "no-tls": "The port answers, but not with TLS.",
    "changed": "The body does not have the hash that the seed list gives.",
    "redirect-loop": "The redirects lead in a circle.",
    "too-many-redirects": "There were over 10 redirects in a row.",
    "bad-redirect": "The redirect names no URL that can be requested.",
    "needs-session": "The page needed a cookie. Only ledgers of earlier releases have this.",
    "bad-request": "The request cannot be written as HTTP/1.1.",
    "unknown-coding": "The body has a content coding that we cannot undo.",
    "http-501": "The server does not implement the request.",
    "http-505": "The server does not speak HTTP/1.1.",
    "no-visible-text": "The page shows no text.",
    "mostly-hidden": "Nearly all of the page's text is hidden.",
    "needs-scripts": "The page is a shell that its scripts would fill.",
    "missing-extra": "Reading the page needs an extra that is not installed.",
    "capture-erased": "The capture was erased when a person withdrew, so another schema cannot read it.",
    "damaged-evidence": "The capture is missing, or is not what the ledger says.",
    "extractor-failed": "Your extractor raised, returned something else or took too long.",
    "parser-crashed": "The parser failed on the page.",
    "too-slow": "Reading the page took too much processor time.",
    "too-deep": "The markup is nested too deeply.",
    "too-complex": "The page's tables or styles are too costly to work out.",
    "too-many-attributes": "An element has too many attributes.",
    "invalid-url": "The page's address cannot be parsed.",
    "wrong-charset": "The page is wrongly labelled as UTF-16, so an opt-out in it could not be read.",
    "bad-json": "The JSON does not parse.",
    "bad-pdf": "The PDF cannot be opened, needs a password or is a dynamic XFA form.",
    "bad-sitemap": "The sitemap or feed breaks off, or has no usable entry.",
    "no-text": "The PDF has no readable page.",
    "no-response": "The archive holds no HTTP response for the request.",
    "original-missing": "It revisits a capture that is in none of the archives given.",
    "consent-only": "The page shows only a cookie notice.",
    "pdf-pages-damaged": "Some pages of the PDF are broken.",
    "other-converter": "The record cites blocks that another version of the converter made.",
    "pdf-pages-without-text": "Some pages of the PDF are scans that could not be read.",
    "unknown-template": "The page is of no template that the rules were learned for.",
    "original-damaged": "A 304 pointed to a capture that can no longer be read.",
    "unavailable": "The model's server could not be reached, or stayed busy.",
    "no-access": "The key is bad, the credit is spent, or there is no such model.",
    "request-rejected": "The model's server rejected the request.",
    "unread-language": (
        "Names must be masked before a model reads it, and its language has no model for that."
    ),
    "cut-off": "The model's reply was cut off, even for a small part of the page.",
    "input-too-long": "Even a small part of the page overfills the model's window.",
    "refusal": "The model declined to answer.",
    "stopped": "The model stopped for another reason.",
    "unparseable-reply": "The model's reply has the wrong shape.",
}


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
