"""A forum, a list's archive and a blog's comments, from the crawl to an export and a withdrawal."""

import json
import random
import re
from collections import defaultdict

import pytest

from collector.queries import Queries
from tests.support.datasets import Output
from tests.support.policies import policy
from tests.support.web import reply
from tests.test_leaks import unpacked

PSEUDONYM = re.compile(r"person-[0-9a-f]{12}")
HER = "Zenobia Quarrington"
THAI, PERSIAN, LONG = "สมชายใจดีมากมาย", "علی\u200cرضا محمدی", "Pia de la Luz Soto y Vega del Mar"
NAMES = [HER, "Olumide", THAI, PERSIAN, LONG]
FORMATS = ("jsonl", "csv", "markdown")


def said(seed, words):
    """Return a sentence whose every word is in no other."""
    draw = random.Random(seed)
    made = (
        "".join(draw.choice("bdgklmnprst") + draw.choice("aeiou") for _ in range(5)) for _ in range(words)
    )
    return " ".join(made).capitalize() + "."


def page(title, body):
    return reply(200, f"<meta charset=utf-8><title>{title}</title><body><h1>{title}</h1>{body}")


class Forum:
    """Six threads of four posts, whose markup has no telling class. Each reply quotes the post before it."""

    def __init__(self):
        self.posts = [
            (n, n // 4, NAMES[n % len(NAMES)], said(n, (3, 30, 12)[n % 3])) for n in range(24)
        ]  # each with its number, thread, poster and words
        self.pages = {"/": page("Harbour", "<ul>" + "".join(map(self._entry, range(6))))}
        for thread in range(6):
            posts = "".join(self._post(*each) for each in self.posts if each[1] == thread)
            self.pages[f"/topic/{thread}/"] = page(self.title(thread), posts)
        for number, name in enumerate(NAMES):
            history = f"/member/{number}/posts/"
            posts = "".join(self._post(*each) for each in self.posts if each[2] == name)
            self.pages[history] = page("Posts", posts)
            about = f"<p>{name}</p><p>{said(name, 20)}</p><a href={history}>View all their posts</a>"
            self.pages[f"/member/{number}/"] = page("Profile", about)

    def title(self, thread):
        return said(f"title {thread}", 2)[:-1]

    def words(self, *names):
        return {word for _, _, name, text in self.posts if name in names for word in re.findall(r"\w+", text)}

    def _entry(self, thread):
        starter = self.posts[4 * thread][2]
        return f"<li><a href=/topic/{thread}/>{self.title(thread)}</a>, <em>{starter}</em></li>"

    def _post(self, number, thread, name, text):
        _, _, quoted, words = self.posts[number - 1]
        quotation = f"<blockquote><p><b>{quoted} wrote:</b> {words}</p></blockquote>" if number % 4 else ""
        return (
            f'<div class=a id={number}><p class=b>By: <a href="/member/{NAMES.index(name)}/">{name}</a> '
            f"on March {number + 1}, 2025, 4:56 a.m. "
            f'<a href="/topic/{thread}/?post={number}#{number}">¶</a></p>'
            f"<div class=c>{quotation}<p>{text}</p></div></div>"
        )


@pytest.fixture
def forum(web, collection):
    forum = Forum()
    forum.site = web.site(forum.pages)
    forum.run = lambda schema: collection.run(forum.site.url(), depth=3, policy=policy(), schema=schema)
    return forum


def exported(collection, folder, **options):
    collection.export(folder, formats=FORMATS, **options)
    return Output(folder)


def held(words, data):
    return words & set(re.findall(r"\w+", data.decode(errors="replace")))


def stored(collection):
    return b"".join(unpacked(path.read_bytes()) for path in collection.path.rglob("*") if path.is_file())


def test_a_record_for_each_post_and_one_row_in_its_threads_split(forum, collection, tmp_path):
    forum.run("post")
    record = next(each for each in collection.records() if each.data["text"] == forum.posts[2][3])
    assert record.data == {
        "thread": record.data["thread"] if "/member/" in record.url else forum.title(0),
        "author": THAI,
        "date": "2025-03-03T04:56:00",
        "text": forum.posts[2][3],
        "quoted": [forum.posts[1][3]],
        "link": forum.site.url("/topic/0/?post=2#2"),
    }
    assert record.evidence.keys() == {"thread", "author", "date", "text", "quoted[0]", "link"}
    assert not any("post=" in row.url for row in collection.log())
    output = exported(collection, tmp_path / "out")
    assert sorted(row["data"]["text"] for row in output.rows) == sorted(each[3] for each in forum.posts)
    assert all("/topic/" in row["url"] and PSEUDONYM.fullmatch(row["data"]["author"]) for row in output.rows)
    splits = defaultdict(set)
    for split, rows in output.splits.items():
        for row in rows:
            splits[row["data"]["thread"]].add(split)
    assert all(len(each) == 1 for each in splits.values()) and len(set.union(*splits.values())) > 1


def test_no_poster_is_named_in_a_document_and_lists_of_posts_stay_out(forum, collection, tmp_path):
    forum.run("document")
    output = exported(collection, tmp_path / "all", keep_listings=True)
    assert not [name for name in NAMES if name.encode() in output.everything]
    assert b"/member/" not in output.everything
    assert held(forum.words(*NAMES), output.everything) == forum.words(*NAMES)
    assert "were replaced by `person-`" in output.datasheet
    assert not [row for row in exported(collection, tmp_path / "out").rows if row["url"].endswith("/posts/")]


def test_a_poster_of_one_word_is_not_named_in_a_list_of_names(forum, collection, tmp_path):
    forum.site.routes["/"] = page("Harbour", "<a href=/topic/0/>on</a> <a href=/crew>on</a>")
    forum.site.routes["/crew"] = page("Crew", f"<p>{said(0, 40)}</p><p>Watching: Olumide, {HER}</p>")
    forum.run("document")
    output = exported(collection, tmp_path / "out")
    assert b"Watching: person-" in output.everything and b"Olumide" not in output.everything


def test_a_conversation_whose_posters_are_unknown_is_left_out(web, collection, tmp_path, monkeypatch):
    posts = "".join(
        f"<div><i>March {n}, 2025, 10:00</i><div>Hana {said(n, 20)}</div></div>" for n in (1, 2, 3)
    )
    site = web.site({"/thread/1": page("Nets", posts), "/about": page("About", f"<p>{said(0, 40)}</p>")})
    collection.run([site.url("/thread/1"), site.url("/about")], policy=policy(), schema="document")
    output = exported(collection, tmp_path / "out")
    assert [row["reason"] for row in output.dropped] == ["posters-not-found"] and len(output.rows) == 1
    assert "None was given" in output.datasheet and "could not be found: 1." in output.datasheet
    assert len(exported(collection, tmp_path / "own", keep_personal=True).rows) == 2
    for most, left_out in ((2, {"posters-not-found": 1}), (1, None)):  # counted first, and streamed
        monkeypatch.setattr("collector.dataset.download.MOST_COUNTED", most)
        download = Queries(collection).download_records(None, "jsonl", by="board")
        assert [json.loads(line)["url"] for line in download.lines] == [site.url("/about")]
        assert download.left_out == left_out


@pytest.mark.parametrize(("schema", "name"), [("post", HER), ("document", THAI), ("document", PERSIAN)])
def test_a_withdrawal_takes_their_words_and_leaves_the_others(forum, collection, tmp_path, schema, name):
    forum.run(schema)
    theirs, others = forum.words(name) | {said(name, 20).split()[1]}, forum.words(*set(NAMES) - {name})

    def check(folder):
        output = exported(collection, tmp_path / folder, keep_listings=True, keep_personal=True)
        assert not held(theirs, output.everything) and name.encode() not in output.everything
        assert f"/member/{NAMES.index(name)}/".encode() not in output.everything
        assert held(others, output.everything) == others

    collection.withdraw(person=name)
    check("withdrawn")
    record = next(each for each in collection.records() if each.url.endswith("/topic/0/"))
    shown = " ".join(block.text for block in Queries(collection).page(record.id).blocks).encode()
    assert not held(theirs, shown) and held(others, shown)
    collection.replay(schema=schema)
    check("replayed")
    collection.withdraw(person=name, erase=True)
    check("erased")
    assert not held(theirs, stored(collection)) and name.encode() not in stored(collection)
    assert collection.audit().exit_status == 0


def test_a_second_person_can_withdraw_from_records_that_outlived_an_erasure(forum, collection, tmp_path):
    forum.run("post")
    for name in (HER, "Olumide"):
        collection.withdraw(person=name, erase=True)
    rows = exported(collection, tmp_path / "out").rows
    assert len(rows) == sum(name not in (HER, "Olumide") for _, _, name, _ in forum.posts)
    assert not held(forum.words(HER, "Olumide") | {"Olumide"}, stored(collection))
    assert collection.audit().exit_status == 0


def test_a_name_in_a_sidebar_costs_no_record(web, collection, tmp_path):
    box = f"<aside><ul><li class=recentcomments>{HER} on <a href=/0>Nets</a></li></ul></aside>"
    site = web.site(
        {f"/{n}": page(f"Log {n}", f"<article><p>{said(n, 60)}</p></article>{box}") for n in range(3)}
    )
    collection.run([site.url(f"/{n}") for n in range(3)], policy=policy())
    collection.withdraw(person=HER, erase=True)
    assert [row["data"]["text"] for row in exported(collection, tmp_path / "out").rows].count(
        said(1, 60)
    ) == 1
    assert len(list(collection.records())) == 3 and b"Quarrington" not in stored(collection)
    assert collection.audit().exit_status == 0


def mail(subject, name, body):
    headers = {"To": "talk@lists.example", "Subject": subject, "From": f"{name} &lt;a@x.example&gt;"}
    headers["Date"] = "Mon, 03 Mar 2025 15:00:00 +0000"
    listed = "".join(f"<li><em>{key}</em>: {value}</li>" for key, value in headers.items())
    return page(
        subject, f"<hr><ul>{listed}</ul><hr><pre>{body}</pre><hr><ul><li>Next by Date: <a href=/>Nets</a>"
    )


@pytest.mark.parametrize("schema", ["post", "article"])
def test_a_mail_has_its_sender_and_a_reply_is_no_duplicate(web, collection, tmp_path, schema):
    lines = [said(n, 6) for n in range(40)]
    answer = (
        f"On Mon, 03 Mar 2025, {HER} wrote:\n" + "".join(f"&gt; {line}\n" for line in lines) + "\nAgreed."
    )
    site = web.site({"/1": mail("Nets", HER, "\n".join(lines)), "/2": mail("Re: Nets", "Olumide", answer)})
    collection.run([site.url("/1"), site.url("/2")], policy=policy(), schema=schema)
    first, second = sorted(
        (record.data for record in collection.records()), key=lambda data: -len(data["author"])
    )
    assert (first["author"], first["date"][:10], first["text"]) == (HER, "2025-03-03", "\n".join(lines))
    assert schema == "article" or (second["text"], second["quoted"]) == ("Agreed.", ["\n".join(lines)])
    output = exported(collection, tmp_path / "out")
    assert len(output.rows) == 2 and len(set(output.split_of.values())) == 1
    assert not re.search("Zenobia|Olumide", json.dumps(output.rows))


def test_a_preview_counts_what_an_erasure_takes(forum, collection):
    forum.run("post")
    foreseen = collection.preview_withdrawal(person=HER).held
    assert foreseen.captures and foreseen == collection.withdraw(person=HER, erase=True).held


def test_a_replay_keeps_the_records_that_outlived_an_erasure_or_says_that_it_cannot(
    forum, collection, tmp_path
):
    forum.run("post")
    collection.withdraw(person=HER, erase=True)
    collection.withdraw(person="Olumide")
    before = [row["data"] for row in exported(collection, tmp_path / "before").rows]
    [gap] = collection.replay(schema="document").shortfalls
    assert "capture-erased" in gap.what
    assert collection.replay(schema="post").complete
    after = exported(collection, tmp_path / "after")
    assert sorted(map(str, before)) == sorted(str(row["data"]) for row in after.rows)
    assert len(before) == sum(name not in (HER, "Olumide") for _, _, name, _ in forum.posts)
    assert not held(forum.words(HER, "Olumide"), after.everything)
    assert collection.audit().exit_status == 0


def test_an_erased_page_that_is_found_nearer_to_a_seed_leaves_its_job_incomplete(web, collection):
    routes = {
        "/": page("Home", "<a href=/a>on</a>"),
        "/a": page("A", "<a href=/b>on</a>"),
        "/b": page("B", f"<p>{HER} {said(1, 30)}</p><a href=/c>on</a>"),
    }
    site, late = web.site(routes), web.site({"/": reply(503)})
    seeds, once = [site.url(), late.url()], policy(limits={"retries": 0})
    collection.run(seeds, depth=2, policy=once)
    collection.withdraw(person=HER, erase=True)
    late.routes["/"] = page("Late", f"<a href={site.url('/b')}>on</a>")
    [gap] = collection.resume().shortfalls
    assert gap.what.startswith("the links of 1 page were not followed")
    assert collection.refresh().complete and "/c" in site.pages


def test_a_feeds_terms_do_not_carry_a_withdrawn_name_into_a_bundle(web, collection, tmp_path):
    site = web.site({"/news/meet-zenobia-quarrington": page("News", f"<p>{said(1, 40)}</p>")})
    link = site.url("/news/meet-zenobia-quarrington")
    terms = '<r:license><r:prohibits type="usage">all</r:prohibits></r:license>'
    item = f'<item><link>{link}</link><r:content url="{link}">{terms}</r:content></item>'
    feed = f'<rss xmlns:r="https://rslstandard.org/rsl"><channel>{item}</channel></rss>'
    site.routes["/feed"] = reply(200, feed, {"Content-Type": "application/rss+xml"})
    collection.run(site.url("/feed"), policy=policy())
    collection.withdraw(person=HER)
    collection.audit(bundle=tmp_path / "all.wacz", bodies=True, html=tmp_path / "audit.html")
    shown = unpacked((tmp_path / "all.wacz").read_bytes()) + (tmp_path / "audit.html").read_bytes()
    assert b"terms-listed" in shown and b"quarrington" not in shown.lower()
