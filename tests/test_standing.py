"""A job's standing. The command line, Python and the service must tell the same of each job."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from collector import clock
from collector.collection import Collection
from collector.errors import CollectorError, Interrupted, UsageError
from collector.ledger.events import JobResumed
from collector.web.offer import Offer
from collector.workspace.workers import Workers
from tests.support.policies import policy, policy_file
from tests.support.service import serving
from tests.support.web import in_turn, page, redirect, reply, text

SHELL = reply(200, "<!doctype html><title>Shop</title><div id=root></div><script src=/app.js></script>")


@pytest.fixture
def told(collection, cli, tmp_path):
    """The latest job's state and shortfalls, once every interface has been found to agree on them."""
    with serving(collection, Offer.load((), (), (), {})) as service:

        def told():
            stands = collection.standing()
            served, listed = service.read(f"/jobs/{stands.job}"), cli.rows("jobs")[-1]
            assert {collection.job().state, served["state"], listed["state"]} == {stands.state}
            assert [each["what"] for each in served["shortfalls"]] == [s.what for s in stands.shortfalls]
            assert served["records"] == stands.records
            ids = [record.id for record in collection.records()]
            assert len(ids) == sum(stands.records.values())
            assert [row["id"] for row in cli.rows("records")] == ids
            assert [row["id"] for row in service.every(f"/jobs/{stands.job}/records", limit=2)] == ids
            if stands.extraction != "none":
                (exported,) = cli.rows("export", "out", expect=3 if stands.records_lack else 0)
                datasheet = (tmp_path / "out" / "README.md").read_text().replace("\\", "")
                assert exported["complete"] == (not stands.records_lack)
                assert all(each.what in datasheet for each in stands.shortfalls)
            return stands.state, [(each.what, each.command[:1]) for each in stands.shortfalls]

        yield told


def stories(web, count):
    routes = {f"/{n}": page(title=f"Story {n}", body=f"<p>{f'word{n} ' * 60}</p>") for n in range(count)}
    site = web.site(routes)
    return site, [site.url(path) for path in routes]


def interrupt_at(stage):
    def report(progress):
        if progress.stage == stage:
            raise KeyboardInterrupt

    return report


def test_a_job_cut_by_its_budget_is_incomplete_everywhere_until_it_is_resumed(web, cli, tmp_path, told):
    site, seeds = stories(web, 10)
    small = policy_file(tmp_path / "small.json", limits={"pages": 2})
    printed = cli("run", *seeds, "--policy", small, expect=3).stdout
    assert "Raise the limit in the policy. Then: collector resume" in printed
    assert told() == ("incomplete", [("at least 8 URLs deferred (budget)", ("resume",))])

    cli("replay", "--policy", policy_file(tmp_path / "search.json", purpose="search"), expect=3)
    assert told()[0] == "incomplete"

    cli("resume", "--policy", policy_file(tmp_path / "large.json"))
    assert told() == ("done", [])
    assert sorted(site.pages) == sorted(f"/{n}" for n in range(10))
    cli("audit")


def test_a_replay_under_a_policy_without_the_jobs_identity_does_not_break_resume(web, collection):
    _, seeds = stories(web, 3)
    borrowed = {"claude": {"token": "ClaudeBot", "borrowed": "to compare what each is sent"}}
    collecting = policy(identities=borrowed, limits={"pages": 1})
    collection.run(seeds, policy=collecting)
    collection.replay(policy=policy(purpose="search"))
    with pytest.raises(UsageError, match="has no identity 'claude'"):
        collection.resume()
    assert collection.resume(policy=policy(identities=borrowed)).complete


@pytest.mark.parametrize("status", [404, 410])
def test_a_dead_link_is_a_result(web, cli, tmp_path, told, status):
    listed = "<urlset><url><loc>{}</loc></url></urlset>"
    site = web.site({"/": page("/gone", "/moved"), "/moved": redirect("/gone2"), "*": reply(status)})
    site.routes["/sitemap.xml"] = text(listed.format(site.url("/gone3")), "application/xml")
    seeds = site.url(), site.url("/sitemap.xml")
    printed = cli("run", *seeds, "--depth", 1, "--policy", policy_file(tmp_path / "p.json")).stdout
    assert f"3 failed (http-{status})" in printed and "resume" not in printed
    assert told() == ("done", [])


