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
