import gc
import os
import runpy
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from collector.collection import Collection
from collector.web import tasks
from collector.workspace.workers import Workers
from tests.support import pool
from tests.support.command import Command
from tests.support.forks import Forked
from tests.support.storage import lighten_storage
from tests.support.web import Web

GUARD = Path(__file__).parent / "support" / "guard"

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
pool.replace_pool()
lighten_storage()
tasks.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": Forked})  # for the service's long work
gc.disable()  # until the tests are collected

# A test must never write to a cluster or a webhook that the developer's shell points at.
for name in (
    "COLLECTOR_DATABASE_URL",
    "COLLECTOR_ARCHIVE_URL",
    "COLLECTOR_PROXY_LOGIN",
    "COLLECTOR_NOTIFY_URL",
):
    os.environ.pop(name, None)

# Other tests use the other cores, so a numerical library's threads would only spin while they wait for one.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

# The one test that calls the real model API has to be asked for by name.
if not os.environ.get("COLLECTOR_TEST_REAL_API"):
    runpy.run_path(str(GUARD / "sitecustomize.py"))
    os.environ["PYTHONPATH"] = str(GUARD)
    # No test needs the public authorities, whose certificates every HTTP client would spend 25 ms reading.
    # The S3 client refuses an empty list, so it holds one authority, whose key was never kept.
    os.environ["SSL_CERT_FILE"] = str(GUARD / "no_one.crt")
    os.environ.pop("SSL_CERT_DIR", None)
    for name in [
        name for name in os.environ if name.startswith("ANTHROPIC_") or name.lower().endswith("_proxy")
    ]:
        del os.environ[name]


def pytest_collection_finish():
    gc.freeze()  # what the imports made stays for good, so the garbage collector need not walk it
    gc.set_threshold(50_000, 5, 20)  # as the command has it
    gc.enable()


def pytest_sessionfinish():
    gc.freeze()  # or pytest and Python would search it all for cycles, only to exit


@pytest.fixture(scope="session")
def config_folders(tmp_path_factory):
    return tmp_path_factory.mktemp("configs")


@pytest.fixture(autouse=True)
def own_config_folder(config_folders, monkeypatch):
    """No test may touch the developer's signing key."""
    monkeypatch.setenv("XDG_CONFIG_HOME", tempfile.mkdtemp(dir=config_folders))


@pytest.fixture
def real_workers(monkeypatch):
    """Commands from `cli.start` always have them."""
    monkeypatch.setattr(Workers, "run", pool.IN_PROCESSES)


@pytest.fixture
def web():
    web = Web()
    yield web
    web.close()


@pytest.fixture
def collection(tmp_path):
    with Collection(tmp_path / "collection") as collection:
        yield collection


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)
