"""The commands that collect and list, as a user's script would call them."""

import asyncio
from pathlib import Path

import pytest

from collector import cli as command_line
from collector.bundled import bundled
from collector.collection import Collection
from collector.errors import UsageError
from tests.support.crawls import crawl
from tests.support.manual import printed_by
from tests.support.policies import policy_file
from tests.support.web import body_hash, page, reply, text


@pytest.fixture
def site(web):
    robots = text(
        "User-agent: GPTBot\nDisallow: /\n\nUser-agent: *\nContent-Signal: ai-train=no\nDisallow: /private\n"
    )
    fee = reply(402, "", {"Crawler-Price": "USD 1\x9b31m"})
    return web.site({"/robots.txt": robots, "/": page("/private", "/paid"), "/paid": fee})


@pytest.fixture
def policy(tmp_path):
    return policy_file(tmp_path / "local.yaml")


def test_run_sums_up_by_outcome_and_the_log_has_each_request(cli, site, policy):
    summary = cli("run", site.url(), "--depth", 1, "--policy", policy).stdout
    assert all(line in summary for line in ("1 fetched", "1 denied (robots)", "1 refused (fee)", "1 record"))

    rows = cli.rows("log")
    assert [row["url"] for row in rows if row["sent"]] == [hit.url for hit in site.hits]
    expected = {
        "identity": "main",
        "outcome": "fetched",
        "reason": None,
        "status": 200,
        "sha256": body_hash(site.routes["/"]),
    }
    assert rows[2].items() >= expected.items()
    table = cli("log").stdout
    assert "tdmrep.json (the site has no such file)" in table
    assert "\x9b" not in summary + table + cli("log", "--json").stdout
    assert [(job["state"], job["outcomes"]["fetched"]) for job in cli.rows("jobs")] == [("done", 1)]


def test_log_filters(cli, collection, web, site):
    other = web.site({"/": page()})
    first = crawl(collection, site.url(), depth=1).job
    crawl(collection, other.url(), declare={"second": {}})

    def urls(*words):
        return [row["url"] for row in cli.rows("log", *words)]

    theirs = [hit.url for hit in other.hits]
    assert urls("--host", other.host.upper()) == urls("--identity", "second", "--since", "1h") == theirs
    assert urls("--job", first[-4:], "--outcome", "denied") == [site.url("/private")]
    assert urls("--until", "2001-01-01") == urls("--host", f"{other.host}:1") == []
    assert "is not a time" in cli("log", "--since", "01/02/2026", expect=2).stderr


def test_check_shows_the_deciding_lines_and_signals(cli, site, policy):
    shown = cli("check", site.url(), site.url("/private"), "--policy", policy, "--ai-crawlers").stdout
    assert all(
        part in shown for part in ("GPTBot", "no (line 2)", "line 6, for *: Disallow: /private", "ai-train")
    )
    row = cli.rows("check", site.url(), "--policy", policy, "--token", "GPTBot")[1]
    assert (
        row.items()
        >= {"url": site.url(), "token": "GPTBot", "allowed": False, "rule": "Disallow: /", "line": 2}.items()
    )
    assert "Would be denied: 1." in cli("run", site.url("/private"), "--policy", policy, "--dry-run").stdout
    assert site.pages == []


def test_a_bad_file_is_named_with_its_line_before_any_request(cli, site, policy, tmp_path):
    (tmp_path / "seeds.txt").write_text(f"{site.url()}\nftp://files.example/\n")
    (tmp_path / "typo.yaml").write_text("name: x\npase: {}\n")
    assert "seeds.txt, line 2" in cli("run", "seeds.txt", "--policy", policy, expect=2).stderr
    assert "typo.yaml, line 2" in cli("run", site.url(), "--policy", "typo.yaml", expect=2).stderr
    assert "no identity 'ghost'" in cli("run", site.url(), "--as", "ghost", expect=2).stderr
    assert (
        "ANTHROPIC_API_KEY"
        in cli("run", site.url(), "--policy", policy, "--model", "claude-haiku-5-5", expect=2).stderr
    )
    assert (site.hits, cli.rows("jobs")) == ([], [])


def test_init_writes_files_that_run_and_keeps_a_users_edits(cli, site, tmp_path):
    cli("init")
    assert (
        "private-address"
        in cli("run", site.url(), "--policy", "policy.yaml", "--schema", "schema.yaml").stdout
    )
    (tmp_path / "policy.yaml").write_text("name: mine\n")
    cli("init")
    assert (tmp_path / "policy.yaml").read_text() == "name: mine\n"


@pytest.mark.parametrize("ready", sorted(bundled("policies").glob("*.yaml")), ids=lambda file: file.stem)
def test_init_copies_any_ready_policy(ready, tmp_path):
    printed_by("init", tmp_path, "--policy", ready.stem)
    assert (tmp_path / "policy.yaml").read_text() == ready.read_text()


def test_help_shows_no_python_types_and_keeps_the_filters_for_last():
    shown = printed_by("export", "--help")
    assert "list[str]" not in shown
    assert shown.index("--format") < shown.index("Filters:") < shown.index("--min-words")


def test_every_commands_help_has_an_example():
    app = command_line.build()
    commands = [
        *app.registered_commands,
        *(c for group in app.registered_groups for c in group.typer_instance.registered_commands),
    ]
    assert [command.name for command in commands if "Example" not in command.callback.__doc__] == []


def test_the_python_api_works_inside_a_running_event_loop(site, policy, tmp_path):
    async def notebook_cell():
        with Collection(tmp_path / "notebook") as collection:
            return collection.run(site.url(), policy=policy).complete, [
                r.data["title"] for r in collection.records()
            ]

    assert asyncio.run(notebook_cell()) == (True, ["Lifeboat news"])


def test_a_repeated_list_option_adds_to_the_list(cli, collection, site, tmp_path):
    both = policy_file(tmp_path / "both.yaml", identities={"one": {}, "two": {"token": "TwoBot"}})
    cli("run", site.url(), "--policy", both, "--as", "one", "--as", "two", "--no-extract")
    assert collection.job().identities == ("one", "two")
    assert [row.identity for row in collection.check(site.url(), policy=both, identities="two, one")] == [
        "two",
        "one",
    ]


def test_a_mistake_stops_a_command_before_any_request(cli, site, policy, tmp_path):
    run = ("run", site.url(), "--policy", policy)
    (tmp_path / "policy.yaml").write_text("name: mine\n")
    for words, cause in [
        (("run", site.url()), "was not named"),
        (("check", site.url()), "was not named"),
        ((*run, "--estimate"), "needs --model"),
        ((*run, "--dry-run", "--schema", "missing.yaml"), "missing.yaml"),
        ((*run, "--no-extract", "--schema", "product"), "collector replay"),
        (("compare", *run[1:], "--as", "a,b", "--html", "policy.yaml"), "must end in .html"),
    ]:
        assert cause in cli(*words, expect=2).stderr
    assert not site.hits


def test_python_takes_the_commands_filters_and_refuses_what_they_refuse(collection, site):
    crawl(collection, site.url())
    today = next(collection.log()).at.date()
    assert next(collection.log(since="1h", until=today)).url == site.url("/robots.txt")
    with pytest.raises(UsageError, match="`outcome` cannot be 'deny'"):
        collection.log(outcome="deny")
    with pytest.raises(UsageError, match="is a workspace"):
        collection.audit(collection.path)


def test_output_that_cannot_be_written_is_an_error(cli):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in cli("--version", stdout=full, expect=1).stderr
