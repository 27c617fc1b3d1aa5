"""Take what is private out of URLs.

A link that carries someone's key or email address is masked where it is found, and never followed. Any other
URL is kept in the ledger as it was sent, and loses its session id only when it is shown or handed on.
"""

from __future__ import annotations

import re

from collector import urls
from collector.privacy.emails import MAY_HOLD_EMAIL
from collector.privacy.masking import KEY, PLACEHOLDER, Detail, find_details, replace_details

# It ends at a bracket that it did not open, as in a Markdown link or a remark.
_ADDRESS = re.compile(
    rf"(?:[^\s\"<>()\[\]|]++|\(S\(\w+\)\)|(?<=[\w/=])\([\w%.,'-]*\)|\[\w*\](?=[=\[])|{PLACEHOLDER})++"
)
_SIGN_OF_ADDRESS = re.compile(r"://|[?&;][\w.%\[\]-]{1,80}=|/\(S\(")
_SEPARATORS = str.maketrans("", "", "?&")

_PARAMETER = re.compile(r"[?&;]([^?&;=]*)=[^&]*\Z")
# These name whoever signed a link, and open nothing by themselves.
_SIGNER = re.compile(r"x-(?:amz|goog)-(?:credential|security-token)|awsaccesskeyid|googleaccessid")
_PLACE_OR_SIGNATURE = re.compile(
    r"pag(?:e|ing|ination)|next|prev|cursor|continu|resumption|after|before|start|offset|scroll|sig(?:nature)?$"
)
_OF_A_SIGNED_LINK = re.compile(r"_*(?:token|key|jwt|auth)_*")
_SIGNED = re.compile(
    r"^[^?]*\.(?:pdf|csv|docx?|xlsx?|zip|gz|jpe?g|png|gif|webp|avif|svg|mp[34]|m3u8|m?js|css|woff2?)(?:\?|$)"
    r"|[?&](?:[\w-]*(?:signature|expires)|sig|exp|hmac)=",
    re.IGNORECASE,
)


def shown_url(url: str, *, personal: bool = False) -> str:
    """Return a URL without session ids, keys and email addresses. `personal` masks phones and so on too."""
    return without_secrets(urls.without_session(url), personal=personal)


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


def masked_link(link: str, found_on: str = "") -> str:
    """Return a link as it may be logged, with any key or email address masked.

    What the URL of the page that gave it also carries stays, since the site knows that already.
    """
    origin = urls.split(link).origin
    target = link.removeprefix(origin)
    details = find_details(target, personal=bool(MAY_HOLD_EMAIL.search(target)))
    private = [each for each in details if _is_private(target, each)]
    if private and found_on and urls.split(found_on).host == urls.split(link).host:
        private = [each for each in private if target[each.start : each.end] not in found_on]
    if not private:
        return link
    masked = replace_details(target, private)
    return f"{origin}/{masked.removeprefix('/')}"


def _is_private(target: str, detail: Detail) -> bool:
    """Return whether a detail in a link belongs to someone.

    A token that opens one file, or marks a place in a list, is nobody's key.
    """
    if detail.kind not in (KEY, "email"):
        return False
    parameter = _PARAMETER.search(target, 0, detail.start)
    name = parameter[1].lower() if parameter else ""
    if _SIGNER.fullmatch(name):
        return False
    if detail.issuer not in ("unknown", "jwt"):
        return True
    is_signed = (not name or _OF_A_SIGNED_LINK.fullmatch(name)) and _SIGNED.search(target)
    return not (is_signed or _PLACE_OR_SIGNATURE.search(name))
