"""What depends on a key or a browser, when the command and the worker have different machines' files."""

import gzip
import re
import shutil
import subprocess

import pytest

from collector.collection import Collection
from collector.errors import StorageError
from collector.values import Span
from collector.workspace.request_key import request_signer
from tests.crawl.test_signed_requests import AGENT, check_hits
from tests.dataset.test_people import HERS, PSEUDONYM, ZOFIA, blog, exported  # noqa: F401
from tests.support.chromium import chromium  # noqa: F401
from tests.support.crawls import crawl
from tests.support.servers import Crew, program
from tests.support.web import page, text


@pytest.fixture
def crew(environment, tmp_path):
    (tmp_path / "worker").mkdir()
    with Crew(environment | {"XDG_CONFIG_HOME": str(tmp_path / "worker/keys")}, tmp_path / "worker") as crew:
        crew.hire()
        yield crew


def test_a_workers_browser_signs_with_the_key_that_it_was_given(crew, web, chromium, monkeypatch, tmp_path):  # noqa: F811
    script = "r = new XMLHttpRequest(); r.open('GET', '/data', false); r.send(); document.title = r.response"
    script += "; document.querySelector('h1').textContent = r.response"
    site = web.site({"/": page(body=f"<script>{script}</script>"), "/data": text("Launched at dawn")})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "keys"))
    request_signer()
    with Collection() as collection:
        with pytest.raises(StorageError, match="copy it to every worker"):
            crawl(collection, site.url(), declare={"main": {"signature_agent": AGENT, "client": "browser"}})
        assert site.hits == []
        shutil.copytree(tmp_path / "keys", tmp_path / "worker/keys", dirs_exist_ok=True)
        assert collection.resume().complete and collection.replay(model="embedded").complete
        [record] = collection.records()
        assert record.data["title"] == "Launched at dawn"
        check_hits(collection, site.hits)


def test_machines_agree_on_pseudonyms_and_an_erased_name_is_nowhere(crew, blog, monkeypatch, tmp_path):  # noqa: F811
    blog.run(blog.comments)
    seen = []
    for machine in ("here", "there"):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / f"keys-{machine}"))
        with Collection() as collection:
            seen.append(
                {row["id"]: row["data"]["who"] for row in exported(collection, tmp_path / machine).rows}
            )
    assert seen[0] == seen[1] and len(set(seen[0].values())) == 4
    assert all(map(PSEUDONYM.fullmatch, seen[0].values()))

    with Collection() as collection:
        archive = collection.workspace.archive

        def stored():
            files = (
                gzip.decompress(archive.read(Span(name, 0, size))) for name, size in archive.sizes().items()
            )
            dump = [program("pg_dump"), crew.environment["COLLECTOR_DATABASE_URL"]]
            tables = subprocess.run(dump, check=True, capture_output=True, text=True).stdout
            return b"".join(files), b"".join(map(bytes.fromhex, re.findall(r"\\x([0-9a-f]+)", tables)))

        assert all(b"First." in each and HERS.search(each) for each in stored())
        collection.withdraw(person=ZOFIA, reason="She asked.", erase=True)
        assert not any(b"First." in each or "Wróblewska".encode() in each for each in stored())
        assert [finding for check in collection.audit().checks for finding in check.findings] == []
