"""Three workers share out an archive's files, and one is killed in the middle."""

import threading
from pathlib import Path

from collector.collection import Collection
from collector.ledger.events import Imported
from tests.support.archives import in_ranges, story, warc
from tests.support.audits import failing
from tests.support.policies import policy
from tests.support.servers import Crew
from tests.support.web import page


def test_each_capture_is_taken_once_though_a_worker_is_killed(environment, web, tmp_path):
    site = web.site({"*": page()})
    files = {f"{f}.warc.gz": [story(site.url(f"/p{f}x{n}")) for n in range(12)] for f in range(6)}
    killed, once = [], threading.Lock()

    def serve(data):
        def answer(hit):
            if not hit.headers["range"].startswith("bytes=0-") and once.acquire(blocking=False):
                killed.append(_owner(hit, workers))
                killed[0].kill()
            return in_ranges(data)(hit)

        return answer

    routes = {f"/{name}": serve(warc(captures)) for name, captures in files.items()}
    archive = web.site(routes | {"/paths": in_ranges("\n".join(files).encode())})
    with Crew(environment, tmp_path) as crew, Collection() as collection:
        workers = crew.bring_to(3)
        small_ranges = policy(limits={"response_bytes": 3000}, pace={"connections": 4})
        report = collection.replay(archive.url("/paths"), policy=small_ranges)
        assert (report.complete, len(killed), len(crew.alive), site.hits) == (True, 1, 2, [])
        with collection.workspace.read() as ledger:
            taken = [each.url for each in ledger.stream(Imported)]
        assert sorted(taken) == sorted(each.url for captures in files.values() for each in captures)
        assert len(list(collection.records())) == len(taken)
        assert not failing(collection.audit())


def _owner(hit, workers):
    """Return the worker at the other end of a request's connection."""
    port = f":{hit.connection.getpeername()[1]:04X}"
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    names = {f"socket:[{each[9]}]" for each in sockets if each[1].endswith(port)}
    return next(
        worker
        for worker in workers
        if any(each.resolve().name in names for each in Path(f"/proc/{worker.pid}/fd").iterdir())
    )
