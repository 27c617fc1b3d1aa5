"""No route gives a token that may only read the words of a page that an export would withhold."""

import json
import re
from contextvars import copy_context
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from collector import Collection
from collector.errors import UnreadablePage
from collector.queries import guests, show_to
from collector.web.offer import Offer
from collector.workspace.view import shown
from tests.support import pictures
from tests.support.agents import follow, send_agent, steer
from tests.support.datasets import prose
from tests.support.models import StandIn
from tests.support.policies import policy
from tests.support.service import Caller, serving
from tests.support.web import Web, reply, text
from tests.test_leaks import IDENTITIES
from tests.web.test_guests import found_by

# Each page has a word of its own. One says `noarchive`, and two opt out after they were collected.
OPEN, WITHHELD = "okapi", ("quokka", "tapir", "numbat")
PAGES = dict(enumerate((OPEN, *WITHHELD)))
MARKERS = re.compile("|".join(PAGES.values()), re.IGNORECASE)
FIELDS = {
    "heading": {"type": "string", "x-css": "h1"},
    "text": {"type": "string", "x-css": ".story", "x-blocks": True},
    "parts": {"type": "array", "items": {"type": "string"}, "x-css": ".story p", "minItems": 2},
    "price": {"type": "number", "x-css": ".price"},
    "motto": {"type": "string"},
}


def story(number, headers=None):
    word = PAGES[number]

    def route(hit):
        extra = f"<p>Only members hear of the {word}." * ("/2" in hit.headers["user-agent"])
        price = f"<b class=price>Ask the {word}</b>" * (word != OPEN)
        return reply(
            200,
            f"<title>Log {number}</title><main><h1>Log {number}</h1><div class=story><p>A {word} came by. "
            f"{prose(number, 90)}</div><p>Our motto:<p class=motto>Be kind to a {word}</p>{price}{extra}"
            f"<a href=/{(number + 1) % len(PAGES)}>On</a></main>",
            headers,
        )

    return route


def quoting(page):
    """An extractor whose error quotes the page."""
    raise ValueError(MARKERS.search(page.html)[0])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, web, model = tmp_path_factory.mktemp("withholding"), Web(), StandIn()
    site = web.site({f"/{number}": story(number) for number in PAGES})
    site.routes["/1"] = story(1, {"X-Robots-Tag": "noarchive"})
    (schema := folder / "schema.json").write_text(json.dumps({"type": "object", "properties": FIELDS}))
    steer(model, lambda turn: follow(turn.links.values(), MARKERS.search(turn.text)[0].upper()))
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        seeds, both = [site.url(f"/{number}") for number in PAGES], policy(identities=IDENTITIES)
        job = collection.run(seeds, identities=list(IDENTITIES), policy=both, schema="article").job
        collection.replay(job, schema=schema)
        records = [each.id for each in collection.records(job) if each.identity == "main"]
        collection.judge(records[0], "motto", "wrong", by="a reviewer", correction=f"Be kind to a {OPEN}")
        steered = send_agent(collection, model, seeds[0]).job
        collection.replay(steered, extractor=f"{__name__}:quoting")
        records += (each.id for each in collection.records(steered))
        with (
            serving(collection, Offer.load([], (), (), {})) as operator,
            Caller(operator.url, collection.issue_token("board")) as guest,
        ):
            for path in (f"/jobs/{job}/learn", "/audit"):
                operator.order(path, **({"bundle": True} if path == "/audit" else {}))
                assert operator.ended(path)["state"] == "done"
            assert guest.read(f"/jobs/{job}/records", q="tapir")["total"] == 2
            site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /2")
            site.routes["/3"] = story(3, {"TDM-Reservation": "1"})
            collection.run(seeds[2:], policy=policy(), extract=False)
            yield SimpleNamespace(
                collection=collection, jobs=[job, steered], records=records, operator=operator, guest=guest
            )
    model.close()
    web.close()


