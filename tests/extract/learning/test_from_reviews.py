"""`learn --corrections`: what people judged amends the job's schema, and nothing else teaches."""

import pytest

from collector.errors import UsageError
from tests.support.datasets import prose
from tests.support.lessons import BOOK, MENU, TEXT, book, book_page

HELP = f'<html><body>{MENU}<div class="help"><h1>How to order</h1><p>Write to us.</p></div></body></html>'


def correct(collection, record, field, value):
    collection.judge(record.id, field, "wrong", by="A", correction=value)


def test_only_judged_values_teach(school, collection):
    wrong = TEXT | {"x-css": "td"}  # which finds the first label
    school.hold({f"/{n}": book_page(book(n)) for n in range(6)}, {"by": wrong, "code": wrong})
    with pytest.raises(UsageError, match="no corrections"):
        collection.learn(corrections=True, out=school.out)
    for n, record in enumerate(school.records()[:3]):
        correct(collection, record, "by", book(n)["author"])
    with pytest.raises(UsageError, match=r"by cannot be learned.*own selector"):
        collection.learn(corrections=True, out=school.out)

    school.schema.write_text(
        '{"type": "object", "properties": {"by": {"type": "string"}, "code": {"type": "string"}}}'
    )
    report = collection.learn(schema=school.schema, corrections=True, out=school.out)
    assert (report.teacher, report.preview.lost) == ("3 reviewed records", 6)
    records = school.extract()
    assert [each.data for each in records] == [{"by": book(n)["author"]} for n in range(6)]
    assert {each.fields["code"] for each in records} == {"no-rule"}


def test_what_was_not_corrected_is_read_as_before(school, collection):
    pages = {f"/{n}": book_page(book(n)) for n in range(3)} | {"/help": HELP}
    school.hold(pages, {"title": TEXT, "code": TEXT, "price": BOOK["price"]})
    before = school.records()
    for n in range(2):
        correct(collection, before[n], "code", book(n)["isbn"])
    preview = collection.learn(corrections=True, out=school.out).preview
    assert (preview.pages, preview.changed, preview.lost) == (4, 3, 0)
    assert (preview.changes[2].before, preview.changes[2].fields) == (
        before[2].id,
        {"code": (None, book(2)["isbn"])},
    )
    after = school.extract()
    assert [each.data for each in after[:3]] == [before[n].data | {"code": book(n)["isbn"]} for n in range(3)]
    assert after[3].data == before[3].data == {"title": "How to order"}


def test_corrections_amend_learned_rules(school, collection):
    school.hold({f"/{n}": book_page(book(n)) for n in range(3)}, {"heading": TEXT, "by": TEXT})
    school.teach(("/0", {"heading": book(0)["title"], "by": book(0)["isbn"]}))
    correct(collection, school.extract()[1], "by", book(1)["author"])
    report = collection.learn(corrections=True, out=school.out)
    assert report.teacher == "1 example, then 1 reviewed record"
    assert [each.data for each in school.extract()] == [
        {"heading": book(n)["title"], "by": book(n)["author"]} for n in range(3)
    ]


def test_a_corrected_post_lends_nothing_to_the_other_posts(school, collection):
    def thread(n):
        posts = "".join(
            f'<article class="post" id="post-{at}"><a class="author" href="/u/{at}">{book(at)["author"]}</a>'
            f'<time datetime="2024-03-0{at + 1}T10:00">{at + 1} March 2024</time>'
            f"<b>{book(at + 9)['author']}</b>"
            f'<div class="content"><p>{prose(f"{n} {at}", 30)}.</p></div></article>'
            for at in range(4)
        )
        return f"<html lang=en><body><h1>{book(n)['title']}</h1><main>{posts}</main></body></html>"

    other = thread(1).replace("article", "section").replace("main>", "form>")
    school.hold({"/0": thread(0), "https://other.example/1": other}, {"by": TEXT})
    collection.replay(schema="post")
    before = school.records()
    for at in range(3):
        correct(collection, before[at], "author", book(at + 9)["author"])
    collection.learn(corrections=True, out=school.out)
    after = school.extract()
    assert [each.data["author"] for each in after[:4]] == [book(at + 9)["author"] for at in range(4)]
    assert {(each.status, each.fields["text"]) for each in after[:4]} == {("partial", "no-rule")}
    assert [each.data for each in after[4:]] == [each.data for each in before[4:]]
