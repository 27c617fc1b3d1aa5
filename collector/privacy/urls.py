"""Take what is private out of a URL before it is shown or handed on. The ledger keeps it as it was sent."""

from __future__ import annotations

import re

from collector.privacy.emails import MAY_HOLD_EMAIL
from collector.privacy.masking import KEY, PLACEHOLDER, find_details, replace_details
from collector.urls import without_session

# It ends at a bracket that it did not open, as in a Markdown link or a remark.
_ADDRESS = re.compile(
    rf"(?:[^\s\"<>()\[\]|]++|\(S\(\w+\)\)|(?<=[\w/=])\([\w%.,'-]*\)|\[\w*\](?=[=\[])|{PLACEHOLDER})++"
)
_SIGN_OF_ADDRESS = re.compile(r"://|[?&;][\w.%\[\]-]{1,80}=|/\(S\(")
_SEPARATORS = str.maketrans("", "", "?&")


def shown_url(url: str, *, personal: bool = False) -> str:
    """Return a URL without session ids, keys and email addresses. `personal` masks phones and so on too."""
    return without_secrets(without_session(url), personal=personal)


def without_secrets(url: str, *, personal: bool = False) -> str:
    """Mask the keys and email addresses in a URL, and leave its session id."""
    details = find_details(url, personal=personal or bool(MAY_HOLD_EMAIL.search(url)))
    return replace_details(url, (each for each in details if personal or each.kind in (KEY, "email")))


def with_shown_urls(text: str) -> str:
    """Apply `shown_url` to each URL in a text: whole or relative, bare or in a Markdown link."""
    if "=" not in text and "/" not in text:
        return text
    return "\n".join(
        _ADDRESS.sub(_shown_in_text, line) if _SIGN_OF_ADDRESS.search(line) else line
        for line in text.split("\n")
    )


def _shown_in_text(found: re.Match[str]) -> str:
    if not _SIGN_OF_ADDRESS.search(found[0]) or found[0].startswith("mailto:"):
        return found[0]
    address = found[0].rstrip(".,:;!?'*`")
    lead = "?_" if "&" in address and "?" not in address else ""  # a query's rest
    shown = shown_url(lead + address.replace("&amp;", "&")).removeprefix(lead)
    if "&amp;" in address:  # as quoted from HTML
        shown = shown.replace("&", "&amp;")
    is_same = shown.translate(_SEPARATORS) == address.translate(_SEPARATORS)  # so code stays as it was typed
    return found[0] if is_same else shown + found[0][len(address) :]
