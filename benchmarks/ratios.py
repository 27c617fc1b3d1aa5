"""What the rows of `python -m benchmarks` share: their setting, and the form of their results."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.measure import Measured

CHECKOUT = Path(__file__).parent.parent
HEADING = (
    "| Work | Against | Wall s, ours | theirs | Ratio | CPU s, ours | theirs | Ratio | Peak MB |\n"
    + "|---" * 9
    + "|"
)


@dataclass
class Bench:
    seed: int
    rounds: int
    peer_python: Path
    pages: Path | None
    datatrove_python: Path = CHECKOUT / ".venv-peers/datatrove/bin/python"  # it needs an older trafilatura


@dataclass
class Comparison:
    work: str
    against: str
    ours: list[Measured]
    theirs: list[Measured]

    def __str__(self):
        """A row of the table. A ratio above 1 is in our favour."""
        cells = [self.work, self.against]
        for figure in ("seconds", "cpu_seconds"):
            ours, theirs = (median(getattr(run, figure) for run in side) for side in (self.ours, self.theirs))
            cells += (f"{value:.2f}" for value in (ours, theirs, theirs / ours))
        megabytes = max(run.megabytes for run in self.ours)
        return f"| {' | '.join(cells)} | {f'{megabytes:.0f}' if megabytes else ''} |"


def compile_all(*folders):
    """As an installation does. Where Python keeps no bytecode, each start would otherwise pay for it."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", *folders], check=True)
