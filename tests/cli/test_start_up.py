"""A command loads only what it needs. One stray import once cost every `run` half a second."""

import subprocess
import sys

from collector.cli import MODULES


def test_the_commands_load_no_subsystem_until_they_run():
    modules = ", ".join(f"collector.cli.{name}" for name in MODULES)
    listing = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    assert "collector.cli.report" in loaded
    assert not loaded & {"collector.results", "collector.collection", "sqlalchemy", "numpy"}


def test_a_crawl_loads_nothing_that_only_other_work_needs():
    listing = "import sys, collector.collection, collector.jobs.lifecycle; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    assert "collector.crawl.gate" in loaded
    assert not loaded & {"alembic", "warcio", "jsonschema", "numpy"}
