"""Web Bot Auth: signatures (RFC 9421) by which a site can tell that a request is ours. Slow to import."""

from __future__ import annotations

import base64
import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from http_message_signatures import (
    HTTPMessageSignaturesException,
    HTTPMessageSigner,
    HTTPMessageVerifier,
    MappingKeyResolver,
    algorithms,
)

from collector import urls
from collector.policy.declared import SIGNATURE_HEADERS, Identity
from collector.policy.outcomes import EDITION
from collector.values import Headers, Json

DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"
DIRECTORY_TYPE = "application/http-message-signatures-directory+json"
REQUEST_SECONDS = 300  # a connection may take a minute to open, and the site's clock may differ
DIRECTORY_SECONDS = 24 * 3600
CACHE_SECONDS = 3600  # for how long a verifier may go on trusting a key that has been removed
_LABEL, _TAG = "sig1", "web-bot-auth"


@dataclass
class _Request:
    url: str
    headers: dict[str, str]
    method: str = "GET"


@dataclass
class _Response:
    request: _Request
    headers: dict[str, str]
    status_code: int = 200


class Signer:
    """Signs requests with one Ed25519 key, and publishes it.

    The keys in `standby` are published too, so that sites know both while one replaces another.
    """

    def __init__(self, key: Ed25519PrivateKey, standby: Sequence[Ed25519PrivateKey] = ()) -> None:
        self.public_key = _base64url(key.public_key().public_bytes_raw())
        self._id = _thumbprint(self.public_key)
        keys = MappingKeyResolver(public_keys={}, private_keys={self._id: key})
        self._signer = HTTPMessageSigner(signature_algorithm=algorithms.ED25519, key_resolver=keys)
        self._published = list({each._id: each for each in (self, *map(Signer, standby))}.values())

    @property
    def directory(self) -> dict[str, Json]:
        """The public keys, as a JSON Web Key Set."""
        return {
            "keys": [{**_jwk(each.public_key), "kid": each._id, "use": "sig"} for each in self._published]
        }

    def signed(self, identity: Identity, url: str, headers: Headers, now: float) -> Headers:
        """Return these headers with a fresh signature, in place of any that a page's script made up."""
        agent, covered = _agent(identity)
        request = _Request(f"{urls.split(url).origin}/", {"Signature-Agent": agent})
        self._sign(request, covered, _TAG, now, REQUEST_SECONDS)
        others = (header for header in headers if header[0].lower() not in SIGNATURE_HEADERS)
        return (*others, *request.headers.items())

    def directory_response(self, authority: str, now: float) -> tuple[bytes, dict[str, str]]:
        """Return the key directory's body and headers, signed to show that we publish it at this host."""
        body = json.dumps(self.directory).encode()
        headers = {"Content-Type": DIRECTORY_TYPE, "Cache-Control": f"max-age={CACHE_SECONDS}"}
        response = _Response(_Request(f"https://{authority}/", {}), headers)
        tag = "http-message-signatures-directory"
        for number, each in enumerate(self._published, 1):
            each._sign(response, ('"@authority";req',), tag, now, DIRECTORY_SECONDS, body, f"sig{number}")
        return body, response.headers

    def _sign(
        self,
        message: _Request | _Response,
        covered: tuple[str, ...],
        tag: str,
        now: float,
        seconds: int,
        body: bytes | None = None,
        label: str = _LABEL,
    ) -> None:
        self._signer.sign(
            message,
            key_id=self._id,
            created=datetime.fromtimestamp(now, UTC),
            expires=datetime.fromtimestamp(now + seconds, UTC),
            nonce=base64.b64encode(secrets.token_bytes(64)).decode(),
            label=label,
            append_if_signature_exists=True,
            tag=tag,
            covered_component_ids=covered,
            body=body,
            use_existing_digest="Content-Digest" in message.headers,  # from another key's signature
        )


class _PastVerifier(HTTPMessageVerifier):
    def validate_created_and_expires(self, sig_input: Any, max_age: Any = None) -> None:
        """Accept any times. An archived signature has long expired, and what counts is when it was sent."""


def signature_fault(
    identity: Identity, public_key: str, url: str, sent: Headers, at: float, edition: int = EDITION
) -> str | None:
    """Return what is wrong with a request's signature, if anything. Header names are in lower case."""
    agent, covered = _agent(identity, edition)
    ours = [header for header in sent if header[0] in SIGNATURE_HEADERS]
    if sorted(name for name, _ in ours) != sorted(SIGNATURE_HEADERS):
        return "it does not carry one signature"
    if ("signature-agent", agent) not in ours:
        return "its Signature-Agent is not the declared one"
    try:
        key = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(f"{public_key}="))
        keys = MappingKeyResolver(public_keys={_thumbprint(public_key): key}, private_keys={})
        verifier = _PastVerifier(signature_algorithm=algorithms.ED25519, key_resolver=keys)
        request = _Request(f"{urls.split(url).origin}/", dict(ours))
        terms = verifier.verify(request, expect_tag=_TAG, require_components=covered)[0].parameters
    except (HTTPMessageSignaturesException, ValueError):
        return "its signature does not hold under the logged key"
    is_current = int(terms.get("created", at + 1)) <= at <= int(terms.get("expires", 0))
    return None if is_current else "its signature was not valid at the time at which it was sent"


def _agent(identity: Identity, edition: int = EDITION) -> tuple[str, tuple[str, ...]]:
    """Return an identity's Signature-Agent header, and the components that its signature covers."""
    if identity.signature_form == "dictionary":
        # In this form a verifier fetches the address as it is given. Earlier editions gave the origin.
        path = "" if identity.names_key_set or edition < 3 else DIRECTORY_PATH
        covered = ("@authority", f'"signature-agent";key="{_LABEL}"')
        return f'{_LABEL}="{identity.signature_agent}{path}"', covered
    return f'"{identity.signature_agent}"', ("@authority", "signature-agent")


def _jwk(public_key: str) -> dict[str, str]:
    return {"crv": "Ed25519", "kty": "OKP", "x": public_key}


def _thumbprint(public_key: str) -> str:
    """Return the key's id, which is its thumbprint under RFC 7638."""
    return _base64url(hashlib.sha256(json.dumps(_jwk(public_key), separators=(",", ":")).encode()).digest())


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
