import base64
import hashlib

import httpx

from collector.web.access import KEY_DIRECTORY
from collector.workspace.checkpoints import signing_key
from tests.crawl.test_signed_requests import check_by_hand


def test_anyone_gets_the_keys_signed_for_the_host_that_they_asked(reader, cli):
    (directory,) = cli.rows("keys")
    assert "d" not in directory["keys"][0]
    answer = httpx.get(reader.url + KEY_DIRECTORY, headers={"Host": "team.example"})
    assert answer.json() == directory
    assert answer.headers["content-type"] == "application/http-message-signatures-directory+json"
    assert 'tag="http-message-signatures-directory"' in answer.headers["signature-input"]
    digest = (
        f'"content-digest": sha-256=:{base64.b64encode(hashlib.sha256(answer.content).digest()).decode()}:'
    )
    check_by_hand(directory["keys"][0], answer.headers, '"@authority";req: team.example', digest)
    # A signature for any host would let its owner pass our requests off as theirs.
    assert httpx.get(reader.url + KEY_DIRECTORY, headers={"Host": "thief.example"}).status_code == 400


def test_verifiers_may_cache_the_keys_and_nothing_else(reader, cli):
    assert httpx.get(reader.url + KEY_DIRECTORY).headers["cache-control"] == "no-store"  # none yet
    cli.rows("keys")
    answer = httpx.head(reader.url + KEY_DIRECTORY)
    assert (answer.status_code, answer.headers["cache-control"]) == (200, "max-age=3600")
    assert httpx.get(reader.url + "/healthz").headers["cache-control"] == "no-store"


def test_a_standby_key_is_published_beside_the_one_in_use_and_each_signs(reader, cli):
    (before,) = cli.rows("keys")
    signing_key(name="request-key-next.pem")
    answer = httpx.get(reader.url + KEY_DIRECTORY, headers={"Host": "team.example"})
    keys = answer.json()["keys"]
    assert len(keys) == 2 and keys[0] == before["keys"][0]
    covered = '"@authority";req: team.example', f'"content-digest": {answer.headers["content-digest"]}'
    inputs, signatures = (answer.headers[name].split(", ") for name in ("signature-input", "signature"))
    for key, terms, signature in zip(keys, inputs, signatures, strict=True):
        check_by_hand(key, {"signature-input": terms.partition("=")[2], "signature": signature}, *covered)
