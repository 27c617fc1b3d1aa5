"""The audit's findings on captures from an archive and on pictures, each from a job that was altered."""

import pytest

from tests.support import pictures
from tests.support.archives import Capture, common_crawl, story
from tests.support.audits import audit, tamper
from tests.support.policies import policy
from tests.support.web import page, text

PAGE = "kind = 'import' AND json_extract(CAST(body AS TEXT), '$.url') = 'http://paper.localhost/a'"
JOB = "kind = 'job-started'"
OTHER_ROBOTS = """(SELECT json_array(json_extract(CAST(body AS TEXT), '$.id')) FROM events
    WHERE kind = 'import' AND CAST(body AS TEXT) LIKE '%"url":"http://other.localhost/robots.txt"%')"""


def said_after(collection, *changes):
    """What the audit says once each change, of an event's key to an SQL value, has been made."""
    assert not audit(collection.path).findings
    for events, key, value in changes:
        changed = f"CAST(json_set(CAST(body AS TEXT), '$.{key}', json({value})) AS BLOB)"
        tamper(collection.path, f"UPDATE events SET body = {changed} WHERE {events}")
    return "\n".join(map(str, audit(collection.path).findings))


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ([(PAGE, "rules", "'[]'")], "without regard to the robots.txt that the archive had given"),
        ([(PAGE, "rules", OTHER_ROBOTS)], "another site's robots.txt"),
        (
            [(PAGE, "rules", "'[]'"), (PAGE, "url", """'"http://third.localhost/a"'""")],
            "before its site's robots.txt had been looked up",
        ),
        ([(PAGE, "carried_by", "'null'")], "no logged answer of the archive had brought it"),
        ([(JOB, "archive.data", """'"http://elsewhere.localhost/"'""")], "which has no such address"),
        ([(JOB, "skip", """'["/a"]'""")], "--skip names /a"),
        ([(JOB, "follow", """'["/b"]'""")], "no --follow pattern names it"),
    ],
)
def test_a_capture_from_an_archive(collection, web, changes, finding):
    hosts = ("http://paper.localhost", "http://other.localhost")
    captures = [Capture(f"{host}/robots.txt", text("User-agent: *\nDisallow: /x")) for host in hosts]
    captures += [story(f"{host}/", None, "/a") for host in hosts] + [story(f"{hosts[0]}/a")]
    declared = policy(archives={"old": common_crawl(web, captures)[1]})
    collection.run([f"{host}/" for host in hosts], archive="old", policy=declared, depth=1, extract=False)
    assert finding in said_after(collection, *changes)


def test_a_picture_that_its_page_does_not_show(collection, web):
    site = web.site({"/": page(body="<img src=/1.jpg alt=Boats>"), "/1.jpg": pictures.served(1)})
    pictures.collect(collection, site.url())
    moved = ("kind = 'intent' AND CAST(body AS TEXT) LIKE '%1.jpg%'", "url", f"""'"{site.url("/2.jpg")}"'""")
    assert "a picture of a page that does not show it" in said_after(collection, moved)
