"""A plugin that runs any test on a cluster of its own: `pytest -p tests.support.on_cluster TEST`.

The test's default workspace is then a new database and bucket, with one worker. As on another machine,
that worker has neither the test's folder nor its keys, and knows nothing of what the test patches.
"""

import os
import shutil
from contextlib import ExitStack
from functools import partial

import pytest

from collector.workspace.core import LEDGER
from tests.support import forks
from tests.support.command import Command
from tests.support.servers import Servers, move_in

forks.FORKS.set_forkserver_preload([*forks.PRELOADED, "collector.jobs.cluster.worker", "psycopg"])


@pytest.fixture(scope="session")
def servers():
    with Servers() as servers:
        yield servers.start()


@pytest.fixture(autouse=True)
def on_cluster(request, tmp_path, tmp_path_factory, monkeypatch):
    if request.path.parent.name == "cluster":  # these set up their own
        yield
        return
    for name, value in request.getfixturevalue("servers").new_collection().items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    if "model" in request.fixturenames:
        request.getfixturevalue("model")  # it may put its address in the environment
    elsewhere, workers = tmp_path_factory.mktemp("worker"), ExitStack()
    output = elsewhere / "output"
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path_factory.mktemp("keys"))}

    def start_worker():
        with output.open("a") as log:
            options = {"env": environment, "stdout": log, "stderr": log}
            worker = Command(elsewhere).start("worker", real_workers=False, **options)
        workers.callback(worker.wait)
        workers.callback(worker.kill)

    def and_move_in(copy, *arguments, **options):
        """Some tests start from a copy of a workspace."""
        copied = copy(*arguments, **options)
        if ((folder := tmp_path / "collection") / LEDGER).exists():
            workers.close()
            move_in(folder)
            shutil.rmtree(folder)
            start_worker()
        return copied

    for name in ("copytree", "unpack_archive"):
        monkeypatch.setattr(shutil, name, partial(and_move_in, getattr(shutil, name)))
    with workers:
        start_worker()
        yield
    said = output.read_text()
    assert "Traceback" not in said, said