@pytest.mark.parametrize("seed", ["/gone", "/moved"])
def test_a_seed_that_is_gone_leaves_the_job_incomplete_and_resume_is_not_advised(
    web, cli, tmp_path, told, seed
):
    site = web.site({"/": page("/gone"), "/moved": redirect("/on"), "/on": redirect("/gone")})
    words = site.url(), site.url(seed), "--depth", 1, "--policy", policy_file(tmp_path / "p.json")
    assert "resume" not in cli("run", *words, expect=3).stdout
    assert told() == ("incomplete", [("1 seed is gone", ())])


def test_sitemaps_that_are_gone_or_lie_too_deep_leave_the_job_incomplete(web, collection):
    def index(*paths):
        entries = "".join(f"<sitemap><loc>{site.url(path)}</loc></sitemap>" for path in paths)
        return text(f"<sitemapindex>{entries}</sitemapindex>", "application/xml")

    site = web.site()
    site.routes |= {f"/{n}.xml": index(f"/{n + 1}.xml", "/gone.xml") for n in range(6)}
    lacks = [each.what for each in collection.run(site.url("/0.xml"), policy=policy()).shortfalls]
    assert lacks == ["1 sitemap is gone", "1 sitemap lay too deep"]


def test_resume_is_advised_for_a_failure_that_may_pass_and_mends_it(web, collection, told):
    site = web.site({"/": page("/later", "/never"), "/later": in_turn(reply(500), page()), "*": reply(400)})
    collection.run(site.url(), depth=1, policy=policy(limits={"retries": 0}))
    lasting = ("1 URL failed (http-400)", ())
    assert told() == ("incomplete", [lasting, ("1 URL failed (http-500)", ("resume",))])
    collection.resume()
    assert told() == ("incomplete", [lasting])


def test_a_replay_cannot_make_a_failed_check_look_done(web, collection):
    collection.check(web.site({"/robots.txt": reply(500)}).url(), policy=policy())
    [job] = collection.jobs()
    with pytest.raises(UsageError, match="only checked rules"):
        collection.replay(job.id)
    assert collection.standing(job.id).state == "incomplete"


def test_a_script_built_page_advises_a_browser_and_not_resume(web, cli, tmp_path):
    site = web.site({"/": SHELL})
    printed = cli("run", site.url(), "--policy", policy_file(tmp_path / "p.json"), expect=3).stdout
    assert "browser identity" in printed and "resume" not in printed


def test_a_host_that_refuses_is_counted_as_the_sites_no(web, collection, tmp_path):
    site, (seed,) = web.site({"*": reply(403)}), stories(web, 1)[1]
    collection.run([seed, *(site.url(f"/{n}") for n in range(20))], policy=policy())
    collection.export(tmp_path / "out")
    coverage = json.loads((tmp_path / "out" / "manifest.json").read_text())["coverage"]["sites"]
    (refusing,) = (each for name, each in coverage.items() if name.startswith(site.host))
    assert (refusing["said_no"], refusing["left_out"]) == ({"ban": 5, "host-refuses": 15}, {})


def test_export_all_names_a_job_that_was_stopped_before_its_extraction(web, collection, cli, tmp_path):
    _, (first, second) = stories(web, 2)
    collection.run(first, policy=policy())
    with (
        Collection(collection.path, on_progress=interrupt_at("Collecting")) as other,
        pytest.raises(Interrupted) as stopped,
    ):
        other.run(second, policy=policy())
    assert stopped.value.job in cli("export", "out", "all", expect=3).stdout
    assert stopped.value.job in (tmp_path / "out" / "README.md").read_text()
    collection.resume()
    cli("export", "out", "all")


def test_a_cancelled_replay_leaves_the_earlier_records(web, collection, told):
    collection.run(stories(web, 3)[1], policy=policy())
    before = list(collection.records())
    with (
        Collection(collection.path, on_progress=interrupt_at("Extracting")) as other,
        pytest.raises(Interrupted),
    ):
        other.replay(schema="product")
    assert list(collection.records()) == before
    assert told()[0] == "interrupted"
    assert collection.resume().complete
    assert {record.made_by.schema for record in collection.records()} == {"product"}


def test_the_order_of_events_and_not_the_clock_tells_that_a_job_was_interrupted(web, collection, monkeypatch):
    with monkeypatch.context() as fast:
        fast.setattr(time, "time", partial(lambda real: real() + 86400, time.time))
        job = collection.run(stories(web, 1)[1], policy=policy()).job
    assert collection.job().started_at > clock.now()
    with collection.workspace.write() as transaction:  # all that a replay has logged when it is killed
        transaction.log(JobResumed(job=job))
    assert (collection.job().state, collection.standing().state) == ("interrupted", "interrupted")


