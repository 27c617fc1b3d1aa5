import asyncio
import gzip
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from warcio.archiveiterator import ArchiveIterator

from collector.audit.run import audit_workspace
from collector.collection import Collection
from collector.dataset.withdraw import withdraw
from collector.errors import CollectorError
from collector.options.audit import AuditOptions
from collector.workspace.recorder import recording
from collector.workspace.warc.records import NewRecord, pack, record_uri
from tests.support.crawls import crawl
from tests.support.datasets import prose
from tests.support.models import CLAUDE, StandIn, said
from tests.support.policies import policy
from tests.support.web import Web, page, reply, text

GONE, KEPT, RULES = b"Zanzibarquux", b"Keptharbour", b"Disallow: /sealed"
# It dies at the named call, with no chance to tidy up.
KILLED = """
import os, pkgutil, signal, sys
from pathlib import Path
from collector.dataset.withdraw import withdraw
from collector.workspace.core import Workspace
owner, _, name = sys.argv[2].rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
withdraw(Workspace(Path(sys.argv[1])), "gone.localhost", "The owner asked.", erase=True)
"""


def story(word):
    def answer(hit):
        if "if-none-match" in hit.headers:
            return reply(304, "", {"Content-Length": None})
        return page(title=word.decode(), body=f"<p>{prose(hit.url)}</p>", headers={"ETag": '"1"'})

    return answer


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    """Two sites, each with a first capture and a revisit, extracted with and without a model."""
    folder, web = tmp_path_factory.mktemp("erasure"), Web()
    model = StandIn(lambda call: {"title": said((GONE if GONE.decode() in call.page else KEPT).decode())})
    gone = web.site({"*": story(GONE), "/robots.txt": text(b"User-agent: *\n" + RULES)}, name="gone")
    kept = web.site({"*": story(KEPT)}, name="kept")
    seeds = [site.url(path) for path in ("/1", "/2") for site in (gone, kept)]
    with (
        pytest.MonkeyPatch.context() as patch,
        closing(web),
        closing(model),
        Collection(folder / "w") as collection,
    ):
        for name, value in {**model.environment, "XDG_CONFIG_HOME": str(folder)}.items():
            patch.setenv(name, value)
        crawl(collection, seeds, extract=True)
        collection.replay(model=CLAUDE)
        crawl(collection, seeds, extract=True)
    return folder / "w"


@pytest.fixture
def collection(collected, tmp_path):
    with Collection(shutil.copytree(collected, tmp_path / "w")) as collection:
        yield collection


def everything(collection):
    """Read by another process: closing a descriptor here would drop SQLite's locks."""
    files = [path for path in collection.path.rglob("*") if path.is_file()]
    plain = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
    return plain + b"".join(gzip.decompress(path.read_bytes()) for path in files if path.suffix == ".gz")


def findings(collection):
    return asyncio.run(audit_workspace(collection.path, AuditOptions(), lambda _: None)).findings


def erase(collection, target="gone.localhost"):
    return withdraw(collection.workspace, target, "The owner asked.", erase=True)


def test_the_bytes_are_gone_and_all_else_still_works(collection):
    assert GONE in everything(collection)
    held = erase(collection).held
    assert (held.captures, held.records, held.model_calls) == (4, 6, 4)
    left = everything(collection)
    assert GONE not in left
    assert KEPT in left
    assert RULES in left
    assert findings(collection) == []
    for path in (collection.path / "warc").iterdir():
        with path.open("rb") as file:
            assert next(ArchiveIterator(file)).rec_type == "warcinfo"
    for job in collection.jobs():
        assert [collection.trace(r.id).record.data["title"] for r in collection.records(job.id)] == [
            KEPT.decode()
        ] * 2
    assert collection.replay().complete
    assert [record.data["title"] for record in collection.records()] == [KEPT.decode()] * 2
    assert erase(collection).held.captures == 0
    erase(collection, "kept.localhost")
    assert KEPT not in everything(collection)
    assert findings(collection) == []


@pytest.mark.parametrize(
    "call", ["collector.workspace.private_lists.erase_lines", "collector.workspace.warc.folder.Folder.delete"]
)
def test_a_kill_on_either_side_of_the_commit_loses_nothing(collection, call):
    killed = subprocess.run([sys.executable, "-c", KILLED, collection.path, call], env=os.environ)
    assert killed.returncode == -signal.SIGKILL
    assert (
        sum(KEPT.decode() == collection.trace(r.id).record.data["title"] for r in collection.records()) == 2
    )
    erase(collection)
    assert GONE not in everything(collection)
    assert findings(collection) == []


def test_it_refuses_while_a_writer_is_live(collection):
    async def beside_a_writer():
        async with recording(collection.workspace):
            erase(collection)

    with pytest.raises(CollectorError, match="the withdrawal holds, but nothing was erased"):
        asyncio.run(beside_a_writer())
    assert len(list(collection.records())) == 2
    assert GONE in everything(collection)


def test_a_reader_that_pins_the_old_pages_makes_it_fail_until_it_is_run_again(collection, monkeypatch):
    monkeypatch.setattr("collector.workspace.sql.sqlite.WAIT_FOR_READERS_SECONDS", 0.01)
    with closing(sqlite3.connect(collection.path / "ledger.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM records").fetchall()
        with pytest.raises(CollectorError, match="not finished"):
            erase(collection)
        reader.rollback()
        erase(collection)
        assert GONE not in everything(collection)


def test_a_revisit_takes_its_original_under_another_url_with_it(tmp_path):
    kind, digest = "application/http; msgtype=response", {"WARC-Payload-Digest": "sha1:SAME"}
    original = NewRecord("response", 1e9, kind, page(title=GONE.decode()), "https://a.example/1", digest)
    refers = {"WARC-Refers-To": record_uri(original.id), **digest}
    revisit = NewRecord("revisit", 1.1e9, kind, reply(200), "https://b.example/1", refers)
    other = NewRecord("response", 1e9, kind, page(title=KEPT.decode()), "https://a.example/2")
    (tmp_path / "in.warc.gz").write_bytes(pack([original, revisit, other]).data.read())
    with Collection(tmp_path / "w") as collection:
        collection.replay(tmp_path / "in.warc.gz", policy=policy())
        assert erase(collection, "b.example").entries == ("b.example", "a.example/1$")
        assert GONE not in everything(collection)
        assert [record.url for record in collection.records()] == ["https://a.example/2"]
        assert findings(collection) == []
