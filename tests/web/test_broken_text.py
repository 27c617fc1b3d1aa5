"""Half a surrogate pair cannot be stored, so every way in refuses it before anything is done."""

import json

import pytest

from collector.errors import ConfigError, UsageError

HALF = "Tern \ud83d"


def test_the_api_refuses_it(writer, made):
    verdict = {"field": "title", "verdict": "wrong", "correction": HALF}
    bodies = {f"/records/{made.records['front'].id}/verdicts": verdict, "/audit": {"key": HALF}}
    for path, body in (bodies | {"/tokens": {"name": HALF}, "/jobs": {"seeds": [HALF]}}).items():
        writer.ask("POST", path, 422, content=json.dumps(body), headers={"Content-Type": "application/json"})


def test_python_and_the_command_line_refuse_it(collection, cli):
    collection.create()
    for call in (collection.trace, collection.issue_token, lambda text: collection.withdraw(person=text)):
        with pytest.raises(UsageError, match="half a character"):
            call(HALF)
    ran = cli("withdraw", "https://a.example/", "--reason", "caf\udce9", expect=2)
    assert "reason holds half a character, or bytes that are not UTF-8" in ran.stderr


def test_a_file_is_refused_by_its_line(collection, tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps({"name": HALF}))
    with pytest.raises(ConfigError, match="line 1: this text holds half"):
        collection.run("http://127.0.0.1:9/", policy=tmp_path / "policy.json")