def test_no_route_gives_a_guest_the_words_of_a_withheld_page(made):
    everything = found_by(made.operator, made.jobs, made.records, MARKERS)
    allowed = found_by(made.guest, made.jobs, made.records, MARKERS)
    # A bundle's ledger cannot be cut, so it holds the agent's reasons, which are in capitals here.
    assert all(map(str.isupper, allowed.pop("/api/audit/{file}")))
    assert {route: words for route, words in allowed.items() if words - {OPEN, OPEN.upper()}} == {}
    assert made.guest.get(f"/api/jobs/{made.jobs[0]}/learned.yaml").status_code == 403
    for route in ("/jobs/{job}/compare", "/api/jobs/{job}/comparisons", "/api/jobs/{job}/urls"):
        assert everything[route] == {OPEN, *WITHHELD} and route in allowed
    for route in ("/jobs/{job}/changes", "/api/jobs/{job}/learn", "/api/records/{record}"):
        assert everything[route] >= {OPEN, *WITHHELD} and route in allowed
    assert everything["/api/jobs/{job}"] <= set(WITHHELD)  # a rejected price


def test_a_guest_is_told_that_a_comparison_is_withheld(made):
    found = made.guest.every(f"/jobs/{made.jobs[0]}/comparisons")
    assert [each["same"] for each in found] == [False] * 4
    assert [each["views"][1]["unreadable"] for each in found] == [None, *["withheld"] * 3]


def test_what_holds_no_pages_words_is_not_refused(made):
    survey = made.collection.survey(next(made.collection.records(made.jobs[0])).url, policy=policy())[0].job
    for path in ("/", "/log", "/audit", *(f"/jobs/{job}" for job in (*made.jobs, survey))):
        assert made.guest.get(path).status_code == 200, path


def test_a_search_that_was_kept_does_not_outlive_an_opt_out(made):
    totals = [made.guest.read(f"/jobs/{made.jobs[0]}/records", q=word)["total"] for word in PAGES.values()]
    assert totals == [2, 0, 0, 0]


def test_a_new_kind_of_result_is_withheld_without_asking(made):
    @dataclass
    class Excerpt:
        url: str
        text: str

    def as_guest(record):
        show_to(guests())
        return shown(made.collection.workspace, Excerpt(record.url, "Its words")).text

    records = [each for each in made.collection.records(made.jobs[0]) if each.identity == "main"]
    assert copy_context().run(as_guest, records[0]) == "Its words"
    for record in records[1:]:
        with pytest.raises(UnreadablePage, match="may not be passed on"):
            copy_context().run(as_guest, record)


def test_a_guest_gets_no_thumbnail_of_a_withheld_picture(web, collection, tmp_path):
    site = web.site({"/a": pictures.served(1), "/b": pictures.served(2, {"X-Robots-Tag": "noarchive"})})
    pictures.collect(collection, pictures.list_of(tmp_path, site))
    paths = [f"/api/records/{each.id}/thumbnail" for each in collection.records()]
    with (
        serving(collection, Offer.load([], (), (), {})) as operator,
        Caller(operator.url, collection.issue_token("board")) as guest,
    ):
        assert [operator.get(path).status_code for path in paths] == [200, 200]
        assert [guest.get(path).status_code for path in paths] == [200, 409]


def test_a_guest_gets_no_passage_of_a_job_whose_policy_drops_rows(web, collection):
    site, dropping = web.site({"/0": story(0)}), policy(identities=IDENTITIES, drop_sensitive=["health"])
    job = collection.run(site.url("/0"), identities=list(IDENTITIES), policy=dropping, extract=False).job
    with (
        serving(collection, Offer.load([], (), (), {})) as operator,
        Caller(operator.url, collection.issue_token("board")) as guest,
    ):
        assert OPEN in repr(operator.every(f"/jobs/{job}/comparisons"))
        assert OPEN not in repr(guest.every(f"/jobs/{job}/comparisons"))
