import re
from pathlib import Path

import pytest

from collector.config.policy_file import load_policy
from collector.errors import ConfigError
from collector.policy.declared import Identity, Limits, Pace, Policy, Scope
from collector.policy.use import WAIVABLE

MANUAL = Path(__file__).parents[2] / "docs" / "policy.md"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "policy.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_policy(path)

    return load


def test_ready_policies():
    assert load_policy("research").sha256 == load_policy(None).sha256
    assert load_policy("ai-training").purpose == "ai-train"
    assert "GPTBot" in load_policy("ai-training").also_obey
    assert "CC-BY-4.0" in load_policy("open-data").licences
    with pytest.raises(ConfigError, match="ai-training, open-data, research"):
        load_policy("reserch")


PLAIN = "purpose: ai-train\nscope:\n  deny: [example.org]\nlimits:\n  pages: 20000\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.replace(" ", "\xa0"),
        PLAIN.replace("20000", "20.000 #at most") + "browser:\nmask_from: Export\n",
        f"# Étude à Genève\n{PLAIN}".encode("cp1252"),
        f"```yaml\n{PLAIN}```\n",
        "purpose: AI Train\nscope:\n  deny: https://Example.org/\n  allow:\nlimits:\n  pages: 20,000\n"
        "pace:\n",
        '{\n\t"purpose": "ai-train",\n\t"scope": {"deny": ["example.org"]},\n\t"limits":{"pages":2e4}}',
    ],
)
def test_a_policy_as_people_save_it(load, content):
    assert load(content).sha256 == load(PLAIN).sha256


def test_text_stays_as_it_was_typed(load):
    policy = load("name: Quay 👩‍🔧 ✅\nabout:\n  approved: 2026-01-02\n  reference: 0042\n  version: 1.10\n")
    assert policy.name == "Quay 👩‍🔧 ✅"
    assert policy.about == {"approved": "2026-01-02", "reference": "0042", "version": "1.10"}


def test_identities_can_share_settings(load):
    policy = load("identities:\n  main: &us {token: HarbourBot}\n  browser: {<<: *us, client: browser}\n")
    assert policy.identities["browser"] == Identity(token="HarbourBot", client="browser")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("name: a\npurpos: search", 2, "did you mean purpose"),
        ("name: a\npace:\n  delay: 2", 3, "did you mean delay_seconds"),
        ("name: a\ndeny: [a.org]", 2, "belongs under `scope`"),
        ("ignore_robots: true", 1, "always obeyed"),
        ("purpose: fun", 1, "'ai-input' or 'ai-train'"),
        ("pace:\n  delay_seconds: 1,500", 2, "such as 1.5"),
        ("pace:\n  delay_seconds: .nan", 2, "finite"),
        ("limits:\n  pages: 0", 2, "greater than"),
        ("scope:\n  deny:\n    - a.org\n    - b c", 4, "example.org/path"),
        ("scope:\n  deny:\n    - *.a.org", 3, "quotes"),
        ("name: a\nscope:\n  deny: [bücher.example]".encode("cp1252"), 3, "UTF-8"),
        ("about:\n  population: Cafés à Genève".encode("cp1252"), 2, "UTF-8"),
        ("scope:\n  deny: [“example.org”]", 2, "curly quotes"),
        ("about:\n  ethics_approval: Board #123", 2, "cut this text short"),
        ("limits: {pages: 10,000}", 1, "holds a comma"),
        ("browser:\n  second: 3", 2, "did you mean seconds"),
        ("identities:\n  main: {}\n  other:\n    token: GPTBot", 3, "borrowed"),
        ("waive:\n  noai:", 2, "reason"),
        ("waive:\n  noai: true", 2, "reason"),
        ("name: a\nname: b", 2, "already set on line 1"),
        ("pace:\n\tconnections: 1", 2, "tabs"),
        ("name: 'a\npurpose: search", 1, "not closed"),
        ("name: !!python/name:os.getcwd ''", 1, "not supported"),
        ("- a", 1, "key: value"),
        ("", None, "empty"),
        ("a: &a [*a]", 1, "aliases"),
        pytest.param(ALIAS_BOMB, 1, "aliases", id="aliases"),
        pytest.param("a: " + "[" * 5000, 1, "nested", id="deep"),
        pytest.param("#" * 1_000_001, None, "larger", id="large"),
    ],
)
def test_a_fault_names_its_line_and_cause(load, content, line, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        load(content)
    assert caught.value.line == line


def test_the_manual_covers_every_key_and_signal(load):
    reference = MANUAL.parent / "reference"
    listed = "".join((reference / page).read_text("utf-8") for page in ("policy-keys.md", "signals.md"))
    named = set(re.findall(r"^(?:\| `(?:\w+\.(?:NAME\.)?)??|## )(ai\.txt|[\w-]+)(?:`|$)", listed, re.M))
    manual = MANUAL.read_text(encoding="utf-8")
    keys = [key for section in (Policy, Identity, Scope, Pace, Limits) for key in section.model_fields]
    assert [name for name in (*keys, *WAIVABLE) if name not in named] == []
    assert load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]).name == "harbour-study"
