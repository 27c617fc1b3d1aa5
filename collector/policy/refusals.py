"""Telling whether a response is a refusal, and of what kind."""

from __future__ import annotations

import base64
import json

from collector.policy import rsl
from collector.policy.challenges import is_challenge, wall_by_shape
from collector.policy.outcomes import REDIRECTS
from collector.urls.link_kinds import is_sign_in
from collector.values import Head, Refusal

_PRICE_LENGTH = 200


def find_refusal(head: Head, body: bytes) -> Refusal | None:
    """Return the refusal that a response is, if any. `body` is decompressed, and may be empty."""
    if head.status == 451:
        return Refusal("legal")
    if head.status == 402 or (head.status in (401, 403) and _asks_for_licence(head)):
        price = head.get("crawler-price") or _x402_price(head.get("payment-required") or "")
        return Refusal("fee", price.strip()[:_PRICE_LENGTH] if price else None)
    if is_challenge(head, body):
        return Refusal("challenge")
    if head.status == 401 or (head.status in REDIRECTS and is_sign_in(head.get("location") or "")):
        return Refusal("login")
    if head.status in (403, 999):  # 999 is LinkedIn's
        return Refusal("ban")
    return wall_by_shape(head, body) if 200 <= head.status < 300 or head.status == 503 else None


def _asks_for_licence(head: Head) -> bool:
    if head.get("crawler-price") is not None:
        return True
    if any(scheme.lower().startswith("license") for scheme in head.all("www-authenticate")):
        return True
    return head.status == 401 and any(link.media_type == rsl.MEDIA_TYPE for link in head.links("license"))


def _x402_price(header: str) -> str | None:
    """Return the first offer of an x402 header, in words.

    x402 counts in an asset's smallest unit, and does not say how small that is.
    """
    try:
        offer = json.loads(base64.urlsafe_b64decode(f"{header}=="))["accepts"][0]
        price = f"{offer['amount']} units of {offer['asset']} on {offer['network']}"
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return price.encode(errors="replace").decode()
