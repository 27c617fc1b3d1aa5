"""Short ways to crawl in a test, and to read what came of it."""

import gzip
from itertools import pairwise

from warcio.archiveiterator import ArchiveIterator

from collector.values import Role
from tests.support.policies import policy


def crawl(
    collection, seeds, *, depth=0, identities=None, sitemaps=False, extract=False, declare=None, **sections
):
    """`declare` is the policy's `identities`, and `sections` are its other keys."""
    declared = policy(**sections, **({"identities": declare} if declare else {}))
    return collection.run(
        seeds, policy=declared, depth=depth, identities=identities, sitemaps=sitemaps, extract=extract
    )


def page_rows(collection, **wanted):
    return [row for row in collection.log(**wanted) if row.role is Role.PAGE]


def endings(collection, site, **wanted):
    """Each path's last (outcome, reason)."""
    rows = page_rows(collection, host=site.host, **wanted)
    return {row.url.removeprefix(site.origin): (row.outcome, row.reason) for row in rows}


def sending_gaps(collection):
    """Seconds between one request's leaving and the next's. A busy test server would blur its own times."""
    times = sorted(row.at for row in collection.log() if row.sent)
    return [(later - earlier).total_seconds() for earlier, later in pairwise(times)]


def capture_files(collection):
    """The WARC files that hold responses, oldest first. An extraction writes files of its own."""
    files = sorted((collection.path / "warc").glob("*.warc.gz"))
    return [file for file in files if b"WARC-Type: response" in gzip.decompress(file.read_bytes())]


def warc_records(collection, url=None):
    """(WARC headers, block) for each record, as another tool reads them."""
    found = []
    for path in sorted((collection.path / "warc").glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, no_record_parse=True):
                found.append((dict(record.rec_headers.headers), record.raw_stream.read()))
    found.sort(key=lambda record: record[0]["WARC-Date"])
    return [(headers, block) for headers, block in found if url in (None, headers.get("WARC-Target-URI"))]
