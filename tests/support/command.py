"""The `collector` command, run in a process and a folder of its own."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from collector.cli import MODULES, main
from tests.support.pool import replace_pool

# Importing takes most of a short command's time, so processes are forked from one that has done it.
FORKS = multiprocessing.get_context("forkserver")
PRELOADED = [
    __name__,
    "alembic.command",
    "collector.results",
    "collector.audit.run",
    "collector.extract.run",
] + [f"collector.cli.{name}" for name in MODULES]
FORKS.set_forkserver_preload(PRELOADED)
PATIENCE_SECONDS = 180


class Command:
    """Its default workspace is the `collection` fixture's."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, **options):
        """From a cold start, as a shell would."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        command = [sys.executable, "-m", "collector", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, text=True, **(pipes | options))

    def __call__(self, *words, expect=0, cold=False, **options):
        done = self._cold(words, options) if cold or options else self._forked(words)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def rows(self, *words, expect=0):
        return [json.loads(line) for line in self(*words, "--json", expect=expect).stdout.split("\n") if line]

    def _cold(self, words, options):
        process = self.start(*words, **options)
        printed = process.communicate(timeout=PATIENCE_SECONDS)
        return subprocess.CompletedProcess(words, process.returncode, *printed)

    def _forked(self, words):
        with tempfile.TemporaryDirectory() as name:
            outputs = [Path(name, "stdout"), Path(name, "stderr")]
            process = fork(words, self.folder, os.environ, outputs)
            process.join(PATIENCE_SECONDS)
            if process.is_alive():
                process.kill()
            return subprocess.CompletedProcess(
                words, process.exitcode, *(file.read_text() for file in outputs)
            )


def fork(words, folder, environment, outputs):
    process = FORKS.Process(target=_run, args=(list(map(str, words)), folder, dict(environment), outputs))
    process.start()
    return process


def _run(words, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["collector", *words]
    replace_pool()
    main()
