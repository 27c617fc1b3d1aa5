"""What the package relies on, of a folder and of a bucket alike."""

import pickle
import random
from contextlib import closing

import pytest

from collector.errors import DamagedEvidence
from collector.spool import IN_MEMORY_BYTES, Spool
from collector.values import Span

WRITER, OTHER = "0123456789ab", "ba9876543210"


def write(archive, writer, *files):
    spans = []
    with closing(archive.writer(writer)) as writing:
        for pieces in files:
            writing.start_file()
            spans += [writing.append(Spool(piece)) for piece in pieces]
            writing.sync()
    return spans


def test_what_was_synced_is_read_back_exactly_by_any_process(workspace):
    pieces = [b"first", random.Random(1).randbytes(5 * IN_MEMORY_BYTES), b"last"]
    spans = write(workspace.archive, WRITER, pieces[:2], pieces[2:])
    archive = pickle.loads(pickle.dumps(workspace.archive))
    assert [archive.read(span) for span in spans] == pieces
    assert archive.sizes() == {spans[0].file: len(pieces[0] + pieces[1]), spans[2].file: 4}
    assert archive.size(spans[2].file) == 4


def test_what_is_read_ahead_is_the_same_and_takes_a_request_a_file(workspace, monkeypatch):
    archive, pieces = workspace.archive, [random.Random(n).randbytes(1000 + n) for n in range(40)]
    spans = write(archive, WRITER, pieces[:30], pieces[30:])
    requests = []
    if workspace.cluster_id:
        read_now = archive._read_now
        monkeypatch.setattr(archive, "_read_now", lambda span: requests.append(span) or read_now(span))
    archive.read_ahead(spans[::-2])
    assert [archive.read(span) for span in spans[1::2]] == pieces[1::2]
    assert len(requests) == (2 if workspace.cluster_id else 0)
    archive.read_ahead(spans)
    archive.delete([spans[0].file])
    archive.read_ahead(spans[1:])
    for span in spans[:2]:
        with pytest.raises(DamagedEvidence):
            archive.read(span)


def test_a_writers_files_are_listed_in_order(workspace):
    one, two, three = (span.file for span in write(workspace.archive, WRITER, [b"1"], [b"22"], [b"333"]))
    write(workspace.archive, OTHER, [b"other"])
    assert list(workspace.archive.files_of(WRITER)) == [(one, 1), (two, 2), (three, 3)]
    assert list(workspace.archive.files_of(WRITER, one)) == [(two, 2), (three, 3)]


def test_files_are_cut_and_deleted(workspace):
    archive = workspace.archive
    kept, _, empty, gone = write(archive, WRITER, [b"kept", b"torn"], [b"torn"], [b"erased"])
    archive.cut(kept.file, 4)
    archive.cut(empty.file, 0)
    for _ in range(2):
        archive.delete([gone.file])
    archive.delete([])
    assert (archive.sizes(), archive.read(kept)) == ({kept.file: 4}, b"kept")


def test_a_bad_span_gives_what_there_is_or_is_damage(workspace):
    (span,) = write(workspace.archive, WRITER, [b"short"])
    assert workspace.archive.read(Span(span.file, 2, 2**40)) == b"ort"
    assert workspace.archive.read(Span(span.file, 50, 5)) == b""
    for file in (span.file.replace(WRITER, OTHER), "../ledger.sqlite"):
        with pytest.raises(DamagedEvidence):
            workspace.archive.read(Span(file, 0, 5))


def test_papers_are_replaced_whole(workspace):
    papers = workspace.side_files
    assert (papers.read("notes/b.txt"), papers.names("notes")) == (None, [])
    for name, data in (("notes/b.txt", b"longer"), ("notes/a.txt", b""), ("notes/b.txt", b"new")):
        papers.write(name, data)
    assert {name: papers.read(name) for name in papers.names("notes")} == {
        "notes/a.txt": b"",
        "notes/b.txt": b"new",
    }
    assert workspace.archive.sizes() == {}
