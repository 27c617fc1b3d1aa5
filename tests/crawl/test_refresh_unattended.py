"""What a refresh must get right when nobody watches: opt-outs, changes, notices and its own repetition."""

import json
import threading

import pytest

from collector import clock
from collector.collection import Collection
from collector.errors import CollectorError, UsageError
from collector.extract.pages import PageExtractor
from collector.jobs import notify
from collector.ledger.events import Notified
from collector.text import changed_words
from tests.support.audits import audit, failing
from tests.support.datasets import Output, prose
from tests.support.policies import policy
from tests.support.web import html, page, redirect, reply, text

RESERVED = {"tdm-reservation": "1"}


class Site:
    """Its articles have ETags, and a sitemap dates them. Like many servers, it sends bare 304s."""

    def __init__(self, web, count=4, dated=True):
        self.bodies = {n: f"<p>{prose(n, 80)}</p>" for n in range(count)}
        self.dates = dict.fromkeys(self.bodies, "2020-01-01") if dated else {}
        self.headers, self.head, self.conditional = {}, "", []
        self.site = web.site({"*": self._answer})
        self.url, self.routes = self.site.url, self.site.routes

    def run(self, collection, purpose="research", **options):
        return collection.run(self.url("/map.xml"), policy=policy(purpose=purpose), **options)

    def _answer(self, hit):
        if hit.path == "/map.xml":
            dates = {n: f"<lastmod>{date}</lastmod>" for n, date in self.dates.items()}
            listed = (f"<url><loc>{self.url(f'/{n}')}</loc>{dates.get(n, '')}</url>" for n in self.bodies)
            return text(f"<urlset>{''.join(listed)}</urlset>", "text/xml")
        if not hit.path[1:].isdigit():
            return reply(404)
        body = html(title=f"Story {hit.path[1:]}", head=self.head, body=self.bodies[int(hit.path[1:])])
        tag = f'"{hash(body)}"'
        if hit.headers.get("if-none-match") == tag:
            self.conditional.append(hit.path)
            return reply(304, headers={"Content-Length": None})
        return reply(200, body, {"ETag": tag, **self.headers})


def exported(collection, **options):
    folder = collection.path.parent / "out"
    report = collection.export(folder, "all", formats="jsonl", keep_near_duplicates=True, **options)
    return Output(folder, report)


def changes(collection, site):
    collection.refresh()
    return sorted((each.kind, each.url.removeprefix(site.url()[:-1])) for each in collection.changes())


def list_schema(folder):
    fields = {"ship": {"type": "string", "x-css": "h2"}, "port": {"type": "string", "x-css": "i"}}
    (folder / "calls.json").write_text(
        json.dumps({"type": "object", "x-each": ".call", "properties": fields})
    )
    return folder / "calls.json"


def board(calls):
    return page(body="".join(f'<div class="call"><h2>{ship}</h2><i>{port}</i></div>' for ship, port in calls))


# A site changes its mind


@pytest.mark.parametrize(("count", "dated"), [(4, True), (4, False), (16, True)])
def test_a_new_header_on_every_page_is_found_and_reported_once(collection, web, count, dated):
    site = Site(web, count, dated)
    site.run(collection)
    site.headers = RESERVED
    report = collection.refresh()
    assert (report.changes.removed, report.crawl.outcomes.get("spared"), site.conditional) == (
        count,
        None,
        [],
    )
    assert exported(collection).rows == []
    assert collection.refresh().changes.removed == 0 and exported(collection).rows == []
    assert failing(audit(collection.path)) == set()
    site.headers = {}
    assert collection.refresh().changes.added == len(exported(collection).rows) == count


def test_a_new_meta_tag_is_found_by_a_refresh_for_new_pages(collection, web):
    site = Site(web)
    site.run(collection, "ai-train")
    site.head = '<meta name="robots" content="noai">'
    assert collection.refresh(only_new=True).changes.removed == 4


def test_a_full_refresh_has_no_conditions(collection, web):
    site = Site(web, 2, dated=False)
    site.run(collection)
    collection.refresh()
    assert sorted(site.conditional) == ["/0", "/1"]
    site.headers = RESERVED
    assert collection.refresh(full=True).changes.removed == 2


