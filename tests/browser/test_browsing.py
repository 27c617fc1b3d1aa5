"""Scrolling, pressing and waiting. One job visits all these sites, and their logs are the judge."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
import typer

from collector.cli.report import print_report
from collector.crawl.refresh.known import known_pages
from collector.workspace.captures import page_captures
from tests.support.visits import browse, rendered, resources, scripted
from tests.support.web import page, text

SCREENS = 8
LIST = "<div id=list></div>"
TALL = '<div style="height:3000px"></div>'
# `more()` asks for ten items, as far as the last batch.
BATCHES = """let batch = 0, busy = false;
const more = async () => {
    if (busy || batch === %(last)d) return;
    busy = true;
    await fetch('/batch/' + ++batch);
    for (let n = batch * 10 - 9; n <= batch * 10; n++)
        list.insertAdjacentHTML('beforeend',
            `<p style="height:%(height)dpx">Item ${n} of the harbour's list.</p>`);
    busy = false;
};
more();
"""
AT_END = "onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 50 && "
BARRED = """<form action="/sent">
<button class=more>Send</button><button type=button class=more>Go</button></form>
<form id=far action="/sent" target=side></form><button class=more form=far>On</button>
<iframe name=side></iframe>
<div id="cookie-bar"><button class=more>Weiter</button></div>
<div><p>This site uses cookies, to count its readers.</p><button class=more>Continue</button></div>
<div role=dialog><a class=more>Show more</a></div><button class=more>Accept all</button>
<div><p>Members can read the whole of this story.</p>
<input type=password><button class=more>Next</button></div>
<div class="h-captcha"><span class=more>Start</span></div>"""
SLY = """<p>The table for the week is ready.
<button class=sly onclick="fetch('/sly'); far.requestSubmit(); far.submit()">Tides</button></p>"""
WATCH = """for (const each of document.querySelectorAll('.more')) each.onclick = () => fetch('/pressed');
far.onsubmit = () => fetch('/sent')"""
FOLD = """<button class=more onclick="rest.hidden = !rest.hidden">Details</button>
<p id=rest hidden>The slipway is closed on Monday.</p>"""
LAZY = f"""{TALL}<div style="height:2000px"></div>
<img loading=lazy src="/late.png" onerror="src = '/none.png'">
<p id=spot></p><div style="height:2500px"></div>"""

ESSAY = f"<p>{'The dredger worked at the bar all night. ' * 150}</p>"
TURN = """let first = 1;
const turn = () => list.replaceChildren(...Array.from({length: 10}, () =>
    Object.assign(document.createElement('p'), {textContent: `Item ${first++} of all`})));
