"""The control request: a page that differs between identities is asked for again as the first."""

import json
from itertools import count

import pytest

from collector import Collection
from collector.errors import Interrupted
from collector.values import Role
from tests.support.crawls import crawl, sending_gaps, warc_records
from tests.support.policies import policy
from tests.support.web import in_turn, page, redirect, reply

IDENTITIES = {"main": {"token": "QuayBot"}, "ai": {"token": "GPTBot", "borrowed": "a study of cloaking"}}


def noisy(for_bots=""):
    visits = count(100)

    def answer(hit):
        added = for_bots if "GPTBot" in hit.headers["user-agent"] else ""
        return page(body=f"<p>You are visitor {next(visits)}.</p>{added}")

    return answer


def collect(collection, *seeds, **settings):
    return crawl(collection, list(seeds), declare=IDENTITIES, identities=["main", "ai"], **settings)


def controls(collection):
    return [row for row in collection.log() if row.role is Role.CONTROL]


def test_a_control_sets_noise_aside_and_is_no_page_of_the_job(web, collection, tmp_path):
    routes = {"/same": page(), "/old": redirect("/noisy"), "/noisy": noisy(), "/cloaked": noisy("<p>Buy</p>")}
    site = web.site(routes)
    seeds = map(site.url, ("/same", "/old", "/cloaked"))
    report = collect(collection, *seeds, extract=True, pace={"delay_seconds": 0.02})
    found = list(collection.compare())

    assert [(each.same, each.control) for each in found] == [(True, None), (True, "used"), (False, "used")]
    assert [each.words for each in found[1].views[1].set_aside] == [("101",)]
    assert found[2].only == {"main": (), "ai": ("Buy",)}
    assert [(row.url, row.identity) for row in controls(collection)] == [
        (site.url("/noisy"), "main"),
        (site.url("/cloaked"), "main"),
    ]
    assert [site.pages.count(path) for path in routes] == [2, 2, 3, 3]
    assert min(sending_gaps(collection)) >= 0.02
    assert report.complete
    assert report.crawl.outcomes == {"fetched": 6, "redirected": 2}
    assert len(list(collection.records())) == 6
    assert collection.audit().exit_status == 0
    collection.export(tmp_path / "dataset", formats=["jsonl"])
    (coverage,) = json.loads((tmp_path / "dataset/manifest.json").read_text())["coverage"]["sites"].values()
    assert (coverage["extracted"], coverage["left_out"]) == (6, {})
    with Collection(tmp_path / "replayed") as other:
        other.replay(sorted((collection.path / "warc").glob("*.warc.gz")))
        assert len(list(other.records())) == 6


@pytest.mark.parametrize("limits", [{"requests": 5}, {"pages": 2}])
def test_a_spent_budget_leaves_no_control_and_the_comparison_says_so(web, collection, limits):
    site = web.site({"/": noisy()})
    collect(collection, site.url(), limits=limits)
    (found,) = collection.compare()
    assert (found.same, found.control, site.pages) == (False, "missing", ["/", "/"])
    assert "no control" in found.note
    assert [(row.outcome, row.reason) for row in controls(collection)] == [("denied", "budget")]

    collection.resume(policy=policy(identities=IDENTITIES))
    assert [each.same for each in collection.compare()] == [True]
    assert collection.audit().exit_status == 0


def test_a_resume_makes_only_the_controls_that_are_left(web, tmp_path):
    site = web.site({"/a": noisy(), "/b": noisy()})

    def stop_after_one_control(progress):
        if progress.stage == "Asking again":
            raise KeyboardInterrupt

    with Collection(tmp_path / "w", on_progress=stop_after_one_control) as first, pytest.raises(Interrupted):
        collect(first, site.url("/a"), site.url("/b"))
    with Collection(tmp_path / "w") as collection:
        assert collection.resume().complete
        assert [each.same for each in collection.compare()] == [True, True]
        assert sorted(site.pages) == ["/a"] * 3 + ["/b"] * 3
        assert collection.audit().exit_status == 0


def test_a_refused_control_is_not_made_again(web, collection):
    site = web.site({"/": in_turn(page(body="<p>1</p>"), page(body="<p>2</p>"), reply(403))})
    collect(collection, site.url())
    collection.resume()
    assert [(each.same, each.control) for each in collection.compare()] == [(False, "missing")]
    assert site.pages == ["/"] * 3
    assert collection.audit().exit_status == 0


def test_a_later_job_is_not_measured_against_a_control(web, collection):
    site = web.site({"/": in_turn(*(page(body=f"<p>{n}</p>") for n in (1, 2, 3, 1)))})
    collect(collection, site.url())
    assert crawl(collection, [site.url()], declare=IDENTITIES).crawl.changed == 0


def test_the_command_lists_what_it_set_aside(web, collection, cli):
    site = web.site({"/": noisy()})
    collect(collection, site.url())
    shown = cli("compare").stdout
    assert shown.startswith("same: ")
    assert "set aside as noise: 101" in shown


def test_erasing_a_page_erases_its_control(web, collection):
    site = web.site({"/noisy": noisy()})
    collect(collection, site.url("/noisy"))
    assert any(b"visitor 102" in block for _, block in warc_records(collection))
    collection.withdraw(site.url("/noisy"), reason="the owner asked", erase=True)
    assert not any(b"visitor" in block for _, block in warc_records(collection))
