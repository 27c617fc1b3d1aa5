"""Exports that are killed, and sheets on a full disk."""

import resource
import shutil
import signal
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from collector.dataset import files
from collector.errors import StorageError
from collector.labels.review.sample import sample
from collector.options.labels import SampleOptions
from collector.output import written_whole
from tests.support.datasets import read_csv, sites


def visible(folder):
    return {name: sha256 for name, sha256 in files.hashes_in(folder).items() if not name.startswith(".")}


@pytest.mark.parametrize("in_one_step", [True, False])
def test_an_export_killed_at_any_step_leaves_the_old_or_the_new(stocked, tmp_path, monkeypatch, in_one_step):
    if in_one_step and sys.platform != "linux":
        pytest.skip("only Linux swaps two folders")
    stocked.job(sites(1, 3))
    live, formats, states = tmp_path / "live" / "out", ("jsonl", "markdown"), count()
    old = visible(stocked.export(live, formats=formats).folder)
    stocked.job(sites(1, 3, first=3))

    def watched(change):
        def step(*arguments, **options):  # a copy of the disk is what a kill at this moment would leave
            shutil.copytree(live.parent, tmp_path / "killed" / str(next(states)))
            return change(*arguments, **options)

        return step

    with monkeypatch.context() as watching:
        watching.setattr(Path, "rename", watched(Path.rename))
        watching.setattr(shutil, "rmtree", watched(shutil.rmtree))
        if not in_one_step:
            watching.chdir(live)
        new = visible(stocked.export(live, formats=formats).folder)
    left = [visible(each / "out") for each in (tmp_path / "killed").iterdir()]
    assert old in left and new in left
    for each in left:
        is_plainly_part = "manifest.json" not in each and any(each.items() < x.items() for x in (old, new))
        assert each in (old, new) or (is_plainly_part and not in_one_step)
    for killed in sorted((tmp_path / "killed").iterdir())[:: 1 if in_one_step else 4]:
        assert len(stocked.export(killed / "out").rows) == 6
        assert not list(killed.rglob(".collector*"))


def test_a_replaced_folder_keeps_its_mode_and_its_link(stocked, tmp_path):
    stocked.job(sites(1, 1))
    (tmp_path / "real").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to("real")
    stocked.export(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


def test_a_full_disk_leaves_no_sheet_and_a_retry_works(stocked, tmp_path, monkeypatch):
    @contextmanager
    def with_little_room(path, **options):
        limits, handler = (
            resource.getrlimit(resource.RLIMIT_FSIZE),
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
        )
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with written_whole(path, **options) as output:
                yield output
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)

    stocked.job(sites(1, 3))
    before = set(tmp_path.iterdir())
    with monkeypatch.context() as full, pytest.raises(StorageError, match="cannot write"):
        full.setattr("collector.labels.review.sample.written_whole", with_little_room)
        sample(stocked.workspace, tmp_path / "sheet.csv", SampleOptions())
    assert set(tmp_path.iterdir()) == before
    sample(stocked.workspace, tmp_path / "sheet.csv", SampleOptions())
    assert len(read_csv(tmp_path / "sheet.csv")) == 12