turn()"""
ICON = "<svg width=16 height=16></svg>"
ROWS = f"<ul>{''.join(f'<li>Berth {n} is free</li>' for n in range(8))}</ul>"
EDITOR = f'<div style="height:100px;overflow:hidden"><div style="height:900px">{ROWS}</div></div>'
LOCK = "<style>html, body {overflow: hidden; height: 100%}</style>"
# None of this is a sign of more.
BUSY = f"""<p id=clock></p><div style="height:60px;overflow:auto">{ROWS}</div>
{ROWS}<button aria-label="Share">{ICON}</button><p>Tides<button class=more-options>{ICON}</button></p>
<div class=pagination><button disabled>Next</button></div>{TALL}"""


def batches(code, body=LIST, last=3, height=110):
    return {"/": scripted(BATCHES % {"last": last, "height": height} + code, body=body), "*": text("")}


ROUTES = {
    "scrolls": batches(AT_END + "setTimeout(more, 500)"),
    "pane": batches(
        "list.onscroll = more", '<div id=list style="height:900px;overflow:auto"></div>', height=80
    ),
    "endless": batches(AT_END + "more()", last=1000, height=300),
    "recycles": batches(AT_END + "batch < 2 && (list.replaceChildren(), more())", height=200),
    "declared": batches("", LIST + '<button class=more onclick="more()">Load more</button>' + FOLD, height=9),
    "undeclared": batches("", LIST + '<button id=next onclick="more()">Mehr laden</button>', height=9),
    "turns": {"/": scripted(TURN, body=f'{ESSAY}{LIST}<button class=more onclick="turn()">On</button>')},
    "named-icon": {"/": scripted("", body=f'<button id=named aria-label="Load more">{ICON}</button>')},
    "bare-icon": {"/": scripted("", body=f"{ROWS}<div><button id=bare>{ICON}</button></div>")},
    "pager": {"/": scripted("", body="<nav class=pagination><button id=on>Next</button></nav>")},
    "editor": {"/": scripted("", body=EDITOR)},
    "locked": batches("document.body.addEventListener('scroll', more)", LOCK + LIST),
    "busy": {"/": scripted("onscroll = () => clock.textContent = `It is now ${Date.now()}`", body=BUSY)},
    "in-form": {"/": page(body="<form><button class=more>Load more</button></form>")},
    "barred": {"/": scripted(WATCH, body=BARRED + SLY), "*": text("")},
    "lazy": {
        "/": scripted(
            "new IntersectionObserver(([e]) => e.isIntersecting && spot.append('Seen')).observe(spot)",
            body=LAZY,
        )
    },
    "hasty": {  # it heeds only what is on screen by the time that it is told, and it keeps the browser busy
        "/": scripted(
            "new IntersectionObserver(all => all.at(-1).isIntersecting && spot.append('Seen')).observe(spot);"
            "onscroll = () => { for (const end = Date.now() + 20; Date.now() < end;); }",
            body=LAZY,
        )
    },
    "static": {
        "/": page(body=TALL * 5 + '<a href="/other">See more</a><aside><button>Show more</button></aside>')
    },
    "late": {
        "/": scripted(
            "const title = document.querySelector('h1'); title.className = 'waiting';"
            "setTimeout(() => { title.className = ''; title.append(' at last') }, 1500)"
        )
    },
    "trickles": {
        "/": scripted(
            "let n = 0; const timer = setInterval(() => "
            "{ list.append(`Item ${++n} of all. `); n < 30 || clearInterval(timer) }, 70)",
            body=LIST,
        )
    },
}


@pytest.fixture(scope="module")
def job(shared):
    web, collection, _ = shared
    sites = {name: web.site(routes, name=name) for name, routes in ROUTES.items()}
    other = web.site({"/list": text(ROWS, "text/html"), "/player": text("<p>Play</p>", "text/html")})
    for name in ("list", "player"):
        frame = f'{ESSAY}<iframe width=600 height=400 src="{other.url()}{name}"></iframe>'
        sites[f"framed-{name}"] = web.site({"/": page(body=frame)})
    browser = {"scroll": SCREENS, "click": [".more", ".sly"], "wait_for": "h1:not(.waiting)"}
    report = browse(collection, [site.url() for site in sites.values()], browser=browser, extract=True)
    names = {site.url(): name for name, site in sites.items()}
    doms = {names[url]: dom for url, dom in rendered(collection).items()}
    return SimpleNamespace(
        sites=sites,
        collection=collection,
        report=report,
        doms=doms,
        items={name: [*map(int, re.findall(r"Item (\d+) of", dom))] for name, dom in doms.items()},
        records={names[record.url]: record for record in collection.records()},
        logged={names[each.url]: each.rendering for each in page_captures(collection.workspace, report.job)},
    )


@pytest.mark.parametrize("name", ["scrolls", "pane", "locked", "declared", "trickles"])
def test_a_list_is_taken_to_its_end(job, name):
    assert job.items[name] == list(range(1, 31))
    assert (job.records[name].errors, "more-to-load" in job.records[name].flags) == ((), False)
    assert job.sites[name].pages[1:] == ([] if name == "trickles" else ["/batch/1", "/batch/2", "/batch/3"])


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("endless", f"raise browser.scroll, which is {SCREENS}"),
        ("undeclared", 'add "#next" to browser.click'),
        ("in-form", "the rest is behind a form"),
        ("recycles", "it drops text"),
        ("turns", "it drops text"),
        ("named-icon", 'add "#named" to browser.click'),
        ("bare-icon", 'add "#bare" to browser.click'),
        ("pager", 'add "#on" to browser.click'),
        ("editor", "a pane draws only the rows in view"),
        ("framed-list", "a frame of another origin"),
    ],
)
def test_a_page_with_more_is_flagged_and_the_summary_says_what_to_set(job, name, advice, capsys):
    record = job.records[name]
    assert record.status == "partial" and "more-to-load" in record.flags and advice in record.errors[0]
    [tally] = [each for each in job.report.crawl.more_to_load if advice in each.reason]
    crawl = replace(job.report.crawl, more_to_load=(tally,))  # only the five commonest are printed
    with pytest.raises(typer.Exit):
        print_report(replace(job.report, crawl=crawl), job.collection.path, as_json=False)
    assert tally.count > 1 or tally.example == record.url
    assert re.search(
        f"{re.escape(tally.example)}( and 1 more)?: {re.escape(advice)}", capsys.readouterr().out
    )


@pytest.mark.parametrize("name", ["busy", "framed-player"])
def test_clocks_icons_and_players_are_no_sign_of_more(job, name):
    assert job.logged[name].more_to_load is None


def test_a_page_that_a_limit_cut_short_leaves_its_job_incomplete_and_an_unnamed_control_does_not(job):
    lacks = [each.what for each in job.report.shortfalls]
    assert f"1 page had more to load (raise browser.scroll, which is {SCREENS})" in lacks
    assert not any("browser.click" in what or "behind a form" in what for what in lacks)
    stands = job.collection.standing()
    assert (job.report.complete, stands.state, stands.shortfalls) == (
        False,
        "incomplete",
        job.report.shortfalls,
    )


def test_a_refresh_asks_again_for_a_page_that_was_cut_short(job):
    with job.collection.workspace.read() as ledger:
        known = known_pages(ledger, job.collection.job(), many_a_page=False)
    may_be_spared = {page.rows[0].target.url for page in known if page.captures}
    assert job.sites["scrolls"].url() in may_be_spared and job.sites["endless"].url() not in may_be_spared


def test_what_was_done_is_in_the_ledger_and_passes_the_audit(job):
    assert job.logged["endless"].screens == SCREENS
    assert job.logged["declared"].presses == {
        ".more": 6
    }  # the third brings nothing, and the fold takes three
    assert (job.logged["undeclared"].presses, job.sites["undeclared"].pages) == ({}, ["/", "/batch/1"])
    assert job.collection.audit().findings == []


def test_a_control_that_folds_is_left_open(job):
    assert '<p id="rest">The slipway' in job.doms["declared"]


def test_no_form_is_sent_and_no_notice_sign_in_or_challenge_is_pressed(job):
    assert job.logged["barred"].presses == {".sly": 1}
    assert job.sites["barred"].pages == ["/", "/sly"]
    assert job.logged["barred"].more_to_load is None and job.logged["in-form"].presses == {}


def test_every_screen_is_seen_but_no_picture_is_fetched_for_it(job):
    assert '<p id="spot">Seen' in job.doms["lazy"] and '<p id="spot">Seen' in job.doms["hasty"]
    assert 'src="/late.png"' in job.doms["lazy"]
    assert resources(job.collection, job.sites["lazy"]) == {"/late.png": ("denied", "skipped")}


def test_a_long_page_without_scripts_is_whole_as_it_is(job):
    assert (job.logged["static"].screens, job.logged["static"].more_to_load) == (0, None)


def test_a_page_is_not_finished_until_what_is_waited_for_is_there(job):
    assert "Lifeboat news at last" in job.doms["late"] and job.records["late"].errors == ()
