import base64
import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from collector.policy import signatures
from collector.policy.declared import Identity
from collector.policy.signatures import Signer, signature_fault
from collector.queries import public_key
from collector.workspace.request_key import request_signer
from tests.support.audits import audit, failing
from tests.support.chromium import chromium  # noqa: F401
from tests.support.crawls import crawl
from tests.support.policies import policy
from tests.support.web import page, redirect, text

AGENT = "https://bot.example"
SIGNING = {"main": {"signature_agent": AGENT}}
# The test key of RFC 9421, appendix B.1.4.
RFC_KEY = Ed25519PrivateKey.from_private_bytes(
    base64.urlsafe_b64decode("n4Ni-HpISpVObnQMW0wOhCKROaIKqKtW_2ZYb2p9KcU=")
)
RFC_THUMBPRINT = "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U"
CLOUDFLARE = """
import {verify} from "web-bot-auth";
import {verifierFromJWK} from "web-bot-auth/crypto";
const [key, requests] = JSON.parse(process.argv[1]);
for (const [url, headers] of requests) {
  const checked = verify(new Request(url, {headers}), await verifierFromJWK(key));
  console.log(await checked.then(() => "valid", () => "invalid"));
}
"""


def check_by_hand(key, headers, *covered):
    """The signature base of RFC 9421, section 2.5, with no library."""
    lines = [*covered, f'"@signature-params": {headers["signature-input"].removeprefix("sig1=")}']
    public = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(key["x"] + "="))
    public.verify(base64.b64decode(headers["signature"].split(":")[1]), "\n".join(lines).encode())


def check_hits(collection, hits):
    for hit in hits:
        covered = f'"@authority": {hit.headers["host"]}', f'"signature-agent": "{AGENT}"'
        check_by_hand(request_signer().directory["keys"][0], hit.headers, *covered)
    assert len({hit.headers["signature"] for hit in hits}) == len(hits)
    assert failing(audit(collection.path)) == set()


def test_the_rfcs_ed25519_vector():
    """Appendix B.2.6."""
    keys = signatures.MappingKeyResolver(public_keys={}, private_keys={"test-key-ed25519": RFC_KEY})
    headers = {
        "Date": "Tue, 20 Apr 2021 02:07:55 GMT",
        "Content-Type": "application/json",
        "Content-Length": "18",
    }
    request = signatures._Request("https://example.com/foo?param=Value&Pet=dog", headers, "POST")
    signatures.HTTPMessageSigner(signature_algorithm=signatures.algorithms.ED25519, key_resolver=keys).sign(
        request,
        key_id="test-key-ed25519",
        created=datetime.fromtimestamp(1618884473, UTC),
        label="sig-b26",
        include_alg=False,
        covered_component_ids=("date", "@method", "@path", "@authority", "content-type", "content-length"),
    )
    assert headers["Signature"] == (
        "sig-b26=:wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==:"
    )
    assert Signer(RFC_KEY).directory["keys"][0]["kid"] == RFC_THUMBPRINT


@pytest.mark.parametrize(
    ("path", "key_set"),
    [("", "/.well-known/http-message-signatures-directory"), ("/keys.json", "/keys.json")],
)
def test_the_drafts_own_form_names_the_key_set_in_the_member_of_its_label(path, key_set):
    signer, identity = Signer(RFC_KEY), Identity(signature_agent=AGENT + path, signature_form="dictionary")
    sent = {name.lower(): value for name, value in signer.signed(identity, "https://a.example/%zz", (), 1000)}
    assert sent["signature-agent"] == f'sig1="{AGENT}{key_set}"'
    for part in ("created=1000", "expires=1300", f'keyid="{RFC_THUMBPRINT}"', 'tag="web-bot-auth"'):
        assert part in sent["signature-input"].split(";")
    covered = '"@authority": a.example', f'"signature-agent";key="sig1": "{AGENT}{key_set}"'
    check_by_hand(signer.directory["keys"][0], sent, *covered)


