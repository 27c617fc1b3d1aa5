"""Mask links that carry someone's key or email address. Such links are never followed."""

from __future__ import annotations

import re

from collector import urls
from collector.privacy.emails import MAY_HOLD_EMAIL
from collector.privacy.masking import KEY, Detail, find_details, replace_details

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
