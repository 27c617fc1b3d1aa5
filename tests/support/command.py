"""The `collector` command, run in a process and a folder of its own."""

import json
import subprocess
import sys

from tests.support.forks import Forked

PATIENCE_SECONDS = 180


class Command:
    """Its default workspace is the `collection` fixture's."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, cold=False, real_workers=True, **options):
        """With `cold`, a new Python starts, as from a shell. The options are those of `Popen`."""
        command = [sys.executable, "-m", "collector", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        options = {"cwd": self.folder, "text": True} | pipes | options
        if cold or "preexec_fn" in options:
            return subprocess.Popen(command, **options)
        return Forked(command, real_workers=real_workers, **options)

    def __call__(self, *words, expect=0, **options):
        with self.start(*words, real_workers=False, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        assert process.returncode == expect, f"{stdout}{stderr}"
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def rows(self, *words, expect=0):
        return [json.loads(line) for line in self(*words, "--json", expect=expect).stdout.split("\n") if line]
