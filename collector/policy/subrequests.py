"""A rendered page's own requests: which may be sent, which it needs, and which an earlier capture answers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

from collector import urls
from collector.policy.declared import Browser
from collector.policy.pace import http_date
from collector.policy.use import MODEL_CALL, restricted_uses
from collector.values import Head, Headers, Signal

Kind = Literal["content", "document", "style", "image", "font", "media", "stream", "prefetch", "report"]

SHELL_CHARACTERS = 500  # a page that shows less text than this may be an empty shell

_BY_DESTINATION: dict[str, Kind] = {
    **dict.fromkeys(("document", "iframe", "frame", "fencedframe", "embed", "object"), "document"),
    **dict.fromkeys(("audio", "video", "track"), "media"),
    **dict.fromkeys(("report", "manifest"), "report"),
    "style": "style",
    "image": "image",
    "font": "font",
}
_MEDIA_FILE = re.compile(r"\.(aac|flac|m3u8|m4[asv]|mkv|mov|mp[34d]|og[agv]|opus|wav|webm)$", re.IGNORECASE)
_FONT_FILE = re.compile(r"\.(eot|[ot]tf|woff2?)$", re.IGNORECASE)
_TEXT_DATA = re.compile(r"json|html|csv|markdown|text/plain|[/]xml")
# Where a file has a date but no expiry, HTTP leaves the guess to us, and suggests a tenth of its age.
LEAST_GUESS_SECONDS, MOST_GUESS_SECONDS = 600, 86_400
_SCRIPT_OR_STYLE = re.compile(r"(?:text|application)/(?:x-)?(?:java|ecma)script|text/css", re.IGNORECASE)


def kind_of(url: str, headers: Headers) -> Kind:
    """Return the kind of resource that a request is for. `content` is scripts and data.

    Over plain HTTP Chromium names no destination, so other marks count too.
    """
    said = {name.lower(): value.lower() for name, value in headers}
    accept, path = said.get("accept", ""), urls.split(url).target.partition("?")[0]
    if "sec-websocket-key" in said or accept == "text/event-stream":
        return "stream"
    if "prefetch" in said.get("sec-purpose", said.get("purpose", "")):
        return "prefetch"
    if kind := _BY_DESTINATION.get(said.get("sec-fetch-dest", "")):
        return kind
    if "upgrade-insecure-requests" in said:
        return "document"
    if _MEDIA_FILE.search(path) or said.get("accept-encoding", "").startswith("identity;"):
        return "media"
    is_beacon = "ping-to" in said or (said.get("sec-fetch-mode") == "no-cors" and "content-length" in said)
    if is_beacon or said.get("content-type", "").endswith(("csp-report", "reports+json")):
        return "report"
    if accept.startswith(("image/", "text/css")):
        return "image" if accept.startswith("image/") else "style"
    return "font" if _FONT_FILE.search(path) else "content"


def held_back(browser: Browser, method: str, kind: Kind) -> tuple[str, str] | None:
    """Return a reason and its detail, if a request is not to be sent whatever its site would allow."""
    if method not in browser.methods:
        return "method", f"{method[:20]} is not in browser.methods"
    if kind in browser.skip:
        return "skipped", f"browser.skip lists {kind}"
    if kind == "stream":
        return "live-stream", "WebSockets and event streams are not relayed"
    return ("prefetch", "the page does not need it") if kind == "prefetch" else None


def unwanted_types(browser: Browser) -> tuple[str, ...]:
    """Return the media types whose download is cut off, since a script can ask for a film under any name."""
    return ("audio/", "video/") if "media" in browser.skip else ()


def is_missed(page: str, wanted: str, text_characters: int) -> bool:
    """Tell whether a page is incomplete without this script or data. Other sites' are mostly trackers."""
    page_site, wanted_site = (_site(urls.split(url).host) for url in (page, wanted))
    return page_site == wanted_site or text_characters < SHELL_CHARACTERS


def _site(host: str) -> list[str]:
    """Return the labels that a site's hosts share.

    Under a suffix such as co.uk this takes strangers for the page's own, which errs towards `partial`.
    """
    labels = host.split(".")
    return labels if labels[-1].isdigit() else labels[-2:]


def inherited(content_type: str, signals: Iterable[Signal]) -> list[Signal]:
    """Return the signals that a page takes over from data that it loaded.

    The data ends up in the page, so its opt-outs from AI uses do too. An API's `noindex` is only about
    itself.
    """
    if not _TEXT_DATA.search(content_type.lower()):
        return []
    return [
        Signal(signal.name, signal.value, f"{signal.source}, for data that the page loaded")
        for signal in signals
        if {MODEL_CALL, "ai-train"} & set(restricted_uses(signal))
    ]


def fresh_until(head: Head, asked_at: float) -> float:
    """Return until when a script or style may be reused (RFC 9111), or a past time if it may not.

    One that sets a cookie is never reused, since cookies last for one visit.
    """
    directives = {
        name.strip(): value
        for name, _, value in (item.partition("=") for item in reversed(head.items("cache-control")))
    }
    is_barred = (
        {"no-store", "no-cache"} & {*directives, *head.items("pragma")}
        or "*" in head.items("vary")
        or head.get("set-cookie")
    )
    if is_barred or head.status != 200 or not _SCRIPT_OR_STYLE.match(head.get("content-type") or ""):
        return 0
    sent = http_date(head.get("date") or "") or asked_at
    if "max-age" in directives:
        lifetime = _seconds(directives["max-age"])
    elif (expires := head.get("expires")) is not None:
        lifetime = (http_date(expires) or 0) - sent
    elif modified := http_date(head.get("last-modified") or ""):
        lifetime = min(max((sent - modified) / 10, LEAST_GUESS_SECONDS), MOST_GUESS_SECONDS)
    else:
        return 0
    return asked_at + lifetime - max(_seconds(head.get("age") or ""), asked_at - sent)


def _seconds(value: str) -> float:
    digits = value.strip(' "')
    return float(digits) if digits.isascii() and digits.isdigit() else 0
