"""A pytest plugin that fails the run if too few branches are taken in the code that enforces the rules.

Tracing slows Python down, so it is on only during the tests of those parts, and never in a subprocess.
"""

import json
import shutil
import tempfile
from pathlib import Path

import coverage
import pytest

ROOT = Path(__file__).parents[2]
GATE = ("gate", "screening", "commits", "site_rules", "responses", "attempt")
# Each part's files, and the least percentage of their branches that the tests must take.
FLOORS = {
    "the gate": ([f"collector/crawl/{name}.py" for name in GATE], 85),
    "the policy": (["collector/policy/*.py"], 90),
    "the audit's checks": (["collector/audit/checks/*.py"], 93),
}
MEASURED_TESTS = ("tests/crawl/", "tests/policy/", "tests/audit/")


def pytest_configure(config):
    config.pluginmanager.register(BranchFloors(config))


def files_of(patterns):
    """A pattern that matches nothing is an error, or a renamed file would drop out unseen."""
    found = {pattern: sorted(ROOT.glob(pattern)) for pattern in patterns}
    if missing := [pattern for pattern, files in found.items() if not files]:
        raise pytest.UsageError(f"{__name__} names files that are not there: {', '.join(missing)}")
    return [str(file) for files in found.values() for file in files]


class BranchFloors:
    def __init__(self, config):
        self.is_worker = hasattr(config, "workerinput")
        self.folder = Path(config.workerinput["coverage_folder"] if self.is_worker else tempfile.mkdtemp())
        self.files = {part: files_of(patterns) for part, (patterns, _) in FLOORS.items()}
        self.coverage = coverage.Coverage(
            data_file=self.folder / "coverage",
            data_suffix=True,
            branch=True,
            include=[file for files in self.files.values() for file in files],
        )
        self.coverage.set_option("run:disable_warnings", ["already-imported", "no-data-collected"])
        self.lines = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        node.workerinput["coverage_folder"] = str(self.folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        if not item.nodeid.startswith(MEASURED_TESTS):
            return (yield)
        with self.coverage.collect():
            return (yield)

    def pytest_sessionfinish(self, session):
        self.coverage.save()
        if self.is_worker:
            return
        self.coverage.combine()
        for part, (_, floor) in FLOORS.items():
            self.coverage.json_report(self.files[part], outfile=str(self.folder / "report.json"))
            totals = json.loads((self.folder / "report.json").read_text())["totals"]
            # If no measured test ran, the report has no branches.
            taken, branches = totals.get("covered_branches", 0), totals.get("num_branches", 1)
            share = 100 * taken / branches
            verdict = "is below" if share < floor else "meets"
            self.lines.append(
                f"{part}: {taken} of {branches}, or {share:.1f}%, {verdict} its floor of {floor}%"
            )
            if share < floor and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        shutil.rmtree(self.folder)

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("branch coverage")
        for line in self.lines:
            terminalreporter.line(line)
