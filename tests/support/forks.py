"""Real processes that start at once, because they are forked from one that has done the imports.

Starting Python and importing take a second, which is most of a short command's time.
"""

import inspect
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from multiprocessing import connection

from tests.support.pool import replace_pool

FORKS = multiprocessing.get_context("forkserver")
PRELOADED = [__name__, "tests.support.warm"]
FORKS.set_forkserver_preload(PRELOADED)
_REAPING = threading.Lock()  # an exit status can be read only once, and starting a process reads them too


class Forked(subprocess.Popen):
    """Stands in for `Popen` where the command is `python -m MODULE`."""

    def __init__(self, args, *, real_workers=False, **options):
        self._real_workers = real_workers
        super().__init__(args, **options)

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        assert given["preexec_fn"] is None, "a function cannot be sent to the fork server"
        ends = (given["p2cread"], given["c2pwrite"], given["errwrite"])
        # A Connection takes its descriptor along to the other process.
        streams = [connection.Connection(os.dup(own if end < 0 else end)) for own, end in enumerate(ends)]
        self._process = FORKS.Process(
            target=_run,
            args=(self.args[self.args.index("-m") + 1 :], streams),
            kwargs={
                "folder": given["cwd"] or os.curdir,
                "environment": dict(os.environ if given["env"] is None else given["env"]),
                "start_new_session": given["start_new_session"],
                "real_workers": self._real_workers,
            },
        )
        with _REAPING:
            self._process.start()
        self.pid = self._process.pid
        for stream in streams:
            stream.close()
        pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        self._close_pipe_fds(*(given[name] for name in pipes))

    def poll(self):
        with _REAPING:
            self.returncode = self._process.exitcode
        return self.returncode

    def wait(self, timeout=None):
        if not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


def _run(words, streams, *, folder, environment, start_new_session, real_workers):
    if start_new_session:
        os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # so that it heeds the new TMPDIR
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv = list(words)
    replace_pool(real=real_workers)
    runpy.run_module(words[0], run_name="__main__")
