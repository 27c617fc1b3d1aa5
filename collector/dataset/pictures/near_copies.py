"""A job's pictures that are copies of one another, for a person to look at before any export."""

from __future__ import annotations

import tempfile
from collections import defaultdict

from collector.dataset.duplicates import Families
from collector.dataset.pictures.index import CopyIndex
from collector.ledger.events import Answer
from collector.ledger.records import PICTURE
from collector.values import OnProgress
from collector.workspace.captures import read_captures
from collector.workspace.picture_work import sketches_of
from collector.workspace.records import current_extraction
from collector.workspace.view import View


def near_copies(view: View, job: str, report: OnProgress) -> list[list[str]]:
    """Return the records' ids for each set of copies. They are found as an export finds them."""
    made = current_extraction(view.ledger, job)
    pictures = [(r.request, r.id) for r in view.records(made.id) if PICTURE in r.flags] if made else []
    by_request = view.ledger.find_all(Answer, [request for request, _ in pictures])
    captures = [by_request[request] for request, _ in pictures]
    families, sets = Families(len(pictures)), defaultdict(list)
    with tempfile.TemporaryFile() as file:
        index = CopyIndex(file)
        read = read_captures(view.workspace, view.ledger, captures, sketches_of, "Reading pictures", report)
        for number, (_, sketches) in enumerate(read):
            index.add(number, sketches or b"")
        for one, other in index.pairs(report):
            families.join(one, other)
    for number, (_, name) in enumerate(pictures):
        sets[families.of(number)].append(name)
    return [names for names in sets.values() if len(names) > 1]