def test_a_job_whose_end_was_not_signed_is_not_done(web, collection, cli):
    collection.create()
    (collection.path / "checkpoints").write_text("in the folder's way")
    with pytest.raises(CollectorError):
        collection.run(stories(web, 1)[1], policy=policy())
    (collection.path / "checkpoints").unlink()
    assert cli.rows("jobs")[0]["state"] == "incomplete"
    (shortfall,) = collection.standing().shortfalls
    cli(*shortfall.command)
    assert collection.job().state == "done"


def test_a_page_whose_parser_was_killed_is_read_on_resume(web, collection, real_workers, monkeypatch):
    collection.run(stories(web, 1)[1], policy=policy(), extract=False)
    run = Workers.run
    with monkeypatch.context() as killing:
        killing.setattr(Workers, "run", lambda pool, *_, **__: run(pool, signal.raise_signal, signal.SIGKILL))
        report = collection.replay()
    assert [(each.what, each.command[0]) for each in report.shortfalls] == [
        ("1 page failed (parser-killed)", "resume")
    ]
    assert collection.resume().complete
    assert [record.status for record in collection.records()] == ["complete"]


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("replay", "outside.warc")])
def test_a_forgotten_policy_stops_every_command_that_starts_jobs(cli, tmp_path, command):
    (tmp_path / "outside.warc").touch()
    cli("init")
    assert "policy.yaml is here, but was not named" in cli(*command, expect=2).stderr


def test_python_refuses_the_options_that_the_command_line_refuses(collection, cli):
    refusal = cli("run", "https://quay.example", "--no-extract", "--schema", "product", expect=2).stderr
    with pytest.raises(UsageError) as raised:
        collection.run("https://quay.example", extract=False, schema="product")
    assert str(raised.value).replace("`extract=False`", "--no-extract") in refusal


_READ_ONLY = """
import sys
from collector import Collection
from collector.errors import StorageError
from tests.support.pool import replace_pool

replace_pool()
for path in sys.argv[1:]:
    with Collection(path) as collection:
        (record,) = collection.records()
        print(collection.job().state, len(list(collection.log())), collection.trace(record.id).status)
        print(collection.audit().verdict)
        try:
            collection.replay()
        except StorageError as error:
            print(error)
"""


def test_a_read_only_workspace_can_be_read_and_audited(web, collection, tmp_path):
    collection.run(stories(web, 1)[1], policy=policy())
    rows, folder = len(list(collection.log())), tmp_path / "mounted"
    shutil.copytree(collection.path, folder / "killed")  # with its write-ahead log
    shutil.copytree(collection.path, folder / "copied", ignore=shutil.ignore_patterns("*-shm"))
    collection.close()
    shutil.copytree(collection.path, folder / "closed")
    assert (folder / "copied" / "ledger.sqlite-wal").stat().st_size
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    # Root can write whatever the mode says, unless it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    command = [*as_user, sys.executable, "-c", _READ_ONLY, *folder.iterdir()]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    lines = done.stdout.splitlines()
    assert (lines[0::3], len(set(lines[1::3]))) == ([f"done {rows} 200"] * 3, 1), done.stderr
    assert lines[1] == collection.audit().verdict
    assert all(line.startswith("cannot write to") for line in lines[2::3])


def test_a_sample_that_is_larger_than_the_job_lacks_nothing(web, collection):
    collection.run(stories(web, 2)[1], policy=policy(), sample=3)
    assert collection.standing().records_lack == ()


def test_a_replay_does_not_end_a_crawl_that_has_links_left_to_follow(web, collection, monkeypatch):
    site = web.site({"/": page("/a"), "/a": page("/b"), "/b": page("/c"), "/c": page()})
    late = web.site({"/": reply(503)})
    collection.run([site.url(), late.url()], depth=2, policy=policy(limits={"retries": 0}))
    late.routes["/"] = page(site.url("/b"))  # which brings /c within reach

    async def interrupt(*_):
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr("collector.crawl.visit._OriginVisit._relink", interrupt)
        collection.resume()
    assert not collection.replay().complete
    assert collection.resume().complete and "/c" in site.pages