@pytest.mark.parametrize("count", [4, 16])
def test_a_recheck_finds_a_new_header(collection, web, count):
    site = Site(web, count)
    site.run(collection)
    site.site.hits.clear()
    assert len(exported(collection, recheck=True).rows) == count
    assert len(site.site.pages) == min(3, count // 4)
    site.headers = RESERVED
    out = exported(collection, recheck=True)
    assert (out.rows, out.report.complete, set(out.reasons.values())) == ([], True, {"tdm-reservation"})
    assert failing(audit(collection.path)) == set()


def test_a_recheck_looks_past_pages_that_are_gone_or_forbidden(collection, web):
    site = Site(web, 16)
    site.run(collection)
    site.routes |= {f"/{n}": reply(404) for n in range(7)} | {
        "/robots.txt": text("User-agent: *\nDisallow: /7")
    }
    site.headers = RESERVED
    assert "tdm-reservation" in exported(collection, recheck=True).reasons.values()


def test_a_recheck_that_meets_only_redirects_has_not_found_out(collection, web):
    site = Site(web)
    site.run(collection)
    site.routes |= {f"/{n}": redirect(f"/new/{n}") for n in site.bodies}
    assert not exported(collection, recheck=True).report.complete


# What is spared


def test_a_page_that_came_back_empty_is_asked_for_again(collection, web):
    site = Site(web, 8)
    site.run(collection)
    site.dates[5], site.bodies[5], site.routes["/5"] = "2020-02-02", "<p>An edit.</p>", reply(200, "")
    assert not collection.refresh().complete and not exported(collection).report.complete
    del site.routes["/5"]
    assert changes(collection, site) == [("changed", "/5")]
    assert exported(collection).report.complete  # the failure has been made good


@pytest.mark.parametrize("between", ["survey", "only-new"])
def test_a_date_that_moved_counts_although_another_job_saw_it_first(collection, web, between):
    site = Site(web, 8)
    site.routes |= {"/robots.txt": text(f"Sitemap: {site.url('/map.xml')}"), "/": page()}
    site.run(collection)
    site.dates[7], site.bodies[7] = "2020-02-02", "<p>An edit.</p>"
    if between == "survey":
        collection.survey(site.url(), policy=policy())
    else:
        collection.refresh(only_new=True)
    assert changes(collection, site) == [("changed", "/7")]


def test_a_few_spared_pages_are_asked_for_in_turn(collection, web):
    site, asked = Site(web, 16), []
    site.run(collection)
    for _ in range(2):
        site.site.hits.clear()
        assert collection.refresh().crawl.outcomes["spared"] == 13
        asked += site.site.pages
    assert (len(asked), len(set(asked) - {"/map.xml"}), site.conditional) == (8, 6, [])


def test_a_deleted_comment_leaves_although_the_date_stays(collection, web, tmp_path):
    site = Site(web, 8)
    comment = '<div class="comment"><span class="comment-author">{}</span><p>{}</p></div>'.format
    kept, regretted = comment("Ada Tern", prose("kept", 20)), comment("Bo Skua", "Words that I regret today.")
    site.bodies[7] += f'<div class="comments">{kept}{regretted}</div>'
    fields = {"comments": {"type": "array", "items": {"type": "string"}, "x-css": ".comment p"}}
    (tmp_path / "thread.json").write_text(json.dumps({"type": "object", "properties": fields}))
    site.run(collection, schema=tmp_path / "thread.json")
    assert "regret" in repr(exported(collection).rows)
    site.bodies[7] = site.bodies[7].replace(regretted, "")
    assert changes(collection, site) == [("changed", "/7")]
    assert "regret" not in repr(exported(collection).rows)


def test_a_capture_by_a_fast_clock_is_not_trusted(collection, web, monkeypatch):
    site, now = Site(web, 8), clock.now
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: now() - 86400)
        site.run(collection)
        patch.setattr(clock, "now", now)
        assert collection.refresh().crawl.outcomes["spared"] == 6
        patch.setattr(
            "collector.crawl.refresh.job.clock", type("Slow", (), {"now": lambda: now() - 2 * 86400})
        )
        assert "spared" not in collection.refresh().crawl.outcomes


def test_the_same_bytes_are_not_read_again(collection, web, monkeypatch):
    site, read, extract = Site(web, 8), [], PageExtractor.extract
    site.bodies[1] += "<table><tr><th>Quay</th><td>North</td></tr></table>"
    site.run(collection, schema="document")
    monkeypatch.setattr(PageExtractor, "extract", lambda *call: read.append(call[1].url) or extract(*call))

    def contents():
        return sorted((each.url, each.status, each.data, each.evidence) for each in collection.records())

    first = contents()
    for options in ({}, {"full": True}, {}):
        assert collection.refresh(**options).complete and (read, contents()) == ([], first)
    site.bodies[2] = "<p>An edit.</p>"
    site.routes["/3"] = lambda hit: site._answer(hit).replace(b"charset=utf-8", b"charset=cp1252")
    assert collection.refresh(full=True).changes.changed >= 1
    assert sorted(read) == [site.url("/2"), site.url("/3")]
    assert len(exported(collection).rows) == 8 and failing(audit(collection.path)) == set()
    collection.replay()
    assert len(read) == 10


