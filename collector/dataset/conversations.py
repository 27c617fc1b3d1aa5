"""What an export must know of conversations: which rows are one thread, one post, or show unknown posters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from collector.dataset.candidates import Candidates
from collector.dataset.counts import ExportCounts
from collector.dataset.rows import DatasetRow
from collector.ledger.codec import digest
from collector.ledger.records import LISTING, Record
from collector.page.posts.names import thread_key
from collector.page.words import words_of
from collector.values import People, Schema
from collector.workspace.scratch import Shelf

UNNAMED = "posters-not-found"
UNNAMED_NOTE = "Rows left out because they hold a conversation whose posters could not be found: {:,}."
_QUOTED_LINE = re.compile(r"(?m)^[ \t]*>.*")
_OPENING_WORDS = 20


class Conversations:
    """Answers for one export's records, from what was found on their pages."""

    def __init__(
        self, schema: Schema, people_of: Callable[[str], People], *, has_personal_field: bool
    ) -> None:
        """`people_of` gives what was found on a page, by its request."""
        self._of_posts, self._people_of, self._has_personal_field = (
            schema.of_posts,
            people_of,
            has_personal_field,
        )

    def is_digest(self, record: Record) -> bool:
        """Return whether a record's page only repeats posts from threads, and so is a listing."""
        return self._people_of(record.request).is_digest

    def shows_unknown_posters(self, record: Record) -> bool:
        """Return whether a record draws on posts whose posters were not found, and so have no pseudonym."""
        unnamed = self._people_of(record.request).unnamed
        if unnamed is None or (self._has_personal_field and not self._of_posts):  # the user has found them
            return False
        blocks = (block for each in record.evidence.values() for block in each.blocks)
        return any(unnamed[0] <= block <= unnamed[1] for block in blocks)

    def thread(self, record: Record, row: DatasetRow) -> str:
        """Return a key that the rows of one thread share, or "" for a row of none."""
        if self.is_digest(record):
            return ""
        title = row.data.get("thread") if self._of_posts else None
        key = thread_key(title) if title else self._people_of(record.request).thread
        return digest(row.site, key) if key else ""

    def post(self, row: DatasetRow) -> tuple[str, ...]:
        """Return the keys by which a post is known on another page: by its link, and by its thread."""
        if not self._of_posts:
            return ()
        data, words = row.data, words_of(row.data.get("text") or "")
        said = row.site, row.superseded, data.get("author")
        opening = words[:_OPENING_WORDS] or data.get("quoted")  # a list of posts may cut them short
        by_thread = digest(*said, opening, thread_key(data.get("thread") or ""), str(data.get("date"))[:10])
        return (by_thread, digest(*said, data["link"])) if data.get("link") else (by_thread,)

    def own_text(self, record: Record, row: DatasetRow) -> str | None:
        """Return the text by which a reply is told from what it quotes, or None if the row is no reply."""
        if self._of_posts:
            return "\n".join(str(row.data.get(name) or "") for name in ("author", "date", "text"))
        return _QUOTED_LINE.sub("", row.text) if self._people_of(record.request).thread else None


def repeated_posts(rows: Candidates) -> Iterator[tuple[int, int]]:
    """Yield each row that repeats a post from another page, with the row that stays: the thread's own."""
    firsts = Shelf[int]()
    for is_listing in (False, True):
        for row in (row for row in rows.kept() if row.post and (LISTING in row.flags) == is_listing):
            earlier = (number for number in map(firsts.get, row.post) if number is not None)
            if (first := next((n for n in earlier if rows[n].request != row.request), None)) is not None:
                yield row.number, first
            else:
                for key in row.post:
                    firsts[key] = row.number


def pseudonyms_statement(counts: ExportCounts, *, bylines_stay: bool) -> str:
    """Return the datasheet's paragraph on pseudonyms, which claims no more than was done."""
    given, left_out = counts.masked["pseudonym"], counts.gates["personal-details"].reasons.get(UNNAMED, 0)
    said = "None was given: no row was found to name a poster, a commenter or a reviewer."
    if given:
        said = (
            "Posters' names, and those in `x-personal` fields, were replaced by `person-` and a keyed hash, "
            f"{given:,} in all. A name that was not recognised as a poster's stays. "
            + ("So does an article's byline. " if bylines_stay else "")
            + "This is not anonymity: a row's page may still show the name."
        )
    return f"**Pseudonyms.** {said}" + (f" {UNNAMED_NOTE.format(left_out)}" if left_out else "")