def test_an_earlier_editions_bare_origin_still_passes_the_audit(monkeypatch):
    signer, identity = Signer(RFC_KEY), Identity(signature_agent=AGENT, signature_form="dictionary")
    with monkeypatch.context() as earlier:
        earlier.setattr(signatures, "DIRECTORY_PATH", "")
        sent = tuple((name.lower(), value) for name, value in signer.signed(identity, f"{AGENT}/", (), 1000))
    assert signature_fault(identity, signer.public_key, f"{AGENT}/", sent, 1001, edition=2) is None
    assert "not the declared" in signature_fault(identity, signer.public_key, f"{AGENT}/", sent, 1001)


def test_what_the_audit_finds_wrong():
    signer, identity, url = Signer(RFC_KEY), Identity(signature_agent=AGENT), "https://a.example/"
    sent = tuple((name.lower(), value) for name, value in signer.signed(identity, url, (), 1000))
    sound = {"identity": identity, "public_key": signer.public_key, "url": url, "sent": sent, "at": 1001}
    assert signature_fault(**sound) is None
    for change, fault in (
        ({"url": "https://b.example/"}, "does not hold"),
        ({"public_key": Signer(Ed25519PrivateKey.generate()).public_key}, "does not hold"),
        ({"public_key": ""}, "does not hold"),
        ({"at": 2000}, "not valid at the time"),
        ({"sent": ()}, "one signature"),
        ({"identity": Identity(signature_agent="https://other.example")}, "not the declared"),
    ):
        assert fault in signature_fault(**sound | change)


def test_every_request_and_hop_is_signed_afresh(collection, web, monkeypatch):
    other = web.site({"/": page()})
    site = web.site({"/": redirect(other.url())})
    crawl(collection, site.url(), declare=SIGNING)
    assert "/robots.txt" in site.paths and other.pages == ["/"]
    check_hits(collection, web.hits)
    assert not list(collection.path.rglob("*.pem"))
    ledgers_key = base64.b64decode(public_key().split("+", 2)[2])[-32:]
    assert base64.urlsafe_b64decode(request_signer().directory["keys"][0]["x"] + "=") != ledgers_key

    monkeypatch.setattr(Signer, "signed", lambda _, identity, url, headers, now: headers)
    crawl(collection, other.url(), declare=SIGNING)
    assert failing(audit(collection.path)) == {"headers"}


def test_a_browsers_requests_are_signed_whatever_its_scripts_send(collection, web, chromium):  # noqa: F811
    script = "<script>fetch('/data', {headers: {Signature: 'mine'}})</script>"
    site = web.site({"/": page(body=script), "/data": text("1")})
    crawl(collection, site.url(), declare={"main": {"signature_agent": AGENT, "client": "browser"}})
    assert "/data" in site.pages
    check_hits(collection, site.hits)


@pytest.mark.parametrize(
    "identity",
    [
        {"signature_agent": "http://bot.example"},
        {"signature_agent": "https://bot.example/keys"},
        {"signature_agent": 'https://bot"s.example'},
        {"signature_agent": AGENT, "token": "GPTBot", "borrowed": "To compare what each crawler is sent."},
    ],
)
def test_who_cannot_sign(identity):
    with pytest.raises(ValidationError, match=r"HTTPS origin|cannot sign"):
        policy(identities={"main": identity})


def test_a_policy_that_does_not_sign_is_stored_as_before():
    assert "signature" not in json.dumps(policy().stored)


@pytest.mark.skipif("COLLECTOR_TEST_NPM" not in os.environ, reason="needs a folder with npm's web-bot-auth")
def test_cloudflares_verifier_accepts_them(collection, web):
    site = web.site({"/": redirect("/on"), "/on": page()})
    crawl(collection, site.url(), declare=SIGNING)
    requests = [
        *((hit.url, hit.headers) for hit in site.hits),
        ("http://other.localhost/", site.hits[0].headers),
    ]
    given = json.dumps([request_signer().directory["keys"][0], requests])
    command = ["node", "--input-type=module", "-e", CLOUDFLARE, given]
    done = subprocess.run(command, cwd=os.environ["COLLECTOR_TEST_NPM"], capture_output=True, text=True)
    assert done.stdout.split() == [*["valid"] * len(site.hits), "invalid"], done.stderr