def test_of_two_refreshes_at_once_the_second_is_refused(collection, web, monkeypatch):
    site, arrived, go_on = Site(web, 1), threading.Event(), threading.Event()
    site.run(collection)

    def before_the_job_begins(*_):
        arrived.set()
        go_on.wait(30)

    monkeypatch.setattr("collector.jobs.lifecycle.Jobs._require_browser", before_the_job_begins)
    first = threading.Thread(target=collection.refresh)
    first.start()
    arrived.wait(30)
    with Collection(collection.path) as other, pytest.raises(CollectorError, match="still running"):
        other.refresh()
    go_on.set()
    first.join()
    assert len(collection.jobs()) == 2


def test_a_refresh_takes_the_schema_that_its_line_was_given_last(collection, web):
    first = Site(web, 1).run(collection).job
    collection.refresh()
    collection.replay(first, schema="document")
    assert collection.refresh(first).extraction.schema == "document"


# What counts as a change


@pytest.mark.parametrize(
    ("stamp", "is_change"),
    [
        ("Last updated: {} hours ago", False),
        ("Geändert vor {} Stunden", False),
        ("{}時間前に更新", False),
        ("The divers will need {} hours for it.", True),
        (
            '<a href="https://f.example/a.pdf?X-Amz-Date=2026030{0}&amp;X-Amz-Signature=c{0}">A plan</a>',
            False,
        ),
        ('<a href="https://files.example/plan-{0}.pdf?Expires=17{0}&amp;Signature=c{0}">A plan</a>', True),
        ('<a href="https://files.example/get?id={0}&amp;sig=c{0}">A plan</a>', True),
    ],
)
def test_an_age_or_a_new_signature_is_no_change(collection, web, stamp, is_change):
    site = web.site({"/": page(body=f"<p>The board has met again. {stamp.format(3)}</p>")})
    collection.run(site.url(), policy=policy(), schema="document")
    before = next(collection.records()).data
    site.routes["/"] = page(body=f"<p>The board has met again. {stamp.format(4)}</p>")
    assert changes(collection, site) == [("changed", "/")] * is_change
    assert next(collection.records()).data != before


def test_an_item_that_moves_to_the_next_page_is_no_change(collection, web, tmp_path):
    def pages(newest, port="Hull"):
        calls = [(f"Ship {n}", port if n == 96 else "Leith") for n in range(newest, 88, -1)]
        return {f"/{n}": board(calls[4 * n :][: 4 if n < 2 else None]) for n in range(3)}

    site = web.site(pages(100))
    collection.run([site.url(f"/{n}") for n in range(3)], policy=policy(), schema=list_schema(tmp_path))
    site.routes |= pages(101)
    assert changes(collection, site) == [("added", "/0")]
    site.routes |= pages(104, "Bergen")
    assert changes(collection, site) == [*[("added", "/0")] * 3, ("changed", "/2")]


def test_one_item_out_and_another_in_are_two_changes(collection, web, tmp_path):
    calls = [("Petrel", "Hull"), ("Tern", "Leith"), ("Skua", "Ostend"), ("Puffin", "Hull")]
    site = web.site({"/": board(calls[1:])})
    collection.run(site.url(), policy=policy(), schema=list_schema(tmp_path))
    site.routes["/"] = board(calls[:3])
    assert changes(collection, site) == [("added", "/"), ("removed", "/")]


@pytest.mark.parametrize(("target", "added"), [("/errors/404", []), ("/", [("added", "/")])])
def test_a_page_that_redirects_to_nothing_is_gone(collection, web, target, added):
    site = web.site({path: page(title=f"Berth {path}") for path in ("/", "/4", "/5")})
    collection.run([site.url("/4"), site.url("/5")], policy=policy())
    site.routes["/4"] = redirect(target)
    assert changes(collection, site) == [*added, ("removed", "/4")]
    assert site.url("/4") not in [row["url"] for row in exported(collection).rows]


def test_a_site_that_sends_every_page_home_has_deleted_none(collection, web):
    site = Site(web, dated=False)
    site.run(collection)
    site.routes |= {f"/{n}": redirect("/") for n in range(4)} | {"/": page(title="Closed today")}
    report = collection.refresh()
    assert (report.changes.removed, report.changes.unread, len(exported(collection).rows)) == (0, 4, 5)


