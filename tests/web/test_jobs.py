import os
import signal
import socket

import pytest

from collector.errors import CollectorError, UsageError
from collector.values import Seed
from collector.web.offer import Offer
from collector.web.server import Access, run_service
from tests.support.audits import tamper
from tests.support.policies import policy, policy_file
from tests.support.service import Caller, Held
from tests.support.waiting import until
from tests.support.web import page


def test_what_is_not_a_url_or_not_on_offer_starts_nothing(reader, made, tmp_path):
    (listed := tmp_path / "seeds.txt").write_text(url := made.site.url())
    installed = str(made.path.parent / "policy.json")
    for body, cause in (
        ({"seeds": [str(listed)]}, "seed 1: not a URL"),
        ({"seeds": [url, listed.as_uri()]}, "seed 2"),
        ({"seeds": [f"{url}\n{url}"]}, "expected one URL"),
        ({"seeds": []}, "seeds"),
        ({"policy": installed}, "not on offer"),
        ({"policy": {"name": "mine"}}, "policy"),
        ({"schema": installed}, "not on offer"),
        ({"model": "claude-haiku-5-5"}, "not on offer"),
        ({"model_url": url}, "model_url"),
        ({"extractor": "json:dumps"}, "extractor"),
        ({"identities": ["nobody"]}, "no identity"),
    ):
        assert cause in reader.order("/jobs", 422, **{"seeds": [url], **body})["error"]
    assert reader.service.runner.tasks == {}


def test_a_seed_is_not_read_as_a_file_even_if_there_is_one_of_that_name(
    collection, web, tmp_path, monkeypatch
):
    site = web.site({"*": page()})
    monkeypatch.chdir(tmp_path)
    (trap := tmp_path / site.url("/list")).parent.mkdir(parents=True)
    trap.write_text(site.url("/from-the-file"))
    job = collection.run([Seed(site.url("/list"))], policy=policy(), extract=False).job
    assert site.pages == ["/list"]
    with pytest.raises(UsageError, match="already"):
        collection.run(site.url(), policy=policy(), extract=False, job_id=job)


def test_a_job_from_the_command_line_lends_callers_neither_its_policy_nor_its_model(reader, made):
    job = f"/jobs/{made.story}"
    for action in ("resume", "replay"):
        assert "model, scripted" in reader.order(f"{job}/{action}", 409, policy="harbour")["error"]
    assert "policy is not on offer" in reader.order(f"{job}/replay", 409, model="embedded")["error"]


def test_a_job_that_cannot_begin_says_why_and_leaves_nothing(writer, web, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "collection"))
    answer = writer.post("/api/jobs", json={"seeds": [web.site().url()]})
    assert answer.is_error and "signing key" in answer.json()["error"]
    assert len(writer.read("/jobs")["items"]) == 2


def test_a_job_whose_ledger_cannot_be_signed_is_not_done(writer, collection, web):
    tamper(collection.path, "UPDATE counter SET events = events + 1")
    job = writer.order("/jobs", seeds=[web.site({"/": page()}).url()], extract=False)["id"]
    ended = writer.ended(f"/jobs/{job}")
    assert ended["state"] == "incomplete" and "not signed" in ended["error"]


def test_a_job_is_watched_cancelled_killed_and_resumed(writer, web):
    site = web.site({"/": page("/slow"), "/slow": (slow := Held(page()))})
    job = "/jobs/" + writer.order("/jobs", seeds=[site.url()], depth=1, extract=False)["id"]
    assert slow.asked.wait(120)
    until(lambda: writer.read(job)["outcomes"] == {"fetched": 1, "deferred": 1})
    writer.order("/jobs", 429, seeds=[site.url()])
    writer.order(f"{job}/resume", 409)
    writer.order(f"{job}/cancel")
    assert [writer.ended(job)[key] for key in ("state", "error")] == ["interrupted", None]

    assert writer.order(f"{job}/resume")["state"] == "running"
    until(lambda: site.pages.count("/slow") == 2)
    next(iter(writer.service.runner.running().values())).kill()
    assert [writer.ended(job)[key] for key in ("state", "error")] == [
        "interrupted",
        "its process was killed by signal 9",
    ]

    slow.let_go.set()
    writer.order(f"{job}/resume")
    assert [writer.ended(job)[key] for key in ("state", "outcomes")] == ["done", {"fetched": 2}]
    assert site.pages.count("/") == 1


def test_a_replay_leaves_paging_in_the_extraction_where_it_began(writer, made):
    job = f"/jobs/{made.pair}"
    after = writer.read(f"{job}/records", limit=1)["next"]
    writer.order(f"{job}/replay", schema="product")
    assert writer.ended(job)["state"] == "done"
    assert {each["made_by"]["schema"] for each in writer.every(f"{job}/records")} == {"product"}
    assert {each["made_by"]["schema"] for each in writer.every(f"{job}/records", after=after)} == {"article"}


def test_the_command_prints_a_link_and_its_jobs_stop_with_it(cli, collection, web, tmp_path):
    site = web.site({"/": (slow := Held(page()))})
    environment = {name: value for name, value in os.environ.items() if name != "COLLECTOR_TOKEN"}
    with cli.start(
        "serve", "--port", 0, "--policy", policy_file(tmp_path / "p.json"), env=environment
    ) as process:
        try:
            url, token = process.stdout.readline().strip().split("/?token=")
            assert url.startswith("http://127.0.0.1:")
            with Caller(url, token) as caller:
                job = caller.order("/jobs", seeds=[site.url()], extract=False)["id"]
            assert slow.asked.wait(120)
        finally:
            process.send_signal(signal.SIGTERM)
        stderr = process.communicate(timeout=120)[1]
    slow.let_go.set()
    assert (process.returncode, collection.job(job).state) == (130, "interrupted")
    assert f"Job {job} was interrupted" in stderr and token not in stderr and "Traceback" not in stderr


def test_the_services_files_go_even_if_it_is_killed(cli, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with cli.start("serve", "--port", 0, env={**os.environ, "TMPDIR": str(temporary)}) as process:
        try:
            process.stdout.readline()
            [folder] = temporary.iterdir()
            (folder / "dataset.zip").touch()
        finally:
            process.kill()
    until(lambda: not folder.exists())


def test_the_operator_hears_of_a_fault_before_anything_is_served(collection, made, tmp_path):
    twins = [str(policy_file(tmp_path / f"{n}.json", limits={"pages": n})) for n in (1, 2)]
    with pytest.raises(UsageError, match="two policies are called"):
        Offer.load(twins, (), (), {})
    with pytest.raises(UsageError, match="`price` needs `model`"):
        Offer.load((), (), (), {"price": (1, 1)})
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CollectorError, match="in use"):
        port = taken.getsockname()[1]
        run_service(
            collection, made.offer, Access.of(None), host="127.0.0.1", port=port, max_jobs=1, note=print
        )
