"""Time and memory of a command, children included."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

COLLECTOR = (sys.executable, "-m", "collector")


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the proportional set sizes of the process and its children, summed
    open_files: int  # the peak in the main process


def measure(*command, cwd, statuses=(0,)):
    started, before = time.perf_counter(), os.times()
    megabytes, open_files = 0, 0
    with (cwd / "output.txt").open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=output)
        next_look = started + 0.5
        while process.poll() is None:
            if time.perf_counter() > next_look:
                next_look += 0.5
                with suppress(OSError):  # it may end between two reads
                    megabytes = max(megabytes, kilobytes(process.pid) / 1024)
                    open_files = max(open_files, len(list(Path(f"/proc/{process.pid}/fd").iterdir())))
            time.sleep(0.004)
    seconds, after = time.perf_counter() - started, os.times()
    if process.returncode not in statuses:
        raise SystemExit(
            f"{command} ended with {process.returncode}:\n{(cwd / 'output.txt').read_text()[-2000:]}"
        )
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Measured(seconds, cpu, megabytes, open_files)


def kilobytes(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own + sum(map(kilobytes, children(pid)))


def cpu_seconds_with_children(pid):
    """Those that have ended count, and so do those that still run."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    running = sum(map(cpu_seconds_with_children, children(pid)))
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + running


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [child for file in files for child in file.read_text().split()]