def test_the_words_that_changed_are_shown():
    old = f"{prose(1, 90)} The fee is ten pounds. {prose(2, 90)} Ask Ada."
    before, after = changed_words(old, old.replace("ten", "twelve").replace("Ada", "Bo"))
    assert "is ten pounds" in before and "is twelve pounds" in after and after.endswith("Ask Bo.")
    assert after.startswith("…") and len(after) < 200
    assert (
        changed_words("港" * 300 + "は開いています", "港" * 300 + "は閉じています")[1]
        == "…港港港港は閉じています"
    )


def test_a_replay_keeps_a_refreshs_changes_and_an_outage_shows_none(collection, web, cli):
    site = Site(web, 2, dated=False)
    collection.run(site.url("/map.xml"), policy=policy(limits={"retries": 0}))
    site.bodies[1] += "<p>The ferry is late today.</p>"
    collection.refresh()
    collection.replay()
    assert "The ferry is late today." in cli("records", "--diff").stdout
    site.routes["*"] = reply(500)
    collection.refresh()
    assert cli("records", "--diff").stdout.startswith("What changed is not known")


# The webhook


@pytest.fixture
def hook(web, monkeypatch):
    """A server that answers with each of `statuses` in turn, and keeps what was posted."""
    monkeypatch.setattr(notify, "WAITS", (0, 0))
    posted, statuses = [], []

    def take(hit):
        posted.append(json.loads(hit.raw.partition(b"\r\n\r\n")[2]))
        return reply(statuses.pop(0) if statuses else 200)

    port = web.site({"*": take}).port
    return f"http://127.0.0.1:{port}/services/s3cret?key=s3cret", posted, statuses


def test_a_summary_is_posted_only_when_something_changed_or_broke(collection, web, hook, monkeypatch):
    site, (url, posted, statuses) = Site(web, dated=False), hook
    site.run(collection)
    assert collection.refresh(notify=url).notification is None and posted == []
    site.bodies[1] = "<p>An edit.</p>"
    statuses.append(503)
    assert collection.refresh(notify=url).notification.attempts == 2
    assert (posted[1]["changed"], posted[1]["examples"]) == (1, [{"kind": "changed", "url": site.url("/1")}])
    assert "1 changed" in posted[1]["text"]

    monkeypatch.setenv("COLLECTOR_NOTIFY_URL", url)
    site.routes |= {f"/{n}": reply(200, "<h1>Back soon</h1>") for n in range(4)}
    collection.refresh()
    assert (posted[2]["complete"], [each["kind"] for each in posted[2]["alarms"]]) == (False, ["same-text"])
    with collection.workspace.read() as ledger:
        assert [each.attempts for each in ledger.stream(Notified)] == [2, 1]
    assert not any(b"s3cret" in file.read_bytes() for file in collection.path.rglob("*") if file.is_file())
    assert failing(audit(collection.path)) == set()


def test_a_webhook_that_fails_is_said_so_without_its_secret(collection, web, hook, cli):
    site, (url, posted, statuses) = web.site({"/call/202-555-0141": page()}), hook
    collection.run(site.url("/call/202-555-0141"), policy=policy())
    site.routes["/call/202-555-0141"] = page(title="Another")
    statuses.append(404)
    said = cli("refresh", "--notify", url, expect=3)
    assert "Could not notify" in said.stdout and "s3cret" not in said.stdout + said.stderr
    assert len(posted) == 1 and "555-0141" not in repr(posted)
    with pytest.raises(UsageError, match=r"^--notify needs a whole http or https URL$"):
        collection.refresh(notify="hooks/s3cret")
    assert len(collection.jobs()) == 2


def test_a_refresh_that_crashes_says_so_to_its_webhook(collection, web, hook, monkeypatch):
    def crash(*_):
        raise RuntimeError("a page's words")

    site, (url, posted, _) = Site(web, dated=False), hook
    site.run(collection)
    monkeypatch.setattr("collector.extract.health.check.check_health", crash)
    with pytest.raises(RuntimeError):
        collection.refresh(notify=url)
    [summary] = posted
    assert not summary["complete"] and "RuntimeError" in summary["text"] and "words" not in str(summary)
    assert failing(audit(collection.path)) == set()


def test_a_page_whose_address_names_a_withdrawn_person_is_no_news_at_every_refresh(collection, web, hook):
    site = web.site({"/": page("/meet-ada-quennell"), "/meet-ada-quennell": page(title="An interview")})
    collection.run(site.url(), depth=1, policy=policy())
    collection.withdraw(person="Ada Quennell")
    assert collection.refresh(notify=hook[0]).changes.unread == 0 and hook[1] == []
