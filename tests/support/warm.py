"""The fork server runs a small study once, which imports what commands share and fills their caches."""

import gc
import importlib
import os
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from collector.cli import MODULES, build
from tests.support.policies import policy_file
from tests.support.pool import replace_pool
from tests.support.storage import lighten_storage
from tests.support.web import Web, page, text


def study(site):
    run = f"run {site.url()} --depth 1 --policy {policy_file(Path('policy.json'))}"
    for line in (run, "jobs", "records", "log", "audit", "export dataset"):
        words = line.split()
        CliRunner().invoke(build(words[0]), words)


gc.disable()
lighten_storage()
replace_pool()
for name in ("results", "web.operations", "dataset.withdraw", *(f"cli.{each}" for each in MODULES)):
    importlib.import_module(f"collector.{name}")
with (
    suppress(Exception),  # a fault in the program is for the tests to report
    tempfile.TemporaryDirectory() as folder,
    chdir(folder),
    mock.patch.dict(os.environ, {"XDG_CONFIG_HOME": folder}, clear=True),  # so it cannot reach a cluster
    closing(Web()) as web,
):
    study(web.site({"/robots.txt": text("User-agent: *\nDisallow: /b"), "*": page("/a", "/b")}))
gc.collect()
gc.freeze()
gc.enable()
