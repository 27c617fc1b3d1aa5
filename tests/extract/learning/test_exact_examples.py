"""Learning keeps times and long numbers exact, and never spoils the rules that it would replace."""

import errno
import os

import pytest

from collector.errors import StorageError
from tests.support.lessons import MENU, TEXT

FIELDS = {"post": {"type": "integer"}, "sent": {"type": "string", "format": "date-time"}}
FIRST = 1234567890123456780


@pytest.fixture
def posts(school):
    pages = {
        f"/{n}": f'<html lang="en"><body>{MENU}<main><h1>Post</h1><p class="root">{FIRST - 1}</p>'
        f'<p class="id">{FIRST + n}</p><p class="sent">{n + 10} Mar 2025 22:0{n}:00 +0100</p>'
        f"<p>{TEXT}</p></main></body></html>"
        for n in range(5)
    }
    school.hold(pages, FIELDS)
    return school


@pytest.mark.parametrize("form", ["2025-03-1{n}T22:0{n}:00+01:00", "2025-03-1{n} 22:0{n}"])
def test_an_iso_example_teaches_a_time_in_the_page_s_words(posts, form):
    posts.teach(*((f"/{n}", {"post": str(FIRST + n), "sent": form.format(n=n)}) for n in range(3)))
    assert [record.data for record in posts.extract()] == [
        {"post": FIRST + n, "sent": f"2025-03-1{n}T22:0{n}:00+01:00"} for n in range(5)
    ]


def test_a_full_disk_leaves_the_earlier_rules(posts, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    examples = [(f"/{n}", {"post": FIRST + n}) for n in range(3)]
    posts.teach(*examples[:2])
    earlier = posts.out.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space"):
        patch.setattr("collector.output.os.fsync", full)
        posts.teach(*examples)
    assert posts.out.read_bytes() == earlier
    posts.teach(*examples)
    assert posts.out.read_bytes() != earlier
