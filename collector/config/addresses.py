"""Web addresses as people type them."""

from __future__ import annotations

import re

from collector.errors import InvalidURL
from collector.urls import canonical

_WITH_SCHEME = re.compile(
    r"[a-z][a-z0-9+.-]*:/|https?(?:[:;]\S|//)|//|(?:mailto|javascript|data):", re.IGNORECASE
)
_BARE = re.compile(
    r"(?:(?:[^\s/?#:@.,;|\"'()<>\\]+\.)+(?P<ending>[^\W\d_]{2,}|xn--[\w-]+)\.?"
    r"|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:]+\]|localhost)(?::\d+)?(?P<path>[/?#]\S*)?",
    re.IGNORECASE,
)
_FILE_ENDING = re.compile(
    "te?xt|[ct]sv|tab|lst|urls|dat|log|jsonl?|ya?ml|xml|gz|xlsx?|ods|docx?|rtf|pdf|html?"
)
_FILE_OR_DOMAIN_ENDINGS = frozenset(("md", "zip", "list"))
_HOST = re.compile(r"(?<=://)[^/?#:@\s]+(?=[/?#:]|$)")


def is_address(text: str) -> bool:
    """Return whether the text is meant as a URL, even a mistyped one, and not as a heading or a file."""
    if _WITH_SCHEME.match(text):
        return True
    bare = _BARE.fullmatch(text)
    return bare is not None and not _FILE_ENDING.fullmatch((bare["ending"] or "").lower())


def may_name_file(text: str) -> bool:
    """Return whether a bare host name is likelier a file's: `seeds.md` is hardly a site in Moldova."""
    bare = _BARE.fullmatch(text)
    return bare is not None and not bare["path"] and (bare["ending"] or "").lower() in _FILE_OR_DOMAIN_ENDINGS


def to_url(text: str) -> str:
    """Return the canonical URL for an address. One with no scheme is asked for over HTTPS."""
    if not text.startswith(("https://", "http://")):
        if not is_address(text):
            raise InvalidURL("not a URL or a host name")
        text = text if _WITH_SCHEME.match(text) else f"https://{text}"
    try:
        return canonical(text, keep_route=True)
    except InvalidURL:
        # A name that IDNA forbids is left to DNS, where it costs one failure and not the whole list.
        return canonical(_HOST.sub(_punycode, text, count=1), keep_route=True)


def _punycode(host: re.Match[str]) -> str:
    if len(host[0]) > 253 or "\ufffd" in host[0]:
        return host[0]
    labels = host[0].lower().split(".")
    return ".".join(name if name.isascii() else f"xn--{name.encode('punycode').decode()}" for name in labels)
