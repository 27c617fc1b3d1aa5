"""What the rows of `python -m benchmarks` share: their setting, and the form of their results."""

import io
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from benchmarks.measure import COLLECTOR, Measured

CHECKOUT = Path(__file__).parent.parent
RELEASE, RELEASE_COMMIT = "0.1.0", "2f33818"
_RELEASE_NEEDS = ("dateparser>=1.5", "protego>=0.7,<0.8")  # besides what we still use
HEADING = (
    "| Work | Against | Wall s, ours | theirs | Ratio | CPU s, ours | theirs | Ratio | Peak MB | Goal |\n"
    + "|---" * 10
    + "|"
)


@dataclass
class Bench:
    folder: Path  # for the whole run
    seed: int
    rounds: int
    peer_python: Path
    pages: Path | None
    datatrove_python: Path = CHECKOUT / ".venv-peers/datatrove/bin/python"  # it needs an older trafilatura

    @cached_property
    def versions(self):
        """The commands that start this checkout, and the release."""
        source, libraries = self.folder / "release", self.folder / "release-libraries"
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=CHECKOUT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source, filter="data")
        install = ("-m", "uv", "pip", "install", "--quiet", "--target", libraries, *_RELEASE_NEEDS)
        subprocess.run([sys.executable, *install], check=True)
        compile_all(source / "collector", libraries)
        return COLLECTOR, ("env", f"PYTHONPATH={source}:{libraries}", *COLLECTOR)


@dataclass
class Comparison:
    work: str
    against: str
    ours: list[Measured]
    theirs: list[Measured]
    goal: str

    def __str__(self):
        """A row of the table. A ratio above 1 is in our favour."""
        cells = [self.work, self.against]
        for figure in ("seconds", "cpu_seconds"):
            ours, theirs = (median(getattr(run, figure) for run in side) for side in (self.ours, self.theirs))
            cells += (f"{value:.2f}" for value in (ours, theirs, theirs / ours))
        megabytes = max(run.megabytes for run in self.ours)
        return f"| {' | '.join(cells)} | {f'{megabytes:.0f}' if megabytes else ''} | {self.goal} |"


def compile_all(*folders):
    """As an installation does. Where Python keeps no bytecode, each start would otherwise pay for it."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", *folders], check=True)
