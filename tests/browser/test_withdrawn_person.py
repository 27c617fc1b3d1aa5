"""A name that only a script puts on a page."""

from tests.support.visits import BROWSER, browse, page_of_type, scripted

SHOW = (
    "fetch('/crew').then(answer => answer.json())"
    ".then(crew => document.querySelector('p').append(` The skipper is ${crew[0]} ${crew[2]}.`))"
)


def test_it_leaves_records_and_screenshots_and_can_be_erased(shared, tmp_path):
    web, collection, _ = shared
    crew = page_of_type('["Tobiah", 1, "Quennell"]', "application/json")
    site = web.site({"/": scripted(SHOW), "/crew": crew})
    identities = {"declare": {"main": {}} | BROWSER, "identities": ["main", "browser"]}
    browse(collection, site.url(), **identities)
    collection.replay(schema="document")

    def shown(name):
        collection.compare(html=tmp_path / name)
        return (tmp_path / name).read_text() + repr(list(collection.records()))

    before = shown("before.html")
    assert "Tobiah Quennell" in before and "data:image/png" in before
    assert collection.withdraw(person="Tobiah Quennell").records_masked == 1
    after = shown("after.html")
    assert "The skipper is Withdrawn-Person" in after and "Quennell" not in after
    assert "data:image/png" not in after
    collection.withdraw(person="Tobiah Quennell", erase=True)
    left = {record.identity: record for record in collection.records()}
    assert ["capture-erased" in left[name].flags for name in ("main", "browser")] == [False, True]
    assert "Quennell" not in repr(left)
    assert not collection.audit().findings
