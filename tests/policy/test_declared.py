import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from collector.policy.declared import Identity, Policy, Scope
from collector.values import Tokens


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("https://Example.org/", "example.org"),
        ("*.example.org", "example.org"),
        (".example.org.", "example.org"),
        ("example.org:443", "example.org:443"),
        ("bücher.example/Café/*", "xn--bcher-kva.example/Caf%C3%A9/"),
        ("example.org/a/../%62", "example.org/b"),
        ("a.org/*/x*", "a.org/*/x"),
        ("*?action=edit", "*/*?action=edit"),
        ("http://[::1]:8000", "[::1]:8000"),
    ],
)
def test_scope_entries(typed, stored):
    assert Scope(deny=[typed]).deny == (stored,)


@pytest.mark.parametrize(
    "typed",
    ["", "*", "a.org, b.org", "a.org,b.org", "ftp://a.org", "me@a.org", "*/*", "a.org:0", "a*.org"],
)
def test_a_scope_entry_that_would_match_nothing_is_refused(typed):
    with pytest.raises(ValidationError):
        Scope(deny=[typed])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.builds("{}{}".format, st.text("aÉ1.:*x", min_size=1, max_size=5), st.text("/a.%2eé?#*\\", max_size=7))
)
def test_a_stored_scope_entry_is_stable(typed):
    try:
        scope = Scope(deny=[typed])
    except ValidationError:
        return
    assert Scope(deny=scope.deny) == scope


@pytest.mark.parametrize(
    "identity",
    [
        {"token": "Googlebot"},
        {"token": "googlebot-news"},
        {"token": "HarbourBot", "user_agent": "Mozilla/5.0 Chrome/140"},
        {"token": "Harbour", "user_agent": "HarbourBot/1.0"},
        {"token": "Mozilla", "user_agent": "Mozilla/5.0 Chrome/140"},
    ],
)
def test_presenting_as_someone_else_needs_a_reason(identity):
    with pytest.raises(ValidationError, match="add `borrowed:`"):
        Identity(**identity)
    assert Identity(**identity, borrowed="a study of cloaking").token == identity["token"]


def test_a_crawler_named_in_the_user_agent_must_be_the_token():
    with pytest.raises(ValidationError, match="someone else"):
        Identity(token="HarbourBot", user_agent="HarbourBot/1.0 (like GPTBot)")
    with pytest.raises(ValidationError, match="token: GPTBot"):
        Identity(user_agent="Mozilla/5.0 (compatible; GPTBot/1.2)", borrowed="a study")


def test_a_borrowed_identity_obeys_our_own_token_too():
    borrowed = {"token": "ClaudeBot", "borrowed": "a study"}
    assert Policy(identities={"c": borrowed}).tokens("c") == Tokens(("ClaudeBot", "CollectorBot"))
    policy = Policy(identities={"c": borrowed, "main": {"token": "HarbourBot"}})
    assert policy.tokens("c") == Tokens(("ClaudeBot", "HarbourBot"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"identities": {"a": {"token": "HarbourBot/1.0"}}}, "one word"),
        ({"identities": {"a": {"token": "Harbour2"}}}, "only letters"),
        ({"identities": {"a,b": {}}}, "no spaces or commas"),
        ({"identities": {"a": {"accept": "a\r\nCookie: b"}}}, "one line"),
        ({"identities": {"a": {"borrowed": " "}}}, "reason"),
        ({"contact": "me@example.org"}, "mailto:"),
        ({"contact": "https://me:secret@example.org"}, "mailto:"),
        ({"contact": "https://example.org/\r\nX: y"}, "mailto:"),
        ({"waive": {"no-ai": "agreed"}}, "did you mean noai"),
        ({"waive": {"robots.txt": "agreed"}}, "cannot be waived"),
        ({"waive": {"noai": "yes"}}, "reason"),
        ({"proxy": "http://me:secret@proxy.example:3128"}, "password"),
        ({"proxy": "socks5://proxy.example:1080"}, "http://host:port"),
        ({"licences": ["CC-BY"]}, "version"),
        ({"limits": {"pages": True}}, "switch"),
    ],
)
def test_refused_values(keys, cause):
    with pytest.raises(ValidationError) as caught:
        Policy(**keys)
    assert cause in caught.value.errors()[0]["msg"]


def test_the_stored_form_validates_back_to_the_same_hash():
    full = Policy(
        contact="mailto:bot@example.org",
        scope={"allow": ["https://Bücher.example/é"], "private_addresses": ["127.0.0.1", "fd00::/8"]},
        pace={"delay_seconds": 2},
        proxy="HTTP://Proxy.example:80/",
        waive={"NoAI": " agreed in writing "},
        licences=["cc by 4.0"],
        about={"approval": 2291},
    )
    for policy in (Policy(), full):
        assert Policy.model_validate(json.loads(json.dumps(policy.stored))).sha256 == policy.sha256
    assert (full.proxy, full.licences) == ("http://proxy.example:80", ("CC-BY-4.0",))
